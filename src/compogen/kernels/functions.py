"""Elementary functions of a vector. Each is within a few float32 roundings of the true value, in absolute terms."""

from typing import Any

import numpy as np

from compogen.kernels.compiling import subroutine
from compogen.kernels.vectors import full, where

SATURATION = 9.0
"""From here on, tanh is within one float32 of 1."""


def _lambert(terms: int) -> tuple[tuple[float, ...], ...]:
    """tanh x = x / (1 + x² / (3 + x² / (5 + ...))), cut short, as x · P(x²) / Q(x²); highest power first."""
    square = np.polynomial.Polynomial([0, 1])
    above, below = np.polynomial.Polynomial([1]), np.polynomial.Polynomial([2 * terms - 1])
    for odd in range(2 * terms - 3, 0, -2):
        above, below = below, odd * below + square * above
    return tuple(tuple(map(float, side.coef[::-1] / below.coef[0])) for side in (above, below))


ABOVE, BELOW = _lambert(15)


@subroutine(forceinline=True)
def relu(x: Any) -> Any:
    """A NaN passes through, as it does through torch's ReLU."""
    return where(x <= full(0), full(0), x)


@subroutine(forceinline=True)
def relu_backward(activation: Any, gradient: Any) -> Any:
    return where(activation <= full(0), full(0), gradient)


@subroutine(forceinline=True)
def tanh(x: Any) -> Any:
    square, above, below = x * x, full(0), full(0)
    for power in range(len(ABOVE)):
        above = above * square + full(ABOVE[power])
        below = below * square + full(BELOW[power])
    value = where(x <= full(-SATURATION), full(-1), x * above / below)
    return where(full(SATURATION) <= x, full(1), value)


@subroutine(forceinline=True)
def sigmoid(x: Any) -> Any:
    return full(0.5) * tanh(full(0.5) * x) + full(0.5)


@subroutine(forceinline=True)
def log_near_one(x: Any) -> Any:
    """For x from ½ to 2, by log x = 2 (u + u³/3 + u⁵/5 + ...), where u = (x − 1) / (x + 1)."""
    u, series = (x - full(1)) / (x + full(1)), full(0)
    for odd in range(13, 0, -2):
        series = series * (u * u) + full(2 / odd)
    return u * series
