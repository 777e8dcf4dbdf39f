"""A plan's folders under `--out`: making them, and finding what they still lack."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compogen.data import FactorDataset, Split, describe_split
from compogen.errors import InputError
from compogen.spec.evaluation import INSPECTION
from compogen.spec.run import Run
from compogen.store.folder import RunFolder, run_paths
from compogen.store.state import saved_step
from compogen.study.plan import PlannedRun


def prepare_folders(planned: Sequence[PlannedRun], out: Path) -> list[RunFolder]:
    """Give each run a folder with its spec and split. Nothing is written unless every check passes."""
    existing = existing_folders(out)
    check_against(planned, existing)
    make_folder(out)

    # A split that is already stored is kept, and shared with new runs, in case drawing it again would differ.
    stored_in = {_split_key(folder.run): folder for folder in existing.values() if folder.split_summary()}
    splits: dict[tuple[Any, ...], tuple[Split, dict[str, Any]]] = {}
    folders = []
    for member in planned:
        folder = RunFolder.create(out, member.run)
        folders.append(folder)
        earlier = existing.get(member.run.id)
        if earlier and earlier.run.data.categorical == member.run.data.categorical and _has_split(folder):
            continue
        key = (*_split_key(member.run), member.run.data.categorical)
        if key not in splits:
            sibling = stored_in.get(_split_key(member.run))
            splits[key] = _describe(member.data, member.split, sibling.read_split() if sibling else None)
        folder.write_split(*splits[key])
    return folders


def store_split(folder: RunFolder, data: FactorDataset, split: Split) -> None:
    folder.write_split(*_describe(data, split, None))


def existing_folders(out: Path) -> dict[str, RunFolder]:
    """The runs that are already there, by id. One from a newer format is refused."""
    if (out / "run.json").exists():
        raise InputError(f"{out} is a single run's folder; --out takes the study's folder, two levels up")
    folders = (RunFolder(path) for path in run_paths(out))
    return {folder.run.id: folder for folder in folders}


def check_against(planned: Sequence[PlannedRun], existing: dict[str, RunFolder]) -> None:
    """Refuse a plan that the stored runs rule out."""
    fingerprints: dict[str, set[str]] = {}
    for member in planned:
        fingerprints.setdefault(member.run.data.name, set()).add(member.run.data.fingerprint)
    for folder in existing.values():
        stored = folder.run.data
        if stored.fingerprint not in fingerprints.get(stored.name, {stored.fingerprint}):
            raise InputError(
                f"the data {stored.name} has changed since {folder.path} was made from it; so that old and new "
                "results are not mixed, restore the data or choose another --out"
            )
    for member in planned:
        if member.run.kind == "trained" and member.run.id in existing:
            _check_steps_were_kept(member.run, existing[member.run.id])


def is_finished(folder: RunFolder) -> bool:
    """Whether all that the run should leave is there and whole."""
    return all(is_scored(folder, step) for step in folder.run.evaluated_steps) and not needs_training(folder)


def is_scored(folder: RunFolder, step: int) -> bool:
    lacks_samples = INSPECTION in folder.run.piece_names and folder.read_samples(step) is None
    return not folder.missing_pieces(step) and not lacks_samples


def needs_training(folder: RunFolder) -> bool:
    run = folder.run
    if run.kind != "trained":
        return False
    if _steps_in_want_of_weights(folder):
        return True
    # The log can be mended from a checkpoint, so a folder with weights alone has to do without.
    return bool(folder.checkpoint_steps()) and folder.log.last_step() < run.last_step


def _steps_in_want_of_weights(folder: RunFolder) -> list[int]:
    """A folder without checkpoints was pared down on purpose, and does without the weights of a scored step."""
    absent = [step for step in folder.run.evaluated_steps if step not in folder.weight_steps()]
    return absent if folder.checkpoint_steps() else [step for step in absent if not is_scored(folder, step)]


def _check_steps_were_kept(run: Run, folder: RunFolder) -> None:
    kept = folder.weight_steps()
    reached = saved_step(folder)
    for step in _steps_in_want_of_weights(folder.planned_as(run)):
        if step < reached:
            raise InputError(
                f"{folder.path} is at step {reached}, and did not keep the weights of step {step} "
                f"(it kept: {', '.join(map(str, kept)) or 'none'}); ask for a kept step, or choose another --out"
            )
        # On another CPU training ends at other weights, whose scores would stand beside the old ones.
        if not reached and folder.scored_steps():
            raise InputError(
                f"{folder.path} holds scores but no weights, so no score can be added to it; "
                "ask for the scores that it has, or choose another --out"
            )


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=out):
            pass
    except OSError as error:
        cause = "it is a file" if out.is_file() else error.strerror
        raise InputError(f"cannot write to the folder {out}: {cause}; choose another --out") from error


def _has_split(folder: RunFolder) -> bool:
    return folder.split_summary() is not None and folder.read_split() is not None


def _split_key(run: Run) -> tuple[Any, ...]:
    return (run.data.fingerprint, run.data.split_digest or run.data.split, run.seed)


def _describe(data: FactorDataset, split: Split, stored: Split | None) -> tuple[Split, dict[str, Any]]:
    return stored or split, describe_split(data, stored or split)
