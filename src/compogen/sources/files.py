"""Array files, opened as rows. Every header is checked before any memory is taken on its word."""

import itertools
import json
import math
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from compogen.data import FactorDataset
from compogen.data.tables import TABLE_SUFFIXES, iter_numbers
from compogen.errors import InputError
from compogen.sources.arrays import check_shape, stored_source
from compogen.sources.messages import check_size
from compogen.sources.rows import (
    BLOCK_BYTES,
    Bfloat16Rows,
    FileRows,
    FortranRows,
    Rows,
    check_numeric,
    check_temporary_space,
    spool,
)
from compogen.sources.source import DEFAULT_MODE, Source, SourceOptions, check_widths, choose_modes

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors")
PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib")
_PICKLE_WAY_OUT = (
    "which compogen never loads, since a pickle can run code: save plain numbers with numpy.save"
)
_SAFETENSORS_TYPES = {
    **{"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?"},
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
}
_MAX_SAFETENSORS_HEADER = 100_000_000  # The format's own limit.


def file_source(path: Path, data: FactorDataset, reading: SourceOptions) -> Source:
    suffix = path.suffix.lower()
    if suffix in PICKLE_SUFFIXES:
        raise refuse_pickle(path)
    try:
        if suffix in ARRAY_SUFFIXES:
            modes = open_arrays(path, reading.layers, len(data))
        elif suffix in TABLE_SUFFIXES:
            reading.refuse("layers", source="a table")
            modes = {DEFAULT_MODE: _table_rows(path, reading.tokens, len(data))}
        else:
            known = ", ".join([*ARRAY_SUFFIXES, *TABLE_SUFFIXES])
            raise InputError(f"cannot read {path}: a file of features or messages ends in one of {known}")
        return stored_source(modes, reading, name=path.stem, origin=str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _table_rows(path: Path, tokens: bool, n_items: int) -> Rows:
    blocks = iter_numbers(path, ragged=tokens, rows=n_items)
    if tokens:
        # Messages are small, and their width is known only once the longest has been read.
        held = []
        for block in blocks:
            check_size(n_items, block.shape[1], str(path))
            held.append(block)
        width = max(block.shape[1] for block in held)
        blocks = (np.pad(b, [(0, 0), (0, width - b.shape[1])], constant_values=np.nan) for b in held)
    first = next(blocks)
    check_widths({DEFAULT_MODE: first.shape[1]}, str(path), way_out="it needs one row per item")
    check_temporary_space(8 * n_items * first.shape[1], str(path))
    rows = spool(itertools.chain([first], blocks), np.dtype(np.float64), first.shape[1:])
    check_shape(rows.shape, n_items, str(path), DEFAULT_MODE)
    return rows


def open_arrays(path: Path, layers: tuple[str, ...] | None, n_items: int) -> dict[str, Rows]:
    """The arrays that `layers` names in an .npy, .npz or .safetensors file, or else all of them."""
    opener = {".npy": _open_npy, ".npz": _open_npz, ".safetensors": _open_safetensors}[path.suffix.lower()]
    return opener(path, layers, n_items)


def refuse_pickle(path: Path) -> InputError:
    return InputError(f"{path} is a pickle, {_PICKLE_WAY_OUT}")


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype

    @property
    def n_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _read_npy_header(file: IO[bytes], size: int, origin: str) -> _Header:
    """Leave `file`, which has `size` bytes, at the array's first number."""
    try:
        major, _ = np.lib.format.read_magic(file)
        read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        header = _Header(*read(file))
    except ValueError as error:
        raise InputError(f"{origin} is not a NumPy array file, or is damaged") from error
    if header.dtype.hasobject:
        raise InputError(
            f"{origin} holds Python objects as a pickle, {_PICKLE_WAY_OUT} (pad messages to one length first)"
        )
    check_numeric(header.dtype, origin)
    if size - file.tell() < header.n_bytes:
        raise InputError(f"{origin} is cut short: it has {size:,} bytes of {file.tell() + header.n_bytes:,}")
    return header


def _in_row_order(file: IO[bytes], offset: int, header: _Header, origin: str) -> Rows:
    if not header.fortran:
        return FileRows(file, offset, header.dtype, header.shape)
    columns = FortranRows(file, offset, header.dtype, header.shape)
    check_temporary_space(header.n_bytes, origin)
    return spool((block for _, block in columns.blocks()), header.dtype, header.shape[1:])


def _open_npy(path: Path, layers: tuple[str, ...] | None, n_items: int) -> dict[str, Rows]:
    choose_modes([DEFAULT_MODE], layers, str(path))
    with path.open("rb") as file:
        if file.peek(1).startswith(b"\x80"):
            raise refuse_pickle(path)
        header = _read_npy_header(file, path.stat().st_size, str(path))
        offset = file.tell()
    check_shape(header.shape, n_items, str(path), DEFAULT_MODE)
    return {DEFAULT_MODE: _in_row_order(path.open("rb"), offset, header, str(path))}


def _open_npz(path: Path, layers: tuple[str, ...] | None, n_items: int) -> dict[str, Rows]:
    try:
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith(".pkl") for name in archive.namelist()):
                raise refuse_pickle(path)
            members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
            if list(members) == ["arr_0"]:
                members = {DEFAULT_MODE: members["arr_0"]}
            chosen = choose_modes(members, layers, str(path))
            arrays = {}
            for mode in chosen:
                origin = f"{path}, array {mode!r},"
                try:
                    arrays[mode] = _open_member(path, archive, members[mode], n_items, origin, mode)
                except InputError as error:
                    raise _offer_layers(error, len(chosen)) from error
            return arrays
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is not an .npz file, or is damaged ({error})") from error


