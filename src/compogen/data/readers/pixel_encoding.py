"""Converting an array of images to uint8 N×H×W×C, whatever its order of axes and its value of white."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from compogen.data.pixels import MAX_PIXELS, Images, ImageShape, hash_each
from compogen.data.readers.transparency import Background, hidden_shares, without_alpha
from compogen.errors import InputError
from compogen.formats.arrays import chunks

MAX_CHANNELS = 4
ROUNDING = 1e-3
"""How far past black or white, as a share of white, a resized or rescaled image may stray."""


def decoded_shape(shape: tuple[int, ...], where: str) -> ImageShape:
    """The height, width and channels of one image of such an array, without its alpha channel.

    >>> decoded_shape((10, 4, 32, 48), "images")
    (32, 48, 3)
    """
    sides = _channels_last(np.broadcast_to(0, shape)).shape[1:]
    if len(sides) != 3 or 0 in shape or sides[2] > MAX_CHANNELS:
        found = "×".join(map(str, shape)) or "one value"
        raise InputError(
            f"{where}: the images should be N×H×W, N×H×W×C or N×C×H×W with 1 to 4 channels, not {found}"
        )
    height, width, channels = sides
    if height * width > MAX_PIXELS:
        raise InputError(f"{where}: its images are {height}×{width}, over the limit of {MAX_PIXELS:,} pixels")
    return height, width, 1 if channels < 3 else 3


def find_encoding(blocks: Callable[[], Iterable[np.ndarray]], where: str) -> tuple[int, Background]:
    """Find the value of white, and the background. The whole array decides, since one dark image would mislead."""
    first = next(iter(blocks()))
    if first.dtype.kind not in "buif":
        raise InputError(f"{where}: the images should be numbers, not {first.dtype}")
    white = 1 if first.dtype.kind == "b" else _white(first.dtype, blocks(), where)
    with_alpha = blocks() if _channels_last(first).shape[-1] in (2, 4) else ()
    return white, Background.choose((hidden_shares(_as_uint8(block, white)) for block in with_alpha), where)


def decode(block: np.ndarray, white: int, background: Background) -> np.ndarray:
    return np.ascontiguousarray(without_alpha(_as_uint8(block, white), background.level))


def _channels_last(block: np.ndarray) -> np.ndarray:
    if block.ndim == 4 and block.shape[-1] > MAX_CHANNELS:
        return np.moveaxis(block, 1, -1)
    return block[..., None] if block.ndim == 3 else block


def _as_uint8(block: np.ndarray, white: int) -> np.ndarray:
    if block.dtype.kind == "f" or white > 255:
        block = np.rint(block.astype(np.float32) * np.float32(255 / white)).clip(0, 255)
    elif white == 1:
        block = block.astype(np.uint8) * np.uint8(255)
    return _channels_last(block.astype(np.uint8, copy=False))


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
    is_float = dtype.kind == "f"
    for white in (1, 255, 65535) if dtype.itemsize == 2 and not is_float else (1, 255):
        slack = ROUNDING * white * is_float
        # Standardised images reach 2 or 3, and on a scale to 255 they would be almost black.
        if -slack <= lowest and highest <= white + slack and not (is_float and white == 255 and highest < 16):
            return white
    raise InputError(
        f"{where}: its pixels run from {lowest:g} to {highest:g}; "
        "give them from 0 to 1 or from 0 to 255, with no normalisation"
    )


class ArrayImages(Images):
    """Images in an array in memory, which is never copied whole."""

    def __init__(self, array: np.ndarray, where: str) -> None:
        self.shape = decoded_shape(array.shape, where)
        self._array, self._chunks = array, list(chunks(len(array), array[0].nbytes))
        self._white, self._background = find_encoding(lambda: (array[rows] for rows in self._chunks), where)
        self._background.caution()

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.concatenate([hash_each(self.read(rows)) for rows in self._chunks])

    def read(self, items: np.ndarray | slice) -> np.ndarray:
        return decode(self._array[items], self._white, self._background)
