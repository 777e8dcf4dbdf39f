"""Caveats: what a reader must know before trusting a number.

A caveat is made where its cause is found, and then travels with the data, the split, the source or the fit that it
concerns. So it reaches the `note` of every number that rests on them, and from there the reports and `result.json`.
"""

import contextlib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Literal, NamedTuple

from compogen.errors import CompogenWarning

Subject = Literal["data", "split", "source", "training", "readout", "version"]

_SEPARATOR = " | "


class Caveat(NamedTuple):
    """One fact that bears on a number."""

    about: Subject
    """What it concerns. A control shares the caveats of its data and split, and not those of the model beside it."""
    text: str

    def __str__(self) -> str:
        return self.text


_collected: ContextVar[list[Caveat] | None] = ContextVar("collected", default=None)


def caution(about: Subject, text: str) -> Caveat:
    """Make a caveat, warn of it, and add it to the list of the nearest `collecting` block."""
    caveat = Caveat(about, text)
    if (collected := _collected.get()) is not None and caveat not in collected:
        collected.append(caveat)
    # The warning points at the user's own line: the first caller outside this package.
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("compogen."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, CompogenWarning, stacklevel=level)
    return caveat


@contextlib.contextmanager
def collecting() -> Iterator[list[Caveat]]:
    """Gather the caveats that `caution` makes inside the block, for the caller to attach to what it built.

    >>> with warnings.catch_warnings(action="ignore"), collecting() as caveats:
    ...     _ = caution("data", "two images were stretched")
    >>> caveats
    [Caveat(about='data', text='two images were stretched')]
    """
    collected: list[Caveat] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def write_note(remarks: Iterable[Caveat | str]) -> str:
    """The text of a `note` cell, with each remark once.

    >>> write_note(["too few items", "", Caveat("split", "it leaks"), "too few items"])
    'too few items | it leaks'
    """
    return _SEPARATOR.join(dict.fromkeys(filter(None, map(str, remarks))))


def read_note(note: object) -> list[str]:
    """The remarks in a `note` cell. An empty cell has none, also where pandas has read it as NaN."""
    return note.split(_SEPARATOR) if isinstance(note, str) and note else []
