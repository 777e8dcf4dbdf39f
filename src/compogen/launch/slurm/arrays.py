"""A study's job arrays: submitting them, and finding them again."""

import contextlib
import io
import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compogen.errors import import_extra
from compogen.formats.atomic import read_json, write_json
from compogen.launch.slurm.allocation import record_queued, work_in_allocation
from compogen.launch.slurm.commands import SlurmError, ask_slurm
from compogen.launch.slurm.options import clusters_of, executor_parameters
from compogen.store.folder import RunFolder
from compogen.store.state import run_status, write_status
from compogen.study.schema import SlurmSettings
from compogen.study.work import Job

LARGEST_ARRAY = 1000
"""Slurm's default MaxArraySize is 1,001."""

_PREFIX = "compogen-"
_FINAL_STATES = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
)


@dataclass(frozen=True)
class Member:
    """One run's job, as Slurm lists it."""

    array: str
    run: str
    job_id: str
    state: str

    @property
    def in_queue(self) -> bool:
        return self.state not in _FINAL_STATES


class Arrays:
    """Each array has a name of its own, and a list of its runs that is stored before it is submitted.

    So Slurm's queue alone tells what is queued, even if the command that submitted it was killed half way.
    """

    def __init__(self, out: Path) -> None:
        self.folder = out / "slurm"
        self.submitted: list[str] = []
        """The names of the arrays that this object submitted."""

    def members(self) -> list[Member]:
        """The study's jobs that are in the queue, or that left it in the last few minutes."""
        everything = ("--array", "--all", "--states=all", f"--user={os.getuid()}")
        listing = "".join(
            ask_slurm("squeue", "--noheader", *everything, *_on(clusters), "--format=%j %i %K %T")
            for clusters in {
                self._clusters_of(record.stem) for record in self.folder.glob(f"{_PREFIX}*.json")
            }
        )
        members, runs_of = [], cache(self._runs_of)
        for line in (line for line in listing.splitlines() if line.startswith(_PREFIX)):
            array, job_id, index, state = line.rsplit(maxsplit=3)
            runs = runs_of(array)
            # submitit submits a single run as a plain job, which has no index.
            if len(runs) == 1:
                members.append(Member(array, runs[0], job_id, state))
            elif runs and index.isdecimal():
                members.append(Member(array, runs[int(index)], job_id, state))
        return members

    def submit(
        self, jobs: Sequence[Job], settings: SlurmSettings, cpus: int, retries: int
    ) -> tuple[str, str]:
        """Submit one array of jobs that all need a GPU or all do not. Return its name and Slurm's number for it."""
        submitit = import_extra("submitit", "slurm")
        array = _PREFIX + secrets.token_hex(4)
        runs = [job.folder.name for job in jobs]
        record = self.folder / f"{array}.json"
        write_json(record, {"folder": str(self.folder), "runs": runs, "clusters": clusters_of(settings)})
        self.submitted.append(array)
        executor = submitit.SlurmExecutor(self.folder)
        parameters = executor_parameters(settings, cpus, with_gpus=jobs[0].device != "cpu")
        executor.update_parameters(job_name=array, **parameters)
        # Marked first, since afterwards a quick job may have had its say already.
        before = {folder: run_status(folder) for folder in (RunFolder(job.folder) for job in jobs)}
        for folder in before:
            record_queued(folder, array)
        try:
            # submitit prints what sbatch complains of, and then raises it as well.
            with _outside_any_allocation(), contextlib.redirect_stderr(io.StringIO()), executor.batch():
                submitted = [executor.submit(work_in_allocation, job, retries, self.folder) for job in jobs]
        except submitit.core.utils.FailedJobError as error:
            record.unlink()
            for folder, status in before.items():
                write_status(folder, status)
            raise SlurmError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from error
        return array, submitted[0].job_id.partition("_")[0]

    def cancel_submitted(self) -> None:
        for array in self.submitted:
            ask_slurm(*self.cancelling(array), f"--user={os.getuid()}")

    def cancelling(self, array: str) -> list[str]:
        return ["scancel", *_on(self._clusters_of(array)), f"--name={array}"]

    def log_of(self, member: Member) -> Path:
        return self.folder / f"{member.job_id}_0_log.out"

    def _clusters_of(self, array: str) -> str:
        return (read_json(self.folder / f"{array}.json") or {}).get("clusters", "")

    def _runs_of(self, array: str) -> list[str]:
        record = read_json(self.folder / f"{array}.json")
        # A copy of the folder has the same lists, but not the same jobs.
        return record["runs"] if record and record["folder"] == str(self.folder) else []


def _on(clusters: str) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


@contextlib.contextmanager
def _outside_any_allocation() -> Iterator[None]:
    """Jobs inherit the environment, and srun would take an interactive job's CPUs and memory for their own."""
    names = [name for name in os.environ if name.startswith("SLURM_") and not name.startswith("SLURM_CONF")]
    hidden = {name: os.environ.pop(name) for name in names if "SLURM_JOB_ID" in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
