"""Runs the jobs as Ray tasks."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compogen.launch.ray.cluster import Cluster, connected
from compogen.launch.ray.nodes import check_nodes, needs_of
from compogen.launch.schedule import JobQueue
from compogen.launch.signals import StopRequests, catching_stop_signals
from compogen.store.ownership import has_heartbeat
from compogen.study.schema import RaySettings
from compogen.study.work import Job, Outcome, work_on
from compogen.threads import environment

_TICK_SECONDS = 0.5


def run_on_ray(queue: JobQueue, out: Path, settings: RaySettings, stop: StopRequests) -> None:
    with connected(settings) as cluster, _permit(out) as permit:
        check_nodes(cluster, queue.ready, settings, permit)
        if not settings.gpus and cluster.ray.cluster_resources().get("GPU"):
            queue.observer.notice("the cluster has GPUs, but ray.gpus is 0: the runs train on CPUs")
        tasks = _Tasks(cluster, settings, permit)
        while (queue or tasks.running) and not stop:
            queue.free_the_ownerless()
            while queue.ready:
                tasks.start(queue.ready.pop(0))
            queue.observer.tick([*tasks.running.values(), *queue.held])
            for path, outcome in tasks.wait():
                queue.settle(path, outcome.as_seen_by_launcher(stopping=bool(stop)))
        tasks.call_off()
        while tasks.running and not stop.urgent:
            for path, outcome in tasks.wait():
                queue.settle(path, outcome.as_seen_by_launcher(stopping=True))


class _Tasks:
    def __init__(self, cluster: Cluster, settings: RaySettings, permit: Path) -> None:
        self.running: dict[Any, Path] = {}
        self._ray = cluster.ray
        self._variables = cluster.variables
        self._settings = settings
        self._permit = permit
        # Ray's own retries have no bound when it kills a task for its memory, so the queue does the retrying.
        # A process serves one task, so that nothing that one run leaves behind can fail the next.
        self._task = cluster.ray.remote(max_retries=0, max_calls=1)(_work_in_task)

    def start(self, job: Job) -> None:
        cpus, gpus = needs_of(job, self._settings)
        task = self._task.options(name=job.folder.name, num_cpus=cpus, num_gpus=gpus)
        self.running[task.remote(job, self._permit, self._variables)] = job.folder

    def wait(self) -> Iterator[tuple[Path, Outcome]]:
        """The attempts that end within a tick."""
        if not self.running:
            time.sleep(_TICK_SECONDS)
            return
        ready, _ = self._ray.wait(list(self.running), timeout=_TICK_SECONDS)
        for reference in ready:
            try:
                outcome = self._ray.get(reference)
            except self._ray.exceptions.RayError as error:
                outcome = Outcome("crashed", f"its Ray worker died ({type(error).__name__})")
            yield self.running.pop(reference), outcome

    def call_off(self) -> None:
        """Have the tasks checkpoint and end. One that still waits for room has nothing to save."""
        self._permit.unlink(missing_ok=True)
        for reference, path in self.running.items():
            if not has_heartbeat(path):
                self._ray.cancel(reference, force=True)


@contextlib.contextmanager
def _permit(out: Path) -> Iterator[Path]:
    """A file that workers must be able to see. They go on for as long as it is there."""
    permit = out / f".ray-{secrets.token_hex(4)}"
    permit.touch()
    try:
        yield permit
    finally:
        permit.unlink(missing_ok=True)


def _work_in_task(job: Job, permit: Path, variables: dict[str, str]) -> Outcome:
    with environment(variables), catching_stop_signals() as signalled:
        return work_on(job, signalled.or_when(lambda: not permit.exists(), _TICK_SECONDS))
