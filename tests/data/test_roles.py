import numpy as np
import pandas as pd
import pytest

from compogen import CompogenWarning, InputError, load_dataset, make_split
from compogen.data import describe_data, describe_split, reopen_data
from compogen.spec.data import Data, Roles


@pytest.fixture(scope="module")
def views():
    """Four objects of each of three categories, seen from all round; 0 and 360 are the same view."""
    axes = {"object": range(12), "elevation": [0, 30, 60], "azimuth": range(0, 361, 45)}
    frame = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    return frame.assign(category=np.array(["cow", "cup", "pear"])[frame["object"] // 4])


def held_out(frame, column, spec, **roles):
    return sorted(set(frame[column][make_split(load_dataset(frame, **roles), spec).test]))


@pytest.mark.filterwarnings("ignore:.*same units")
def test_a_whole_turn_is_one_value(views):
    data = load_dataset(views, circular={"Azimuth": 360})
    azimuth = data.column("azimuth").factor
    assert (azimuth.size, azimuth.period) == (8, 360)
    assert np.array_equal(data.targets(range(len(data)))[:, 2], views["azimuth"] % 360)
    assert load_dataset(views, circular="azimuth=180").sizes[2] == 4
    test = views.iloc[make_split(data, "random:0.5").test]
    assert (test["azimuth"] == 0).sum() == (test["azimuth"] == 360).sum() > 0


@pytest.mark.parametrize("period", ["2pi", "6.2832"])
def test_radians_need_not_be_exact(period):
    data = load_dataset(
        {"phase": np.linspace(-np.pi, np.pi, 9, dtype=np.float32)}, circular=f"phase={period}"
    )
    assert data.factors[:, 0].tolist() == [*range(8), 0]


@pytest.mark.parametrize(("degree", "period"), [(1, 180), (1, "2pi"), (np.pi / 180, 360), (1 / 360, 360)])
def test_a_period_in_other_units_is_a_caveat_that_stays_with_the_data(views, degree, period):
    views = views.assign(azimuth=views["azimuth"] * degree)
    with pytest.warns(CompogenWarning, match="same units"):
        data = load_dataset(load_dataset(views, circular=f"azimuth={period}"), group="object")
    assert ["same units" in caveat.text for caveat in data.caveats] == [True]
    assert not load_dataset(data, circular={"azimuth": 360 * degree}).caveats


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ("=315..45", [0, 45, 315, 360]),
        ("=-45..45", [0, 45, 315, 360]),
        ("=270..360", [0, 270, 315, 360]),
        ("=360", [0, 360]),
        ("=360..0", [0, 360]),
        ("!=135..45", [90]),
    ],
)
def test_a_range_may_wrap(views, condition, values):
    assert held_out(views, "azimuth", f"holdout:azimuth{condition}", circular="azimuth=360") == values


def test_an_arc_over_the_seam_has_its_true_ends():
    arc = pd.DataFrame({"yaw": [0, 20, 40, 320, 340]})
    assert held_out(arc, "yaw", "extrapolation:0.2", circular="yaw=360") == [40]
    assert held_out(arc, "yaw", "interpolation:0.2", circular="yaw=360") == [0]


def test_a_built_in_factor_is_circular_in_its_indices():
    data = load_dataset("dsprites-full", circular="orientation=39")
    assert describe_split(data, make_split(data, "holdout:orientation=38..0"))["n_test"] == 3 * 18_432


def test_set_aside_columns_are_no_factors(views):
    data = load_dataset(views, group="object", nuisance="azimuth")
    assert (data.factor_names, data.factors.shape) == (("elevation", "category"), (len(views), 2))
    assert data.combinations.max() + 1 == 9
    assert np.array_equal(data.groups, views["object"])


def test_only_the_chosen_factors_make_a_combination(views):
    data = load_dataset(views, combination="category,elevation")
    split = make_split(data, "random:0.5")
    pairs = [
        set(map(tuple, views[["category", "elevation"]].to_numpy()[side]))
        for side in (split.train, split.test)
    ]
    assert ([len(side) for side in pairs], pairs[0] & pairs[1], len(data.sizes)) == ([5, 4], set(), 4)
    assert held_out(views, "azimuth", "extrapolation", combination="elevation") == list(range(0, 361, 45))


