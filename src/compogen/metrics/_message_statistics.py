"""How many messages there are, how long, and how varied."""

import math
from typing import Any

import numpy as np

from compogen.metrics._declaration import Metric
from compogen.metrics._information import entropy
from compogen.metrics._messages import as_messages
from compogen.metrics._result import MetricResult


def message_statistics(messages: Any, *, end_token: int | None = 0) -> MetricResult:
    """The entropy of whole messages in bits, their mean length, and the number of distinct ones.

    Entropy is counted from these rows, so it cannot exceed log2 of their number.

    Args:
        messages: Token ids, one row per item, padded or ragged.
        end_token: A message ends before this token, which its length does not count. None if no token does.

    Returns:
        The scores `entropy`, `length` and `distinct_messages`.

    >>> message_statistics([[5, 0, 0], [5], [2, 7, 1], [2, 7, 1]]).scores
    {'entropy': 1.0, 'length': 2.0, 'distinct_messages': 2.0}
    """
    spoken = as_messages(messages, end_token, cut=True)
    distinct, classes = np.unique(spoken.symbols, axis=0, return_inverse=True)
    bits = entropy(classes.ravel()) / math.log(2)
    return MetricResult(
        value=bits,
        scores={
            "entropy": bits,
            "length": float(spoken.lengths.mean()),
            "distinct_messages": float(len(distinct)),
        },
    )


def _of_messages(messages: Any, factors: Any, *, end_token: int | None) -> MetricResult:
    """The entropy of whole messages in bits, their mean number of tokens, and how many are distinct."""
    return message_statistics(messages, end_token=end_token)


_SCORES = {"entropy": "entropy", "length": "length", "distinct_messages": "distinct messages"}
MESSAGES = Metric("message statistics", _of_messages, _SCORES, topic="messages", by_factor=False)
