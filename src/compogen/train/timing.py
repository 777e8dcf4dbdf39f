"""Time a few steps, to choose the faster precision and to estimate what a run will cost."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from compogen.data import FactorDataset
from compogen.errors import InputError
from compogen.models.devices import choose_device
from compogen.models.images import as_pixels
from compogen.spec.run import Run
from compogen.spec.training import Training
from compogen.train import graph, machine
from compogen.train.trainer import Measures, Trainer, TrainSet, weights_in

BF16_GAIN = 1.15
"""`auto` chooses bf16 only if it is at least this many times as fast as float32."""
_SECONDS_EACH = 0.25
_MOST_ROUNDS = 15


class StepCost(NamedTuple):
    seconds: float
    checkpoint_bytes: int
    weights_bytes: int
    encode_seconds_per_item: float


def choose_precision(trainer: Trainer, settings: Training) -> str:
    """Resolve `auto` by timing steps that are then undone. A CPU's flags do not tell whether bf16 is faster."""
    has_bf16 = trainer.device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
    if settings.precision == "bf16" and not has_bf16:
        raise InputError("this GPU has no native bf16: set train.precision to float32 or auto")
    if settings.precision != "auto":
        return settings.precision
    if not has_bf16:
        return "float32"
    float32, bf16 = _step_seconds(trainer, ["float32", "bf16"])
    return "bf16" if BF16_GAIN * bf16 < float32 else "float32"


def time_step(
    run: Run,
    data: FactorDataset,
    *,
    threads: int,
    code_file: Path | None = None,
    items: np.ndarray | None = None,
) -> StepCost:
    """Time a few steps of the run on this machine, on the first of these train items, writing nothing."""
    device = choose_device(run.train.device)
    items = np.arange(len(data)) if items is None else items
    with machine.set_up(device, run.train.threads or threads):
        trainer = TrainSet(run, data, items, code_file, limit=run.train.batch).trainer(device)
        (seconds,) = _step_seconds(trainer, [choose_precision(trainer, run.train)])
        model = trainer.model.eval()
        pixels = as_pixels(trainer.images, channels_last=model.channels_last)
        with torch.no_grad():
            (encode_seconds,) = _median_seconds([lambda: model.represent(pixels)], device)
        state = trainer.state()
    return StepCost(
        seconds,
        checkpoint_bytes=sum(array.nbytes for array in state.values()),
        weights_bytes=sum(array.nbytes for array in weights_in(state).values()),
        encode_seconds_per_item=encode_seconds / len(pixels),
    )


def _step_seconds(trainer: Trainer, precisions: Sequence[str]) -> list[float]:
    replays: dict[str, Callable[[], Measures] | None] = {}
    for precision in precisions:
        trainer.precision, trainer.replay = precision, None
        graph.capture(trainer)
        replays[precision] = trainer.replay

    def step(precision: str) -> None:
        trainer.precision, trainer.replay = precision, replays[precision]
        trainer.step()

    with graph.undoing_steps(trainer):
        seconds = _median_seconds([partial(step, precision) for precision in precisions], trainer.device)
    trainer.replay = None
    return seconds


def _median_seconds(works: Sequence[Callable[[], object]], device: torch.device) -> list[float]:
    """Each function's median time, after one call to warm up. They take turns, so a busy machine slows all alike."""

    def seconds(work: Callable[[], object]) -> float:
        machine.synchronise(device)
        start = time.perf_counter()
        work()
        machine.synchronise(device)
        return time.perf_counter() - start

    for work in works:
        work()
    rounds: list[list[float]] = []
    while len(rounds) < 2 or (len(rounds) < _MOST_ROUNDS and np.sum(rounds) < _SECONDS_EACH * len(works)):
        rounds.append([seconds(work) for work in works])
    return np.median(rounds, axis=0).tolist()
