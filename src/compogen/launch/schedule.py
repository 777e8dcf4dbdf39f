"""What every engine shares: which job is tried next, and what becomes of one that crashed."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compogen.store.folder import RunFolder
from compogen.store.ownership import Ownership
from compogen.store.state import ERROR_LOG, Status, log_error, run_status, saved_step, write_status
from compogen.study.work import Job, Outcome

_SECONDS_BETWEEN_TRIES = 1.0


@dataclass(frozen=True)
class Observer:
    """How an engine tells of its progress. The runs' own progress is in their folders."""

    tick: Callable[[Sequence[Path]], None] = lambda running: None
    finished: Callable[[Path, Outcome], None] = lambda folder, outcome: None
    notice: Callable[[str], None] = lambda message: None


class JobQueue:
    """The jobs that are not under way. True for as long as there are any.

    A crashed job comes round again a bounded number of times. One whose run has another owner is held back,
    where it takes up no worker, until that owner has finished or is found dead.
    """

    def __init__(self, jobs: Sequence[Job], retries: int, observer: Observer) -> None:
        self.ready = list(jobs)
        self.outcomes: dict[Path, Outcome] = {}
        self._jobs = {job.folder: job for job in jobs}
        self.retries = retries
        self.observer = observer
        self._crashes: Counter[Path] = Counter()
        self._held: dict[Path, Ownership] = {}
        self._tried_at = 0.0
        self._has_waited = False

    def __bool__(self) -> bool:
        return bool(self.ready or self._held)

    @property
    def held(self) -> list[Path]:
        return list(self._held)

    def settle(self, path: Path, outcome: Outcome) -> None:
        """Take a job back after an attempt at it."""
        if outcome.kind == "busy":
            self._hold(path)
        elif outcome.kind == "crashed":
            self._retry(path, outcome)
        else:
            self._finish(path, outcome)

    def free_the_ownerless(self) -> None:
        if time.monotonic() - self._tried_at < _SECONDS_BETWEEN_TRIES:
            return
        for path, ownership in list(self._held.items()):
            if _is_free(ownership):
                del self._held[path]
                self.ready.append(self._jobs[path])
        self._tried_at = time.monotonic()

    def _hold(self, path: Path) -> None:
        self._held[path] = Ownership(path)
        if not self._has_waited:
            self._has_waited = True
            self.observer.notice(
                f"{path.name} belongs to another process; such runs are left to it, and taken over if it has died"
            )

    def _retry(self, path: Path, outcome: Outcome) -> None:
        self._crashes[path] += 1
        if (attempts := self._crashes[path]) <= self.retries:
            self.observer.notice(f"{path.name}: {outcome.cause}; trying again from its checkpoint")
            self.ready.insert(0, self._jobs[path])
        else:
            cause = f"{outcome.cause} (attempts: {attempts})"
            record_failure(RunFolder(path), cause)
            self._finish(path, replace(outcome, kind="failed", cause=cause))

    def _finish(self, path: Path, outcome: Outcome) -> None:
        self.outcomes[path] = outcome
        self.observer.finished(path, outcome)


def record_failure(folder: RunFolder, cause: str) -> None:
    """Mark a run as failed on behalf of a worker that could not."""
    log_error(folder, cause)
    host = run_status(folder).host
    write_status(folder, Status("failed", saved_step(folder), host=host, cause=cause, log=ERROR_LOG))


def _is_free(ownership: Ownership) -> bool:
    try:
        return ownership.take()
    except OSError:
        # A worker will meet the same fault, and report it.
        return True
    finally:
        ownership.release()
