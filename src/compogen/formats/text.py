"""Bytes to text, as editors and spreadsheets save it."""

import itertools
from pathlib import Path
from typing import TextIO

from compogen.errors import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
BLOCK_BYTES = 2**22


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def open_text(path: Path) -> TextIO:
    import chardet

    with path.open("rb") as file:
        # ASCII is alike in all of them, so a file that begins with it is judged from where it is not.
        blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
        first = next(blocks, b"")
        raw = next((block for block in itertools.chain([first], blocks) if not block.isascii()), first)
    encoding = chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=BLOCK_BYTES)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text, or is damaged")
    return path.open(encoding=encoding, errors="replace")
