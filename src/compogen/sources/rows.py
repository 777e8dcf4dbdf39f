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

LARGER_DISK = "set TMPDIR to a larger disk"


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
        unwritten = np.ascontiguousarray(rows, self.dtype).data.cast("B")
        self._file.seek(self._offset + len(self) * self.width * self.dtype.itemsize)
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise InputError(
                f"the features do not fit in {tempfile.gettempdir()} ({error.strerror}): {LARGER_DISK}"
            ) from error
        self.shape = (len(self) + len(rows), *self.shape[1:])


class Selection(Rows):
    """Some of the rows and columns of another matrix, in any order."""

    def __init__(
        self, whole: Rows, rows: np.ndarray | None = None, columns: np.ndarray | None = None
    ) -> None:
        self._rows = np.arange(len(whole)) if rows is None else rows
        self._columns = slice(None) if columns is None else columns
        super().__init__(whole, (len(self._rows), *(whole.shape[1:] if columns is None else columns.shape)))

    def take(self, items: np.ndarray) -> np.ndarray:
        return self._array.take(self._rows[items])[:, self._columns]


def temporary_rows(dtype: np.dtype, row_shape: tuple[int, ...]) -> FileRows:
    """An empty matrix in a temporary file, which is deleted with it."""
    return FileRows(tempfile.TemporaryFile(buffering=0), 0, dtype, (0, *row_shape))


def spool(blocks: Iterator[np.ndarray], n_bytes: int, origin: str) -> FileRows:
    """Copy rows that can only be read in order to a file where they can be read in any order."""
    if n_bytes > (free := free_temporary_bytes()):
        raise InputError(
            f"{origin} unpacks to {n_bytes / 1e9:,.1f} GB, and {tempfile.gettempdir()} has {free / 1e9:,.1f} GB "
            f"free: {LARGER_DISK}"
        )
    first = next(blocks)
    rows = temporary_rows(first.dtype, first.shape[1:])
    for block in itertools.chain([first], blocks):
        rows.append(block)
    return rows


def free_temporary_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


def is_tensor(value: Any) -> bool:
    """Does not import torch: if nobody has imported it, there can be no tensor."""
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
