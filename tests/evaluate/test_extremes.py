"""Features with a cell or a column that dwarfs the rest."""

import numpy as np
import pytest

from compogen import InputError
from compogen.data import make_split
from tests.evaluate.helpers import GRID, Arrays, evaluated, noisy_features, row_of

LABELLED = make_split(GRID, "random:0.2", 0).train
linear_readouts = pytest.mark.parametrize("readout", ["probe", "linear"])


def accuracy_row(out, features, readout):
    table, _ = evaluated(out, Arrays(latent=features.astype(np.float32)), readouts=[readout])
    return row_of(table, subset="test", factor="mean", metric="accuracy")


def with_cell(value):
    features = noisy_features(noise=0.1)
    features[LABELLED[7], 3] = value
    return features


@linear_readouts
@pytest.mark.parametrize("value", [3e38, -1e15])
def test_a_cell_that_would_swamp_the_fit_is_refused_by_name(tmp_path, readout, value):
    with pytest.raises(InputError, match=f"for item {LABELLED[7]}, in column 3"):
        accuracy_row(tmp_path, with_cell(value), readout)


@linear_readouts
def test_a_lesser_outlier_is_scored_and_named(tmp_path, readout):
    row = accuracy_row(tmp_path, with_cell(-99_999), readout)
    assert row.value > 0.9
    assert f"is -1e+05 for item {LABELLED[7]}, in column 3" in row.note


def test_the_trees_are_not_troubled_by_such_a_cell(tmp_path):
    assert accuracy_row(tmp_path, with_cell(3e38), "gbt").value > 0.8


@pytest.mark.parametrize(("size", "is_named"), [(1e7, False), (1e20, True)])
def test_a_huge_column_is_harmless_or_named(tmp_path, size, is_named):
    features = noisy_features(noise=0.1)
    features[:, 5] = size * np.random.default_rng(1).normal(size=len(features))
    row = accuracy_row(tmp_path, features, "probe")
    assert ("column 5 of" in str(row.note)) == is_named
    assert is_named or row.value > 0.9
