"""The representations that need no model, and against which a score means something."""

from dataclasses import dataclass

import numpy as np

from compogen.data import FactorDataset
from compogen.errors import InputError, suggest
from compogen.representation import Representation
from compogen.spec.model import PLAIN_CONTROLS


class Chance(Representation):
    """A constant. From it a readout can only predict the labelled items' commonest class, or their mean."""

    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        return {"latent": np.zeros((len(items), 1))}


@dataclass(frozen=True)
class Pixels(Representation):
    """The image itself, in 0 to 1. Large images are scored at the 64×64 that the models see."""

    data: FactorDataset

    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        height, width, _ = self.data.image_shape
        images = self.data.images(items, size=64 if height * width > 64 * 64 else None)
        return {"latent": np.divide(images.reshape(len(items), -1), 255, dtype=np.float32)}


class Oracle(Representation):
    """The true factors, each as (index + 1) / size, to some power.

    A user's numeric factor need not be evenly spaced, so its own numbers are laid on that same range.
    """

    def __init__(self, data: FactorDataset, power: int = 1) -> None:
        self.data = data
        self.power = power
        self.lowest = data.targets(data.factors.argmin(axis=0)).diagonal()
        span = data.targets(data.factors.argmax(axis=0)).diagonal() - self.lowest
        self.span = np.where(span > 0, span, 1)

    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        sizes = np.asarray(self.data.sizes)
        position = (self.data.targets(items) - self.lowest) / self.span
        return {"latent": ((position * (sizes - 1) + 1) / sizes) ** self.power}


def control(name: str, data: FactorDataset) -> Representation:
    match name:
        case "chance":
            return Chance()
        case "pixels" if data.has_images:
            return Pixels(data)
        case "pixels":
            raise InputError(f"the pixels control needs images, and {data.name} has none")
        case "oracle":
            return Oracle(data)
        case "oracle-squared":
            return Oracle(data, power=2)
    raise InputError(f"unknown control {name!r}; {suggest(name, PLAIN_CONTROLS)}")
