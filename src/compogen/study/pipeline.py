"""The one path from an entry to its stored scores, whatever its kind and wherever it runs."""

import contextlib
import dataclasses
import time
from pathlib import Path

import pandas as pd

from compogen import progress
from compogen.evaluate.subsets import inspected_subset
from compogen.representation import Representation
from compogen.spec.evaluation import INSPECTION
from compogen.store.folder import DamagedRun, RunFolder
from compogen.store.ownership import LostOwnership
from compogen.study.entries import Entry, Oversight, Predictions
from compogen.study.folders import Registrar, make_folder
from compogen.study.missing import is_inspected, is_scored
from compogen.tasks import evaluate


def complete(
    entry: Entry, folder: RunFolder, oversight: Oversight, *, threads: int = 1, device: str | None = None
) -> None:
    """Train, inspect and evaluate, as far as the folder lacks these. The caller holds its lease."""
    entry.train(folder, threads, device, oversight)
    for step in entry.steps_to_score(folder):
        if is_scored(folder, step) and oversight.predictions is None:
            continue
        oversight.report(state="evaluating", step=entry.run.last_step, rate=None, seconds_left=None)
        began = time.process_time()
        representation = entry.representation(folder, step, device)
        if not is_inspected(folder, step):
            _inspect(entry, representation, folder, step, oversight)
        evaluate(
            folder,
            step,
            representation,
            entry.data,
            entry.split,
            should_stop=oversight.should_stop,
            progress=lambda activity: oversight.report(activity=activity),
            before_saving=oversight.before_saving,
            predictions=oversight.predictions,
        )
        folder.write_scoring_cost(step, time.process_time() - began)


class LocalWork:
    """Carries entries out in this process, which alone can reach a user's objects. Without `out`, in memory."""

    def __init__(self, out: Path | None) -> None:
        if out is not None:
            make_folder(out)
        self._out = out
        self._registrar = Registrar([])

    def complete(self, asked: Entry, predictions: Predictions | None = None) -> RunFolder:
        """The entry's folder, seen as it was asked for, once this process has had its turn there."""
        label = f"{asked.run.model.name}, seed {asked.run.seed}"
        fits = {fit.name for fit in asked.run.evaluate.fits()}

        def report(activity: str = "", **_: object) -> None:
            progress.report(f"{label}: {activity}".removesuffix(": "), 0, None)

        def pass_on(chunk: pd.DataFrame) -> None:
            if predictions:
                predictions(chunk[(chunk.readout.astype(str) + "-" + chunk.n_labels.astype(str)).isin(fits)])

        while True:
            folder = RunFolder.planned(self._out, asked.run)
            with contextlib.suppress(LostOwnership), folder.lease(lambda: report("another command has it")):
                entry = _with_earlier_requests(asked, folder)
                folder = folder.planned_as(entry.run)
                complete(entry, folder, Oversight(report=report, predictions=predictions and pass_on))
                # Last, so that no report lists an entry that was interrupted, or whose source proved unusable.
                self._registrar.register(entry, folder)
                return RunFolder(folder.files, asked.run)


def _with_earlier_requests(entry: Entry, folder: RunFolder) -> Entry:
    """The readouts and metrics that the folder has on these same items stay in its table."""
    with contextlib.suppress(DamagedRun):
        if (stored := RunFolder(folder.files).run).sampling == entry.run.sampling:
            evaluation = entry.run.evaluate
            if set(stored.score_names) - set(entry.run.score_names):
                united = evaluation.united(stored.evaluate, evaluation.steps)
                return dataclasses.replace(entry, run=entry.run.replace(evaluate=united))
    return entry


def _inspect(
    entry: Entry, representation: Representation, folder: RunFolder, step: int, oversight: Oversight
) -> None:
    from compogen.sources.inspection import inspect_model
    from compogen.sources.trained import ModelRepresentation

    assert isinstance(representation, ModelRepresentation)
    subset = inspected_subset(entry.run, entry.split)
    piece, samples = inspect_model(
        representation, entry.data, entry.split, seed=entry.run.seed, subset=subset
    )
    oversight.before_saving()
    folder.write_samples(step, samples)
    folder.write_scores(step, INSPECTION, piece)
