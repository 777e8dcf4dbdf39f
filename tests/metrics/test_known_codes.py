"""Geometry and the two scores of a fixed factor, on codes whose answer is known."""

import numpy as np
import pytest

from compogen import metrics

GRID = np.indices((3, 4, 5)).reshape(3, -1).T
ONE_HOT = np.hstack([np.eye(size)[column] for size, column in zip((3, 4, 5), GRID.T, strict=True)])


def test_one_hot_codes_are_additive_orthogonal_simplices():
    result = metrics.geometry(ONE_HOT, GRID)
    within = (6 / 2 + 12 / 3 + 20 / 4) / (6 + 12 + 20)
    assert list(result.scores.values()) == pytest.approx([1, 1, 0, within, 3], abs=1e-6)
    assert result.per_factor["factor_rank"].tolist() == [2, 3, 4]


def test_the_angle_between_two_factors_lines():
    factors = np.indices((4, 6)).reshape(2, -1).T
    scores = metrics.geometry(factors @ [[1, 0], [np.cos(1), np.sin(1)]], factors).scores
    assert [scores[name] for name in ("orthogonality", "cosine_within", "factor_rank")] == pytest.approx(
        [np.cos(1), 1, 1]
    )


@pytest.mark.parametrize("width", [5, 200])
def test_on_a_grid_the_sums_are_those_of_the_mean_codes(width):
    z = np.random.default_rng(0).normal(size=(len(GRID), width)) + GRID[:, :1]
    z -= z.mean(axis=0)
    sums = sum(np.array([z[column == value].mean(axis=0) for value in column]) for column in GRID.T)
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    whitening = axes / np.sqrt(variances + 1e-9)
    expected = [
        1 - np.square((z - sums) @ w).sum() / np.square(z @ w).sum() for w in (np.eye(width), whitening)
    ]
    assert list(metrics.geometry(z, GRID).scores.values())[:2] == pytest.approx(expected, abs=1e-6)


def test_an_additive_code_stays_so_on_part_of_a_grid_and_a_product_is_not():
    kept = (GRID[:, 0] < 2) | (GRID[:, 1] < 2)
    assert float(metrics.geometry(ONE_HOT[kept], GRID[kept])) == pytest.approx(1)
    assert float(metrics.geometry((GRID[:, 0] - 1) * (GRID[:, 2] - 2), GRID)) == pytest.approx(0, abs=1e-9)


def test_factors_that_go_together_have_no_vectors_of_their_own():
    result = metrics.geometry(ONE_HOT, GRID[:, [0, 0, 1]])
    assert np.isnan(result.scores["orthogonality"])
    assert "always occur together" in result.reason


@pytest.mark.parametrize("metric", [metrics.betavae, metrics.factorvae])
def test_a_fixed_factor_is_found_where_it_has_a_code(metric):
    factors = np.indices((6, 6, 6, 6, 6)).reshape(5, -1).T
    assert float(metric(factors, factors)) == 1
    assert float(metric(np.random.default_rng(0).normal(size=(len(factors), 5)), factors)) == pytest.approx(
        0.2, abs=0.04
    )
    # Two factors that no code tells of cannot be told apart.
    assert float(metric(factors[:, :3], factors)) == pytest.approx(
        0.8 if metric is metrics.betavae else 0.6, abs=0.03
    )


def test_the_factorvae_score_leaves_out_small_codes():
    assert float(metrics.factorvae(GRID * 0.01, GRID)) == 0
