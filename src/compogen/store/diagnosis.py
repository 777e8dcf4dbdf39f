"""Where a readout fails, in a form small enough to keep with every run.

An item's error is the mean over the factors of 1 for a wrong class, and of a number's squared error over its
variance in all the data. A few items have hardly any variance of their own, so R² here is `r2_grid`.
"""

from compogen.spec.evaluation import Fit
from compogen.spec.fields import Frozen

FEWEST_ITEMS = 30
"""A score on fewer items is not shown: the standard error of an accuracy would reach 9 points."""


class FactorPair(Frozen):
    rows: str
    columns: str
    held_out: list[list[bool]]
    """The cells that the split holds out; none where it scatters held-out and train items over them all."""


class AtDistance(Frozen):
    """The unlabelled items that differ from the nearest train item in this many factors."""

    distance: int
    n_items: int
    scores: dict[str, float]


class Confusion(Frozen):
    factor: str
    classes: list[str]
    """All of them, or those that take part in the most errors."""
    n_classes: int
    counts: list[list[int]]
    """Held-out items, by their true class (rows) and their predicted one."""
    totals: list[int]
    """Each class's held-out items, also those that were taken for a class that is left out."""


class WorstItem(Frozen):
    item: int
    truth: dict[str, str]
    mistakes: dict[str, str]
    """What was predicted for the factors that are most wrong."""


class Preview(Frozen):
    """An item itself, since the report never opens the data."""

    image: str | None = None
    """A small PNG file, in base 64."""
    text: str | None = None


class ShownSlot(Frozen):
    image: str
    """The pixels that it wins, as a PNG file in base 64."""
    text: str
    """What it was read as."""


class SlotPicture(Frozen):
    item: int
    image: str
    slots: list[ShownSlot]


class ModeDiagnosis(Frozen):
    error: float
    """Of all the held-out items."""
    maps: list[list[list[float | None]]]
    """For each pair, each cell's error: of its held-out items or, where it has none, of its train items."""
    by_distance: list[AtDistance]
    confusions: list[Confusion]
    worst: list[WorstItem]

    def seen_and_unseen(self, score: str) -> tuple[float, float] | None:
        """The scores of items whose combination is in train, and of the others."""
        seen, unseen = ([at for at in self.by_distance if bool(at.distance) == far] for far in (False, True))
        n_seen, n_unseen = (sum(at.n_items for at in side) for side in (seen, unseen))
        if min(n_seen, n_unseen) < FEWEST_ITEMS or score not in seen[0].scores:
            return None
        return seen[0].scores[score], sum(at.scores[score] * at.n_items for at in unseen) / n_unseen


class Diagnosis(Frozen):
    readout: str
    n_labels: int
    subset: str
    """The held-out items: `test`, or else `validation`."""
    bins: dict[str, list[str]]
    """The labels along each factor that `pairs` names."""
    pairs: list[FactorPair]
    modes: dict[str, ModeDiagnosis]
    previews: dict[int, Preview]
    """Of the worst items, where the data has pictures, text or file names."""
    slots: dict[str, list[SlotPicture]] = {}  # noqa: RUF012
    """For each mode of slots that has masks, a few held-out items."""

    @property
    def fit(self) -> Fit:
        return Fit(self.readout, self.n_labels)
