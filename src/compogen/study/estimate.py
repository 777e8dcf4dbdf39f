"""What the rest of a study will cost on this machine, from a short timing of each kind of run."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from compogen import readouts
from compogen.data import FactorDataset, Split, load_dataset, outline
from compogen.evaluate.subsets import scored_items
from compogen.spec.fields import canonical_json
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.store.state import saved_step
from compogen.study.entries import Entry, entry_for
from compogen.study.folders import check_against, existing_folders
from compogen.study.missing import is_finished
from compogen.study.plan import Plan
from compogen.threads import limited_threads

if TYPE_CHECKING:
    from compogen.train import StepCost

_LOG_BYTES_PER_STEP = 4
_RESULT_BYTES = 300_000
"""A run's split, its pieces of evaluation and its samples."""
_TRIAL_ITEMS = 16
_TRIAL_SHAPE = (300, 512)
"""Labels and features at which a readout is timed. Its cost is then scaled by both."""


@dataclass(frozen=True)
class Estimate:
    run: Run
    state: Literal["done", "started", "to do", "needs data"]
    threads: int
    seconds: float = 0.0
    disk_bytes: int = 0


def estimate_runs(plan: Plan, out: Path, threads_for: Callable[[Run], int]) -> Iterator[Estimate]:
    """An estimate for each of the plan's runs. Nothing is written."""
    existing = existing_folders(out)
    check_against(plan.entries, existing)
    timer = _Timer()
    for entry in plan.entries:
        run, threads = entry.run, threads_for(entry.run)
        folder = existing[run.id].planned_as(run) if run.id in existing else None
        if folder and is_finished(folder):
            yield Estimate(run, "done", threads)
            continue
        scored = max(run.evaluate.labels) + sum(map(len, scored_items(run, entry.split).values()))
        cost = timer.cost(entry, threads, scored, folder)
        yield Estimate(run, "started" if folder and saved_step(folder) else "to do", threads, *cost)
    for run in plan.unfetched:
        published, threads = outline(run.data.name), threads_for(run)
        stand_in = load_dataset("colour-sprites" if published.image_shape == (64, 64, 3) else "dsprites")
        scored = min(published.n_items, 2 * (run.evaluate.max_items or published.n_items))
        items = np.arange(len(stand_in))
        entry = entry_for(run, stand_in, Split(run.data.split, None, items, items[:0], items[:0]))
        yield Estimate(run, "needs data", threads, *timer.cost(entry, threads, scored, None))


class _Timer:
    """Times each network and each readout once, however many runs share it."""

    def __init__(self) -> None:
        self._networks: dict[str, StepCost] = {}
        self._readouts: dict[tuple[str, str], tuple[float, float]] = {}
        self._features: dict[tuple[str, str], tuple[int, float]] = {}

    def cost(self, entry: Entry, threads: int, n_scored: int, folder: RunFolder | None) -> tuple[float, int]:
        """The seconds and the bytes that the run still needs."""
        run = entry.run
        evaluations = sum(not folder or bool(folder.missing_scores(step)) for step in run.evaluated_steps)
        width, encoding = self._width_and_seconds(entry)
        seconds = evaluations * (self._readout_seconds(entry, threads, n_scored, width) + n_scored * encoding)
        disk_bytes = evaluations * _RESULT_BYTES
        if not run.model.has_network or (run.model.digest and entry.code_file is None):
            return seconds, disk_bytes

        network = self._network(entry, threads)
        steps = max(0, run.last_step - (saved_step(folder) if folder else 0))
        seconds += steps * network.seconds + evaluations * n_scored * network.encode_seconds_per_item
        if steps:
            checkpoints = 2 - min(2, len(folder.checkpoint_steps()) if folder else 0)
            disk_bytes += checkpoints * network.checkpoint_bytes + evaluations * network.weights_bytes
        return seconds, disk_bytes + steps * _LOG_BYTES_PER_STEP

    def _width_and_seconds(self, entry: Entry) -> tuple[int, float]:
        """The width of the features, and the seconds for one item's, unless the timing of a network covers those."""
        run, some = entry.run, entry.split.train[:_TRIAL_ITEMS]
        if run.model.has_network:
            return 2 * run.model.architecture.features if run.model.architecture else _TRIAL_SHAPE[1], 0.0
        if (key := (run.model.name, run.data.fingerprint)) not in self._features:
            representation = entry.representation(RunFolder.planned(None, run), 0, None)
            start = time.perf_counter()
            width = sum(mode.width for mode in representation.encode(some).values())
            self._features[key] = width, (time.perf_counter() - start) / len(some)
        return self._features[key]

    def _network(self, entry: Entry, threads: int) -> "StepCost":
        from compogen.train import time_step

        run, data, train = entry.run, entry.data, entry.run.train
        network = [run.model.untrained().identity(), data.image_shape]
        # An untrained model only encodes, which its trained sibling's timing has measured.
        keys = [
            canonical_json([*network, train.batch, train.optimiser, train.precision]),
            canonical_json(network),
        ]
        wanted = keys[not run.trains]
        if wanted not in self._networks:
            timed = time_step(run, data, threads=threads, code_file=entry.code_file, items=entry.split.train)
            self._networks |= dict.fromkeys(keys, timed)
        return self._networks[wanted]

    def _readout_seconds(self, entry: Entry, threads: int, n_scored: int, width: int) -> float:
        data, seconds = entry.data, 0.0
        for fit in entry.run.evaluate.fits():
            key = (fit.readout, data.fingerprint)
            if key not in self._readouts:
                with limited_threads(threads):
                    self._readouts[key] = _time_readout(fit.readout, data)
            fitting, predicting = self._readouts[key]
            seconds += fitting * width * fit.n_labels / math.prod(_TRIAL_SHAPE) + predicting * n_scored
        return seconds


def _time_readout(readout: str, data: FactorDataset) -> tuple[float, float]:
    """The seconds of one fit at the trial's shape, and of one item's prediction."""
    random = np.random.default_rng(0)
    values = data.targets(random.integers(len(data), size=_TRIAL_SHAPE[0]))
    targets = [
        readouts.Target(factor.name, column, factor.categorical)
        for factor, column in zip(data.factor_info, values.T, strict=True)
    ]
    features = np.maximum(random.standard_normal(_TRIAL_SHAPE, dtype=np.float32), 0)
    # The first call loads compiled code.
    readouts.fit(readout, features[:, :2], targets).predict(features[:, :2])
    start = time.perf_counter()
    fitted = readouts.fit(readout, features, targets)
    middle = time.perf_counter()
    fitted.predict(features)
    return middle - start, (time.perf_counter() - middle) / len(features)
