"""This machine's cores and GPUs, and each run's share of them."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compogen.spec.run import Run
from compogen.study.work import Job
from compogen.threads import threads_from_environment

_MOST_USEFUL_THREADS = 16


@dataclass(frozen=True)
class Capacity:
    cores: int
    devices: tuple[str, ...] = ()
    """The GPUs that runs are spread over, by torch's names."""
    runs_per_gpu: int = 1
    workers: int | None = None
    runs_per_core: int = 1

    @property
    def gpus(self) -> int:
        return len(self.devices)

    @property
    def at_once(self) -> int:
        """The most models that train side by side."""
        slots = self.gpus * self.runs_per_gpu or self.cores
        return min(slots, self.workers or slots)

    def place(self, job: Job, running: Sequence[Job]) -> Job | None:
        """The job, on the least busy of the GPUs that suit it; or None if it has to wait."""
        if self.workers and len(running) >= self.workers:
            return None
        fits = sum(other.threads for other in running) + job.threads <= self.cores * self.runs_per_core
        cards = [name for name in self.devices if name != "mps" and job.device in ("auto", "cuda")]
        if suitable := cards or [name for name in self.devices if name == job.device]:
            load = Counter(other.device for other in running)
            device = min(suitable, key=load.__getitem__)
            # Runs that are only being scored have left their GPU, and no more of them pile up than there are cores.
            has_room = load[device] < self.runs_per_gpu and load["cpu"] < self.cores
            return replace(job, device=device) if has_room else None
        return job if fits or not running else None


def count_cores() -> int:
    """The cores that this process may use, by affinity and a container's quota."""
    from joblib import cpu_count

    return cpu_count()


def has_gpu_driver() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(Path(d).exists() for d in ("/dev/nvidiactl", "/dev/kfd"))


def find_gpus(wishes: set[str]) -> list[str]:
    """The GPUs that runs with these values of `train.device` would use. `auto` never means Apple's."""
    # Importing torch takes seconds, so first see whether there is a driver at all.
    if "mps" not in wishes and not (wishes and has_gpu_driver()):
        return []
    import torch

    if torch.backends.mps.is_available():
        return ["mps"]
    cards = [
        f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    ]
    return [card for card in cards if wishes & {"auto", "cuda", card}]


def device_for(run: Run) -> str:
    """What the run asks for. A control with no network has no use for a GPU."""
    return run.train.device if run.model.has_network else "cpu"


def threads_for(run: Run, launchers_choice: int) -> int:
    return run.train.threads or threads_from_environment() or launchers_choice


def share_cores(runs: Sequence[Run], cores: int, at_once: int | None = None) -> int:
    """Threads for each of a study's trained runs.

    Independent runs scale better than threads, so a run gets more than one only where cores would stand idle.
    The count is of all the study's runs, finished or not, so that a stop and a restart choose as the start did.
    """
    trained = sum(run.trains for run in runs)
    side_by_side = max(1, min(trained, at_once or trained))
    return max(1, min(cores // side_by_side, _MOST_USEFUL_THREADS))
