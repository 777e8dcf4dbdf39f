"""Matrix products.

PyTorch multiplies float32 matrices with MKL, which runs at half the rate of an AMD CPU that has AVX-512.
There a kernel takes its place; everywhere else the library stays.

The kernel has the usual shape (Goto and van de Geijn, 2008). For C = A B, one task makes a *block* of C, up to
`HEIGHT` rows by 1, 2 or 4 vectors. It packs those columns of B into a *panel* in the first-level cache, `DEPTH`
rows at a time, and multiplies a few rows of A with the panel, into a *tile* of sums that stay in registers.

A, B and C are stacks: matrix × row × column. A and B may be transposed in memory.
"""

from math import ceil, gcd
from typing import Any

import torch
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import CPU_FEATURES, subroutine
from compogen.kernels.parallel import parallel_for
from compogen.kernels.vectors import broadcast, empty, load, prefetch, store, transpose, zeros

# Only AMD's CPUs have SSE4a.
KERNEL_PAYS = torch.backends.mkl.is_available() and {"+avx512f", "+sse4a"} <= CPU_FEATURES
HEIGHT, DEPTH = 256, 128
PANEL = 4 * DEPTH
"""The most vectors in a panel."""
CACHED = 1_100_000
"""Up to this many floats, a product's matrices are near enough that prefetching costs more than it saves."""


@subroutine
def _pack(b: Any, matrix: int, start: int, depth: int, left: int, vectors: int, panel: Any) -> None:
    """Copy `depth` rows of B, from row `start` and column `left`, to the panel, row after row."""
    if b.strides[2] == b.itemsize:
        for k in range(depth):
            for v in range(vectors):
                panel[k * vectors + v] = load(b, (matrix, start + k, left + LANES * v))
        return
    for v in range(vectors):
        for k in range(0, depth, LANES):
            square = empty(LANES)
            for lane in range(LANES):
                square[lane] = load(b, (matrix, start + k, left + LANES * v + lane))
            transpose(square)
            for lane in range(LANES):
                panel[(k + lane) * vectors + v] = square[lane]


@subroutine(forceinline=True)
def _prefetch_rows(a: Any, c: Any, matrix: int, top: int, start: int, depth: int, left: int) -> None:
    """Ask for the tile after the next, and its rows of A. The CPU cannot guess addresses so far apart."""
    for row in range(top + 8, top + 12):
        for v in range(4):
            prefetch(c, (matrix, row, left + LANES * v))
        if a.strides[2] == a.itemsize:
            for k in range(start, start + depth, LANES):
                prefetch(a, (matrix, row, k))
    if a.strides[2] != a.itemsize and top % LANES == 0:
        for k in range(start, start + depth):
            prefetch(a, (matrix, top + LANES, k))


@subroutine(forceinline=True)
def _prefetch_panel(b: Any, matrix: int, start: int, left: int, tile: int, tiles: int) -> None:
    """Ask for one tile's share of the panel that follows: below this one, beside it, or in the next matrix."""
    if start + DEPTH < b.shape[1]:
        start += DEPTH
    elif left + 4 * LANES < b.shape[2]:
        start, left = 0, left + 4 * LANES
    else:
        matrix, start, left = matrix + 1, 0, 0
    share = PANEL // tiles + 1
    for line in range(tile * share, min((tile + 1) * share, 4 * min(DEPTH, b.shape[1]))):
        if b.strides[2] == b.itemsize:
            prefetch(b, (matrix, start + line // 4, left + line % 4 * LANES))
        else:
            prefetch(b, (matrix, start + line // (4 * LANES) * LANES, left + line % (4 * LANES)))


def _block_kernel(rows: int, vectors: int) -> Any:
    """The kernel whose tiles are `rows` × `vectors`."""

    def multiply_block(task: int, a: Any, b: Any, c: Any, add: bool) -> None:
        _, height, width = c.shape
        across, down = width // (LANES * vectors), (height + HEIGHT - 1) // HEIGHT
        matrix, first = task // across // down, task // across % down * HEIGHT
        left, bottom = task % across * LANES * vectors, min(height, first + HEIGHT)
        panel = empty(PANEL)
        for start in range(0, b.shape[1], DEPTH):
            depth = min(DEPTH, b.shape[1] - start)
            _pack(b, matrix, start, depth, left, vectors, panel)
            for top in range(first, bottom, rows):
                if vectors == 4 and a.size + b.size + c.size > CACHED:
                    _prefetch_rows(a, c, matrix, top, start, depth, left)
                    _prefetch_panel(b, matrix, start, left, (top - first) // 4, (bottom - first + 3) // 4)
                tile = zeros(16)
                for k in range(depth):
                    for r in range(rows):
                        factor = broadcast(a, (matrix, min(top + r, bottom - 1), start + k))
                        for v in range(vectors):
                            tile[r * vectors + v] += factor * panel[k * vectors + v]
                for r in range(rows):
                    if top + r < bottom:
                        for v in range(vectors):
                            place, total = (matrix, top + r, left + LANES * v), tile[r * vectors + v]
                            store(c, place, total + load(c, place) if add or start else total)

    multiply_block.__qualname__ = f"multiply_block_{vectors}"  # which the cache goes by
    return parallel_for("f4[:, :, :], f4[:, :, :], f4[:, :, :], boolean")(multiply_block)


_KERNELS = {vectors: _block_kernel(rows, vectors) for rows, vectors in ((4, 4), (8, 2), (8, 1))}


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
    """Write the product of two float32 matrices, or of two stacks of them, to `out`; or add it.

    Autograd does not follow it.
    """
    if KERNEL_PAYS and _fits_kernel(first, second, out):
        a, b, c = (one.numpy()[None] if one.ndim == 2 else one.numpy() for one in (first, second, out))
        matrices, height, width = c.shape
        vectors = gcd(4, width // LANES)
        _KERNELS[vectors](matrices * ceil(height / HEIGHT) * width // (LANES * vectors), a, b, c, add)
    elif add:
        (out.addmm_ if out.ndim == 2 else out.baddbmm_)(first, second)
    else:
        (torch.mm if out.ndim == 2 else torch.bmm)(first, second, out=out)
    return out
