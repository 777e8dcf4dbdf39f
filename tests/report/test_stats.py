import math

import numpy as np
import pytest
import scipy.stats

from compogen.paper.verdicts import Comparison, Finding
from compogen.report.stats import Sample, average, rank_correlation


def sample(*values):
    return Sample(dict(enumerate(values)))


@pytest.mark.parametrize("n", [2, 3, 5, 30])
def test_mean_sd_and_paired_interval_equal_scipys(n):
    first, second = np.random.default_rng(n).normal(size=(2, n))
    difference = sample(*first) - sample(*second)
    assert difference.mean == pytest.approx(np.mean(first - second))
    assert difference.sd == pytest.approx(np.std(first - second, ddof=1))
    assert difference.interval() == pytest.approx(scipy.stats.ttest_rel(first, second).confidence_interval())


def test_three_seeds_take_a_t_of_4_30():
    low, high = sample(-1.0, 0.0, 1.0).interval()
    assert (low, high) == pytest.approx((-4.30 / math.sqrt(3), 4.30 / math.sqrt(3)), abs=2e-3)


def test_one_seed_has_no_spread_and_no_interval():
    assert math.isnan(sample(1.0).sd)
    assert sample(1.0).interval() is None


def test_an_undefined_or_collapsed_seed_stays_so_in_what_is_made_of_it():
    mean = average([Sample({0: 1.0, 1: 2.0}, frozenset({2}), frozenset({1})), sample(3.0, 4.0, 5.0)])
    assert mean == Sample({0: 2.0, 1: 3.0}, undefined=frozenset({2}), collapsed=frozenset({1}))


def test_rank_correlation_is_scipys_within_each_seed_ties_included():
    xs, ys = np.random.default_rng(0).integers(4, size=(2, 7, 3)).astype(float)
    found = rank_correlation([(sample(*x), sample(*y)) for x, y in zip(xs, ys, strict=True)])
    expected = {seed: scipy.stats.spearmanr(xs[:, seed], ys[:, seed]).statistic for seed in range(3)}
    assert found.values == pytest.approx(expected)


def test_rank_correlation_needs_three_settings_that_differ():
    assert not rank_correlation([(sample(1.0), sample(2.0)), (sample(2.0), sample(3.0))]).evaluated
    assert rank_correlation([(sample(1.0), sample(float(y))) for y in range(3)]).undefined == {0}


@pytest.mark.parametrize(
    ("values", "bounds", "verdict"),
    [
        ((0.10, 0.11, 0.12), {"above": 0}, "supported"),
        ((-0.10, -0.11, -0.12), {"above": 0}, "contradicted"),
        ((0.02, 0.04, 0.06), {"above": 0}, "inconclusive"),  # 1.96 in place of 4.30 would support it.
        ((0.5,), {"above": 0}, "inconclusive"),
        ((1e-16, 1e-16, 1e-16), {"above": 0}, "no effect"),
        ((0.004, 0.0, -0.004), {"above": 0}, "no effect"),  # 4.30 × 0.004 / √3 is just under a point.
        ((0.0041, 0.0, -0.0041), {"above": 0}, "inconclusive"),
        ((0.0,), {"above": 0}, "inconclusive"),
        ((0.001, 0.0, -0.001), {"above": 0.05}, "contradicted"),
        ((), {"above": 0}, "not run"),
        ((0.001, 0.0, -0.001), {"above": -0.03, "below": 0.03}, "supported"),
        ((0.2, 0.0, -0.2), {"above": -0.03, "below": 0.03}, "inconclusive"),  # Noise is not closeness.
        ((-0.10, -0.11, -0.12), {"above": -0.03, "below": 0.03}, "contradicted"),
    ],
)
def test_a_comparisons_verdict(values, bounds, verdict):
    assert Comparison("", sample(*values), **bounds).verdict == verdict


def test_an_interval_is_widened_for_the_comparisons_of_its_claim():
    values = (0.03, 0.04, 0.05)
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / 6)
    assert sample(*values).interval(among=6) == pytest.approx(expected)
    verdicts = [Comparison("", sample(*values), above=0, among=among).verdict for among in (1, 6)]
    assert verdicts == ["supported", "inconclusive"]


@pytest.mark.parametrize(
    ("first", "second", "needed", "verdict"),
    [
        (0.999, 0.999, 0, "cannot be tested here"),
        (0.96, 0.96, 0.05, "cannot be tested here"),
        (0.96, 0.96, 0, "no effect"),
        (0.90, 0.999, 0, "contradicted"),
        (0.999, 0.99, 0, "supported"),
    ],
)
def test_an_effect_with_no_room_cannot_be_tested(first, second, needed, verdict):
    assert Comparison("", sample(first, first) - sample(second, second), above=needed).verdict == verdict


def test_support_takes_every_comparison_and_contradiction_one():
    near, against, absent, unrun = (
        Comparison("", effect, above=0)
        for effect in (sample(1.0, 1.0), sample(-1.0, -1.0), sample(0.0, 0.0), Sample())
    )
    aside = Comparison("", against.effect, above=0, decisive=False)
    assert Finding([near, aside]).verdict == "supported"
    assert Finding([near, absent, against]).verdict == "contradicted"
    assert Finding([near, absent, unrun]).verdict == "no effect"
    assert Finding([near, unrun]).verdict == "inconclusive"
    assert Finding([unrun]).verdict == "not run"
