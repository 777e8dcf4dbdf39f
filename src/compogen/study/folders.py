"""The entries' folders under `out`."""

import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from compogen.data import describe_split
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
    registrar = Registrar(existing.values())
    folders = []
    for entry in entries:
        if entry.run.id in existing:
            existing[entry.run.id].unpack_into(out)
            for damage in existing[entry.run.id].damage():
                warnings.warn(damage, CompogenWarning, stacklevel=2)
        folders.append(RunFolder.planned(out, entry.run))
        registrar.register(entry, folders[-1])
    return folders


class Registrar:
    """Stores entries' specs and splits.

    A split that is stored already is kept, and shared with new runs, in case drawing it again would differ.
    Describing one reads every image, so that is done once.
    """

    def __init__(self, existing: Iterable[RunFolder]) -> None:
        self._holders: dict[tuple[Any, ...], list[RunFolder]] = {}
        for folder in existing:
            self._holders.setdefault(_split_key(folder.run), []).append(folder)

    def register(self, entry: Entry, folder: RunFolder) -> None:
        holders = self._holders.setdefault(_split_key(entry.run), [])
        own = [holder for holder in holders if holder.path == folder.path]
        holder = next((holder for holder in (*own, *holders) if holder.has_split()), None)
        if holder is None or holder.run.data.roles != entry.run.data.roles:
            split = folder.read_split() or (holder and holder.read_split()) or entry.split
            folder.write_split(split, describe_split(entry.data, split))
            holders.insert(0, folder)
        elif holder.path != folder.path:
            folder.copy_split_of(holder)
        folder.store_spec()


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
