"""`Factor`: one way in which items differ."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from compogen.errors import InputError, suggest


@dataclass(frozen=True)
class Factor:
    """One way in which items differ. An item's index into `levels` is its value."""

    name: str
    levels: tuple[str, ...]
    """The values' labels, in index order."""
    categorical: bool
    """Whether readouts classify it. If not, they regress it."""
    numbers: tuple[float, ...] | None = None
    """What each index stands for, in a user's numeric factor."""
    needs_naming: bool = False
    """Whether its column is read as a factor only when it is named as categorical, as one of ids is."""
    period: float | None = None
    """The length of a whole turn, in the units of `numbers`, if the factor is circular."""

    @classmethod
    def ordered(cls, name: str, size: int) -> Self:
        return cls(name, tuple(map(str, range(size))), categorical=False)

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def treatment(self) -> str:
        if self.categorical:
            return "classified"
        return "regressed" if self.period is None else f"circular, period {self.period:g}"

    def __repr__(self) -> str:
        return f"Factor({self.name!r}, {self.size} values, {self.treatment})"


class Column(NamedTuple):
    factor: Factor
    indices: np.ndarray
    """Each item's index into the factor's levels."""


def find_name(name: str, names: Iterable[str], owner: str) -> str:
    """Find `name` among `names`, in any letter case."""
    known = list(names)
    folded = [other for other in known if other.casefold() == " ".join(name.split()).casefold()]
    if not folded and name not in known:
        raise InputError(f"{owner} has no factor {name!r}; {suggest(name, known)}")
    return name if name in known else folded[0]


def rank_combinations(columns: Iterable[Column], n_items: int) -> np.ndarray:
    """For each item, the rank of its values in these columns among the distinct combinations."""
    ranks, bound = np.zeros(n_items, np.int64), 1
    for factor, indices in columns:
        if bound * factor.size >= 2**62:
            ranks, bound = np.unique(ranks, return_inverse=True)[1], n_items
        ranks, bound = ranks * factor.size + indices, bound * factor.size
    if (np.diff(ranks) > 0).all():
        return np.arange(n_items)
    return np.unique(ranks, return_inverse=True)[1]
