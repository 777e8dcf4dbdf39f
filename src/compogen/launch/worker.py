"""A process that takes one job after another, so that torch is imported once and a crash costs one attempt."""

import contextlib
import faulthandler
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from types import ModuleType

from compogen.launch.signals import STOP_SIGNALS, catching_stop_signals
from compogen.study.work import Job, Outcome, work_on
from compogen.threads import environment, thread_variables

_SECONDS_BETWEEN_LOOKS = 0.1


class Worker:
    def __init__(self, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, far_end = context.Pipe()
        self.job: Job | None = None
        self.gpu: str | None = None
        """The GPU that it has used. A process keeps memory on each one that it has touched."""
        self._process = context.Process(target=_serve, args=(far_end,), name="compogen-worker")
        with environment(thread_variables(threads)), _signals_held_back(), _without_main():
            self._process.start()
        far_end.close()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def start(self, job: Job) -> None:
        self.job = job
        self.gpu = job.gpu or self.gpu
        self._send(job)

    def ask_to_stop(self) -> None:
        self._send(None)

    def collect(self) -> tuple[Job, Outcome]:
        """The job that it was on, and how that ended. Call it once the connection is ready."""
        job, self.job = self.job, None
        assert job is not None
        try:
            outcome: Outcome = self.connection.recv()
        except (EOFError, OSError):
            self._process.join()
            outcome = Outcome("crashed", _cause_of_death(self._process.exitcode))
        if outcome.kind not in ("done", "busy"):
            # What one run left behind, such as a broken CUDA context, must not fail the next.
            self.close()
        return job, outcome

    def close(self) -> None:
        """An idle worker has nothing to save, and ending it spares the seconds that torch takes to unload."""
        self._process.kill()
        self._process.join()
        self.connection.close()

    def _send(self, message: Job | None) -> None:
        # A worker that has died shows as such in `collect`.
        with contextlib.suppress(OSError):
            self.connection.send(message)


@contextlib.contextmanager
def _signals_held_back() -> Iterator[None]:
    """A worker inherits the mask, so Ctrl-C during its imports waits until it has a handler."""
    if os.name != "posix":
        yield
        return
    # The first process would start this helper, and that lifts the mask.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """A spawned process runs its parent's script again, and so would start the study anew."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _cause_of_death(exit_code: int | None) -> str:
    if exit_code is None or exit_code >= 0:
        return f"its worker exited with status {exit_code}"
    name = signal.Signals(-exit_code).name
    return f"its worker was killed by {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")


def _serve(connection: Connection) -> None:
    faulthandler.enable()
    with catching_stop_signals() as signalled, contextlib.suppress(EOFError, OSError):
        if os.name == "posix":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        # During a job, the launcher either asks for a stop or, by dying, closes its end. Both read as ready.
        should_stop = signalled.or_when(connection.poll, _SECONDS_BETWEEN_LOOKS)
        while (job := connection.recv()) is not None:
            connection.send(work_on(job, should_stop))
