"""Tables as people and programs save them: as named columns, such as factors, or as a matrix of numbers."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compogen.errors import InputError
from compogen.formats.spelling import (
    FILE_ROWS,
    IDENTIFIER,
    INDEX,
    decimal_mark,
    distinct_names,
    looks_numeric,
    tidy_names,
    to_number,
)
from compogen.formats.tables.cells import SAMPLE_ROWS, read_cells
from compogen.formats.tables.layout import find_layout
from compogen.formats.tables.typed import is_parquet, is_typed, typed_blocks

MAX_BYTES = 2**28


def read_table(
    path: str | os.PathLike[str], *, text: Collection[str] = (), expected: str | None = None
) -> pd.DataFrame:
    """A table, indexed by the file's own row numbers, with its names in lower case.

    A column is numbers if every filled cell is one and its name is not in `text`; otherwise it is text.
    Only an empty cell is missing. With no header, the columns are "0", "1", ... `expected` is a name
    that the header is known to have, which tells it from a title. pandas' index is a column whose title starts
    with `INDEX`.
    """
    path = Path(path)
    if not is_parquet(path) and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 256 MiB, the limit for a table of factors: save it as Parquet")
    if is_typed(path):
        (frame,) = typed_blocks(path, whole=True)
    else:
        blocks, delimiter = _text_blocks(path, expected=expected)
        frame = _typed(path, pd.concat(blocks), text, delimiter)

    columns = list(frame.items())
    # An unnamed column of whole numbers is pandas' index; one of text may still hold the file names.
    frame = _titled(
        frame, (not name and cells.dtype.kind in "iu" and cells.is_unique for name, cells in columns)
    )
    is_kept = [bool(name) or cells.notna().any() for name, cells in columns]
    frame = frame.set_axis(distinct_names(frame.columns, str(path)), axis=1)
    return frame.loc[:, is_kept].rename_axis(FILE_ROWS)


class NumberBlock(NamedTuple):
    numbers: np.ndarray
    keys: pd.DataFrame
    """The columns that name these rows."""


def iter_numbers(path: Path, *, ragged: bool = False, n_rows: int | None = None) -> Iterator[NumberBlock]:
    """A table of finite numbers as float64, with or without a header, a block of rows at a time.

    With `ragged`, short rows end in NaN, and blocks may differ in width. `n_rows` is how many rows the caller
    expects, which settles whether a first row of 0, 1, 2, ... is pandas' header; it is not enforced.
    """
    blocks: Iterator[pd.DataFrame]
    if is_typed(path):
        blocks = (_titled(block, block.columns == "") for block in typed_blocks(path, whole=False))
        delimiter = None
    else:
        blocks, delimiter = _text_blocks(path, ragged=ragged, n_rows=n_rows)
    first = next(blocks)
    keys = [k for k, (title, cells) in enumerate(first.items()) if _names_rows(str(title), cells)]
    keys = keys if len(keys) < first.shape[1] else []
    mark = "." if delimiter is None else decimal_mark(path, first[:SAMPLE_ROWS].to_numpy().flat, delimiter)
    width = None
    for block in itertools.chain([first], blocks):
        cells = block.iloc[:, np.setdiff1d(np.arange(block.shape[1]), keys)]
        if delimiter is None:
            cells = _spread_lists(path, cells)
            numbers, filled = cells.to_numpy(), cells.notna().to_numpy()
        else:
            numbers, filled = _numbers(cells.to_numpy(), mark), cells.to_numpy() != ""
        if not ragged and (width := width or cells.shape[1]) != cells.shape[1]:
            raise InputError(f"{path}: its rows differ in length, from row {block.index[0]} on")
        yield NumberBlock(_finite(path, cells, numbers, filled, ragged), block.iloc[:, keys].copy())


def pad_rows(rows: Sequence[Any]) -> np.ndarray:
    """Rows of any lengths as one matrix, with NaN after each one's end."""
    lengths = np.array([np.size(row) for row in rows])
    padded = np.full((len(rows), lengths.max()), np.nan)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.hstack(rows)
    return padded


def _text_blocks(
    path: Path, *, expected: str | None = None, n_rows: int | None = None, ragged: bool = False
) -> tuple[Iterator[pd.DataFrame], str]:
    """The body's cells under their columns' names, and the delimiter."""
    blocks, delimiter = read_cells(path)
    if (top := next(blocks, None)) is None:
        raise InputError(f"{path} is empty")
    layout = find_layout(path, top, expected=expected, n_rows=n_rows)
    header = layout.header

    def body() -> Iterator[pd.DataFrame]:
        for block in itertools.chain([top.loc[layout.body[0].number :]], blocks):
            if layout.header_may_recur and block.shape[1] >= len(header):
                block = block[
                    (block.to_numpy()[:, : len(header)] != header).any(axis=1)
                ]  # no repeated header
            if block.empty:
                continue
            widths = block.shape[1] - (block.to_numpy() != "")[:, ::-1].argmax(axis=1)
            width = widths.max() if ragged else layout.width
            if (longer := widths > width).any():
                raise InputError(
                    f"{path}, row {block.index[longer][0]}: it has {widths[longer][0]} cells, where {width} are "
                    "expected; name every column, and put quotation marks about a cell that holds the delimiter"
                )
            names = (tidy_names(header) + [""] * width)[layout.margin : width] if header else None
            names = names or list(map(str, range(width - layout.margin)))
            cells = block.reindex(columns=[*layout.indices, *range(layout.margin, width)], fill_value="")
            yield cells.astype(object).set_axis([f"{INDEX}{k}" for k in layout.indices] + names, axis=1)

    return body(), delimiter


