"""Compute a result's scores from the evidence that it holds, so that the leaderboard need not take its word."""

from functools import cache
from typing import NamedTuple

import numpy as np

from compogen.data import FactorDataset
from compogen.spec.model import ModelSpec
from compogen.suites.result import DIGITS, SeedResult, TaskResult
from compogen.suites.suite import Task
from compogen.tasks import task_for
from compogen.tasks.rotation import RotationReadout, unpack


class AnswerKey(NamedTuple):
    kind: RotationReadout
    items: np.ndarray
    """One seed's test items, in the order of their predictions."""

    @property
    def cells(self) -> np.ndarray:
        """Each cell's side."""
        return self.kind.rotation.cells


class Examiner:
    """Holds one task's data, and marks results against it."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.data: FactorDataset = task.open_data()
        self.key = cache(self._key)

    def _key(self, seed: int) -> AnswerKey | None:
        """None where the task keeps no predictions."""
        setup = self._task.setup(self.data, seed, has_modes=False)
        kind = task_for(setup.run(ModelSpec(name="chance"), kind="control"), self.data, setup.split)
        if not isinstance(kind, RotationReadout) or kind.rotation.object_sides is not None:
            return None
        return AnswerKey(kind, kind.scored_items()["test"])

    def check(self, found: TaskResult) -> None:
        """Raise ValueError where a stated score does not follow from the evidence."""
        for one in found.seeds:
            if not self._task.has_targets:
                self._check_factors(one, found.caveats)
            elif self.key(one.seed):
                for stated, right in zip((one.score, one.seen or 0), self.marks(one), strict=False):
                    if abs(stated - right.mean()) > 10**-DIGITS:
                        raise ValueError(
                            f"seed {one.seed} states {stated}, and its predictions give {right.mean():.5f}"
                        )

    def _check_factors(self, result: SeedResult, caveats: tuple[str, ...]) -> None:
        holder = self.data.object_data if self.data.has_only_objects else self.data
        for name in sorted(
            {factor.name for factor in holder.factor_info if factor.size > 1} - result.factors.keys()
        ):
            if not any(f"{name} is left out" in text for text in caveats):
                raise ValueError(f"seed {result.seed} has no score for the factor {name!r}")

    def marks(self, result: SeedResult) -> list[np.ndarray]:
        """Whether each test item counts: for `score`, and for `seen` if the task has that."""
        key = self.key(result.seed)
        assert key is not None
        try:
            return key.kind.marks(key.items, unpack(result.predictions or "", len(key.items)))
        except ValueError:
            raise ValueError(
                f"seed {result.seed} lacks the predictions of its {len(key.items)} test items"
            ) from None

    def by_cell(self, found: TaskResult) -> np.ndarray | None:
        """Each cell's score, over the seeds that test it. NaN where none does."""
        if not self._task.has_targets or not found.seeds or (first := self.key(found.seeds[0].seed)) is None:
            return None
        right, tested = np.zeros((2, *first.cells.shape))
        for one in found.seeds:
            items = (self.key(one.seed) or first).items
            cells = tuple(self.data.column(target).indices[items] for target in self._task.targets)
            np.add.at(right, cells, self.marks(one)[0])
            np.add.at(tested, cells, 1)
        return np.where(tested > 0, right / np.maximum(tested, 1), np.nan)
