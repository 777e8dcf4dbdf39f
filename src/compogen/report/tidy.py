"""Bring a results table into one form, whether it was just made, joined with others, or read from a CSV file."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from compogen.errors import InputError
from compogen.formats.csv import FORMULA_STARTS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import UNTRAINED
from compogen.store.results import BASIS, COLUMNS, IDS, QUANTITY, SAMPLE_SIZES

MEAN = "mean"
UNRECORDED = "unrecorded"
"""How an id starts where the table has none, as the tables of compogen 0.1 do not."""
_COUNTS = ("seed", "step", "n_labels", "n_items")


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every id, "" for missing text, 0 for a missing count, and `mean` for a missing factor."""
    if missing := [column for column in COLUMNS if column not in table]:
        raise InputError(f"this is not a results table: it lacks the column {missing[0]!r}")
    absent = [column for column in (*IDS, *SAMPLE_SIZES, "models.digest") if column not in table]
    table = table.reset_index(drop=True).assign(**dict.fromkeys(absent, float("nan")))
    if (unrecorded := table[list(IDS)].isna().any(axis=1)).any():
        table = pd.concat([table[~unrecorded], _with_ids(table[unrecorded])], ignore_index=True)
    texts = [column for column in (*COLUMNS, *IDS) if column not in (*_COUNTS, "run", "value", "factor")]
    try:
        return table.assign(
            **{column: _converted(table[column], _text) for column in texts},
            **{column: _converted(table[column], lambda cell: int(_text(cell) or 0)) for column in _COUNTS},
            factor=_converted(table.factor, lambda cell: _text(cell) or MEAN),
            value=table.value.astype(float),
        ).astype({"seed": "uint32", "step": "int64"})
    except ValueError as error:
        raise InputError(f"this results table has text in a column of numbers: {error}") from error


def _converted(column: pd.Series, convert: Callable[[Any], Any]) -> pd.Categorical:
    """Each distinct cell is converted once."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    return pd.Categorical(list(map(convert, cells))).take(codes)


def _text(cell: Any) -> str:
    """Undo what a CSV file does to a name.

    >>> [_text(cell) for cell in (3.0, float("nan"), "'-x", "'tis")]
    ['3', '', '-x', "'tis"]
    """
    if isinstance(cell, str):
        return cell.removeprefix("'") if cell[1:].startswith(FORMULA_STARTS) else cell
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")


def _with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows with no ids are told apart by their names, and by the settings that vary in their table."""

    def numbered(name: str, *prefixes: str) -> pd.Series:
        columns = [name, *(key for key in rows if key.startswith(prefixes) and key != "models.digest")]
        return f"{UNRECORDED}-" + rows.groupby(columns, dropna=False).ngroup().astype(str)

    is_control = rows.model.isin(PLAIN_CONTROLS) | rows.model.astype(str).str.endswith(UNTRAINED)
    rows = rows.assign(
        kind=is_control.map({True: "control", False: "outside"}),
        settings_id=numbered("model", "models.", "train."),
        data_id=numbered("dataset", "data."),
        split_id=numbered("split"),
        roles=UNRECORDED,
    )
    # A control's score follows from the data and the split alone, so two scores show that those differ.
    same = ["model", "settings_id", *BASIS, "seed", *QUANTITY, "n_items"]
    if rows[is_control].round({"value": 9}).drop_duplicates([*same, "value"]).duplicated(same).any():
        raise InputError(
            "this table joins results on different data, splits or roles, and lacks the columns that say which is "
            "which: write each table again with `compogen report`, or name their folders"
        )
    return rows
