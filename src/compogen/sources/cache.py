"""Features kept on disk for one command, so that seeds, splits and subsets do not encode an item twice."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np

from compogen.errors import CompogenWarning, InputError
from compogen.representation import Modes, Output, Representation, concatenate
from compogen.sources.rows import FileRows, free_temporary_bytes, temporary_rows

MAX_BYTES = 4 * 2**30


class CachedRepresentation(Representation):
    """Keeps the first features that it is asked for, until they fill `MAX_BYTES` or half the free disk."""

    def __init__(self, inner: Representation, n_items: int) -> None:
        self._inner, self._cost = inner, cache(inner.cost)
        self._room = min(MAX_BYTES, free_temporary_bytes() // 2)
        self._kept: dict[str, tuple[Output, dict[str, FileRows]]] = {}
        """For each mode, an output of no items that shows its type, and a file for each of its arrays."""
        self._row_of_item = np.full(n_items, -1)

    def encode(self, items: np.ndarray) -> Modes:
        rows = self._row_of_item[items]
        is_new = rows < 0
        old = {
            mode: replace(empty, **{name: _shaped(file, rows[~is_new]) for name, file in files.items()})
            for mode, (empty, files) in self._kept.items()
        }
        if not is_new.any():
            return old
        new = self._inner.encode(items[is_new])
        self.keep(items[is_new], new)
        if is_new.all():
            return new
        order = np.argsort(np.argsort(is_new, kind="stable"))
        return {mode: output[order] for mode, output in concatenate([old, new]).items()}

    def cost(self) -> dict[str, float]:
        return self._cost()

    def keep(self, items: np.ndarray, modes: Modes) -> None:
        n_bytes = sum(array.nbytes for output in modes.values() for array in output.arrays().values())
        if n_bytes > self._room:
            return
        self._room -= n_bytes
        try:
            for mode, output in modes.items():
                _, files = self._kept.setdefault(mode, (output[:0], {}))
                for name, array in output.arrays().items():
                    if name not in files:
                        files[name] = temporary_rows(array.dtype, array.shape[1:])
                    first_row = len(files[name])
                    files[name].append(array)
        except InputError as disk_is_full:
            self._room = 0
            message = f"items will be encoded more than once, which is slower: {disk_is_full}"
            warnings.warn(message, CompogenWarning, stacklevel=2)
        else:
            self._row_of_item[items] = first_row + np.arange(len(items))


def _shaped(file: FileRows, rows: np.ndarray) -> np.ndarray:
    return file.take(rows).reshape(len(rows), *file.shape[1:])
