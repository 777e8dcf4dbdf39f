import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score

from compogen.readouts import Target, fit
from compogen.readouts.axes import principal_axes
from compogen.readouts.many_classes import ManyClassRegression, is_large
from compogen.readouts.ridge import HELD_BACK, left_out_errors

N_LABELS = 150


def problem(width):
    """Sparse features, as after a ReLU, with a class and a number."""
    random = np.random.default_rng(width)
    hidden = random.normal(size=(1200, 4))
    x = np.maximum(hidden @ random.normal(size=(4, width)) + random.normal(size=(1200, width)) - 1, 0)
    return x, np.digitize(hidden[:, 0], [-0.5, 0.5]), hidden[:, 1]


def scores(readout, x, classes, numbers):
    known = slice(N_LABELS)
    fitted = fit(readout, x[known], [Target("c", classes[known], True), Target("n", numbers[known], False)])
    predicted = fitted.predict(x[N_LABELS:])
    return (
        (predicted[:, 0] == classes[N_LABELS:]).mean(),
        r2_score(numbers[N_LABELS:], predicted[:, 1]),
        fitted,
    )


CHANGES = {
    "tiny": lambda x: x * 1e-6,
    "huge": lambda x: x * 1e6,
    "offset": lambda x: x + 1000,
    "rotated": lambda x: x @ np.linalg.qr(np.random.default_rng(0).normal(size=(x.shape[1],) * 2))[0],
    "doubled": lambda x: np.hstack([x, x]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [12, 300])
@pytest.mark.parametrize("change", CHANGES)
def test_the_probes_scores_do_not_depend_on_units(change, width, dtype):
    x, *targets = problem(width)
    *plain, _ = scores("probe", x, *targets)
    *changed, fitted = scores("probe", CHANGES[change](x).astype(dtype), *targets)
    assert changed == pytest.approx(plain, abs=0.005)
    assert not fitted.notes


@pytest.mark.parametrize("width", [12, 300])
def test_the_probe_is_as_good_as_linear_where_the_units_suit_that(width):
    probe, linear = (scores(readout, *problem(width)) for readout in ("probe", "linear"))
    assert np.mean(probe[:2]) > np.mean(linear[:2]) - 0.01


def test_linear_says_when_its_grid_holds_it_back():
    x, *targets = problem(300)
    assert scores("linear", x * 1e-5, *targets)[2].notes["c"] == [HELD_BACK]
    assert not scores("linear", *problem(12))[2].notes
    x, *targets = problem(N_LABELS)
    assert scores("linear", x * 1e4, *targets)[2].notes["n"] == [HELD_BACK]


def test_leaving_one_out_equals_refitting():
    x, _, y = (part[:30] for part in problem(12))
    axes = principal_axes(x)
    ridge = Ridge(0.01 * axes.lengths[0] ** 2)
    errors = [y[k] - ridge.fit(np.delete(x, k, 0), np.delete(y, k)).predict(x[[k]]) for k in range(30)]
    assert left_out_errors(axes, [y], np.array([0.01]))[0] == pytest.approx(np.mean(np.square(errors)))


def test_the_rounding_of_low_rank_features_is_not_fitted():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(600, 8))
    x, y = (1e3 * hidden @ random.normal(size=(8, 96))).astype(np.float32), np.sin(hidden[:, 0])
    predicted = fit("linear", x[:100], [Target("y", y[:100], False)]).predict(x[100:])[:, 0]
    np.testing.assert_allclose(
        predicted, LinearRegression().fit(hidden[:100], y[:100]).predict(hidden[100:]), atol=1e-3
    )


def test_the_solver_for_many_classes_finds_scikit_learns_optimum():
    random = np.random.default_rng(0)
    labels = np.arange(600) % 150
    x = random.normal(size=(150, 130))[labels] + 2 * random.normal(size=(600, 130))
    design = np.column_stack([x, np.ones(600)])
    assert is_large(design, labels)
    model = ManyClassRegression(design, labels, np.ones((1, 600), bool))
    assert model.solve(0.05, model.weights, final=True)
    expected = LogisticRegression(C=0.05, tol=1e-8, max_iter=1000).fit(x, labels).coef_
    np.testing.assert_allclose(model.weights[0, :, :-1], expected, atol=2e-3)
