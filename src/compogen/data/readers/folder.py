"""Reading a data set from a folder of images and a table of their factors."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from compogen.caveats import caution
from compogen.data.cache import Stamp, stamp_of
from compogen.data.catalogue import name_for
from compogen.data.dataset import FactorDataset
from compogen.data.file_names import IMAGE_SUFFIXES, file_column, match_names
from compogen.data.readers.columns import dataset_from_frame
from compogen.data.readers.image_files import ImageFiles
from compogen.errors import InputError, option
from compogen.formats.files import JSON_SUFFIXES, TABLE_SUFFIXES
from compogen.spec.data import Roles

USUAL_TABLES = ("factors", "labels", "metadata")
STRAY_PREFIXES = (".", "~$", "__MACOSX")


def list_images(folder: Path) -> dict[str, Stamp]:
    """Find each image below the folder, by its path from there. Links are followed, except into a loop."""
    found = {}

    def visit(directory: str, prefix: str, above: frozenset[str]) -> None:
        if (real := os.path.realpath(directory)) in above:
            return
        with os.scandir(directory) as entries:
            visible = [entry for entry in entries if not entry.name.startswith(STRAY_PREFIXES)]
        for entry in sorted(visible, key=lambda entry: entry.name):
            if entry.is_dir():
                visit(entry.path, f"{prefix}{entry.name}/", above | {real})
            elif entry.name.lower().endswith(IMAGE_SUFFIXES) and entry.is_file():
                found[prefix + entry.name] = stamp_of(entry.path)

    try:
        visit(str(folder), "", frozenset())
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}") from error
    if not found:
        raise InputError(f"{folder} has no images ({', '.join(IMAGE_SUFFIXES)})")
    return found


def find_table(folder: Path) -> Path:
    tables = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in TABLE_SUFFIXES]
    tables = [
        path for path in tables if not path.name.startswith(STRAY_PREFIXES) and path.stem.lower() != "objects"
    ]
    # Text and JSON files often hold notes and settings, so any other table comes first.
    plain, in_json = ([p for p in tables if (p.suffix.lower() in JSON_SUFFIXES) == j] for j in (False, True))
    likely = (
        [path for path in plain if path.stem.lower() in USUAL_TABLES]
        or [path for path in plain if path.suffix.lower() != ".txt"]
        or [path for path in in_json if path.stem.lower() in USUAL_TABLES]
        or [path for path in in_json if path.suffix.lower() != ".json"]
    )
    if len(likely) != 1:
        found = f"several tables ({', '.join(path.name for path in likely)})" if likely else "no table"
        raise InputError(
            f"{folder} has {found}: name its table of factors with {option('factors')} (data.factors in a study)"
        )
    return likely[0]


def load_folder(
    folder: Path, files: dict[str, Stamp], frame: pd.DataFrame, table: Path, roles: Roles, name: str = ""
) -> FactorDataset:
    """The items are the table's rows, in its order."""
    column = file_column(frame) or next((title for title in ("name", "id") if title in frame), None)
    if column is None:
        raise InputError(
            f"{table} needs a column `file` that names each row's image; it has {', '.join(frame.columns[:10])}"
        )
    everything = list(files)
    positions = match_names(frame[column], everything, str(table), str(folder))
    names = tuple(everything[position] for position in positions)
    if unlisted := sorted(files.keys() - set(names)):
        found = f"{table.name} has no row for {len(unlisted):,} of the images, such as {unlisted[0]}"
        caution("data", f"{found}; they are left out")
    data = dataset_from_frame(name or name_for(folder), frame.drop(columns=column), str(table), roles)
    images = ImageFiles(folder, names, [files[each] for each in names])
    keys = {**data.row_keys, column: pd.Series(names)}
    return replace(data, image_source=images, item_names=names, row_keys=keys)
