"""Reading tables as people and programs save them: as named columns, or as a matrix of numbers."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compogen.errors import InputError
from compogen.formats import spelling
from compogen.formats.spelling import FILE_ROWS, IDENTIFIER, INDEX, looks_numeric
from compogen.formats.tables.cells import SAMPLE_ROWS, read_cells
from compogen.formats.tables.header import NoHeader as NoHeader
from compogen.formats.tables.header import find_header
from compogen.formats.tables.typed import is_parquet, is_typed, typed_blocks

MAX_BYTES = 2**28


def read_table(
    path: Path, *, text: Collection[str] = (), expected: str | None = None, header: bool = True
) -> pd.DataFrame:
    """Read a table, indexed by the file's own row numbers, with its column names in lower case.

    A column is numbers if every filled cell is one and its name is not in `text`. Only an empty cell is missing.
    `expected` is a name that the header is known to have, and `header=False` says that there is none. With no
    header the columns are "0", "1", ... The name of an index column starts with `INDEX`.
    """
    if not is_parquet(path) and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 256 MiB, the limit for a table of factors: save it as Parquet")
    if is_typed(path):
        (frame,) = typed_blocks(path, whole=True)
    else:
        blocks, delimiter = _text_blocks(path, expected=expected, has_header=header)
        frame = _with_number_columns(path, pd.concat(blocks), text, delimiter)

    # An unnamed column of whole numbers is pandas' index. One of text may still hold the file names.
    is_index = (not name and cells.dtype.kind in "iu" and cells.is_unique for name, cells in frame.items())
    is_kept = [bool(name) or cells.notna().any() for name, cells in frame.items()]
    names = spelling.distinct_names(_naming_indices(frame, is_index).columns, str(path))
    return frame.set_axis(names, axis=1).loc[:, is_kept].rename_axis(FILE_ROWS)


class NumberBlock(NamedTuple):
    numbers: np.ndarray
    keys: pd.DataFrame
    """The columns that may name these rows: an index, identifiers, and all text."""
    titles: list[str]
    """The table's column that each column of `numbers` came from. One that holds vectors gives several."""


def iter_numbers(path: Path, *, ragged: bool = False, n_rows: int | None = None) -> Iterator[NumberBlock]:
    """Read a table of finite numbers as float64, with or without a header, a block of rows at a time.

    With `ragged`, short rows end in NaN, and blocks may differ in width. `n_rows` is how many rows the caller
    expects, which settles whether a first row of 0, 1, 2, ... is pandas' header. It is not enforced.
    """
    blocks: Iterator[pd.DataFrame]
    if typed := is_typed(path):
        blocks = (_naming_indices(block, block.columns == "") for block in typed_blocks(path, whole=False))
        delimiter = ","
    else:
        blocks, delimiter = _text_blocks(path, ragged=ragged, n_rows=n_rows)
    first = next(blocks)
    sample = first[:SAMPLE_ROWS].to_numpy(object)
    titles = [title or ("" if ragged else "unnamed: 0") for title in first.columns]
    kinds = np.array(list(map(_kind_of_column, titles, sample.T)))
    keys = np.flatnonzero((kinds == "key") & (kinds != "key").any())
    mark = "." if typed else spelling.decimal_mark(path, sample[:, kinds == "number"].flat, delimiter)
    width = None
    for block in itertools.chain([first], blocks):
        cells = block.iloc[:, np.setdiff1d(np.arange(block.shape[1]), keys)]
        if typed or "vector" in kinds:
            cells = _spread_vectors(path, cells, mark)
            numbers, filled = cells.to_numpy(), cells.notna().to_numpy()
        else:
            numbers, filled = _to_numbers(cells.to_numpy(), mark), cells.to_numpy() != ""
        if not ragged and (width := width or cells.shape[1]) != cells.shape[1]:
            raise InputError(f"{path}: its rows differ in length, from row {block.index[0]} on")
        is_needed = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1] if ragged else True
        for row, column in np.argwhere(~np.isfinite(numbers) & is_needed):
            cell = str(cells.iloc[row, column]) if filled[row, column] else ""
            raise _bad_cell(path, cells.index[row], cells.columns[column], cell)
        yield NumberBlock(numbers, block.iloc[:, keys].copy(), list(cells.columns))


def pad_rows(rows: Sequence[Any]) -> np.ndarray:
    """Stack rows of any lengths into one matrix, with NaN after the end of each."""
    lengths = np.array([np.size(row) for row in rows])
    padded = np.full((len(rows), lengths.max()), np.nan)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.hstack(rows)
    return padded


