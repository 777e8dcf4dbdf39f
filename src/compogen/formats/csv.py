"""Writing CSV in which a spreadsheet takes no text for a formula."""

import csv
import io
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.formats.atomic import write_bytes

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(table: pd.DataFrame, *, header: bool = True) -> str:
    """A missing value is an empty cell.

    >>> csv_text(pd.DataFrame({"a": ["=1+1"], "b": [-2], "c": [None]}))
    "a,b,c\\n'=1+1,-2,\\n"
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(_cells(table.columns))
    writer.writerows(zip(*(_cells(column) for _, column in table.items()), strict=True))
    return text.getvalue()


def _cells(values: pd.Series | pd.Index) -> list[Any]:
    cells = values.astype(object).to_numpy(na_value=None).tolist()
    formulas = {cell for cell in set(cells) if isinstance(cell, str) and cell.startswith(FORMULA_STARTS)}
    return [f"'{cell}" if cell in formulas else cell for cell in cells] if formulas else cells


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_bytes(path, csv_text(table).encode())
