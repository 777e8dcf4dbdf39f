"""Matrix products.

PyTorch multiplies float32 matrices with MKL, which runs at half the rate of an AMD CPU that has AVX-512.
There a kernel takes its place; everywhere else the library stays. Other kernels call it on any CPU.

The kernel has the usual shape (Goto and van de Geijn, 2008). For C = A B, one task makes a *block* of C, up to
`HEIGHT` rows by `WIDTH` columns. It packs those columns of B into a *panel* in the first-level cache, `DEPTH`
rows at a time, and multiplies a few rows of A with the panel, into a *tile* of sums that stay in registers.

A, B and C are stacks: matrix × row × column. A and B may be transposed in memory.
"""

from math import ceil
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from compogen.kernels import LANES, factored
from compogen.kernels.compiling import CPU_FEATURES, HAS_AVX512, subroutine
from compogen.kernels.parallel import parallel_for
from compogen.kernels.vectors import broadcast, empty, load, prefetch, store, transpose, zeros

# Only AMD's CPUs have SSE4a.
KERNEL_IS_FASTER = torch.backends.mkl.is_available() and HAS_AVX512 and "+sse4a" in CPU_FEATURES
HEIGHT, WIDTH, DEPTH = 256, (4 if HAS_AVX512 else 1) * LANES, 128
PANEL = 4 * DEPTH
"""The most vectors in a panel."""


@subroutine
def _pack(b: Any, start: int, depth: int, vectors: int, panel: Any) -> None:
    """Copy `depth` rows of B, from row `start`, to the panel, row after row."""
    if b.strides[1] == b.itemsize:
        for k in range(depth):
            for v in range(vectors):
                panel[k * vectors + v] = load(b, (start + k, LANES * v))
                prefetch(b, (start + k + LANES, LANES * v))
        return
    for v in range(vectors):
        for k in range(0, depth, LANES):
            square = empty(LANES)
            for lane in range(LANES):
                square[lane] = load(b, (start + k, LANES * v + lane))
                prefetch(b, (start + k, LANES * (v + 1) + lane))
            transpose(square)
            for lane in range(LANES):
                panel[(k + lane) * vectors + v] = square[lane]


def _by_tiles(rows: int, vectors: int) -> Any:
    """A function that makes the first `vectors` of each row of C, in tiles of `rows` rows."""

    def multiply_columns(a: Any, b: Any, c: Any, add: bool) -> None:
        panel = empty(PANEL)
        for start in range(0, len(b), DEPTH):
            depth = min(DEPTH, len(b) - start)
            _pack(b, start, depth, vectors, panel)
            for top in range(0, len(c), rows):
                tile = zeros(16)
                for r in range(rows):
                    for v in range(vectors):
                        prefetch(c, (top + rows + r, LANES * v))
                for k in range(depth):
                    for r in range(rows):
                        factor = broadcast(a, (min(top + r, len(c) - 1), start + k))
                        for v in range(vectors):
                            tile[r * vectors + v] += factor * panel[k * vectors + v]
                for r in range(rows):
                    if top + r < len(c):
                        for v in range(vectors):
                            place, total = (top + r, LANES * v), tile[r * vectors + v]
                            store(c, place, total + load(c, place) if add or start else total)

    multiply_columns.__qualname__ = f"multiply_columns_{vectors}"  # its symbol's name
    return subroutine(multiply_columns)


_four_vectors, _two_vectors = _by_tiles(4, 4), _by_tiles(8, 2)
_one_vector = _by_tiles(8 if HAS_AVX512 else 6, 1)
"""Only this tile fits in AVX2's 16 registers, of which its sums take 12."""


@subroutine
def multiply_matrices(a: Any, b: Any, c: Any, add: bool) -> None:
    """The product on one thread, for kernels to call. `_fits_kernel` says what it takes."""
    for left in range(0, c.shape[1], WIDTH):
        vectors = min(WIDTH, c.shape[1] - left) // LANES
        if HAS_AVX512 and vectors == 4:  # the constant spares AVX2 the compiling of tiles that it never takes
            _four_vectors(a, b[:, left:], c[:, left:], add)
        if HAS_AVX512 and vectors & 2:
            _two_vectors(a, b[:, left:], c[:, left:], add)
        if vectors & 1:
            last = left + (vectors - 1) * LANES
            _one_vector(a, b[:, last:], c[:, last:], add)


@parallel_for("f4[:, :, :], f4[:, :, :], f4[:, :, :], boolean")
def _multiply_block(task: int, a: Any, b: Any, c: Any, add: bool) -> None:
    _, height, width = c.shape
    across, down = (width + WIDTH - 1) // WIDTH, (height + HEIGHT - 1) // HEIGHT
    matrix, top, left = task // across // down, task // across % down * HEIGHT, task % across * WIDTH
    rows, columns = slice(top, top + HEIGHT), slice(left, left + WIDTH)
    multiply_matrices(a[matrix, rows], b[matrix, :, columns], c[matrix, rows, columns], add)


def _fits_kernel(first: Tensor, second: Tensor, out: Tensor) -> bool:
    """The kernel checks no bounds, and takes whole vectors."""
    *stack, depth, width = second.shape
    height = first.shape[-2]
    return (
        first.shape == (*stack, height, depth)
        and out.shape == (*stack, height, width)
        and depth > 0
        and width % LANES == 0
        and out.stride(-1) == 1
        and (second.stride(-1) == 1 or (second.stride(-2) == 1 and depth % LANES == 0))
    )


def multiply(first: Tensor, second: Tensor, out: Tensor, *, add: bool = False) -> Tensor:
    """Write the product of two matrices, or of two stacks of them, to `out`; or add it.

    It is worked out in the type of `second`, and `out` is float32. Autograd does not follow it.
    """
    if second.dtype != out.dtype:
        product = first.to(second.dtype) @ second
        return out.add_(product) if add else out.copy_(product)
    if KERNEL_IS_FASTER and _fits_kernel(first, second, out):
        a, b, c = (one.numpy()[None] if one.ndim == 2 else one.numpy() for one in (first, second, out))
        matrices, height, width = c.shape
        _multiply_block(matrices * ceil(height / HEIGHT) * ceil(width / WIDTH), a, b, c, add)
    elif add:
        (out.addmm_ if out.ndim == 2 else out.baddbmm_)(first, second)
    else:
        (torch.mm if out.ndim == 2 else torch.bmm)(first, second, out=out)
    return out


def weight_gradient(weight: Tensor, inputs: Tensor, grad_outputs: Tensor) -> Tensor:
    """Of a linear layer, summed over all axes but the last."""
    inputs, grad_outputs = inputs.flatten(0, -2).to(weight.dtype), grad_outputs.flatten(0, -2)
    return multiply(grad_outputs.T, inputs, grad_outputs.new_empty(weight.shape))


class Affine(torch.autograd.Function):
    """`F.linear` for a batch × features input."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return multiply(inputs, weight.T, bias.repeat(len(inputs), 1), add=True)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors
        grad_inputs = multiply(gradient, weight, inputs.new_empty(inputs.shape))
        grad_weight = weight_gradient(weight, inputs, gradient)
        factored.record(weight, grad_weight, gradient.T, inputs.T)
        return grad_inputs, grad_weight, gradient.sum(dim=0)
