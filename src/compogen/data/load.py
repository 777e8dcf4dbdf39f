"""`load_dataset`: from a name or a path to a data set."""

import functools
import os
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.data.cache import Stamp, stamp_of
from compogen.data.catalogue import BUILT_IN_NAMES, RENDERED, name_for
from compogen.data.dataset import FactorDataset
from compogen.data.file_names import FILE_COLUMNS
from compogen.data.published import load_published
from compogen.data.readers.array_file import factor_table, load_array_file
from compogen.data.readers.columns import dataset_from_frame
from compogen.data.readers.folder import find_table, list_images, load_folder
from compogen.errors import InputError, suggest
from compogen.formats.arrays import is_array_file
from compogen.spec.data import Roles


def load_dataset(
    name_or_path: str | os.PathLike[str], *, factors: str | os.PathLike[str] | None = None, **roles: Any
) -> FactorDataset:
    """Open a built-in data set, a folder of images, an array file, or a table of factors alone.

    Opening the same files again is cheap, and gives another fingerprint if they have changed.
    """
    said = Roles.of(**roles)
    if isinstance(name_or_path, str) and name_or_path in BUILT_IN_NAMES:
        if factors is not None:
            raise InputError(f"{name_or_path} has its own factors: leave out {factors}")
        name = name_or_path
        return (RENDERED[name].open(name) if name in RENDERED else load_published(name)).with_roles(said)

    path, table = Path(name_or_path).expanduser(), None if factors is None else Path(factors).expanduser()
    if not name_or_path or not os.path.exists(path):  # noqa: PTH110 (no error on a long name)
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"the data {path} does not exist")
        name = str(name_or_path)
        raise InputError(f"unknown data set {name!r}, and no such folder; {suggest(name, BUILT_IN_NAMES)}")
    if path.is_dir():
        files, table = list_images(path), table or find_table(path)
        return load_folder(path.absolute(), files, _table(table, stamp_of(table), FILE_COLUMNS), table, said)
    if is_array_file(path):
        return load_array_file(path, table, said)
    if table is not None:
        raise InputError(f"{path} should be a folder of images, or an array file")
    return dataset_from_frame(name_for(path), _table(path, stamp_of(path)), None, where=str(path), roles=said)


# A long table takes seconds to parse. The stamp is an argument so that a change is never missed.
@functools.lru_cache(maxsize=2)
def _table(path: Path, _: Stamp, text: tuple[str, ...] = ()) -> pd.DataFrame:
    return factor_table(path, text)
