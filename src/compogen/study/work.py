"""One attempt at one entry by a worker, the same on every engine: own it, complete it, say how it went."""

import dataclasses
import errno
import os
import socket
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from compogen import progress
from compogen.data import reopen_data
from compogen.errors import CompogenWarning, InputError, RunFailure, Stopped
from compogen.sources.portable import SourceAddress
from compogen.store.folder import RunFolder
from compogen.store.ownership import LostOwnership, Ownership
from compogen.store.state import ERROR_LOG, Status, log_error, saved_step, write_status
from compogen.study.entries import Oversight, reopen
from compogen.study.missing import is_finished, needs_training
from compogen.study.pipeline import complete
from compogen.threads import limited_threads

_SECONDS_BETWEEN_REPORTS = 1.0


@dataclass(frozen=True)
class Job:
    """All that a worker needs to know beside the run's folder."""

    folder: Path
    threads: int
    device: str = "auto"
    """The run's `train.device`, until the launcher narrows it down."""
    code_file: Path | None = None
    address: SourceAddress | None = None

    @property
    def gpu(self) -> str | None:
        return None if self.device in ("auto", "cpu") else self.device


@dataclass(frozen=True)
class Outcome:
    kind: Literal["done", "busy", "stopped", "failed", "crashed"]
    """`busy`: another process owns the run. `crashed`: it died or ran out of memory, so try it again."""
    cause: str = ""
    warnings: tuple[str, ...] = ()

    def as_seen_by_launcher(self, *, stopping: bool) -> "Outcome":
        """While the launch stops nothing is tried again, and until then one worker's stop ends no other."""
        if stopping and self.kind in ("busy", "crashed"):
            return dataclasses.replace(self, kind="stopped", cause="")
        if not stopping and self.kind == "stopped":
            return dataclasses.replace(self, kind="crashed", cause="a signal stopped its worker")
        return self


def work_on(job: Job, should_stop: Callable[[], bool]) -> Outcome:
    ownership = Ownership(job.folder)
    try:
        if not ownership.take():
            return Outcome("busy")
        return _Attempt(job, ownership, should_stop).carry_out()
    except LostOwnership:
        return Outcome("busy")
    except (InputError, OSError) as error:
        return _classify(error)
    finally:
        ownership.release()


class _Attempt:
    def __init__(self, job: Job, ownership: Ownership, should_stop: Callable[[], bool]) -> None:
        self.job = job
        self.ownership = ownership
        self.asked_to_stop = should_stop
        self.folder = RunFolder(job.folder)
        self.status = Status("training", saved_step(self.folder), host=socket.gethostname(), pid=os.getpid())
        self.reported_at = time.monotonic()

    def carry_out(self) -> Outcome:
        with warnings.catch_warnings():
            warnings.simplefilter("always", CompogenWarning)
            warnings.showwarning = self._collect_warning
            try:
                with self.ownership.fencing():
                    self._complete()
                outcome = Outcome("done")
            except Stopped:
                outcome = Outcome("stopped")
            except Exception as error:
                outcome = _classify(error)
                self.ownership.confirm()
                log_error(self.folder, traceback.format_exc())
        self._report_end(outcome)
        return dataclasses.replace(outcome, warnings=self.status.warnings)

    def _complete(self) -> None:
        folder = self.folder
        if self.asked_to_stop():
            raise Stopped
        if is_finished(folder):
            return
        folder.remove_partial_files()
        self._report(state="training" if needs_training(folder) else "evaluating")
        folder.record_start(threads=self.job.threads)
        with limited_threads(folder.started["threads"]), progress.listening(self._tell):
            data = reopen_data(folder.run.data)
            entry = reopen(folder, data, self.job.code_file, self.job.address, self.job.device)
            oversight = Oversight(self._should_stop, self._report, self._confirm_data)
            complete(entry, folder, oversight, threads=self.job.threads, device=self.job.device)
        for step in folder.run.evaluated_steps:
            for piece in folder.score_files(step):
                if piece.failure:
                    raise RunFailure(f"a readout failed: {piece.failure}")

    def _tell(self, task: str, *_: Any) -> None:
        if task != self.status.activity:
            self._report(state=self.status.state, activity=task)

    def _should_stop(self) -> bool:
        self._report()
        return self.asked_to_stop()

    def _confirm_data(self) -> None:
        """Before a result is stored: the data is still what it was."""
        reopen_data(self.folder.run.data)

    def _collect_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (
            not issubclass(category, DeprecationWarning | FutureWarning)
            and str(message) not in self.status.warnings
        ):
            self.status = dataclasses.replace(self.status, warnings=(*self.status.warnings, str(message)))

    def _report(self, **changes: Any) -> None:
        """Note progress. After any pause, this is also where a process finds that it was given up for dead."""
        if changes:
            self.status = dataclasses.replace(self.status, **changes)
        if "state" in changes or time.monotonic() - self.reported_at >= _SECONDS_BETWEEN_REPORTS:
            # The time is noted first, so that a pause anywhere after it leads to another check.
            self.reported_at = time.monotonic()
            self.ownership.confirm()
            write_status(self.folder, self.status)

    def _report_end(self, outcome: Outcome) -> None:
        failed = outcome.kind in ("failed", "crashed")
        self._report(
            state="failed" if failed else outcome.kind,
            cause=outcome.cause,
            log=ERROR_LOG if failed else "",
            rate=None,
            seconds_left=None,
            activity="",
            pid=None,
        )


def _classify(error: Exception) -> Outcome:
    message = " ".join(str(error).split())
    out_of_memory = "OutOfMemory" in type(error).__name__ or "can't allocate memory" in message
    if isinstance(error, MemoryError) or out_of_memory:
        return Outcome("crashed", f"out of memory: {message}".removesuffix(": "))
    if isinstance(error, RunFailure | InputError):
        return Outcome("failed", message)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        where = f" while writing {error.filename}" if error.filename else ""
        advice = "what was saved before is whole: make room, and run the same command again"
        return Outcome("failed", f"the disk is full ({error.strerror}){where}; {advice}")
    return Outcome("failed", f"{type(error).__name__}: {message}")
