"""Opening a data set, from a name, a path or arrays in memory."""

import functools
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.caveats import Caveat, caution, collecting
from compogen.data.cache import Stamp, stamp_of
from compogen.data.catalogue import BUILT_IN_NAMES, RENDERED, name_for
from compogen.data.dataset import FactorDataset
from compogen.data.file_names import FILE_COLUMNS
from compogen.data.items import Items
from compogen.data.readers.array_file import factor_table, load_array_file
from compogen.data.readers.arrays import as_array, as_frame
from compogen.data.readers.columns import dataset_from_frame
from compogen.data.readers.folder import find_table, list_images, load_folder
from compogen.data.readers.item_columns import dataset_from_table
from compogen.data.readers.object_folder import load_folder_with_objects, load_scenes
from compogen.data.readers.objects import counts_of, numbered_items, with_objects
from compogen.data.readers.pixel_encoding import ArrayImages
from compogen.data.readers.published import load_published
from compogen.data.roles import with_roles
from compogen.errors import CompogenWarning, InputError, option, suggest
from compogen.formats.arrays import is_array_file
from compogen.spec.data import Roles

PathLike = str | os.PathLike[str]


def load_dataset(name_or_path: PathLike, *, factors: PathLike | None = None, **roles: Any) -> FactorDataset:
    """Open a built-in data set, a folder of images, an array file, or a table of factors.

    Opening the same files again is cheap, and gives another fingerprint if they have changed.
    """
    said, table = Roles.of(**roles), None if factors is None else Path(factors).expanduser()
    with collecting() as caveats:
        if name_or_path not in BUILT_IN_NAMES:
            data = _from_path(name_or_path, table, said)
        elif table is not None:
            raise InputError(f"{name_or_path} has its own factors: leave out {factors}")
        else:
            name = str(name_or_path)
            data = RENDERED[name].open(name) if name in RENDERED else load_published(name)
    return with_roles(replace(data, caveats=tuple(caveats)), said)


def dataset_from_arrays(
    factors: Any,
    images: Any = None,
    *,
    items: Any = None,
    objects: Any = None,
    masks: Any = None,
    names: Sequence[str] | None = None,
    name: str = "arrays",
    **roles: Any,
) -> FactorDataset:
    """Make a data set from a DataFrame, a dict of columns, an N×K array or a table's path, and any images or items.

    >>> dataset_from_arrays([[0, 0.5], [1, 0.5], [1, 2.0]], names=["kind", "size"], categorical="kind")
    <FactorDataset arrays: 3 items; kind 2, size 2>
    """
    said, where = Roles.of(**roles), "the factors"
    if masks is not None and objects is None:
        raise InputError(f"masks need the table of the objects that they show, as {option('objects')}")
    with collecting() as caveats:
        given = items if images is None else as_array(images, "the images differ in shape: resize them first")
        frame = None if factors is None else _as_table(factors, names, where)
        if objects is not None:
            n_items = next((len(each) for each in (given, frame, masks) if each is not None), None)
            objects = numbered_items(_as_table(objects, None, "the objects"), n_items, None, "the objects")
            frame = counts_of(objects, n_items) if frame is None else frame
        assert frame is not None
        own = said if objects is None else said.without(objects.columns)
        if given is None:
            data = dataset_from_table(name, frame, where, own)
        elif len(given) != len(frame):
            kind = "items" if images is None else "images"
            raise InputError(f"there are {len(given):,} {kind}, but {len(frame):,} rows of factors")
        elif images is None:
            data = replace(dataset_from_frame(name, frame, where, own), item_source=Items(items))
        else:
            data = replace(
                dataset_from_frame(name, frame, where, own), image_source=ArrayImages(given, "the array")
            )
        if objects is not None:
            masks = None if masks is None else as_array(masks, "the masks differ in shape")
            data = with_objects(data, objects, masks, "the objects", said)
    return with_roles(replace(data, caveats=tuple(caveats)), said)


def _as_table(given: Any, names: Sequence[str] | None, where: str) -> pd.DataFrame:
    is_path = isinstance(given, str | os.PathLike)
    return as_frame(factor_table(Path(given).expanduser()) if is_path else given, names, where)


def _from_path(given: PathLike, table: Path | None, roles: Roles) -> FactorDataset:
    path = Path(given).expanduser()
    if not given or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a very long name)
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"the data {path} does not exist")
        raise InputError(
            f"unknown data set {str(given)!r}, and no such folder; {suggest(str(given), BUILT_IN_NAMES)}"
        )
    if table is None and (scenes := load_scenes(path, roles)) is not None:
        return scenes
    if path.is_dir():
        if (data := load_folder_with_objects(path, table, roles)) is not None:
            return data
        files, table = list_images(path), table or find_table(path)
        return load_folder(path.absolute(), files, _table(table, FILE_COLUMNS), table, roles)
    if is_array_file(path):
        return load_array_file(path, table, roles)
    if table is not None:
        raise InputError(f"{path} should be a folder of images, or an array file")
    return dataset_from_table(name_for(path), _table(path), str(path), roles, path.parent)


def _table(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    frame, caveats = _cached_table(path, stamp_of(path), text)
    for caveat in caveats:
        caution(*caveat)
    return frame


# A long table takes seconds to parse. The stamp is an argument so that a changed file is read again.
@functools.lru_cache(maxsize=2)
def _cached_table(path: Path, _: Stamp, text: tuple[str, ...]) -> tuple[pd.DataFrame, list[Caveat]]:
    with warnings.catch_warnings(action="ignore", category=CompogenWarning), collecting() as caveats:
        return factor_table(path, text), caveats
