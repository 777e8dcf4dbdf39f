"""Turning factors that are in memory into a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from compogen.errors import InputError
from compogen.formats.spelling import distinct_names
from compogen.formats.text import decode_columns


def as_frame(factors: Any, names: Sequence[str] | None, where: str) -> pd.DataFrame:
    """A table whose columns have tidy, distinct names. Those of a plain array are "0", "1", ... by default."""
    if isinstance(factors, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(factors)
    elif isinstance(factors, Mapping):
        frame = _from_columns(factors, where)
    else:
        # As objects, so that a list of rows such as ("red", 3) keeps its numbers.
        kind = object if isinstance(factors, list | tuple) else None
        array = as_array(factors, f"{where}: the rows differ in length", kind)
        if array.dtype.names:
            frame = _from_columns({field: array[field] for field in array.dtype.names}, where)
        elif array.ndim in (1, 2):
            frame = pd.DataFrame(_native(array)).infer_objects()
        else:
            raise InputError(f"{where} should have a row per item and a column per factor, not {array.shape}")
    if names is not None and len(names) != frame.shape[1]:
        raise InputError(f"{where}: there are {len(names)} names for {frame.shape[1]} columns")
    frame = frame.set_axis(distinct_names(frame.columns if names is None else names, where), axis=1)
    return decode_columns(frame, where)


def _from_columns(factors: Mapping[Any, Any], where: str) -> pd.DataFrame:
    columns = {}
    for title, given in factors.items():
        is_column = isinstance(given, pd.Series | pd.Categorical | list | tuple)
        if not is_column and np.ndim(given) != 1:
            raise InputError(f"{where}: {title!r} should have one value per item, not {np.shape(given)}")
        # By position: pandas would line Series up by their indices.
        columns[title] = pd.Series(given if is_column else _native(np.asarray(given))).reset_index(drop=True)
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{title} {len(cells):,}" for title, cells in columns.items())
        raise InputError(f"{where}: the columns differ in length ({lengths})")
    return pd.DataFrame(columns)


def as_array(value: Any, complaint: str, dtype: type | None = None) -> np.ndarray:
    try:
        return np.asarray(value, dtype)
    except ValueError:
        raise InputError(complaint) from None


def _native(array: np.ndarray) -> np.ndarray:
    """The same values in a type that pandas can work on."""
    if array.dtype.kind in "SU":
        return array.astype(object)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
