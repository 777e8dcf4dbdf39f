"""Files that are either whole or absent, whenever the process dies."""

import contextlib
import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

PARTIAL_SUFFIX = ".partial"

_fence: ContextVar[Callable[[], None]] = ContextVar("fence", default=lambda: None)


@contextlib.contextmanager
def fenced(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` at the last moment before each file takes its name. It may raise, to keep the file out."""
    token = _fence.set(check)
    try:
        yield
    finally:
        _fence.reset(token)


@contextlib.contextmanager
def atomic_writer(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write under a temporary name, and rename once the file is whole.

    `durable` also survives a power cut, at the cost of waiting for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        _fence.get()()
        partial.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    if durable:
        _sync_directory(path.parent)


def _sync_directory(directory: Path) -> None:
    # Windows and some network file systems cannot sync a directory.
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    with atomic_writer(path, durable=durable) as file:
        file.write(content)


def write_json(path: Path, value: Any, *, indent: int | None = 1, durable: bool = True) -> None:
    write_bytes(path, (json.dumps(value, indent=indent, allow_nan=False) + "\n").encode(), durable=durable)


def read_json(path: Path) -> Any:
    """The file's content, or None where it is missing or was cut short."""
    try:
        return from_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
