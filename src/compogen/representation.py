"""The one shape that every model, file and control takes before it is scored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np


@dataclass(frozen=True)
class Tokens:
    """Marks an array as messages: integer ids below `vocabulary`, one column a position.

    `end` is the id that ends a message and pads it, or None where every position counts.
    """

    vocabulary: int
    end: int | None = 0


class Representation(ABC):
    """Item indices in, named arrays ("modes") out."""

    tokens: Mapping[str, Tokens] = MappingProxyType({})
    """The modes that hold messages. All others hold numbers."""
    measured: tuple[str, ...] | None = None
    """The modes that the metrics measure. A study asks the same metrics of all its models and controls, so
    one that does not suit these modes is passed over. A user's own arrays have None: each of them is
    measured, and the user is told of a metric that does not suit."""

    @abstractmethod
    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        """Return, for each mode, a two-dimensional array with one row per item, in the items' order."""
