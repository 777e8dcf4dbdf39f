"""What every metric returns."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ParamSpec

import numpy as np

from compogen.caveats import Caveat, collecting

P = ParamSpec("P")


@dataclass(frozen=True, eq=False, kw_only=True)
class MetricResult:
    """A metric's scores, and the tables behind them. Whatever is undefined is NaN, and `reason` says why."""

    scores: Mapping[str, float]
    """Every score, under its name in the results table. The main one comes first."""
    per_factor: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    """For each score that is a mean over factors, one value for each factor."""
    per_code: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    """For each score that is a mean over codes (or positions, or tokens), one value for each."""
    matrices: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    """Tables of codes (rows) by factors (columns)."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The choices that the scores depend on, such as TopSim's distances."""
    reason: str | None = None
    caveats: tuple[Caveat, ...] = ()
    """The warnings that bear on the scores, such as that a factor was put in bins."""

    @property
    def value(self) -> float:
        """The main score, which is also `float(result)`."""
        return next(iter(self.scores.values()))

    def __float__(self) -> float:
        return self.value


class Undefined(Exception):
    """Raised inside a metric that has no value on its input. The message says why."""


def gives(*names: str) -> Callable[[Callable[P, MetricResult]], Callable[P, MetricResult]]:
    """Decorate a metric, so that its result holds its caveats, and `Undefined` makes these scores NaN."""

    def decorate(function: Callable[P, MetricResult]) -> Callable[P, MetricResult]:
        @functools.wraps(function)
        def measure(*arrays: P.args, **options: P.kwargs) -> MetricResult:
            with collecting() as caveats:
                try:
                    result = function(*arrays, **options)
                except Undefined as reason:
                    result = MetricResult(scores=dict.fromkeys(names, math.nan), reason=str(reason))
            return replace(result, caveats=tuple(caveats))

        return measure

    return decorate
