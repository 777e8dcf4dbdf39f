"""After Camposampiero et al. (NeurIPS 2025). The argument is their c; conditions set the thresholds."""

import numpy as np

from compogen.data.dataset import Factor, FactorDataset
from compogen.data.splits.conditions import marks_of
from compogen.data.splits.kind import ByValues, SplitSpec, whole_number

SHARE_WITHOUT_THRESHOLD = 0.25


class Orthotopic(ByValues):
    kind, default, operators = "orthotopic", 1, (">=", ">")
    summary = "more than this many factors are at or above their thresholds"
    read_argument = staticmethod(whole_number)

    def default_factors(self, data: FactorDataset) -> list[str]:
        published = [factor.name for factor in data.combined if factor.name in data.thresholds]
        return published or [factor.name for factor in data.combined if factor.size > 1]

    def held_back(self, factor: Factor, data: FactorDataset) -> np.ndarray:
        if factor.name in data.thresholds:
            return np.arange(data.thresholds[factor.name], factor.size)
        return np.arange(factor.size - self.count(factor, SHARE_WITHOUT_THRESHOLD), factor.size)

    def held_out(self, data: FactorDataset) -> np.ndarray:
        marks = marks_of(data, self.conditions) if self.conditions else self.marks(data)
        return marks.sum(axis=0) > self.argument

    def pinned(self, data: FactorDataset) -> SplitSpec:
        return SplitSpec.pinned(self, data)
