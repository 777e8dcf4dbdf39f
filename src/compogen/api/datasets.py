"""`load_dataset` and `make_split`."""

import os
from collections.abc import Iterable
from typing import Any

import compogen.data
from compogen.api.request import DEFAULT_SPLIT, PathLike, check_seed, check_split
from compogen.data import FactorDataset, Split
from compogen.errors import InputError
from compogen.sources.rows import is_tensor, to_numpy
from compogen.spec.data import Roles


def load_dataset(
    data: Any = None, *, factors: Any = None, categorical: str | Iterable[str] | None = None
) -> FactorDataset:
    """Open a data set whose factors are known.

    Args:
        data: A built-in name such as "dsprites", a folder of images, an .npz or HDF5 file, or an array of
            images. For factors without images: their table's path, a DataFrame, a dict or an N×K array.
        factors: The table of factors for a folder of images, or the factors of an array of images.
        categorical: The numeric factors to classify rather than regress, or "all".

    >>> load_dataset({"shape": ["round", "square", "round"], "size": [1.5, 1.5, 4.0]}).factor_info
    (Factor('shape', 2 values, classified), Factor('size', 2 values, regressed))
    """
    if data is None:
        data, factors = factors, None
    if data is None:
        raise InputError('name the data, such as "dsprites", or give its factors')
    if isinstance(data, FactorDataset):
        if factors is not None:
            raise InputError(f"{data.name} has its factors already: leave out `factors`")
        return data.with_roles(Roles.of(categorical=categorical))
    if is_path(data):
        if factors is not None and not is_path(factors):
            raise InputError(f"the factors of {data} must be a file too: save them with DataFrame.to_csv")
        return compogen.data.load_dataset(data, factors=factors, categorical=categorical)

    images, factors = (None, data) if factors is None else (data, factors)
    if is_path(factors):
        from compogen.formats.tables import read_table

        factors = read_table(factors)
    factors, images = (to_numpy(part) if is_tensor(part) else part for part in (factors, images))
    return compogen.data.dataset_from_arrays(factors, images, categorical=categorical)


def make_split(data: Any, split: PathLike = DEFAULT_SPLIT, *, seed: int = 0) -> Split:
    """The split that `score` draws for this data, spec and seed, so that a model can train on its train side.

    Its `train`, `validation` and `test` are item indices. The first train items are the labelled ones.

    >>> held_out = make_split({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}, "composition")
    >>> sorted(held_out.train.tolist()), held_out.test.tolist()
    ([0, 1, 2], [3])
    """
    check_split(split)
    check_seed(seed)
    return compogen.data.make_split(load_dataset(data), split, int(seed))


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
