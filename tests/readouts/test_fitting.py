"""What holds for every kind of readout."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from compogen.readouts import READOUTS, Target, fit, linear, predict_all
from compogen.readouts.linear import linear_scores
from tests.readouts.helpers import classes, features, numbers, predictions

every_readout = pytest.mark.parametrize("kind", READOUTS)


def targets_of(x):
    return [
        Target("number", numbers(x), False),
        Target("three", classes(x, 3, seed=2), True),
        Target("two", classes(x, 2, seed=3), True),
        Target("other", 100 * numbers(x, seed=4) + 5, False),
    ]


@every_readout
def test_results_repeat_exactly_and_no_target_depends_on_another(kind):
    x, unseen = features(80, 30), features(50, 30, seed=9)
    targets = targets_of(x)
    together = fit(kind, x, targets).predict(unseen)
    assert np.array_equal(together, fit(kind, x, targets).predict(unseen))
    alone = np.hstack([fit(kind, x, [target]).predict(unseen) for target in targets])
    np.testing.assert_allclose(alone, together, rtol=0, atol=1e-10)


def test_chunks_and_other_fits_do_not_change_a_prediction():
    x, unseen = features(80, 300), features(333, 300, seed=9)
    fits = [fit(kind, x[:n], targets_of(x[:n])) for kind in READOUTS for n in (40, 80)]
    for fitted, together in zip(fits, predict_all(fits, unseen), strict=True):
        chunks = np.vstack([fitted.predict(chunk) for chunk in np.split(unseen, [1, 70, 70])])
        assert np.array_equal(chunks, together)


def test_the_thread_count_changes_only_rounding():
    x, unseen = features(120, 300), features(100, 300, seed=9)
    scores = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            scores += linear_scores([fit("linear", x, targets_of(x)).model], unseen)
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-7)


@every_readout
def test_constant_features_give_the_mean_and_the_commonest_class(kind):
    targets = [Target("number", np.arange(12.0), False), Target("class", np.repeat([3, 8], [5, 7]), True)]
    fitted = fit(kind, np.ones((12, 1)), targets)
    assert fitted.predict(np.array([[1.0], [50.0]])).tolist() == [[5.5, 8], [5.5, 8]]


@every_readout
def test_a_wide_image_with_mostly_constant_pixels_equals_its_varying_part(kind):
    x = features(90, 20, zeros=0.5)
    image, where = np.full((90, 12_288), 0.25, dtype=np.float32), np.arange(20) * 600 + 7
    image[:, where] = x
    image[60:, 0] = 9
    expected = fit(kind, x[:60], targets_of(x[:60])).predict(x[60:])
    np.testing.assert_allclose(fit(kind, image[:60], targets_of(x[:60])).predict(image[60:]), expected)


@every_readout
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32])
def test_the_type_and_layout_of_the_features_do_not_matter(kind, dtype):
    x = (features(60, 9) > 0).astype(np.float64)
    expected = fit(kind, x, targets_of(x)).predict(x)
    typed = np.asfortranarray(x.astype(dtype))
    np.testing.assert_allclose(fit(kind, typed, targets_of(x)).predict(typed), expected, atol=1e-9)


@every_readout
def test_scarce_and_absent_classes_are_named_and_the_rest_still_line_up(kind):
    y = np.array([3, 1] * 15 + [4, 4])
    x = np.eye(5)[y] * 3
    fitted = fit(kind, x, [Target("shape", y, True, ["dot", "heart", "star", "square", "ring"])])
    assert fitted.caveats == {
        "shape": [
            ("readout", "shape: class 'ring' has fewer than 5 labelled items"),
            ("readout", "shape: classes 'dot', 'star' have no labelled item, and cannot be predicted"),
        ]
    }
    assert fitted.predict(x)[:, 0].tolist() == y.tolist()


@every_readout
@pytest.mark.parametrize("n_items", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("width", [1, 10])
def test_fewer_items_than_folds_still_give_a_readout(kind, n_items, width):
    x, y = features(n_items, width), np.arange(n_items)
    fitted = fit(kind, x, [Target("number", y, False), Target("class", y, True)])
    assert not fitted.failures
    assert np.isfinite(fitted.predict(features(5, width, seed=1))).all()


@every_readout
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e6)])
def test_a_factors_unit_does_not_matter(kind, scale, offset):
    x = features(60, 5)
    y = numbers(x)
    rescaled = (predictions(kind, x, y * scale + offset, x) - offset) / scale
    np.testing.assert_allclose(rescaled, predictions(kind, x, y, x), atol=1e-7)


def test_a_solver_that_raises_is_reported_and_the_others_go_on(monkeypatch):
    def fail(*arguments):
        raise np.linalg.LinAlgError("did not converge")

    x = features(40, 3)
    expected = fit("linear", x, targets_of(x)).predict(x)
    monkeypatch.setattr(linear, "fit_ridge", fail)
    fitted = fit("linear", x, targets_of(x))
    assert fitted.failures == dict.fromkeys(["number", "other"], "ridge regression failed: did not converge")
    expected[:, [0, 3]] = np.nan
    np.testing.assert_array_equal(fitted.predict(x), expected)
