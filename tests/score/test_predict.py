import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score

import compogen
from tests.score.helpers import QUICK, QUICK_FLAGS, features, grid, squares, value

X = features()
COLUMNS = "model seed mode readout n_labels subset item factor truth prediction distance"


def test_the_scores_follow_from_the_predictions():
    options = QUICK | {"readouts": "linear,gbt", "repeats": 2, "max_items": 50}
    table, rows = compogen.score(X, grid(), **options), compogen.predict(X, grid(), **options)
    assert (list(rows), set(rows.model)) == (COLUMNS.split(), {"features"})
    groups = rows.groupby(["seed", "readout", "subset", "factor"], observed=True)
    assert len(groups) == 2 * 2 * 3 * 3
    for (seed, readout, subset, factor), own in groups:
        metric, measure = ("accuracy", accuracy_score) if factor == "tone" else ("r2", r2_score)
        expected = value(table, "features", metric, seed=seed, readout=readout, subset=subset, factor=factor)
        assert measure(own.truth.tolist(), own.prediction.tolist()) == pytest.approx(expected, abs=1e-12)


def test_controls_predict_only_when_they_are_named():
    rows = compogen.predict(X, squares(), controls="chance", **QUICK)
    assert set(rows.model) == {"features", "chance"}


def test_the_file_has_the_same_rows_though_the_scores_are_stored(command):
    np.save("features.npy", X)
    flags = ("score", "features.npy", "--factors", "factors.csv", *QUICK_FLAGS, "--out", "out")
    assert command(*flags, "--labels", 50).returncode == 0
    assert command(*flags, "--predictions", "rows.csv").returncode == 0
    written, expected = pd.read_csv("rows.csv"), compogen.predict(X, grid(), **QUICK)
    assert written.astype(str).to_numpy().tolist() == expected.astype(str).to_numpy().tolist()
