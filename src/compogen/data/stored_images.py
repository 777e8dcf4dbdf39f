"""Images in an array file, read from the disk as they are needed.

Plain uint8 is read where it lies. Anything else, compressed or not, is unpacked into the cache once.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from compogen.data import progress
from compogen.data.cache import cached_words, entry_for, forget, locked, needing_room, stamp_of
from compogen.data.pixel_encoding import ArrayImages, PixelEncoding, image_layout
from compogen.data.pixels import Images, ImageShape, hash_each
from compogen.errors import InputError
from compogen.formats.arrays import StoredArray, chunks, read_rows
from compogen.formats.atomic import atomic_writer
from compogen.formats.files import reading

IN_MEMORY_BYTES = 2**25


def open_images(array: StoredArray) -> Images:
    where = f"{array.path}, {array.key!r}"
    if array.nbytes <= IN_MEMORY_BYTES:
        return ArrayImages(array.read(), where)
    shape, channels_first = image_layout(array.shape, where)
    entry = entry_for(array.path, [array.key, stamp_of(array.path)])
    copy = entry.with_suffix(".pixels")

    def in_place(encoding: PixelEncoding) -> bool:
        is_plain = array.dtype == np.uint8 and math.prod(array.shape[1:]) == math.prod(shape)
        return is_plain and array.offset is not None and encoding.white == 255 and not channels_first

    def as_bits(encoding: PixelEncoding) -> bool:
        return encoding.white == 1 and array.dtype.kind != "f"

    def survey() -> np.ndarray:
        encoding = PixelEncoding.detect(array.shape, array.dtype, _counted(array, "Inspecting"), where)
        decoded: Iterator[np.ndarray] = map(encoding.decode, _counted(array, "Reading"))
        if not in_place(encoding):
            decoded = _copying(
                decoded, copy, as_bits(encoding), array.shape[0] * math.prod(shape), array.path
            )
        return np.concatenate([np.array([encoding.white], "<u8"), *map(hash_each, decoded)])

    def recall() -> tuple[PixelEncoding, np.ndarray]:
        words = cached_words(entry, 1 + array.shape[0], survey)
        return PixelEncoding(shape, channels_first, int(words[0])), words[1:]

    with locked(entry):
        encoding, hashes = recall()
        if in_place(encoding):
            return StoredImages(array.path, array.offset or 0, shape, hashes, entry, as_bits=False)
        expected = len(hashes) * _row_bytes(shape, as_bits(encoding))
        if not copy.is_file() or copy.stat().st_size != expected:
            forget(entry)
            encoding, hashes = recall()
        return StoredImages(copy, 0, shape, hashes, entry, as_bits=as_bits(encoding))


def _counted(array: StoredArray, verb: str) -> Iterator[np.ndarray]:
    done = 0
    for block in array.blocks():
        done += block.nbytes
        progress.report(f"{verb} {array.path.name}", done, array.nbytes)
        yield block


def _copying(
    blocks: Iterator[np.ndarray], copy: Path, as_bits: bool, pixels: int, source: Path
) -> Iterator[np.ndarray]:
    needed = pixels // 8 if as_bits else pixels
    with needing_room(copy.parent, needed, f"unpack {source}"), atomic_writer(copy) as file:
        for block in blocks:
            file.write(np.packbits(block.reshape(len(block), -1), axis=1).data if as_bits else block.data)
            yield block


def _row_bytes(shape: ImageShape, as_bits: bool) -> int:
    return math.ceil(math.prod(shape) / 8) if as_bits else math.prod(shape)


class StoredImages(Images):
    def __init__(
        self, path: Path, offset: int, shape: ImageShape, hashes: np.ndarray, entry: Path, *, as_bits: bool
    ) -> None:
        self.shape, self._hashes, self._entry = shape, hashes, entry
        self._path, self._offset, self._as_bits = path, offset, as_bits
        self._stamp = stamp_of(path).content

    @property
    def hashes(self) -> np.ndarray:
        return self._hashes

    def read(self, items: np.ndarray) -> np.ndarray:
        with reading(self._path, "images"), self._path.open("rb") as file:
            rows = read_rows(file, self._offset, np.dtype("u1"), _row_bytes(self.shape, self._as_bits), items)
        if stamp_of(self._path).content != self._stamp:
            raise InputError(f"{self._path} has changed while it was in use: open the data again")
        if self._as_bits:
            rows = np.unpackbits(rows, axis=1, count=math.prod(self.shape)) * np.uint8(255)
        return rows.reshape(len(items), *self.shape)

    def verify(self) -> None:
        item_bytes = math.prod(self.shape)
        for rows in chunks(len(self._hashes), item_bytes):
            progress.report("Checking every image", rows.stop * item_bytes, len(self._hashes) * item_bytes)
            differs = hash_each(self.read(np.arange(rows.start, rows.stop))) != self._hashes[rows]
            if differs.any():
                forget(self._entry)
                raise InputError(
                    f"{self._path}: image {rows.start + differs.argmax()} is not what it was when it was first "
                    "read. What was cached is forgotten; check again, to read the original afresh"
                )
