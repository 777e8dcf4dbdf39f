"""The training loop."""

import contextlib
import time
import warnings
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from compogen.data import FactorDataset
from compogen.errors import CompogenWarning, Stopped
from compogen.models.devices import choose_device, device_name
from compogen.store.folder import RunFolder
from compogen.store.tensors import Tensors
from compogen.threads import cpu_name
from compogen.train import graph, machine, resume
from compogen.train.journal import Journal, diverged, has_row
from compogen.train.timing import choose_precision
from compogen.train.trainer import Trainer, TrainSet, weights_in

PROGRESS_SECONDS = 0.3


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float
    rate: float
    """Recent steps a second."""
    seconds_left: float


def train(
    folder: RunFolder,
    data: FactorDataset,
    train_items: np.ndarray,
    *,
    threads: int,
    device: str | None = None,
    code_file: Path | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Callable[[Progress], None] = lambda _: None,
) -> None:
    """Train the folder's run to its last step, from its newest intact checkpoint.

    Afterwards the folder holds a complete log, and weights for every evaluated step. `threads` is used only
    if the run names none and has not started before. Raises `Stopped`, after a checkpoint, once
    `should_stop()` is true, and `RunFailure` if the loss is not finite.
    """
    run = folder.run
    missing = resume.recover_weights(folder)
    if not missing and resume.recover_log(folder):
        return
    steps_done, checkpoint = resume.starting_point(folder, missing)
    where = choose_device(device or run.train.device)
    threads = folder.started.get("threads") or run.train.threads or threads

    with machine.set_up(where, threads):
        trainer = TrainSet(run, data, train_items, code_file).trainer(where)
        trainer.precision = folder.started.get("precision") or choose_precision(trainer, run.train)
        folder.record_device(device_name(where))
        folder.record_start(threads=threads, precision=trainer.precision, device=where.type, cpu=cpu_name())
        if checkpoint is not None and (unsaved := trainer.restore(steps_done, checkpoint.arrays)):
            folder.add_caveat(resume.caution_unsaved(run, unsaved))
        if where.type == "cuda" and (reason := graph.capture(trainer)):
            warnings.warn(f"{run.id} trains without a CUDA graph: {reason}", CompogenWarning, stacklevel=2)
        journal = Journal(
            folder.log,
            None if checkpoint is None else checkpoint.arrays["journal"],
            threads=threads,
            curves=folder.path / "tensorboard" if run.train.tensorboard else None,
        )
        with contextlib.closing(journal):
            _take_steps(folder, trainer, journal, missing, should_stop, progress)
    # The next run starts training on this GPU while this one is evaluated, and needs the memory.
    del trainer
    torch.cuda.empty_cache()


def _take_steps(
    folder: RunFolder,
    trainer: Trainer,
    journal: Journal,
    kept_steps: list[int],
    should_stop: Callable[[], bool],
    progress: Callable[[Progress], None],
) -> None:
    settings = folder.run.train
    saved_at = time.monotonic()
    reports = deque([(trainer.steps_done, time.monotonic())], maxlen=30)

    for step in range(trainer.steps_done + 1, settings.steps + 1):
        journal.add(step, trainer.step())
        last = step == settings.steps
        # Asked before anything is written, since it raises where another process has taken the run over.
        stop = should_stop() and not last
        if last or has_row(step):
            journal.write_row(step)

        if last or time.monotonic() - reports[-1][1] >= PROGRESS_SECONDS:
            loss = journal.recent_loss()
            reports.append((step, time.monotonic()))
            rate = (step - reports[0][0]) / max(reports[-1][1] - reports[0][1], 1e-9)
            progress(Progress(step, settings.steps, loss, rate, (settings.steps - step) / rate))

        if last or stop or step in kept_steps or time.monotonic() - saved_at >= settings.checkpoint_seconds:
            _save(folder, trainer, journal, with_weights=step in kept_steps)
            saved_at = time.monotonic()
        if stop:
            raise Stopped(f"{folder.run.id} stopped at step {step} of {settings.steps}")


def _save(folder: RunFolder, trainer: Trainer, journal: Journal, *, with_weights: bool) -> None:
    state = {"journal": journal.saved(), **trainer.state()}
    if not trainer.is_finite():
        raise diverged("the weights became NaN or infinite", trainer.steps_done)
    folder.write_checkpoint(trainer.steps_done, Tensors(state))
    if with_weights:
        folder.write_weights(trainer.steps_done, Tensors(weights_in(state)))
