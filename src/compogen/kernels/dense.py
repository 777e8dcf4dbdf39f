"""Linear maps and their gradients, by `multiply`."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from compogen.kernels.products import multiply


class Weight:
    """The three products of a weight matrix. It multiplies in `dtype`, and gives float32."""

    def __init__(self, weight: Tensor, dtype: torch.dtype = torch.float32) -> None:
        self.matrix = weight.detach().to(dtype)
        self.transposed = self.matrix.T

    def forward(self, inputs: Tensor, outputs: Tensor, *, add: bool = False) -> Tensor:
        return _multiply(inputs, self.transposed, outputs, add=add)

    def backward(self, grad_outputs: Tensor, grad_inputs: Tensor, *, add: bool = False) -> Tensor:
        return _multiply(grad_outputs, self.matrix, grad_inputs, add=add)

    def gradient(self, inputs: Tensor, grad_outputs: Tensor) -> Tensor:
        """The weight's gradient, summed over all axes but the last."""
        inputs, grad_outputs = inputs.flatten(0, -2).to(self.matrix.dtype), grad_outputs.flatten(0, -2)
        return _multiply(grad_outputs.T, inputs, grad_outputs.new_empty(self.matrix.shape), add=False)


def _multiply(first: Tensor, second: Tensor, out: Tensor, *, add: bool) -> Tensor:
    if second.dtype == out.dtype:
        return multiply(first, second, out, add=add)
    product = first.to(second.dtype) @ second
    return out.add_(product) if add else out.copy_(product)


class Affine(torch.autograd.Function):
    """`F.linear` for a batch × features input."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return Weight(weight).forward(inputs, bias.repeat(len(inputs), 1), add=True)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors[0], Weight(ctx.saved_tensors[1])
        grad_inputs = weight.backward(gradient, inputs.new_empty(inputs.shape))
        return grad_inputs, weight.gradient(inputs, gradient), gradient.sum(dim=0)
