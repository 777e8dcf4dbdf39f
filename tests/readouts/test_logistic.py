import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from compogen.readouts import Target, fit
from compogen.readouts.folds import stratified_folds
from compogen.readouts.linear import linear_scores
from compogen.readouts.softmax import SoftmaxRegression
from tests.readouts.helpers import classes, features, predictions


def scikit_learns(x, y):
    """`LogisticRegressionCV` spelt out, since its defaults move between releases, and run to convergence."""
    models = [LogisticRegression(C=c, solver="newton-cg", tol=1e-10) for c in np.logspace(-4, 4, 10)]
    scores = [
        cross_val_score(model, x, y, cv=StratifiedKFold(5), scoring="accuracy").mean() for model in models
    ]
    return models[np.argmax(np.round(scores, 12))].fit(x, y)


@pytest.mark.filterwarnings("ignore:.*line search", "ignore:.*Line Search")
@pytest.mark.parametrize(("n_classes", "width"), [(2, 6), (2, 150), (3, 6), (3, 150), (6, 30)])
def test_chooses_scikit_learns_c_and_finds_its_optimum(n_classes, width):
    x = features(140, width).astype(np.float64)
    y = classes(x, n_classes, noise=0.3)
    fitted = fit("linear", x[:90], [Target("y", y[:90], True)])
    expected = scikit_learns(x[:90], y[:90])
    scores = linear_scores([fitted.model], x[90:])[0]
    np.testing.assert_allclose(scores.squeeze(), expected.decision_function(x[90:]), atol=1e-3)
    assert (fitted.predict(x[90:])[:, 0] == expected.predict(x[90:])).all()


def test_ties_go_to_the_smallest_c():
    y = np.arange(60) % 2
    x = (y * 2.0 - 1)[:, None]
    fitted = fit("linear", x, [Target("y", y, True)])
    expected = LogisticRegression(C=1e-4, tol=1e-12).fit(x, y)
    assert fitted.model.weights.item() == pytest.approx(expected.coef_.item(), rel=1e-5)


@pytest.mark.parametrize("scale", [0.1, 1e3, 1e8])
def test_features_of_any_scale_are_fitted_to_the_end(scale):
    x = features(400, 5).astype(np.float64) * scale
    y = classes(x, 3, noise=0)
    fitted = fit("linear", x[:200], [Target("y", y[:200], True)])
    assert not fitted.caveats["y"]
    assert np.mean(fitted.predict(x[200:])[:, 0] == y[200:]) > 0.9


def test_features_too_small_for_any_c_get_a_caveat():
    x = features(100, 5) * 1e-6
    (caveat,) = fit("linear", x, [Target("y", classes(x, 3), True)]).caveats["y"]
    assert "use `probe`" in caveat.text


def test_a_class_that_a_fold_lacks_does_not_shift_the_others():
    y = np.array([0, *[1, 2, 3] * 20])
    x = np.eye(4)[y] * 5
    assert predictions("linear", x, y, x[1:], categorical=True).tolist() == y[1:].tolist()


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", range(10))
def test_folds_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(5, rng.integers(30, 90), p=[0.04, 0.5, 0.06, 0.3, 0.1])
    expected = [fold.tolist() for _, fold in StratifiedKFold(5).split(labels, labels)]
    assert [np.flatnonzero(fold).tolist() for fold in stratified_folds(labels)] == expected


@pytest.mark.parametrize("seed", range(20))
def test_a_model_that_has_nearly_collapsed_still_gets_scikit_learns_fit(seed):
    """A few distinct rows leave some folds with nothing to learn, beside others that are still at work."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(3, 4))[np.repeat([0, 1, 2], [2, 1, 97])]
    labels = random.integers(3, size=100)
    fitted = fit("linear", rows, [Target("y", labels, True)])
    assert (fitted.failures, fitted.caveats) == ({}, {"y": []})
    theirs = [
        LogisticRegression(C=c, tol=1e-10, max_iter=1000).fit(rows, labels).predict_proba(rows)
        for c in np.logspace(-4, 4, 10)
    ]
    ours = softmax(linear_scores([fitted.model], rows)[0], axis=1)
    assert min(np.abs(ours - each).max() for each in theirs) < 1e-4


@pytest.mark.filterwarnings("ignore:.*line search", "ignore:.*Line Search")
@pytest.mark.parametrize("n_classes", [3, 4])
def test_barely_separable_classes_reach_scikit_learns_optimum(n_classes):
    """Few items hold all the curvature, so exact steps take over. The second subset lacks the last class."""
    random = np.random.default_rng(0)
    x = np.linalg.qr(random.normal(size=(150, 70)) ** 3)[0] * np.logspace(0, -2, 70)
    y = random.integers(n_classes, size=150)
    design = np.column_stack([x, np.full(150, 150**-0.5)])
    subsets = np.stack([y >= 0, y < n_classes - 1])
    model = SoftmaxRegression(design, y, subsets)
    for c in np.logspace(0, 9, 10):
        assert model.solve(c, model.weights, final=True)
    assert model._exact
    for subset, logits in zip(subsets, model.logits(model.weights), strict=True):
        binary = y[subset].max() == 1
        theirs = LogisticRegression(C=2e9 if binary else 1e9, solver="newton-cholesky", tol=1e-14)
        expected = theirs.fit(x[subset], y[subset]).predict_proba(x)
        np.testing.assert_allclose(softmax(logits.T, axis=1)[:, : expected.shape[1]], expected, atol=1e-3)
