"""Messages, ragged or padded, brought to one form: ids, each message padded with its end token."""

import warnings

import numpy as np

from compogen.errors import CompogenWarning, InputError, option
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


def read_messages(rows: Rows, end_token: int | None, origin: str) -> tuple[np.ndarray, Tokens]:
    """A message ends before its first `end_token`, or where its row does (NaN), whichever comes first."""
    if sum(size > 1 for size in rows.shape[1:]) > 1:
        raise InputError(
            f"{origin} has shape {rows.shape}, but messages are one row of token ids per item: "
            "if these are one-hot, take the arg-max of the last axis"
        )
    check_size(len(rows), rows.width, origin)
    values = rows.take(np.arange(len(rows))).astype(np.float64, copy=False)
    absent = np.isnan(values)
    is_end = np.zeros_like(absent) if end_token is None else values == end_token
    after_end = np.logical_or.accumulate(is_end, axis=1)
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
    if n_cut := int((after_end & ~is_end & ~absent & (values >= 0)).any(axis=1).sum()):
        warnings.warn(
            f"{origin} has {n_cut:,} messages that go on after the end token {end_token}, and they are cut "
            f"there; if {end_token} is an ordinary token, pass {option('end_token', None)}",
            CompogenWarning,
            stacklevel=2,
        )

    highest = int(values.max(where=~ended, initial=0))
    end = end_token
    if (end is None and ended.any()) or (end is not None and end < 0):
        end = highest + 1
    values[ended] = end or 0
    return values.astype(np.int64), Tokens(max(highest, end or 0) + 1, end)
