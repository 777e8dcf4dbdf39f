"""From effects, paired by seed, to verdicts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from compogen.report.stats import Sample
from compogen.report.table import COLLAPSED

Verdict = Literal[
    "supported",
    "contradicted",
    "no effect",
    "not reproduced in this variant",
    "inconclusive",
    "cannot be tested here",
    "not run",
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
NEGLIGIBLE = {"points": 0.01, "correlation": 0.1}
"""An effect is absent if its whole interval lies within this of zero."""
LEAST_ROOM = 0.02
"""Scores within this of 100% are at the ceiling."""
_ROUNDING = 1e-9
"""Equal scores may differ in their last bits, and seeds that agree give an interval of no width."""


@dataclass(frozen=True)
class Comparison:
    """The claim holds if the effect lies strictly between `above` and `below`.

    It is supported if the whole interval does. It speaks against the claim if the whole interval lies outside, or
    lies close around zero, unless the scores left the effect no room.
    """

    text: str
    effect: Sample
    above: float = -math.inf
    below: float = math.inf
    unit: Literal["points", "correlation"] = "points"
    decisive: bool = True
    """False for the paper's asides, which are reported and do not decide the claim."""
    among: int = 1
    """How many comparisons decide its claim. Its interval is corrected for that number."""
    in_variant: bool = False
    """Runs on other data or settings than the paper's cannot contradict it."""

    @property
    def verdict(self) -> Verdict:
        if not self.effect.evaluated:
            return "not run"
        interval = self.effect.interval(self.among)
        if interval is None:
            return "inconclusive"
        low, high = interval
        if low > self.above + _ROUNDING and high < self.below - _ROUNDING:
            return "supported"
        if self.at_ceiling:
            return "cannot be tested here"
        is_outside = high < self.above - _ROUNDING or low > self.below + _ROUNDING
        if not is_outside and max(-low, high) >= NEGLIGIBLE[self.unit]:
            return "inconclusive"
        if self.in_variant:
            return "not reproduced in this variant"
        return "contradicted" if is_outside else "no effect"

    @property
    def at_ceiling(self) -> bool:
        """Whether even the lower side is too near 100% for the effect that the claim needs."""
        room = 1 - (self.effect.lowest_side or 0)
        return self.unit == "points" and room <= max(LEAST_ROOM, self.above)

    @property
    def scale(self) -> int:
        return 100 if self.unit == "points" else 1

    @property
    def digits(self) -> int:
        return 1 if self.unit == "points" else 2

    @property
    def requirement(self) -> str:
        if self.above == -self.below:
            return f"within ±{self.below * self.scale:g}"
        if self.below == math.inf:
            return f"above {self.above * self.scale:g}"
        return f"below {self.below * self.scale:g}"


@dataclass(frozen=True)
class Finding:
    """What one data set and split says of one claim."""

    comparisons: Sequence[Comparison]
    notes: Sequence[str] = ()

    @property
    def tally(self) -> Counter[Verdict]:
        return Counter(comparison.verdict for comparison in self.comparisons if comparison.decisive)

    @property
    def verdict(self) -> Verdict:
        """One comparison against the claim decides it. Support takes all of them."""
        verdicts = set(self.tally)
        if deciding := [verdict for verdict in VERDICTS[1:4] if verdict in verdicts]:
            return deciding[0]
        if len(verdicts) > 1:
            return "inconclusive"
        return verdicts.pop() if verdicts else "not run"

    @property
    def verdict_text(self) -> str:
        """The verdict, marked if a collapsed run has a part in it."""
        return self.verdict + COLLAPSED * any(
            one.effect.collapsed for one in self.comparisons if one.decisive
        )

    @property
    def tally_text(self) -> str:
        tally = self.tally
        return ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS if tally[verdict])
