"""Reading tables whose cells have types: Parquet, JSON and JSON Lines. Rows are numbered from 1."""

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
from compogen.formats.text import decode_columns, open_text, read_text

MAX_CELLS = 50_000_000
MAX_UNPACKED_BYTES = 2**32
BLOCK_CELLS = 2**21
BLOCK_CHARACTERS = 2**23
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def is_parquet(path: Path) -> bool:
    return signature_of(path).startswith(b"PAR1") or path.suffix.lower() == ".parquet"


def is_typed(path: Path) -> bool:
    return is_parquet(path) or path.suffix.lower() in JSON_SUFFIXES


def typed_blocks(path: Path, *, whole: bool) -> Iterator[pd.DataFrame]:
    """Yield blocks of rows or, with `whole`, the table as one block."""
    for block in (_parquet_blocks if is_parquet(path) else _json_blocks)(path, whole):
        yield block.set_axis(tidy_names(block.columns), axis=1)


def read_json(path: Path) -> Any:
    """The value in a JSON file, or None if the file is JSON Lines under that name."""
    with reading(path, "JSON"):
        text = read_text(path).strip()
        content, end = json.JSONDecoder().raw_decode(text)
    return content if end == len(text) else None


def _parquet_blocks(path: Path, whole: bool) -> Iterator[pd.DataFrame]:
    parquet = import_extra("pyarrow.parquet", "parquet")
    with reading(path, "Parquet"), parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        n_cells = sum(group.column(k).num_values for group in groups for k in range(group.num_columns))
        if not n_cells:
            raise InputError(f"{path} is empty")
        if whole and file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise InputError(f"{path} has over {MAX_CELLS:,} cells, the limit for a table of factors")
        if whole and sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 4 GiB, and is read whole: save its images in a folder")
        block_rows, first = max(1, BLOCK_CELLS * file.metadata.num_rows // n_cells), 1
        for batch in [file.read()] if whole else file.iter_batches(block_rows, use_threads=False):
            block = batch.to_pandas(ignore_metadata=True).set_axis(range(first, first + len(batch)))
            block = decode_columns(block, path)
            yield _with_class_names(block, file.schema_arrow.metadata or {}) if whole else block
            first += len(batch)


def _with_class_names(table: pd.DataFrame, metadata: dict[bytes, bytes]) -> pd.DataFrame:
    """Hugging Face stores classes as numbers, with -1 for none, and their names in the file's metadata."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for title in table.columns.intersection(list(features)):
        if "names" in features[title] and table[title].dtype.kind in "iu":
            table[title] = table[title].map(dict(enumerate(features[title]["names"])))
    return table


def _json_blocks(path: Path, whole: bool) -> Iterator[pd.DataFrame]:
    """An object is a row, with its nested keys joined by dots. Any other value is a row of one cell."""
    with reading(path, "JSON"):
        blocks = filter(None, _json_rows(path, whole))
        if (first := next(blocks, None)) is None:
            raise InputError(f"{path} is empty")
        titles = None
        for rows in itertools.chain([first], blocks):
            block = pd.json_normalize([row if isinstance(row, dict) else {"0": row} for row in rows.values()])
            titles = block.columns if titles is None else titles.union(block.columns, sort=False)
            block = block.reindex(columns=titles).set_axis(list(rows))
            yield block.apply(_unquoted) if whole else block


def _unquoted(column: pd.Series) -> pd.Series:
    """Many programs put quotes around numbers. One with a leading zero is a name, and stays text."""
    is_number = column.map(lambda cell: isinstance(cell, str) and _NUMBER.fullmatch(cell) is not None)
    return pd.to_numeric(column) if is_number.all() else column


def _json_rows(path: Path, whole: bool) -> Iterator[dict[int, Any]]:
    if path.suffix.lower() == ".json" and (content := read_json(path)) is not None:
        yield dict(enumerate(content if isinstance(content, list) else _records(path, content), 1))
        return
    with open_text(path) as file:
        numbers = itertools.count(1)
        while lines := file.readlines(-1 if whole else BLOCK_CHARACTERS):
            numbered = zip(lines, numbers, strict=False)
            yield {number: _parsed(path, number, line) for line, number in numbered if line.strip()}


def _records(path: Path, content: dict[str, Any]) -> list[Any]:
    """The rows of a JSON object: those of its only list, if that holds records, or else those of its columns."""
    lists = [value for value in content.values() if isinstance(value, list)]
    if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
        return lists[0]
    try:
        frame = pd.DataFrame(content)
    except ValueError:
        raise InputError(
            f"{path} is JSON with the keys {', '.join(map(repr, list(content)[:10]))}, and not one table: "
            "save one list, with a record for each item"
        ) from None
    frame = frame if isinstance(frame.index, pd.RangeIndex) else frame.reset_index(names="")
    return frame.to_dict("records")


def _parsed(path: Path, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, row {number}: this is not one whole row of JSON ({error.msg})") from None
