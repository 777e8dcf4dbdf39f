"""Laying transparent images over a plain background, chosen so that it does not hide what is drawn on them."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from compogen.caveats import caution
from compogen.errors import InputError

BACKGROUNDS = {0: "black", 255: "white", 128: "grey", 64: "dark grey", 192: "light grey"}
"""In order of preference. All are grey levels, so that grey images keep their one channel."""
MIN_CONTRAST = 16
"""A pixel is hidden if all its channels are nearer than this to the background."""
LITTLE, MUCH, NEARLY_ALL = 0.01, 0.5, 0.95
"""Shares of a drawing that are hidden."""


class Background(NamedTuple):
    """One background serves a whole data set. One for each image would give away the drawing's colour."""

    level: int = 0
    n_transparent: int = 0
    n_partly_hidden: int = 0

    @classmethod
    def choose(cls, shares: Iterable[np.ndarray], where: str) -> Self:
        """Choose the background that hides least of the worst-hit drawing, from each image's `hidden_shares`."""
        hidden = np.concatenate([np.zeros((0, len(BACKGROUNDS))), *shares])
        worst = hidden.max(axis=0, initial=0)
        best = np.digitize(worst, (LITTLE, MUCH, NEARLY_ALL)).argmin()
        if worst[best] >= NEARLY_ALL:
            raise InputError(
                f"{where}: the images are transparent, and on black, white or grey some of them would be blank; "
                "lay them over a colour that none of them has"
            )
        return cls(list(BACKGROUNDS)[best], len(hidden), int((hidden[:, best] >= LITTLE).sum()))

    def caution(self) -> None:
        if self.n_transparent:
            hides = f", which hides a part of {self.n_partly_hidden:,}" * (self.n_partly_hidden > 0)
            colour = BACKGROUNDS[self.level]
            caution(
                "data",
                f"{self.n_transparent:,} images have transparent pixels, and are laid over {colour}{hides}",
            )


def hidden_shares(images: np.ndarray) -> np.ndarray:
    """For each of these N×H×W×C images that has transparency, the share of its drawing that each background hides."""
    if images.shape[-1] in (1, 3):
        return np.zeros((0, len(BACKGROUNDS)))
    *colours, alpha = np.moveaxis(images[images[..., -1].min(axis=(1, 2)) < 255], -1, 0)
    darkest, lightest = np.minimum.reduce(colours), np.maximum.reduce(colours)
    is_hidden = (
        (darkest > level - MIN_CONTRAST) & (lightest < level + MIN_CONTRAST) for level in BACKGROUNDS
    )
    hidden = np.column_stack([(alpha * mask).sum(axis=(1, 2)) for mask in is_hidden])
    return hidden / np.maximum(alpha.sum(axis=(1, 2)), 1)[:, None]


def without_alpha(pixels: np.ndarray, level: int) -> np.ndarray:
    """Lay uint8 pixels over a grey level, if their last channel is opacity.

    >>> without_alpha(np.array([[200, 255], [200, 0], [200, 51]], np.uint8), 0).tolist()
    [[200], [0], [40]]
    """
    if pixels.shape[-1] in (1, 3):
        return pixels
    alpha = pixels[..., -1:].astype(np.uint16)
    return ((pixels[..., :-1] * alpha + level * (255 - alpha) + 127) // 255).astype(np.uint8)
