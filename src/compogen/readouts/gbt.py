"""Gradient-boosted trees at scikit-learn's defaults, by compiled kernels or, without them, by scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from compogen import kernels
from compogen.readouts.problem import Problem, Readout, Solution


class PlainForest:
    """scikit-learn's trees for each problem, with the outputs and importances of a `Forest`."""

    def __init__(self, features: np.ndarray, problems: Sequence[Problem]) -> None:
        from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

        self._outputs, importances = [], []
        for problem in problems:
            kind = GradientBoostingRegressor if problem.classes is None else GradientBoostingClassifier
            model = kind(random_state=0).fit(features, problem.labels)
            self._outputs.append(model.predict if problem.classes is None else model.decision_function)
            importances.append(model.feature_importances_)
        self.importances = np.stack(importances)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return np.column_stack([output(features) for output in self._outputs])


def _solve(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Solution:
    if not kernels.enabled():
        return Solution(PlainForest(features, problems), {}, {})
    from compogen.readouts.boosting import boost  # on first use, since Numba is slow to load

    return Solution(boost(features, problems), {}, {})


def forest_scores(forests: Sequence[Any], features: np.ndarray) -> list[np.ndarray]:
    if isinstance(forests[0], PlainForest):
        return [forest.scores(features) for forest in forests]
    from compogen.readouts.boosting import scores_of

    return scores_of(forests, features)


_SUMMARY = "Boosted trees, which also find a factor that is not encoded linearly."
READOUT = Readout("trees", _SUMMARY, _solve, forest_scores, is_linear=False)
