"""`FactorDataset`: items, the factors that made each, and perhaps their images."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from compogen.data.pixels import Images, ImageShape
from compogen.errors import InputError, suggest
from compogen.spec.data import Roles, listed_names  # noqa: F401

MAX_ITEMS = 20_000_000
MAX_FACTORS = 256
MAX_CLASSES = 2_000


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
    overridden: bool = False
    """Whether it is categorical only because the user said so."""

    @classmethod
    def ordered(cls, name: str, size: int) -> Self:
        return cls(name, tuple(map(str, range(size))), categorical=False)

    @property
    def size(self) -> int:
        return len(self.levels)

    def __repr__(self) -> str:
        return (
            f"Factor({self.name!r}, {self.size} values, {'classified' if self.categorical else 'regressed'})"
        )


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

    def __post_init__(self) -> None:
        self.factors.flags.writeable = False
        for factor in self.factor_info:
            if factor.categorical and factor.size > MAX_CLASSES:
                raise InputError(
                    f"{self.name}: {factor.name!r} would be classified, and has {factor.size:,} values, over "
                    f"the limit of {MAX_CLASSES:,}: make it a column of numbers to regress, or remove it"
                )

    def __len__(self) -> int:
        return len(self.factors)

    def __repr__(self) -> str:
        factors = ", ".join(f"{factor.name} {factor.size}" for factor in self.factor_info)
        return f"<FactorDataset {self.name}: {len(self):,} items; {factors}>"

    @property
    def factor_names(self) -> tuple[str, ...]:
        return tuple(factor.name for factor in self.factor_info)

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values each factor has."""
        return tuple(factor.size for factor in self.factor_info)

    @property
    def roles(self) -> Roles:
        """What the user has said of the columns, where it made a difference."""
        return Roles(categorical=tuple(factor.name for factor in self.factor_info if factor.overridden))

    @property
    def has_images(self) -> bool:
        return self.image_source is not None

    @property
    def image_shape(self) -> ImageShape:
        """Height, width and channels (1 or 3)."""
        return self._require_images().shape

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the factors and the images, whatever their path and whichever are classified."""
        images = self.image_source.digest if self.image_source else None
        labels = [[factor.name, factor.levels] for factor in self.factor_info]
        digest = hashlib.sha256(json.dumps([images, labels]).encode())
        narrowest = np.dtype(np.min_scalar_type(max(self.sizes))).newbyteorder("<")
        digest.update(self.factors.astype(narrowest, order="C").data)
        return digest.hexdigest()[:16]

    @cached_property
    def combinations(self) -> np.ndarray:
        """For each item, the rank of its combination of factors among the distinct ones."""
        ranks = np.zeros(len(self), np.int64)
        bound = 1
        for column, size in zip(self.factors.T, self.sizes, strict=True):
            if bound * size >= 2**62:
                ranks, bound = np.unique(ranks, return_inverse=True)[1], len(self)
            ranks, bound = ranks * size + column, bound * size
        if (np.diff(ranks) > 0).all():
            return np.arange(len(self))
        return np.unique(ranks, return_inverse=True)[1]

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

    def column_of(self, name: str) -> int:
        """The position of a factor, whose name may be in any letter case."""
        names = self.factor_names
        if name in names:
            return names.index(name)
        folded = [known.casefold() for known in names]
        wanted = " ".join(name.split()).casefold()
        if wanted in folded:
            return folded.index(wanted)
        raise InputError(f"{self.name} has no factor {name!r}; {suggest(name, names)}")

    def classifying(self, names: str | Iterable[str] | None) -> Self:
        return self.with_roles(Roles.of(categorical=names))

    def with_roles(self, roles: Roles) -> Self:
        """The same items, with their columns taken as `roles` says."""
        wanted = roles.categorical
        if not wanted:
            return self
        everything = wanted == ("all",)
        columns = range(len(self.sizes)) if everything else {self.column_of(name) for name in wanted}
        info = tuple(
            replace(factor, categorical=True, overridden=True)
            if column in columns and not factor.categorical
            else factor
            for column, factor in enumerate(self.factor_info)
        )
        return replace(self, factor_info=info)

    @cached_property
    def _regressed_numbers(self) -> dict[int, np.ndarray]:
        return {
            column: np.array(factor.numbers)
            for column, factor in enumerate(self.factor_info)
            if factor.numbers is not None and not factor.categorical
        }

    def _require_images(self) -> Images:
        if self.image_source is None:
            raise InputError(f"{self.name} has factors but no images: name a data set that has images")
        return self.image_source

    def _check_items(self, items: ArrayLike) -> np.ndarray:
        indices = np.atleast_1d(np.asarray(items))
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise InputError(
                f"items should be a list of indices, not {indices.dtype} of shape {indices.shape}"
            )
        outside = indices[(indices < 0) | (indices >= len(self))]
        if outside.size:
            raise InputError(f"{self.name} has items 0 to {len(self) - 1:,}, and no item {outside[0]}")
        return indices.astype(np.int64, copy=False)


def full_grid(factors: Sequence[Factor]) -> np.ndarray:
    """Every combination of indices, the last factor fastest.

    >>> full_grid([Factor.ordered("x", 2), Factor.ordered("y", 2)]).tolist()
    [[0, 0], [0, 1], [1, 0], [1, 1]]
    """
    grid = np.indices([factor.size for factor in factors], np.int64)
    return np.ascontiguousarray(grid.reshape(len(factors), -1).T)
