"""The signals that ask a launch, or one of its workers, to save its work and stop."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator


def _known(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


# SIGUSR2 is the warning that submitit asks Slurm for, and SIGUSR1 the one that many sites send.
STOP_SIGNALS = _known("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class StopRequests:
    """True once a stop was asked for."""

    def __init__(self) -> None:
        self._asked_at: float | None = None
        self.urgent = False
        """Whether the user pressed Ctrl-C again, and so will not wait for checkpoints."""

    def __bool__(self) -> bool:
        return self._asked_at is not None

    def ask(self, signal_number: int, _frame: object = None) -> None:
        if self._asked_at is None:
            self._asked_at = time.monotonic()
        # Wrappers such as `timeout` and `make` deliver one Ctrl-C twice, in the same instant.
        elif signal_number == signal.SIGINT and time.monotonic() - self._asked_at > 1:
            self.urgent = True

    def or_when(self, is_called_off: Callable[[], bool], seconds: float) -> Callable[[], bool]:
        """A test of whether to stop that is cheap at every step: it asks `is_called_off` only so many seconds apart."""
        called_off, looked_at = False, 0.0

        def should_stop() -> bool:
            nonlocal called_off, looked_at
            if time.monotonic() - looked_at > seconds:
                called_off, looked_at = is_called_off(), time.monotonic()
            return called_off or bool(self)

        return should_stop

    def sleep(self, seconds: float) -> None:
        """Wait that long, or until a stop is asked for."""
        deadline = time.monotonic() + seconds
        while not self and time.monotonic() < deadline:
            time.sleep(0.1)


@contextlib.contextmanager
def catching_stop_signals(*, hang_up: bool = True) -> Iterator[StopRequests]:
    """With `hang_up`, a terminal that closes counts as well, unless `nohup` has it ignored."""
    numbers = list(STOP_SIGNALS)
    if hang_up:
        numbers += [number for number in _known("SIGHUP") if signal.getsignal(number) != signal.SIG_IGN]
    requests = StopRequests()
    catchable = numbers if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, requests.ask) for number in catchable}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
