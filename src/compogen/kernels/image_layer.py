"""The two layers that touch the image. Libraries vectorise over its channels, and it has one or three."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import ACCUMULATORS, WEIGHT_ACCUMULATORS
from compogen.kernels.epilogue import EPILOGUE, Epilogue, apply_epilogue
from compogen.kernels.parallel import parallel_for
from compogen.kernels.vectors import broadcast, load, prefetch, store, zeros

TAPS = 16


@parallel_for(f"f4[:, :, :, ::1], f4[:, :, ::1], {EPILOGUE}")
def _down(item: int, images: Any, weight: Any, maps: Any, bias: Any, activations: Any, sums: Any) -> None:
    _, size, _, channels = maps.shape
    for row in range(size):
        for column in range(0, size, ACCUMULATORS):
            for channel in range(0, channels, LANES):
                totals = zeros(ACCUMULATORS)
                for colour in range(images.shape[1]):
                    for i in range(4):
                        for j in range(4):
                            weights = load(weight, (colour, 4 * i + j, channel))
                            for k in range(ACCUMULATORS):
                                pixel = broadcast(images, (item, colour, 2 * row + i, 2 * (column + k) + j))
                                totals[k] += pixel * weights
                for k in range(ACCUMULATORS):
                    store(maps, (item, row, column + k, channel), totals[k])
                    prefetch(maps, (item + 1, row, column + k, channel))
    apply_epilogue(item, maps, bias, activations, sums)


@parallel_for("f4[:, :, :, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, :, :, ::1]")
def _up(item: int, maps: Any, weight: Any, patches: Any, images: Any) -> None:
    """Here a vector holds the 4×4 patch that one coarse pixel adds to the image."""
    _, size, _, channels = maps.shape
    for colour in range(images.shape[1]):
        for row in range(size):
            for column in range(0, size, ACCUMULATORS):
                totals = zeros(ACCUMULATORS)
                for channel in range(channels):
                    taps = load(weight, (colour, channel, 0))
                    for k in range(ACCUMULATORS):
                        totals[k] += broadcast(maps, (item, row, column + k, channel)) * taps
                for k in range(ACCUMULATORS):
                    store(patches, (item, column + k, 0), totals[k])
            for i in range(4):
                line = images[item, colour, 2 * row + i]
                for half in (0, 2):
                    for column in range(size):
                        line[2 * column + half] += patches[item, column, 4 * i + half]
                        line[2 * column + half + 1] += patches[item, column, 4 * i + half + 1]


@parallel_for("f4[:, :, :, ::1], f4[:, :, :, ::1], f4[:, :, :, ::1]")
def _weight_gradient(item: int, images: Any, maps: Any, gradients: Any) -> None:
    _, size, _, channels = maps.shape
    for colour in range(images.shape[1]):
        for channel in range(0, channels, LANES):
            for top in range(0, 4, WEIGHT_ACCUMULATORS // 4):
                totals = zeros(WEIGHT_ACCUMULATORS)
                for row in range(size):
                    for column in range(size):
                        values = load(maps, (item, row, column, channel))
                        prefetch(maps, (item + 1, row, column, channel))
                        for tap in range(WEIGHT_ACCUMULATORS):
                            y, x = 2 * row + top + tap // 4, 2 * column + tap % 4
                            totals[tap] += broadcast(images, (item, colour, y, x)) * values
                for tap in range(WEIGHT_ACCUMULATORS):
                    store(gradients, (item, colour, 4 * top + tap, channel), totals[tap])


class ImageLayer:
    """One layer's three products. Its weight is channel × 4 × 4 × colour, and images have colour first."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def prepare_fine(self, images: Tensor) -> Tensor:
        return F.pad(images, (1, 1, 1, 1)).contiguous()

    def down(self, fine: Tensor, epilogue: Epilogue) -> None:
        _down(len(fine), fine, self.weight.flatten(1, 2).permute(2, 1, 0).contiguous(), *epilogue)

    def to_images(self, coarse: Tensor) -> Tensor:
        side = 2 * coarse.shape[1] + 2
        padded = coarse.new_zeros(len(coarse), self.weight.shape[3], side, side)
        row_of_patches = coarse.new_empty(len(coarse), coarse.shape[2], TAPS)
        weight = self.weight.flatten(1, 2).permute(2, 0, 1).contiguous()
        _up(len(coarse), coarse, weight, row_of_patches, padded)
        return padded[:, :, 1:-1, 1:-1]

    def weight_gradient(self, fine: Tensor, coarse: Tensor) -> Tensor:
        # One gradient for each item, summed afterwards, so that threads never add into the same place.
        gradients = fine.new_empty(len(fine), fine.shape[1], TAPS, coarse.shape[3])
        _weight_gradient(len(fine), fine, coarse, gradients)
        return gradients.sum(dim=0).permute(2, 1, 0).unflatten(1, (4, 4))
