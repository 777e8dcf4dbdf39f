"""The objects in each item of a data set: their attributes, their masks, and how they answer the items' factors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from compogen.data.factor import Column

COUNT = "n_objects"
"""The only factor of data that has objects and no factors of its own."""


class ObjectTable(NamedTuple):
    items: np.ndarray
    """Each object's item, in ascending order."""
    columns: tuple[Column, ...]


class Answer(NamedTuple):
    """A factor that is an attribute of one of the item's objects."""

    role: int
    """That object's place in `Objects.roles`."""
    column: str


@dataclass(frozen=True, eq=False)
class Objects:
    read_table: Callable[[], ObjectTable]
    masks: Callable[[np.ndarray], np.ndarray] | None = None
    """For some items, integers N×H×W: 0 on the background, and n + 1 where the item's object n is seen."""
    roles: tuple[Mapping[str, str | float], ...] = ()
    """What tells apart the objects that every item has, such as {"shape": "cube"} and {"shape": "sphere"}."""
    answers: Mapping[str, Answer] = field(default_factory=dict)
    """The fixed rule by which slots answer each factor. Without one, slots are scored on the objects' columns."""
    digest: str | None = None
    """Of a user's objects and masks. Those of built-in data follow from its images, and have none."""

    @cached_property
    def table(self) -> ObjectTable:
        return self.read_table()

    def rows_of(self, items: np.ndarray) -> list[np.ndarray]:
        """For each of these items, its objects' rows in the table."""
        starts, stops = (np.searchsorted(self.table.items, items + more) for more in (0, 1))
        return list(map(np.arange, starts, stops))
