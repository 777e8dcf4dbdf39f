"""Reading the cells of a text file or an Excel workbook, as text and a block of rows at a time."""

import csv
import functools
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.errors import InputError, import_extra
from compogen.formats.files import reading, signature_of
from compogen.formats.text import open_text

SAMPLE_ROWS = 200
BLOCK_CELLS = 2**19
MAX_BLOCK_CELLS = 2**26
MAX_LINE_CHARACTERS = 2**25
MAX_WORKBOOK_BYTES = 2**30
DELIMITERS = "\t;|,"
SPACED = re.compile(
    r"\s*([-+.\d][-+.\deE]* +[-+.\d]|\S+\.[A-Za-z]{3,4} +\S|\S+( +[-+.\d][-+.\deE]*){2,}\s*$)"
)
"""A row whose cells are separated by spaces: numbers, a file's name and more, or a name and numbers."""
QUOTED = re.compile(r'(?<![^\s;|,])"(?:[^"]|"")*+"?')
"""A quoted cell. It may go on over several lines, and past the end of the sample."""
ONE_COLUMN = "\x1f"
"""The delimiter of a file that has none."""


def read_cells(path: Path) -> tuple[Iterator[pd.DataFrame], str]:
    """Return the blocks and the delimiter. Rows are numbered from 1. Empty rows and spaces around cells are dropped."""
    if signature_of(path).startswith(b"PK\x03\x04"):
        return _stripped(iter([_sheet(path)])), ONE_COLUMN
    lines = _lines(path)
    sample = list(itertools.islice(lines, SAMPLE_ROWS))
    delimiter = _delimiter("".join(sample))
    lines = itertools.chain(sample, lines)
    if delimiter == " ":
        lines = (" ".join(line.lstrip("#").split()) + "\n" for line in lines)
    width = 1 + max((line.count(delimiter) for line in sample), default=0)
    return _stripped(_parsed(path, lines, delimiter, width)), delimiter


def _stripped(blocks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for block in blocks:
        cells = np.frompyfunc(str.strip, 1, 1)(block.to_numpy())
        if (filled := (cells != "").any(axis=1)).any():
            yield pd.DataFrame(cells[filled], block.index[filled], dtype=object)


def _lines(path: Path) -> Iterator[str]:
    with reading(path, "a table"), open_text(path) as file:
        for line in iter(functools.partial(file.readline, MAX_LINE_CHARACTERS), ""):
            if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
                raise InputError(f"{path} is not a table: it has binary data, or a line of over 32 MiB")
            yield line.lstrip("\ufeff").replace("\x1a", "")  # Files joined end to end keep these marks.


def _delimiter(sample: str) -> str:
    """Choose the delimiter that gives most rows the same width. The comma loses a tie: it may mark decimals."""
    lines = [line for line in QUOTED.sub("q", sample).split("\n") if line.strip()]
    agreeing = {}
    for delimiter in DELIMITERS:
        counts = Counter(count for line in lines if (count := line.count(delimiter)))
        if counts.total() > len(lines) / 4:
            agreeing[delimiter] = max(counts.values())
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    return " " if sum(bool(SPACED.match(line)) for line in lines) > len(lines) / 4 else ONE_COLUMN


def _parsed(path: Path, lines: Iterator[str], delimiter: str, usual_width: int) -> Iterator[pd.DataFrame]:
    """Have pandas parse a block of lines at a time, since it must be told the width of the longest row."""
    first, block_rows = 1, max(SAMPLE_ROWS, BLOCK_CELLS // usual_width)
    while block := list(itertools.islice(lines, block_rows)):
        quotes = "".join(block).count('"')
        while quotes % 2 and len(block) < 2 * block_rows and (line := next(lines, "")):
            block.append(line)  # A quoted cell may go on over several lines.
            quotes += line.count('"')
        width = max(usual_width, 1 + max(line.count(delimiter) for line in block))
        if width * len(block) > MAX_BLOCK_CELLS:
            raise InputError(f"{path} has a row of {width:,} cells: is it a table with one row per item?")
        try:
            cells = pd.read_csv(
                io.StringIO("".join(block)),
                sep=delimiter,
                names=range(width),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                quoting=csv.QUOTE_NONE if delimiter == " " else csv.QUOTE_MINIMAL,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            row = next((row for row, line in enumerate(block, first) if line.count('"') % 2), first)
            raise InputError(f"{path}, row {row}: look for a stray quotation mark") from error
        if delimiter == "\t" and len(cells) < len(block):
            # Few programs quote a TSV's cells, so a sentence that starts with a quote swallows the next rows.
            for row, _ in np.argwhere(cells.map(lambda cell: "\t" in cell and "\n" in cell)):
                raise InputError(f"{path}, row {first + row}: look for a stray quotation mark")
        yield cells.set_axis(range(first, first + len(cells)))
        first += len(cells)


def _sheet(path: Path) -> pd.DataFrame:
    """Read the workbook's one table. Sheets that are hidden, or hold only a column of notes, do not count."""
    sheets = {}
    with (
        reading(path, "an Excel workbook"),
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
    ):
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to over 1 GiB: save it as CSV or Parquet")
        for sheet in import_extra("openpyxl", "excel").load_workbook(file, read_only=True, data_only=True):
            sheet.reset_dimensions()
            cells = pd.DataFrame(sheet.values, dtype=object).fillna("").map(str).astype(object)
            if sheet.sheet_state == "visible" and cells.any(axis=None):
                sheets[sheet.title] = cells.set_axis(cells.index + 1)
    tables = {
        title: cells for title, cells in sheets.items() if cells.iloc[:, 1:].any(axis=1).sum() > 1
    } or sheets
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets ({', '.join(tables)}): save the one table by itself")
    return next(iter(tables.values()), pd.DataFrame())
