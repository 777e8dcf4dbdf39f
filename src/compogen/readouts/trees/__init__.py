"""Gradient-boosted trees at scikit-learn's defaults: by kernels, or by scikit-learn itself as their plain twin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from compogen import kernels
from compogen.readouts.problem import Problem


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


def fit_forest(features: np.ndarray, varying: np.ndarray, problems: Sequence[Problem]) -> Any:
    """Boost every problem. Their outputs follow one another. Features that are not `varying` cost nothing."""
    if not kernels.enabled():
        return PlainForest(features, problems)
    from compogen.readouts.trees.boosting import boost

    return boost(features, problems)


def forest_scores(forests: Sequence[Any], features: np.ndarray) -> list[np.ndarray]:
    """Each forest's scores, items × outputs."""
    if isinstance(forests[0], PlainForest):
        return [forest.scores(features) for forest in forests]
    from compogen.readouts.trees.boosting import scores_of

    return scores_of(forests, features)
