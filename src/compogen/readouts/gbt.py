"""The readout of boosted trees. They are imported on first use, since Numba is slow to load."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from compogen.readouts.problem import Problem, Readout, Solution


def _solve(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Solution:
    from compogen.readouts.trees import fit_forest

    return Solution(fit_forest(features, varying, problems), {}, {})


def _score(forests: Sequence[Any], features: np.ndarray) -> list[np.ndarray]:
    from compogen.readouts.trees import forest_scores

    return forest_scores(forests, features)


READOUT = Readout(
    "trees", "Boosted trees, which also find a factor that is there in a bent form.", _solve, _score
)
