"""Matrix products.

PyTorch multiplies float32 matrices with MKL, which runs at half the rate of an AMD CPU that has AVX-512.
There a kernel takes its place; everywhere else the library stays.

The kernel has the usual shape (Goto and van de Geijn, 2008). A *panel* of the second factor is copied to
the first-level cache, and a *band* of the first factor's rows passes it, a *tile* of sums at a time.
"""

from typing import Any

import torch
from numba import prange
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import CPU_FEATURES, kernel, part, signed
from compogen.kernels.vectors import empty, load, prefetch, spread, store, transpose, zeros

KERNEL_PAYS = (
    torch.backends.mkl.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and CPU_FEATURES.get("sse4a", False)  # only AMD's have it
)
BAND = 256
DEPTH = 128
PANEL = 4 * DEPTH
"""In vectors: a panel is `DEPTH` rows of four at most."""
CACHED = 1_100_000
"""Up to this many floats, a product's matrices are near enough that looking ahead costs more than it saves."""


@part
def _fill(panel: Any, vectors: int, second: Any, matrix: int, start: int, count: int, left: int) -> None:
    if second.strides[2] == second.itemsize:
        for k in range(count):
            for v in range(vectors):
                panel[k * vectors + v] = load(second, (matrix, start + k, left + LANES * v))
        return
    for v in range(vectors):
        for k in range(0, count, LANES):
            square = empty(LANES)
            for lane in range(LANES):
                square[lane] = load(second, (matrix, start + k, left + LANES * v + lane))
            transpose(square)
            for lane in range(LANES):
                panel[(k + lane) * vectors + v] = square[lane]


@part(forceinline=True)
def _look_ahead(first: Any, second: Any, out: Any, matrix: int, top: int, start: int, left: int) -> None:
    """Ask memory for what the next 4 × 4 tiles need. The CPU cannot guess addresses that lie so far apart."""
    _, height, depth = first.shape
    stop = min(depth, start + DEPTH)
    for row in range(top + 8, top + 12):
        for v in range(4):
            prefetch(out, (matrix, row, left + LANES * v))
        if first.strides[2] == first.itemsize:
            for k in range(start, stop, LANES):
                prefetch(first, (matrix, row, k))
    if first.strides[2] != first.itemsize and top % LANES == 0:
        for k in range(start, stop):
            prefetch(first, (matrix, top + LANES, k))

    # Each tile also asks for its share of the next panel.
    if stop < depth:
        start = stop
    elif left + 4 * LANES < out.shape[2]:
        start, left = 0, left + 4 * LANES
    else:
        matrix, start, left = matrix + 1, 0, 0
    share = 4 * PANEL // min(BAND, height) + 1
    done = top % BAND // 4 * share
    for line in range(done, min(done + share, 4 * min(DEPTH, depth))):
        if second.strides[2] == second.itemsize:
            prefetch(second, (matrix, start + line // 4, left + line % 4 * LANES))
        else:
            prefetch(second, (matrix, start + line // (4 * LANES) * LANES, left + line % (4 * LANES)))


def _tiled(rows: int, vectors: int) -> Any:
    """A function that makes one strip of a band, in tiles of `rows` × `vectors` sums held in registers."""

    @part
    def make_strip(first: Any, second: Any, out: Any, add: bool, matrix: int, band: int, left: int) -> None:
        _, height, depth = first.shape
        bottom, panel = min(height, band + BAND), empty(PANEL)
        for start in range(0, depth, DEPTH):
            count = min(DEPTH, depth - start)
            _fill(panel, vectors, second, matrix, start, count, left)
            for top in range(band, bottom, rows):
                if vectors == 4 and first.size + second.size + out.size > CACHED:
                    _look_ahead(first, second, out, matrix, top, start, left)
                sums = zeros(16)
                for k in range(count):
                    for r in range(rows):
                        factor = spread(first, (matrix, min(top + r, bottom - 1), start + k))
                        for v in range(vectors):
                            sums[r * vectors + v] += factor * panel[k * vectors + v]
                for r in range(rows):
                    if top + r < bottom:
                        for v in range(vectors):
                            place, total = (matrix, top + r, left + LANES * v), sums[r * vectors + v]
                            store(out, place, total + load(out, place) if add or start else total)

    return make_strip


_strip_of_four, _strip_of_two, _strip_of_one = _tiled(4, 4), _tiled(8, 2), _tiled(8, 1)


@kernel("f4[:, :, :], f4[:, :, :], f4[:, :, :], boolean")
def _multiply(first: Any, second: Any, out: Any, add: bool) -> None:
    matrices, height, width = out.shape
    strip = LANES * (4 if width % (4 * LANES) == 0 else 2 if width % (2 * LANES) == 0 else 1)
    strips, bands = width // strip, (height + BAND - 1) // BAND
    for turn in prange(matrices * bands * strips):
        task = signed(turn)
        matrix, band, left = task // strips // bands, task // strips % bands * BAND, task % strips * strip
        if strip == 4 * LANES:
            _strip_of_four(first, second, out, add, matrix, band, left)
        elif strip == 2 * LANES:
            _strip_of_two(first, second, out, add, matrix, band, left)
        else:
            _strip_of_one(first, second, out, add, matrix, band, left)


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
        stacks = [factor.numpy() for factor in (first, second, out)]
        _multiply(*([stack[None] for stack in stacks] if out.ndim == 2 else stacks), add)
    elif add:
        (out.addmm_ if out.ndim == 2 else out.baddbmm_)(first, second)
    else:
        (torch.mm if out.ndim == 2 else torch.bmm)(first, second, out=out)
    return out
