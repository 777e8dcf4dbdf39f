"""Turn a caller's messages, ragged or padded, into a checked array."""

import numbers
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from compogen.caveats import caution
from compogen.errors import InputError
from compogen.metrics._codes import as_array, as_floats, as_table, refuse_cells
from compogen.metrics._result import Undefined

PAD = 0
_HIGHEST_ID = 2**53

EndToken = int | Literal["auto"] | None


@dataclass(frozen=True)
class PaddedMessages:
    symbols: np.ndarray
    """Items × positions. `PAD` stands for the end token and for padding, and i + 1 for `vocabulary[i]`."""
    vocabulary: np.ndarray
    """The ids that occur, ascending, without the end token."""

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def lengths(self) -> np.ndarray:
        return np.count_nonzero(self.symbols, axis=1)

    def require_variety(self) -> None:
        if (self.symbols == self.symbols[0]).all():
            raise Undefined("every message is the same")


def as_messages(messages: Any, end_token: EndToken, *, cut: bool) -> PaddedMessages:
    """With `cut`, whatever follows the first end token is dropped. "auto" never drops a token."""
    if not isinstance(end_token, numbers.Integral) and end_token not in (None, "auto"):
        raise InputError(f"end_token must be a token's id, None or 'auto', not {end_token!r}")
    ids = _as_matrix(messages)
    zero_is_token = end_token == "auto" and (np.logical_or.accumulate(ids == 0, axis=1) & (ids > 0)).any()
    if end_token == "auto":
        end_token = None if zero_is_token else 0
    absent = np.isnan(ids)
    is_end = np.zeros_like(absent) if end_token is None else ids == end_token
    after_end = np.logical_or.accumulate(is_end, axis=1)
    # Negative ids after an end token can only be padding.
    is_token = ~(absent | is_end | (after_end & (ids < 0)))

    token_follows = np.logical_or.accumulate(is_token[:, ::-1], axis=1)[:, ::-1]
    refuse_cells(absent & token_follows, ids, "messages", "NaN may only pad the end of a message")
    whole = (ids == np.floor(ids)) & (np.abs(ids) < _HIGHEST_ID)
    refuse_cells(is_token & ~whole, ids, "messages", "token ids are whole numbers, below 2**53")
    refuse_cells(is_token & (ids < 0), ids, "messages", "ids start at 0; if this pads, pass it as end_token")
    if zero_is_token:
        caution(
            "source",
            "other tokens follow a 0, so 0 is taken as an ordinary token; if it ends a message, pass end_token=0",
        )
    if n_longer := np.count_nonzero((is_token & after_end).any(axis=1)):
        caution(
            "source",
            f"{n_longer:,} messages go on after the end token {end_token}, and "
            f"{'are cut there' if cut else 'what follows is counted, as in EGG'}",
        )
    if cut:
        is_token &= ~after_end

    vocabulary, ranks = np.unique(ids[is_token], return_inverse=True)
    symbols = np.full(ids.shape, PAD, dtype=np.int64)
    symbols[is_token] = ranks + 1
    return PaddedMessages(symbols, vocabulary.astype(np.int64))


def _as_matrix(messages: Any) -> np.ndarray:
    """Float64, with NaN after the last token of a short message."""
    if not isinstance(messages, list | tuple):
        messages = as_array(messages, "messages")
    if isinstance(messages, np.ndarray) and (messages.dtype != object or messages.ndim != 1):
        return as_table(_as_ids(messages, "messages"), "messages")

    rows = [
        _as_ids(as_array(row, "messages"), f"row {index} of messages", 1)
        for index, row in enumerate(messages)
    ]
    padded = np.full((len(rows), max([1, *(row.size for row in rows)])), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[: row.size] = row
    return as_table(padded, "messages")


def _as_ids(array: np.ndarray, name: str, n_axes: int = 2) -> np.ndarray:
    if array.ndim > n_axes:
        raise InputError(
            f"{name} has shape {array.shape}, but a message is one row of token ids; "
            "if they are one-hot, take the arg-max of the last axis"
        )
    return as_floats(array, f"{name} must hold token ids, which are whole numbers")
