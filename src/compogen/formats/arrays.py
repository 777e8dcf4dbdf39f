"""The arrays in an .npy, .npz, safetensors, HDF5 or MATLAB file. Only headers are read until rows are asked for."""

import contextlib
import functools
import itertools
import json
import math
import shutil
import struct
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from compogen.errors import InputError, import_extra
from compogen.formats.files import PICKLE, reading, signature_of
from compogen.formats.matlab import read_matlab
from compogen.formats.text import decode_cells

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".mat", *HDF5_SUFFIXES)
MAX_WHOLE_BYTES = 2**31
BLOCK_BYTES = 2**24
ZIP_HEADER = struct.Struct("<26xHH")
"""A member's header, which ends with the lengths of its name and of its extra field."""
SAFETENSORS_TYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)
}

Opener = Callable[[], contextlib.AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class StoredArray:
    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read_blocks: Callable[[], Iterator[np.ndarray]]
    offset: int | None = None
    """Where its rows lie in the file, if they are there one after another and uncompressed."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def blocks(self) -> Iterator[np.ndarray]:
        """All of its rows, a few megabytes at a time. Reading to the end also checks a zip's checksum."""
        with reading(self.path, "an array file"):
            yield from self.read_blocks()

    def read(self) -> np.ndarray:
        """The whole array, with strings of bytes turned into text."""
        if self.nbytes > MAX_WHOLE_BYTES:
            raise InputError(f"{self.path}: {self.key!r} is over 2 GiB, the limit for an array of factors")
        return decode_cells(np.concatenate(list(self.blocks())), f"{self.path}: {self.key!r}")


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in ARRAY_SUFFIXES


def read_arrays(path: Path) -> dict[str, StoredArray]:
    """The arrays that have any rows, by name. An .npy file's one array has the file's name."""
    start, suffix = signature_of(path), path.suffix.lower()
    with reading(path, "an array file"):
        if suffix == ".safetensors":
            arrays = list(_safetensors_arrays(path))
        elif start.startswith(b"PK"):
            arrays = list(_npz_arrays(path))
        elif start.startswith(b"\x93NUMPY"):
            arrays = [_npy_array(path, path.stem, lambda: path.open("rb"), 0, path.stat().st_size)]
        elif start.startswith(b"MATLAB") or suffix == ".mat":
            arrays = [_held(path, *named) for named in read_matlab(path, MAX_WHOLE_BYTES)]
        elif start.startswith(b"\x89HDF") or suffix in HDF5_SUFFIXES:
            arrays = _hdf5_arrays(path)
        else:
            raise InputError(f"{path} is not an array file, or is damaged: it starts with {start!r}")
    return {array.key: array for array in arrays if array.shape and 0 not in array.shape}


def chunks(count: int, item_bytes: int, chunk_bytes: int | None = None) -> Iterator[slice]:
    step = max(1, (chunk_bytes or BLOCK_BYTES) // max(1, item_bytes))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def read_rows(file: IO[bytes], offset: int, dtype: np.dtype, width: int, items: np.ndarray) -> np.ndarray:
    """Some of the rows that lie one after another from `offset` on.

    They are read, not mapped: a map's pages count as the process's memory, and it crashes if the file shrinks.
    """
    rows = np.empty((len(items), width * dtype.itemsize), np.uint8)
    for start, stop in itertools.pairwise([*np.flatnonzero(np.diff(items, prepend=-2) != 1), len(items)]):
        file.seek(offset + int(items[start]) * rows.shape[1])
        if file.readinto(rows[start:stop].data) != rows[start:stop].nbytes:  # type: ignore[attr-defined]
            raise InputError(f"{file.name} has changed while it was in use: open it again")
    return rows.view(dtype)


def _blocks_by_rows(
    opened: Opener, skip: int, shape: tuple[int, ...], dtype: np.dtype
) -> Iterator[np.ndarray]:
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    with opened() as stream:
        stream.seek(skip)
        for rows in chunks(shape[0], row_bytes):
            yield np.frombuffer(stream.read((rows.stop - rows.start) * row_bytes), dtype).reshape(
                -1, *shape[1:]
            )


def _blocks_by_columns(
    opened: Opener, skip: int, shape: tuple[int, ...], dtype: np.dtype
) -> Iterator[np.ndarray]:
    """Fortran order, in which a transpose or a DataFrame's values are saved."""
    width = math.prod(shape[1:])
    with opened() as stream, tempfile.TemporaryFile() as unpacked:
        if is_packed := isinstance(stream, zipfile.ZipExtFile):
            shutil.copyfileobj(stream, unpacked)
        file = unpacked if is_packed else stream
        for rows in chunks(shape[0], width * dtype.itemsize):
            columns = np.empty((width, rows.stop - rows.start), dtype)
            for index, column in enumerate(columns):
                file.seek(skip + (index * shape[0] + rows.start) * dtype.itemsize)
                column[:] = np.frombuffer(file.read(column.nbytes), dtype)
            yield columns.reshape(*shape[:0:-1], -1).T


def _npy_array(path: Path, key: str, opened: Opener, start: int | None, size: int) -> StoredArray:
    # NumPy warns of headers that Python 2 wrote, as dSprites' were.
    with opened() as stream, warnings.catch_warnings(action="ignore"):
        is_short = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read_header(stream)
        skip = stream.tell()
    if not dtype.hasobject and size - skip < math.prod(shape) * dtype.itemsize:
        raise InputError(f"{path} is cut short: {key!r} has only a part of its {shape} values")

    def blocks() -> Iterator[np.ndarray]:
        if dtype.hasobject:
            raise InputError(
                f"{path}: {key!r} is a pickle, which could run code when it is opened: "
                "save it as numbers of one shape, or as text with .astype(str)"
            )
        return (_blocks_by_columns if by_columns else _blocks_by_rows)(opened, skip, shape, dtype)

    return StoredArray(path, key, shape, dtype, blocks, None if start is None or by_columns else start + skip)


def _npz_arrays(path: Path) -> Iterator[StoredArray]:
    @contextlib.contextmanager
    def opened(member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            yield stream

    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            is_torch = any(name.endswith(".pkl") for name in archive.namelist())
            raise InputError(f"{path} is {PICKLE if is_torch else 'an archive with no arrays: unpack it'}")
        for member in members:
            file.seek(member.header_offset)
            start = sum(ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))) + file.tell()
            yield _npy_array(
                path,
                member.filename.removesuffix(".npy"),
                functools.partial(opened, member),
                start if member.compress_type == zipfile.ZIP_STORED else None,
                member.file_size,
            )


def _safetensors_arrays(path: Path) -> Iterator[StoredArray]:
    """The library checks the file. It cannot give bfloat16 to NumPy, nor rows without mapping them."""
    from safetensors import safe_open

    with safe_open(path, "numpy"), path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    for key, entry in header.items():
        shape, offset = tuple(entry["shape"]), start + entry["data_offsets"][0]
        dtype = np.dtype(SAFETENSORS_TYPES.get(entry["dtype"], "V1"))
        blocks = functools.partial(_blocks_by_rows, lambda: path.open("rb"), offset, shape, dtype)
        array = StoredArray(path, key, shape, dtype, blocks, offset)
        yield _from_bfloat16(array) if entry["dtype"] == "BF16" else array


def _from_bfloat16(bits: StoredArray) -> StoredArray:
    """Its bits are the upper half of a float32's."""

    def blocks() -> Iterator[np.ndarray]:
        return ((block.astype(np.uint32) << 16).view(np.float32) for block in bits.read_blocks())

    return replace(bits, dtype=np.dtype(np.float32), read_blocks=blocks, offset=None)


def _hdf5_arrays(path: Path) -> list[StoredArray]:
    h5py = import_extra("h5py", "hdf5")
    arrays = []

    def blocks(key: str) -> Iterator[np.ndarray]:
        with h5py.File(path, "r") as file:
            member = file[key]
            # Whole chunks at a time: otherwise each is decompressed once for every row in it.
            row_bytes = member.nbytes // len(member)
            chunk_bytes = row_bytes * (member.chunks[0] if member.chunks else 1)
            block_bytes = min(chunk_bytes * max(1, BLOCK_BYTES // chunk_bytes), MAX_WHOLE_BYTES // 4)
            yield from (member[rows] for rows in chunks(len(member), row_bytes, block_bytes))

    def collect(key: str, member: Any) -> None:
        if isinstance(member, h5py.Dataset) and member.shape:
            read = functools.partial(blocks, key)
            arrays.append(StoredArray(path, key, member.shape, member.dtype, read, member.id.get_offset()))

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        if (names := file.attrs.get("factor_names")) is not None:
            arrays.append(_held(path, "factor_names", np.atleast_1d(names)))
    return arrays


def _held(path: Path, key: str, array: np.ndarray) -> StoredArray:
    def blocks() -> Iterator[np.ndarray]:
        return (array[rows] for rows in chunks(len(array), array[:1].nbytes))

    return StoredArray(path, key, array.shape, array.dtype, blocks)
