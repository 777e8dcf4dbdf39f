"""From effects, paired by seed, to verdicts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from compogen.report.stats import Sample

Verdict = Literal["supported", "contradicted", "inconclusive", "not run"]
VERDICTS: tuple[Verdict, ...] = ("supported", "contradicted", "inconclusive", "not run")
_ROUNDING = 1e-9
"""Equal scores may differ in their last bits, and seeds that agree give an interval of no width."""


@dataclass(frozen=True)
class Comparison:
    """The claim holds if the effect lies strictly between `above` and `below`.

    It is supported if the whole 95% interval does, and contradicted if the whole interval lies outside. So
    "no difference" needs a bound, and a wide interval supports nothing.
    """

    text: str
    effect: Sample
    above: float = -math.inf
    below: float = math.inf
    unit: Literal["points", "correlation"] = "points"
    decisive: bool = True
    """False for the paper's asides, which are reported and do not decide the claim."""

    @property
    def verdict(self) -> Verdict:
        if not self.effect.evaluated:
            return "not run"
        interval = self.effect.interval()
        if interval is None:
            return "inconclusive"
        low, high = interval
        if low > self.above + _ROUNDING and high < self.below - _ROUNDING:
            return "supported"
        if high < self.above - _ROUNDING or low > self.below + _ROUNDING:
            return "contradicted"
        return "inconclusive"

    @property
    def margin(self) -> float:
        """How far inside what the claim needs the mean effect lies. Negative where it lies outside."""
        return min(self.effect.mean - self.above, self.below - self.effect.mean)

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
        """One contradicted comparison contradicts the claim. Support takes all of them."""
        verdicts = set(self.tally)
        if "contradicted" in verdicts:
            return "contradicted"
        if len(verdicts) > 1:
            return "inconclusive"
        return verdicts.pop() if verdicts else "not run"

    @property
    def weakest(self) -> Comparison | None:
        """The comparison that does the claim least good: by its verdict, and then by its mean effect."""
        order = ("contradicted", "inconclusive", "supported")
        measured = [
            comparison for comparison in self.comparisons if comparison.decisive and comparison.effect.n
        ]
        return min(measured, key=lambda one: (order.index(one.verdict), one.margin), default=None)

    @property
    def tally_text(self) -> str:
        tally = self.tally
        return ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS if tally[verdict])
