"""Features kept on disk, so that seeds, splits and overlapping subsets do not encode an item twice."""

import numpy as np

from compogen.representation import Modes, Representation, Vectors
from compogen.sources.rows import FileRows, free_temporary_bytes, temporary_rows

MAX_BYTES = 4 * 2**30


class CachedRepresentation(Representation):
    """Keeps the first features that it is asked for, until they fill its allowance or half the free disk."""

    def __init__(self, inner: Representation, n_items: int) -> None:
        self._inner = inner
        self.measured = inner.measured
        self._room = min(MAX_BYTES, free_temporary_bytes() // 2)
        self._kept: dict[str, FileRows] = {}
        self._row_of_item = np.full(n_items, -1)

    def encode(self, items: np.ndarray) -> Modes:
        return {mode: Vectors(features) for mode, features in self._features(items).items()}

    def _features(self, items: np.ndarray) -> dict[str, np.ndarray]:
        known = self._row_of_item[items] >= 0
        old = {mode: rows.take(self._row_of_item[items[known]]) for mode, rows in self._kept.items()}
        if known.all():
            return old
        new = {mode: output.values for mode, output in self._inner.encode(items[~known]).items()}
        self.keep(items[~known], new)
        if not known.any():
            return new
        merged = {mode: np.empty((len(items), part.shape[1]), part.dtype) for mode, part in new.items()}
        for mode, features in merged.items():
            features[known], features[~known] = old[mode], new[mode]
        return merged

    def keep(self, items: np.ndarray, modes: dict[str, np.ndarray]) -> None:
        n_bytes = sum(features.nbytes for features in modes.values())
        if n_bytes > self._room:
            return
        self._room -= n_bytes
        for mode, features in modes.items():
            if mode not in self._kept:
                self._kept[mode] = temporary_rows(features.dtype, features.shape[1:])
            first_row = len(self._kept[mode])
            self._kept[mode].append(features)
        self._row_of_item[items] = first_row + np.arange(len(items))
