"""Images that are each a file, in any mix of sizes and colour modes."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compogen import progress
from compogen.data.cache import Stamp, cached_words, entry_for, forget, locked, stamp_of
from compogen.data.pixels import MAX_PIXELS, Images, hash_each, resize, without_alpha
from compogen.errors import CompogenWarning, InputError
from compogen.formats.files import reading

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


class Survey(NamedTuple):
    """What all the files have to be decoded to learn. The cache holds these numbers, then the images' hashes."""

    height: int
    width: int
    channels: int
    gain: int
    """255 for masks that were saved as 0 and 1, and otherwise 1."""
    n_resized: int
    n_transparent: int


class ImageFiles(Images):
    """Every file is decoded once at first, so that a broken one is found before any work is done."""

    def __init__(self, folder: Path, names: Sequence[str], stamps: Sequence[Stamp]) -> None:
        self._folder, self._names, self._stamps = folder, names, stamps
        self._entry = entry_for(folder, [names, stamps])
        with locked(self._entry):
            words = cached_words(self._entry, len(Survey._fields) + len(names), self._decode_all)
        survey, self._hashes = Survey(*words[: -len(names)].tolist()), words[-len(names) :]
        self.shape, self._gain = (survey.height, survey.width, survey.channels), survey.gain
        for count, caveat in (
            (
                survey.n_resized,
                f"are not of the commonest size, {survey.width}×{survey.height}, and are stretched",
            ),
            (survey.n_transparent, "have transparent pixels, and are laid over black"),
        ):
            if count:
                message = f"{folder}: {count:,} of {len(names):,} images {caveat}"
                warnings.warn(message, CompogenWarning, stacklevel=2)

    @property
    def hashes(self) -> np.ndarray:
        return self._hashes

    def read(self, items: np.ndarray) -> np.ndarray:
        return self._read_at(items, *self.shape[:2])

    def read_resized(self, items: np.ndarray, size: int) -> np.ndarray:
        return self._read_at(items, size, size)

    def verify(self) -> None:
        if not np.array_equal(self._decode_all()[len(Survey._fields) :], self._hashes):
            forget(self._entry)
            raise InputError(f"{self._folder}: some image is not what it was when it was first read")

    def _read_at(self, items: np.ndarray, height: int, width: int) -> np.ndarray:
        images = np.empty((len(items), height, width, self.shape[2]), np.uint8)
        for row, item in enumerate(items):
            path = self._folder / self._names[item]
            if stamp_of(path).content != self._stamps[item].content:
                raise InputError(f"{path} has changed while it was in use: open the data again")
            pixels = without_alpha(decode(path)[0])[..., : self.shape[2]]
            images[row] = resize(pixels * np.uint8(self._gain), height, width)
        return images

    def _decode_all(self) -> np.ndarray:
        # Whether the images are grey, masks or colour is known only after the last, so each is hashed as all three.
        as_grey, as_mask, as_colour = np.zeros((3, len(self._names)), "<u8")
        sizes: Counter[tuple[int, ...]] = Counter()
        all_rgb, any_colour, brightest, n_transparent = True, False, 0, 0
        bytes_read = np.cumsum([stamp.size for stamp in self._stamps]).tolist()
        for item, name in enumerate(self._names):
            pixels, is_rgb = decode(self._folder / name)
            n_transparent += bool(pixels.shape[2] in (2, 4) and pixels[..., -1].min() < 255)
            pixels = without_alpha(pixels)
            grey = pixels[..., :1]
            sizes[pixels.shape[:2]] += 1
            all_rgb &= is_rgb
            any_colour |= bool((pixels != grey).any())
            brightest = max(brightest, int(pixels.max()))
            (as_colour[item],) = hash_each([np.broadcast_to(pixels, (*pixels.shape[:2], 3))])
            if not any_colour:
                as_grey[item], as_mask[item] = hash_each([grey, grey * np.uint8(255)])
            progress.report(f"Reading {self._folder.name}", bytes_read[item], bytes_read[-1])

        if any_colour or all_rgb:
            channels, gain, hashes = 3, 1, as_colour
        else:
            channels, gain, hashes = (1, 255, as_mask) if brightest == 1 else (1, 1, as_grey)
        (height, width), n_usual = sizes.most_common(1)[0]
        survey = Survey(height, width, channels, gain, len(self._names) - n_usual, n_transparent)
        return np.concatenate([np.array(survey, "<u8"), hashes])


def decode(path: Path) -> tuple[np.ndarray, bool]:
    """A file's pixels, upright, as uint8 H×W×C with any alpha last; and whether it is stored in colour."""
    from PIL import Image, ImageOps

    with (
        reading(path, "an image"),
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=FORMATS) as picture,
    ):
        if picture.width * picture.height > MAX_PIXELS:
            raise InputError(
                f"{path} is {picture.width}×{picture.height}, over the limit of {MAX_PIXELS:,} pixels"
            )
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode[0] in "IF":
            values, white = np.asarray(picture, np.float32), 1 if picture.mode == "F" else 65535
            if not 0 <= values.min() <= values.max() <= white:
                raise InputError(
                    f"{path}: its pixels run from {values.min():g} to {values.max():g}, not 0 to {white}"
                )
            return np.rint(values * np.float32(255 / white)).astype(np.uint8)[..., None], False
        is_grey = picture.mode in ("1", "L", "LA")
        mode = ("L" if is_grey else "RGB") + "A" * picture.has_transparency_data
        return np.atleast_3d(np.asarray(picture.convert(mode))), not is_grey and picture.mode[0] != "P"
