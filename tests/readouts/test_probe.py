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
    assert not any(fitted.caveats.values())


@pytest.mark.parametrize("width", [12, 300])
def test_the_probe_is_as_good_as_linear_where_the_units_suit_that(width):
    probe, linear = (scores(readout, *problem(width)) for readout in ("probe", "linear"))
    assert np.mean(probe[:2]) > np.mean(linear[:2]) - 0.01


def test_the_probe_keeps_up_with_linear_where_the_class_lies_along_short_axes():
    """As in an autoencoder, which spends its variance on position. The plain Brier score chose too strong a penalty."""
    accuracies = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        shape, place = random.integers(3, size=1200), random.uniform(-1, 1, size=(1200, 4))
        hidden = np.column_stack([place, 0.1 * np.eye(3)[shape]])
        x = np.maximum(hidden @ random.normal(size=(7, 200)) + random.normal(size=200), 0)
        accuracies.append([scores(readout, x, shape, place[:, 0])[0] for readout in ("probe", "linear")])
    probe, linear = np.transpose(accuracies)
    assert probe.mean() > linear.mean() - 0.005
    assert (probe > linear - 0.03).all()


def perfect_code(n_items=600):
    random = np.random.default_rng(0)
    classes, numbers = random.integers(4, size=n_items), random.integers(12, size=n_items)
    return random, np.column_stack([np.eye(4)[classes], numbers / 4]), classes, numbers


@pytest.mark.parametrize("noise", [1e6, 1e7, 1e9])
@pytest.mark.parametrize(("width", "unit", "dtype"), [(5, 1, "f4"), (100, 1, "f4"), (300, 1e-9, "f8")])
def test_the_probe_finds_perfect_features_beside_huge_noise(noise, width, unit, dtype):
    random, code, *targets = perfect_code()
    x = np.column_stack([code @ random.normal(size=(5, width)), noise * random.normal(size=(600, 2))])
    assert min(scores("probe", (unit * x).astype(dtype), *targets)[:2]) > 0.99


@pytest.mark.parametrize(
    ("readout", "dtype", "size"),
    [
        ("probe", "bfloat16", 130),
        ("linear", "bfloat16", 130),
        ("probe", "float16", 1e3),
        ("probe", "float32", 2e6),
    ],
)
def test_small_columns_count_beside_large_ones_that_are_coarsely_rounded(readout, dtype, size):
    """A language model's hidden states look like this."""
    import torch

    random, code, *targets = perfect_code()
    x = 0.2 * random.normal(size=400) + 0.02 * code @ random.normal(size=(5, 400))
    x[:, :4] = size / np.arange(1, 5) + 0.25 * code @ random.normal(size=(5, 4))
    x = torch.tensor(x).to(getattr(torch, dtype)).double().numpy()
    theirs = Ridge(1e-3).fit(x[:N_LABELS], targets[1][:N_LABELS]).score(x[N_LABELS:], targets[1][N_LABELS:])
    accuracy, r2, _ = scores(readout, x, *targets)
    assert accuracy > 0.99
    assert r2 > theirs - 0.001 > 0.99


def test_linear_says_when_its_grid_holds_it_back():
    x, *targets = problem(300)
    assert scores("linear", x * 1e-5, *targets)[2].caveats["c"] == [HELD_BACK]
    assert not any(scores("linear", *problem(12))[2].caveats.values())
    x, *targets = problem(N_LABELS)
    assert scores("linear", x * 1e4, *targets)[2].caveats["n"] == [HELD_BACK]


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
