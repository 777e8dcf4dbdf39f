"""Recognising and reading a column that says which side of a split each row is on."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from compogen.caveats import caution
from compogen.errors import InputError

SIDES = ("train", "validation", "test")
UNUSED = ("unused", "none", "ignore", "ignored", "skip", "exclude", "excluded", "-", "")
WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(UNUSED, "unused"),
}
"""The cells whose side needs no explaining."""
YES, NO = {"1", "true", "yes"}, {"0", "false", "no"}
MAX_PARTS = 10

_SIDE = "train|training|trainval|val|valid|validation|dev|eval|evaluation|test|testing|holdout|heldout"
SIDE_LIKE = re.compile(rf"(.+[-_ /])?(?P<side>{_SIDE})([-_ /].+|\d+|[a-d]|set)?")
"""Also such words as test_unseen, ood-test, val2017 and trainA."""
SPLIT_TITLE = re.compile(rf"(data|dataset|cv|k|official|{_SIDE})*(split|partition|fold)s?(id|idx|index|\d+)?")
SET_TITLE = re.compile(rf"(sub)?set(id|idx|index)?|({_SIDE}){{2,}}")
FLAG_TITLE = re.compile(rf"(is|in|for)?(?P<side>{_SIDE})(set|split|data|mask|flag|image|img|sample)?")

Meanings = Mapping[str, Sequence[str]]
"""For some of the sides, the cells that stand for it."""


def says_sides(title: str, column: pd.Series) -> bool:
    """Whether a column has a few values, and either they or its title speak of a split."""
    start = column.dropna().head(1000)
    if start.astype(str).nunique() > 3 * MAX_PARTS or not all(map(pd.api.types.is_hashable, start)):
        return False
    cells = column.dropna().drop_duplicates()
    # Capitals part the words of testOOD and valSeen.
    words = {spelled(re.sub("(?<=[a-z])(?=[A-Z])", "_", str(cell))) for cell in cells}
    if not 0 < len(words) <= MAX_PARTS:
        return False
    title, are_codes = _bare(title), all(re.fullmatch(r"-?\d+|true|false", word) for word in words)
    if SPLIT_TITLE.fullmatch(title):
        return are_codes or column.dtype.kind == "O"
    if words <= YES | NO and FLAG_TITLE.fullmatch(title):
        return True
    named = {word: found["side"] for word in words if (found := SIDE_LIKE.fullmatch(word))}
    if SET_TITLE.fullmatch(title):
        return are_codes or bool(named)
    # A train is also a vehicle, so among other words it takes a second side to tell.
    sides, others = {WORDS.get(side, side) for side in named.values()}, words - named.keys() - {"", "unused"}
    if "train" in sides and (len(sides) > 1 or others & {"none", "-"}):
        return len(named) > 1
    return bool(named) and others <= set(UNUSED)


def meanings_wanted(column: pd.Series) -> str:
    """What to add to the column's name to use it as a split, where its cells need explaining."""
    words = set(map(spelled, column.dropna().unique()))
    return "" if words <= WORDS.keys() or _flag_meanings(str(column.name), words) else ",train=...,test=..."


def spelled(cell: object) -> str:
    return str(cell).strip().lower().removesuffix(".0")


def sides_of(column: pd.Series, meanings: Meanings, where: str, remedy: str) -> np.ndarray:
    """Each row's side, or "unused". `remedy` tells the user how to give meanings."""
    codes, distinct = column.factorize()
    words, place = list(map(spelled, distinct)), f"{where}, column {column.name!r}"
    meanings = meanings or _flag_meanings(str(column.name), set(words))
    said = {word: side for side, its_words in meanings.items() for word in its_words}
    for word in said.keys() - {*words, ""}:
        raise InputError(f"{place} has no {word!r}; it has {', '.join(words[:10])}")
    # A side whose cells the user has named gets no others.
    side_of = {word: side for word, side in WORDS.items() if side not in meanings or side == "unused"} | said
    rest = [word for word in words if word not in side_of]
    if rest and not meanings:
        raise InputError(
            f"{where}, row {column.index[(codes == words.index(rest[0])).argmax()]}, column {column.name!r}: "
            f"{rest[0][:40]!r} should be train, validation, test or unused; {remedy}"
        )
    if "train" not in meanings:
        side_of |= {word: "train" for word in rest if word not in WORDS}
    sides = np.array([side_of.get(word, "") for word in words] + [said.get("", "")])[
        codes
    ]  # An empty cell is -1.
    if n_lost := (sides == "").sum():
        lost = ", ".join(repr(word) for word in rest[:10] if word not in side_of) or "nothing"
        caution("split", f"{place}: {n_lost:,} rows hold {lost} and have no side, so they are not used")
    return np.where(sides == "", "unused", sides)


def _flag_meanings(title: str, words: set[str]) -> Meanings:
    """`is_train` and `is_test` need no explaining."""
    flag = FLAG_TITLE.fullmatch(_bare(title))
    side = flag and WORDS.get(flag["side"])
    if side not in ("train", "test") or not words <= YES | NO:
        return {}
    return {side: sorted(words & YES), "test" if side == "train" else "train": sorted(words & NO)}


def _bare(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())
