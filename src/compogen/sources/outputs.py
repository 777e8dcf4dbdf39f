"""Take whatever an encoder returns apart, into the arrays that have one row per item and the rest."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from numbers import Number
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from compogen.representation import MASKS, Slots
from compogen.sources.rows import is_tensor, to_numpy
from compogen.sources.source import DEFAULT_MODE

Array = Any
"""A NumPy array or a tensor."""
Key = str | int
SLOTS = "(slots)"
"""The key that marks the vectors of a `Slots`. It is no part of their name."""


def unpack(output: Any) -> Any:
    """Turn the output into nested dicts and lists. Arrays are copied, since the model may go on to overwrite them."""
    if is_tensor(output):
        return list(output.unbind()) if output.is_nested else output.to_dense().clone()
    if isinstance(output, Slots):
        output = {SLOTS: output.values, MASKS: output.masks}
    elif hasattr(output, "_asdict"):
        output = output._asdict()
    elif isinstance(output, SimpleNamespace):
        output = vars(output)
    elif dataclasses.is_dataclass(output) and not isinstance(output, Mapping):
        output = {field.name: getattr(output, field.name) for field in dataclasses.fields(output)}

    if isinstance(output, Mapping):
        return {str(key): unpack(member) for key, member in output.items()}
    if isinstance(output, tuple | list):
        are_numbers = all(isinstance(member, Number) for member in output)
        return np.array(output) if are_numbers else [unpack(member) for member in output]
    if hasattr(output, "toarray"):
        return output.toarray()
    if hasattr(output, "__array__"):
        array = np.array(output)
        return unpack(list(array)) if array.dtype == object and array.ndim else array
    return _expectation(output)


def _expectation(output: Any) -> Any:
    """A distribution's mean. Anything else stays as it is."""
    if type(output).__name__ == "Independent":
        return unpack(output.base_dist)
    with contextlib.suppress(AttributeError, NotImplementedError):
        # PyTorch gives a choice among classes a mean of NaN. Its probabilities are the mean of its one-hot form.
        of_classes = hasattr(output, "param_shape") and output.param_shape != output.batch_shape
        if _is_array(mean := output.probs if of_classes else output.mean):
            return unpack(mean)
    return output


def rows_of(blocks: list[Array]) -> list[np.ndarray]:
    return [row for block in blocks for row in to_numpy(block)]


def _is_array(value: Any) -> bool:
    return is_tensor(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")


class Part(NamedTuple):
    """One array, or other value, in what an encoder or one of its submodules gives."""

    name: str
    path: tuple[Key, ...]
    """The keys that lead to it."""
    item_axis: int | None
    """The axis that counts the items, if one does."""
    kind: str
    """What it is, for a message."""

    @property
    def has_rows(self) -> bool:
        return self.item_axis is not None

    def take(self, unpacked: Any, n_items: int) -> list[Array] | None:
        """Its rows in one block, or in a block each where they come as a list. None if it has no row for each item."""
        unpacked = _follow(unpacked, self.path)
        if self.item_axis is None or self.item_axis not in _axes_of_length(unpacked, n_items):
            return None
        if isinstance(unpacked, list):
            return [row[None] for row in _as_arrays(unpacked)]
        for axis in range(self.item_axis, 0, -1):
            unpacked = unpacked.swapaxes(axis, axis - 1)
        return [unpacked]


class Trials(NamedTuple):
    """The unpacked outputs for two batches of different sizes.

    The items' axis is the one that follows the batch's size. One batch could not tell it from a codebook's or a
    sequence's axis of the same length.
    """

    one: Any
    other: Any
    sizes: tuple[int, int]

    def parts(self, *origin: Key, keys: tuple[Key, ...] = ()) -> list[Part]:
        """The parts under `origin`, each named by the further `keys` that lead to it."""
        one, other = _follow(self.one, origin + keys), _follow(self.other, origin + keys)
        axes = _axes_of_length(one, self.sizes[0]) & _axes_of_length(other, self.sizes[1])
        if not axes and (
            isinstance(one, dict) or (isinstance(one, list) and len(one) == len(_members(other)))
        ):
            return [part for key in _members(one) for part in self.parts(*origin, keys=(*keys, key))]
        if one is None and keys:
            return []
        prefix = "output" if keys and isinstance(keys[0], int) else ""
        name = prefix + ".".join(str(key) for key in keys if key != SLOTS) or DEFAULT_MODE
        kind = f"an array of shape {tuple(one.shape)}" if _is_array(one) else f"a {type(one).__name__}"
        return [Part(name, origin + keys, min(axes, default=None), kind)]


def _follow(unpacked: Any, path: tuple[Key, ...]) -> Any:
    return functools.reduce(lambda inside, key: _members(inside).get(key), path, unpacked)


def _members(unpacked: Any) -> dict[Any, Any]:
    if isinstance(unpacked, list):
        return dict(enumerate(unpacked))
    return unpacked if isinstance(unpacked, dict) else {}


def _axes_of_length(unpacked: Any, length: int) -> set[int]:
    if isinstance(unpacked, list):
        return {0} if len(unpacked) == length and _as_arrays(unpacked) else set()
    return (
        {axis for axis, size in enumerate(unpacked.shape) if size == length} if _is_array(unpacked) else set()
    )


def _as_arrays(members: list[Any]) -> list[Array]:
    """The members as arrays, or none unless all are."""
    with contextlib.suppress(TypeError, ValueError):
        rows = [np.array(row) if isinstance(row, list) else row for row in members]
        if all(map(_is_array, rows)):
            return rows
    return []
