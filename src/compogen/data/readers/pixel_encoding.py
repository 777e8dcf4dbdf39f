"""How an array spells its images (the order of its axes, the value of white), and the way to uint8."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from compogen.data.pixels import MAX_PIXELS, Images, ImageShape, hash_each, without_alpha
from compogen.errors import InputError
from compogen.formats.arrays import chunks

MAX_CHANNELS = 4
ROUNDING = 1e-3
"""How far past black or white, as a share of white, a resized or rescaled image may stray."""


@dataclass(frozen=True)
class PixelEncoding:
    shape: ImageShape
    """Of one image, once it is decoded."""
    channels_first: bool
    white: int

    @classmethod
    def detect(
        cls, shape: tuple[int, ...], dtype: np.dtype, blocks: Iterable[np.ndarray], where: str
    ) -> Self:
        """Judge from the whole array, since one dark image would mislead."""
        image_shape, channels_first = image_layout(shape, where)
        if dtype.kind not in "buif":
            raise InputError(f"{where}: the images should be numbers, not {dtype}")
        return cls(image_shape, channels_first, 1 if dtype.kind == "b" else _white(dtype, blocks, where))

    def decode(self, block: np.ndarray) -> np.ndarray:
        if block.ndim == 3:
            block = block[..., None]
        elif self.channels_first:
            block = np.moveaxis(block, 1, -1)
        if block.dtype.kind == "f" or self.white > 255:
            block = np.rint(block.astype(np.float32) * np.float32(255 / self.white)).clip(0, 255)
        elif self.white == 1:
            block = block.astype(np.uint8) * np.uint8(255)
        return np.ascontiguousarray(without_alpha(block.astype(np.uint8, copy=False)))


def image_layout(shape: tuple[int, ...], where: str) -> tuple[ImageShape, bool]:
    """One image's shape without alpha, and whether the channels come first.

    >>> image_layout((10, 4, 32, 48), "images")
    ((32, 48, 3), True)
    """
    sides = (*shape[1:], 1) if len(shape) == 3 else shape[1:]
    channels_first = len(sides) == 3 and sides[2] > MAX_CHANNELS
    if len(sides) != 3 or 0 in shape or (channels_first and sides[0] > MAX_CHANNELS):
        found = "×".join(map(str, shape)) or "one value"
        raise InputError(
            f"{where}: the images should be N×H×W, N×H×W×C or N×C×H×W with 1 to 4 channels, not {found}"
        )
    height, width, channels = (*sides[1:], sides[0]) if channels_first else sides
    if height * width > MAX_PIXELS:
        raise InputError(f"{where}: its images are {height}×{width}, over the limit of {MAX_PIXELS:,} pixels")
    return (height, width, 1 if channels < 3 else 3), channels_first


def _white(dtype: np.dtype, blocks: Iterable[np.ndarray], where: str) -> int:
    lowest, highest, done = 0.0, 0.0, 0
    for block in blocks:
        low, high = float(block.min()), float(block.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            item = done + int(np.argmin(np.isfinite(block).reshape(len(block), -1).all(axis=1)))
            raise InputError(f"{where}: image {item} (counted from 0) has a NaN or infinite pixel")
        lowest, highest, done = min(lowest, low), max(highest, high), done + len(block)
        if dtype == np.uint8 and highest > 1:
            return 255
    if dtype.kind == "f":
        # Standardised images reach 2 or 3, and read against 255 they would be all but black.
        ranges = {1: 0, 255: 16}
    else:
        ranges = {1: 0, 255: 0, 65535: 0} if dtype.itemsize == 2 else {1: 0, 255: 0}
    for white, dimmest in ranges.items():
        slack = ROUNDING * white * (dtype.kind == "f")
        if -slack <= lowest and dimmest <= highest <= white + slack:
            return white
    raise InputError(
        f"{where}: its pixels run from {lowest:g} to {highest:g}; "
        "give them from 0 to 1 or from 0 to 255, with no normalisation"
    )


class ArrayImages(Images):
    """Images in an array, which is never copied whole."""

    def __init__(self, array: np.ndarray, where: str) -> None:
        image_layout(array.shape, where)
        self._array = array
        self._chunks = list(chunks(len(array), array[0].nbytes))
        blocks = (array[rows] for rows in self._chunks)
        self._encoding = PixelEncoding.detect(array.shape, array.dtype, blocks, where)
        self.shape = self._encoding.shape

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.concatenate([hash_each(self._encoding.decode(self._array[rows])) for rows in self._chunks])

    def read(self, items: np.ndarray) -> np.ndarray:
        return self._encoding.decode(self._array[items])
