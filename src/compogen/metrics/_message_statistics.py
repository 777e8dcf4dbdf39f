"""How many messages there are, how long, and how varied."""

import math
from typing import Any

import numpy as np

from compogen.metrics._declaration import Metric
from compogen.metrics._information import entropy
from compogen.metrics._messages import EndToken, as_messages
from compogen.metrics._result import MetricResult, gives
from compogen.representation import Messages

SCORES = {"entropy": "entropy", "length": "length", "distinct_messages": "distinct messages"}


@gives(*SCORES)
def message_statistics(messages: Any, *, end_token: EndToken = "auto") -> MetricResult:
    """The entropy of whole messages in bits, their mean length, and the number of distinct ones.

    Entropy is counted from these rows, so it cannot exceed log2 of their number.

    Args:
        messages: Token ids, one row per item, padded or ragged.
        end_token: As for `topsim`. A message's length does not count it.

    Returns:
        The scores `entropy`, `length` and `distinct_messages`.

    >>> message_statistics([[5, 0, 0], [5], [2, 7, 1], [2, 7, 1]]).scores
    {'entropy': 1.0, 'length': 2.0, 'distinct_messages': 2.0}
    """
    spoken = as_messages(messages, end_token, cut=True)
    distinct, classes = np.unique(spoken.symbols, axis=0, return_inverse=True)
    bits = entropy(classes.ravel()) / math.log(2)
    values = bits, float(spoken.lengths.mean()), float(len(distinct))
    return MetricResult(scores=dict(zip(SCORES, values, strict=True)))


def _of_messages(messages: Any, factors: Any, *, end_token: int | None) -> MetricResult:
    """The entropy of whole messages in bits, their mean number of tokens, and how many are distinct."""
    return message_statistics(messages, end_token=end_token)


MESSAGES = Metric("message statistics", _of_messages, SCORES, Messages, topic="messages", by_factor=False)
