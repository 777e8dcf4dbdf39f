"""The one place where bytes become text. They may be UTF-8, UTF-16 or Windows-1252."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from compogen.errors import InputError

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
SAMPLE_BYTES = 2**26
"""How much of a file decides its encoding. A file of features may be too large to hold in memory."""


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        encoding = _encoding_of(file.read(SAMPLE_BYTES))
    if encoding is None:
        raise _not_text(path)
    try:
        with path.open(encoding=encoding) as text:
            yield text
    except UnicodeDecodeError as error:
        raise _not_text(path) from error


def decode_cells(cells: np.ndarray, where: str) -> np.ndarray:
    """Turn strings that are stored as bytes, as in HDF5, into text. Binary data, such as an image, stays as it is.

    >>> decode_cells(np.array([b"caf\\xc3\\xa9", b"tea"]), "the names").tolist()
    ['café', 'tea']
    """
    if cells.dtype.kind not in "OS":
        return cells
    strings = (cell for cell in cells.flat if isinstance(cell, bytes))
    if not (sample := b"\n".join(strings)) or (encoding := _encoding_of(sample)) is None:
        return cells
    try:
        return np.frompyfunc(lambda cell: cell.decode(encoding) if isinstance(cell, bytes) else cell, 1, 1)(
            cells
        )
    except UnicodeDecodeError as error:
        raise _not_text(where) from error


def decode_columns(table: pd.DataFrame, where: object) -> pd.DataFrame:
    """The same table, with `decode_cells` applied to each column that starts with bytes."""
    table = table.copy(deep=False)
    for position, (title, cells) in enumerate(table.items()):
        if cells.dtype == object and any(isinstance(cell, bytes) for cell in cells.dropna().head(1)):
            table.isetitem(position, decode_cells(cells.to_numpy(), f"{where}, column {title!r},"))
    return table


def _encoding_of(raw: bytes) -> str | None:
    import chardet

    found = chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=SAMPLE_BYTES, no_match_encoding=None)
    # A file whose sample is plain ASCII may have other letters further on.
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def _not_text(where: object) -> InputError:
    return InputError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8")
