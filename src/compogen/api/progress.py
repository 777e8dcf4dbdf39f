"""The progress of a launch. It is read from the runs' folders, and so serves every engine."""

import time
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from compogen.api.display import Display, console, count_bar, duration
from compogen.errors import CompogenWarning
from compogen.launch.schedule import Observer
from compogen.store.folder import RunFolder
from compogen.store.ownership import has_heartbeat
from compogen.store.state import Status, run_status
from compogen.study.work import Outcome

_MOST_BARS = 12
_SECONDS_BETWEEN_LOOKS = 0.5


class LaunchProgress:
    def __init__(self, display: Display, n_jobs: int) -> None:
        self.observer = Observer(tick=self._tick, finished=self._finished, notice=console.print)
        self._display, self._n_jobs = display, n_jobs
        self._n_finished = 0
        self._next_look = 0.0
        self._folder = cache(RunFolder)
        self._warn_once = cache(lambda message: warnings.warn(message, CompogenWarning, stacklevel=2))

    def _tick(self, running: Sequence[Path]) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        bars = [count_bar(self._n_finished, self._n_jobs)]
        for path in filter(has_heartbeat, running):
            if len(bars) <= _MOST_BARS and (status := run_status(self._folder(path))).active:
                self._pass_on(status.warnings)
                steps = self._folder(path).run.last_step
                bars.append(
                    (f"{path.name}: {_detail(status, steps)}", status.step / steps if steps else None)
                )
        self._display.show(*bars)

    def _finished(self, path: Path, outcome: Outcome) -> None:
        self._pass_on(outcome.warnings)
        if outcome.kind != "stopped":
            self._n_finished += 1
            flag = outcome.cause if outcome.kind == "failed" else self._folder(path).collapse()
            count = f"[{self._n_finished}/{self._n_jobs}]"
            console.print(f"{count} {path.name} {outcome.kind}" + (f" ({flag})" if flag else ""))

    def _pass_on(self, messages: Sequence[str]) -> None:
        for message in messages:
            self._warn_once(message)


def _detail(status: Status, steps: int) -> str:
    if status.state == "evaluating":
        return status.activity or "evaluating"
    if status.loss is None or status.rate is None:
        return status.activity or "starting"
    left = duration(status.seconds_left)
    return f"step {status.step:,}/{steps:,}, loss {status.loss:.1f}, {status.rate:.1f} steps/s, {left} left"
