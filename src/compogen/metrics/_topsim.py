"""Topographic similarity."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compogen.errors import InputError, suggest
from compogen.metrics._declaration import Metric
from compogen.metrics._distances import (
    FACTOR_DISTANCES,
    MESSAGE_DISTANCES,
    Distance,
    between_factors,
    between_messages,
)
from compogen.metrics._factors import as_columns, as_numbers
from compogen.metrics._messages import EndToken, as_messages
from compogen.metrics._result import MetricResult, Undefined, gives
from compogen.representation import Messages

MAX_ROWS = 10_000


@gives("topsim")
def topsim(
    messages: Any,
    factors: ArrayLike,
    *,
    message_distance: str | Distance = "edit",
    factor_distance: str | Distance = "cosine",
    end_token: EndToken = "auto",
) -> MetricResult:
    """Topographic similarity (Brighton and Kirby, 2006): whether similar items get similar messages.

    It is Spearman's correlation, over all pairs of rows, between the distances of their messages and of
    their factors, from −1 to 1. The defaults are those of Xu et al. (2022). Cosine distance depends on where
    the factors' indices start: theirs start at 0, and yours are used as they are.

    Args:
        messages: Token ids, one row per item, padded or ragged; at most 10,000 rows.
        factors: Numbers, items × factors. Text needs the "hamming" distance.
        message_distance: "edit" (Levenshtein's distance over the longer length), "edit_mean" (over the mean
            length), "edit_count" (undivided), "hamming", or a function of two arrays of ids.
        factor_distance: "cosine", "hamming", "euclidean", "cityblock", or a function of two rows.
        end_token: A message ends before this token. None if every position counts.
            "auto" is 0, unless other tokens follow a 0.

    Returns:
        The score `topsim`, with any other distance added to its name, as in `topsim_hamming`. `settings`
        names both distances.

    >>> factors = [[a, b] for a in range(3) for b in range(4)]
    >>> result = topsim([[a + 1, b + 11] for a, b in factors], factors, factor_distance="hamming")
    >>> result.scores, result.settings
    ({'topsim_hamming': 1.0}, {'message_distance': 'edit', 'factor_distance': 'hamming'})
    """
    settings = {
        "message_distance": _name_of(message_distance, "message_distance", MESSAGE_DISTANCES),
        "factor_distance": _name_of(factor_distance, "factor_distance", FACTOR_DISTANCES),
    }
    name = "topsim" if factor_distance == "cosine" else f"topsim_{settings['factor_distance']}"
    name += "" if message_distance == "edit" else f"_message_{settings['message_distance']}"
    spoken = as_messages(messages, end_token, cut=True)
    if len(spoken) > MAX_ROWS:
        raise InputError(
            f"TopSim compares all pairs, so it takes at most {MAX_ROWS:,} rows, not {len(spoken):,}; "
            "give it a random sample"
        )
    values, is_text = as_numbers(as_columns(factors, "factors", len(spoken), "messages"))
    if is_text.any() and factor_distance != "hamming":
        raise InputError(
            f"factor {is_text.argmax()} is text, which has no {settings['factor_distance']} distance; "
            "pass its indices, or factor_distance='hamming'"
        )
    try:
        spoken.require_variety()
        left = _centred_ranks(between_messages(spoken, message_distance))
        right = _centred_ranks(between_factors(values, factor_distance))
        if not (left.any() and right.any()):
            raise Undefined(f"all pairs of {'factors' if left.any() else 'messages'} are equally far apart")
    except Undefined as reason:
        return MetricResult(scores={name: np.nan}, settings=settings, reason=str(reason))
    correlation = _dot(left, right) / np.sqrt(_dot(left, left) * _dot(right, right))
    return MetricResult(scores={name: float(np.clip(correlation, -1, 1))}, settings=settings)


def _name_of(distance: str | Distance, option: str, known: tuple[str, ...]) -> str:
    if callable(distance):
        return "custom"
    if distance not in known:
        raise InputError(f"unknown {option} {distance!r}; {suggest(str(distance), known)}")
    return distance


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Twice each value's rank less the mean rank, which is whole. Equal values share theirs.

    There may be 50 million, so `values` is consumed, and the ranks take 32 bits.
    """
    order = np.argsort(values).astype(np.int32)
    values.sort()
    is_edge = np.concatenate([[True], values[1:] != values[:-1], [True]])
    del values
    edges = np.flatnonzero(is_edge).astype(np.int32)
    ranks = np.empty_like(order)
    ranks[order] = np.repeat(edges[:-1] + edges[1:] - len(order), np.diff(edges))
    return ranks


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.einsum("i,i", left, right, dtype=np.float64))


TOPSIM = Metric(
    "TopSim",
    topsim,
    {"topsim": "TopSim", "topsim_hamming": "TopSim Hamming"},
    takes=Messages,
    topic="messages",
    n_items=1_000,
    by_factor=False,
    variants=({}, {"factor_distance": "hamming"}),
)
