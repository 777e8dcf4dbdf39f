"""dSprites: rendered from its geometry, or as it was published."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from compogen.data.built_in import raster
from compogen.data.cache import cache_folder, cached_words
from compogen.data.dataset import Factor
from compogen.data.declaration import Outline
from compogen.data.pixels import Images, hash_each

SHAPE = Factor("shape", raster.SHAPES, categorical=True)


class Sprites(Images):
    """dSprites at its first few orientations, kept at one bit a pixel."""

    shape = (raster.SIDE, raster.SIDE, 1)

    def __init__(self, orientations: int) -> None:
        self._orientations = orientations
        # Run ids rest on this name: any change to the pixels needs a new one.
        self.digest = f"dsprites-{orientations}-v1"

    @cached_property
    def _rows(self) -> np.ndarray:
        count = 3 * 6 * self._orientations * 32 * 32 * raster.SIDE
        words = cached_words(
            cache_folder() / f"{self.digest}.bits",
            count,
            lambda: raster.render(range(6), range(self._orientations), range(32)),
        )
        return words.reshape(-1, raster.SIDE)

    def read(self, items: np.ndarray) -> np.ndarray:
        pixels = np.unpackbits(self._rows[items].view(np.uint8).ravel(), bitorder="little")
        pixels *= 255
        return pixels.reshape(len(items), *self.shape)

    @cached_property
    def hashes(self) -> np.ndarray:
        return cached_words(
            cache_folder() / f"{self.digest}.hashes", len(self._rows), lambda: hash_each(self._rows)
        )


def _rendered(orientations: int) -> Outline:
    sizes = {"scale": 6, "orientation": orientations, "x": 32, "y": 32}
    return Outline(
        factors=(SHAPE, *(Factor.ordered(name, size) for name, size in sizes.items())),
        image_shape=Sprites.shape,
        licence="Apache-2.0",
        credit="Matthey, Higgins, Hassabis and Lerchner, dSprites (DeepMind, 2017)",
        home="https://github.com/google-deepmind/dsprites-dataset",
        thresholds={"shape": 2, "scale": 3, "x": 14, "y": 14},
        render=partial(Sprites, orientations),
    )


SUBSET, FULL = _rendered(10), _rendered(40)
_FILE = f"{FULL.home}/raw/master/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
PUBLISHED = replace(FULL, render=None, url=_FILE, md5="7da33b31b13a06f4b04a70402ce90c2e")
