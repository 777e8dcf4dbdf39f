"""The two layers that touch the image. Libraries vectorise over its channels, and it has one or three."""

from typing import Any

import torch.nn.functional as F
from numba import prange
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import RUN, kernel, part
from compogen.kernels.ending import ENDING, Ending, end_item
from compogen.kernels.vectors import load, prefetch, spread, store, zeros

TAPS = 16


@part
def _down_item(image: Any, weight: Any, maps: Any) -> None:
    size, _, channels = maps.shape
    for row in range(size):
        for column in range(0, size, RUN):
            for channel in range(0, channels, LANES):
                totals = zeros(RUN)
                for colour in range(len(image)):
                    for i in range(4):
                        for j in range(4):
                            weights = load(weight, (colour, 4 * i + j, channel))
                            for k in range(RUN):
                                pixel = spread(image, (colour, 2 * row + i, 2 * (column + k) + j))
                                totals[k] += pixel * weights
                for k in range(RUN):
                    store(maps, (row, column + k, channel), totals[k])
                    prefetch(maps, (size + row, column + k, channel))  # the next item's


@part
def _up_item(maps: Any, weight: Any, patches: Any, image: Any) -> None:
    """Here a vector holds the 4×4 patch that one coarse pixel adds to the image."""
    size, _, channels = maps.shape
    for colour in range(len(image)):
        for row in range(size):
            for column in range(0, size, RUN):
                totals = zeros(RUN)
                for channel in range(channels):
                    taps = load(weight, (colour, channel, 0))
                    for k in range(RUN):
                        totals[k] += spread(maps, (row, column + k, channel)) * taps
                for k in range(RUN):
                    store(patches, (column + k, 0), totals[k])
            for i in range(4):
                line = image[colour, 2 * row + i]
                for half in (0, 2):
                    for column in range(size):
                        line[2 * column + half] += patches[column, 4 * i + half]
                        line[2 * column + half + 1] += patches[column, 4 * i + half + 1]


@part
def _weigh_item(image: Any, maps: Any, gradient: Any) -> None:
    size, _, channels = maps.shape
    for colour in range(len(image)):
        for channel in range(0, channels, LANES):
            totals = zeros(TAPS)
            for row in range(size):
                for column in range(size):
                    values = load(maps, (row, column, channel))
                    prefetch(maps, (size + row, column, channel))  # the next item's
                    for tap in range(TAPS):
                        pixel = spread(image, (colour, 2 * row + tap // 4, 2 * column + tap % 4))
                        totals[tap] += pixel * values
            for tap in range(TAPS):
                store(gradient, (colour, tap, channel), totals[tap])


@kernel(f"f4[:, :, :, ::1], f4[:, :, ::1], {ENDING}")
def _down(images: Any, weight: Any, maps: Any, mode: int, bias: Any, gate: Any, sums: Any) -> None:
    for item in prange(len(images)):
        _down_item(images[item], weight, maps[item])
        end_item(maps, item, mode, bias, gate, sums)


@kernel("f4[:, :, :, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, :, :, ::1]")
def _up(maps: Any, weight: Any, patches: Any, images: Any) -> None:
    for item in prange(len(images)):
        _up_item(maps[item], weight, patches[item], images[item])


@kernel("f4[:, :, :, ::1], f4[:, :, :, ::1], f4[:, :, :, ::1]")
def _weigh(images: Any, maps: Any, gradients: Any) -> None:
    for item in prange(len(images)):
        _weigh_item(images[item], maps[item], gradients[item])


class EdgeLayer:
    """One layer's three products. Its weight is channel × 4 × 4 × colour, and images have colour first."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def prepare_fine(self, images: Tensor) -> Tensor:
        return F.pad(images, (1, 1, 1, 1)).contiguous()

    def prepare_coarse(self, maps: Tensor) -> Tensor:
        return maps

    def down(self, fine: Tensor, ending: Ending) -> None:
        _down(fine, self.weight.flatten(1, 2).permute(2, 1, 0).contiguous(), *ending)

    def to_images(self, coarse: Tensor) -> Tensor:
        side = 2 * coarse.shape[1] + 2
        padded = coarse.new_zeros(len(coarse), self.weight.shape[3], side, side)
        row_of_patches = coarse.new_empty(len(coarse), coarse.shape[2], TAPS)
        _up(coarse, self.weight.flatten(1, 2).permute(2, 0, 1).contiguous(), row_of_patches, padded)
        return padded[:, :, 1:-1, 1:-1]

    def weight_gradient(self, fine: Tensor, coarse: Tensor) -> Tensor:
        # One gradient for each item, summed afterwards, so that threads never add into the same place.
        gradients = fine.new_empty(len(fine), fine.shape[1], TAPS, coarse.shape[3])
        _weigh(fine, coarse, gradients)
        return gradients.sum(dim=0).permute(2, 1, 0).unflatten(1, (4, 4))
