"""`FactorDataset`: items, the factors that made each, and perhaps their images."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compogen.caveats import Caveat
from compogen.data.factor import Column, Factor, find_name, rank_combinations
from compogen.data.items import Items
from compogen.data.objects import COUNT, Objects
from compogen.data.pixels import Images, ImageShape
from compogen.errors import InputError, option
from compogen.spec.data import Roles


@dataclass(frozen=True, eq=False, repr=False)
class FactorDataset:
    """Items, the factors that made each, and usually their images. `compogen.load_dataset` makes one.

    An item is its row number, from 0 to `len(data) - 1`. Nothing in a data set can be changed.
    """

    name: str
    """What the `dataset` column of the results shows."""
    factors: np.ndarray
    """Items × factors: each item's index into each factor's `levels`."""
    factor_info: tuple[Factor, ...]
    """Each factor's `name`, the labels of its values (`levels`), and whether it is `categorical`."""
    image_source: Images | None = None
    thresholds: Mapping[str, int] = field(default_factory=dict)
    """The published thresholds of the orthotopic split, as indices, where there are any."""
    item_names: tuple[str, ...] | None = None
    """Each item's file, where the data is a folder of images."""
    item_source: Items | None = None
    """The items, where they are not images."""
    roles: Roles = field(default_factory=Roles)
    """What the user has said about the columns, where it made a difference."""
    aside: Mapping[str, Column] = field(default_factory=dict)
    """The group and nuisance columns, which are not factors."""
    row_keys: Mapping[str, Any] = field(default_factory=dict)
    """The columns that name the items, such as file names and ids."""
    side_columns: Mapping[str, Any] = field(default_factory=dict)
    """The columns that say which side of a split each item is on."""
    object_source: Objects | None = None
    caption_source: Callable[[np.ndarray], list[str]] | None = None
    asks_matching: bool = False
    """Whether a model is asked to match each image with its caption."""
    caveats: tuple[Caveat, ...] = ()
    """What was assumed in reading the data. Every score on it carries these in its `note`."""
    as_read: "FactorDataset | None" = None
    """The data before `roles` were applied, if any were."""

    def __post_init__(self) -> None:
        self.factors.flags.writeable = False

    def __len__(self) -> int:
        return len(self.factors)

    def __repr__(self) -> str:
        factors = ", ".join(f"{factor.name} {factor.size}" for factor in self.factor_info)
        return f"<FactorDataset {self.name}: {len(self):,} items; {factors}>"

    @property
    def factor_names(self) -> tuple[str, ...]:
        """The factors' names, in the order of the columns of `factors`."""
        return tuple(factor.name for factor in self.factor_info)

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values each factor has."""
        return tuple(factor.size for factor in self.factor_info)

    @property
    def groups(self) -> np.ndarray | None:
        """Each item's group, numbered from 0, if a column was named as the group."""
        return self.aside[self.roles.group].indices if self.roles.group else None

    @property
    def has_images(self) -> bool:
        """Whether the items are images."""
        return self.image_source is not None

    @property
    def has_items(self) -> bool:
        """Whether there is anything to encode: images, or items of another kind."""
        return self.has_images or self.item_source is not None

    @property
    def image_shape(self) -> ImageShape:
        """Height, width and channels (1 or 3)."""
        return self._require_images().shape

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the columns and the items. It does not depend on their path, or on options such as `group`."""
        if self.as_read is not None:
            return self.as_read.fingerprint
        source = self.image_source or self.item_source
        labels = [[factor.name, factor.levels] for factor in self.factor_info]
        digest = hashlib.sha256(json.dumps([source and source.digest, labels]).encode())
        if self.object_source and self.object_source.digest:
            digest.update(self.object_source.digest.encode())
        if self.asks_matching:
            digest.update("\n".join(self.captions(np.arange(min(len(self), 1000)))).encode())
        narrowest = np.dtype(np.min_scalar_type(max(self.sizes))).newbyteorder("<")
        digest.update(self.factors.astype(narrowest, order="C").data)
        return digest.hexdigest()[:16]

    @cached_property
    def combinations(self) -> np.ndarray:
        """For each item, the rank of its combination of factors among the distinct ones."""
        if self.has_only_objects:
            rows, kinds = self._require_objects().rows_of(np.arange(len(self))), self.object_data.combinations
            return pd.factorize(np.array([np.sort(kinds[own]).tobytes() for own in rows], object), sort=True)[
                0
            ]
        return rank_combinations((self.column(factor.name) for factor in self.combined), len(self))

    @property
    def objects(self) -> pd.DataFrame:
        """A row for each object: its `item`, and its attributes."""
        items, columns = self._require_objects().table
        cells = {
            factor.name: np.array(factor.numbers or factor.levels)[indices] for factor, indices in columns
        }
        return pd.DataFrame({"item": items} | cells)

    def masks(self, items: ArrayLike) -> np.ndarray:
        """The items' masks, as uint8 N×H×W: 0 on the background, and n + 1 where the item's object n is seen."""
        if (masks := self._require_objects().masks) is None:
            raise InputError(f"{self.name} has no masks")
        return masks(self._check_items(items))

    def captions(self, items: ArrayLike) -> list[str]:
        """A sentence that describes each of these items. The built-in scenes have them."""
        if self.caption_source is None:
            raise InputError(f"{self.name} has no captions")
        return self.caption_source(self._check_items(items))

    def items(self, items: ArrayLike) -> list[Any]:
        """These items as a list: the objects that were given, or images as uint8 H×W×C."""
        if self.item_source is None:
            return list(self.images(items))
        return self.item_source.read(self._check_items(items))

    def images(self, items: ArrayLike, *, size: int | None = None) -> np.ndarray:
        """The items' images, as uint8 N×H×W×C from 0 to 255; with `size`, stretched to that square."""
        source, indices = self._require_images(), self._check_items(items)
        if size is None or source.shape[:2] == (size, size):
            return source.read(indices)
        if size < 1:
            raise InputError(f"images cannot be resized to {size} pixels")
        return source.read_resized(indices, size)

    def targets(self, items: ArrayLike) -> np.ndarray:
        """What readouts predict, as float64 n×K: indices, or the numbers of a user's regressed factor."""
        indices = self.factors[self._check_items(items)]
        targets = indices.astype(np.float64)
        for column, numbers in self._regressed_numbers.items():
            targets[:, column] = numbers[indices[:, column]]
        return targets

    # The members below serve the splits and the readouts. They have no docstrings, and so stay out of the reference.

    @property
    def plain(self) -> "FactorDataset":
        return self if self.as_read is None else self.as_read

    @property
    def columns(self) -> dict[str, Column]:
        factors = map(Column, self.factor_info, self.factors.T)
        return {column.factor.name: column for column in factors} | dict(self.aside)

    @property
    def combined(self) -> tuple[Factor, ...]:  # The factors that make a combination.
        names = self.roles.combination or self.factor_names
        return tuple(factor for factor in self.factor_info if factor.name in names)

    @property
    def hashes(self) -> np.ndarray | None:  # 64 bits for each item, equal where their content is.
        source = self.image_source or self.item_source
        return source.hashes if source else None

    @property
    def has_only_objects(self) -> bool:
        return self.object_source is not None and self.factor_names == (COUNT,)

    @cached_property
    def object_data(self) -> "FactorDataset":  # The objects as the items of a data set of their own.
        info, indices = zip(*self._require_objects().table.columns, strict=True)
        return FactorDataset(f"the objects of {self.name}", np.column_stack(indices), info)

    @property
    def scored_data(self) -> "FactorDataset":  # This, or `object_data` if it has no factors of its own.
        return self.object_data if self.has_only_objects else self

    def holder_of(
        self, names: Iterable[str]
    ) -> "FactorDataset":  # This, or `object_data` if they are its columns.
        asked = {name.casefold() for name in names}
        are_own = self.object_source is None or asked <= set(map(str.casefold, self.columns))
        return self if are_own else self.object_data

    def column(self, name: str) -> Column:
        columns = self.columns
        return columns[find_name(name, columns, self.name)]

    def column_of(self, name: str) -> int:
        found = self.column(name).factor.name
        if found in self.aside:
            raise InputError(f"{found!r} is a group or a nuisance of {self.name}, and so no factor")
        return self.factor_names.index(found)

    @cached_property
    def _regressed_numbers(self) -> dict[int, np.ndarray]:
        regressed = ((k, factor) for k, factor in enumerate(self.factor_info) if not factor.categorical)
        return {column: np.array(factor.numbers) for column, factor in regressed if factor.numbers}

    def _require_objects(self) -> Objects:
        if self.object_source is None:
            raise InputError(
                f"{self.name} has no objects: give a table with a row for each, as {option('objects')}"
            )
        return self.object_source

    def _require_images(self) -> Images:
        if self.image_source is None:
            has = "items that are not images" if self.item_source else "factors but no images"
            raise InputError(f"{self.name} has {has}: name a data set that has images")
        return self.image_source

    def _check_items(self, items: ArrayLike) -> np.ndarray:
        indices = np.atleast_1d(np.asarray(items))
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise InputError(f"items should be a list of indices, not {indices.dtype} {indices.shape}")
        for outside in indices[(indices < 0) | (indices >= len(self))]:
            raise InputError(f"{self.name} has items 0 to {len(self) - 1:,}, and no item {outside}")
        return indices.astype(np.int64, copy=False)


def full_grid(factors: Sequence[Factor]) -> np.ndarray:
    """Every combination of indices, the last factor fastest.

    >>> full_grid([Factor.ordered("x", 2), Factor.ordered("y", 2)]).tolist()
    [[0, 0], [0, 1], [1, 0], [1, 1]]
    """
    grid = np.indices([factor.size for factor in factors], np.int64)
    return np.ascontiguousarray(grid.reshape(len(factors), -1).T)
