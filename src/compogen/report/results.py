"""The results table, divided into the rows that may be compared and the rows that may be pooled.

`by_split` divides a table into `SplitResults`: the rows that share their data, their split and their factors' roles.
Only those stand in one table or figure. Each holds a `ModelResults` for each of its models: the rows of runs that
differ in their seed alone. Only those are pooled into a mean.
"""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from compogen.caveats import read_note
from compogen.encoder_options import ALL_LAYERS
from compogen.readouts import READOUTS
from compogen.report.labels import mode_order, model_labels, model_order, told_apart
from compogen.report.stats import Sample
from compogen.report.tidy import MEAN, tidy
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.store.results import BASIS, QUANTITY, SAMPLE_SIZES, RunId
from compogen.store.scores import Collapse

HEADLINE_LABELS = 500
HEADLINE_SCORES = ("accuracy", "r2_grid")
"""Plain R² divides by the test items' own variance, so on a narrow test set even chance scores far below 0."""
ROTATION_SCORES = ("score", "seen", "gap")
SUBSETS = ("labelled", "train", "validation", "test")
"""From the least held out to the most."""


class ModelResults:
    """The rows of one model or control, on one split, at all its seeds."""

    def __init__(self, rows: pd.DataFrame, quantities: Mapping[tuple[Any, ...], int], step: int) -> None:
        first = rows.iloc[:1].to_dict("records")[0]
        self.rows, self._quantities = rows, quantities
        self.name, self.kind, self.first_row = first["model"], first["kind"], first
        self.label = self.name
        """Its name, and the settings that tell it from others of that name."""
        self.step = step
        """The last step that was scored. Its scores stand for the model."""
        self.settings: dict[str, Any] = dict.fromkeys(SAMPLE_SIZES) | {
            key: value
            for key, value in first.items()
            if key.startswith(("models.", "train.", "evaluate.")) and pd.notna(value)
        }
        self.sampled: int | None = None
        """How many of the headline's items were scored, if not all."""
        self._arrays = [rows[column].to_numpy() for column in ("quantity", "step", "seed", "value", "note")]
        self.seeds: list[int] = np.unique(rows.seed).tolist()
        self.steps: list[int] = np.unique(rows.step[rows.metric != "run"]).tolist()

        is_mean = (rows.step == step) & (rows.factor == MEAN) & (rows.metric != "run")
        self.means = rows.loc[is_mean, [*QUANTITY, "seed", "n_items"]]
        """Which numbers it has at its last step, leaving out those of single factors."""
        self.metrics = frozenset(self.means.metric.unique())
        self.has_all_layers = self.settings.get("models.layers") == ALL_LAYERS
        modes = list(dict.fromkeys(self.means["mode"][self.means.readout != ""]))
        self.modes: list[str] = modes if self.has_all_layers else sorted(modes, key=mode_order)
        """The modes that were read out. Layers are stored from the input onwards, which their names do not show."""
        flags = rows[(rows.metric == "collapsed") & (rows.value == 1)] if self.is_trained else rows[:0]
        self._collapses = {
            (step, seed): "".join(read_note(note)[:1])
            for step, seed, note in zip(flags.step, flags.seed, flags.note, strict=True)
        }

    @property
    def is_control(self) -> bool:
        return self.kind == "control"

    @property
    def is_trained(self) -> bool:
        return self.kind == "trained"

    @property
    def is_users_own(self) -> bool:
        return "models.digest" in self.settings

    def in_mode(self, mode: str) -> str:
        """Its label with a mode, which for a hub model's layer is a bare number."""
        return f"{self.label} ({'layer ' * mode.isdecimal()}{mode})"

    def sample(
        self,
        metric: str,
        mode: str = "",
        readout: str = "",
        n_labels: int = 0,
        subset: str = "",
        factor: str = MEAN,
        step: int | None = None,
    ) -> Sample:
        """One number at each seed. Where two rows hold it, the first one counts."""
        step = self.step if step is None else step
        wanted = self._quantities.get((mode, readout, n_labels, subset, factor, metric), -1)
        quantities, steps, seeds, numbers, remarks_of = self._arrays
        found = {
            int(seeds[row]): row for row in np.flatnonzero((quantities == wanted) & (steps == step))[::-1]
        }
        values, reasons, notes = {}, {}, []
        for seed, row in sorted(found.items()):
            remarks = [one for one in read_note(remarks_of[row]) if one != self._collapses.get((step, seed))]
            if math.isnan(numbers[row]):
                reasons[seed] = "".join(remarks[:1])
            else:
                values[seed] = float(numbers[row])
                notes += remarks
        collapsed = frozenset(seed for seed in found if (step, seed) in self._collapses)
        distinct = tuple(dict.fromkeys(notes))
        return Sample(values, frozenset(reasons), collapsed, distinct, self.sampled, tuple(reasons.values()))

    @cached_property
    def troubles(self) -> dict[int, tuple[str, str]]:
        """For each seed that did not end well: `damaged`, `failed`, `unfinished` or `collapsed`, and the cause."""
        found = {
            seed: ("collapsed", remark.removeprefix(str(Collapse(""))))
            for (step, seed), remark in self._collapses.items()
            if step == self.step
        }
        states = self.rows[self.rows.metric == "run"]
        # A failure does not count once another folder holds the same run, finished.
        finished = set(states.seed[states.status == "ok"])
        for seed, state, cause in reversed(list(zip(states.seed, states.status, states.note, strict=True))):
            if seed not in finished:
                found[seed] = state, cause
        return dict(sorted(found.items()))

    @cached_property
    def folders(self) -> dict[int, list[RunFolder]]:
        """Each seed's folders, the longest trained first. A table that was read from a file has none."""
        found: dict[int, dict[RunFolder, None]] = defaultdict(dict)
        for seed, run in zip(self.rows.seed.tolist(), self.rows.run.tolist(), strict=True):
            if isinstance(run, RunId):
                found[seed][run.folder] = None
        return {seed: sorted(found[seed], key=lambda one: -one.run.last_step) for seed in sorted(found)}

    @property
    def run(self) -> Run:
        """The whole spec of its lowest seed, for a model that has `folders`."""
        return next(iter(self.folders.values()))[0].run


