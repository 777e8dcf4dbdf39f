"""A corner, after Schott et al. (ICLR 2022). The argument is the share of each factor's values that it spans."""

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.extrapolation import Extrapolation
from compogen.data.splits.kind import ByValues
from compogen.errors import InputError


class Composition(ByValues):
    kind, default, options = "composition", 0.5, Extrapolation.options
    summary = "every factor is at one of its top values"

    def held_out(self, data: FactorDataset) -> np.ndarray:
        marks = self.marks(data)
        if len(marks) < 2:
            raise InputError("a corner needs at least two factors; name them, as in factors=x+y")
        return np.logical_and.reduce(marks)
