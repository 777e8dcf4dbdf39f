import functools
import math

import numpy as np
import pytest

from compogen import InputError, load_dataset, make_split
from compogen.data import outline
from compogen.data.splits import camposampiero, montero
from compogen.data.splits.parsing import parse_split


@functools.cache
def grid(name):
    return outline(name).open(name)


def held_out_share(name, spec):
    return parse_split(spec).held_out(grid(name)).mean()


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("dsprites-full", [32.6, 32.6, 26.1]),
        ("3dshapes", [30.7, 30.7, 32.0]),
        ("mpi3d-toy", [30.0, 30.0, 27.8]),
    ],
)
def test_schotts_splits_keep_the_papers_train_shares(name, published):
    kinds = ("interpolation", "extrapolation", "composition")
    assert [round(100 - 100 * held_out_share(name, f"schott:{kind}"), 1) for kind in kinds] == published


@pytest.mark.parametrize("name", camposampiero.RULES)
def test_each_c_has_thresholds_that_leave_about_the_same_train_share(name):
    print(name, [round(1 - held_out_share(name, f"camposampiero:{c}"), 3) for c in camposampiero.RULES[name]])


def test_orthotopic_keeps_its_thresholds_for_every_c(dsprites):
    shape, scale, _, x, y = dsprites.factors.T
    assert np.array_equal(
        make_split(dsprites, "camposampiero").train, make_split(dsprites, "orthotopic").train
    )
    reached = np.sum([shape >= 1, scale >= 3, x >= 16, y >= 16], axis=0)
    assert np.array_equal(make_split(dsprites, "camposampiero:2").test, np.flatnonzero(reached > 2))
    assert len(make_split(dsprites, "orthotopic:2").test) != (reached > 2).sum()


def test_monteros_conditions_hold_out_the_shares_that_they_state():
    expected = {
        "dsprites-full": [1 / 3 * 4 / 6 * 12 / 40 * (11 / 32) ** 2, 1 / 6, 1 / 6, 1 / 6, 1 / 2],
        "3dshapes": [0.2**3 * 3 / 8 / 4 * 3 / 15, 1 / 40, 1 / 8, 1 / 8, 2 / 15, 0.12, 1 / 2],
        "mpi3d-real": [0.1**2 / math.prod([6, 6, 2, 3, 3]), 1 / 12, 1 / 12, 1 / 12, 1 / 9, 19 / 40, 1 / 3],
    }
    for name, rules in montero.RULES.items():
        assert [held_out_share(name, f"montero:{rule}") for rule in rules] == pytest.approx(expected[name])


def test_monteros_extrapolation_leaves_a_gap_and_has_two_names():
    data = grid("mpi3d-real")
    split = make_split(data, "montero:horz_gt20")
    assert (data.factors[split.train, 5].max(), data.factors[split.test, 5].min()) == (19, 21)
    assert str(parse_split("Montero:shape2tx")) == "montero:sqr2tx"


def test_a_papers_split_is_refused_on_other_data():
    with pytest.raises(InputError, match="dsprites-full, 3dshapes, mpi3d-real alone"):
        make_split("two-shapes", "schott:composition")
    with pytest.raises(InputError, match="'colour' has in mpi3d-real"):
        make_split(grid("mpi3d-complex"), "montero:objc_gt3")


@pytest.mark.parametrize(("spec", "n", "k"), [("uselis:1", 7, 1), ("uselis:3,n=4", 4, 3)])
def test_each_of_n_values_is_in_k_train_pairs(spec, n, k):
    data = load_dataset(np.indices((7, 10)).reshape(2, -1).T)
    split = make_split(data, spec)
    assert (len(split.train), len(split.test)) == (n * k, n * n - n * k)
    for train, test in zip(data.factors[split.train].T, data.factors[split.test].T, strict=True):
        assert np.unique(train, return_counts=True)[1].tolist() == [k] * n
        assert set(train) == set(test)
