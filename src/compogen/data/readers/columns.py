"""Deciding which columns of a user's table are factors, and which of those are classified."""

import math
import re
import unicodedata
import warnings

import numpy as np
import pandas as pd

from compogen.caveats import caution
from compogen.data.dataset import FactorDataset
from compogen.data.factor import Column, Factor
from compogen.data.readers.sides import meanings_wanted, says_sides
from compogen.data.roles import resolve
from compogen.data.row_keys import index_keys, names_rows
from compogen.errors import CompogenWarning, InputError, option
from compogen.formats.spelling import INDEX, looks_numeric
from compogen.spec.data import Roles

MAX_ITEMS = 20_000_000
MAX_FACTORS = 256
MIN_ROWS_OF_COUNTER = 50
"""In fewer rows, a real factor may well have one item for each of 0, 1, 2, ..."""
MIN_SHARE_OF_TEXT = 0.1
"""Text that is rarer than this among numbers is more likely a typing error than a class."""
MISSING = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|missing|[-–?.]+|#.+", re.IGNORECASE)

Columns = dict[str, pd.Series]


class UnclearColumn(InputError):
    """A column is read as a factor only once the user has named its `title` under the option `role`."""

    def __init__(self, message: str, title: str = "", role: str = "categorical") -> None:
        super().__init__(message)
        self.title, self.role = title, role


def dataset_from_frame(name: str, frame: pd.DataFrame, where: str, roles: Roles) -> FactorDataset:
    """Text is classified and numbers are regressed. `roles` are checked here, and applied by the caller."""
    check_table_size(frame.shape, where)
    frame = frame.drop(columns=[title for title, cells in frame.items() if _is_compound(cells, where)])
    # A column that was given one of these roles is kept, whatever it looks like.
    claimed = roles.model_copy(update={"regressed": None, "combination": None}).named()
    keys, sides = _keys_and_sides(
        frame[[title for title in frame.columns if title.casefold() not in claimed]], where
    )
    titles = [title for title in frame.columns if title not in keys and title not in sides]
    if not titles or not len(frame):
        raise InputError(f"{where} has no factors")
    if any(title.casefold() == "mean" for title in titles):
        raise InputError(
            f"{where}: rename the column 'mean', since results use that name for the mean of factors"
        )
    info, indices = zip(*(_column(frame[title], where, roles) for title in titles), strict=True)
    if len(info) > 1 and len(frame) >= MIN_ROWS_OF_COUNTER:
        _refuse_counters([factor for factor in info if factor.size == len(frame)], where, roles)
    keys = index_keys(frame.index) | keys
    data = FactorDataset(name, np.column_stack(indices), info, row_keys=keys, side_columns=sides)
    resolve(data, roles)  # A misspelt name is refused now, since decoding the images may take minutes.
    return data


def check_table_size(shape: tuple[int, ...], where: str) -> None:
    if shape[0] > MAX_ITEMS or math.prod(shape[1:]) > MAX_FACTORS:
        raise InputError(
            f"{where} has {shape[0]:,} rows of {math.prod(shape[1:]):,} columns; the limit is {MAX_ITEMS:,} items "
            f"of {MAX_FACTORS} factors. Are these features rather than factors?"
        )


def _is_compound(cells: pd.Series, where: str) -> bool:
    """Whether a column holds binary data, lists or records. If these repeat, as a factor's values do, refuse it."""
    start, title = cells.dropna().head(100), str(cells.name)
    if not any(isinstance(cell, bytes | dict | list | tuple | np.ndarray) for cell in start):
        return False
    if not names_rows(title, start.map(repr)):
        raise InputError(
            f"{where}: the column {title!r} should hold one number or one word in each row, or be removed"
        )
    caution("data", f"the column {title!r} is left out, since its cells are not single numbers or words")
    return True


def _keys_and_sides(frame: pd.DataFrame, where: str) -> tuple[Columns, Columns]:
    """Find the columns that name the rows, and those that say which side of a split each row is on."""
    sides = {title: frame[title] for title in frame.columns if says_sides(title, frame[title])}
    keys = {title: frame[title] for title in frame.columns if names_rows(title, frame[title])}
    for title, cells in (keys | sides).items():
        if title in sides:
            split = option("split", f"column:{title}{meanings_wanted(cells)}")
            reason = f"it seems to be a split, for {split}, and no factor: if it is one, rename it"
            is_certain = not meanings_wanted(cells)
        else:
            reason, is_certain = "it seems to name the rows rather than to be a factor", cells.is_unique
        if title.startswith(INDEX):
            continue
        if is_certain:  # Only a column that might have been a factor bears on the scores.
            message = f"{where}: the column {title!r} is left out, since {reason}"
            warnings.warn(message, CompogenWarning, stacklevel=2)
        else:
            caution("data", f"the column {title!r} is left out, since {reason}")
    return keys, sides | ({"order": frame["order"]} if "split" in sides and "order" in frame else {})


