"""Encode items in chunks, check the outputs, and turn them into the matrices that readouts take."""

from collections.abc import Iterator

import numpy as np

from compogen.caveats import Caveat
from compogen.errors import InputError
from compogen.representation import Messages, Modes, Output, Representation, Slots, concatenate

MAX_ONE_HOT_VALUES = 2**27
_CHUNK_VALUES = 2**23
_CHUNK_ITEMS = (16, 4096)
_OUTLYING, _UNRESOLVABLE = 1e3, 1e10
"""A value this many times the usual size can dominate a linear fit; at the second, the rest are lost in rounding."""


class FeatureStream:
    """Encodes items a chunk at a time, so that memory does not grow with their number."""

    def __init__(
        self, representation: Representation, name: str, any_item: int, only: type[Output] = Output
    ) -> None:
        self.representation, self.name, self._only = representation, name, only
        self.first = self._encode(np.array([any_item]))
        """One item's outputs of the wanted type, which show the type and the width of each mode."""
        self._check(self.first, np.array([any_item]))
        self.widths = {mode: output.width for mode, output in self.first.items()}
        n_values = sum(array.size for output in self.first.values() for array in output.arrays().values())
        self.chunk_size = int(np.clip(_CHUNK_VALUES // max(n_values, 1), *_CHUNK_ITEMS))

    def chunks(self, items: np.ndarray) -> Iterator[tuple[np.ndarray, Modes]]:
        for start in range(0, len(items), self.chunk_size):
            chunk = items[start : start + self.chunk_size]
            modes = self._encode(chunk)
            self._check(modes, chunk)
            yield chunk, modes

    def whole(self, items: np.ndarray) -> Modes:
        return concatenate([modes for _, modes in self.chunks(items)])

    def _encode(self, items: np.ndarray) -> Modes:
        return {
            mode: one
            for mode, one in self.representation.encode(items).items()
            if isinstance(one, self._only)
        }

    def _check(self, modes: Modes, items: np.ndarray) -> None:
        if modes.keys() != self.first.keys():
            raise InputError(f"{self.name} must give the same named arrays for every batch of items")
        for mode, output in modes.items():
            array, expected = output.values, (len(items), *self.first[mode].values.shape[1:])
            if array.shape != expected or array.ndim != len(output.axes) or not array.size:
                raise InputError(f"{self.name}: {mode!r} has shape {array.shape} for {len(items)} items")
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                rows = array.reshape(len(array), -1)
                row, column = np.argwhere(~np.isfinite(rows))[0]
                raise InputError(
                    f"{self.name}: {mode!r} is {rows[row, column]} for item {items[row]}, in column {column} "
                    "(both counted from 0); features must be finite"
                )


class ReadoutInputs:
    """Gives each mode but those of slots as floats, and each mode of messages also one-hot, as `<mode>_onehot`.

    The one-hot form keeps only the (position, token) pairs that some labelled item has. Every other column is
    zero throughout fitting, so no readout could use it, and a large vocabulary costs nothing.
    """

    def __init__(self, labelled: Modes) -> None:
        self._seen_pairs = {
            mode: np.unique(_pair_ids(output.values))
            for mode, output in labelled.items()
            if isinstance(output, Messages)
        }
        for mode, pairs in self._seen_pairs.items():
            if (n_values := len(labelled[mode]) * len(pairs)) > MAX_ONE_HOT_VALUES:
                raise InputError(
                    f"the {len(labelled[mode]):,} labelled messages of {mode!r} have {len(pairs):,} pairs of a "
                    f"position and a token, which one-hot is {n_values:,} values, over the limit of "
                    f"{MAX_ONE_HOT_VALUES:,}: ask for fewer labels"
                )
        self.items_at_once = max(64, _CHUNK_VALUES // (1 + sum(map(len, self._seen_pairs.values()))))

    def __call__(self, modes: Modes) -> dict[str, np.ndarray]:
        inputs = {}
        for mode, output in modes.items():
            if isinstance(output, Slots):
                continue
            array = output.values
            inputs[mode] = array.astype(np.result_type(array.dtype, np.float32), copy=False)
            if mode in self._seen_pairs:
                inputs[f"{mode}_onehot"] = _one_hot(_pair_ids(array), self._seen_pairs[mode])
        return inputs


def check_extremes(features: np.ndarray, items: np.ndarray, name: str) -> list[Caveat]:
    """Name a labelled cell or a column so large that it may spoil a linear fit. Refuse a cell that is sure to."""
    row, ratio = _largest(np.maximum(features.max(axis=1), -features.min(axis=1)))
    if ratio > _OUTLYING:
        column = np.abs(features[row]).argmax()
        cell = (
            f"{name} is {features[row, column]:.3g} for item {items[row]}, in column {column} (both counted from 0), "
            f"which is {ratio:.0e} times the size of most items' features"
        )
        if ratio > _UNRESOLVABLE:
            raise InputError(
                f"{cell}. A linear readout cannot be fitted beside it: correct or remove that item"
            )
        return [Caveat("readout", f"{cell}, and may dominate a linear readout")]
    column, ratio = _largest(features.max(axis=0).astype(np.float64) - features.min(axis=0))
    text = (
        f"column {column} of {name} varies {ratio:.0e} times as much as most, which may be lost in rounding"
    )
    return [Caveat("readout", text)] if ratio > _UNRESOLVABLE else []


def _largest(sizes: np.ndarray) -> tuple[int, float]:
    """Where the largest size is, and its ratio to the upper quartile of those that are not 0."""
    usual = np.quantile(sizes[sizes > 0], 0.75, method="lower") if sizes.any() else 1
    return int(sizes.argmax()), float(sizes.max()) / float(usual)


def _pair_ids(messages: np.ndarray) -> np.ndarray:
    length = messages.shape[1]
    return messages.astype(np.int64) * length + np.arange(length)


def _one_hot(pairs: np.ndarray, seen: np.ndarray) -> np.ndarray:
    columns = np.searchsorted(seen, pairs).clip(max=len(seen) - 1)
    rows, positions = np.nonzero(seen[columns] == pairs)
    one_hot = np.zeros((len(pairs), len(seen)), dtype=np.float32)
    one_hot[rows, columns[rows, positions]] = 1
    return one_hot