def _text_blocks(
    path: Path,
    *,
    expected: str | None = None,
    n_rows: int | None = None,
    ragged: bool = False,
    has_header: bool = True,
) -> tuple[Iterator[pd.DataFrame], str]:
    """Return the data's cells in blocks, under the names of their columns, and the delimiter."""
    blocks, delimiter = read_cells(path)
    if (top := next(blocks, None)) is None:
        raise InputError(f"{path} is empty")
    header = find_header(path, top, expected, n_rows, exists=has_header)

    def named() -> Iterator[pd.DataFrame]:
        for block in itertools.chain([top.loc[header.first_data_row :]], blocks):
            if header.may_recur and block.shape[1] >= header.width:
                block = block[(block.to_numpy()[:, : header.width] != header.cells).any(axis=1)]
            if block.empty:
                continue
            widths = block.shape[1] - (block.to_numpy() != "")[:, ::-1].argmax(axis=1)
            width = widths.max() if ragged else header.width
            for row in np.flatnonzero(widths > width):
                raise InputError(
                    f"{path}, row {block.index[row]}: it has {widths[row]} cells, where {width} are expected; "
                    "name every column, and put quotation marks around a cell that holds the delimiter"
                )
            names = header.names(width)
            cells = block.reindex(columns=list(names), fill_value="")
            yield cells.astype(object).set_axis(list(names.values()), axis=1)

    return named(), delimiter


def _naming_indices(block: pd.DataFrame, is_index: Iterable[bool]) -> pd.DataFrame:
    marked = enumerate(zip(block.columns, is_index, strict=True))
    return block.set_axis([f"{INDEX}{k}" if mark else title for k, (title, mark) in marked], axis=1)


def _with_number_columns(
    path: Path, cells: pd.DataFrame, text: Collection[str], delimiter: str
) -> pd.DataFrame:
    columns = [column for _, column in cells.items()]
    distinct = {k: column.unique() for k, column in enumerate(columns) if column.name not in text}
    numeric = {k: seen for k, seen in distinct.items() if all(map(looks_numeric, filter(None, seen)))}
    mark = spelling.decimal_mark(path, itertools.chain(*numeric.values()), delimiter)
    typed = [
        _number_column(path, column, mark) if k in numeric else column.where(column != "", None)
        for k, column in enumerate(columns)
    ]
    return pd.concat(typed, axis=1)


def _number_column(path: Path, cells: pd.Series, mark: str) -> pd.Series:
    numbers = pd.Series(_to_numbers(cells.to_numpy(), mark), cells.index, name=cells.name)
    for row, cell in cells[numbers.isna() & (cells != "")].items():
        raise _bad_cell(path, row, cells.name, cell)
    if not (numbers % 1 == 0).all():
        return numbers
    if numbers.abs().max() < 2**53:
        return numbers.astype(np.int64)
    return cells if cells.str.isdecimal().all() else numbers  # Long identifiers would merge as floats.


def _to_numbers(cells: np.ndarray, mark: str) -> np.ndarray:
    """Convert text to float64, with NaN where a cell holds no number."""
    if mark == ".":
        with contextlib.suppress(ValueError):
            return cells.astype(np.float64)
    codes, distinct = pd.factorize(cells.ravel())
    return np.array([spelling.to_number(cell, mark) for cell in distinct], np.float64)[codes].reshape(
        cells.shape
    )


def _kind_of_column(title: str, sample: np.ndarray) -> str:
    """Tell from a column's first cells whether it holds a "number", a "vector", or a "key" that is no feature."""
    # In a grid an item's number gives its factors away, so it must never be taken for a feature.
    is_id = IDENTIFIER.fullmatch(title) and all(str(cell).isdecimal() for cell in sample)
    if title.startswith(INDEX) or (is_id and len(set(sample)) == len(sample)):
        return "key"
    texts = [cell for cell in sample if isinstance(cell, str) and cell]
    if any(map(spelling.looks_like_vector, texts[:3])):
        return "vector"
    is_number = (looks_numeric(text) or text.lower() in ("nan", "inf", "true", "false") for text in texts)
    return "key" if texts and not any(is_number) else "number"


def _spread_vectors(path: Path, block: pd.DataFrame, mark: str) -> pd.DataFrame:
    """Convert to float64. A column of vectors becomes as many columns as its longest has numbers."""

    def numbers_in(cell: Any, row: object, title: object) -> np.ndarray:
        with contextlib.suppress(ValueError):
            value = () if cell is None else cell
            if isinstance(cell, str) and (value := spelling.parse_vector(cell)) is None:
                value = spelling.to_number(cell, mark) if cell else ()
            if (numbers := np.ravel(value)).dtype.kind in "biuf":
                return numbers
        raise _bad_cell(path, row, title, str(cell))

    parts, titles = [], []
    for title, column in block.items():
        if column.dtype.kind in "biuf":
            parts.append(column.to_numpy(np.float64)[:, None])
        else:
            parts.append(pad_rows([numbers_in(cell, row, title) for row, cell in column.items()]))
        titles += [title] * parts[-1].shape[1]
    return pd.DataFrame(np.hstack(parts), block.index, titles)


def _bad_cell(path: Path, row: object, column: object, cell: str) -> InputError:
    if not cell:
        fault = "the cell is empty, or its vector is too short"
    elif looks_numeric(cell) and "e" not in cell.lower():
        fault = f"{cell!r} is ambiguous, since the file has both decimal points and commas"
    elif "..." in cell:
        fault = (
            "its vector was cut short with '...' when it was saved; save lists (.tolist()), or use Parquet"
        )
    else:
        fault = f"{cell[:40]!r} is not a finite number; correct it, or leave the column out"
    return InputError(f"{path}, row {row}, column {column!r}: {fault}")
