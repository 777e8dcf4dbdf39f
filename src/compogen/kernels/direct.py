"""The 4×4, stride-2 layers as they are defined, for widths too small to repay Winograd's transforms."""

from typing import Any

from numba import prange
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import RUN, kernel, part, signed
from compogen.kernels.ending import ENDING, Ending, end_item
from compogen.kernels.vectors import load, prefetch, spread, store, zeros

GROUP = 8
"""The items whose weight gradients are summed in one place."""
TWO_RUNS = 2 * RUN


@part(forceinline=True)
def _source(position: int, tap: int, down: bool) -> int:
    """The row or column that a tap reads for this one; −1 if it reads none."""
    if down:
        return 2 * position + tap - 1
    return (position + 1 - tap) // 2 if (position + 1 - tap) % 2 == 0 else -1


@part
def _convolve_run(source: Any, weight: Any, first: int, maps: Any) -> None:
    """One pixel of several items at a time, since they all meet the border alike."""
    items, size, _, channels = maps.shape
    _, source_size, _, depth = source.shape
    down = source_size > size
    for row in range(size):
        for column in range(size):
            for channel in range(0, channels, LANES):
                totals = zeros(RUN)
                for i in range(0 if down else 1 - row % 2, 4, 1 if down else 2):
                    for j in range(0 if down else 1 - column % 2, 4, 1 if down else 2):
                        y, x = _source(row, i, down), _source(column, j, down)
                        if 0 <= y < source_size and 0 <= x < source_size:
                            for k in range(depth):
                                weights = load(weight, (i, j, k, channel))
                                for r in range(RUN):
                                    totals[r] += (
                                        spread(source, (min(first + r, items - 1), y, x, k)) * weights
                                    )
                for r in range(RUN):
                    store(maps, (min(first + r, items - 1), row, column, channel), totals[r])
                    prefetch(maps, (first + r, row + 1, column, channel))


@part
def _weigh_item(fine: Any, coarse: Any, gradient: Any) -> None:
    size, _, channels = coarse.shape
    for i in range(4):
        for j in range(4):
            for channel in range(0, channels, LANES):
                for k in range(0, fine.shape[2], TWO_RUNS):
                    totals = zeros(TWO_RUNS)
                    for row in range(1 if i == 0 else 0, size - 1 if i == 3 else size):
                        for column in range(1 if j == 0 else 0, size - 1 if j == 3 else size):
                            values = load(coarse, (row, column, channel))
                            for r in range(TWO_RUNS):
                                totals[r] += (
                                    spread(fine, (2 * row + i - 1, 2 * column + j - 1, k + r)) * values
                                )
                    for r in range(TWO_RUNS):
                        place = (i, j, k + r, channel)
                        store(gradient, place, load(gradient, place) + totals[r])


@kernel(f"f4[:, :, :, ::1], f4[:, :, :, ::1], {ENDING}")
def _convolve(source: Any, weight: Any, maps: Any, mode: int, bias: Any, gate: Any, sums: Any) -> None:
    for run in prange((len(maps) + RUN - 1) // RUN):
        first = signed(run) * RUN
        _convolve_run(source, weight, first, maps)
        for item in range(first, min(len(maps), first + RUN)):
            end_item(maps, item, mode, bias, gate, sums)


@kernel("f4[:, :, :, ::1], f4[:, :, :, ::1], f4[:, :, :, :, ::1]")
def _weigh(fine: Any, coarse: Any, gradients: Any) -> None:
    for group in prange(len(gradients)):
        first = signed(group) * GROUP
        for item in range(first, min(len(fine), first + GROUP)):
            _weigh_item(fine[item], coarse[item], gradients[group])


class DirectLayer:
    """One layer's three products. Its weight is coarse channel × 4 × 4 × fine channel."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def prepare_fine(self, maps: Tensor) -> Tensor:
        return maps

    def prepare_coarse(self, maps: Tensor) -> Tensor:
        return maps

    def down(self, fine: Tensor, ending: Ending) -> None:
        _convolve(fine, self.weight.permute(1, 2, 3, 0).contiguous(), *ending)

    def up(self, coarse: Tensor, ending: Ending) -> None:
        _convolve(coarse, self.weight.permute(1, 2, 0, 3).contiguous(), *ending)

    def weight_gradient(self, fine: Tensor, coarse: Tensor) -> Tensor:
        gradients = fine.new_zeros(-(-len(fine) // GROUP), 4, 4, fine.shape[3], coarse.shape[3])
        _weigh(fine, coarse, gradients)
        return gradients.sum(dim=0).permute(3, 0, 1, 2)
