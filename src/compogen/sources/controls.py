"""The representations that need no model, and against which a score means something."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from compogen.data import FactorDataset
from compogen.errors import InputError, suggest
from compogen.representation import Modes, Representation, Vectors
from compogen.sources.source import DEFAULT_MODE


class PlainControl(Representation):
    """Features that follow from the data alone."""

    summary: ClassVar[str]
    """One sentence, for a report's glossary."""
    needs_images: ClassVar[bool] = False
    measured = (DEFAULT_MODE,)

    def __init__(self, data: FactorDataset) -> None:
        self.data = data

    @abstractmethod
    def features(self, items: np.ndarray) -> np.ndarray: ...

    def encode(self, items: np.ndarray) -> Modes:
        return {DEFAULT_MODE: Vectors(self.features(items))}


class Chance(PlainControl):
    summary = "A readout with no input: it guesses the commonest class, or the mean."

    def features(self, items: np.ndarray) -> np.ndarray:
        return np.zeros((len(items), 1))


class Pixels(PlainControl):
    """In 0 to 1. Large images are scored at the 64×64 that the models see."""

    summary = "The raw image as the representation."
    needs_images = True

    def features(self, items: np.ndarray) -> np.ndarray:
        height, width, _ = self.data.image_shape
        images = self.data.images(items, size=64 if height * width > 64 * 64 else None)
        return np.divide(images.reshape(len(items), -1), 255, dtype=np.float32)


class Oracle(PlainControl):
    """A user's numeric factor need not be evenly spaced, so its own numbers are laid on the same range."""

    summary = "The true factors, classes too, each as the number (index + 1) / size."
    power = 1

    def __init__(self, data: FactorDataset) -> None:
        super().__init__(data)
        self.lowest = data.targets(data.factors.argmin(axis=0)).diagonal()
        span = data.targets(data.factors.argmax(axis=0)).diagonal() - self.lowest
        self.span = np.where(span > 0, span, 1)

    def features(self, items: np.ndarray) -> np.ndarray:
        sizes = np.asarray(self.data.sizes)
        position = (self.data.targets(items) - self.lowest) / self.span
        return ((position * (sizes - 1) + 1) / sizes) ** self.power


class SquaredOracle(Oracle):
    summary = "The squares of the oracle's numbers."
    power = 2


class Ceiling(Oracle):
    """As one number, a class lies between others, and a linear readout cannot cut it out of a new combination."""

    summary = (
        "The true factors, each as a linear readout needs it: classes one-hot, angles as sine and cosine."
    )

    def features(self, items: np.ndarray) -> np.ndarray:
        columns = []
        for factor, target, number in zip(
            self.data.factor_info, self.data.targets(items).T, super().features(items).T, strict=True
        ):
            if factor.categorical:
                columns.append(target[:, None] == np.arange(factor.size))
            elif factor.period:
                angle = 2 * np.pi * target / factor.period
                columns += [np.sin(angle), np.cos(angle)]
            else:
                columns.append(number)
        return np.column_stack(columns).astype(np.float64)


PLAIN_CONTROLS: dict[str, type[PlainControl]] = {
    "chance": Chance,
    "pixels": Pixels,
    "oracle": Oracle,
    "oracle-squared": SquaredOracle,
    "ceiling": Ceiling,
}


def control(name: str, data: FactorDataset) -> PlainControl:
    if name not in PLAIN_CONTROLS:
        raise InputError(f"unknown control {name!r}; {suggest(name, PLAIN_CONTROLS)}")
    if PLAIN_CONTROLS[name].needs_images and not data.has_images:
        raise InputError(f"the {name} control needs images, and {data.name} has none")
    return PLAIN_CONTROLS[name](data)
