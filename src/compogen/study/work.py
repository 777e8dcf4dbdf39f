"""Carry out an entry: take its folder's lock, and train and score as far as the folder lacks these.

`complete` does the work for every kind of entry and every engine. A worker reaches it through `work_on`, and the
calling process, which alone can reach a user's objects, through `complete_here`.
"""

import contextlib
import dataclasses
import errno
import os
import socket
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from compogen import progress
from compogen.data import reopen_data
from compogen.errors import CompogenWarning, InputError, RunFailure, Stopped
from compogen.evaluate.predictions import Predictions
from compogen.evaluate.subsets import inspected_subset
from compogen.monitor import Monitor
from compogen.sources.portable import SourceAddress
from compogen.spec.evaluation import INSPECTION
from compogen.store.folder import DamagedRun, RunFolder
from compogen.store.ownership import LostOwnership, Ownership
from compogen.store.state import ERROR_LOG, Status, log_error, saved_step, write_status
from compogen.study.entries import Entry, reopen
from compogen.study.folders import SplitRegistry, make_folder, with_stored_scores
from compogen.study.missing import is_finished, is_inspected, is_scored, needs_training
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
        """Once the whole launch is stopping, nothing is retried. Before that, a stopped worker counts as crashed."""
        if stopping and self.kind in ("busy", "crashed"):
            return dataclasses.replace(self, kind="stopped", cause="")
        if not stopping and self.kind == "stopped":
            return dataclasses.replace(self, kind="crashed", cause="a signal stopped its worker")
        return self


def complete(
    entry: Entry,
    folder: RunFolder,
    monitor: Monitor,
    job: Job | None = None,
    predictions: Predictions | None = None,
) -> None:
    """Train, inspect and evaluate, as far as the folder lacks these. The caller holds the folder's lock."""
    threads, device = (job.threads, job.device) if job else (1, None)
    entry.train(folder, threads, device, monitor)
    if not entry.reusable:
        folder.distrust_scores()
    for step in entry.steps_to_score():
        if is_scored(folder, step) and predictions is None:
            continue
        monitor.report(state="evaluating", step=entry.run.last_step, rate=None, seconds_left=None)
        began = time.process_time()
        representation = entry.representation(folder, step, device)
        if not is_inspected(folder, step):
            from compogen.sources.inspection import inspect_model

            seed, subset = entry.run.seed, inspected_subset(entry.run, entry.split)
            scores, samples = inspect_model(representation, entry.data, entry.split, seed=seed, subset=subset)  # type: ignore[arg-type]
            monitor.before_saving()
            folder.write_samples(step, samples)
            folder.write_scores(step, INSPECTION, scores)
        entry.task.evaluate(folder, step, representation, monitor, predictions)
        folder.write_scoring_cost(step, time.process_time() - began)


def complete_here(
    entries: Iterable[Entry],
    out: Path | None,
    predictions: Callable[[Entry], Predictions | None] = lambda entry: None,
) -> Iterator[RunFolder]:
    """Complete each entry in this process, and yield its folder. Without `out`, the folders are in memory."""
    if out is not None:
        make_folder(out)
    registry = SplitRegistry([])
    for asked in entries:
        monitor = Monitor(f"{asked.run.model.name}, seed {asked.run.seed}")
        while True:
            entry, folder = asked, RunFolder.planned(out, asked.run)
            with contextlib.suppress(LostOwnership), folder.lease(monitor.report):
                with contextlib.suppress(DamagedRun):
                    entry = with_stored_scores(asked, RunFolder(folder.files))
                folder = folder.planned_as(entry.run)
                if (stored := folder.read_split()) and not stored.has_sides_of(entry.split):
                    folder.distrust_scores()
                complete(entry, folder, monitor, predictions=_of_fits_asked_for(asked, predictions(asked)))
                # Last, so that no report lists an entry that was interrupted, or whose source proved unusable.
                registry.register(entry, folder)
                break
        yield folder.planned_as(asked.run)


def _of_fits_asked_for(entry: Entry, predictions: Predictions | None) -> Predictions | None:
    """The folder may hold other readouts, which an earlier command asked for."""
    fits = entry.run.evaluate.fits()
    return predictions and (
        lambda rows: predictions(rows[pd.MultiIndex.from_frame(rows[["readout", "n_labels"]]).isin(fits)])
    )


def work_on(job: Job, should_stop: Callable[[], bool]) -> Outcome:
    """Make one attempt at a job in a worker, and say how it went."""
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


class _Attempt(Monitor):
    """A worker has no terminal, so its progress, its warnings and its errors go to the run's folder."""

    def __init__(self, job: Job, ownership: Ownership, should_stop: Callable[[], bool]) -> None:
        self.job, self.ownership, self.asked_to_stop = job, ownership, should_stop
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
        failed = outcome.kind in ("failed", "crashed")
        state, log = ("failed", ERROR_LOG) if failed else (outcome.kind, "")
        self.report(state=state, cause=outcome.cause, log=log, rate=None, seconds_left=None, pid=None)
        return dataclasses.replace(outcome, warnings=self.status.warnings)

    def report(self, activity: str = "", **status: Any) -> None:
        """After any pause, this is also where a worker finds out that another has taken over its run."""
        self.status = dataclasses.replace(self.status, activity=activity, **status)
        if "state" in status or time.monotonic() - self.reported_at >= _SECONDS_BETWEEN_REPORTS:
            # The time is noted first, so that a pause anywhere after it leads to another check.
            self.reported_at = time.monotonic()
            self.ownership.confirm()
            write_status(self.folder, self.status)

    def should_stop(self) -> bool:
        self.report(self.status.activity)
        return self.asked_to_stop()

    def before_saving(self) -> None:
        """Make sure that the data's files are still what they were."""
        reopen_data(self.folder.run.data)

    def _complete(self) -> None:
        folder, job = self.folder, self.job
        if self.asked_to_stop():
            raise Stopped
        if is_finished(folder):
            return
        folder.remove_partial_files()
        self.report(state="training" if needs_training(folder) else "evaluating")
        folder.record_start(threads=job.threads)
        with limited_threads(folder.started["threads"]), progress.listening(self._on_progress):
            data = reopen_data(folder.run.data)
            complete(reopen(folder, data, job.code_file, job.address, job.device), folder, self, job)
        for step in folder.run.evaluated_steps:
            for scores in folder.score_files(step):
                if scores.failure:
                    raise RunFailure(f"a readout failed: {scores.failure}")

    def _on_progress(self, activity: str, *_: Any) -> None:
        if activity != self.status.activity:
            self.report(activity, state=self.status.state)

    def _collect_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if not issubclass(category, DeprecationWarning | FutureWarning):
            warned = tuple(dict.fromkeys([*self.status.warnings, str(message)]))
            self.status = dataclasses.replace(self.status, warnings=warned)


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
