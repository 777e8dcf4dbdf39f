"""Positional and bag-of-symbols disentanglement."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._declaration import Metric
from compogen.metrics._factors import as_columns, varying_factors
from compogen.metrics._information import gap, mutual_information
from compogen.metrics._messages import PAD, EndToken, PaddedMessages, as_messages
from compogen.metrics._result import MetricResult, Undefined, gives
from compogen.representation import Messages


@gives("posdis")
def posdis(messages: Any, factors: ArrayLike, *, end_token: EndToken = "auto") -> MetricResult:
    """Positional disentanglement (Chaabouni et al., 2020): whether each position encodes one factor.

    A position's score is the gap between its two highest mutual informations with a factor, over its own
    entropy. posdis is their mean over the positions that vary, from 0 to 1. As in EGG, the end token is a
    symbol like any other.

    Args:
        messages: Token ids, one row per item, padded or ragged.
        factors: Numbers or text, items × factors.
        end_token: The token that ends and pads a message, or None. "auto" is 0, unless other tokens follow a 0.

    Returns:
        The score `posdis`, also per position, and the matrix `mutual_information`, in nats.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> round(float(posdis([[a + 1, b + 1] for a, b in factors], factors)), 6)
    1.0
    """
    spoken = as_messages(messages, end_token, cut=False)
    return _information_gap("posdis", "position", spoken, spoken.symbols.T, factors)


@gives("bosdis")
def bosdis(messages: Any, factors: ArrayLike, *, end_token: EndToken = "auto") -> MetricResult:
    """Bag-of-symbols disentanglement (Chaabouni et al., 2020): whether each token's count encodes one factor.

    It is posdis with, in place of each position, the number of times that a token occurs in the message.

    Args:
        messages: Token ids, one row per item, padded or ragged.
        factors: Numbers or text, items × factors.
        end_token: As for `posdis`. It is left out of the bag.

    Returns:
        The score `bosdis`, also per token, and the matrix `mutual_information`, in nats. Their rows are the
        tokens that occur, in ascending order.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> round(float(bosdis([[1] * a + [2] * b for a, b in factors], factors)), 6)
    1.0
    """
    spoken = as_messages(messages, end_token, cut=False)
    return _information_gap("bosdis", "token count", spoken, _token_counts(spoken), factors)


def _token_counts(spoken: PaddedMessages) -> Iterator[np.ndarray]:
    """One token at a time, since a table of items × tokens could fill the memory."""
    rows, positions = np.nonzero(spoken.symbols != PAD)
    symbols = spoken.symbols[rows, positions]
    order = np.argsort(symbols)
    for users in np.split(rows[order], np.flatnonzero(np.diff(symbols[order])) + 1):
        yield np.bincount(users, minlength=len(spoken))


def _information_gap(
    name: str, noun: str, spoken: PaddedMessages, columns: Iterable[np.ndarray], factors: ArrayLike
) -> MetricResult:
    factor_columns = as_columns(factors, "factors", len(spoken), "messages")
    spoken.require_variety()
    known = varying_factors(factors, factor_columns, len(spoken), compared=True)
    information, entropies = mutual_information(columns, known.classes())
    varying = entropies > 0
    if not varying.any():
        raise Undefined(f"every {noun} is constant")

    gaps = np.minimum(gap(information, axis=1) / np.where(varying, entropies, np.nan), 1)
    scores = {name: float(gaps[varying].mean())}
    reasons = [None if varying.all() else f"constant {noun}s are left out"]
    return known.result({}, {"mutual_information": information}, scores, reasons, per_code={name: gaps})


POSDIS = Metric("posdis", posdis, {"posdis": "posdis"}, takes=Messages, topic="messages", row_noun="position")
BOSDIS = Metric("bosdis", bosdis, {"bosdis": "bosdis"}, takes=Messages, topic="messages", row_noun="token")
