"""Run folders, sorted into what may be pooled and what may be compared.

A `Trial` is one run. An `Arm` holds the trials that differ in their seed alone. A `Task` holds the arms
that share their data, their split and which factors are classified: only those are compared.
"""

import math
import re
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from compogen.caveats import read_note
from compogen.readouts import READOUTS
from compogen.report.labels import arm_labels, arm_order, mode_order, task_titles
from compogen.report.stats import Sample
from compogen.spec.evaluation import Fit
from compogen.spec.run import Run, pooling_keys
from compogen.store.diagnosis import Diagnosis
from compogen.store.folder import RunFolder
from compogen.store.scores import Collapse, Matrix, ScoreFile, ScoreRow
from compogen.store.state import Status, run_status

HEADLINE_LABELS = 500
SCORES = ("accuracy", "r2")
SUBSETS = ("labelled", "train", "validation", "test")
MEAN = "mean"


class Key(NamedTuple):
    """Which of a run's numbers is meant."""

    metric: str
    mode: str | None = None
    readout: str | None = None
    n_labels: int | None = None
    subset: str | None = None
    factor: str | None = None
    """None for a mean over the factors, and for what belongs to no factor."""


class Measurement(NamedTuple):
    value: float | None
    note: str
    n_items: int | None


# Runs share their keys. With thousands of runs, a copy in each would take most of the memory.
_shared_key = lru_cache(maxsize=65_536)(Key)


def _by_key(rows: Sequence[ScoreRow], *, of_factors: bool) -> dict[Key, Measurement]:
    found = {}
    for row in reversed(rows):
        factor = None if row.factor == MEAN else row.factor
        if (factor is not None) == of_factors:
            key = _shared_key(row.metric, row.mode, row.readout, row.n_labels, row.subset, factor)
            found[key] = Measurement(row.value, sys.intern(row.note), row.n_items)
    return found


class Trial:
    """One run, in all the folders that hold it. Where two hold the same number, the first one's counts."""

    def __init__(self, folders: Sequence[RunFolder]) -> None:
        statuses = [(run_status(folder), folder) for folder in folders]
        statuses.sort(key=lambda entry: (entry[0].state != "done", -entry[1].run.last_step))
        self.status: Status = statuses[0][0]
        # A failure that another folder has made good is history.
        self.folders = [
            folder for status, folder in statuses if status.state != "failed" or self.status.state != "done"
        ]
        self.run = _in_effect(self.folders[0].run)
        self.steps = sorted({step for folder in self.folders for step in folder.scored_steps()})
        self.step = max(self.steps, default=self.run.last_step)
        """The step whose scores stand for the run: its last, unless only earlier ones were scored."""

        self.factors: dict[str, str] = {}
        self._means: dict[int, dict[Key, Measurement]] = {}
        self._collapses: dict[int, Collapse | None] = {}
        self._read(self.step)
        self.damage = (
            [fault for folder in self.folders for fault in folder.damage()] if self._lacks_pieces else []
        )

    def score_files(self, step: int) -> list[ScoreFile]:
        return [piece for folder in self.folders for piece in folder.score_files(step)]

    def _read(self, step: int) -> None:
        """Thousands of runs have millions of per-factor rows, so those are read again where they are shown."""
        pieces = self.score_files(step)
        self._lacks_pieces = len(pieces) < len(self.run.score_names)
        rows = [row for piece in pieces for row in piece.rows]
        self.factors |= {row.factor: row.metric for row in rows if row.metric in SCORES and row.factor}
        self.factors.pop(MEAN, None)
        self._means[step] = _by_key(rows, of_factors=False)
        self._collapses[step] = next(filter(None, (piece.collapse for piece in pieces)), None)

    def matrices(self) -> list[Matrix]:
        found = (
            m for f in reversed(self.folders) for piece in f.score_files(self.step) for m in piece.matrices
        )
        return list({(m.metric, m.mode, m.subset, m.name): m for m in found}.values())

    def diagnosis(self, fits: Iterable[Fit]) -> Diagnosis | None:
        """That of the first of these fits that has one."""
        found = (folder.read_diagnosis(self.step, fit.name) for fit in fits for folder in self.folders)
        return next(filter(None, found), None)

    def means(self, step: int | None = None) -> dict[Key, Measurement]:
        """The numbers that belong to no single factor."""
        step = self.step if step is None else step
        if step not in self._means:
            self._read(step)
        return self._means[step]

    def collapse(self, step: int | None = None) -> Collapse | None:
        """An untrained network is not meant to rebuild anything, so it never counts as collapsed."""
        self.means(step)
        return self._collapses[self.step if step is None else step] if self.run.trains else None


def _in_effect(run: Run) -> Run:
    """The metrics' sample size means nothing to a run with no metrics, and must not part two folders' controls."""
    if run.evaluate.metrics or run.evaluate.metric_samples is None:
        return run
    return run.replace(evaluate=run.evaluate.model_copy(update={"metric_samples": None}))


