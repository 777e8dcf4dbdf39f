"""Telling a file's format, and wording the error when a file cannot be read."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from compogen.errors import InputError, describe_error

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", *JSON_SUFFIXES)
PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib")
PICKLE = "a pickle, which could run code when it is opened: save it with numpy.save, or as CSV"
REFUSED = {
    rb"\x80[\x02-\x05](?!\0{6})": PICKLE,  # Six zeros follow the length of a safetensors header.
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file: save it as a plain .xlsx or as CSV",
    rb"\x1f\x8b(?!\0{6})": "compressed: unpack it first",
}


def signature_of(path: Path) -> bytes:
    """Return a file's first bytes, which tell its format better than its suffix does. Refuse unreadable formats."""
    with reading(path, "a file"), path.open("rb") as file:
        start = file.read(8)
    for pattern, what in REFUSED.items():
        if re.match(pattern, start):
            raise InputError(f"{path} is {what}")
    return start


@contextlib.contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an `InputError` of one line."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except Exception as error:
        cause = describe_error(error)
        raise InputError(f"{path} cannot be read as {kind} ({cause}); is it damaged or cut short?") from error