def _typed(path: Path, cells: pd.DataFrame, text: Collection[str], delimiter: str) -> pd.DataFrame:
    columns = [column for _, column in cells.items()]
    distinct = [column.unique() for column in columns]
    is_numeric = [
        name not in text and all(map(looks_numeric, filter(None, seen)))
        for name, seen in zip(cells.columns, distinct, strict=True)
    ]
    mark = decimal_mark(path, itertools.chain(*itertools.compress(distinct, is_numeric)), delimiter)
    typed = [
        _number_column(path, column, mark) if numeric else column.where(column != "", None)
        for column, numeric in zip(columns, is_numeric, strict=True)
    ]
    return pd.concat(typed, axis=1)


def _number_column(path: Path, cells: pd.Series, mark: str) -> pd.Series:
    numbers = pd.Series(_numbers(cells.to_numpy(), mark), cells.index, name=cells.name)
    if (mixed := numbers.isna() & (cells != "")).any():
        raise _refusal(path, mixed.idxmax(), cells.name, cells[mixed].iloc[0])
    if not (numbers % 1 == 0).all():
        return numbers
    if numbers.abs().max() < 2**53:
        return numbers.astype(np.int64)
    return cells if cells.str.isdecimal().all() else numbers  # Long identifiers would merge as floats.


def _numbers(cells: np.ndarray, mark: str) -> np.ndarray:
    """NaN where a cell holds no number."""
    if mark == ".":
        with contextlib.suppress(ValueError):
            return cells.astype(np.float64)
    codes, distinct = pd.factorize(cells.ravel())
    return np.array([to_number(cell, mark) for cell in distinct], np.float64)[codes].reshape(cells.shape)


def _names_rows(title: str, cells: pd.Series) -> bool:
    """In a grid an item's number gives its factors away, so it must never be taken for a feature."""
    if title.startswith(INDEX):
        return True
    sample = cells.iloc[:SAMPLE_ROWS]
    if not all(isinstance(cell, str | int) for cell in sample.tolist()) or not sample.is_unique:
        return False
    words = sample.astype(str)
    if words.str.isdecimal().all():
        return IDENTIFIER.fullmatch(title) is not None
    return not any(looks_numeric(word) or word.lower() in ("nan", "inf", "true", "false") for word in words)


def _titled(block: pd.DataFrame, is_index: Iterable[bool]) -> pd.DataFrame:
    marked = enumerate(zip(block.columns, is_index, strict=True))
    return block.set_axis([f"{INDEX}{k}" if mark else title for k, (title, mark) in marked], axis=1)


def _finite(
    path: Path, cells: pd.DataFrame, numbers: np.ndarray, filled: np.ndarray, ragged: bool
) -> np.ndarray:
    wrong = ~np.isfinite(numbers)
    if ragged:
        wrong &= np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        cell = str(cells.iloc[row, column]) if filled[row, column] else ""
        raise _refusal(path, cells.index[row], cells.columns[column], cell)
    return numbers


def _refusal(path: Path, row: object, column: object, cell: str) -> InputError:
    where = f"{path}, row {row}, column {column!r}"
    if not cell:
        return InputError(f"{where}: the cell is empty")
    if looks_numeric(cell) and "e" not in cell.lower():
        return InputError(
            f"{where}: {cell!r} is ambiguous, since the file has both decimal points and commas"
        )
    return InputError(f"{where}: {cell[:40]!r} is not a finite number")


def _spread_lists(path: Path, block: pd.DataFrame) -> pd.DataFrame:
    """Columns that have types, as float64. A column of lists becomes as many as its longest has numbers."""
    parts, names = [], []
    for name, column in block.items():
        if column.dtype.kind in "biuf":
            parts.append(column.to_numpy(np.float64)[:, None])
        else:
            rows = [np.asarray(() if cell is None else cell).ravel() for cell in column]
            if any(row.dtype.kind not in "biuf" for row in rows):
                raise InputError(f"{path}: its column {name!r} does not hold numbers; leave it out")
            parts.append(pad_rows(rows))
        names += [name] * parts[-1].shape[1]
    return pd.DataFrame(np.hstack(parts), block.index, names)
