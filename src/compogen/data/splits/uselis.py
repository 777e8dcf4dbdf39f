"""The (n, k) split of Uselis et al. (2025): two factors of n values, each of which is in k train pairs."""

from dataclasses import dataclass

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.kind import ByValues, SplitSpec, whole_number
from compogen.errors import InputError


@dataclass(frozen=True)
class Uselis(SplitSpec):
    kind, default, options = "uselis", 2, {"n": whole_number, **ByValues.options}
    summary = "all pairs of two factors' values but this many for each value"
    read_argument = staticmethod(whole_number)

    n: int | None = None
    """By default, as many values as the smaller factor has."""

    def held_out(self, data: FactorDataset) -> np.ndarray:
        (i, j), n = self._places(data)
        return (j - i) % n >= self.argument

    def used(self, data: FactorDataset) -> np.ndarray:
        return np.logical_and.reduce(self._places(data)[0] >= 0)

    def _places(self, data: FactorDataset) -> tuple[np.ndarray, int]:
        """2 × items: each value's place among the n evenly spaced ones that are kept, or else -1; and n."""
        names = self.factors or sorted(factor.name for factor in data.combined)
        columns = {column.factor.name: column for column in map(data.column, names)}.values()
        if len(columns) != 2:
            raise InputError("it pairs the values of two factors; name them, as in factors=shape+colour")
        most = min(factor.size for factor, _ in columns)
        n = most if self.n is None else self.n
        if not 0 < self.argument < n <= most:
            raise InputError(
                f"it needs 0 < k < n ≤ {most}, the smaller factor's size, and has k={self.argument}, n={n}"
            )
        places = []
        for factor, indices in columns:
            place_of = np.full(factor.size, -1)
            place_of[np.arange(n) * (factor.size - 1) // (n - 1)] = np.arange(n)
            places.append(place_of[indices])
        return np.array(places), n
