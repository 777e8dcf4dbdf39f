"""`two-shapes`: a square and a cross, each with its own colour and place, to test binding.

Both range over the same colours and places and have the same area, so only its form says which colour is whose.
The cross lies over the square and never hides its corners, so every image is different.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from compogen.data.built_in.colour_sprites import COLOURS
from compogen.data.dataset import full_grid
from compogen.data.declaration import Outline
from compogen.data.factor import Column, Factor
from compogen.data.objects import Answer, Objects, ObjectTable
from compogen.data.pixels import Images

SIDE = 64
CENTRES = np.arange(11, 54, 6)
SQUARE, ARM_LENGTH, ARM_WIDTH = 12, 20, 4
SHAPES, ATTRIBUTES = ("square", "cross"), ("colour", "x", "y")
FACTORS = tuple(
    factor
    for shape in SHAPES
    for factor in (
        Factor(f"{shape}_colour", tuple(COLOURS), categorical=True),
        Factor.ordered(f"{shape}_x", len(CENTRES)),
        Factor.ordered(f"{shape}_y", len(CENTRES)),
    )
)


def _rectangles(width: int, height: int) -> np.ndarray:
    """A mask for each place, indexed by x, y, row and column."""
    offsets = np.abs(np.arange(SIDE) + 0.5 - CENTRES[:, None])
    return (offsets < width / 2)[:, None, None, :] & (offsets < height / 2)[None, :, :, None]


def _object_table() -> ObjectTable:
    items, shapes = np.divmod(np.arange(len(SHAPES) * OUTLINE.n_items), len(SHAPES))
    indices = full_grid(FACTORS).reshape(len(items), -1).T
    attributes = (Column(replace(FACTORS[k], name=name), indices[k]) for k, name in enumerate(ATTRIBUTES))
    return ObjectTable(items, (Column(Factor("shape", SHAPES, categorical=True), shapes), *attributes))


class TwoShapes(Images):
    shape = (SIDE, SIDE, 3)
    # Run ids rest on this name: any change to the pixels needs a new one.
    digest = "two-shapes-v1"

    def __init__(self) -> None:
        self._squares = _rectangles(SQUARE, SQUARE).view(np.uint8)
        self._crosses = (_rectangles(ARM_LENGTH, ARM_WIDTH) | _rectangles(ARM_WIDTH, ARM_LENGTH)).view(
            np.uint8
        )
        self._palette = np.array([(0, 0, 0), *COLOURS.values()], np.uint8)

    def read(self, items: np.ndarray) -> np.ndarray:
        indices = np.array(np.unravel_index(items, [factor.size for factor in FACTORS]), np.uint8)
        square_colour, square_x, square_y, cross_colour, cross_x, cross_y = indices
        square = self._squares[square_x, square_y] * (1 + square_colour[:, None, None])
        cross = self._crosses[cross_x, cross_y] * (1 + cross_colour[:, None, None])
        return self._palette.take(square * (cross == 0) + cross, axis=0)

    def masks(self, items: np.ndarray) -> np.ndarray:
        _, square_x, square_y, _, cross_x, cross_y = np.unravel_index(
            items, [factor.size for factor in FACTORS]
        )
        return np.maximum(self._squares[square_x, square_y], 2 * self._crosses[cross_x, cross_y])

    @property
    def objects(self) -> Objects:
        answers = {
            f"{shape}_{column}": Answer(role, column)
            for role, shape in enumerate(SHAPES)
            for column in ATTRIBUTES
        }
        return Objects(_object_table, self.masks, tuple({"shape": shape} for shape in SHAPES), answers)

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.arange(OUTLINE.n_items, dtype="<u8")


OUTLINE = Outline(
    factors=FACTORS,
    image_shape=TwoShapes.shape,
    licence="MIT",
    credit="Drawn by compogen",
    render=TwoShapes,
)
