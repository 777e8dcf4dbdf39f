"""Matrices with one row per item, from which any rows can be taken without holding the rest."""

import itertools
import math
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from compogen.errors import InputError
from compogen.formats.arrays import read_rows


class Rows:
    """An array or a tensor whose first axis is the items. It is neither copied whole nor changed."""

    def __init__(self, array: Any, shape: tuple[int, ...] | None = None) -> None:
        self._array, self.shape = array, shape or tuple(array.shape)
        self.width = math.prod(self.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, items: np.ndarray) -> np.ndarray:
        """A new matrix of these rows, in this order, each flattened."""
        return to_numpy(self._array[np.array(items)]).reshape(len(items), self.width)


class FileRows(Rows):
    """Rows that lie one after another in an open file, which this object then owns."""

    def __init__(self, file: IO[bytes], offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> None:
        super().__init__(file, shape)
        self._file, self._offset, self.dtype = file, offset, dtype
        weakref.finalize(self, file.close)

    def take(self, items: np.ndarray) -> np.ndarray:
        return read_rows(self._file, self._offset, self.dtype, self.width, items)

    def append(self, rows: np.ndarray) -> None:
        self._file.seek(self._offset + len(self) * self.width * self.dtype.itemsize)
        self._file.write(np.ascontiguousarray(rows, self.dtype).data)
        self.shape = (len(self) + len(rows), *self.shape[1:])


class Reordered(Rows):
    def __init__(self, rows: Rows, row_of_item: np.ndarray) -> None:
        super().__init__(rows, (len(row_of_item), *rows.shape[1:]))
        self._row_of_item = row_of_item

    def take(self, items: np.ndarray) -> np.ndarray:
        return self._array.take(self._row_of_item[items])


def temporary_rows(dtype: np.dtype, row_shape: tuple[int, ...]) -> FileRows:
    """No rows yet, in a file that vanishes with them."""
    return FileRows(tempfile.TemporaryFile(), 0, dtype, (0, *row_shape))


def spool(blocks: Iterator[np.ndarray], n_bytes: int, origin: str) -> FileRows:
    """Copy rows that can only be read in order to a file where they can be read in any order."""
    if n_bytes > (free := free_temporary_bytes()):
        raise InputError(
            f"{origin} unpacks to {n_bytes / 1e9:,.1f} GB, and {tempfile.gettempdir()} has {free / 1e9:,.1f} GB "
            "free: set TMPDIR to a larger disk"
        )
    first = next(blocks)
    rows = temporary_rows(first.dtype, first.shape[1:])
    for block in itertools.chain([first], blocks):
        rows.append(block)
    return rows


def free_temporary_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


def is_tensor(value: Any) -> bool:
    """Whoever holds a tensor has imported torch, so nobody else has to."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_numpy(array: Any) -> np.ndarray:
    if not is_tensor(array):
        return np.asarray(array)
    tensor = array.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()


def check_numeric(dtype: np.dtype, origin: str) -> None:
    if dtype.kind not in "biuf":
        kind = {"U": "text", "S": "text", "O": "Python objects", "V": "records"}.get(dtype.kind, dtype.name)
        raise InputError(f"{origin} holds {kind}, not real numbers")


def as_floats(rows: np.ndarray) -> np.ndarray:
    """The narrower of float32 and float64 that loses nothing."""
    fits = np.can_cast(rows.dtype, np.float32)
    return rows.astype(np.float32 if fits else np.float64, copy=False)
