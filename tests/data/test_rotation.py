"""The rotating hold-out: what each seed trains on, and what no seed may leak."""

import itertools

import numpy as np
import pandas as pd
import pytest

from compogen import InputError, load_dataset, make_split


def crossed(m=6, n=6, per_cell=10):
    a, b, take = np.indices((m, n, per_cell)).reshape(3, -1)
    return load_dataset({"a": [f"a{k}" for k in a], "b": [f"b{k}" for k in b], "take": take})


def twinned(n=8, per_cell=10):
    rows = [
        (f"c{i}", f"c{j}", take) for i, j in itertools.permutations(range(n), 2) for take in range(per_cell)
    ]
    return load_dataset(pd.DataFrame(rows, columns=["a", "b", "take"]), nuisance="take")


def cells(data, items):
    return {tuple(row) for row in data.factors[items, :2].tolist()}


@pytest.mark.parametrize(("m", "n", "k"), [(6, 6, 3), (4, 7, 4), (7, 4, 4), (8, 8, 2)])
def test_whole_diagonals_are_held_out_and_every_cell_is_tested_at_some_seed(m, n, k):
    data, size = crossed(m, n), max(m, n)
    splits = [make_split(data, f"rotate:a+b,diagonals={k}", seed=seed) for seed in range(size)]
    for split in splits:
        sides = [cells(data, side) for side in (split.train, split.validation, split.test)]
        diagonals = [{(j - i) % size for i, j in side} for side in sides]
        assert list(map(len, diagonals)) == [k, 1, size - k - 1]
        assert sum(map(len, sides)) == len(set().union(*sides)) == m * n
    assert len(set().union(*(cells(data, split.test) for split in splits))) == m * n
    tested = np.concatenate([split.test for split in splits])
    assert not np.isin(tested, np.concatenate([np.append(one.train, one.validation) for one in splits])).any()


def test_the_first_labels_are_spread_evenly_over_the_train_cells():
    data = crossed()
    train = make_split(data, "rotate:a+b,diagonals=3").train
    assert len(cells(data, train[:18])) == len(cells(data, train)) == 18


def test_twins_lie_on_one_side():
    data = twinned()
    split = make_split(data, "rotate:a+b", seed=3)
    assert split.spec.endswith("twins=yes")
    for side in (split.train, split.validation, split.test):
        rows = {(*data.factors[item].tolist(), item % 10) for item in side}
        assert rows and rows == {(b, a, take) for a, b, take in rows}


@pytest.mark.parametrize(
    ("data", "spec", "cause"),
    [
        (crossed(), "rotate:a+take", "'take' is regressed"),
        (crossed(), "rotate:a", "name two targets"),
        (crossed(), "rotate:a+b,diagonals=6", "leave none for test"),
        (crossed(), "rotate:a+b,diagonals=0", "leave none for train"),
        (crossed(per_cell=2), "rotate:a+b", r"too few items \(2\)"),
        (crossed(2, 8), "rotate:a+b,diagonals=2", "no train cell has b"),
        (crossed(), "rotate:a+b,twins=yes", "twins need two factors with the same 8 or more classes"),
    ],
)
def test_a_rotation_that_cannot_be_made_is_refused(data, spec, cause):
    with pytest.raises(InputError, match=cause):
        make_split(data, spec)
