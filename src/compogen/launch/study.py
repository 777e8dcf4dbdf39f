"""Carries out whatever a study's folder still lacks, on the chosen engine."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compogen.errors import CompogenWarning, InputError, import_extra
from compogen.launch.local import run_locally
from compogen.launch.machine import (
    Capacity,
    count_cores,
    device_for,
    find_gpus,
    has_gpu_driver,
    share_cores,
    threads_for,
)
from compogen.launch.ray.cluster import check_ray
from compogen.launch.ray.tasks import run_on_ray
from compogen.launch.schedule import JobQueue, Observer
from compogen.launch.signals import catching_stop_signals
from compogen.launch.slurm.follow import run_on_slurm
from compogen.launch.slurm.options import asks_for_gpus, check_slurm
from compogen.spec.run import Run
from compogen.store.state import run_status
from compogen.study.folders import prepare_folders
from compogen.study.missing import is_finished
from compogen.study.plan import Plan
from compogen.study.schema import Launching
from compogen.study.work import Job, Outcome

Engine = Literal["local", "slurm", "ray"]


@dataclass(frozen=True)
class Launch:
    """How a launch ended."""

    outcomes: dict[Path, Outcome]
    interrupted: bool = False
    left_queued: bool = False


def local_capacity(launching: Launching, runs: Sequence[Run]) -> Capacity:
    devices = find_gpus({device_for(run) for run in runs} - {"cpu"})
    settings = launching.local
    return Capacity(
        count_cores(), tuple(devices), settings.runs_per_gpu, settings.workers, settings.runs_per_core
    )


def prepare_jobs(plan: Plan, out: Path, engine: Engine) -> list[Job]:
    """Make the folders, and return a job for each run that is missing something or has failed."""
    runs = [entry.run for entry in plan.entries]
    if any(run.train.tensorboard for run in runs):
        import_extra("tensorboard", "tensorboard")
    # What was granted is named, so that a job which cannot use its GPU fails, and one with none leaves them alone.
    automatic = "auto"
    match engine:
        case "local":
            capacity = local_capacity(plan.launching, runs)
            _check_devices(runs, capacity.devices)
            for_training, for_controls = share_cores(runs, capacity.cores, capacity.at_once), 1
        case "slurm":
            check_slurm(plan.launching.slurm, out.resolve())
            for_training = for_controls = plan.launching.slurm.cpus or 1
            automatic = "cuda" if asks_for_gpus(plan.launching.slurm) else "cpu"
        case "ray":
            check_ray(plan.launching.ray, runs)
            for_training = for_controls = plan.launching.ray.cpus or 1
            automatic = "cuda" if plan.launching.ray.gpus else "cpu"
    jobs = []
    for entry, folder in zip(plan.entries, prepare_folders(plan.entries, out.resolve()), strict=True):
        if not is_finished(folder) or run_status(folder).state == "failed":
            choice = for_training if entry.run.trains else for_controls
            threads = folder.started.get("threads") or threads_for(entry.run, choice)
            device = device_for(entry.run).replace("auto", automatic)
            jobs.append(Job(folder.path, threads, device, entry.code_file, entry.address))
    return jobs


def launch(plan: Plan, jobs: Sequence[Job], out: Path, engine: Engine, observer: Observer) -> Launch:
    if not jobs:
        return Launch({})
    queue = JobQueue(jobs, plan.launching.retries, observer)
    # A dropped connection to the login node is no reason to cancel Slurm's jobs.
    with catching_stop_signals(hang_up=engine != "slurm") as stop:
        match engine:
            case "local":
                run_locally(
                    queue, local_capacity(plan.launching, [entry.run for entry in plan.entries]), stop
                )
            case "slurm":
                run_on_slurm(queue, out.resolve(), plan.launching.slurm, stop)
            case "ray":
                run_on_ray(queue, out.resolve(), plan.launching.ray, stop)
    stopped = any(outcome.kind == "stopped" for outcome in queue.outcomes.values())
    return Launch(queue.outcomes, bool(stop) or stopped, len(queue.outcomes) < len(jobs))


def _check_devices(runs: Sequence[Run], present: Sequence[str]) -> None:
    if not present and any(run.trains and run.train.device == "auto" for run in runs):
        advice = "install a build of torch that can, or set train.device to cpu"
        if any(os.environ.get(name, "0") != "0" for name in ("SLURM_GPUS_ON_NODE", "SLURM_GPUS")):
            raise InputError(f"Slurm gave this job a GPU, and torch cannot use it: {advice}")
        if has_gpu_driver() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
            message = (
                f"this machine has a GPU's driver, but torch can use no GPU, so the CPU trains: {advice}"
            )
            warnings.warn(message, CompogenWarning, stacklevel=2)
    kinds = {device.partition(":")[0] for device in present}
    for device in sorted({device_for(run) for run in runs} - {"auto", "cpu", *present, *kinds}):
        raise InputError(f"train.device is {device}, which this machine or this build of torch does not have")
