"""Write a data set that is in memory to a file, so that workers and later commands can open it."""

from pathlib import Path

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.factor import Column
from compogen.data.readers.array_file import OBJECTS
from compogen.formats.atomic import atomic_writer


def save_dataset(data: FactorDataset, folder: Path) -> Path:
    """Save its images, columns, objects and masks as an .npz. Its roles are not saved."""
    path, plain, items = folder / data.fingerprint / f"{data.name}.npz", data.plain, np.arange(len(data))
    if path.exists():
        return path
    arrays = {"images": plain.images(items)}
    if not plain.has_only_objects:
        cells = {name: _cells(column) for name, column in plain.columns.items()}
        arrays["factors"] = np.rec.fromarrays(
            list(cells.values()), dtype=[(name, column.dtype) for name, column in cells.items()]
        )
    if objects := plain.object_source:
        arrays[f"{OBJECTS}item"] = objects.table.items
        arrays |= {OBJECTS + column.factor.name: _cells(column) for column in objects.table.columns}
        arrays |= {"masks": objects.masks(items)} if objects.masks else {}
    with atomic_writer(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
    return path


def _cells(column: Column) -> np.ndarray:
    factor, indices = column
    numbers = factor.numbers or range(factor.size)
    return np.array(factor.levels if factor.categorical else numbers)[indices]
