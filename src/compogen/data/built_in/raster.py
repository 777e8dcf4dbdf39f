"""dSprites' geometry, and a rasteriser that reproduces its published images.

A row of 64 pixels is one 64-bit word, with column c in bit c.
"""

import itertools
from collections.abc import Sequence

import numpy as np

SIDE = 64
SUBPIXELS = 256
RADIUS = 9.6
SHAPES = ("square", "ellipse", "heart")


def outline(shape: int, scale: int, orientation: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of a sprite's vertices about its centre, for its factor indices."""
    if SHAPES[shape] == "square":
        u, v = RADIUS * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    elif SHAPES[shape] == "ellipse":
        t = 2 * np.pi * np.arange(100) / 100
        u, v = RADIUS * 1.33 * np.cos(t), RADIUS / 1.33 * np.sin(t)
    else:
        t = 2 * np.pi * np.arange(150) / 150
        u = RADIUS * np.sin(t) ** 3
        v = -1.44 - 19.2 / 29 * (13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t))
    size, angle = 0.5 + 0.1 * scale, 2 * np.pi * orientation / 39
    return size * (u * np.cos(angle) + v * np.sin(angle)), size * (v * np.cos(angle) - u * np.sin(angle))


def render(scales: Sequence[int], orientations: Sequence[int], positions: Sequence[int]) -> np.ndarray:
    """Every shape × scale × orientation × x × y, the last fastest, as N×64 words."""
    centres = 16 + 32 * np.array(positions) / 31
    poses = list(itertools.product(range(len(SHAPES)), scales, orientations))
    rows = np.zeros((len(poses), len(centres), len(centres) * SIDE), "<u8")
    for pose, block in zip(poses, rows, strict=True):
        x, y = (np.rint((centres[:, None] + offsets) * SUBPIXELS) for offsets in outline(*pose))
        _fill(block, x, y)
    return rows.reshape(-1, SIDE)


def _fill(block: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Fill one polygon at every position by the even-odd rule; `x` and `y` are position × vertex.

    Which edges cross which rows depends on y alone, so it is worked out once for all x. Each crossing
    then flips every pixel from there to the row's end, which is one XOR.
    """
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    heights = (np.arange(SIDE) + 0.5) * SUBPIXELS
    low, high = np.minimum(y, next_y)[:, None], np.maximum(y, next_y)[:, None]
    position, row, edge = np.nonzero((low < heights[:, None]) & (heights[:, None] <= high))
    # Vertices are whole numbers and the division comes last, so a crossing on a pixel's centre is exact.
    travelled = (next_x - x)[:, edge] * (heights[row] - y[position, edge]) / (next_y - y)[position, edge]
    first_flipped = np.ceil((x[:, edge] + travelled) / SUBPIXELS - 0.5).astype(np.uint64)
    crossed, starts = np.unique(position * SIDE + row, return_index=True)
    block[:, crossed] = np.bitwise_xor.reduceat(~np.uint64(0) << first_flipped, starts, axis=1)
