"""Write the losses that training measures to the run's log, and to TensorBoard."""

import math
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from compogen.errors import RunFailure, import_extra
from compogen.models.state import from_json, to_json
from compogen.store.log import Log
from compogen.train.trainer import Measures

ROW_STEPS = 50
EARLY_ROW_STEPS = 10
OWN_COLUMNS = ("step", "seconds", "threads")


def has_row(step: int) -> bool:
    """The first rows come sooner, so that a very short run has a curve too."""
    return step % (ROW_STEPS if step > ROW_STEPS else EARLY_ROW_STEPS) == 0


def is_complete(log: Log, last_step: int) -> bool:
    logged = {row["step"] for row in log.rows()}
    expected = (step for step in range(EARLY_ROW_STEPS, last_step, EARLY_ROW_STEPS) if has_row(step))
    return logged.issuperset(expected) and max(logged, default=0) >= last_step


def rows_in(saved: np.ndarray) -> list[dict[str, Any]]:
    return from_json(saved)["rows"]


class Journal:
    """Averages the steps' measures into the log's rows.

    A checkpoint holds a copy (`saved`), and the log is rewritten from that whenever training starts. So the log
    has no gap, no torn line and no step twice, whatever happened to the run or to the file.
    """

    def __init__(self, log: Log, saved: np.ndarray | None, *, threads: int, curves: Path | None) -> None:
        kept: dict[str, Any] = {"rows": [], "steps": [], "seconds": 0.0}
        if saved is not None:
            kept = from_json(saved)
        self._log = log
        self._threads = threads
        self._rows: list[dict[str, Any]] = kept["rows"]
        self._steps: list[dict[str, float]] = kept["steps"]
        """The measures of each step since the last row."""
        self._unread: list[tuple[int, Measures]] = []
        self._origin = time.monotonic() - kept["seconds"]
        log.rewrite(self._rows)
        self._curves = None if curves is None else _open_curves(curves)
        for row in self._rows:
            self._draw(row)

    @property
    def seconds(self) -> float:
        """The time that the steps so far took, over all of the run's starts."""
        return time.monotonic() - self._origin

    def add(self, step: int, measures: Measures) -> None:
        """Note a step's measures, without waiting for the device."""
        self._unread.append((step, measures))

    def recent_loss(self) -> float:
        self._read()
        return fmean(step["loss"] for step in self._steps) if self._steps else self._rows[-1]["loss"]

    def write_row(self, step: int) -> None:
        self._read()
        row: dict[str, Any] = {"step": step, "seconds": round(self.seconds, 3), "threads": self._threads}
        for name in dict.fromkeys(["loss", *(name for measures in self._steps for name in measures)]):
            values = [measures[name] for measures in self._steps if name in measures]
            row.setdefault(name, fmean(values) if all(map(math.isfinite, values)) else None)
        self._steps = []
        self._rows.append(row)
        self._log.append(row)
        self._draw(row)

    def saved(self) -> np.ndarray:
        self._read()
        return to_json({"rows": self._rows, "steps": self._steps, "seconds": self.seconds})

    def close(self) -> None:
        if self._curves is not None:
            self._curves.close()

    def _read(self) -> None:
        """Fetch the unread measures from the device in one transfer, and fail on a loss that is not finite."""
        unread, self._unread = self._unread, []
        if not unread:
            return
        values = iter(torch.stack([value for _, measures in unread for value in measures.values()]).tolist())
        for step, measures in unread:
            numbers = {name: next(values) for name in measures}
            if not math.isfinite(numbers["loss"]):
                raise diverged(
                    f"the loss became {'NaN' if math.isnan(numbers['loss']) else 'infinite'}", step
                )
            self._steps.append(numbers)

    def _draw(self, row: dict[str, Any]) -> None:
        if self._curves is not None:
            for name, value in row.items():
                if name not in OWN_COLUMNS and value is not None:
                    self._curves.add_scalar(name, value, row["step"])


def diverged(what: str, step: int) -> RunFailure:
    return RunFailure(f"{what} at step {step}; try a lower train.learning_rate, or train.clip = 1")


def _open_curves(directory: Path) -> Any:
    import_extra("tensorboard", "tensorboard")
    from torch.utils.tensorboard import SummaryWriter

    for outdated in directory.glob("events.out.tfevents.*"):
        outdated.unlink()
    # `purge_step` tells a TensorBoard that is already watching to forget what it has read.
    return SummaryWriter(str(directory), purge_step=0, flush_secs=30)
