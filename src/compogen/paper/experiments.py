"""Which runs play which part in the paper's experiments. Settings decide that, and scores never do."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from compogen.methods import METHODS
from compogen.paper.recipe import departures, recipe_notes, unlike_training_notes
from compogen.report.caveats import caveats, trouble_notes
from compogen.report.labels import READOUT_LABELS, listing, value_text
from compogen.report.results import ModelResults, SplitResults
from compogen.report.stats import Sample
from compogen.spec.fields import canonical_json

VAES = ("vae", "tcvae")
HEADLINE_MODELS = (*VAES, "el")
FAMILY_NAMES = {name: METHODS[name].label for name in (*HEADLINE_MODELS, "el-fix", "el-fix-det")}
PAPER_DATA = {"dsprites": "dSprites", "mpi3d-real": "MPI3D"}
PAPER_MODES = ("pre", "latent", "post")
PAPER_READOUTS = ("linear", "gbt")
PAPER_SCORES = ("accuracy", "r2")
PAPER_LABELS = 500
PAPER_SHARE = 0.1
PAPER_MESSAGE = (10, 512)


def beta(model: ModelResults) -> float:
    return model.settings["models.beta"]


def message_size(model: ModelResults) -> tuple[int, int]:
    return model.settings["models.length"], model.settings["models.vocabulary"]


def bandwidth(model: ModelResults) -> float:
    length, vocabulary = message_size(model)
    return length * math.log2(vocabulary)


def name_of(model: ModelResults | None, family: str) -> str:
    """The paper's name for a model: `0-VAE`, `4-TCVAE`, `EL`."""
    return FAMILY_NAMES[family].replace("β", value_text(model.settings.get("models.beta")) if model else "0")


def stand_in(model: ModelResults) -> str | None:
    """How the model differs from the paper's headline model of its family, if it does."""
    if _distance_from_paper(model) == 0:
        return None
    if model.name in VAES:
        return f"{FAMILY_NAMES[model.name]} with β = {value_text(beta(model))} for 0"
    return FAMILY_NAMES[model.name] + " with messages of {} × {} for {} × {}".format(
        *message_size(model), *PAPER_MESSAGE
    )


def _distance_from_paper(model: ModelResults) -> float:
    if model.name in VAES:
        return beta(model)
    return sum(
        abs(math.log(ours / theirs)) for ours, theirs in zip(message_size(model), PAPER_MESSAGE, strict=True)
    )


def _images_seen(model: ModelResults) -> int:
    return model.step * model.run.train.batch


def _differing_settings(one: ModelResults, other: ModelResults) -> int:
    return sum(other.settings.get(key) != value for key, value in one.settings.items())


