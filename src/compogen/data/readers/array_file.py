"""A data set from a file of arrays."""

import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from compogen.data import layouts
from compogen.data.catalogue import name_for
from compogen.data.dataset import FactorDataset, full_grid
from compogen.data.readers.arrays import as_frame
from compogen.data.readers.columns import as_text, check_table_size, dataset_from_frame
from compogen.data.readers.pixel_encoding import image_layout
from compogen.data.readers.sides import says_sides
from compogen.data.readers.stored_images import open_images
from compogen.data.row_keys import names_rows
from compogen.errors import CompogenWarning, InputError
from compogen.formats.arrays import StoredArray, is_array_file, read_arrays
from compogen.formats.spelling import FILE_ROWS
from compogen.formats.tables import read_table
from compogen.spec.data import Roles

IMAGE_KEYS = ("images", "imgs", "image", "img", "x", "data")
FACTOR_KEYS = ("factors", "labels", "latents", "targets", "y")
NAME_KEYS = ("factor_names", "label_names", "names", "columns")

Arrays = dict[str, StoredArray]


def load_array_file(path: Path, table: Path | None, roles: Roles) -> FactorDataset:
    """Everything that can be refused from the headers and the labels is, before any image is read."""
    arrays = read_arrays(path)
    pictures = image_array(path, arrays)
    if table is None:
        found = find_factors(path, arrays)
    else:
        found = find_factors(table, read_arrays(table)) if is_array_file(table) else read_table(table)
    if pictures is None and table is not None:
        raise InputError(f"{path} has no array of images ({_listed(arrays)})")
    n_rows = len(found[1] if isinstance(found, tuple) else found)
    if pictures is not None and pictures.shape[0] != n_rows:
        raise InputError(
            f"{path} has {pictures.shape[0]:,} images, but {table or 'it'} has {n_rows:,} rows of factors"
        )
    images = open_images(pictures) if pictures else None
    if isinstance(found, tuple):
        return layouts.part_of(name_for(path), found, images).with_roles(roles)
    return dataset_from_frame(name_for(path), found, images, where=str(table or path), roles=roles)


def factor_table(path: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """The factors in a table or in a file of arrays, for items that are elsewhere."""
    if not is_array_file(path):
        return read_table(path, text=text)
    found = find_factors(path, read_arrays(path))
    return (
        as_frame(found[1], [f.name for f in found[0].factors], str(path))
        if isinstance(found, tuple)
        else found
    )


def image_array(path: Path, arrays: Arrays) -> StoredArray | None:
    stacks = {key: array for key, array in arrays.items() if len(array.shape) >= 3}
    if len(stacks) > 1 and not _named(stacks, IMAGE_KEYS):
        raise InputError(
            f"{path} has several arrays that may be images ({_listed(stacks)}): name one `images`"
        )
    flat = _named(arrays, IMAGE_KEYS[:2])
    found = _named(stacks, IMAGE_KEYS) or flat or next(iter(stacks.values()), None)
    if found is not None:
        image_layout(found.shape, f"{path}, {found.key!r}")
    return found


def find_factors(path: Path, arrays: Arrays) -> layouts.Recognised | pd.DataFrame:
    if recognised := layouts.dsprites_labels(path, arrays):
        return recognised
    pictures = image_array(path, arrays)
    shape = pictures and image_layout(pictures.shape, str(path))[0]
    names = _named(arrays, NAME_KEYS)
    rest = {key: array for key, array in arrays.items() if array is not pictures and array is not names}
    matrices = {key: array for key, array in rest.items() if len(array.shape) == 2 or array.dtype.names}
    matrix = _named(matrices, FACTOR_KEYS) or (
        next(iter(matrices.values())) if len(rest) == len(matrices) == 1 else None
    )
    if matrix is not None:
        check_table_size(matrix.shape, str(path))
        labels = matrix.read()
        if shape and names is None and (recognised := layouts.published_labels(labels, shape)):
            return recognised
        given = list(map(as_text, names.read().ravel())) if names else None
        frame, used = as_frame(labels, given, str(path)), [matrix]
        for key, array in rest.items():
            if array.shape == (len(frame),) and key not in frame and array.dtype.kind in "biuSU":
                ((title, cells),) = as_frame({key: array.read()}, None, str(path)).items()
                if names_rows(str(title), cells) or says_sides(str(title), cells):
                    frame[title] = cells
                    used.append(array)
        _warn_of_unused(path, rest, used)
        return _numbered_from_1(frame)

    n_items = pictures.shape[0] if pictures else max((array.shape[0] for array in rest.values()), default=0)
    columns = {key: array for key, array in rest.items() if array.shape in ((n_items,), (n_items, 1))}
    if columns:
        check_table_size((n_items, len(columns)), str(path))
        _warn_of_unused(path, rest, columns.values())
        titles = [key.rpartition("/")[2] for key in columns]
        cells = {key: array.read().ravel() for key, array in columns.items()}
        return _numbered_from_1(as_frame(cells, titles, str(path)))
    if shape and not rest and (known := layouts.unlabelled_grid(n_items, shape)):
        return known, full_grid(known.factors)
    raise InputError(
        f"{path} has no factors ({_listed(arrays)}): add an N×K array `factors`, or give a table of factors"
    )


def _named(arrays: Arrays, keys: tuple[str, ...]) -> StoredArray | None:
    """The array with the earliest of these names, at the file's top level or alone in having it."""
    for key in keys:
        fitting = [array for name, array in arrays.items() if name.rpartition("/")[2].lower() == key]
        if len(fitting) > 1:
            raise InputError(
                f"{fitting[0].path} has both {fitting[0].key!r} and {fitting[1].key!r}: join them into one array"
            )
        if fitting:
            return fitting[0]
    return None


def _warn_of_unused(path: Path, arrays: Arrays, used: Collection[StoredArray]) -> None:
    if unused := {key: array for key, array in arrays.items() if array not in used}:
        message = f"{path}: left out of the factors: {_listed(unused)}"
        warnings.warn(message, CompogenWarning, stacklevel=2)


def _numbered_from_1(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=FILE_ROWS))


def _listed(arrays: Arrays) -> str:
    shapes = [f"{key} {'×'.join(map(str, array.shape))}" for key, array in arrays.items()]
    return ", ".join(shapes[:10]) or "it is empty"
