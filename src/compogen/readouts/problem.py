"""The types that all readouts share: a target as they take it, what they return, and a readout itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from compogen.caveats import Caveat


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest magnitude. Dividing by it rounds nothing, and keeps squares finite."""
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return float(np.ldexp(1.0, np.frexp(largest)[1] - 1))


@dataclass(frozen=True)
class Problem:
    """A target that varies among the labelled items."""

    name: str
    labels: np.ndarray
    """Positions in `classes`; or, for a regression, `(value - offset) / unit`."""
    classes: np.ndarray | None = None
    """The classes that have labelled items."""
    offset: float = 0.0
    unit: float = 1.0

    @classmethod
    def encode(cls, name: str, values: np.ndarray, *, categorical: bool) -> Self:
        if categorical:
            classes, labels = np.unique(values, return_inverse=True)
            return cls(name, labels, classes)
        offset = float(values.mean())
        unit = unit_of(values - offset)
        return cls(name, (values - offset) / unit, None, offset, unit)

    @property
    def n_outputs(self) -> int:
        """One score for a number, one (the log odds) for two classes, and otherwise one for each class."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    def decode(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return scores[:, 0] * self.unit + self.offset
        return self.classes[(scores[:, 0] > 0).astype(int) if self.n_outputs == 1 else scores.argmax(axis=1)]

    def best_guess(self) -> float:
        """The mean, or the commonest class (the first, among equals)."""
        return self.offset if self.classes is None else float(self.classes[np.bincount(self.labels).argmax()])


class OnAxes(NamedTuple):
    """One problem's linear fit, to the items' coordinates on the principal axes."""

    weights: np.ndarray
    """Axes × outputs."""
    intercepts: np.ndarray
    caveats: list[Caveat]


class Solution(NamedTuple):
    model: Any
    """Its outputs are those of each problem that did not fail, in turn."""
    failures: dict[str, str]
    caveats: dict[str, list[Caveat]]


class Readout(NamedTuple):
    label: str
    summary: str
    """For the report's glossary."""
    solve: Callable[[np.ndarray, np.ndarray, Sequence[Problem]], Solution]
    """Takes the labelled items' features, the columns in which they vary, and the problems."""
    score: Callable[[Sequence[Any], np.ndarray], list[np.ndarray]]
    """Gives several models' scores (items × outputs) in one pass over the features."""
    is_linear: bool = True
