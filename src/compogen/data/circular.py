"""A factor whose values lie on a circle."""

import warnings
from dataclasses import replace

import numpy as np

from compogen.data.factor import Column
from compogen.errors import CompogenWarning, InputError

TOLERANCE = 1e-5
"""Of a turn. It lets 6.2832, or a float32's 2π, be a whole turn from 0."""


def on_circle(column: Column, period: float) -> Column:
    """Merge values that are whole turns apart, and put the rest in their order along the circle.

    >>> from compogen.data.factor import Factor
    >>> angle = Factor("angle", ("0", "30", "330", "360"), categorical=False)
    >>> factor, indices = on_circle(Column(angle, np.arange(4)), 360)
    >>> factor.levels, indices.tolist()
    (('330', '0', '30'), [1, 2, 0, 1])
    """
    factor = column.factor
    try:
        numbers = np.asarray_chkfinite(factor.numbers or factor.levels, dtype=np.float64)
    except ValueError:
        raise InputError(f"{factor.name!r} cannot be circular, since its values are not numbers") from None
    if np.ptp(numbers) > (1 + TOLERANCE) * period:
        message = (
            f"{factor.name!r} runs from {numbers.min():g} to {numbers.max():g}, over more than one turn of "
            f"{period:g}, and is wrapped round: is the period in the same units?"
        )
        warnings.warn(message, CompogenWarning, stacklevel=2)
    distinct, merged = np.unique(_first_turn(numbers, period), return_inverse=True)
    start = _start_of_arc(distinct, period)
    kept = np.roll(distinct, -start).tolist()
    labels = dict(zip(numbers.tolist(), factor.levels, strict=True))
    levels = tuple(labels.get(number) or f"{number:.12g}" for number in kept)
    circular = replace(factor, levels=levels, numbers=tuple(kept), period=period)
    return Column(circular, ((merged - start) % len(kept))[column.indices])


def _first_turn(numbers: np.ndarray, period: float) -> np.ndarray:
    """Within one turn of the lowest value. One that lands on a value that is there already becomes it."""
    turns = np.floor((numbers - numbers.min()) / period + TOLERANCE)
    there, wrapped = np.sort(numbers[turns == 0]), numbers - turns * period
    nearest = there[np.searchsorted((there[1:] + there[:-1]) / 2, wrapped)]
    return np.where(np.abs(nearest - wrapped) <= TOLERANCE * period, nearest, wrapped.round(9))


def _start_of_arc(numbers: np.ndarray, period: float) -> int:
    """Values that leave over a quarter of the circle empty form an arc, whose ends are those of that gap."""
    gaps = np.diff(numbers, prepend=numbers[-1] - period) / period
    return int(gaps.argmax()) if gaps.max() > max(0.25, gaps[0]) + TOLERANCE else 0
