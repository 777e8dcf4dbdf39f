"""`--on local`: runs side by side on this machine's cores and GPUs."""

import multiprocessing.connection
import time
from dataclasses import replace

from compogen.launch.machine import Capacity
from compogen.launch.schedule import JobQueue
from compogen.launch.signals import StopRequests
from compogen.launch.worker import Worker
from compogen.store.folder import RunFolder
from compogen.store.state import run_status
from compogen.study.work import Job, Outcome

_TICK_SECONDS = 0.25
_PATIENCE_SECONDS = 120.0
"""How long a worker gets to save its work after a stop."""


def run_locally(queue: JobQueue, capacity: Capacity, stop: StopRequests) -> None:
    pool = _Pool(capacity)
    try:
        while (queue or pool.running) and not stop:
            queue.free_the_ownerless()
            pool.start_what_fits(queue.ready)
            queue.observer.tick([job.folder for job in pool.running] + queue.held)
            for job, outcome in pool.wait():
                queue.settle(job.folder, outcome.as_seen_by_launcher(stopping=bool(stop)))
    finally:
        # Whatever went wrong in this process, the workers get to save.
        last_outcomes = pool.wind_down(stop)
    for job, outcome in last_outcomes:
        queue.settle(job.folder, outcome.as_seen_by_launcher(stopping=True))


def _as_cpu_job(job: Job) -> Job:
    """Scoring is mostly the CPU's work, so the next run may start training on the GPU meanwhile."""
    is_scoring = job.gpu is not None and run_status(RunFolder(job.folder)).state == "evaluating"
    return replace(job, device="cpu") if is_scoring else job


class _Pool:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._workers: list[Worker] = []

    @property
    def running(self) -> list[Job]:
        return [worker.job for worker in self._workers if worker.job]

    def start_what_fits(self, ready: list[Job]) -> None:
        """Start jobs in their order, passing over those that have to wait, and take them off the list."""
        running = [_as_cpu_job(job) for job in self.running] if ready else []
        no_room_for = set()
        for job in list(ready):
            needs = (job.device, job.threads)
            if needs not in no_room_for and (placed := self._capacity.place(job, running)):
                ready.remove(job)
                running.append(placed)
                self._worker_for(placed).start(placed)
            else:
                no_room_for.add(needs)

    def wait(self) -> list[tuple[Job, Outcome]]:
        """The attempts that end within a tick."""
        busy = [worker for worker in self._workers if worker.job]
        ready = multiprocessing.connection.wait([worker.connection for worker in busy], _TICK_SECONDS)
        return [worker.collect() for worker in busy if worker.connection in ready]

    def wind_down(self, stop: StopRequests) -> list[tuple[Job, Outcome]]:
        """Let the workers save their work, and end them."""
        for worker in self._workers:
            worker.ask_to_stop()
        ended = []
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.running and not stop.urgent and time.monotonic() < deadline:
            ended += self.wait()
        for worker in self._workers:
            worker.close()
        return ended

    def _worker_for(self, job: Job) -> Worker:
        self._workers = [worker for worker in self._workers if worker.job or worker.alive]
        for worker in self._workers:
            if worker.job is None and (job.gpu is None or worker.gpu in (None, job.gpu)):
                return worker
        self._workers.append(Worker(job.threads))
        return self._workers[-1]
