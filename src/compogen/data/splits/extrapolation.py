"""After Schott et al. (ICLR 2022). The argument is the share of each factor's values to hold back."""

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.kind import ByValues


class Extrapolation(ByValues):
    kind, default, spells_default = "extrapolation", 0.25, False
    options = ("factors", "low", "train", "validation")
    summary = "any factor is at one of its top values"

    def held_out(self, data: FactorDataset) -> np.ndarray:
        return np.logical_or.reduce(self.marks(data))
