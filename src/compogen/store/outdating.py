"""Scores whose model has been changed since. They stay on disk, and out of every table."""

import warnings
from collections.abc import Sequence

from compogen.errors import CompogenWarning
from compogen.spec.run import Run
from compogen.store.folder import OUTDATED, RunFolder


def outdate_replaced(fresh: Sequence[RunFolder], stored: Sequence[RunFolder]) -> None:
    """Record that the fresh runs are current, and that the stored ones which they replace are not."""
    for folder in fresh:
        (folder.path / OUTDATED).unlink(missing_ok=True)
    current = {folder.run.id for folder in fresh}
    others = [folder for folder in stored if folder.run.id not in current and not folder.is_outdated]
    clashing = [old.run for old in others if any(old.run.clashes_with(new.run) for new in fresh)]
    replaced = [old for old in others if any(_goes_with(old.run, gone) for gone in clashing)]
    for folder in replaced:
        folder.write_json(OUTDATED, {"replaced_by": sorted(current)})
    if replaced:
        names = ", ".join(sorted({folder.run.model.name for folder in replaced}))
        warnings.warn(
            f"{replaced[0].path.parents[1]} holds earlier scores of {names} from other content; they are kept, "
            "but left out of tables and reports from now on: to compare the two, give each a name of its own",
            CompogenWarning,
            stacklevel=2,
        )


def _goes_with(run: Run, replaced: Run) -> bool:
    """The same content under any seed or split; or a later step of a training that has begun again."""
    if (run.model, run.data.fingerprint) == (replaced.model, replaced.data.fingerprint):
        return True
    same_training = (run.lineage, run.seed) == (replaced.lineage, replaced.seed)
    return same_training and run.last_step > replaced.last_step
