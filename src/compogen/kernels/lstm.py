"""An LSTM unrolled by hand, so that each weight's gradient is one product over all positions."""

from typing import Any

import torch
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.functions import sigmoid, tanh
from compogen.kernels.parallel import parallel_for
from compogen.kernels.products import multiply, weight_gradient
from compogen.kernels.vectors import empty, full, load, store


@parallel_for("f4[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1]")
def _cell_forward(item: int, bias: Any, gates: Any, before: Any, after: Any, hidden: Any) -> None:
    """`before` and `after` are the cell's states. The gates are activated in place."""
    width = hidden.shape[1]
    for unit in range(0, width, LANES):
        activated = empty(4)
        for gate in range(4):  # input, forget, candidate and output, as in PyTorch
            place = (item, gate * width + unit)
            total = load(gates, place) + load(bias, place[1:])
            activated[gate] = tanh(total) if gate == 2 else sigmoid(total)
            store(gates, place, activated[gate])
        i, f, g, o = activated[0], activated[1], activated[2], activated[3]
        cell = f * load(before, (item, unit)) + i * g
        store(after, (item, unit), cell)
        store(hidden, (item, unit), o * tanh(cell))


@parallel_for("f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1]")
def _cell_backward(
    item: int, gates: Any, before: Any, after: Any, grad_hidden: Any, grad_cell: Any, out: Any
) -> None:
    """Write the gates' gradient to `out`, and turn `grad_cell` from that of `after` into that of `before`."""
    width = after.shape[1]
    for unit in range(0, width, LANES):
        i, f = load(gates, (item, unit)), load(gates, (item, width + unit))
        g, o = load(gates, (item, 2 * width + unit)), load(gates, (item, 3 * width + unit))
        one, squashed = full(1), tanh(load(after, (item, unit)))
        hidden = load(grad_hidden, (item, unit))
        cell = load(grad_cell, (item, unit)) + hidden * o * (one - squashed * squashed)
        store(out, (item, unit), cell * g * i * (one - i))
        store(out, (item, width + unit), cell * load(before, (item, unit)) * f * (one - f))
        store(out, (item, 2 * width + unit), cell * i * (one - g * g))
        store(out, (item, 3 * width + unit), hidden * squashed * o * (one - o))
        store(grad_cell, (item, unit), cell * f)


class UnrolledLSTM:
    """An `LSTMCell` over some positions, from a hidden state of zero. Tensors are position × item × unit.

    The caller owns the inputs: it writes their share of `gates`, and reads their gradient from `grad_gates`.
    """

    def __init__(self, recurrent: Tensor, bias: Tensor, first_cell: Tensor, positions: int) -> None:
        items, width = first_cell.shape
        self.recurrent, self.bias = recurrent, bias
        self.gates = first_cell.new_empty(positions, items, 4 * width)
        self.hidden = first_cell.new_empty(positions, items, width)
        self.cells = first_cell.new_empty(positions + 1, items, width)
        self.cells[0] = first_cell

    def forward(self, position: int) -> Tensor:
        """Take one step, and return its hidden state."""
        if position > 0:
            multiply(self.hidden[position - 1], self.recurrent.T, self.gates[position], add=True)
        gates, hidden = self.gates[position], self.hidden[position]
        _cell_forward(len(gates), self.bias, gates, self.cells[position], self.cells[position + 1], hidden)
        return hidden

    def zero_gradients(self) -> None:
        """The caller then adds to `grad_hidden` the gradients that come from outside."""
        self.grad_hidden, self.grad_cell = torch.zeros_like(self.hidden), torch.zeros_like(self.cells[0])
        self.grad_gates = torch.empty_like(self.gates)

    def backward(self, position: int) -> None:
        """Take the gradient back through one step. After the first position, `grad_cell` is the first cell's."""
        states = self.gates[position], self.cells[position], self.cells[position + 1]
        gradients = self.grad_hidden[position], self.grad_cell, self.grad_gates[position]
        _cell_backward(len(self.grad_cell), *states, *gradients)
        if position > 0:
            multiply(self.grad_gates[position], self.recurrent, self.grad_hidden[position - 1], add=True)

    def parameter_gradients(self) -> tuple[Tensor, Tensor]:
        """Of the recurrent weight, and of the bias."""
        grad_recurrent = weight_gradient(self.recurrent, self.hidden[:-1], self.grad_gates[1:])
        return grad_recurrent, self.grad_gates.sum(dim=(0, 1))
