"""The 4×4, stride-2 layers as they are defined, for widths too small to repay Winograd's transforms."""

from math import ceil
from typing import Any

from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import ACCUMULATORS, WEIGHT_ACCUMULATORS, subroutine
from compogen.kernels.epilogue import EPILOGUE, Epilogue, apply_epilogue
from compogen.kernels.parallel import parallel_for
from compogen.kernels.vectors import broadcast, load, prefetch, store, zeros

GROUP = 8
"""The items whose weight gradients are summed in one place."""


@subroutine(forceinline=True)
def _source(position: int, tap: int, down: bool) -> int:
    """The row or column that a tap reads for this one; −1 if it reads none."""
    if down:
        return 2 * position + tap - 1
    return (position + 1 - tap) // 2 if (position + 1 - tap) % 2 == 0 else -1


@parallel_for(f"f4[:, :, :, ::1], f4[:, :, :, ::1], {EPILOGUE}")
def _convolve(task: int, source: Any, weight: Any, maps: Any, bias: Any, activations: Any, sums: Any) -> None:
    """One pixel of several items at a time, since they all meet the border alike."""
    items, size, _, channels = maps.shape
    _, source_size, _, depth = source.shape
    first, down = task * ACCUMULATORS, source_size > size
    for row in range(size):
        for column in range(size):
            for channel in range(0, channels, LANES):
                totals = zeros(ACCUMULATORS)
                for i in range(0 if down else 1 - row % 2, 4, 1 if down else 2):
                    for j in range(0 if down else 1 - column % 2, 4, 1 if down else 2):
                        y, x = _source(row, i, down), _source(column, j, down)
                        if 0 <= y < source_size and 0 <= x < source_size:
                            for k in range(depth):
                                weights = load(weight, (i, j, k, channel))
                                for r in range(ACCUMULATORS):
                                    item = min(first + r, items - 1)
                                    totals[r] += broadcast(source, (item, y, x, k)) * weights
                for r in range(ACCUMULATORS):
                    store(maps, (min(first + r, items - 1), row, column, channel), totals[r])
                    prefetch(maps, (first + r, row + 1, column, channel))
    for item in range(first, min(items, first + ACCUMULATORS)):
        apply_epilogue(item, maps, bias, activations, sums)


@parallel_for("f4[:, :, :, ::1], f4[:, :, :, ::1], f4[:, :, :, :, ::1]")
def _weight_gradient(group: int, fine: Any, coarse: Any, gradients: Any) -> None:
    items, size, _, channels = coarse.shape
    for item in range(group * GROUP, min(items, (group + 1) * GROUP)):
        for tap in range(16):
            i, j = tap // 4, tap % 4
            for channel in range(0, channels, LANES):
                for k in range(0, fine.shape[3], WEIGHT_ACCUMULATORS):
                    totals = zeros(WEIGHT_ACCUMULATORS)
                    for row in range(1 if i == 0 else 0, size - 1 if i == 3 else size):
                        for column in range(1 if j == 0 else 0, size - 1 if j == 3 else size):
                            y, x = 2 * row + i - 1, 2 * column + j - 1
                            values = load(coarse, (item, row, column, channel))
                            for r in range(WEIGHT_ACCUMULATORS):
                                totals[r] += broadcast(fine, (item, y, x, k + r)) * values
                    for r in range(WEIGHT_ACCUMULATORS):
                        place = (group, i, j, k + r, channel)
                        store(gradients, place, load(gradients, place) + totals[r])


class DirectLayer:
    """One layer's three products. Its weight is coarse channel × 4 × 4 × fine channel."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def prepare_fine(self, maps: Tensor) -> Tensor:
        return maps

    prepare_coarse = prepare_fine

    def down(self, fine: Tensor, epilogue: Epilogue) -> None:
        _convolve(
            ceil(len(fine) / ACCUMULATORS), fine, self.weight.permute(1, 2, 3, 0).contiguous(), *epilogue
        )

    def up(self, coarse: Tensor, epilogue: Epilogue) -> None:
        _convolve(
            ceil(len(coarse) / ACCUMULATORS), coarse, self.weight.permute(1, 2, 0, 3).contiguous(), *epilogue
        )

    def weight_gradient(self, fine: Tensor, coarse: Tensor) -> Tensor:
        gradients = fine.new_zeros(ceil(len(fine) / GROUP), 4, 4, fine.shape[3], coarse.shape[3])
        _weight_gradient(len(gradients), fine, coarse, gradients)
        return gradients.sum(dim=0).permute(3, 0, 1, 2)
