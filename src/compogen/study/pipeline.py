"""The one path from an entry to its stored scores, whatever its kind and wherever it runs."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from compogen.data import progress
from compogen.evaluate import evaluate
from compogen.evaluate.subsets import inspected_subset
from compogen.representation import Representation
from compogen.spec.evaluation import INSPECTION
from compogen.store.folder import RunFolder
from compogen.store.ownership import LostOwnership
from compogen.study.entries import Entry, Oversight
from compogen.study.folders import Registrar, make_folder
from compogen.study.missing import is_inspected


def complete(
    entry: Entry, folder: RunFolder, oversight: Oversight, *, threads: int = 1, device: str | None = None
) -> None:
    """Train, inspect and evaluate, as far as the folder lacks these. The caller holds its lease."""
    entry.train(folder, threads, device, oversight)
    for step in entry.steps_to_score(folder):
        oversight.report(state="evaluating", step=entry.run.last_step, rate=None, seconds_left=None)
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
        )


def complete_here(entries: Sequence[Entry], out: Path | None) -> list[RunFolder]:
    """Carry entries out in this process, which alone can reach a user's objects. Without `out`, in memory."""
    if out is not None:
        make_folder(out)
    registrar = Registrar([])
    return [_complete_in_turn(entry, out, registrar) for entry in entries]


def _complete_in_turn(entry: Entry, out: Path | None, registrar: Registrar) -> RunFolder:
    label = f"{entry.run.model.name}, seed {entry.run.seed}"

    def report(activity: str = "", **_: object) -> None:
        progress.report(f"{label}: {activity}".removesuffix(": "), 0, None)

    while True:
        folder = RunFolder.planned(out, entry.run)
        with (
            contextlib.suppress(LostOwnership),
            folder.lease(lambda: report("another command is scoring it")),
        ):
            complete(entry, folder, Oversight(report=report))
            # Last, so that no report lists an entry that was interrupted, or whose source proved unusable.
            registrar.register(entry, folder)
            return folder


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
    folder.write_piece(step, INSPECTION, piece)