class PaperResults(SplitResults):
    """One data set and split, with the paper's readouts and scores. Its R² is the plain one."""

    smaller: "PaperResults | None" = None
    """The same data with a smaller train share, for Figure 6."""

    def __init__(self, results: SplitResults, n_labels: int | None = None) -> None:
        """`n_labels` takes the place of the headline's label count."""
        vars(self).update(vars(results), added_caveats=recipe_notes)
        self.scores = [score.removesuffix("_grid") for score in results.scores]
        self.labels = {
            name: n_labels or count for name, count in results.labels.items() if name in PAPER_READOUTS
        }
        self.n_labels = self.labels.get("linear", PAPER_LABELS)
        both = sorted(set(self.label_counts("linear")) & set(self.label_counts("gbt")))
        fallback = next(iter(self.labels.values()), PAPER_LABELS)
        self.shared_labels = min(both, key=lambda n: abs(n - (n_labels or PAPER_LABELS)), default=fallback)
        """The label count at which the two readouts are compared with each other."""
        random = re.fullmatch(r"random:([0-9.e-]+)(,.*)?", self.basis["split_id"])
        self.share = float(random[1]) if random else None
        self.split_options = random[2] or "" if random else ""
        self.has_paper_split = (self.share, self.split_options) == (PAPER_SHARE, "")
        self._sweeps: dict[str, list[ModelResults]] = {}

    def score(
        self, model: ModelResults | None, score: str, mode: str, readout: str = "linear", **where: Any
    ) -> Sample:
        return self.sample(model, score, mode, readout, **where) if model else Sample()

    def family(self, name: str) -> list[ModelResults]:
        """The models of that name that were scored at their last step, on the split that they trained on."""
        named = (
            model for model in self.models if model.name == name and "models.origin" not in model.settings
        )
        return [model for model in named if model.step == model.settings.get("train.steps", 0)]

    def headline(self, family: str) -> ModelResults | None:
        """The family's headline model: β = 0 or 10 × 512, else the nearest; of those, the longest trained."""
        models = self.family(family)
        exact = [model for model in models if _distance_from_paper(model) == 0]
        scored = [model for model in exact or models if model.modes] or exact or models
        return min(
            scored,
            key=lambda one: (_distance_from_paper(one), -_images_seen(one), -len(one.seeds)),
            default=None,
        )

    def headlines(self, families: Iterable[str]) -> dict[str, ModelResults]:
        """The headline models of those families that have one with scores."""
        return {family: model for family in families if (model := self.headline(family)) and model.modes}

    def sweep(self, family: str) -> list[ModelResults]:
        """The largest set of scored models that differ in nothing but β, or the message's size; in rising order."""
        if family not in self._sweeps:
            varied = dict.fromkeys(["models.beta", "models.length", "models.vocabulary"])
            sweeps: dict[str, list[ModelResults]] = defaultdict(list)
            for model in filter(lambda model: model.modes, self.family(family)):
                sweeps[canonical_json(model.settings | varied)].append(model)
            largest = max(
                sweeps.values(), key=lambda models: (len(models), _images_seen(models[0])), default=[]
            )
            self._sweeps[family] = sorted(largest, key=beta if family in VAES else bandwidth)
        return self._sweeps[family]

    def ablations(self) -> dict[str, ModelResults]:
        """EL and its two variants, as alike in their other settings as the runs allow."""
        anchor, chosen = self.headline("el-fix-det") or self.headline("el-fix"), {}
        for family in ("el", "el-fix", "el-fix-det"):
            alike = [
                m
                for m in self.family(family)
                if anchor and m.modes and message_size(m) == message_size(anchor)
            ]
            if anchor and alike:
                chosen[family] = min(alike, key=lambda model: _differing_settings(anchor, model))
        return chosen

    @cached_property
    def at_both_shares(self) -> dict[str, tuple[ModelResults, ModelResults]]:
        """Each headline model at the smaller share, and the model at the larger one that differs in nothing else."""
        return {
            family: (small, large)
            for family in HEADLINE_MODELS
            if self.smaller and (small := self.smaller.headline(family))
            for large in self.family(family)
            if not _differing_settings(small, large)
        }

    @property
    def shares(self) -> list[str]:
        """The smaller and the larger train share, in words."""
        shares = (self.smaller.share, self.share) if self.smaller else (PAPER_SHARE / 2, PAPER_SHARE)
        return [f"{100 * share:g}%" for share in shares if share]

    def notes(
        self, models: Iterable[ModelResults | None], labels: Iterable[int] = (), *, stand_ins: bool = False
    ) -> list[str]:
        """The caveats of a table or figure that uses these models and, where it does not vary them, label counts.

        `stand_ins` says that the models are meant to be the paper's headline models.
        """
        used = list(dict.fromkeys(filter(None, models)))
        notes = caveats(self, used) + self.data_notes()
        if others := [f"{count:,}" for count in labels if count != PAPER_LABELS]:
            notes.append(f"The paper uses {PAPER_LABELS} labels; the nearest here is {listing(others)}.")
        if stand_ins and (substitutes := list(filter(None, map(stand_in, used)))):
            notes.append(f"In place of the paper's models: {listing(substitutes)}.")
        return notes + unlike_training_notes(used)

    def sweep_notes(self, families: Collection[str], labels: Iterable[int] = ()) -> list[str]:
        """A sweep leaves out the settings that have no scores, and must say so."""
        unscored = [model for family in families for model in self.family(family) if not model.modes]
        notes = self.notes((model for family in families for model in self.sweep(family)), labels)
        return notes + [f"Left out, for lack of scores. {note}" for note in trouble_notes(unscored)]

    @cached_property
    def has_paper_settings(self) -> bool:
        """Whether the split, the label count and all the models and their training are the paper's."""
        return (
            self.has_paper_split
            and self.n_labels == self.shared_labels == PAPER_LABELS
            and not departures(self.models)
            and not any(map(stand_in, self.headlines(FAMILY_NAMES).values()))
        )

    def data_notes(self) -> list[str]:
        return [] if self.dataset in PAPER_DATA else [f"The paper did not use {self.dataset}."]

    def readouts_text(self) -> str:
        return listing(f"{READOUT_LABELS[readout]} with {n:,} labels" for readout, n in self.labels.items())


def paper_results(splits: Sequence[SplitResults]) -> list[PaperResults]:
    """For each data set, its random split whose share is nearest the paper's; then every other kind of split."""
    tested = [PaperResults(results) for results in splits if results.subset == "test"]
    random: dict[Any, dict[float, PaperResults]] = defaultdict(dict)
    for results in tested:
        if results.share:
            random[results.basis["data_id"], results.basis["roles"], results.split_options][results.share] = (
                results
            )
    found = []
    for by_share in random.values():
        main = min(by_share, key=lambda share: abs(share - PAPER_SHARE))
        if smaller := [share for share in by_share if share < main]:
            by_share[main].smaller = by_share[min(smaller, key=lambda share: abs(share - PAPER_SHARE / 2))]
        found.append(by_share[main])
    return found + [results for results in tested if not results.share]
