"""`load_dataset` and `make_split`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import compogen.data
from compogen.api.request import DEFAULT_SPLIT, check_seed
from compogen.data import FactorDataset, Split, dataset_from_arrays, with_roles
from compogen.data.readers.array_file import factor_table
from compogen.data.readers.item_columns import with_only
from compogen.data.readers.library_datasets import hub_table, is_from, unzipped
from compogen.errors import InputError
from compogen.formats.files import TABLE_SUFFIXES
from compogen.sources.rows import is_tensor, to_numpy
from compogen.spec.data import Roles

Names = str | Iterable[str] | None


def load_dataset(
    data: Any = None,
    *,
    factors: Any = None,
    items: Any = None,
    objects: Any = None,
    masks: Any = None,
    categorical: Names = None,
    regressed: Names = None,
    circular: Mapping[str, float] | Names = None,
    group: str | None = None,
    nuisance: Names = None,
    combination: Names = None,
) -> FactorDataset:
    """Open a data set whose factors are known.

    Args:
        data: A built-in name such as "dsprites", a folder of images, CLEVR's scenes, an .npz or Parquet file, an
            array of images, or a sequence of other items, such as sentences or sound clips. A Hugging Face
            `Dataset`, or a PyTorch one of (image, label) pairs. Or a table of factors, which may have a column of
            sentences or sound files: its path, a DataFrame, a dict or an N×K array.
        factors: The table of factors for a folder of images, or the factors of images or items in memory.
            Where `data` is a table or a Hugging Face `Dataset`: the names of the columns that are factors.
        items: In place of `data`, items that are not images though they are arrays, such as spectrograms.
        objects: For data in memory, a table with a row for each object. Its column `item` is the image's row, and its
            other columns are the object's attributes. `factors` may then be left out.
        masks: N×H×W integers: 0 on the background, and n + 1 where an item's object n is seen.
        categorical: The numeric factors to classify rather than regress, or "all".
        regressed: The factors of classes to regress on their indices, or "all".
        circular: The factors that lie on a circle, with their periods: {"azimuth": 360}.
        group: A column that is no factor, and whose values never lie on two sides of a split.
        nuisance: Columns that are neither scored nor part of a combination.
        combination: The factors that make a combination, if not all of them do.

    >>> load_dataset({"shape": ["round", "square", "round"], "size": [1.5, 1.5, 4.0]}).factor_info
    (Factor('shape', 2 values, classified), Factor('size', 2 values, regressed))
    >>> load_dataset(["a dog", "two dogs"], factors={"count": [1, 2]}).items([1])
    ['two dogs']
    """
    roles = Roles.of(**{name: value for name, value in locals().items() if name in Roles.model_fields})
    if is_from(data, "datasets", "DatasetDict"):
        raise InputError(f"the data has the parts {', '.join(data)}: give one of them, or join them first")
    if is_from(data, "datasets"):
        data = hub_table(data)
    elif is_from(data, "torch.utils.data") and factors is None:
        data, factors = unzipped(data)
    if (
        isinstance(factors, list | tuple)
        and all(isinstance(name, str) for name in factors)
        and _is_table(data)
    ):
        table = data if isinstance(data, pd.DataFrame) else factor_table(Path(data).expanduser())
        data, factors = with_only(table, factors), None
    if objects is not None or masks is not None:
        if is_path(data) or isinstance(data, FactorDataset):
            raise InputError(
                "`objects` and `masks` go with images in memory; in a folder, call the table objects.csv"
            )
        arrays = {"objects": objects, "masks": _as_numpy(masks), "items": items}
        return dataset_from_arrays(_as_numpy(factors), _as_numpy(data), **arrays, **dict(roles))
    if items is not None:
        if data is not None or factors is None:
            raise InputError("`items` takes the place of `data`, and needs `factors`")
        return _from_items(items, factors, roles)
    if data is None:
        data, factors = factors, None
    if data is None:
        raise InputError('name the data, such as "dsprites", or give its factors')
    if isinstance(data, FactorDataset):
        if factors is not None:
            raise InputError(f"{data.name} has its factors already: leave out `factors`")
        return with_roles(data, roles)
    if is_path(data):
        if factors is not None and not is_path(factors):
            raise InputError(f"the factors of {data} must be a file too: save them with DataFrame.to_csv")
        return compogen.data.open_data(data, factors, roles)
    if factors is None:
        return dataset_from_arrays(_as_numpy(data), **dict(roles))
    if _holds_other_items(data):
        return _from_items(data, factors, roles)
    return dataset_from_arrays(_as_numpy(factors), _as_numpy(data), **dict(roles))


def make_split(data: Any, split: Any = DEFAULT_SPLIT, *, seed: int = 0) -> Split:
    """The split that `score` draws for this data, spec and seed, so that a model can train on its train side.

    Args:
        data: Whatever `load_dataset` takes or returns. Name a group or a circular factor there.
        split: A spec, such as "extrapolation" or "column:fold,test=0"; a split file's path; a DataFrame or a
            Series of sides; a dict of each side's items; or a list of the combinations to hold out, as tuples
            with a value for each factor or as dicts from some factors to their values.
        seed: Fixes every random choice, and the order in which train items get labels.

    >>> grid = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}
    >>> held_out = make_split(grid, "composition")
    >>> sorted(held_out.train.tolist()), held_out.test.tolist()
    ([0, 1, 2], [3])
    >>> make_split(grid, [(0, 1), (1, 0)]).spec
    'holdout:x+y=0+1|1+0'
    """
    check_seed(seed)
    return compogen.data.make_split(load_dataset(data), split, int(seed))


def _is_table(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or (is_path(data) and Path(data).suffix.lower() in TABLE_SUFFIXES)


def _as_numpy(value: Any) -> Any:
    return to_numpy(value) if is_tensor(value) else value


def _holds_other_items(data: Any) -> bool:
    """Whether this is a sequence of items that cannot be images. An array of numbers always counts as images."""
    if not _is_sequence(data) or not len(data):
        return False
    first = next(iter(data))
    if is_tensor(data) or (isinstance(data, np.ndarray) and data.dtype.kind in "biufc"):
        if data.ndim < 3:
            shape = "×".join(map(str, data.shape))
            raise InputError(
                f"images should be N×H×W or have channels too, not {shape}: pass other arrays as `items`"
            )
        return False
    try:
        array = np.asarray(to_numpy(first) if is_tensor(first) else first)
    except ValueError:  # It has parts of several shapes, as a clip with its rate has.
        return True
    if array.ndim < 2 or array.dtype.kind not in "biuf":
        return True
    # Matrices of several sizes are spectrograms or stereo clips, unless they are 8-bit pictures.
    is_matrix = array.ndim == 2 and array.dtype not in (np.uint8, bool)
    return is_matrix and any(np.shape(other) != array.shape for other in data)


def _is_sequence(value: Any) -> bool:
    indexed = hasattr(value, "__len__") and hasattr(value, "__getitem__")
    return indexed and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0


def _from_items(items: Any, factors: Any, roles: Roles) -> FactorDataset:
    if not _is_sequence(items) or isinstance(items, pd.DataFrame):
        raise InputError(
            f"the items should be a sequence, such as a list or one column, not a {type(items).__name__}"
        )
    if isinstance(items, pd.Series) and isinstance(factors, pd.DataFrame | pd.Series):
        ours, theirs = items.index, factors.index
        if len(ours) == len(theirs) and ours.is_unique and theirs.is_unique and theirs.isin(ours).all():
            items = items.loc[theirs]
    # A data set that loads its items on demand stays as it is, so that they need not all fit in memory.
    items = list(items) if isinstance(items, list | pd.Series) else items
    return dataset_from_arrays(_as_numpy(factors), items=items, **dict(roles))


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
