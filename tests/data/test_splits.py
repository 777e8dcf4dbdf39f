import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from compogen import InputError, load_dataset
from compogen.data import (
    Factor,
    FactorDataset,
    canonical_split,
    dataset_from_arrays,
    describe_split,
    distance,
    make_split,
    outline,
)
from compogen.data.splits.parsing import KINDS
from tests.data.helpers import noise

ARGUMENTS = {
    "random": ":0.5",
    "composition": ":0.5,factors=scale+orientation",
    "holdout": ":shape=1,scale>=4",
    "montero": ":shape2fhue",
    "schott": ":extrapolation",
    "uselis": ":2,factors=shape+scale",
}


@pytest.fixture(scope="module")
def rooms():
    """A part of 3D Shapes' grid, in no order, with combinations repeated, and who made each item."""
    rng = np.random.default_rng(0)
    factors = (*outline("3dshapes").factors, Factor.ordered("maker", 20))
    rows = rng.integers([factor.size for factor in factors], size=(1500, 7))[rng.integers(1500, size=3000)]
    rows[:, -1] = rng.integers(20, size=3000)
    return FactorDataset("rooms", rows, factors)


@pytest.fixture(scope="module")
def uneven():
    """An incomplete grid, in no order, with combinations repeated."""
    rng = np.random.default_rng(0)
    columns = {
        "kind": rng.choice([*"abc"], 400),
        "x": rng.integers(8, size=400),
        "y": rng.integers(8, size=400) / 2,
    }
    return dataset_from_arrays(columns)


def combinations(data, items):
    return set(map(tuple, data.factors[items]))


def held_out(data, spec):
    return np.isin(np.arange(len(data)), make_split(data, spec, 0).test)


@pytest.mark.parametrize("options", ["", ",train=0.1,validation=0.2", ",validation=(holdout:wall_hue=3)"])
@pytest.mark.parametrize("role", ["nuisance", "group"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "rotate"])  # see test_rotation.py
def test_every_kind_of_split_keeps_the_contract(rooms, kind, role, options):
    data, spec = load_dataset(rooms, **{role: "maker"}), kind + ARGUMENTS.get(kind, "")
    if (kind, role) == ("groups", "nuisance"):
        with pytest.raises(InputError, match="name the column"):
            make_split(data, spec, 3)
        return
    options = options.replace("train=0.1", "train=0.3") if kind == "groups" else options
    split = make_split(data, spec + options, 3)
    sides = [split.train, split.validation, split.test]
    assert [len(side) > 0 for side in sides] == [True, bool(options), True]
    apart = (
        [np.arange(len(data))] + [data.combinations] * (kind != "groups") + [data.groups] * (role == "group")
    )
    for keys in apart:
        assert sum(len(set(keys[side])) for side in sides) == len(set(keys[np.concatenate(sides)]))
    if role == "nuisance" and "train=" not in options and kind != "uselis":
        assert sum(map(len, sides)) == len(data)
    assert np.array_equal(make_split(data, spec, 3).test, split.test)
    assert np.array_equal(make_split(data, split.spec, 3).train, split.train)
    assert not np.array_equal(make_split(data, spec + options, 4).train, split.train)
    assert split.spec.startswith(canonical_split(spec + options)[0])
    assert f"`{kind}:" in (Path(__file__).parents[2] / "docs/splits.md").read_text()


def test_the_order_of_train_items_never_changes(dsprites):
    """Stored runs and published numbers rest on these draws."""
    assert make_split(dsprites, "random:0.1", 0).train[:5].tolist() == [150050, 78538, 177914, 53924, 165804]
    # Drawn without a random generator, so that only compogen's own streams are under test.
    repeated = dataset_from_arrays({"a": np.arange(300) % 7, "b": np.arange(300) ** 2 % 11})
    cases = [(dsprites, "random:0.1", 0), (dsprites, "composition,train=0.1", 2), (repeated, "random:0.5", 1)]
    orders = [make_split(*case).train.astype("<i8") for case in cases]
    assert [hashlib.md5(order).hexdigest()[:12] for order in orders] == [
        "66921bc27380",
        "2ae7d5fe353a",
        "1fe50abe919e",
    ]


def test_the_papers_split_has_the_papers_sizes_and_nests(dsprites):
    tenth, twentieth = (make_split(dsprites, f"random:{share}", 0) for share in (0.1, 0.05))
    assert (len(tenth.train), len(tenth.test), len(twentieth.train)) == (18_432, 165_888, 9_216)
    assert np.array_equal(tenth.train[:9_216], twentieth.train)


