"""What every model, file and control becomes before it is scored: items in, typed outputs out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np


@dataclass(frozen=True)
class Tokens:
    """Marks an array as messages: integer ids below `vocabulary`, one column a position.

    `end` is the id that ends a message and pads it, or None where every position counts.
    """

    vocabulary: int
    end: int | None = 0


@dataclass(frozen=True, eq=False)
class Output:
    """What a representation gives for a batch of items. Each array in it has one entry per item."""

    values: np.ndarray
    axes: ClassVar[tuple[str, ...]]
    """The names of the axes of `values`."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})

    @property
    def width(self) -> int:
        """How many numbers it holds for one item."""
        return math.prod(self.values.shape[1:])

    def followed_by(self, others: Sequence[Self]) -> Self:
        """The items of this batch, and then those of the others."""
        arrays = {name: [getattr(part, name) for part in (self, *others)] for name in self.arrays()}
        return replace(self, **{name: np.concatenate(parts) for name, parts in arrays.items()})

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


class Vectors(Output):
    """One vector of features for each item."""

    axes = ("item", "feature")


@dataclass(frozen=True, eq=False)
class Messages(Output):
    """One message of token ids for each item, padded with its end token."""

    tokens: Tokens
    axes = ("item", "position")


@dataclass(frozen=True, eq=False)
class Slots(Output):
    """Marks an array or tensor of items × slots × features as a set of slots for each item, in any order.

    A `Model` or an encoder returns it, as `Slots(vectors)` or `Slots(vectors, masks=masks)`.
    """

    values: Any
    masks: Any = None
    """Items × slots × height × width, at any size: how much of each pixel a slot accounts for."""
    axes = ("item", "slot", "feature")


MASKS = "masks"
"""The name under which slots' masks travel as a plain array: alone, or after their mode's name and a dot."""

IMAGE, TEXT = "image", "text"
"""The two modes of an image–text model."""

Modes = dict[str, Output]
"""A representation's outputs by name, such as `pre`, `latent` and `post`."""


class Representation(ABC):
    """Turns items into named outputs, which are called its modes."""

    measured: tuple[str, ...] | None = None
    """The modes that the metrics measure. A study asks the same metrics of all its models and controls, so
    one that does not suit these modes is passed over. A user's own arrays have None: each of them is
    measured, and the user is told of a metric that does not suit."""

    @abstractmethod
    def encode(self, items: np.ndarray) -> Modes:
        """Return each mode's output for these item indices, in their order."""

    def cost(self) -> dict[str, float]:
        """Its `parameters`, and the `flops` of encoding one item, as far as they can be counted."""
        return {}


def concatenate(batches: Sequence[Modes]) -> Modes:
    """Join batches of items into one.

    >>> batch = {"latent": Messages(np.array([[3, 0]]), Tokens(4))}
    >>> concatenate([batch, batch])["latent"][1:]
    Messages(values=array([[3, 0]]), tokens=Tokens(vocabulary=4, end=0))
    """
    first, *rest = batches
    return {mode: output.followed_by([batch[mode] for batch in rest]) for mode, output in first.items()}
