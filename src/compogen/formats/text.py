"""Bytes to text, as editors and spreadsheets save it."""

from pathlib import Path

from compogen.errors import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(raw: bytes, path: Path) -> str:
    import chardet

    encoding = chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text, or is damaged")
    return encoding


def read_text(path: Path) -> str:
    raw = path.read_bytes()
    return raw.decode(encoding_of(raw, path), errors="replace")