Caveats = Callable[[Sequence[ModelResults]], list[str]]


@dataclass(eq=False)
class SplitResults:
    """The models and controls that share their data, their split and their factors' roles."""

    models: list[ModelResults]
    """The controls come last."""
    title: str = ""
    slug: str = ""
    """Unique in a report, and safe in a file's name."""
    added_caveats: Caveats = lambda models: []

    def __post_init__(self) -> None:
        first = self.models[0].first_row
        self.dataset, self.split = first["dataset"], first["split"]
        self.basis = {column: first[column] for column in BASIS}
        self.has_random_split = self.basis["split_id"].startswith("random:")
        self.without_controls = [model for model in self.models if not model.is_control]
        self.seeds = frozenset(seed for model in self.models for seed in model.means.seed)

        # The headline shows what the models have. Controls decide only where no model has a score.
        deciding = [model for model in self.without_controls if model.modes] or self.models
        scored = pd.concat([model.means.drop_duplicates(QUANTITY[1:]) for model in deciding])
        self._fits = scored[scored.readout != ""]
        subsets = set((self._fits if len(self._fits) else scored).subset)
        self.subset = next((subset for subset in reversed(SUBSETS) if subset in subsets), "test")
        """The subset of the headline: test items, or else the most held-out ones that were scored."""
        present = set(self._fits.metric)
        self.scores = [score for score in HEADLINE_SCORES if score in present]
        """The headline's metrics. Plain R² is one only where a user has kept no other rows of R²."""
        self.scores += ["r2"] * ("r2" in present and "r2_grid" not in present)
        self.factor_scores = list(self.scores)
        """Those that each factor has one of."""
        self.scores = list(ROTATION_SCORES) if "score" in present else self.scores
        self.ranking_scores = self.scores[:1] if "score" in present else self.scores
        """Those whose mean ranks the models and chooses a mode."""
        self.labels: dict[str, int] = {}
        """Each readout's label count in the headline: of those that most models have, the nearest to 500."""
        for readout in READOUTS:
            counts = Counter(
                self._fits.n_labels[(self._fits.readout == readout) & (self._fits.subset == self.subset)]
            )
            if ranked := [(-n, abs(count - HEADLINE_LABELS), count) for count, n in counts.items()]:
                self.labels[readout] = min(ranked)[-1]

    def label_counts(self, readout: str) -> list[int]:
        return sorted(set(self._fits.n_labels[self._fits.readout == readout]))

    def sample(self, model: ModelResults, metric: str, mode: str, readout: str, **where: Any) -> Sample:
        """A readout's score, with the headline's label count and subset unless `where` gives others."""
        headline: dict[str, Any] = {"n_labels": self.labels.get(readout, 0), "subset": self.subset}
        return model.sample(metric, mode, readout, **headline | where)

    @cached_property
    def mixes_samples(self) -> bool:
        return len({model.sampled for model in self.models if model.modes}) > 1

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `describe_split` said of the lowest seed's split, with that seed. Empty without the folders."""
        folders = (own[0] for model in self.models for own in model.folders.values())
        for folder in sorted(folders, key=lambda folder: folder.run.seed):
            if summary := folder.split_summary():
                return summary | {"seed": folder.run.seed}
        return {}

    @property
    def constant_factors(self) -> list[str]:
        return [factor["name"] for factor in self.summary.get("factors", []) if factor["size"] == 1]

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        """The factors behind each metric's mean. One that has a single value in all the data is behind none."""
        rows = max(self.models, key=lambda model: bool(model.modes)).rows
        rows = rows[(rows.readout != "") & ~rows.factor.isin([MEAN, *self.constant_factors])]
        found = rows.drop_duplicates(["metric", "factor"]).groupby("metric", observed=True).factor
        return defaultdict(list, {metric: names.tolist() for metric, names in found})

    def choosing_subset(self, models: Sequence[ModelResults]) -> str | None:
        """The items on which one of these models' modes may be chosen. Test items would flatter the choice."""
        for subset in ("validation", "train"):
            if all(
                any(self.mean_score(one, mode, subset) > -math.inf for mode in one.modes) for one in models
            ):
                return subset
        return None

    def mean_score(self, model: ModelResults, mode: str, subset: str) -> float:
        """The mean of the headline's scores on that subset, with the first readout that the model has."""
        for readout in self.labels:
            samples = [
                self.sample(model, score, mode, readout, subset=subset) for score in self.ranking_scores
            ]
            if means := [sample.mean for sample in samples if sample.n]:
                return statistics.fmean(means)
        return -math.inf

    def chosen_mode(self, model: ModelResults) -> str:
        """Its best mode on validation items, else on train items. With neither: `post`, `latent` or its last."""
        if subset := self.choosing_subset([model]):
            return max(model.modes, key=lambda mode: self.mean_score(model, mode, subset))
        return next((mode for mode in ("post", "latent") if mode in model.modes), model.modes[-1])

    def headline_modes(self, model: ModelResults) -> list[str]:
        """Beside models, a control is shown with its chosen mode alone."""
        shows_one = model.is_control and self.without_controls and len(model.modes) > 1
        return [self.chosen_mode(model)] if shows_one else model.modes