@dataclass(eq=False)
class Arm:
    trials: list[Trial]
    """By seed."""
    label: str = ""
    sampled: int | None = None
    """How many of the headline's items were scored, if not all."""

    @property
    def run(self) -> Run:
        """Any of the runs: they differ in their seed alone."""
        return self.trials[0].run

    @property
    def step(self) -> int:
        return self.trials[0].step

    @property
    def is_control(self) -> bool:
        return self.run.kind == "control"

    @property
    def is_trained(self) -> bool:
        return self.run.trains

    @property
    def steps(self) -> list[int]:
        return sorted({step for trial in self.trials for step in trial.steps})

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.run.settings()

    @cached_property
    def keys(self) -> frozenset[Key]:
        return frozenset(key for trial in self.trials for key in trial.means())

    @cached_property
    def score_keys(self) -> frozenset[Key]:
        return frozenset(key for key in self.keys if key.metric in SCORES and key.readout)

    @cached_property
    def modes(self) -> list[str]:
        """The modes that were read out."""
        return sorted({key.mode for key in self.score_keys if key.mode is not None}, key=mode_order)

    def numbers(self, key: Key, step: int | None = None) -> dict[int, Measurement]:
        """By seed. A single factor's are those of the arm's own step."""
        stored = _factor_numbers(self) if key.factor else [trial.means(step) for trial in self.trials]
        return {
            trial.run.seed: own[key] for trial, own in zip(self.trials, stored, strict=True) if key in own
        }

    def reasons(self, key: Key) -> list[str]:
        """Why this number is undefined, for each seed where it is."""
        return [found.note for found in self.numbers(key).values() if found.value is None]

    def sample(self, key: Key, step: int | None = None) -> Sample:
        found = self.numbers(key, step)
        values = {seed: one.value for seed, one in found.items() if one.value is not None}
        collapsed = frozenset(trial.run.seed for trial in self.trials if trial.collapse(step))
        notes = (
            remark
            for one in found.values()
            if one.value is not None and key.mode
            for remark in read_note(one.note)
        )
        return Sample(
            values,
            frozenset(found.keys() - values.keys()),
            collapsed.intersection(found),
            tuple(dict.fromkeys(notes)),
            self.sampled,
        )


@lru_cache(maxsize=1)
def _factor_numbers(arm: Arm) -> list[dict[Key, Measurement]]:
    rows = ([row for piece in trial.score_files(arm.step) for row in piece.rows] for trial in arm.trials)
    return [_by_key(own, of_factors=True) for own in rows]


def some_of_each_model(arms: Sequence[Arm], most: int) -> list[Arm]:
    """At most so many arms, in their order, whatever their scores. Of a sweep, the defaults are taken first."""
    by_model: dict[str, list[Arm]] = defaultdict(list)
    for arm in sorted(
        arms, key=lambda arm: (not arm.keys, -arm.step, len(arm.run.model.identity()["options"]))
    ):
        by_model[arm.run.model.name].append(arm)
    chosen = set([arm for turn in zip_longest(*by_model.values()) for arm in turn if arm is not None][:most])
    return [arm for arm in arms if arm in chosen]


Caveats = Callable[[Sequence[Arm]], list[str]]


def no_caveats(arms: Sequence[Arm]) -> list[str]:
    return []


