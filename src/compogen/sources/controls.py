"""The representations that need no model, and against which a score means something."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from compogen.data import FactorDataset
from compogen.errors import InputError, suggest
from compogen.representation import IMAGE, TEXT, Modes, Representation, Slots, Vectors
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
        modes = (IMAGE, TEXT) if self.data.asks_matching and not self.needs_images else (DEFAULT_MODE,)
        return dict.fromkeys(modes, Vectors(self.features(items)))


class Chance(PlainControl):
    summary = "A readout with no input: it guesses the commonest class, or the mean."

    def features(self, items: np.ndarray) -> np.ndarray:
        return np.zeros((len(items), 1))

    def encode(self, items: np.ndarray) -> Modes:
        if not self.data.has_only_objects:
            return super().encode(items)
        most = int(self.data.targets(self.data.factors.argmax(axis=0)).max())
        return {DEFAULT_MODE: Slots(np.zeros((len(items), most, 1)))}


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


class Bag(PlainControl):
    """Factors that have the same classes are added up, so that it is unknown which of them has which class."""

    summary = (
        "The true attributes, not assigned to objects: what is there, and not what goes with what. "
        "For sentences, a bag of words."
    )

    def features(self, items: np.ndarray) -> np.ndarray:
        if _has_sentences(self.data):
            return _counted(map(_words, self.data.items(items)))
        counts: dict[tuple[str, ...], np.ndarray] = defaultdict(lambda: np.zeros(1))
        for factor, indices in zip(self.data.factor_info, self.data.factors[items].T, strict=True):
            own = (
                indices[:, None] == np.arange(factor.size)
                if factor.categorical
                else indices[:, None] / factor.size
            )
            counts[factor.levels] = counts[factor.levels] + own
        return np.hstack(list(counts.values()))


class WordPositions(PlainControl):
    summary = "Which word stands at which position of a sentence, counted from its start and from its end."

    def __init__(self, data: FactorDataset) -> None:
        if not _has_sentences(data):
            raise InputError(f"the word-positions control needs sentences, and {data.name} has none")
        super().__init__(data)

    def features(self, items: np.ndarray) -> np.ndarray:
        return _counted(map(_placed_words, self.data.items(items)))


class CaptionsOnly(PlainControl):
    summary = (
        "An image–text model that is blind: it reads the captions' words and positions, "
        "and all images are alike to it."
    )

    def __init__(self, data: FactorDataset) -> None:
        if not data.asks_matching:
            raise InputError(
                f"the captions-only control matches images with captions, and {data.name} does not ask that"
            )
        super().__init__(data)

    def features(self, items: np.ndarray) -> np.ndarray:
        return _counted(map(_placed_words, self.data.captions(items)))

    def encode(self, items: np.ndarray) -> Modes:
        texts = self.features(items)
        return {
            IMAGE: Vectors(np.broadcast_to(np.arange(texts.shape[1], dtype=np.float32), texts.shape)),
            TEXT: Vectors(texts),
        }


def _has_sentences(data: FactorDataset) -> bool:
    return data.item_source is not None and isinstance(data.items([0])[0], str)


def _words(sentence: str) -> list[str]:
    return re.findall(r"\w+", sentence.casefold())


def _placed_words(sentence: str) -> list[str]:
    words = _words(sentence)
    return [f"{word} {place}" for index, word in enumerate(words) for place in (index, index - len(words))]


def _counted(rows: Iterable[list[str]]) -> np.ndarray:
    from sklearn.feature_extraction import FeatureHasher

    return (
        FeatureHasher(2**12, input_type="string", dtype=np.float32, alternate_sign=False)
        .transform(rows)
        .toarray()
    )


class Moments(PlainControl):
    summary = (
        "Hand-written features: the moments of the two most object-like blobs of one colour, and of any ink."
    )
    needs_images = True

    def features(self, items: np.ndarray) -> np.ndarray:
        from compogen.sources.hand_coded import moments

        return moments(_in_colour(self.data, items))


class RandomConvolution(PlainControl):
    summary = "One convolution with random weights and a ReLU, averaged over each quarter of the image."
    needs_images = True

    def features(self, items: np.ndarray) -> np.ndarray:
        from compogen.sources.hand_coded import random_conv

        return random_conv(_in_colour(self.data, items))


def _in_colour(data: FactorDataset, items: np.ndarray) -> np.ndarray:
    return np.broadcast_to(data.images(items, size=64), (len(items), 64, 64, 3))


PLAIN_CONTROLS: dict[str, type[PlainControl]] = {
    "chance": Chance,
    "pixels": Pixels,
    "moments": Moments,
    "random-conv": RandomConvolution,
    "bag": Bag,
    "word-positions": WordPositions,
    "captions-only": CaptionsOnly,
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