def _refuse_counters(factors: list[Factor], where: str, roles: Roles) -> None:
    """As a factor, a column that counts the rows would make each item its own combination."""
    for factor in factors:
        if (
            factor.numbers
            and (np.diff(factor.numbers) == 1).all()
            and factor.name.casefold() not in roles.named()
        ):
            remedy = f"call it `id`, or give {option('nuisance', factor.name)} to leave it out"
            remedy += f", or {option('regressed', factor.name)} to score it"
            message = f"{where}: the column {factor.name!r} counts the rows, and may be no factor; {remedy}"
            raise UnclearColumn(message, factor.name, "regressed")


def _column(cells: pd.Series, where: str, roles: Roles) -> Column:
    title = str(cells.name)
    if (is_empty := cells.isna().to_numpy()).any():
        remedy = "fill it in, or remove the row"
        if re.search(r"\d", title):
            remedy += f". If items have varying numbers of objects, give a row for each object as {option('objects')}"
        raise InputError(f"{_place(cells, is_empty, where)}: the cell is empty or NaN; {remedy}")
    if cells.dtype.name == "category" and cells.cat.ordered:
        used = cells.cat.remove_unused_categories().cat
        return Column(
            Factor(title, tuple(map(str, used.categories)), categorical=True), used.codes.to_numpy(np.int64)
        )
    values = (cells.astype(object).infer_objects() if cells.dtype.kind == "O" else cells).to_numpy()
    if values.dtype.kind in "iuf":
        if (is_infinite := ~np.isfinite(values)).any():
            raise InputError(
                f"{_place(cells, is_infinite, where)}: {values[is_infinite][0]} is not a finite number"
            )
        distinct, indices = np.unique(values, return_inverse=True)
        # Going by the shortest spelling makes a float32's 0.1 equal to a text file's 0.1.
        levels = tuple(str(value + 0).removesuffix(".0") for value in distinct)
        return Column(Factor(title, levels, categorical=False, numbers=tuple(map(float, levels))), indices)
    if values.dtype.kind not in "Ob":
        raise InputError(f"{where}: the column {title!r} should hold numbers or words, not {values.dtype}")
    return _text_column(cells, values, where, roles)


def _text_column(cells: pd.Series, values: np.ndarray, where: str, roles: Roles) -> Column:
    title, (codes, distinct) = str(cells.name), pd.factorize(values)
    words, merged = np.unique(np.array(list(map(as_text, distinct)), object), return_inverse=True)
    indices = merged[codes]
    if words[0] == "":
        raise InputError(
            f"{_place(cells, indices == 0, where)}: the cell is empty; fill it in, or remove the row"
        )
    is_named = title.casefold() in map(str.casefold, roles.categorical or ())
    is_classified = is_named or roles.categorical == ("all",)
    remedy = f"say so with {option('categorical', title)}"

    is_text = np.array([not looks_numeric(word) for word in words])
    is_mixed, text_rows = bool(is_text.any() and not is_text.all()), is_text[indices]
    if is_mixed and not is_classified:
        text = words[indices[text_rows.argmax()]][:40]
        if text_rows.mean() < MIN_SHARE_OF_TEXT or all(map(MISSING.fullmatch, words[is_text])):
            found = f"{_place(cells, text_rows, where)}: {text!r} stands among numbers"
            raise UnclearColumn(
                f"{found}. Correct it, or remove the row. If the values are classes, {remedy}", title
            )
        if text_rows.mean() <= 0.5:
            caution(
                "data", f"{title!r} is classified and not regressed, since its value {text!r} is no number"
            )

    spellings: dict[str, str] = {}
    for index, word in enumerate(words):
        if (twin := spellings.setdefault(_loosely_spelt(word), word)) == word:
            continue
        if not is_named and title.casefold() not in map(str.casefold, roles.nuisance or ()):
            found = f"{_place(cells, indices == index, where)}: {word!r} and {twin!r} differ only in spelling"
            raise UnclearColumn(
                f"{found}. If they are one class, spell them alike. If they are two, {remedy}", title
            )
        if is_named and len(word) > 1:
            caution("data", f"{word!r} and {twin!r} count as two classes of {title!r}")
        break
    # Such a column is a factor only because it was named, so a run has to record that it was.
    needs_naming = is_classified and (is_mixed or says_sides(title, cells) or names_rows(title, cells))
    return Column(Factor(title, tuple(words), categorical=True, needs_naming=needs_naming), indices)


def _place(cells: pd.Series, is_wrong: np.ndarray, where: str) -> str:
    return f"{where}, row {cells.index[is_wrong.argmax()]}, column {cells.name!r}"


def as_text(cell: object) -> str:
    """Spell a cell so that words that look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def _loosely_spelt(word: str) -> str:
    """Drop letter case, spaces, invisible characters and forms such as full-width letters."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    return "".join(filter(str.isprintable, folded)).replace(" ", "")
