"""Long tasks say how far they are, to whoever listens."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Literal

Listener = Callable[[str, int, int | None, str], None]
"""Takes what is being done, how much is done so far, the total where it is known, and their unit."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int | None, unit: Literal["bytes", "items"] = "bytes") -> None:
    if listener := _listener.get():
        listener(task, done, total, unit)