def by_split(
    table: pd.DataFrame, added_caveats: Caveats = lambda models: [], first_data: Collection[str] = ()
) -> list[SplitResults]:
    """Divide a results table, and name its parts."""
    comparable: dict[tuple[str, ...], list[ModelResults]] = defaultdict(list)
    for model in sorted(
        _models(tidy(table)), key=lambda one: model_order(one.kind, one.name, one.step, one.settings)
    ):
        comparable[tuple(model.first_row[column] for column in BASIS)].append(model)
    splits = [SplitResults(models, added_caveats=added_caveats) for models in comparable.values()]
    splits.sort(key=lambda one: (one.dataset not in first_data, one.dataset, -len(one.models), one.split))

    names = [f"{results.dataset}, split {results.split}" for results in splits]
    differing = [column for column in BASIS if len({results.basis[column] for results in splits}) > 1]
    details = ["; ".join(f"{column} {results.basis[column]}" for column in differing) for results in splits]
    slugs: Counter[str] = Counter()
    for results, title in zip(splits, told_apart(names, details), strict=True):
        slug = (
            "-".join(re.findall("[a-z0-9]+", f"{results.dataset[:40]} {results.split[:40]}".lower()))
            or "data"
        )
        slugs[slug] += 1
        results.title, results.slug = title, slug if slugs[slug] == 1 else f"{slug}--{slugs[slug]}"
        _describe_models(results)
    return splits


