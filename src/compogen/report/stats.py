"""Statistics whose unit is the seed."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Sample:
    """One number for each seed.

    Subtracting pairs by seed, and leaves out the seeds that either side lacks. Scores on different samples of the
    items are never paired.

    >>> (Sample({0: 3.0, 1: 5.0, 2: 9.0}) - Sample({1: 1.0, 0: 2.0})).values
    {0: 1.0, 1: 4.0}
    """

    values: Mapping[int, float] = field(default_factory=dict)
    undefined: frozenset[int] = frozenset()
    """The seeds that were evaluated and gave no number."""
    collapsed: frozenset[int] = frozenset()
    """The seeds whose number comes from a collapsed run."""
    notes: tuple[str, ...] = ()
    """The caveats on any of the numbers."""
    sampled: int | None = None
    """The size of the sample of items behind each number, if it is not all of them."""
    reasons: tuple[str, ...] = ()
    """Why the number is undefined, for each seed where it is."""
    lowest_side: float | None = field(default=None, compare=False)
    """Of a difference or an average: the lowest mean that went into it."""

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def evaluated(self) -> frozenset[int]:
        return self.undefined.union(self.values)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values.values()) if self.values else math.nan

    @property
    def sd(self) -> float:
        """The sample standard deviation, which one seed leaves undefined."""
        if self.n < 2:
            return math.nan
        mean = self.mean
        return math.hypot(*(value - mean for value in self.values.values())) / math.sqrt(self.n - 1)

    def interval(self, among: int = 1) -> tuple[float, float] | None:
        """Student's two-sided 95% interval for the mean, widened by Bonferroni's rule if it is one of several."""
        if self.n < 2:
            return None
        from scipy.special import stdtrit

        half = float(stdtrit(self.n - 1, 1 - (1 - CONFIDENCE) / (2 * among))) * self.sd / math.sqrt(self.n)
        return self.mean - half, self.mean + half

    def __sub__(self, other: "Sample") -> "Sample":
        return _combine([self, other], [1.0, -1.0])


def average(samples: Sequence[Sample]) -> Sample:
    """The mean within each seed, for the seeds that all the samples have."""
    return _combine(samples, [1 / len(samples)] * len(samples))


def notes_of(samples: Iterable[Sample]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note for sample in samples for note in sample.notes))


def _combine(samples: Sequence[Sample], weights: Sequence[float]) -> Sample:
    if len({sample.sampled for sample in samples}) > 1:
        return Sample()
    shared = frozenset.intersection(*(sample.evaluated for sample in samples))
    values = {
        seed: sum(weight * sample.values[seed] for weight, sample in zip(weights, samples, strict=True))
        for seed in sorted(shared)
        if all(seed in sample.values for sample in samples)
    }
    collapsed = frozenset().union(*(sample.collapsed for sample in samples))
    sides = [one.mean if one.lowest_side is None else one.lowest_side for one in samples]
    lowest = min(sides) if values else None
    undefined, notes = shared.difference(values), notes_of(samples)
    return Sample(values, undefined, collapsed & shared, notes, samples[0].sampled, lowest_side=lowest)


def paired_p_values(differences: np.ndarray) -> np.ndarray:
    """Student's two-sided p-value for each row of differences, which has a column for each seed."""
    from scipy.special import stdtr

    n = differences.shape[1]
    if n < 2:
        return np.ones(len(differences))
    errors = np.maximum(differences.std(axis=1, ddof=1) / math.sqrt(n), 1e-12)
    return 2 * stdtr(n - 1, -np.abs(differences.mean(axis=1)) / errors)


def holm(p_values: np.ndarray) -> np.ndarray:
    """The p-values, corrected for their number by Holm's method.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


FEWEST_RANKED = 3


def rank_correlation(pairs: Sequence[tuple[Sample, Sample]], *, fewest: int = FEWEST_RANKED) -> Sample:
    """Spearman's correlation across settings, within each seed. Each pair is one setting's x and y."""
    values: dict[int, float] = {}
    undefined, collapsed = set(), set()
    for seed in sorted({seed for x, _ in pairs for seed in x.evaluated}):
        evaluated = [(x, y) for x, y in pairs if seed in x.evaluated and seed in y.evaluated]
        if len(evaluated) < fewest:
            continue
        if any(seed in y.collapsed for _, y in evaluated):
            collapsed.add(seed)
        points = [
            (x.values[seed], y.values[seed]) for x, y in evaluated if seed in x.values and seed in y.values
        ]
        xs, ys = [x for x, _ in points], [y for _, y in points]
        if len(points) < fewest or len(set(xs)) == 1 or len(set(ys)) == 1:
            undefined.add(seed)
        else:
            values[seed] = statistics.correlation(pd.Series(xs).rank(), pd.Series(ys).rank())
    return Sample(values, frozenset(undefined), frozenset(collapsed), notes_of(y for _, y in pairs))
