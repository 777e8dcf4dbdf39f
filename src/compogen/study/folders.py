"""Give each entry its folder under `out`, after checking that what is stored there allows it."""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compogen.caveats import caution
from compogen.data import Split, describe_split
from compogen.errors import CompogenWarning, InputError, option
from compogen.spec.run import Run
from compogen.store.finding import runs_in
from compogen.store.folder import RunFolder
from compogen.study.entries import Entry
from compogen.study.missing import check_steps_were_kept


def prepare_folders(entries: Sequence[Entry], out: Path) -> list[RunFolder]:
    """Give each entry a folder with its spec and split. Nothing is written unless every check passes."""
    existing = existing_folders(out)
    check_against(entries, existing)
    make_folder(out)
    registry = SplitRegistry(existing.values())
    folders = []
    for entry in entries:
        if entry.run.id in existing:
            existing[entry.run.id].unpack_into(out)
            for damage in existing[entry.run.id].damage():
                warnings.warn(damage, CompogenWarning, stacklevel=2)
            entry = with_stored_scores(entry, existing[entry.run.id])
        if (kept := registry.stored_split(entry.run)) and not kept.has_sides_of(entry.split):
            message = f"the folder keeps its stored split, which has other items than {kept.spec} gives today"
            entry = replace(
                entry, run=entry.run.replace(caveats=(*entry.run.caveats, caution("split", message)))
            )
        folders.append(RunFolder.planned(out, entry.run))
        registry.register(entry, folders[-1])
    return folders


def with_stored_scores(entry: Entry, stored: RunFolder) -> Entry:
    """Add the readouts and metrics that an earlier command finished on the same items, so that its table keeps them."""
    present, needed = stored.count_scores()
    are_others = set(stored.run.score_names) - set(entry.run.score_names)
    if not are_others or present < needed or stored.run.sampling != entry.run.sampling:
        return entry
    united = entry.run.evaluate.united(stored.run.evaluate, entry.run.evaluate.steps)
    return replace(entry, run=entry.run.replace(evaluate=united))


class SplitRegistry:
    """Stores each entry's spec and split in its folder.

    A split that is stored already is kept, and copied to new runs, in case drawing it again would give another.
    Describing a split reads every image, so that is done once.
    """

    def __init__(self, existing: Iterable[RunFolder]) -> None:
        self._holders: dict[tuple[Any, ...], list[RunFolder]] = defaultdict(list)
        for folder in existing:
            self._holders[_split_key(folder.run)].append(folder)

    def stored_split(self, run: Run) -> Split | None:
        holder = self._holder(run)
        return holder.read_split() if holder else None

    def register(self, entry: Entry, folder: RunFolder) -> None:
        holder = self._holder(entry.run)
        if holder is None or holder.run.data.roles != entry.run.data.roles:
            split = self.stored_split(entry.run) or entry.split
            folder.write_split(split, describe_split(entry.data, split))
            self._holders[_split_key(entry.run)].insert(0, folder)
        elif holder.path != folder.path:
            folder.copy_split_of(holder)
        folder.store_spec()

    def _holder(self, run: Run) -> RunFolder | None:
        """A folder that has the run's split: its own, if it can be."""
        holders = sorted(self._holders[_split_key(run)], key=lambda holder: holder.run.id != run.id)
        return next(filter(RunFolder.has_split, holders), None)


def existing_folders(out: Path) -> dict[str, RunFolder]:
    """The runs that are already there, by id. One from a newer format is refused."""
    if (out / "run.json").exists():
        raise InputError(f"{out} is a single run's folder; {option('out')} takes the study's, two levels up")
    return {folder.run.id: folder for folder in runs_in(out)}


def check_against(entries: Sequence[Entry], existing: dict[str, RunFolder]) -> None:
    """Refuse a plan that the stored runs rule out."""
    fingerprints: dict[str, set[str]] = {}
    for entry in entries:
        fingerprints.setdefault(entry.run.data.name, set()).add(entry.run.data.fingerprint)
    for folder in existing.values():
        stored = folder.run.data
        if stored.fingerprint not in fingerprints.get(stored.name, {stored.fingerprint}):
            raise InputError(
                f"the data {stored.name} has changed since {folder.path} was made from it; so that old and new "
                f"results are not mixed, restore the data or choose another {option('out')}"
            )
    for entry in entries:
        if entry.run.id in existing:
            check_steps_were_kept(existing[entry.run.id].planned_as(entry.run))


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=out):
            pass
    except OSError as error:
        cause = "it is a file" if out.is_file() else error.strerror
        raise InputError(
            f"cannot write to the folder {out}: {cause}; choose another {option('out')}"
        ) from error


def _split_key(run: Run) -> tuple[Any, ...]:
    return (run.data.fingerprint, run.data.split_digest or run.data.split, run.seed)
