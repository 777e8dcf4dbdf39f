"""Long tasks say how far they are, to whoever listens."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
"""Takes what is being done, the bytes done so far, and their total where it is known."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int | None) -> None:
    if listener := _listener.get():
        listener(task, done, total)
