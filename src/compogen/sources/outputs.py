"""Whatever an encoder returns, taken apart into the arrays that have one row per item, and the rest."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from numbers import Number
from types import SimpleNamespace
from typing import Any

import numpy as np

from compogen.sources.rows import is_tensor
from compogen.sources.source import DEFAULT_MODE

Array = Any
"""A NumPy array or a tensor."""


def unpack(output: Any) -> Any:
    """As nested dicts and lists. Arrays are copied, since the model may go on to overwrite them."""
    if is_tensor(output):
        return list(output.unbind()) if output.is_nested else output.to_dense().clone()
    if hasattr(output, "_asdict"):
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


def _is_array(value: Any) -> bool:
    return is_tensor(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")


@dataclasses.dataclass(frozen=True)
class Output:
    """One part of what an encoder returns."""

    path: tuple[str | int, ...]
    """The keys that lead to it."""
    item_axis: int | None
    """The axis that counts the items, if one does."""
    kind: str
    """What it is, for a message."""

    @property
    def name(self) -> str:
        """
        >>> [Output(path, 0, "").name for path in [(), (1,), ("states", 2)]]
        ['latent', 'output1', 'states.2']
        """
        prefix = "output" if self.path and isinstance(self.path[0], int) else ""
        return prefix + ".".join(map(str, self.path)) or DEFAULT_MODE

    def take(self, unpacked: Any, n_items: int) -> list[Array] | None:
        """Its rows, items first: one block, or a block for each item where they come as a list.

        None where this batch does not have them as the first ones did.
        """
        assert self.item_axis is not None
        for key in self.path:
            unpacked = _members(unpacked).get(key)
        if self.item_axis not in _axes_of_length(unpacked, n_items):
            return None
        if isinstance(unpacked, list):
            return [row[None] for row in _rows(unpacked)]
        for axis in range(self.item_axis, 0, -1):
            unpacked = unpacked.swapaxes(axis, axis - 1)
        return [unpacked]


def survey(
    one: Any, other: Any, sizes: tuple[int, int], path: tuple[str | int, ...] = ()
) -> Iterator[Output]:
    """The parts of the unpacked outputs for two batches of different sizes.

    The items' axis is the one that follows the batch's size. One batch could not tell it from a codebook's or a
    sequence's of the same length.
    """
    if axes := _axes_of_length(one, sizes[0]) & _axes_of_length(other, sizes[1]):
        yield Output(path, min(axes), _describe(one))
    elif isinstance(one, dict) or (isinstance(one, list) and len(one) == len(_members(other))):
        for key, member in _members(one).items():
            yield from survey(member, _members(other).get(key), sizes, (*path, key))
    elif one is not None or not path:
        yield Output(path, None, _describe(one))


def _members(unpacked: Any) -> dict[Any, Any]:
    if isinstance(unpacked, list):
        return dict(enumerate(unpacked))
    return unpacked if isinstance(unpacked, dict) else {}


def _axes_of_length(unpacked: Any, length: int) -> set[int]:
    if isinstance(unpacked, list):
        return {0} if len(unpacked) == length and _rows(unpacked) else set()
    return (
        {axis for axis, size in enumerate(unpacked.shape) if size == length} if _is_array(unpacked) else set()
    )


def _rows(members: list[Any]) -> list[Array]:
    """The members as arrays, or none unless all are."""
    with contextlib.suppress(TypeError, ValueError):
        rows = [np.array(row) if isinstance(row, list) else row for row in members]
        if all(map(_is_array, rows)):
            return rows
    return []


def _describe(unpacked: Any) -> str:
    return (
        f"an array of shape {tuple(unpacked.shape)}"
        if _is_array(unpacked)
        else f"a {type(unpacked).__name__}"
    )
