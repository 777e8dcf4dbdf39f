"""Writing CSV in which a spreadsheet takes no text for a formula."""

import csv
import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.formats.atomic import write_bytes

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    """A line for each row. None is an empty cell.

    >>> csv_lines([("=1+1", -2, None)])
    "'=1+1,-2,\\n"
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def rows_of(table: pd.DataFrame) -> Iterable[tuple[Any, ...]]:
    """Each row's cells, with None for a missing one."""
    return table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)


def csv_text(table: pd.DataFrame) -> str:
    return csv_lines(itertools.chain([table.columns], rows_of(table)))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_bytes(path, csv_text(table).encode())
