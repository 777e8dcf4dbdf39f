"""Each item's truth and prediction, as rows of a table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from compogen.evaluate.scores import ScoredFactors
from compogen.spec.evaluation import Fit
from compogen.spec.run import Run

PREDICTION_COLUMNS = (
    *("model", "seed", "mode", "readout", "n_labels", "subset"),
    *("item", "factor", "truth", "prediction", "distance"),
)
Predictions = Callable[[pd.DataFrame], None]
"""Takes those rows, a chunk at a time."""


class Predicted(NamedTuple):
    """One readout's predictions for some items. The last three are items × scored factors."""

    fit: Fit
    mode: str
    subset: str
    items: np.ndarray
    truth: np.ndarray
    predictions: np.ndarray
    errors: np.ndarray


def prediction_rows(run: Run, scored: ScoredFactors, chunk: Predicted, distances: np.ndarray) -> pd.DataFrame:
    def named(values: np.ndarray) -> np.ndarray:
        cells = values.astype(object if scored.categorical.any() else float)
        for k in np.flatnonzero(scored.categorical):
            names = np.array([*scored.factors[k].levels, None], object)
            cells[:, k] = names[np.nan_to_num(values[:, k], nan=-1).astype(int)]
        return cells.ravel()

    names = [factor.name for factor in scored.factors]
    columns = (
        *(run.model.name, run.seed, chunk.mode, *chunk.fit, chunk.subset),
        chunk.items.repeat(len(names)),
        np.tile(np.array(names, object), len(chunk.items)),
        *map(named, (chunk.truth, chunk.predictions)),
        distances.repeat(len(names)),
    )
    return pd.DataFrame(dict(zip(PREDICTION_COLUMNS, columns, strict=True)))
