"""Images in formats such as PNG and JPEG, in any mix of sizes and colour modes: as files, or in a table's cells."""

import contextlib
import hashlib
import io
import warnings
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen import progress
from compogen.caveats import caution
from compogen.data.cache import Stamp, cached_words, entry_for, forget, locked, stamp_of
from compogen.data.pixels import MAX_PIXELS, Images, hash_each, resize
from compogen.data.readers.transparency import Background, hidden_shares, without_alpha
from compogen.errors import InputError
from compogen.formats.files import reading

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
IMAGE_NAMES = ("images", "imgs", "image", "img")


class EncodedImages(Images):
    """Every image is decoded once at the start, so that a broken one is found before any work is done.

    The cache holds what that pass learns: the shape, the gain (255 for masks that were saved as 0 and 1, and
    otherwise 1), the number of images of another size, the background, and then each image's hash.
    """

    def __init__(self, source: Path, state: object, sizes: Sequence[int]) -> None:
        self._source, self._entry, self._bytes_read = source, entry_for(source, state), np.cumsum(sizes)
        with locked(self._entry):
            words = cached_words(self._entry, 5 + len(Background._fields) + len(sizes), self._decode_all)
        height, width, channels, self._gain, n_resized, *background = words[: -len(sizes)].tolist()
        self.shape, self.hashes = (height, width, channels), words[-len(sizes) :]
        if n_resized:
            caution("data", f"{n_resized:,} images are stretched to the commonest size, {width}×{height}")
        self._background = Background(*background)
        self._background.caution()

    @abstractmethod
    def _decode(self, item: int) -> tuple[np.ndarray, bool]: ...

    def read(self, items: np.ndarray) -> np.ndarray:
        return self._read_at(items, *self.shape[:2])

    def read_resized(self, items: np.ndarray, size: int) -> np.ndarray:
        return self._read_at(items, size, size)

    def verify(self) -> None:
        if not np.array_equal(self._decode_all(self._background.level)[-len(self.hashes) :], self.hashes):
            forget(self._entry)
            raise InputError(f"{self._source}: some image is not what it was when it was first read")

    def _read_at(self, items: np.ndarray, height: int, width: int) -> np.ndarray:
        images = np.empty((len(items), height, width, self.shape[2]), np.uint8)
        for row, item in enumerate(items):
            pixels = without_alpha(self._decode(item)[0], self._background.level)[..., : self.shape[2]]
            images[row] = resize(pixels * np.uint8(self._gain), height, width)
        return images

    def _decode_all(self, level: int = 0) -> np.ndarray:
        # Whether the images are grey, masks or colour is known only after the last, so each is hashed as all three.
        as_grey, as_mask, as_colour = np.zeros((3, len(self._bytes_read)), "<u8")
        sizes: Counter[tuple[int, ...]] = Counter()
        all_rgb, any_colour, brightest, shares = True, False, 0, []
        for item, done in enumerate(self._bytes_read.tolist()):
            pixels, is_rgb = self._decode(item)
            if len(hidden := hidden_shares(pixels[None])):
                shares.append(hidden)
            pixels = without_alpha(pixels, level)
            grey = pixels[..., :1]
            sizes[pixels.shape[:2]] += 1
            all_rgb &= is_rgb
            any_colour |= bool((pixels != grey).any())
            brightest = max(brightest, int(pixels.max()))
            (as_colour[item],) = hash_each([np.broadcast_to(pixels, (*pixels.shape[:2], 3))])
            if not any_colour:
                as_grey[item], as_mask[item] = hash_each([grey, grey * np.uint8(255)])
            progress.report(f"Reading {self._source.name}", done, int(self._bytes_read[-1]))

        background = Background.choose(shares, str(self._source))
        if background.level != level:
            return self._decode_all(background.level)
        if any_colour or all_rgb:
            channels, gain, hashes = 3, 1, as_colour
        else:
            channels, gain, hashes = (1, 255, as_mask) if brightest == 1 else (1, 1, as_grey)
        size, n_usual = sizes.most_common(1)[0]
        return np.concatenate(
            [np.array([*size, channels, gain, len(hashes) - n_usual, *background], "<u8"), hashes]
        )


class ImageFiles(EncodedImages):
    def __init__(self, folder: Path, names: Sequence[str], stamps: Sequence[Stamp]) -> None:
        self._names, self._stamps = names, stamps
        super().__init__(folder, [names, stamps], [stamp.size for stamp in stamps])

    def _decode(self, item: int) -> tuple[np.ndarray, bool]:
        path = self._source / self._names[item]
        if stamp_of(path).content != self._stamps[item].content:
            raise InputError(f"{path} has changed while it was in use: open the data again")
        return decode(path, str(path))


class EmbeddedImages(EncodedImages):
    def __init__(self, cells: pd.Series, where: str) -> None:
        self._cells = cells.map(_content)
        state = [hashlib.sha256(content).digest() for content in self._cells]
        super().__init__(Path(where), state, list(map(len, self._cells)))

    def _decode(self, item: int) -> tuple[np.ndarray, bool]:
        place = f"{self._source}, row {self._cells.index[item]}, column {self._cells.name!r},"
        return decode(io.BytesIO(self._cells.iloc[item]), place)


def image_column(table: pd.DataFrame, where: str) -> str | None:
    """Find the column whose cells are the bytes of image files, if there is one."""
    found = []
    for title, cell in zip(table.columns, table.head(1).to_numpy(object).flat, strict=False):
        if content := _content(cell):
            with contextlib.suppress(InputError):
                decode(io.BytesIO(content), where)
                found.append(title)
    found = [title for title in found if title in IMAGE_NAMES] or found
    if len(found) > 1:
        raise InputError(
            f"{where} has images in both {found[0]!r} and {found[1]!r}: call the one to use `image`"
        )
    return next(iter(found), None)


def _content(cell: Any) -> bytes:
    """Hugging Face stores an image as a record of its `bytes` and its `path`."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else b""


def decode(file: Path | io.BytesIO, where: str) -> tuple[np.ndarray, bool]:
    """Return the pixels, upright, as uint8 H×W×C with any alpha last, and whether they are stored in colour."""
    from PIL import Image, ImageOps

    with (
        reading(where, "an image"),
        warnings.catch_warnings(action="ignore"),
        Image.open(file, formats=FORMATS) as picture,
    ):
        if picture.width * picture.height > MAX_PIXELS:
            raise InputError(
                f"{where} is {picture.width}×{picture.height}, over the limit of {MAX_PIXELS:,} pixels"
            )
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode[0] in "IF":
            values, white = np.asarray(picture, np.float32), 1 if picture.mode == "F" else 65535
            if not 0 <= values.min() <= values.max() <= white:
                raise InputError(
                    f"{where} has pixels of {values.min():g} to {values.max():g}, not 0 to {white}"
                )
            return np.rint(values * np.float32(255 / white)).astype(np.uint8)[..., None], False
        is_grey = picture.mode in ("1", "L", "LA")
        mode = ("L" if is_grey else "RGB") + "A" * picture.has_transparency_data
        return np.atleast_3d(np.asarray(picture.convert(mode))), not is_grey and picture.mode[0] != "P"
