"""After Schott et al. (ICLR 2022). The argument is the share of each factor's values to hold back."""

import numpy as np

from compogen.data.dataset import Factor, FactorDataset
from compogen.data.splits.kind import ByValues


class Interpolation(ByValues):
    kind, default, spells_default, fewest_values = "interpolation", 0.25, False, 3
    summary = "any factor is at one of its evenly spaced inner values"

    def held_back(self, factor: Factor, data: FactorDataset) -> np.ndarray:
        count = self.count(factor, self.argument)
        return (2 * np.arange(1, count + 1) * (factor.size - 1) + count + 1) // (2 * (count + 1))
