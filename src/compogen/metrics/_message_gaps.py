"""Positional and bag-of-symbols disentanglement."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compogen.metrics._declaration import Metric
from compogen.metrics._factors import Factors, as_factors
from compogen.metrics._information import gap, mutual_information
from compogen.metrics._messages import PAD, Messages, as_messages
from compogen.metrics._result import MetricResult, join_reasons, undefined


def posdis(messages: Any, factors: ArrayLike, *, end_token: int | None = 0) -> MetricResult:
    """Positional disentanglement (Chaabouni et al., 2020): whether each position tells of one factor.

    A position's score is the gap between its two highest mutual informations with a factor, over its own
    entropy. posdis is their mean over the positions that vary, from 0 to 1. As in EGG, the end token is a
    symbol like any other.

    Args:
        messages: Token ids, one row per item, padded or ragged.
        factors: Numbers or text, items × factors.
        end_token: The token that ends and pads a message, or None.

    Returns:
        The score `posdis`, also per position, and the matrix `mutual_information`, in nats.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> round(float(posdis([[a + 1, b + 1] for a, b in factors], factors)), 6)
    1.0
    """
    spoken = as_messages(messages, end_token, cut=False)
    known = as_factors(factors, len(spoken), "messages")
    return _information_gap("posdis", "position", spoken, spoken.symbols.T, known)


def bosdis(messages: Any, factors: ArrayLike, *, end_token: int | None = 0) -> MetricResult:
    """Bag-of-symbols disentanglement (Chaabouni et al., 2020): whether each token's count tells of one factor.

    It is posdis with, in place of each position, the number of times that a token occurs in the message.

    Args:
        messages: Token ids, one row per item, padded or ragged.
        factors: Numbers or text, items × factors.
        end_token: The token that ends and pads a message, which is left out of the bag. None keeps all.

    Returns:
        The score `bosdis`, also per token, and the matrix `mutual_information`, in nats. Their rows are the
        tokens that occur, in ascending order.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> round(float(bosdis([[1] * a + [2] * b for a, b in factors], factors)), 6)
    1.0
    """
    spoken = as_messages(messages, end_token, cut=False)
    known = as_factors(factors, len(spoken), "messages")
    return _information_gap("bosdis", "token count", spoken, _token_counts(spoken), known)


def _token_counts(spoken: Messages) -> Iterator[np.ndarray]:
    """One token at a time, since a table of items × tokens could fill the memory."""
    rows, positions = np.nonzero(spoken.symbols != PAD)
    symbols = spoken.symbols[rows, positions]
    order = np.argsort(symbols)
    for users in np.split(rows[order], np.flatnonzero(np.diff(symbols[order])) + 1):
        yield np.bincount(users, minlength=len(spoken))


def _information_gap(
    name: str, noun: str, spoken: Messages, columns: Iterable[np.ndarray], known: Factors
) -> MetricResult:
    if reason := spoken.all_alike() or known.too_few(2):
        return undefined(reason, name)
    information, entropies = mutual_information(columns, known.classes())
    varying = entropies > 0
    if not varying.any():
        return undefined(f"every {noun} is constant", name)

    gaps = np.minimum(gap(information, axis=1) / np.where(varying, entropies, np.nan), 1)
    value = float(gaps[varying].mean())
    return MetricResult(
        value=value,
        scores={name: value},
        per_code={name: gaps},
        matrices={"mutual_information": known.restore(information)},
        reason=join_reasons(known.left_out, None if varying.all() else f"constant {noun}s are left out"),
    )


POSDIS = Metric("posdis", posdis, {"posdis": "posdis"}, topic="messages", row_noun="position")
BOSDIS = Metric("bosdis", bosdis, {"bosdis": "bosdis"}, topic="messages", row_noun="token")
