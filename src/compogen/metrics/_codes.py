"""Turn a caller's codes into a checked array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compogen.errors import InputError

MAX_CODES = 256


def as_array(values: Any, name: str) -> np.ndarray:
    """Anything array-like, or a tensor on any device, with or without gradients."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length") from error


def as_table(values: Any, name: str) -> np.ndarray:
    """A matrix with at least two rows. A vector is one column."""
    table = as_array(values, name)
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(
            f"{name} must have one row per item and at least one column, not shape {table.shape}"
        )
    if len(table) < 2:
        raise InputError(f"{name} has one row, and a metric needs at least two items")
    return table.reshape(len(table), -1)


def as_codes(values: ArrayLike, name: str) -> np.ndarray:
    """Finite floats. Float32 is kept, since a wide code would double in size."""
    codes = as_table(values, name)
    codes = codes if codes.dtype == np.float32 else as_floats(codes, f"{name} must be real numbers")
    refuse_cells(~np.isfinite(codes), codes, name, "every value must be finite")
    return codes


def as_floats(array: np.ndarray, rule: str) -> np.ndarray:
    if array.dtype.kind not in "biufO":
        raise InputError(f"{rule}, not {array.dtype.name}")
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{rule}: {error}") from error


def refuse_cells(wrong: np.ndarray, table: np.ndarray, name: str, rule: str) -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        cell = "NaN" if table[row, column] != table[row, column] else table[row, column]
        raise InputError(f"{name} has {cell} in row {row}, column {column} (counting from 0): {rule}")


def varies(table: np.ndarray) -> np.ndarray:
    """Which columns take more than one value."""
    return (table != table[0]).any(axis=0)


def standardised(table: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and variance 1, in float64. A constant column is exactly 0."""
    centred = np.where(varies(table), table - table.mean(axis=0, dtype=np.float64), 0.0)
    # Dividing by the largest magnitude first keeps the squares finite.
    largest = np.abs(centred).max(axis=0)
    centred /= np.where(largest > 0, largest, 1)
    return centred / np.where(largest > 0, centred.std(axis=0), 1)
