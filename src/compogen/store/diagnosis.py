"""Where a readout fails, in a form small enough to keep with every run.

A score here is `accuracy` or `r2_grid`, averaged over the factors that it applies to. R² is taken against the
variance over all the data, since a few items have hardly any of their own.
"""

from compogen.spec.fields import Frozen

Scores = dict[str, float]


class FactorPair(Frozen):
    """How many items of the whole split lie in each cell of two factors' bins."""

    rows: str
    columns: str
    train: list[list[int]]
    held_out: list[list[int]]


class AtDistance(Frozen):
    """The unlabelled items that differ from the nearest train item in this many factors."""

    distance: int
    n_items: int
    scores: Scores


class Confusion(Frozen):
    factor: str
    classes: list[str]
    """All of them, or those that take part in the most errors."""
    counts: list[list[int]]
    """Held-out items, by their true class (rows) and their predicted one."""
    totals: list[int]
    """Each class's held-out items, also those that were taken for a class that is left out."""


class WorstItem(Frozen):
    """Each list has an entry for each scored factor."""

    item: int
    truth: list[str]
    prediction: list[str]
    wrong: list[bool]


class Preview(Frozen):
    """An item itself, since the report never opens the data."""

    image: str | None = None
    """A small WebP file, in base 64."""
    text: str | None = None


class ModeDiagnosis(Frozen):
    maps: dict[str, list[list[list[float | None]]]]
    """For each score, a grid for each pair. A cell scores its held-out items or, where the split puts none
    there, its unlabelled train items. None where no item was scored."""
    by_distance: list[AtDistance]
    confusions: list[Confusion]
    worst: list[WorstItem]

    @property
    def gap(self) -> Scores:
        """Seen combinations' scores less unseen ones'. Empty unless items of both kinds were scored."""
        seen = [each for each in self.by_distance if each.distance == 0]
        unseen = [each for each in self.by_distance if each.distance > 0]
        if not seen or not unseen:
            return {}
        n_unseen = sum(each.n_items for each in unseen)
        return {
            name: score - sum(each.scores[name] * each.n_items for each in unseen) / n_unseen
            for name, score in seen[0].scores.items()
        }


class Diagnosis(Frozen):
    subset: str
    """The held-out items: `test`, or else `validation`."""
    factors: list[str]
    """Those that are scored."""
    bins: dict[str, list[str]]
    """The labels along each factor that `pairs` names."""
    pairs: list[FactorPair]
    modes: dict[str, ModeDiagnosis]
    previews: dict[int, Preview]
    """Of the worst items, where the data has pictures, text or file names."""
