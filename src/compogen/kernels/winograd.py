"""The 4×4, stride-2 layers by Winograd's minimal filtering, with 2.56 times fewer multiplications.

Split the fine side's pixels by the parity of row and column into four phases, and the layer is a 2×2
convolution of stride 1 over four times the channels. F(4×4, 2×2) gets a 4×4 tile of that from 25
products and not 64 (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016):

    coarse tile = Aᵀ [ Σ over channels and phases of (G w Gᵀ) ⊙ (Bᵀ fine tile B) ] A

The sum is one matrix product for each of the 25 points. The transposed convolution and both layers'
gradients are the same three factors, contracted in another order.
"""

from typing import Any

import numpy as np
from torch import Tensor

from compogen.kernels import LANES
from compogen.kernels.compiling import subroutine
from compogen.kernels.epilogue import EPILOGUE, Epilogue, apply_epilogue
from compogen.kernels.parallel import parallel_for
from compogen.kernels.products import multiply
from compogen.kernels.vectors import both_sides, full, load, prefetch, store, zeros

POINTS = 25

# Three tilings cut maps into squares. Each has its tile's side, its phases along one axis, and its padding.
FINE, COARSE, WEIGHTS = range(3)
SIDE, PHASES, PADDING = (5, 4, 2), (2, 1, 2), (1, 0, 0)
MATRICES: tuple[list[list[float]], ...] = (  # Bᵀ, A and G, for the points 0, 1, −1, 2 and ∞
    [[2, -1, -2, 1, 0], [0, 2, 1, -1, 0], [0, -2, 3, -1, 0], [0, -1, 0, 1, 0], [0, 2, -1, -2, 1]],
    [[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [0, 0, 0, 1]],
    [[1 / 2, 0], [1 / 2, 1 / 2], [1 / 6, -1 / 6], [1 / 6, 1 / 3], [0, 1]],
)
# Padded with zeros, so that one kernel with 5×5 tiles serves all three.
_SQUARE = [np.pad(matrix, [(0, 0), (0, 5 - len(matrix[0]))]).tolist() for matrix in MATRICES]
_from_fine, _from_coarse, _from_weights = map(both_sides, _SQUARE)
_to_fine, _to_coarse, _to_weights = (both_sides(np.transpose(matrix).tolist()) for matrix in _SQUARE)


@subroutine(forceinline=True)
def _corner(tiling: int, size: int, tile: int, phase: int) -> tuple[int, int]:
    """The row and column of a tile's first pixel of one phase."""
    step = 4 * PHASES[tiling]
    down, across = divmod(tile, max(1, size // step))
    return down * step + phase // 2 - PADDING[tiling], across * step + phase % 2 - PADDING[tiling]


@parallel_for("f4[:, :, :, ::1], intp, f4[:, :, ::1]")
def _transform(item: int, maps: Any, tiling: int, tiles: Any) -> None:
    items, size, _, channels = maps.shape
    per_item, side, phases = len(tiles) // items, SIDE[tiling], PHASES[tiling]
    for index in range(item * per_item, (item + 1) * per_item):
        for phase in range(phases * phases):
            top, left = _corner(tiling, size, index % per_item, phase)
            for channel in range(0, channels, LANES):
                tile = zeros(POINTS)
                for i in range(5):
                    for j in range(5):
                        row, column = top + i * phases, left + j * phases
                        if max(i, j) < side and 0 <= row < size and 0 <= column < size:
                            tile[5 * i + j] = load(maps, (item, row, column, channel))
                            prefetch(maps, (item + 1, row, column, channel))
                if tiling == FINE:
                    _from_fine(tile)
                elif tiling == COARSE:
                    _from_coarse(tile)
                else:
                    _from_weights(tile)
                for point in range(POINTS):
                    store(tiles, (index, point, phase * channels + channel), tile[point])
                    prefetch(tiles, (index + 1, point, phase * channels + channel))


@parallel_for(f"f4[:, :, ::1], intp, {EPILOGUE}")
def _transform_back(
    item: int, tiles: Any, tiling: int, maps: Any, bias: Any, activations: Any, sums: Any
) -> None:
    """The transpose of `_transform`. Where tiles overlap they add up."""
    items, size, _, channels = maps.shape
    per_item, side, phases = len(tiles) // items, SIDE[tiling], PHASES[tiling]
    for row in range(size):
        for column in range(size):
            for channel in range(0, channels, LANES):
                store(maps, (item, row, column, channel), full(0))
    for index in range(item * per_item, (item + 1) * per_item):
        for phase in range(phases * phases):
            top, left = _corner(tiling, size, index % per_item, phase)
            for channel in range(0, channels, LANES):
                tile = zeros(POINTS)
                for point in range(POINTS):
                    tile[point] = load(tiles, (index, point, phase * channels + channel))
                    prefetch(tiles, (index + 1, point, phase * channels + channel))
                if tiling == FINE:
                    _to_fine(tile)
                elif tiling == COARSE:
                    _to_coarse(tile)
                else:
                    _to_weights(tile)
                for i in range(5):
                    for j in range(5):
                        row, column = top + i * phases, left + j * phases
                        if max(i, j) < side and 0 <= row < size and 0 <= column < size:
                            pixel = (item, row, column, channel)
                            store(maps, pixel, load(maps, pixel) + tile[5 * i + j])
                            prefetch(maps, (item + 1, row, column, channel))
                            if len(activations):
                                prefetch(activations, pixel)
    apply_epilogue(item, maps, bias, activations, sums)


def _to_points(maps: Tensor, tiling: int) -> Tensor:
    """Item × row × column × channel, to point × tile × (phase, channel)."""
    items, size, _, channels = maps.shape
    per_item = max(1, size // (4 * PHASES[tiling])) ** 2
    tiles = maps.new_empty(items * per_item, POINTS, PHASES[tiling] ** 2 * channels)
    _transform(items, maps, tiling, tiles)
    return tiles.transpose(0, 1)


def _multiply_points(first: Tensor, second: Tensor, tiling: int, epilogue: Epilogue) -> None:
    """Multiply two factors point by point, and turn the product's tiles into `epilogue.maps`."""
    tiles = first.new_empty(first.shape[1], POINTS, second.shape[2])
    multiply(first, second, tiles.transpose(0, 1))
    _transform_back(len(epilogue.maps), tiles, tiling, *epilogue)


class WinogradLayer:
    """One layer's three products. Its weight is coarse channel × 4 × 4 × fine channel."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.points = _to_points(weight, WEIGHTS)

    def prepare_fine(self, maps: Tensor) -> Tensor:
        return _to_points(maps, FINE)

    def prepare_coarse(self, maps: Tensor) -> Tensor:
        return _to_points(maps, COARSE)

    def down(self, fine: Tensor, epilogue: Epilogue) -> None:
        _multiply_points(fine, self.points.mT, COARSE, epilogue)

    def up(self, coarse: Tensor, epilogue: Epilogue) -> None:
        _multiply_points(coarse, self.points, FINE, epilogue)

    def weight_gradient(self, fine: Tensor, coarse: Tensor) -> Tensor:
        epilogue = Epilogue(fine.new_empty(self.weight.shape))
        _multiply_points(coarse.mT, fine, WEIGHTS, epilogue)
        return epilogue.maps
