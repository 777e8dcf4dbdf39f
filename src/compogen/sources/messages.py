"""Bringing ragged or padded messages to one form: a matrix of ids, each row padded with the end token."""

from typing import Literal

import numpy as np

from compogen.errors import InputError, option
from compogen.representation import Tokens
from compogen.sources.rows import Rows

MAX_LENGTH = 1024
MAX_TOKENS = 2**26
MAX_ID = 2**31 - 1


def check_size(n_messages: int, length: int, origin: str) -> None:
    if length > MAX_LENGTH:
        raise InputError(f"{origin} has a message of {length:,} tokens, and the limit is {MAX_LENGTH:,}")
    if n_messages * length > MAX_TOKENS:
        raise InputError(
            f"{origin} has {n_messages:,} messages of up to {length} tokens, "
            f"and the limit is {MAX_TOKENS:,} tokens in all: score fewer items"
        )


def read_messages(
    rows: Rows, end_token: int | Literal["auto"] | None, origin: str
) -> tuple[np.ndarray, Tokens, str | None]:
    """Return the ids, their vocabulary, and perhaps a caveat's text.

    A message ends before its first `end_token`, or where its row does (NaN). "auto" stands for 0, unless that would
    cut off other tokens: then 0 is an ordinary token.
    """
    if sum(size > 1 for size in rows.shape[1:]) > 1:
        raise InputError(
            f"{origin} has shape {rows.shape}, but messages are one row of token ids per item: "
            "if these are one-hot, take the arg-max of the last axis"
        )
    check_size(len(rows), rows.width, origin)
    values = rows.take(np.arange(len(rows))).astype(np.float64, copy=False)
    absent, end, doubt = np.isnan(values), 0 if end_token == "auto" else end_token, None
    after_end = np.logical_or.accumulate(values == (np.nan if end is None else end), axis=1)
    if n_longer := (after_end & (values != end) & (values >= 0)).any(axis=1).sum():
        doubt = (
            f"{origin} has {n_longer:,} messages that go on after the end token {end}, and they are cut there"
        )
        if end_token == "auto":
            end, after_end = None, np.zeros_like(absent)
            doubt = (
                f"{origin} has {n_longer:,} messages that go on after a 0, so 0 is read as an ordinary token"
            )
    ended = after_end | np.logical_or.accumulate(absent, axis=1)

    not_whole = np.isinf(values) | (values != np.floor(values))
    for wrong, reason in (
        (ended & ~after_end & ~absent, "it follows an empty cell"),
        (not_whole & ~ended, f"token ids are whole numbers; for features, omit {option('tokens')}"),
        ((values < 0) & ~ended, f"ids start at 0; if it pads, name it with {option('end_token')}"),
        ((values > MAX_ID) & ~ended, f"the highest id allowed is {MAX_ID:,}"),
    ):
        if wrong.any():
            row, column = np.unravel_index(wrong.argmax(), wrong.shape)
            where = f"row {row}, column {column} (counting from 0)"
            raise InputError(f"{origin} has {values[row, column]:g} in {where}: {reason}")

    highest = int(values.max(where=~ended, initial=0))
    if (end is None and ended.any()) or (end is not None and end < 0):
        end = highest + 1
    values[ended] = end or 0
    return values.astype(np.int64), Tokens(max(highest, end or 0) + 1, end), doubt
