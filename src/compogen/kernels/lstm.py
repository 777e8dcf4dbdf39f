"""An LSTM unrolled by hand, so that each weight's gradient is one product over all positions."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import kernel, part
from compogen.kernels.dense import Weight
from compogen.kernels.vectors import full, if_at_most, load, store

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


@part(forceinline=True)
def _tanh(x: Any) -> Any:
    square, above, below = x * x, full(0), full(0)
    for power in range(len(ABOVE)):
        above = above * square + full(ABOVE[power])
        below = below * square + full(BELOW[power])
    value = if_at_most(x, full(-SATURATION), full(-1), x * above / below)
    return if_at_most(full(SATURATION), x, full(1), value)


@part(forceinline=True)
def _sigmoid(x: Any) -> Any:
    return full(0.5) * _tanh(full(0.5) * x) + full(0.5)


@part(forceinline=True)
def _load_gates(gates: Any, position: int, item: int, unit: int) -> tuple[Any, ...]:
    width = gates.shape[2] // 4
    return (
        load(gates, (position, item, unit)),
        load(gates, (position, item, width + unit)),
        load(gates, (position, item, 2 * width + unit)),
        load(gates, (position, item, 3 * width + unit)),
    )


@kernel("intp, f4[::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1]")
def _advance(position: int, bias: Any, gates: Any, cells: Any, hidden: Any) -> None:
    _, items, width = cells.shape
    for item in prange(items):
        for unit in range(0, width, LANES):
            for gate in range(4):  # input, forget, candidate and output, as in PyTorch
                place = (position, item, gate * width + unit)
                total = load(gates, place) + load(bias, place[2:])
                store(gates, place, _tanh(total) if gate == 2 else _sigmoid(total))
            i, f, g, o = _load_gates(gates, position, item, unit)
            cell = f * load(cells, (position, item, unit)) + i * g
            store(cells, (position + 1, item, unit), cell)
            store(hidden, (position, item, unit), o * _tanh(cell))


@kernel("intp, f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, ::1], f4[:, :, ::1]")
def _retreat(position: int, gates: Any, cells: Any, to_hidden: Any, to_cell: Any, to_gates: Any) -> None:
    _, items, width = cells.shape
    for item in prange(items):
        for unit in range(0, width, LANES):
            i, f, g, o = _load_gates(gates, position, item, unit)
            one, shown = full(1), _tanh(load(cells, (position + 1, item, unit)))
            hidden = load(to_hidden, (position, item, unit))
            cell = load(to_cell, (item, unit)) + hidden * o * (one - shown * shown)
            before = load(cells, (position, item, unit))
            store(to_gates, (position, item, unit), cell * g * i * (one - i))
            store(to_gates, (position, item, width + unit), cell * before * f * (one - f))
            store(to_gates, (position, item, 2 * width + unit), cell * i * (one - g * g))
            store(to_gates, (position, item, 3 * width + unit), hidden * shown * o * (one - o))
            store(to_cell, (item, unit), cell * f)


class Unrolled:
    """An `LSTMCell` over some positions, from a hidden state of zero. Tensors are position × item × unit.

    The caller owns the inputs: it writes their share of `gates`, and reads their gradient from `to_gates`.
    """

    def __init__(self, recurrent: Weight, bias: Tensor, first_cell: Tensor, positions: int) -> None:
        items, width = first_cell.shape
        self.recurrent, self.bias = recurrent, bias
        self.gates = first_cell.new_empty(positions, items, 4 * width)
        self.hidden = first_cell.new_empty(positions, items, width)
        self.cells = first_cell.new_empty(positions + 1, items, width)
        self.cells[0] = first_cell

    def advance(self, position: int) -> Tensor:
        """Take one step, and return its hidden state."""
        if position > 0:
            self.recurrent.forward(self.hidden[position - 1], self.gates[position], add=True)
        _advance(position, self.bias, self.gates, self.cells, self.hidden)
        return self.hidden[position]

    def start_back(self) -> None:
        """The caller then adds to `to_hidden` the gradients that come from outside."""
        self.to_hidden, self.to_cell = torch.zeros_like(self.hidden), torch.zeros_like(self.cells[0])
        self.to_gates = torch.empty_like(self.gates)

    def retreat(self, position: int) -> None:
        """Take the gradient back through one step. After the first position, `to_cell` is the first cell's."""
        _retreat(position, self.gates, self.cells, self.to_hidden, self.to_cell, self.to_gates)
        if position > 0:
            self.recurrent.backward(self.to_gates[position], self.to_hidden[position - 1], add=True)

    def parameter_gradients(self) -> tuple[Tensor, Tensor]:
        """Of the recurrent weight, and of the bias."""
        return self.recurrent.gradient(self.hidden[:-1], self.to_gates[1:]), self.to_gates.sum(dim=(0, 1))
