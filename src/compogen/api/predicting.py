"""Give each item's truth and prediction, where `score` gives their summary."""

from typing import Any

import pandas as pd

from compogen.api.display import displaying_in_notebook
from compogen.api.request import Request
from compogen.api.scoring import score_entries
from compogen.errors import InputError, option

MAX_ROWS = 30_000_000


def predict(source: Any, data: Any = None, **options: Any) -> pd.DataFrame:
    """The truth and the readouts' prediction for each item and factor that `score` would score.

    It takes `score`'s arguments, and its rows give `score`'s numbers exactly. The controls have rows only if
    `controls` names them. For more than 30 million rows, have `score` write `predictions` to a file.

    Returns:
        A table with the columns model, seed, mode, readout, n_labels, subset, item, factor, truth, prediction
        and distance. `item` is the row in the data, and `distance` the fewest factors in which the item differs
        from a train item. A classified factor's truth and prediction are the names of classes.

    >>> import numpy as np
    >>> grid = np.indices((20, 20)).reshape(2, -1).T
    >>> rows = predict(grid @ [[1, 2], [3, 4]], grid, labels=40, readouts="linear", subsets="test")
    >>> len(rows), bool((rows.truth - rows.prediction).abs().max() < 1e-6)
    (720, True)
    """
    chunks: list[pd.DataFrame] = []
    n_rows = 0

    def keep(chunk: pd.DataFrame) -> None:
        nonlocal n_rows
        if (n_rows := n_rows + len(chunk)) > MAX_ROWS:
            raise InputError(
                f"the predictions have over {MAX_ROWS:,} rows: lower {option('max_items')}, or have `score` "
                f"write them to a file with {option('predictions')}"
            )
        chunks.append(chunk)

    if options.get("controls") is None and options.get("out") is None:
        options["controls"] = "none"
    with displaying_in_notebook():
        score_entries(Request.of(source=source, data=data, **options), keep)
    return pd.concat(chunks, ignore_index=True)