def test_the_harder_splits_hold_out_what_their_definitions_say(dsprites):
    shape, scale, angle, x, y = dsprites.factors.T
    inner = [3, 7, 10, 14, 17, 21, 24, 28]
    high = np.sum([shape >= 2, scale >= 3, x >= 14, y >= 14], axis=0)
    expected = {
        "interpolation": np.isin(scale, [2, 3])
        | np.isin(angle, [2, 5, 7])
        | np.isin(x, inner)
        | np.isin(y, inner),
        "extrapolation": (scale >= 4) | (angle >= 7) | (x >= 24) | (y >= 24),
        "extrapolation:0.1,factors=X": x >= 28,
        "composition": (scale >= 3) & (angle >= 5) & (x >= 16) & (y >= 16),
        "composition,low=x+Scale": (scale < 3) & (angle >= 5) & (x < 16) & (y >= 16),
        "extrapolation,factors=x+y,low=y": (x >= 24) | (y < 8),
        "orthotopic:1": high > 1,
        "orthotopic:2": high > 2,
        "orthotopic:1,x>=20,y>20": (x >= 20) & (y > 20),
        "holdout:shape=ellipse,x>=16": (shape == 1) & (x >= 16),
        "holdout:shape!=square|heart,scale=1..2": (shape == 1) & (scale >= 1) & (scale <= 2),
    }
    for spec, is_test in expected.items():
        assert np.array_equal(held_out(dsprites, spec), is_test), spec


def test_a_users_numbers_are_compared_as_numbers(uneven):
    assert np.array_equal(held_out(uneven, "holdout:y>2.5"), uneven.targets(range(400))[:, 2] > 2.5)


def test_a_train_share_is_of_all_combinations_and_leaves_test_alone(dsprites):
    whole, part = (make_split(dsprites, spec, 0) for spec in ("composition", "composition,train=0.1"))
    assert len(part.train) == 18_432
    assert np.array_equal(part.test, whole.test)


def test_validation_comes_out_of_train_and_leaves_the_labelled_alone(dsprites):
    plain, split = (make_split(dsprites, spec, 0) for spec in ("random", "random,validation=0.25"))
    assert (len(split.train), len(split.validation)) == (13_824, 4_608)
    assert np.array_equal(split.labelled(1000), plain.labelled(1000))
    assert np.array_equal(split.test, plain.test)


def test_a_validation_region_is_never_trained_on_and_leaves_test_alone(dsprites):
    x, y = dsprites.factors.T[3:]
    split = make_split(dsprites, "composition, validation=(Holdout: y>=8 & x>=8), train=.1", 0)
    assert split.spec == "composition:0.5,train=0.1,validation=(holdout:x>=8,y>=8)"
    is_test, is_in_region = held_out(dsprites, "composition"), (x >= 8) & (y >= 8)
    assert np.array_equal(split.test, np.flatnonzero(is_test))
    assert np.array_equal(split.validation, np.flatnonzero(is_in_region & ~is_test))
    assert len(split.train) == 18_432
    assert not is_in_region[split.train].any()


def test_classifying_a_factor_shows_in_the_splits_name(uneven):
    assert (
        make_split(load_dataset(uneven, categorical="x"), "extrapolation", 0).spec
        == "extrapolation,factors=y"
    )


def test_one_split_has_one_name():
    assert {canonical_split(text)[0] for text in ("random", " Random:.10", "random:1e-1")} == {"random:0.1"}
    assert canonical_split("hold-out: x>=16 & shape==ellipse")[0] == "holdout:shape=ellipse,x>=16"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("randon:0.1", "did you mean 'random'"),
        ("random:10", "share above 0 and below 1"),
        ("random:nan", "share above 0 and below 1"),
        ("random:0.000001", "left for train"),
        ("random,trian=0.1", "did you mean 'train'"),
        ("extrapolation,train=0.9", "only 0.2625"),
        ("extrapolation:0.99", "hold back 6 of 'scale'"),
        ("extrapolation,factors=z", "no factor 'z'"),
        ("composition,factors=x", "at least two factors"),
        ("composition,low=shape", "does not range over"),
        ("composition,validation=(composition)", "left for validation"),
        ("composition,validation=(random)", "no region"),
        ("composition,validation=(extrapolation,train=0.1)", "no train="),
        ("rotate:shape+scale,validation=(composition)", "should be a whole number"),
        ("orthotopic:4", "left for test"),
        ("holdout", "name the region"),
        ("holdout:shape=elipse", "did you mean 'ellipse'"),
        ("holdout:orientation=13..26", "no value 13..26"),
        ("holdout:x=30..2", "named in `circular` wrap"),
        ("holdout:shape+x=heart+1|heart", "one value for each"),
        ("random (group=shape)", "in its brackets"),
        ("montero", "as in montero:sqr2tx"),
        ("montero:sqr2xt", "did you mean 'sqr2tx'"),
        ("montero:leave1out", "all the values that 'orientation' has in dsprites-full"),
        ("camposampiero:4", "choose from 0, 1, 2, 3"),
        ("uselis", "two factors"),
        ("uselis:3,factors=shape+x", "k=3, n=3"),
        (3, "should be a spec"),
        ([], "at least one"),
        ([("heart", 1)], "a value for each of shape, scale"),
        ([{"x": 1}, {"y": 1}], "the same factors"),
        ("missing.csv", "missing.csv cannot be read"),
    ],
)
def test_a_bad_split_is_refused_with_its_cause(dsprites, spec, cause):
    with pytest.raises(InputError, match=cause):
        make_split(dsprites, spec, 0)


