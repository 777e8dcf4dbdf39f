"""Items that are not images: sentences, sound clips, vectors, or whatever else an encoder takes."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from compogen.errors import InputError


class Items:
    """Any sequence. It is read once for its hashes, and after that only where it is asked for."""

    def __init__(self, sequence: Any) -> None:
        self._sequence = sequence
        self.hashes = np.frombuffer(b"".join(map(self._hash, range(len(sequence)))), "<u8")

    @cached_property
    def digest(self) -> str | None:
        return f"items-{hashlib.sha256(self.hashes.tobytes()).hexdigest()}"

    def read(self, items: np.ndarray) -> list[Any]:
        return [self._sequence[index] for index in items.tolist()]

    def _hash(self, index: int) -> bytes:
        digest = hashlib.sha256()
        try:
            for part in _content(self._sequence[index]):
                digest.update(len(part).to_bytes(8, "little") + part)
        except InputError as error:
            raise InputError(f"item {index} {error}") from None
        return digest.digest()[:8]


class TableItems(Items):
    """A column of a table. The table's fingerprint is of its factors alone, since it also serves files of features."""

    digest = None


def _content(item: Any) -> Iterator[bytes]:
    """The same bytes for the same content, on any machine. Run ids rest on them, so they can never change."""
    if isinstance(item, str | os.PathLike):
        yield from (b"text", os.fspath(item).encode(errors="surrogatepass"))
    elif isinstance(item, bytes | bytearray):
        yield from (b"bytes", bytes(item))
    elif isinstance(item, int | float | complex | None):
        yield from (b"value", str(item).encode())
    elif isinstance(item, Mapping):
        yield b"mapping"
        yield from _content(sorted(item.items(), key=lambda pair: str(pair[0])))
    elif isinstance(item, Sequence):
        yield f"{len(item)} parts".encode()
        for part in item:
            yield from _content(part)
    elif dataclasses.is_dataclass(item):
        yield from _content({field.name: getattr(item, field.name) for field in dataclasses.fields(item)})
    elif hasattr(item, "detach"):
        tensor = item.detach().cpu()
        yield from _content((tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy())
    elif hasattr(item, "__array__") or hasattr(item, "__array_interface__"):
        array = np.asarray(item)
        if array.dtype.kind in "OSUT":
            yield from _content(array.tolist())
        else:
            array = array.astype(array.dtype.newbyteorder("<"), copy=False)
            yield from (f"{array.dtype.str} {array.shape}".encode(), array.tobytes())
    else:
        raise InputError(
            f"holds something of type {type(item).__name__}, whose content cannot be fingerprinted: make items of "
            "text, bytes, numbers and arrays, or of lists, dicts and dataclasses of them"
        )
