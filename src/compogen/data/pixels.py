"""`Images`, the base class of every source of images, and how images are hashed and resized."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from compogen.data.objects import Objects
from compogen.formats.arrays import chunks

ImageShape = tuple[int, int, int]

MAX_PIXELS = 2**26


class Images(ABC):
    """A source of images, which gives them by item index as uint8 N×H×W×C."""

    shape: ImageShape
    is_drawn_at_any_size = False
    """Whether `read_resized` draws the images anew, and so gives more detail than stretching them would."""

    @cached_property
    def hashes(self) -> np.ndarray:
        """A 64-bit hash for each item, equal where the images are. A subclass overrides or sets it."""
        raise NotImplementedError

    @property
    def objects(self) -> Objects | None:
        """Those that a renderer drew."""
        return None

    @abstractmethod
    def read(self, items: np.ndarray) -> np.ndarray:
        """A new array, at the images' own shape."""

    @cached_property
    def digest(self) -> str:
        """Equal for equal images in the same order, on any machine and from any kind of file."""
        return hashlib.sha256(str(list(self.shape)).encode() + self.hashes.tobytes()).hexdigest()

    def verify(self) -> None:  # noqa: B027 (only images in files can decay)
        """Read everything again, and refuse images that no longer have their hashes."""

    def read_resized(self, items: np.ndarray, size: int) -> np.ndarray:
        resized = np.empty((len(items), size, size, self.shape[2]), np.uint8)
        for rows in chunks(len(items), math.prod(self.shape)):
            for row, image in enumerate(self.read(items[rows]), rows.start):
                resized[row] = resize(image, size, size)
        return resized


def hash_each(arrays: Iterable[np.ndarray]) -> np.ndarray:
    # Run ids depend on these hashes, so they can never change.
    words = b"".join(hashlib.sha256(np.ascontiguousarray(array).data).digest()[:8] for array in arrays)
    return np.frombuffer(words, "<u8")


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Stretch one H×W×C image, bilinearly and without aliasing. A crop would cut off position."""
    if image.shape[:2] == (height, width):
        return image
    from PIL import Image

    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)).reshape(height, width, -1)
