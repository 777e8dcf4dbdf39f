"""What every kind of task provides: its needs, its rows of scores, and its main score."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, NamedTuple

from compogen.caveats import Caveat
from compogen.data import FactorDataset, Split
from compogen.evaluate.predictions import Predictions
from compogen.monitor import Monitor
from compogen.representation import Representation
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.store.scores import ScoreFile


class MainScore(NamedTuple):
    """The number from 0 to 1 by which a benchmark ranks one run."""

    mode: str
    score: float
    caveats: list[Caveat]
    parts: dict[str, float]
    """Where the score is a mean over factors: each one's."""
    seen: float | None = None
    evidence: str | None = None
    """Each test item's prediction, packed."""
    details: Mapping[str, float] = MappingProxyType({})
    """Other scores that a leaderboard shows beside it."""


class NoScore(Exception):
    """A run has no main score. The message says why."""


@dataclass(frozen=True)
class TaskKind(ABC):
    """One question, asked of one run's representation on its data and split."""

    run: Run
    data: FactorDataset
    split: Split

    choosing_subset: ClassVar[str]
    """The items on which the best of several modes is chosen. They are never the test items."""

    @abstractmethod
    def applies(self) -> bool:
        """Whether this is the question that the run asks."""

    @abstractmethod
    def check(self) -> None:
        """Refuse, before any work is done, what cannot be carried out."""

    @abstractmethod
    def evaluate(
        self,
        folder: RunFolder,
        step: int,
        representation: Representation,
        monitor: Monitor,
        predictions: Predictions | None = None,
    ) -> None:
        """Compute and store the scores that the folder lacks at this step, and pass every prediction on."""

    @abstractmethod
    def main_score(self, scores: ScoreFile, chance: ScoreFile) -> MainScore:
        """Reduce one readout's scores to the main score. `chance` has that control's on the same items."""
