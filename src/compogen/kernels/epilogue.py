"""What a layer does to each item's maps while they are still in the cache: a ReLU, or its gradient."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import subroutine
from compogen.kernels.functions import relu, relu_backward
from compogen.kernels.vectors import load, store

EPILOGUE = "f4[:, :, :, ::1], f4[::1], f4[:, :, :, ::1], f4[:, ::1]"
"""The types of an `Epilogue`, in a kernel's signature."""


class Epilogue(NamedTuple):
    """A part that is not wanted is empty, and of the usual type, so that a kernel is compiled just once."""

    maps: Tensor
    """Where the layer writes: item × row × column × channel."""
    bias: Tensor = torch.empty(0, dtype=torch.float32)
    activations: Tensor = torch.empty(0, 0, 0, 0, dtype=torch.float32)
    bias_gradients: Tensor = torch.empty(0, 0, dtype=torch.float32)

    @classmethod
    def bias_relu(cls, shape: Sequence[int], bias: Tensor) -> Self:
        return cls(bias.new_empty(shape), bias=bias.detach())

    @classmethod
    def relu_backward(cls, activations: Tensor) -> Self:
        """Take a gradient back through the ReLU that gave `activations`, and sum each item's for the bias."""
        sums = activations.new_zeros(len(activations), activations.shape[3])
        return cls(torch.empty_like(activations), activations=activations, bias_gradients=sums)


@subroutine
def apply_epilogue(item: int, maps: Any, bias: Any, activations: Any, bias_gradients: Any) -> None:
    _, size, _, channels = maps.shape
    for row in range(size):
        for channel in range(0, channels, LANES):
            if len(bias):
                offset = load(bias, (channel,))
                for column in range(size):
                    pixel = (item, row, column, channel)
                    store(maps, pixel, relu(load(maps, pixel) + offset))
            elif len(activations):
                total = load(bias_gradients, (item, channel))
                for column in range(size):
                    pixel = (item, row, column, channel)
                    value = relu_backward(load(activations, pixel), load(maps, pixel))
                    store(maps, pixel, value)
                    total += value
                store(bias_gradients, (item, channel), total)
