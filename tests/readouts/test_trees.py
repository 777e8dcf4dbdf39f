import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from compogen.readouts import Target, fit
from compogen.readouts.gbt import PlainForest, forest_scores
from tests.readouts.helpers import classes, features, numbers, predictions

# scikit-learn breaks ties between features at random. For numbers, tied splits part the labelled items
# alike, so the two agree on those. Elsewhere, the features are chosen so that no splits tie.
COLUMNS = {
    "dense": lambda: features(200, 6),
    "sparse": lambda: features(200, 20, zeros=0.8),
    "sparse, of both signs": lambda: features(200, 10, zeros=0.6) - features(200, 10, seed=5, zeros=0.6),
    "mostly at the top": lambda: -features(200, 10, zeros=0.7),
    "few values": lambda: features(200, 8).round(),
}


@pytest.mark.parametrize("columns", COLUMNS)
def test_regression_equals_scikit_learn(columns):
    x = COLUMNS[columns]()
    y = numbers(x)
    expected = GradientBoostingRegressor(random_state=0).fit(x, y)
    fitted = fit("gbt", x, [Target("y", y, False)])
    np.testing.assert_allclose(fitted.predict(x)[:, 0], expected.predict(x), atol=1e-9)
    np.testing.assert_allclose(fitted.importances()[:, 0], expected.feature_importances_, atol=0.01)


def test_thresholds_lie_midway_as_in_scikit_learn():
    x = features(300, 1)
    y = np.sin(3 * numbers(x, noise=0.1))
    expected = GradientBoostingRegressor(random_state=0).fit(x[:100], y[:100]).predict(x[100:])
    np.testing.assert_allclose(predictions("gbt", x[:100], y[:100], x[100:]), expected, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_classification_equals_scikit_learn(n_classes):
    x = np.random.default_rng(0).integers(0, 4, (1000, 3)).astype(np.float32)
    y = classes(x, n_classes, noise=1)
    expected = GradientBoostingClassifier(random_state=0).fit(x, y)
    fitted = fit("gbt", x, [Target("y", y, True)])
    scores = forest_scores([fitted.model], x)[0].squeeze()
    np.testing.assert_allclose(scores, expected.decision_function(x), atol=1e-8)
    assert (fitted.predict(x)[:, 0] == expected.predict(x)).all()


def test_the_plain_twin_gives_the_same_predictions_and_importances(monkeypatch):
    x = np.random.default_rng(0).integers(0, 4, (1000, 3)).astype(np.float32)
    targets = [Target(f"{n}", classes(x, n, noise=1), True) for n in (2, 3)] + [
        Target("y", numbers(x), False)
    ]
    tuned = fit("gbt", x, targets)
    monkeypatch.setenv("COMPOGEN_PLAIN", "1")
    plain = fit("gbt", x, targets)
    assert isinstance(plain.model, PlainForest)
    np.testing.assert_allclose(tuned.predict(x), plain.predict(x), atol=1e-9)
    np.testing.assert_allclose(tuned.importances(), plain.importances(), atol=0.01)


def test_the_thread_count_changes_nothing(monkeypatch):
    x = features(300, 400)
    targets = [
        Target("a", numbers(x), False),
        Target("b", classes(x, 3), True),
        Target("c", classes(x, 2), True),
    ]
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fitted = fit("gbt", x, targets)
        results.append(np.vstack([fitted.predict(features(6001, 400, seed=2)), fitted.importances()]))
    assert np.array_equal(*results)


def test_equal_features_share_their_importance():
    x = features(100, 1)
    fitted = fit("gbt", np.column_stack([x, np.ones(100), x]), [Target("y", numbers(x), False)])
    np.testing.assert_allclose(fitted.importances()[:, 0], [0.5, 0, 0.5])


def test_neighbouring_floats_can_be_split():
    x = np.array([[1.0], [np.nextafter(1.0, 2)]] * 5)
    assert predictions("gbt", x, np.arange(10) % 2, x[:2], categorical=True).tolist() == [0, 1]


def run_python(script):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).split()


def test_a_second_process_compiles_nothing_and_imports_no_torch():
    x = features(20, 2)
    predictions("gbt", x, numbers(x), x)
    assert run_python(
        "import sys, numpy as np\n"
        "from numba.core import event\n"
        "from compogen.readouts import Target, fit\n"
        "x = np.arange(40, dtype=np.float32).reshape(20, 2)\n"
        "with event.install_recorder('numba:compile') as compiles:\n"
        "    fit('gbt', x, [Target('y', x[:, 0], False), Target('c', x[:, 0] > 9, True)]).predict(x)\n"
        "print(len(compiles.buffer), 'torch' in sys.modules)"
    ) == ["0", "False"]


def test_the_linear_readout_and_the_light_metrics_import_nothing_heavy():
    assert not run_python(
        "import sys, numpy as np\n"
        "from compogen import metrics, readouts\n"
        "x = np.arange(40).reshape(20, 2) % 7 + 1\n"
        "readouts.fit('linear', x, [readouts.Target('y', x[:, 0], True)]).predict(x)\n"
        "metrics.mig(x, x), metrics.irs(x, x), metrics.topsim(x, x), metrics.posdis(x, x)\n"
        "print(*{'numba', 'sklearn', 'pandas', 'torch'} & set(sys.modules))"
    )
