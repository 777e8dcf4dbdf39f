"""A task's main score, from 0 at chance to 1.

    score = the mean over the factors of max(0, (s − floor) / (1 − floor))

s is a factor's accuracy or its grid R², whose denominator does not shrink with the test set. Its floor is the better
of two guesses that ignore the item: the `chance` control on the same items, and a uniform class or the grid's mean.
"""

import statistics
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from compogen.store.scores import ScoreRow

SCORES = ("accuracy", "r2_grid")


class Scored(NamedTuple):
    mode: str
    factors: dict[str, float]
    caveats: list[str]


class NoScore(Exception):
    """The message says why."""


def above_floor(value: float, floor: float) -> float:
    """
    >>> above_floor(0.75, 0.5), above_floor(-40.0, 0.0)
    (0.5, 0.0)
    """
    return max(0.0, (value - floor) / (1 - floor))


def main_score(rows: Iterable[ScoreRow], chance: Iterable[ScoreRow], n_classes: Mapping[str, int]) -> Scored:
    """On test items, for the mode that scores best on train items."""
    floors = {
        (row.subset, row.factor): max(
            _value(row), 1 / n_classes[str(row.factor)] if row.metric == "accuracy" else 0
        )
        for row in _by_factor(chance)
    }
    own = _by_factor(rows)

    def factors(mode: str, subset: str) -> dict[str, float]:
        # Where a blind guess is always right, a factor can show nothing.
        return {
            str(row.factor): above_floor(_value(row), floors[subset, row.factor])
            for row in own
            if (row.mode, row.subset) == (mode, subset) and floors[subset, row.factor] < 1
        }

    modes = list(dict.fromkeys(str(row.mode) for row in own))
    best = modes[0]
    if len(modes) > 1:
        best = max(modes, key=lambda mode: sum(factors(mode, "train").values()))
    if not (scores := factors(best, "test")):
        raise NoScore("chance gets every factor right")
    tested = [row for row in own if (row.mode, row.subset) == (best, "test")]
    idle = [
        f"{row.factor} is left out, since chance always gets it right"
        for row in tested
        if row.factor not in scores
    ]
    return Scored(best, scores, [*(caveat.text for row in tested for caveat in row.caveats), *idle])


def mean_of(factors: Mapping[str, float]) -> float:
    return statistics.fmean(factors.values())


def _by_factor(rows: Iterable[ScoreRow]) -> list[ScoreRow]:
    return [
        row for row in rows if row.metric in SCORES and row.factor != "mean" and row.status != "undefined"
    ]


def _value(row: ScoreRow) -> float:
    if row.value is None:
        raise NoScore(f"a readout failed on {row.mode}: {row.note}")
    return row.value
