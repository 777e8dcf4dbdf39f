"""Reading a data set from a file of arrays: finding its images and its factors."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from compogen.caveats import caution
from compogen.data.catalogue import name_for
from compogen.data.dataset import FactorDataset
from compogen.data.readers import published_labels
from compogen.data.readers.arrays import as_frame
from compogen.data.readers.columns import as_text, check_table_size, dataset_from_frame
from compogen.data.readers.image_files import IMAGE_NAMES
from compogen.data.readers.objects import counts_of, numbered_items, with_objects
from compogen.data.readers.pixel_encoding import decoded_shape
from compogen.data.readers.published_labels import Recognised
from compogen.data.readers.sides import says_sides
from compogen.data.readers.stored_images import open_images
from compogen.data.row_keys import names_rows
from compogen.errors import InputError
from compogen.formats.arrays import StoredArray, is_array_file, read_arrays
from compogen.formats.spelling import FILE_ROWS
from compogen.formats.tables import read_table
from compogen.spec.data import Roles

FACTOR_KEYS = ("factors", "labels", "latents", "targets", "y")
NAME_KEYS = ("factor_names", "label_names", "names", "columns")
OBJECTS = "objects/"
"""How the name of an array starts if it is a column of the table of objects."""

Arrays = dict[str, StoredArray]


def load_array_file(path: Path, table: Path | None, roles: Roles) -> FactorDataset:
    """The factors are checked first, since reading the images may take minutes."""
    arrays = read_arrays(path)
    columns = {key: arrays.pop(key).read() for key in list(arrays) if key.startswith(OBJECTS)}
    masks = arrays.pop("masks").read() if columns and "masks" in arrays else None
    images, objects, own = image_array(path, arrays), None, roles
    n_images = images.shape[0] if images else None
    if columns:
        objects = as_frame(columns, [key.removeprefix(OBJECTS) for key in columns], str(path))
        objects, own = numbered_items(objects, n_images, None, str(path)), roles.without(objects)
    if objects is not None and table is None and len(arrays) == bool(images):
        found: Recognised | pd.DataFrame = counts_of(objects, n_images)
    elif table is None:
        found = find_factors(path, arrays)
    elif images is None:
        raise InputError(f"{path} has no array of images ({_listed(arrays)})")
    else:
        _caution_of_unused(path, {key: array for key, array in arrays.items() if array is not images})
        found = find_factors(table, read_arrays(table)) if is_array_file(table) else read_table(table)
    if isinstance(found, Recognised):
        data = found.dataset(name_for(path))
    else:
        data = dataset_from_frame(name_for(path), found, str(table or path), own)
    if images and images.shape[0] != len(data):
        raise InputError(
            f"{path} has {images.shape[0]:,} images, but {table or 'it'} has {len(data):,} rows of factors"
        )
    data = replace(data, image_source=open_images(images) if images else None)
    return data if objects is None else with_objects(data, objects, masks, str(path), roles)


def factor_table(path: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """Read the factors in a table or in a file of arrays, for items that are elsewhere."""
    found = find_factors(path, read_arrays(path)) if is_array_file(path) else read_table(path, text=text)
    if isinstance(found, Recognised):
        return pd.DataFrame(found.indices, columns=[factor.name for factor in found.outline.factors])
    return found


def image_array(path: Path, arrays: Arrays) -> StoredArray | None:
    stacks = {key: array for key, array in arrays.items() if len(array.shape) >= 3}
    named = _named(stacks, (*IMAGE_NAMES, "x", "data"))
    if len(stacks) > 1 and not named:
        raise InputError(
            f"{path} has several arrays that may be images ({_listed(stacks)}): name one `images`"
        )
    if found := named or _named(arrays, ("images", "imgs")) or next(iter(stacks.values()), None):
        decoded_shape(found.shape, f"{path}, {found.key!r}")
    return found


def find_factors(path: Path, arrays: Arrays) -> Recognised | pd.DataFrame:
    """Read the factors, and name in a caveat each array that is not used."""
    images = image_array(path, arrays)
    unused = {key: array for key, array in arrays.items() if array is not images}
    found = published_labels.take_dsprites(path, unused) or _take_factors(path, unused, images)
    if found is None:
        raise InputError(
            f"{path} has no factors ({_listed(arrays)}): add an N×K array `factors`, or give a table of factors"
        )
    _caution_of_unused(path, unused)
    if isinstance(found, Recognised):
        return found
    return found.set_axis(pd.RangeIndex(1, len(found) + 1, name=FILE_ROWS))


def _take_factors(path: Path, arrays: Arrays, images: StoredArray | None) -> Recognised | pd.DataFrame | None:
    """Read one matrix of factors, or else one array for each. The arrays that are read leave `arrays`."""
    shape, names = images and decoded_shape(images.shape, str(path)), _named(arrays, NAME_KEYS)
    others = [array for array in arrays.values() if array is not names]
    matrices = {array.key: array for array in others if len(array.shape) == 2 or array.dtype.names}
    if matrix := _named(matrices, FACTOR_KEYS) or (others[0] if len(others) == len(matrices) == 1 else None):
        check_table_size(matrix.shape, str(path))
        labels = arrays.pop(matrix.key).read()
        if shape and names is None and (recognised := published_labels.from_labels(labels, shape)):
            return recognised
        frame = as_frame(
            labels, list(map(as_text, arrays.pop(names.key).read().flat)) if names else None, str(path)
        )
        for key, array in list(arrays.items()):
            if array.shape == (len(frame),) and key not in frame and array.dtype.kind in "biuSU":
                ((title, cells),) = as_frame({key: array.read()}, None, str(path)).items()
                if names_rows(str(title), cells) or says_sides(str(title), cells):
                    frame[title] = cells
                    del arrays[key]
        return frame

    n_items = images.shape[0] if images else max((array.shape[0] for array in others), default=0)
    if keys := [key for key, array in arrays.items() if array.shape in ((n_items,), (n_items, 1))]:
        check_table_size((n_items, len(keys)), str(path))
        columns = {key: arrays.pop(key).read().ravel() for key in keys}
        return as_frame(columns, [key.rpartition("/")[2] for key in keys], str(path))
    return published_labels.from_size(n_items, shape) if shape and not others else None


def _named(arrays: Arrays, keys: tuple[str, ...]) -> StoredArray | None:
    """Find the array that has the earliest of these names, in any group of the file."""
    for key in keys:
        found = [array for name, array in arrays.items() if name.rpartition("/")[2].lower() == key]
        if len(found) > 1:
            raise InputError(
                f"{found[0].path} has both {found[0].key!r} and {found[1].key!r}: join them into one"
            )
        if found:
            return found[0]
    return None


def _caution_of_unused(path: Path, unused: Arrays) -> None:
    if unused:
        caution("data", f"some arrays in {path.name} are left out of the factors: {_listed(unused)}")


def _listed(arrays: Arrays) -> str:
    shapes = [f"{key} {'×'.join(map(str, array.shape))}" for key, array in arrays.items()]
    return ", ".join(shapes[:10]) or "it is empty"
