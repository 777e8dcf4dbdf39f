"""`score`, `seen` and `gap`, on codes whose scores are known."""

import numpy as np
import pytest

import compogen
from tests.data.test_rotation import crossed, twinned
from tests.score.helpers import value


def scores(features, data, labels=100):
    table = compogen.score(features, data, split="rotate:a+b", labels=labels)
    return [value(table, "features", metric) for metric in ("score", "seen", "gap")]


def one_hot(indices):
    return np.eye(indices.max() + 1)[indices]


def test_a_code_for_each_target_composes_and_a_code_for_each_pair_does_not():
    data = crossed()
    a, b, _ = data.factors.T
    assert scores(np.hstack([one_hot(a), one_hot(b)]), data) == [1, 1, 0]
    assert scores(one_hot(6 * a + b), data) == [0, 1, 1]


def test_one_target_alone_earns_nothing():
    data = crossed()
    assert scores(one_hot(data.factors[:, 0]), data)[0] == 0


def test_a_bag_of_attributes_earns_nothing_where_there_are_twins():
    data = twinned()
    a, b = map(one_hot, data.factors.T)
    assert scores(a + b, data)[:2] == [0, 0]
    assert scores(np.hstack([a, b]), data)[:2] == [1, 1]


def test_a_report_says_where_a_leaderboard_may_choose_other_modes(tmp_path):
    factors = np.indices((6, 6, 8)).reshape(3, -1).T[:, :2]
    data = compogen.load_dataset({"a": factors[:, 0], "b": factors[:, 1]}, categorical="all")
    for n_modes in (1, 2):
        modes, out = {f"m{n}": factors + 0.5 * n for n in range(n_modes)}, tmp_path / str(n_modes)
        compogen.score(modes, data, split="rotate:a+b", labels=40, repeats=2, controls="none", out=out)
        # Once in the answer, and once below the headline table.
        assert (out / "report.html").read_text().count("one mode serves all seeds") == 2 * (n_modes > 1)


def test_the_score_is_the_share_of_twins_whose_four_predictions_are_right():
    data = twinned(per_cell=30)
    features = np.hstack(list(map(one_hot, data.factors.T))) + np.random.default_rng(0).normal(
        0, 0.25, (len(data), 16)
    )
    rows = compogen.predict(features, data, split="rotate:a+b", labels=100, subsets="test")
    right = (rows.truth == rows.prediction).groupby(rows.item).all()
    pairs = [(*sorted(data.factors[item]), item % 30) for item in right.index]
    expected = right.groupby(list(map(str, pairs))).all().mean()
    assert 0.05 < expected < right.mean()
    assert scores(features, data)[0] == pytest.approx(expected)


def test_a_target_that_is_no_class_is_bad_input(command):
    ended = command("score", "chance", "--factors", "factors.csv", "--split", "rotate:tone+x")
    assert (ended.returncode, "--categorical x" in ended.stderr) == (2, True)
