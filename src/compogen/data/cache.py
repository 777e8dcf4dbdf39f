"""The cache folder: downloads, and what can always be computed again."""

import contextlib
import errno
import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from compogen.errors import InputError
from compogen.formats.atomic import atomic_writer
from compogen.store.ownership import taking_turns

CHECKSUM_BYTES = 4
DECODING_VERSION = 2
"""Raise this when any file comes to decode to other pixels, so that what was cached is not used."""


class NoRoom(InputError):
    """The cache is full or cannot be written. The data itself may be sound."""


class Stamp(NamedTuple):
    """What tells, without reading a file, that it may have changed."""

    size: int
    modified: int
    touched: int
    """Also moves when a copy that keeps the time of modification replaces the file."""

    @property
    def content(self) -> tuple[int, int]:
        """The part that a change of owner or permissions leaves alone."""
        return self.size, self.modified


def stamp_of(path: str | Path) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (a folder may have a million, and Path is slow)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def cache_folder() -> Path:
    named = os.environ.get("COMPOGEN_CACHE")
    return Path(named).expanduser().absolute() if named else platformdirs.user_cache_path("compogen")


def short_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def entry_for(source: Path, state: object) -> Path:
    """Where to keep the hashes of a file or folder in this state. Each source has a folder to itself."""
    name = short_digest([DECODING_VERSION, state])
    return cache_folder() / "images" / short_digest(str(source.resolve())) / f"{name}.words"


def forget(entry: Path) -> None:
    with contextlib.suppress(OSError):
        entry.unlink()


@contextlib.contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Let one process at a time fill an entry, and drop what earlier states of its source left behind."""
    with contextlib.ExitStack() as held:
        # Without a cache the work is only repeated.
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(taking_turns(entry.parent, "filling.lease"))
            for other in entry.parent.iterdir():
                if other.stem != entry.stem and "filling" not in other.name:
                    other.unlink()
        yield


@contextlib.contextmanager
def needing_room(folder: Path, needed: int, purpose: str) -> Iterator[None]:
    """Refuse at once what cannot fit, and give a failed write the same way out."""
    way_out = "free some space, or set COMPOGEN_CACHE to another folder"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(folder).free) < needed:
            raise OSError(errno.ENOSPC, f"it takes {needed / 1e9:,.2f} GB, and {free / 1e9:,.2f} GB is free")
        yield
    except OSError as error:
        raise NoRoom(f"cannot {purpose} into {folder}: {error.strerror}; {way_out}") from error


def cached_words(path: Path, count: int, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """`count` 64-bit words, mapped from the cache, or else computed and put there.

    Processes that race write the same bytes, each under its own temporary name, so this needs no lock.
    A damaged file is replaced, and a cache that cannot be written only costs time.
    """
    with contextlib.suppress(OSError, ValueError):
        stored = np.asarray(np.memmap(path, np.uint8, "r"))
        content, checksum = stored[:-CHECKSUM_BYTES], stored[-CHECKSUM_BYTES:].tobytes()
        if len(content) == 8 * count and _checksum(content) == checksum:
            return content.view("<u8")
    words = np.ascontiguousarray(compute(), "<u8").reshape(count)
    with contextlib.suppress(OSError), atomic_writer(path, durable=False) as file:
        file.write(words.data)
        file.write(_checksum(words))
    return words


def _checksum(content: np.ndarray) -> bytes:
    return zlib.crc32(content.data).to_bytes(CHECKSUM_BYTES, "little")
