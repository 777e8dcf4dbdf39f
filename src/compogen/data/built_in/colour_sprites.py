"""`colour-sprites`: dSprites' shapes in colour, which stand in where MPI3D cannot be had."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from compogen.data.built_in import dsprites, raster
from compogen.data.dataset import Factor
from compogen.data.pixels import Images, hash_each

COLOURS = {
    "white": (245, 245, 245),
    "red": (240, 70, 60),
    "yellow": (240, 220, 60),
    "green": (70, 220, 90),
    "blue": (80, 160, 255),
    "pink": (240, 110, 230),
}
BACKGROUNDS = {"navy": (15, 20, 80), "forest": (15, 70, 30), "maroon": (80, 15, 25)}


class ColourSprites(Images):
    """A coarser grid of the same sprites, painted when they are asked for."""

    shape = (raster.SIDE, raster.SIDE, 3)
    digest = "colour-sprites-v1"

    @cached_property
    def _rows(self) -> np.ndarray:
        return raster.render(scales=(1, 3, 5), orientations=(0, 4, 8), positions=range(0, 32, 2))

    @cached_property
    def _painted_bytes(self) -> np.ndarray:
        """For each palette and each byte of a mask, the RGB of its eight pixels."""
        palettes = [(back, front) for front in COLOURS.values() for back in BACKGROUNDS.values()]
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
        return np.array(palettes, np.uint8)[:, bits].reshape(-1, 8 * 3)

    def read(self, items: np.ndarray) -> np.ndarray:
        palette, sprite = np.divmod(items, len(self._rows))
        entries = 256 * palette[:, None] + self._rows[sprite].view(np.uint8)
        return self._painted_bytes.take(entries, axis=0).reshape(len(items), *self.shape)

    @cached_property
    def hashes(self) -> np.ndarray:
        palettes = np.arange(len(COLOURS) * len(BACKGROUNDS), dtype="<u8")
        return (palettes[:, None] + hash_each(self._rows)).ravel()


_SIZES = {"scale": 3, "orientation": 3, "x": 16, "y": 16}
OUTLINE = replace(
    dsprites.FULL,
    factors=(
        Factor("colour", tuple(COLOURS), categorical=True),
        Factor("background", tuple(BACKGROUNDS), categorical=True),
        dsprites.SHAPE,
        *(Factor.ordered(name, size) for name, size in _SIZES.items()),
    ),
    image_shape=ColourSprites.shape,
    credit=f"Coloured by compogen, after {dsprites.FULL.credit}",
    thresholds={},
    render=ColourSprites,
)
