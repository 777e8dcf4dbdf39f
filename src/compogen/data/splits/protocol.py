"""What the splits share that repeat a paper's own conditions, on the data sets that it used."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from compogen.data.catalogue import outline
from compogen.data.dataset import FactorDataset
from compogen.data.splits.conditions import marks_of, read_condition
from compogen.data.splits.kind import SplitSpec
from compogen.errors import InputError, suggest


class PaperSplit(SplitSpec):
    rules: ClassVar[Mapping[str, Mapping[Any, str]]]
    """For each data set and each argument, the conditions, on indices."""

    def marks(self, data: FactorDataset) -> np.ndarray:
        """Factors × items: whether the item meets the paper's condition on that factor."""
        for name, rules in self.rules.items():
            published = {factor.name: factor for factor in outline(name).factors}
            if published.keys() <= data.columns.keys():
                if self.argument not in rules:
                    raise InputError(
                        f"the paper has no such split of {name}; {suggest(str(self.argument), map(str, rules))}"
                    )
                conditions = [read_condition(text) for text in rules[self.argument].split(",")]
                for factor in (condition.factor for condition in conditions):
                    if data.plain.column(factor).factor.levels != published[factor].levels:
                        raise InputError(
                            f"it needs all the values that {factor!r} has in {name}: use that set"
                        )
                return marks_of(data.plain, conditions)
        raise InputError(
            f"the paper defines it for {', '.join(self.rules)} alone; state a region with holdout:"
        )