@pytest.mark.parametrize("spec", ["groups:0.5", "holdout:elevation=60", "random:0.5"])
def test_each_category_has_its_share_of_the_groups(views, spec):
    data = load_dataset(views, group="object")
    for seed in range(5):
        split = make_split(data, spec, seed=seed)
        for side in (split.train, split.test):
            assert views.iloc[side].groupby("category")["object"].nunique().tolist() == [2, 2, 2]


def test_groups_that_the_region_does_not_touch_lose_nothing(views):
    data = load_dataset(views, group="object")
    split = make_split(data, "holdout:category=cow,elevation=60")
    assert set(np.flatnonzero(views["category"] != "cow")) < set(split.train)
    assert describe_split(data, split)["n_groups"] == {"train": 10, "validation": 0, "test": 2}
    one_out = make_split(data, "holdout:object=5")
    assert (set(views["object"][one_out.test]), len(one_out.train)) == ({5}, len(views) * 11 // 12)


def test_a_group_may_have_more_values_than_a_factor_may_have_classes():
    frame = {"person": [f"p{row // 2}" for row in range(4200)], "smiles": [0, 1] * 2100}
    assert load_dataset(frame, group="person").groups.max() == 2099
    with pytest.raises(InputError, match="name it as `group`"):
        load_dataset(frame)


@pytest.mark.filterwarnings("ignore:.*not those of unseen")
def test_a_split_file_must_keep_groups_apart(views, tmp_path):
    data = load_dataset(views, group="object", circular="azimuth=360")
    views.assign(split=np.where(views["object"] % 2, "train", "test")).to_csv(tmp_path / "a.csv")
    assert len(make_split(data, tmp_path / "a.csv").test) == len(views) / 2
    views.assign(split=np.where(views["elevation"], "train", "test")).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="12 of the groups of 'object' in both train and test"):
        make_split(data, tmp_path / "a.csv")


def test_classes_can_be_regressed_and_the_later_word_wins(views):
    data = load_dataset(views, regressed="all", categorical="object")
    assert [factor.categorical for factor in data.factor_info] == [True, False, False, False]
    again = load_dataset(data, categorical="category", regressed="object")
    assert (again.roles, again.factor_info) == (Roles(), load_dataset(views).factor_info)


def test_roles_are_stored_and_change_names_and_digests_but_not_the_fingerprint(views, tmp_path):
    views.to_csv(path := tmp_path / "views.csv", index=False)
    choices = [
        {},
        {"categorical": "elevation"},
        {"regressed": "category"},
        {"circular": "azimuth=360"},
        {"circular": "elevation=360"},
        {"group": "object"},
        {"nuisance": "object"},
        {"combination": "category,azimuth"},
        {"categorical": "all", "circular": ["azimuth=360"], "group": "OBJECT", "combination": "azimuth"},
    ]
    stored, draws = [], {}
    for roles in choices:
        data = load_dataset(path, **roles)
        split = make_split(data, "random:0.5")
        stored.append(Data.model_validate_json(describe_data(data, split, str(path)).model_dump_json()))
        reopened = reopen_data(stored[-1])
        assert (reopened.roles, reopened.factor_info) == (data.roles, data.factor_info)
        assert np.array_equal(draws.setdefault(split.spec, split.train), split.train)
    assert len(draws) == 6
    assert len({spec.fingerprint for spec in stored}) == 1
    assert len({str(spec.identity()) for spec in stored}) == len(choices)
    assert [spec.identity() for spec in stored[:2]] == [None, ("elevation",)]
    assert "group" not in stored[1].model_dump()


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"circular": {"azimuth": 0}}, "must be positive"),
        ({"circular": "azimuth=-360"}, "must be positive"),
        ({"circular": "azimuth=nan"}, "must be positive"),
        ({"circular": "azimuth"}, "`circular` should give each factor its period"),
        ({"circular": 360}, "`circular` should give each factor its period"),
        ({"circular": "azimut=360"}, "did you mean 'azimuth'"),
        ({"circular": "category=3"}, "not numbers"),
        ({"group": "object,category"}, "one column"),
        ({"group": "object", "combination": "object"}, "no factor"),
        ({"nuisance": "object,elevation,azimuth,category"}, "no factor left"),
        ({"categorical": "object", "regressed": "object"}, "in both"),
    ],
)
def test_bad_roles_are_refused(views, roles, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(views, **roles)


def test_a_group_that_leaves_a_side_empty_is_refused(views):
    with pytest.raises(InputError, match="left for train once the groups of 'lab' are kept apart"):
        make_split(load_dataset(views.assign(lab="ours"), group="lab"), "random:0.5")
