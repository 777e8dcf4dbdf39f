"""Images in an array file, read from the disk as they are needed.

Plain uint8 is read where it lies. Anything else, compressed or not, is unpacked into the cache once.
"""

import math
from collections.abc import Iterator

import numpy as np

from compogen import progress
from compogen.data.cache import cached_words, entry_for, forget, locked, needing_room, stamp_of
from compogen.data.pixels import Images, hash_each
from compogen.data.readers.pixel_encoding import ArrayImages, decode, decoded_shape, find_encoding
from compogen.data.readers.transparency import Background
from compogen.errors import InputError
from compogen.formats.arrays import StoredArray, chunks, read_rows
from compogen.formats.atomic import atomic_writer
from compogen.formats.files import reading

IN_MEMORY_BYTES = 2**25


def open_images(array: StoredArray) -> Images:
    where = f"{array.path}, {array.key!r}"
    return ArrayImages(array.read(), where) if array.nbytes <= IN_MEMORY_BYTES else StoredImages(array, where)


class StoredImages(Images):
    """The cache holds the value of white, the background, and then each image's hash."""

    def __init__(self, array: StoredArray, where: str) -> None:
        self._array, self._where, self.shape = array, where, decoded_shape(array.shape, where)
        self._entry = entry_for(array.path, [array.key, stamp_of(array.path)])
        n_images, start = array.shape[0], 1 + len(Background._fields)
        with locked(self._entry):
            words = cached_words(self._entry, start + n_images, self._decode_all)
            self._locate(white=int(words[0]))
            if not self._path.is_file() or self._path.stat().st_size < n_images * self._row_bytes:
                forget(self._entry)
                words = cached_words(self._entry, start + n_images, self._decode_all)
            self.hashes, self._stamp = words[start:], stamp_of(self._path).content
        Background(*words[1:start].tolist()).caution()

    def _locate(self, white: int) -> None:
        """Decide whether the pixels are read from the file itself or from an unpacked copy, and in which form."""
        array, pixels = self._array, math.prod(self.shape)
        is_plain = array.dtype == np.uint8 and white == 255 and (*array.shape[1:], 1)[:3] == self.shape
        offset = array.offset if is_plain else None
        self._path = self._entry.with_suffix(".pixels") if offset is None else array.path
        self._offset = offset or 0
        # Masks take one bit a pixel. With an alpha channel they may lie over grey, which takes more.
        self._as_bits = white == 1 and array.dtype.kind != "f" and math.prod(array.shape[1:]) == pixels
        self._row_bytes = math.ceil(pixels / 8) if self._as_bits else pixels

    def _decode_all(self) -> np.ndarray:
        white, background = find_encoding(lambda: self._blocks("Inspecting"), self._where)
        self._locate(white)
        decoded: Iterator[np.ndarray] = (
            decode(block, white, background) for block in self._blocks("Reading")
        )
        decoded = decoded if self._path == self._array.path else self._copying(decoded)
        return np.concatenate([np.array([white, *background], "<u8"), *map(hash_each, decoded)])

    def _blocks(self, verb: str) -> Iterator[np.ndarray]:
        done = 0
        for block in self._array.blocks():
            done += block.nbytes
            progress.report(f"{verb} {self._array.path.name}", done, self._array.nbytes)
            yield block

    def _copying(self, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        needed, purpose = self._array.shape[0] * self._row_bytes, f"unpack {self._array.path}"
        with needing_room(self._path.parent, needed, purpose), atomic_writer(self._path) as file:
            for block in blocks:
                rows = block.reshape(len(block), -1)
                file.write((np.packbits(rows, axis=1) if self._as_bits else rows).data)
                yield block

    def read(self, items: np.ndarray) -> np.ndarray:
        with reading(self._path, "images"), self._path.open("rb") as file:
            rows = read_rows(file, self._offset, np.dtype(np.uint8), self._row_bytes, items)
        if stamp_of(self._path).content != self._stamp:
            raise InputError(f"{self._path} has changed while it was in use: open the data again")
        if self._as_bits:
            rows = np.unpackbits(rows, axis=1, count=math.prod(self.shape)) * np.uint8(255)
        return rows.reshape(len(items), *self.shape)

    def verify(self) -> None:
        item_bytes = math.prod(self.shape)
        for rows in chunks(len(self.hashes), item_bytes):
            progress.report("Checking every image", rows.stop * item_bytes, len(self.hashes) * item_bytes)
            differs = hash_each(self.read(np.arange(rows.start, rows.stop))) != self.hashes[rows]
            if differs.any():
                forget(self._entry)
                raise InputError(
                    f"{self._path}: image {rows.start + differs.argmax()} is not what it was when it was first "
                    "read. What was cached is forgotten; check again, to read the original afresh"
                )
