"""Compute a result's scores from the evidence that it holds, so that the leaderboard need not take its word."""

from functools import cache
from typing import NamedTuple

import numpy as np

from compogen.data import BUILT_IN_NAMES, FactorDataset, Split, make_split, open_data
from compogen.spec.data import Data
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.suites.result import DIGITS, SeedResult
from compogen.suites.suite import Task
from compogen.tasks import task_for
from compogen.tasks.factors import FactorReadout
from compogen.tasks.matching import CaptionMatching
from compogen.tasks.rotation import RotationReadout, unpack

_MATCHING_COLUMNS = {"text score": [0, 0], "image score": [1, 1], "mapped": [2, 3]}
PROBES = ("image probe", "text probe")
"""The only details that a result has no evidence for."""


class AnswerKey(NamedTuple):
    kind: RotationReadout
    items: np.ndarray
    """One seed's test items, in the order of their predictions."""
    truth: np.ndarray
    """Their classes of the two targets."""


class Marked(NamedTuple):
    """One seed of one result."""

    scores: dict[str, float]
    """`score`, and `seen` and any details that the task has."""
    predictions: np.ndarray | None = None
    """Each test item's classes, as the readout of `score` gave them. Matching captions predicts none."""
    counts: np.ndarray | None = None
    """Whether each test item counts towards `score`."""


class Examiner:
    """Holds one task's data, and marks results against it."""

    def __init__(self, task: Task) -> None:
        self.task, choice = task, task.data
        # The fingerprint of built-in data would render it, and marking needs only its factors.
        is_built_in = choice.name in BUILT_IN_NAMES and not choice.substitute
        self.data: FactorDataset = (
            open_data(choice.name, choice.factors, choice.roles) if is_built_in else task.open_data()
        )
        self.kind, self.key = cache(self._kind), cache(self._key)

    def _kind(self, seed: int) -> FactorReadout:
        split: Split = make_split(self.data, self.task.data.split, seed)
        data = Data(name=self.data.name, fingerprint=self.task.fingerprint or "", split=split.spec)
        evaluation = self.task.evaluation(has_modes=False)
        run = Run(data=data, model=ModelSpec(name="chance"), seed=seed, evaluate=evaluation, kind="control")
        kind = task_for(run, self.data, split)
        assert isinstance(kind, FactorReadout)
        return kind

    def _key(self, seed: int) -> AnswerKey | None:
        """None where the task keeps no predictions."""
        kind = self.kind(seed) if self.task.has_targets else None
        if not isinstance(kind, RotationReadout) or kind.rotation.object_sides is not None:
            return None
        items = kind.scored_items()["test"]
        return AnswerKey(
            kind, items, self.data.factors[items][:, list(map(self.data.column_of, kind.targets))]
        )

    @property
    def has_evidence(self) -> bool:
        return self.key(self.task.seeds[0]) is not None

    def mark(self, result: SeedResult) -> Marked:
        """Raises ValueError where a stated score does not follow from the evidence."""
        stated = result.details | {"score": result.score}
        stated |= {} if result.seen is None else {"seen": result.seen}
        if key := self.key(result.seed):
            marked = _from_predictions(key, result)
        elif self.task.has_targets:
            marked = Marked({name: stated[name] for name in stated.keys() & {"score", "seen"}})
        else:
            self._check_factors(result)
            marked = Marked({"score": result.score})
        for name, value in stated.items():
            if name not in marked.scores:
                raise ValueError(f"seed {result.seed} states {name!r}, which this task does not give")
            if abs(value - marked.scores[name]) > 10**-DIGITS:
                raise ValueError(
                    f"seed {result.seed} states {value} for {name}, and its predictions give {marked.scores[name]:.5f}"
                )
        return marked

    def _check_factors(self, result: SeedResult) -> None:
        names = {factor.name for factor in self.data.scored_data.factor_info if factor.size > 1}
        for name in sorted(names ^ result.factors.keys()):
            if name not in names:
                raise ValueError(
                    f"seed {result.seed} has a score for {name!r}, which is no factor of the task"
                )
            if not (result.factors and self._may_be_left_out(name, result.seed)):
                raise ValueError(f"seed {result.seed} has no score for the factor {name!r}")

    def _may_be_left_out(self, name: str, seed: int) -> bool:
        """Whether `chance` may get the factor right on every test item."""
        kind, data = self.kind(seed), self.data
        tested, labelled = kind.scored_items()["test"], kind.labelled(kind.split.train)
        if data.has_only_objects:
            assert data.object_source is not None
            is_tested = np.isin(data.object_source.table.items, tested) & kind.held_out_objects().get(
                "test", True
            )
            return not np.ptp(data.object_data.column(name).indices[is_tested])
        factor, indices = data.column(name)
        if np.ptp(indices[tested]):
            return False
        if factor.categorical:
            counts = np.bincount(indices[labelled], minlength=factor.size)
            return bool(counts[indices[tested[0]]] == counts.max())
        values = data.targets(np.append(labelled, tested[0]))[:, data.column_of(name)]
        return bool(np.isclose(values[:-1].mean(), values[-1]))


@cache
def examiner(task: Task) -> Examiner:
    return Examiner(task)


def _from_predictions(key: AnswerKey, result: SeedResult) -> Marked:
    try:
        evidence = unpack(result.predictions or "", len(key.items))
    except ValueError:
        raise ValueError(
            f"seed {result.seed} lacks the predictions of its {len(key.items)} test items"
        ) from None
    marks = key.kind.marks(key.items, evidence)
    scores = {name: _share(right) for name, right in zip(("score", "seen"), marks, strict=False)}
    if not isinstance(key.kind, CaptionMatching):
        return Marked(scores, evidence[:, :2], marks[0])
    for name, columns in _MATCHING_COLUMNS.items():
        scores[name] = _share(key.kind.marks(key.items, evidence[:, columns])[0])
    scores["choice"] = min(float(evidence[:, 0].mean()) / 2, 1)
    return Marked(
        scores | {name: result.details[name] for name in PROBES if name in result.details}, None, marks[0]
    )


def _share(right: np.ndarray) -> float:
    return np.count_nonzero(right) / len(right)
