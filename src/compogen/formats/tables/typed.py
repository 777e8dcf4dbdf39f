"""Tables whose cells have types: Parquet and JSON Lines. Blocks of rows are indexed from 1."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.errors import InputError, import_extra
from compogen.formats.files import JSON_SUFFIXES, reading, signature_of
from compogen.formats.spelling import tidy_names
from compogen.formats.text import open_text, read_text

MAX_CELLS = 50_000_000
BLOCK_CELLS = 2**21
BLOCK_CHARACTERS = 2**23
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def is_parquet(path: Path) -> bool:
    return signature_of(path).startswith(b"PAR1") or path.suffix.lower() == ".parquet"


def is_typed(path: Path) -> bool:
    return is_parquet(path) or path.suffix.lower() in JSON_SUFFIXES


def typed_blocks(path: Path, *, whole: bool) -> Iterator[pd.DataFrame]:
    for block in (_parquet_blocks if is_parquet(path) else _json_blocks)(path, whole):
        yield block.set_axis(tidy_names(block.columns), axis=1)


def _parquet_blocks(path: Path, whole: bool) -> Iterator[pd.DataFrame]:
    parquet = import_extra("pyarrow.parquet", "parquet")
    with reading(path, "Parquet"), parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        n_cells = sum(
            group.column(index).num_values for group in groups for index in range(group.num_columns)
        )
        if not n_cells:
            raise InputError(f"{path} is empty")
        if whole and file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise InputError(f"{path} has over {MAX_CELLS:,} cells, the limit for a table of factors")
        block_rows, first = max(1, BLOCK_CELLS * file.metadata.num_rows // n_cells), 1
        for batch in [file.read()] if whole else file.iter_batches(block_rows, use_threads=False):
            yield batch.to_pandas(ignore_metadata=True).set_axis(range(first, first + len(batch)))
            first += len(batch)


def _json_blocks(path: Path, whole: bool) -> Iterator[pd.DataFrame]:
    """A row is an object, whose nested keys are joined by dots, or else the one cell of its row."""
    with reading(path, "JSON"):
        blocks = filter(None, _json_rows(path, whole))
        if (first := next(blocks, None)) is None:
            raise InputError(f"{path} is empty")
        titles = None
        for rows in itertools.chain([first], blocks):
            block = pd.json_normalize([row if isinstance(row, dict) else {"0": row} for row in rows.values()])
            titles = block.columns if titles is None else titles.union(block.columns, sort=False)
            block = block.reindex(columns=titles).set_axis(list(rows))
            yield (
                pd.DataFrame({title: _unquoted(cells) for title, cells in block.items()}) if whole else block
            )


def _unquoted(column: pd.Series) -> pd.Series:
    """Many programs put quotes around numbers. One with a leading zero is a name, and stays text."""
    is_number = column.map(lambda cell: isinstance(cell, str) and _NUMBER.fullmatch(cell) is not None)
    return pd.to_numeric(column) if is_number.all() else column


def _json_rows(path: Path, whole: bool) -> Iterator[dict[int, Any]]:
    if path.suffix.lower() == ".json":
        text = read_text(path).strip()
        content, end = json.JSONDecoder().raw_decode(text)
        if end == len(text):  # or else it is JSON Lines under another name
            yield dict(enumerate(content if isinstance(content, list) else _records(content), 1))
            return
    with open_text(path) as file:
        numbers = itertools.count(1)
        while lines := file.readlines(-1 if whole else BLOCK_CHARACTERS):
            numbered = zip(lines, numbers, strict=False)
            yield {number: _parsed(path, number, line) for line, number in numbered if line.strip()}


def _records(columns: dict[str, Any]) -> list[dict[Any, Any]]:
    """pandas saves an object of columns, each from the index to the cells."""
    frame = pd.DataFrame(columns)
    return (frame if isinstance(frame.index, pd.RangeIndex) else frame.reset_index(names="")).to_dict(
        "records"
    )


def _parsed(path: Path, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, row {number}: this is not one whole row of JSON ({error.msg})") from None
