"""Python's and NumPy's global random streams, from which a user's method may draw as it does from torch's."""

# ruff: noqa: NPY002 (the global stream is the subject here)

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np


def seed(value: int) -> None:
    random.seed(value)
    np.random.seed(
        [value, 1]
    )  # both are Mersenne Twisters, as is torch's: one seed would give them one stream


def state() -> list[Any]:
    """Their positions, as JSON can hold them."""
    name, key, *rest = np.random.get_state()
    return [random.getstate(), [name, np.asarray(key).tolist(), *rest]]


def restore(saved: list[Any]) -> None:
    (version, key, gaussian), of_numpy = saved
    random.setstate((version, tuple(key), gaussian))
    np.random.set_state(tuple(of_numpy))


@contextlib.contextmanager
def shielded() -> Iterator[None]:
    """Leave the caller's streams as they were."""
    before = state()
    try:
        yield
    finally:
        restore(before)
