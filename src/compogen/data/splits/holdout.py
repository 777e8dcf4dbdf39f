"""A region that the user states, as Montero et al. (ICLR 2021) state theirs."""

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.conditions import OPERATORS, marks_of
from compogen.data.splits.kind import SplitSpec


class Holdout(SplitSpec):
    kind, operators = "holdout", OPERATORS
    summary = "the region to hold out, as in holdout:shape=ellipse,x>=16"

    def held_out(self, data: FactorDataset) -> np.ndarray:
        return np.logical_and.reduce(marks_of(data, self.conditions))
