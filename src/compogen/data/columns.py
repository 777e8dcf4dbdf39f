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
from compogen.errors import CompogenWarning, InputError
from compogen.formats.spelling import IDENTIFIER, looks_numeric
from compogen.spec.data import Roles

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
INDEX_TITLES = ("index", "idx", "level_0", "#")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm")
NO_NUMBER = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|missing|[-–?.]+|#.+", re.IGNORECASE)
FEWEST_ROWS_OF_A_NAME = 20
DISTINCT_SHARE_OF_NAMES = 0.9


def dataset_from_frame(
    name: str, frame: pd.DataFrame, images: Images | None, *, where: str, roles: Roles
) -> FactorDataset:
    """Text is classified and numbers are regressed. Errors name `where`, and rows by the frame's index."""
    check_table_size(frame.shape, where)
    asked = [wanted.casefold() for wanted in roles.categorical or ()]
    kept = [title for title in frame.columns if not _is_left_out(frame, title, where)]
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
    return FactorDataset(name, np.column_stack(indices), info, images).with_roles(roles)


def check_table_size(shape: tuple[int, ...], where: str) -> None:
    if shape[0] > MAX_ITEMS or math.prod(shape[1:]) > MAX_FACTORS:
        raise InputError(
            f"{where} has {shape[0]:,} rows of {math.prod(shape[1:]):,} columns; the limit is {MAX_ITEMS:,} items "
            f"of {MAX_FACTORS} factors. Are these features rather than factors?"
        )


def holds_file_names(column: pd.Series) -> bool:
    cells = column.dropna().head(100)
    named = sum(isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells)
    return named > len(cells) / 2


def _is_left_out(frame: pd.DataFrame, title: str, where: str) -> bool:
    column = frame[title]
    if title == "split" and _is_split(column):
        reason = "it is a split; to use it, name this table as the split"
    elif title == "order" and "split" in frame and _is_split(frame["split"]):
        return True
    elif column.isna().any():
        return False
    elif _names_rows(column, title):
        reason = "it seems to name the rows rather than to be a factor"
    else:
        return False
    warnings.warn(f"{where}: the column {title!r} is left out, since {reason}", CompogenWarning, stacklevel=2)
    return True


def _is_split(column: pd.Series) -> bool:
    return all(str(cell).strip().lower() in SIDES for cell in column.dropna().unique())


def _names_rows(column: pd.Series, title: str) -> bool:
    """Whether a column is an identifier. As a factor, it would make every row its own combination."""
    if column.dtype.kind == "f":
        return False
    if title in INDEX_TITLES and column.dtype.kind in "iu":
        return True
    is_long_text = column.dtype.kind == "O" and len(column) >= FEWEST_ROWS_OF_A_NAME
    suspect = is_long_text or IDENTIFIER.fullmatch(title.lower()) or holds_file_names(column)
    return bool(suspect) and column.astype(str).nunique() > DISTINCT_SHARE_OF_NAMES * len(column)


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
    # A mixed column may open only because it was named, so a run has to record that it was.
    return Factor(title, tuple(words), categorical=True, overridden=classified and is_mixed), indices


def _numeric_factor(title: str, values: np.ndarray) -> tuple[Factor, np.ndarray]:
    distinct, indices = np.unique(values, return_inverse=True)
    # By way of the shortest spelling, so that a float32's 0.1 is a table's 0.1.
    levels = tuple(str(value + 0).removesuffix(".0") for value in distinct)
    return Factor(title, levels, categorical=False, numbers=tuple(map(float, levels))), indices


def as_text(cell: object) -> str:
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return " ".join(unicodedata.normalize("NFC", text).split())
