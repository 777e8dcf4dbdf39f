"""Circular factors, such as an angle or a hue."""

from dataclasses import replace

import numpy as np

from compogen.caveats import caution
from compogen.data.factor import Column
from compogen.errors import InputError

TOLERANCE = 1e-5
"""As a share of a turn. It lets 6.2832, or a float32's 2π, be a whole turn from 0."""
SHORTEST_USUAL_ARC = 0.1
"""Values that span less of a turn are probably in other units: radians span under 2% of 360."""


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
    turns = np.ptp(numbers) / period
    if turns > 1 + TOLERANCE or 0 < turns < SHORTEST_USUAL_ARC:
        caution(
            "data",
            f"{factor.name!r} runs from {numbers.min():g} to {numbers.max():g}, which is {turns:.2g} turns of its "
            f"period {period:g}: are they in the same units? A turn is 2pi in radians, and 360 in degrees",
        )
    distinct, merged = np.unique(_first_turn(numbers, period), return_inverse=True)
    start = _start_of_arc(distinct, period)
    kept = np.roll(distinct, -start).tolist()
    labels = dict(zip(numbers.tolist(), factor.levels, strict=True))
    levels = tuple(labels.get(number) or f"{number:.12g}" for number in kept)
    circular = replace(factor, levels=levels, numbers=tuple(kept), period=period)
    return Column(circular, ((merged - start) % len(kept))[column.indices])


def _first_turn(numbers: np.ndarray, period: float) -> np.ndarray:
    """Wrap the numbers to within one turn of the lowest. One that lands on an existing value becomes that value."""
    turns = np.floor((numbers - numbers.min()) / period + TOLERANCE)
    there, wrapped = np.sort(numbers[turns == 0]), numbers - turns * period
    nearest = there[np.searchsorted((there[1:] + there[:-1]) / 2, wrapped)]
    return np.where(np.abs(nearest - wrapped) <= TOLERANCE * period, nearest, wrapped.round(9))


def _start_of_arc(numbers: np.ndarray, period: float) -> int:
    """Values that leave over a quarter of the circle empty form an arc, whose ends are those of that gap."""
    gaps = np.diff(numbers, prepend=numbers[-1] - period) / period
    return int(gaps.argmax()) if gaps.max() > max(0.25, gaps[0]) + TOLERANCE else 0
