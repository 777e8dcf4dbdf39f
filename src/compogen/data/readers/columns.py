"""From a user's columns to factors: which columns are factors, and which are classified."""

import math
import re
import unicodedata
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from compogen.data.dataset import MAX_FACTORS, MAX_ITEMS, Factor, FactorDataset
from compogen.data.pixels import Images
from compogen.data.readers.sides import meanings_wanted, says_sides
from compogen.data.row_keys import index_keys, names_rows
from compogen.errors import CompogenWarning, InputError, option
from compogen.formats.spelling import INDEX, looks_numeric
from compogen.spec.data import Roles

NO_NUMBER = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|missing|[-–?.]+|#.+", re.IGNORECASE)


def dataset_from_frame(
    name: str, frame: pd.DataFrame, images: Images | None, *, where: str, roles: Roles
) -> FactorDataset:
    """Text is classified and numbers are regressed. Errors name `where`, and rows by the frame's index."""
    check_table_size(frame.shape, where)
    asked = [wanted.casefold() for wanted in roles.categorical or ()]
    keys, sides = _left_out(frame, where, roles)
    kept = [title for title in frame.columns if title not in keys and title not in sides]
    if not kept or not len(frame):
        raise InputError(f"{where} has no factors")
    if any(title.casefold() == "mean" for title in kept):
        raise InputError(
            f"{where}: rename the column 'mean', since results use that name for the mean of factors"
        )
    found = [
        _factor(frame[title], title, where, asked == ["all"] or title.casefold() in asked) for title in kept
    ]
    info, indices = zip(*found, strict=True)
    keys = index_keys(frame.index) | keys
    data = FactorDataset(name, np.column_stack(indices), info, images, row_keys=keys, side_columns=sides)
    return data.with_roles(roles)


def check_table_size(shape: tuple[int, ...], where: str) -> None:
    if shape[0] > MAX_ITEMS or math.prod(shape[1:]) > MAX_FACTORS:
        raise InputError(
            f"{where} has {shape[0]:,} rows of {math.prod(shape[1:]):,} columns; the limit is {MAX_ITEMS:,} items "
            f"of {MAX_FACTORS} factors. Are these features rather than factors?"
        )


def _left_out(
    frame: pd.DataFrame, where: str, roles: Roles
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The columns that name the rows, and those that say which side each is on, unless the user gave them a role."""
    claimed = roles.model_copy(update={"regressed": None, "combination": None}).named()
    columns = {str(title): column for title, column in frame.items() if str(title).casefold() not in claimed}
    sides = {title: column for title, column in columns.items() if says_sides(title, column)}
    keys = {title: column for title, column in columns.items() if names_rows(title, column)}
    reasons = dict.fromkeys(keys, "it seems to name the rows rather than to be a factor")
    for title, column in sides.items():
        split = option("split", f"column:{title}{meanings_wanted(column)}")
        reasons[title] = f"it seems to be a split: use it with {split}, or rename it if it is a factor"
    for title in (title for title in reasons if not title.startswith(INDEX)):
        message = f"{where}: the column {title!r} is left out, since {reasons[title]}"
        warnings.warn(message, CompogenWarning, stacklevel=2)
    return keys, sides | ({"order": columns["order"]} if "split" in sides and "order" in columns else {})


def _factor(column: pd.Series, title: str, where: str, classified: bool) -> tuple[Factor, np.ndarray]:
    def place(wrong: np.ndarray) -> str:
        return f"{where}, row {column.index[wrong.argmax()]}, column {title!r}"

    if (empty := column.isna().to_numpy()).any():
        raise InputError(f"{place(empty)}: the cell is empty or NaN; fill it in, or remove the row")
    if column.dtype.name == "category" and column.cat.ordered:
        used = column.cat.remove_unused_categories().cat
        levels = tuple(map(str, used.categories))
        return Factor(title, levels, categorical=True), used.codes.to_numpy(np.int64)
    values = (column.astype(object).infer_objects() if column.dtype.kind == "O" else column).to_numpy()
    if values.dtype.kind in "iuf":
        if (infinite := ~np.isfinite(values)).any():
            raise InputError(f"{place(infinite)}: {values[infinite][0]} is not a finite number")
        return _numeric_factor(title, values)
    if values.dtype.kind not in "Ob" or any(np.ndim(cell) for cell in values[:100]):
        raise InputError(f"{where}: the column {title!r} should hold one number or one word in each row")
    return _text_factor(title, values, place, classified)


def _text_factor(
    title: str, values: np.ndarray, place: Callable[[np.ndarray], str], classified: bool
) -> tuple[Factor, np.ndarray]:
    """`place` names the first of the rows that it is given."""
    codes, cells = pd.factorize(values)
    words, merged = np.unique(np.array([as_text(cell) for cell in cells], object), return_inverse=True)
    indices = merged[codes]
    if words[0] == "":
        raise InputError(f"{place(indices == 0)}: the cell is empty; fill it in, or remove the row")

    is_text = np.array([not looks_numeric(word) for word in words])
    text_rows = is_text[indices]
    is_mixed = bool(is_text.any() and not is_text.all())
    if is_mixed and not classified:
        found = f"{place(text_rows)}: {words[indices[text_rows.argmax()]][:40]!r}"
        if all(map(NO_NUMBER.fullmatch, words[is_text])):
            raise InputError(
                f"{found} stands among numbers. If it is a missing value, fill it in or remove the row; "
                "if it is a class, name the column as categorical"
            )
        if text_rows.mean() <= 0.5:
            warnings.warn(f"{found} is no number, so the column is classified", CompogenWarning, stacklevel=2)

    spellings: dict[str, str] = {}
    for index, word in enumerate(words):
        if len(word) > 1 and (twin := spellings.setdefault(word.casefold(), word)) != word:
            message = f"{place(indices == index)}: {word!r} and {twin!r} count as two classes"
            warnings.warn(message, CompogenWarning, stacklevel=2)
            break
    # Such a column may be a factor only because it was named, so a run has to record that it was.
    cells = pd.Series(values)
    needs_naming = classified and (is_mixed or says_sides(title, cells) or names_rows(title, cells))
    return Factor(title, tuple(words), categorical=True, overridden=needs_naming), indices


def _numeric_factor(title: str, values: np.ndarray) -> tuple[Factor, np.ndarray]:
    distinct, indices = np.unique(values, return_inverse=True)
    # By way of the shortest spelling, so that a float32's 0.1 is a table's 0.1.
    levels = tuple(str(value + 0).removesuffix(".0") for value in distinct)
    return Factor(title, levels, categorical=False, numbers=tuple(map(float, levels))), indices


def as_text(cell: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())
