"""What a kernel does to each item's maps while they are still in the cache: a ReLU, or its gradient."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import part
from compogen.kernels.vectors import full, if_at_most, load, store

PLAIN, RECTIFY, GATE = range(3)
ENDING = "f4[:, :, :, ::1], intp, f4[::1], f4[:, :, :, ::1], f4[:, ::1]"
"""The types of an `Ending`, in a kernel's signature."""


def _unused(axes: int) -> Tensor:
    """A stand-in of the usual type, so that a kernel is compiled just once."""
    return torch.empty((0,) * axes, dtype=torch.float32)


class Ending(NamedTuple):
    maps: Tensor
    """Where the kernel writes: item × row × column × channel."""
    mode: int
    bias: Tensor = _unused(1)
    gate: Tensor = _unused(4)
    sums: Tensor = _unused(2)

    @classmethod
    def plain(cls, shape: Sequence[int]) -> Self:
        return cls(torch.empty(shape, dtype=torch.float32), PLAIN)

    @classmethod
    def rectify(cls, shape: Sequence[int], bias: Tensor) -> Self:
        """Add the bias, then apply a ReLU."""
        return cls(bias.new_empty(shape), RECTIFY, bias=bias)

    @classmethod
    def gate_by(cls, rectified: Tensor) -> Self:
        """Take a gradient back through the ReLU that gave `rectified`. `sums` gets each item's for the bias."""
        sums = rectified.new_zeros(len(rectified), rectified.shape[3])
        return cls(torch.empty_like(rectified), GATE, gate=rectified, sums=sums)


@part
def end_item(maps: Any, item: int, mode: int, bias: Any, gate: Any, sums: Any) -> None:
    """A NaN passes through, as it does through torch's ReLU."""
    if mode == PLAIN:
        return
    _, size, _, channels = maps.shape
    zero = full(0)
    for row in range(size):
        for channel in range(0, channels, LANES):
            if mode == RECTIFY:
                offset = load(bias, (channel,))
                for column in range(size):
                    pixel = (item, row, column, channel)
                    value = load(maps, pixel) + offset
                    store(maps, pixel, if_at_most(value, zero, zero, value))
            else:
                total = load(sums, (item, channel))
                for column in range(size):
                    pixel = (item, row, column, channel)
                    value = if_at_most(load(gate, pixel), zero, zero, load(maps, pixel))
                    store(maps, pixel, value)
                    total += value
                store(sums, (item, channel), total)
