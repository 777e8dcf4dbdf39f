"""Submits what Slurm does not have yet, and follows the jobs to their end."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from compogen.launch.schedule import JobQueue, Observer
from compogen.launch.signals import StopRequests
from compogen.launch.slurm.arrays import LARGEST_ARRAY, Arrays, Member
from compogen.launch.slurm.commands import SlurmError
from compogen.store.folder import RunFolder
from compogen.store.ownership import Ownership
from compogen.store.state import Status, run_status, write_status
from compogen.study.missing import is_finished
from compogen.study.schema import SlurmSettings
from compogen.study.work import Outcome

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
"""Seconds between questions to Slurm. They grow, since a site's controller is shared by all."""


def run_on_slurm(queue: JobQueue, out: Path, settings: SlurmSettings, stop: StopRequests) -> None:
    arrays, observer = Arrays(out), queue.observer
    followed: dict[Path, str] = {}
    pause = _SHORTEST_PAUSE
    while (queue or followed) and not stop:
        if queue:
            followed |= _submit_missing(arrays, queue, settings, stop)
            queue.ready.clear()
        if not settings.wait:
            break
        stop.sleep(pause)
        pause = min(pause * 1.02, _LONGEST_PAUSE)
        try:
            members = {(member.array, member.run): member for member in arrays.members()}
        except SlurmError as error:
            observer.notice(f"{error}; asking again")
            continue
        observer.tick(list(followed))
        for path, array in list(followed.items()):
            member = members.get((array, path.name))
            if member is None or not member.in_queue:
                del followed[path]
                queue.settle(path, _outcome_of(RunFolder(path), member, arrays))
    if stop:
        _cancel(arrays, followed, stop, observer)


def _submit_missing(
    arrays: Arrays, queue: JobQueue, settings: SlurmSettings, stop: StopRequests
) -> dict[Path, str]:
    """See that each job is in the queue, and return the name of its array."""
    jobs, observer = queue.ready, queue.observer
    arrays.folder.mkdir(exist_ok=True)
    # One command at a time, so that two do not both find a run missing.
    turn = Ownership(arrays.folder)
    if not turn.wait_and_take(lambda: bool(stop)):
        return {}
    try:
        queued = {member.run: member.array for member in arrays.members() if member.in_queue}
        array_of = {job.folder: queued[job.folder.name] for job in jobs if job.folder.name in queued}
        if array_of:
            observer.notice(f"already in Slurm's queue: {len(array_of)}")
        missing = [job for job in jobs if job.folder not in array_of]
        kinds = ([job for job in missing if (job.device == "cpu") == on_cpu] for on_cpu in (False, True))
        for batch in (
            own[at : at + LARGEST_ARRAY] for own in kinds for at in range(0, len(own), LARGEST_ARRAY)
        ):
            cpus = max(settings.cpus or 1, *(job.threads for job in batch))
            array, number = arrays.submit(batch, settings, cpus, queue.retries)
            array_of |= dict.fromkeys((job.folder for job in batch), array)
            needs = f"slurm.cpus = {cpus}, slurm.gpus = {0 if batch[0].device == 'cpu' else settings.gpus}"
            observer.notice(
                f"submitted {len(batch)} as Slurm job {number} ({needs}), with logs in {arrays.folder}"
            )
        return array_of
    finally:
        turn.release()


def statuses_in_view_of_queue(folders: Sequence[RunFolder]) -> list[Status]:
    """A job that is cancelled before it starts cannot say so. Slurm is asked, where this machine can reach it."""

    @cache
    def in_queue(out: Path) -> set[str] | None:
        with contextlib.suppress(OSError, SlurmError):
            return {member.run for member in Arrays(out).members() if member.in_queue}
        return None

    def status_of(folder: RunFolder) -> Status:
        if (status := run_status(folder)).state != "queued":
            return status
        queued = in_queue(folder.path.resolve().parents[1])
        if queued is None or folder.path.name in queued:
            return status
        return Status("stopped", status.step, cause="its job has left Slurm's queue")

    return list(map(status_of, folders))


def _outcome_of(folder: RunFolder, member: Member | None, arrays: Arrays) -> Outcome:
    """How a run ended, now that its job has left the queue."""
    status = run_status(folder)
    if status.state == "failed":
        return Outcome("failed", status.cause, status.warnings)
    if is_finished(folder):
        return Outcome("done", warnings=status.warnings)
    if member is None and status.state == "stopped" and status.cause:
        return Outcome("crashed", f"{status.cause}; see the logs in {arrays.folder}")
    # Slurm keeps no record of an array's member that was cancelled before it started.
    if member is None or member.state == "CANCELLED":
        _record_cancelled([folder])
        return Outcome("stopped")
    return Outcome("crashed", f"its Slurm job ended as {member.state}; see {arrays.log_of(member)}")


def _cancel(arrays: Arrays, followed: dict[Path, str], stop: StopRequests, observer: Observer) -> None:
    """Cancel the arrays that this command submitted, and wait while their jobs checkpoint."""
    ours = [path for path, array in followed.items() if array in arrays.submitted]
    if others := set(followed.values()) - set(arrays.submitted):
        commands = "; ".join(" ".join(arrays.cancelling(array)) for array in sorted(others))
        observer.notice(f"the jobs that an earlier command submitted go on; to stop them too: {commands}")
    arrays.cancel_submitted()
    while not stop.urgent and any(job.in_queue and job.array in arrays.submitted for job in arrays.members()):
        time.sleep(_SHORTEST_PAUSE)
    _record_cancelled(map(RunFolder, ours))


def _record_cancelled(folders: Iterable[RunFolder]) -> None:
    for folder in folders:
        if run_status(folder).state == "queued":
            write_status(folder, Status("stopped", cause="its Slurm job was cancelled"))
