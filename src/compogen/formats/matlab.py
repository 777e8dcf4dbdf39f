"""The arrays in a MATLAB file, in the shapes that MATLAB shows. A vector has one axis, whichever way it stands."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from compogen.errors import InputError, import_extra


def read_matlab(path: Path, most_bytes: int) -> Iterator[tuple[str, np.ndarray]]:
    """A struct's fields are named `struct/field`. The format can only be read whole."""
    from scipy.io import matlab

    def check_size(n_values: int) -> None:
        if n_values > most_bytes // 4:
            raise InputError(f"{path} has over {most_bytes // 4:,} values: save them as .npy or plain HDF5")

    if matlab.matfile_version(path)[0] < 2:
        check_size(sum(math.prod(shape) for _, shape, _ in matlab.whosmat(path)))
        yield from _arrays(matlab.loadmat(path, simplify_cells=True))
        return
    # Version 7.3 is HDF5, with the axes reversed.
    with import_extra("h5py", "hdf5").File(path, "r") as file:
        keys: list[str] = []
        file.visit(keys.append)
        stored = {key: file[key] for key in keys if key[0] != "#" and hasattr(file[key], "shape")}
        if any(one.dtype.kind == "O" or "MATLAB_sparse" in one.parent.attrs for one in stored.values()):
            raise InputError(f"{path} has cells or a sparse array in version 7.3: save it with -v7")
        check_size(sum(one.size for one in stored.values()))
        yield from _arrays({key: one[()].T.squeeze() for key, one in stored.items()})


def _arrays(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _arrays(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            array = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
            is_text = array.dtype.kind in "OU" and all(isinstance(cell, str) for cell in array.flat)
            yield prefix + name, np.strings.strip(array.astype(str)) if is_text else array
