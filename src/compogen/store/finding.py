"""Finding the runs in a folder or an archive."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from compogen.errors import CompogenWarning, InputError
from compogen.store.archive import ARCHIVE, read_archive
from compogen.store.files import Files
from compogen.store.folder import SUBFOLDERS, DamagedRun, RunFolder


def _warn(notice: str) -> None:
    warnings.warn(notice, CompogenWarning, stacklevel=2)


def find_runs(places: Iterable[Path], on_damage: Callable[[str], None] = _warn) -> list[RunFolder]:
    """The current runs in these places, each a study's folder, a score's, a single run's, or an archive."""
    folders: dict[Path, RunFolder] = {}
    for place in places:
        if not place.exists():
            raise InputError(f"{place} is not a folder")
        notices: list[str] = []
        found = (
            runs_in(place, notices.append) if place.is_dir() else _open(read_archive(place), notices.append)
        )
        if not found:
            raise InputError(
                *notices[:1] or [f"{place} holds no runs; `compogen run --out {place}` makes some"]
            )
        for notice in notices:
            on_damage(notice)
        for folder in found:
            if folder.path == place or not folder.is_outdated:
                folders.setdefault(folder.path.resolve(), folder)
    return list(folders.values())


def runs_in(directory: Path, on_damage: Callable[[str], None] = _warn) -> list[RunFolder]:
    """Outdated ones too. A run on disk takes the place of its copy in the folder's archive."""
    archived = read_archive(directory / ARCHIVE) if (directory / ARCHIVE).is_file() else []
    files = {each.path.name: each for each in (*archived, *map(Files, run_paths(directory)))}
    return _open(files.values(), on_damage)


def _open(runs: Iterable[Files], on_damage: Callable[[str], None]) -> list[RunFolder]:
    folders = []
    for files in runs:
        try:
            folders.append(RunFolder(files))
        except DamagedRun as error:
            on_damage(str(error))
    kinds = list(SUBFOLDERS)
    return sorted(folders, key=lambda folder: (kinds.index(folder.run.kind), folder.run.id))


def run_paths(directory: Path) -> list[Path]:
    if (directory / "run.json").exists():
        return [directory]
    patterns = ["*/run.json"] if directory.name in SUBFOLDERS.values() else []
    patterns += [f"{subfolder}/*/run.json" for subfolder in SUBFOLDERS.values()]
    return [record.parent for pattern in patterns for record in sorted(directory.glob(pattern))]
