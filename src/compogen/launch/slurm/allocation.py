"""The body of a Slurm job."""

import os
from pathlib import Path

from compogen.formats.atomic import read_json, write_json
from compogen.launch.local import run_locally
from compogen.launch.machine import Capacity
from compogen.launch.schedule import JobQueue, Observer, record_failure
from compogen.launch.signals import catching_stop_signals
from compogen.launch.slurm.commands import ask_slurm
from compogen.store.folder import RunFolder
from compogen.store.state import Status, run_status, saved_step, write_status
from compogen.study.work import Job, Outcome


def work_in_allocation(job: Job, retries: int, records: Path) -> None:
    """The run is in a child process, which can die and be started again.

    This replaces submitit's signal handlers, which would requeue in mid-step and at most three times.
    """
    with catching_stop_signals() as stop:
        queue = JobQueue([job], retries, Observer(notice=print))
        run_locally(queue, Capacity(job.threads), stop)
        outcome = queue.outcomes.get(job.folder, Outcome("stopped"))
        print(f"{job.folder.name}: {outcome.kind} {outcome.cause}", *outcome.warnings, sep="\n")
        if outcome.kind == "stopped":
            _go_on_later(RunFolder(job.folder), retries, records)
    if outcome.kind == "failed":
        raise SystemExit(1)


def record_queued(folder: RunFolder, array: str) -> None:
    """Mark a run as queued, unless it has an owner, who knows better."""
    if not run_status(folder).active:
        write_status(folder, Status("queued", activity=f"Slurm job name {array}"))


def _go_on_later(folder: RunFolder, retries: int, records: Path) -> None:
    """Put the job back in the queue, unless somebody cancelled it or it is getting nowhere."""
    job_id = os.environ["SLURM_JOB_ID"]
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        job_id = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    # Slurm calls every job that it is ending COMPLETING, so the cause has to be read from other fields.
    fields = "--Format=State:|,Reason:|,PreemptTime:|,RestartCnt:|"
    answer = ask_slurm("squeue", "--noheader", "--states=all", f"--jobs={job_id}", fields)
    state, reason, preempted_at, restarts, _ = answer.split("|")
    requeued_already = int(restarts) > int(os.environ.get("SLURM_RESTART_COUNT", 0))
    if not (requeued_already or state == "RUNNING" or reason == "TimeLimit" or preempted_at[0].isdecimal()):
        return
    if not requeued_already:
        idle_starts = _count_idle_starts(folder, records / f"{job_id}_progress.json")
        if idle_starts > retries:
            cause = f"Slurm job {job_id} ended {idle_starts + 1} times at the same point; raise slurm.minutes"
            record_failure(folder, cause)
            raise SystemExit(1)
    record_queued(folder, os.environ["SLURM_JOB_NAME"])
    print(f"job {job_id} will go on from step {saved_step(folder)}")
    if not requeued_already:
        ask_slurm("scontrol", "requeue", job_id)


def _count_idle_starts(folder: RunFolder, record: Path) -> int:
    """How many of the job's starts in a row have ended where the one before did."""
    progress = [saved_step(folder), folder.count_scores()[0]]
    before = read_json(record)
    idle_starts = before["idle_starts"] + 1 if before and before["progress"] == progress else 0
    write_json(record, {"progress": progress, "idle_starts": idle_starts})
    return idle_starts
