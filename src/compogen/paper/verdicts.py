"""From effects, paired by seed, to verdicts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from compogen.report.stats import Sample

Verdict = Literal["supported", "contradicted", "no effect", "inconclusive", "not run"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
NEGLIGIBLE = {"points": 0.01, "correlation": 0.1}
"""An effect is absent if its whole interval lies within this of zero."""
CEILING = 0.98
_ROUNDING = 1e-9
"""Equal scores may differ in their last bits, and seeds that agree give an interval of no width."""


@dataclass(frozen=True)
class Comparison:
    """The claim holds if the effect lies strictly between `above` and `below`.

    It is supported if the whole 95% interval does, and contradicted if the whole interval lies outside. Failing
    both, a narrow interval around zero shows that there is no effect, and a wide one shows nothing.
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
        return "no effect" if max(-low, high) < NEGLIGIBLE[self.unit] else "inconclusive"

    @property
    def margin(self) -> float:
        """How far inside what the claim needs the mean effect lies. Negative where it lies outside."""
        return min(self.effect.mean - self.above, self.below - self.effect.mean)

    @property
    def at_ceiling(self) -> bool:
        return self.unit == "points" and (self.effect.lowest_side or 0) >= CEILING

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
        """One contradicted comparison or absent effect decides the claim. Support takes all of them."""
        verdicts = set(self.tally)
        if deciding := [verdict for verdict in VERDICTS[1:3] if verdict in verdicts]:
            return deciding[0]
        if len(verdicts) > 1:
            return "inconclusive"
        return verdicts.pop() if verdicts else "not run"

    @property
    def weakest(self) -> Comparison | None:
        """The comparison that does the claim least good: by its verdict, and then by its mean effect."""
        order = ("contradicted", "no effect", "inconclusive", "supported")
        measured = [
            comparison for comparison in self.comparisons if comparison.decisive and comparison.effect.n
        ]
        return min(measured, key=lambda one: (order.index(one.verdict), one.margin), default=None)

    @property
    def at_ceiling(self) -> bool:
        return any(comparison.at_ceiling for comparison in self.comparisons)

    @property
    def tally_text(self) -> str:
        tally = self.tally
        return ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS if tally[verdict])
