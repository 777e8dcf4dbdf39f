"""`Split`: which items are trained on, in which order they get labels, and which are only scored."""

from dataclasses import dataclass

import numpy as np

from compogen.caveats import Caveat
from compogen.errors import InputError


@dataclass(frozen=True, eq=False)
class Split:
    """Which items are trained on, and which are only scored. `compogen.make_split` draws one.

    `train`, `validation` and `test` are arrays of item indices. No item is in two, and some may be in none.
    """

    spec: str
    """What the `split` column shows: a canonical spec, or a split file's name."""
    digest: str | None
    """The digest of its items, where they were given and not drawn."""
    train: np.ndarray
    """In the order in which they get labels."""
    validation: np.ndarray
    """For choosing settings. Empty unless the split asks for it."""
    test: np.ndarray
    seed: int | None = None
    """The seed that it was drawn with."""
    caveats: tuple[Caveat, ...] = ()

    def labelled(self, n: int) -> np.ndarray:
        """The first `n` train items, so that each labelled set holds the smaller ones."""
        if not 0 <= n <= len(self.train):
            raise InputError(
                f"{n:,} labels were asked for, but split {self.spec} has {len(self.train):,} train items: "
                "ask for fewer labels, or a larger train share"
            )
        return self.train[:n]

    def has_sides_of(self, other: "Split") -> bool:
        sides = ("train", "validation", "test")
        return all(np.array_equal(getattr(self, side), getattr(other, side)) for side in sides)

    def count_shared(self, keys: np.ndarray) -> int:
        """How many test items have the key of some train item."""
        return int(np.isin(keys[self.test], keys[self.train]).sum())
