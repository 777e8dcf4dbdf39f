"""Columns that say which side of a split each row is on."""

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from compogen.errors import CompogenWarning, InputError

SIDES = ("train", "validation", "test")
WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(
        ("unused", "none", "ignore", "ignored", "skip", "exclude", "excluded", "-", ""), "unused"
    ),
}
MAX_PARTS = 10

_SIDE = "train|training|trainval|val|valid|validation|dev|eval|evaluation|test|testing|holdout|heldout"
SIDE_LIKE = re.compile(rf"(.+[-_])?({_SIDE})([-_].+|\d+| ?set| data| split)?")
"""Also such words as test_unseen, ood-test and val2017."""
SPLIT_TITLE = re.compile(rf"(data|dataset|cv|k|official|{_SIDE})*(split|partition|fold)s?(id|idx|index|\d+)?")
NUMBERED_TITLE = re.compile(rf"(sub)?set(id|idx|index)?|({_SIDE}){{2,}}")
FLAG_TITLE = re.compile(rf"(is|in|for)?(?P<side>{_SIDE})(set|split|data|mask|flag|image|img|sample)?")

Meanings = Mapping[str, Sequence[str]]
"""For some of the sides, the cells that stand for it."""


def says_sides(title: str, column: pd.Series) -> bool:
    """By its words, under any title; or by a few numbers or booleans, under a title that people give a split."""
    start = column.dropna().head(1000)
    if not 0 < start.astype(str).nunique() <= 3 * MAX_PARTS or not all(
        isinstance(c, Hashable) for c in start
    ):
        return False
    words = set(map(spelled, column.dropna().drop_duplicates()))
    title, sides = _bare(title), {WORDS.get(word) for word in words}
    if len(words) > MAX_PARTS:
        return False
    if words <= {"0", "1", "true", "false", "yes", "no"} and FLAG_TITLE.fullmatch(title):
        return True
    if all(re.fullmatch(r"-?\d+|true|false", word) for word in words):
        return bool(SPLIT_TITLE.fullmatch(title) or NUMBERED_TITLE.fullmatch(title))
    named = [word for word in words if SIDE_LIKE.fullmatch(word)]
    others = [word for word in words if word not in named and word not in WORDS]
    # A train is also a vehicle, so among other words it takes a second side, or the title, to tell.
    is_titled = SPLIT_TITLE.fullmatch(title) or NUMBERED_TITLE.fullmatch(title)
    is_train_alone = "train" in sides and len(named) == 1 and words & {"none", "-"}
    return bool(named) and bool(is_titled or {"train", "test"} <= sides or not (others or is_train_alone))


def meanings_wanted(column: pd.Series) -> str:
    """What to add to the column's name to use it as a split, where its cells do not speak for themselves."""
    words = sorted(set(map(spelled, column.dropna().unique())))
    return (
        "" if set(words) <= WORDS.keys() or _flag_meanings(str(column.name), words) else ",train=...,test=..."
    )


def spelled(cell: object) -> str:
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return text.strip().lower().removesuffix(".0")


def sides_of(column: pd.Series, meanings: Meanings, where: str, remedy: str) -> np.ndarray:
    """Each row's side, or "unused". `remedy` says how to give meanings."""
    codes, distinct = column.factorize()
    words = [*map(spelled, distinct), ""]  # An empty cell has the code -1.
    meanings = meanings or _flag_meanings(str(column.name), words[:-1])
    said = {word: side for side, its_words in meanings.items() for word in its_words}
    for word in said.keys() - set(words):
        raise InputError(
            f"{where}, column {column.name!r} has no {word!r}; it has {', '.join(words[:-1][:10])}"
        )
    rest = None if not meanings else "unused" if "train" in meanings else "train"
    standing = {word: side for word, side in WORDS.items() if side not in meanings or word == ""}
    sides = [said.get(word) or standing.get(word) or ("unused" if word in WORDS else rest) for word in words]
    if None in sides:
        row = (codes == sides.index(None)).argmax()
        raise InputError(
            f"{where}, row {column.index[row]}, column {column.name!r}: {words[codes[row]][:40]!r} should be train, "
            f"validation, test or unused; {remedy}"
        )
    if n_empty := int((codes < 0).sum()):
        message = (
            f"{where}: {n_empty:,} rows have no side in the column {column.name!r}, so they are not used"
        )
        warnings.warn(message, CompogenWarning, stacklevel=2)
    return np.array(sides)[codes]


def _flag_meanings(title: str, words: list[str]) -> Meanings:
    """`is_train` and `is_test` need no explaining."""
    flag = FLAG_TITLE.fullmatch(_bare(title))
    side = flag and WORDS.get(flag["side"])
    yes, no = (
        [word for word in words if word in some] for some in (("1", "true", "yes"), ("0", "false", "no"))
    )
    if side not in ("train", "test") or len(yes) + len(no) < len(words):
        return {}
    return {"train": yes, "test": no} if side == "train" else {"train": no, "test": yes}


def _bare(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())
