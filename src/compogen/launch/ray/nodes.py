"""The check, before any work, that every node sees what the runs need."""

import importlib.metadata
import os
from collections.abc import Sequence
from pathlib import Path

from compogen.data import reopen_data
from compogen.errors import InputError, RunFailure
from compogen.launch.ray.cluster import Cluster
from compogen.spec.data import Data
from compogen.store.folder import RunFolder
from compogen.study.schema import RaySettings
from compogen.study.work import Job
from compogen.threads import environment


def needs_of(job: Job, settings: RaySettings) -> tuple[int, float]:
    """The CPUs and GPUs that the job's task asks for."""
    return max(settings.cpus or 1, job.threads), 0 if job.device == "cpu" else settings.gpus


def check_nodes(cluster: Cluster, jobs: Sequence[Job], settings: RaySettings, permit: Path) -> None:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    ray = cluster.ray
    takers: dict[str, str] = {}
    for cpus, gpus in {needs_of(job, settings) for job in jobs}:
        fitting = {
            node["NodeID"]: node["NodeManagerHostname"]
            for node in ray.nodes()
            if node["Alive"]
            and node["Resources"].get("CPU", 0) >= cpus
            and node["Resources"].get("GPU", 0) >= gpus
        }
        if not fitting:
            raise InputError(
                f"no node of the Ray cluster has the {cpus} CPUs and {gpus:g} GPUs that a run asks for"
            )
        takers |= fitting

    runs = {job: RunFolder(job.folder).run for job in jobs}
    data = list({run.data.fingerprint: run.data for run in runs.values()}.values())
    files = {job.code_file: run.model.digest for job, run in runs.items() if job.code_file}
    look = ray.remote(num_cpus=0, max_retries=0)(_look_around)
    looks = {
        node: look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote(
            importlib.metadata.version("compogen"), permit, data, files, cluster.variables
        )
        for node in takers
    }
    for node, reference in looks.items():
        try:
            fault = ray.get(reference)
        except ray.exceptions.RayError as error:
            fault = f"cannot run compogen: {str(error).strip().splitlines()[-1]}"
        if fault:
            raise InputError(f"the Ray node {takers[node]} {fault}")


def _look_around(
    version: str, permit: Path, data: Sequence[Data], files: dict[Path, str | None], variables: dict[str, str]
) -> str | None:
    """What this node lacks, if anything."""
    if (installed := importlib.metadata.version("compogen")) != version:
        return f"has compogen {installed}, not {version}"
    if not permit.exists() or not os.access(permit.parent, os.W_OK):
        return f"cannot write to {permit.parent}, which must be on a file system that all nodes share"
    try:
        with environment(variables):
            for spec in data:
                reopen_data(spec)
    except (InputError, RunFailure, OSError) as error:
        return f"cannot open the data: {error}"
    for file, digest in files.items():
        from compogen.formats.python_file import read_source

        if not file.is_file() or read_source(file)[1] != digest:
            return f"does not see the method's file {file} as this machine does"
    return None