@dataclass(eq=False)
class Task:
    arms: list[Arm]
    """Trained and outside models first, then the controls."""
    title: str = ""
    slug: str = ""
    """Unique in a report, and safe in a file's name."""
    factors: dict[str, str] = field(default_factory=dict)
    """Each factor's score: `accuracy` where it was classified, `r2` where it was regressed."""
    added_caveats: Caveats = no_caveats

    @property
    def models(self) -> list[Arm]:
        return [arm for arm in self.arms if not arm.is_control]

    @property
    def trials(self) -> list[Trial]:
        return [trial for arm in self.arms for trial in arm.trials]

    @cached_property
    def seeds(self) -> frozenset[int]:
        return frozenset(trial.run.seed for trial in self.trials if trial.steps)

    @cached_property
    def mixes_samples(self) -> bool:
        return len({arm.sampled for arm in self.arms if arm.score_keys}) > 1

    @property
    def dataset(self) -> str:
        return self.arms[0].run.data.name

    @property
    def split(self) -> str:
        return self.arms[0].run.data.split

    @property
    def has_random_split(self) -> bool:
        return self.split.startswith("random:") and self.arms[0].run.data.split_digest is None

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """The stored description of the lowest seed's split, with that seed."""
        for trial in sorted(self.trials, key=lambda trial: trial.run.seed):
            if summary := trial.folders[0].split_summary():
                return summary | {"seed": trial.run.seed}
        return None

    @cached_property
    def varying(self) -> dict[str, str]:
        """`factors`, less those with one value in all the data, which the means leave out."""
        constant = {
            factor["name"] for factor in (self.summary or {}).get("factors", []) if factor["size"] == 1
        }
        return {name: score for name, score in self.factors.items() if name not in constant}

    @cached_property
    def _score_keys(self) -> Counter[Key]:
        """How many models have each score. Controls count only where no model has any."""
        scored = [arm for arm in self.models if arm.score_keys] or self.arms
        return Counter(key for arm in scored for key in {k._replace(mode=None) for k in arm.score_keys})

    @cached_property
    def subset(self) -> str:
        """The subset of the headline: test items, or else the most held-out ones that were scored."""
        scored = {key.subset for key in self._score_keys or [key for arm in self.arms for key in arm.keys]}
        return next((subset for subset in reversed(SUBSETS) if subset in scored), "test")

    @cached_property
    def scores(self) -> list[str]:
        """`accuracy`, `r2` or both: data need not have factors of both kinds."""
        return [score for score in SCORES if any(key.metric == score for key in self._score_keys)]

    @cached_property
    def labels(self) -> dict[str, int]:
        """Each readout's label count in the headline: of those that most models have, the nearest to 500."""
        chosen = {}
        for readout in READOUTS:
            ranked = [
                (-models, abs(key.n_labels - HEADLINE_LABELS), key.n_labels)
                for key, models in self._score_keys.items()
                if key.readout == readout and key.subset == self.subset and key.n_labels
            ]
            if ranked:
                chosen[readout] = min(ranked)[-1]
        return chosen

    def label_counts(self, readout: str) -> list[int]:
        return sorted({key.n_labels for key in self._score_keys if key.readout == readout and key.n_labels})

    def key(self, score: str, mode: str | None, readout: str) -> Key:
        """A headline score."""
        return Key(score, mode, readout, self.labels.get(readout), self.subset)

    def standing(self, arm: Arm, mode: str) -> float:
        """The mean of the headline's scores, with the first readout that the arm has. Grid R² is never undefined."""
        for readout in self.labels:
            keys = [self.key("r2_grid" if score == "r2" else score, mode, readout) for score in self.scores]
            if means := [sample.mean for sample in map(arm.sample, keys) if sample.n]:
                return statistics.fmean(means)
        return -math.inf

    def best_mode(self, arm: Arm) -> str:
        return max(arm.modes, key=lambda mode: self.standing(arm, mode))

    def leading_modes(self, arm: Arm) -> list[str]:
        """Beside models, a control stands with its best mode alone."""
        return [self.best_mode(arm)] if arm.is_control and self.models and len(arm.modes) > 1 else arm.modes


def collect(folders: Iterable[RunFolder], added_caveats: Caveats = no_caveats) -> list[Task]:
    """Read the folders. A run that is in several of them is counted once."""
    folders = list(folders)
    copies: dict[tuple[str, int], list[RunFolder]] = defaultdict(list)
    for key, folder in zip(
        pooling_keys([_in_effect(folder.run) for folder in folders]), folders, strict=True
    ):
        copies[key, folder.run.seed].append(folder)
    pooled: dict[tuple[str, int], list[Trial]] = defaultdict(list)
    for key, seed in sorted(copies, key=lambda place: place[1]):
        trial = Trial(copies[key, seed])
        pooled[key, trial.step].append(trial)
    keys = {Arm(trials): key for (key, _), trials in pooled.items()}

    # Two spellings of `categorical` may mean the same, so what was in fact classified decides.
    factors: dict[Any, dict[str, str]] = defaultdict(dict)
    for arm in keys:
        for trial in arm.trials:
            factors[arm.run.data.fingerprint, arm.run.data.roles] |= trial.factors

    by_task: dict[Any, Task] = {}
    for arm in sorted(keys, key=lambda arm: (arm_order(arm.run), -arm.step)):
        data = arm.run.data
        kinds = factors[data.fingerprint, data.roles]
        identity = (
            data.fingerprint,
            data.split_digest or data.split,
            frozenset(kinds.items()),
            data.circular,
        )
        by_task.setdefault(identity, Task([], factors=kinds, added_caveats=added_caveats)).arms.append(arm)

    tasks = sorted(by_task.values(), key=lambda task: (task.dataset, -len(task.arms), task.split))
    slugs: Counter[str] = Counter()
    for task, title in zip(tasks, task_titles([task.arms[0].run.data for task in tasks]), strict=True):
        words = re.findall("[a-z0-9]+", f"{task.dataset[:40]} {task.split[:40]}".lower())
        slug = "-".join(words) or "data"
        slugs[slug] += 1
        task.title, task.slug = title, slug if slugs[slug] == 1 else f"{slug}--{slugs[slug]}"
        runs = {keys[arm]: arm.run for arm in task.arms}
        labels = dict(zip(runs, arm_labels(list(runs.values())), strict=True))
        total = (task.summary or {}).get(f"n_{task.subset}", math.inf if task.subset != "labelled" else 0)
        for arm in task.arms:
            is_stepped = arm.step < arm.run.last_step or arm.run.step is not None
            arm.label = labels[keys[arm]] + f" at step {arm.step:,}" * is_stepped
            limit = arm.run.evaluate.max_items
            arm.sampled = limit if limit and limit < total else None
    return tasks