def _models(table: pd.DataFrame) -> Iterator[ModelResults]:
    # Each distinct quantity gets a number, so that a model finds its rows with one comparison.
    numbers = table.groupby(list(QUANTITY), observed=True, sort=False).ngroup().astype("int32")
    distinct = table.loc[~numbers.duplicated(), list(QUANTITY)].itertuples(index=False, name=None)
    quantities = {quantity: number for number, quantity in enumerate(distinct)}
    table = table.assign(quantity=numbers)
    alike = table.groupby(
        [*BASIS, "model", "settings_id", *SAMPLE_SIZES], observed=True, dropna=False
    ).ngroup()
    # An outside model may bring other weights at each seed. Two sets of weights at one seed are two models.
    runs = table[["run", "seed", "step"]].assign(alike=alike).drop_duplicates()
    has_namesake = alike.isin(runs.alike[runs.duplicated(["alike", "seed", "step"])])
    weights = table.groupby("models.digest", observed=True, dropna=False).ngroup() * has_namesake
    # Seeds that stopped at different steps are not pooled either.
    scored = table.step.where(table.metric != "run")
    last = scored.groupby([alike, weights, table.seed]).transform("max").fillna(table.step)
    for (_, _, step), positions in sorted(last.groupby([alike, weights, last]).indices.items()):
        yield ModelResults(table.take(positions), quantities, int(step))


def _describe_models(results: SplitResults) -> None:
    """Set each model's `label` and `sampled`, which depend on the split and on the other models."""
    models, total = results.models, results.summary.get(f"n_{results.subset}", math.inf)
    labels = model_labels([(model.name, model.settings) for model in models])
    for index, model in enumerate(models):
        if model.step != model.settings.get("train.steps", 0):
            labels[index] += f" at step {model.step:,}"
        limit, counts = (
            model.settings[SAMPLE_SIZES[0]],
            model.means.n_items[model.means.subset == results.subset],
        )
        is_whole = (
            not limit or total <= limit or results.subset == "labelled" or 0 < max(counts, default=0) < limit
        )
        model.sampled = None if is_whole else int(limit)
    for model, label in zip(
        models, told_apart(labels, [one.first_row["run"][-6:] for one in models]), strict=True
    ):
        model.label = label


def some_of_each_name(models: Sequence[ModelResults], most: int) -> list[ModelResults]:
    """At most so many models, in their order, whatever their scores. Of a sweep, the defaults are taken first."""
    by_name: dict[str, list[ModelResults]] = defaultdict(list)
    for model in sorted(
        models, key=lambda one: (not one.steps, -one.step, len(one.run.model.identity()["options"]))
    ):
        by_name[model.name].append(model)
    chosen = set([model for turn in zip_longest(*by_name.values()) for model in turn if model][:most])
    return [model for model in models if model in chosen]