def test_more_labels_than_train_items_are_refused(uneven):
    with pytest.raises(InputError, match="1,000 labels"):
        make_split(uneven, "random", 0).labelled(1000)


def test_eggs_repeated_rows_stay_on_one_side(shared):
    data = load_dataset(shared / "data/egg/baseline.factors.csv")
    split = make_split(data, "random:0.5", 0)
    assert len(data) == 992
    assert len(combinations(data, split.train)) == len(combinations(data, split.test)) == 318
    assert not combinations(data, split.train) & combinations(data, split.test)


def test_the_summary_agrees_with_pandas(uneven):
    split = make_split(uneven, "extrapolation", 0)
    summary = json.loads(json.dumps(describe_split(uneven, split)))
    assert [factor["missing_in_train"] for factor in summary["factors"]] == [[], ["6", "7"], ["3", "3.5"]]
    assert (summary["n_train"], summary["n_test"]) == (len(split.train), len(split.test))
    assert (summary["n_test_with_copy_in_train"], summary["n_test_with_combination_in_train"]) == (None, 0)
    test = pd.DataFrame(uneven.factors[split.test], columns=uneven.factor_names)
    assert len(summary["pairs"]) == 3
    for pair in summary["pairs"]:
        assert pair["test"] == pd.crosstab(test[pair["rows"]], test[pair["columns"]]).to_numpy().tolist()


def test_the_summary_stays_small_for_many_continuous_factors():
    data = dataset_from_arrays(np.random.default_rng(0).random((3000, 12)))
    summary = describe_split(data, make_split(data, "extrapolation,factors=10+11", 0))
    assert len(json.dumps(summary)) < 300_000
    assert ("10", "11") in [(pair["rows"], pair["columns"]) for pair in summary["pairs"]]
    assert sum(summary["factors"][0]["train"]) == summary["n_train"]


def test_copies_in_train_are_counted_by_image():
    images = noise(10)
    images[[7, 8]], images[9] = images[0], images[6]
    data = dataset_from_arrays({"x": range(10)}, images)
    assert describe_split(data, make_split(data, "holdout:x>=6", 0))["n_test_with_copy_in_train"] == 2


def test_dsprites_last_orientation_is_a_copy_of_its_first():
    data = load_dataset("dsprites-full")
    summary = describe_split(data, make_split(data, "holdout:orientation=39", 0))
    assert summary["n_test_with_copy_in_train"] == summary["n_test"] == 18_432


def test_a_corner_of_an_incomplete_grid_can_hide_a_value_and_the_summary_says_so():
    data = dataset_from_arrays({"x": [0, 0, 1, 2, 2, 3], "y": [0, 1, 0, 0, 1, 1]})
    summary = describe_split(data, make_split(data, "composition", 0))
    assert (summary["n_test"], summary["n_test_with_value_not_in_train"]) == (2, 1)
    assert [factor["missing_in_train"] for factor in summary["factors"]] == [["3"], []]


def test_a_list_of_combinations_is_held_out_in_any_spelling():
    rows = [(who, verb) for who in ("dog", "cat", "C++, (sic)") for verb in ("chases", "sees", "bites")]
    data = dataset_from_arrays(rows[:-1] * 2, names=["subject", "verb"])
    spellings = [
        "holdout:subject+verb=dog+chases|cat+sees",
        [("dog", "chases"), ("cat", "sees")],
        [{"Verb": "sees", "subject": "cat"}, {"subject": "dog", "verb": "chases"}],
    ]
    splits = [make_split(data, given, 0) for given in spellings]
    assert {split.spec for split in splits} == {"holdout:subject+verb=cat+sees|dog+chases"}
    assert all(split.test.tolist() == [0, 4, 8, 12] for split in splits)
    awkward = make_split(data, [rows[6]], 0)
    assert awkward.test.tolist() == make_split(data, awkward.spec, 0).test.tolist() == [6, 14]
    with pytest.raises(InputError, match=r"no item has the combination \(C\+\+, \(sic\), bites\)"):
        make_split(data, [rows[0], rows[-1]], 0)


@pytest.mark.parametrize("sizes", [(9,), (3, 40, 7, 300), (2,) * 30, (10**9,) * 3, (10**9, 3000, 3000)])
def test_distance_is_the_hamming_distance_to_the_nearest_train_item(sizes):
    data = dataset_from_arrays(np.random.default_rng(0).integers(sizes, size=(3000, len(sizes))))
    split = make_split(data, "random:0.6", 0)
    expected = cdist(data.factors, data.factors[split.train], "hamming").min(axis=1) * len(sizes)
    for items in (np.arange(3000), np.arange(7), np.arange(0)):
        assert np.array_equal(distance(data, split, items), expected[items].round())