def _open_member(
    path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo, n_items: int, origin: str, mode: str
) -> Rows:
    """Unpack one array in a stream, which also has zipfile verify its checksum."""
    with archive.open(member) as packed:
        header = _read_npy_header(packed, member.file_size, origin)
        check_shape(header.shape, n_items, origin, mode)
        header_bytes = packed.tell()
        if member.compress_type == zipfile.ZIP_STORED:
            for _ in _pieces(packed):
                pass
            return _in_row_order(path.open("rb"), _member_offset(path, member) + header_bytes, header, origin)
        check_temporary_space(member.file_size, origin)
        unpacked = tempfile.TemporaryFile()  # noqa: SIM115
        unpacked.writelines(_pieces(packed))
    return _in_row_order(unpacked, 0, header, origin)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES // 16), b"")


def _member_offset(path: Path, member: zipfile.ZipInfo) -> int:
    """A member follows its local header: 30 bytes that end with the lengths of a name and an extra field."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def _open_safetensors(path: Path, layers: tuple[str, ...] | None, n_items: int) -> dict[str, Rows]:
    # The library maps the whole file, and its NumPy loader lacks bfloat16.
    entries, data_start = _read_safetensors_header(path)
    chosen = choose_modes(entries, layers, str(path))
    arrays: dict[str, Rows] = {}
    for mode in chosen:
        origin = f"{path}, array {mode!r},"
        type_name, shape, (begin, end) = entries[mode]
        try:
            if type_name not in _SAFETENSORS_TYPES:
                raise InputError(f"{origin} has type {type_name}: save it as float32, float16 or bfloat16")
            check_shape(shape, n_items, origin, mode)
        except InputError as error:
            raise _offer_layers(error, len(chosen)) from error
        dtype = np.dtype(_SAFETENSORS_TYPES[type_name])
        if end - begin != math.prod(shape) * dtype.itemsize or data_start + end > path.stat().st_size:
            raise InputError(f"{origin} is cut short or damaged")
        kind = Bfloat16Rows if type_name == "BF16" else FileRows
        arrays[mode] = kind(path.open("rb"), data_start + begin, dtype, shape)
    return arrays


def _read_safetensors_header(path: Path) -> tuple[dict[str, Any], int]:
    """Each array's type, shape and span of bytes, and the offset from which the spans count."""
    damaged = InputError(f"{path} is not a safetensors file, or is damaged")
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(_MAX_SAFETENSORS_HEADER, path.stat().st_size):
            raise damaged
        try:
            entries = {
                name: (str(entry["dtype"]), _counts(entry["shape"]), _counts(entry["data_offsets"]))
                for name, entry in json.loads(file.read(length)).items()
                if name != "__metadata__"
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged from error
    if any(len(span) != 2 for _, _, span in entries.values()):
        raise damaged
    return entries, 8 + length


def _counts(values: Any) -> tuple[int, ...]:
    if not all(isinstance(value, int) and value >= 0 for value in values):
        raise ValueError(f"{values} are not all counts")
    return tuple(values)


def _offer_layers(error: InputError, n_arrays: int) -> InputError:
    return InputError(f"{error}; --layers chooses among the arrays" if n_arrays > 1 else str(error))
