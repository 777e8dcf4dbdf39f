import tracemalloc

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import OneHotEncoder

from compogen.data import Factor
from compogen.errors import InputError
from compogen.evaluate import features as streaming
from compogen.representation import Representation, Tokens, Vectors
from compogen.sources.controls import control
from compogen.store.finding import find_runs
from tests.evaluate.helpers import GRID, SHAPE, Arrays, evaluated, grid, noisy_features, row_of


def ridge():
    return GridSearchCV(Ridge(solver="svd"), {"alpha": [1e-12, 0.01, 0.1, 1, 10]}, cv=KFold(5), scoring="r2")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(streaming, "_CHUNK_ITEMS", (16, 70))


def test_streamed_scores_equal_scikit_learns_on_every_subset(tmp_path, small_chunks):
    features = noisy_features()
    table, split = evaluated(
        tmp_path, Arrays(latent=features), labels=[40, 100], spec="random:0.2,validation=0.1"
    )
    for n_labels in (40, 100):
        labelled = split.train[:n_labels]
        fitted = [ridge().fit(features[labelled], GRID.factors[labelled, k]) for k in (1, 2)]
        subsets = {
            "labelled": labelled,
            "train": split.train,
            "validation": split.validation,
            "test": split.test,
        }
        for subset, items in subsets.items():
            theirs = [
                model.score(features[items], GRID.factors[items, k]) for k, model in enumerate(fitted, 1)
            ]
            for factor, expected in zip(("x", "y", "mean"), (*theirs, np.mean(theirs)), strict=True):
                row = row_of(table, n_labels=n_labels, subset=subset, factor=factor, metric="r2")
                assert (row.value, row.n_items) == (pytest.approx(expected, abs=1e-8), len(items))


def test_trees_score_as_scikit_learns(tmp_path):
    features = noisy_features(width=4, noise=0.1)
    table, split = evaluated(tmp_path, Arrays(latent=features), readouts=["gbt"], labels=[300])
    models = {"shape": GradientBoostingClassifier, "x": GradientBoostingRegressor}
    for column, (factor, model) in enumerate(models.items()):
        fitted = model(random_state=0).fit(features[split.train], GRID.factors[split.train, column])
        ours = row_of(table, subset="test", factor=factor, metric="r2" if column else "accuracy").value
        assert ours == pytest.approx(
            fitted.score(features[split.test], GRID.factors[split.test, column]), abs=0.02
        )


@pytest.mark.parametrize("readout", ["linear", "gbt"])
def test_chance_is_scikit_learns_dummy(tmp_path, readout):
    table, split = evaluated(tmp_path, control("chance", GRID), readouts=[readout])
    known, unseen = GRID.factors[split.train[:100]], GRID.factors[split.test]
    accuracy = DummyClassifier().fit(known, known[:, 0]).score(unseen, unseen[:, 0])
    r2 = DummyRegressor().fit(known, known[:, 1]).score(unseen, unseen[:, 1])
    assert row_of(table, subset="test", factor="shape", metric="accuracy").value == pytest.approx(accuracy)
    assert row_of(table, subset="test", factor="x", metric="r2").value == pytest.approx(r2)


def test_r2_is_not_clipped_and_r2_grid_divides_by_the_whole_grids_variance(tmp_path):
    table, split = evaluated(tmp_path, control("chance", GRID), spec="composition")
    x = GRID.factors[:, 1]
    error = np.mean((x[split.test] - x[split.train[:100]].mean()) ** 2)
    assert row_of(table, subset="test", factor="x", metric="r2").value == pytest.approx(
        1 - error / x[split.test].var()
    )
    assert row_of(table, subset="test", factor="x", metric="r2_grid").value == pytest.approx(
        1 - error / x.var()
    )
    assert error > x[split.test].var()


def test_exact_match_needs_every_categorical_factor_right(tmp_path):
    data = grid(SHAPE, Factor("colour", ("red", "blue"), categorical=True), Factor.ordered("x", 150))
    table, _ = evaluated(tmp_path, Arrays(latent=np.eye(3)[data.factors[:, 0]]), data)
    test = table[table.subset == "test"]
    colour = row_of(test, factor="colour", metric="accuracy").value
    assert row_of(test, factor="shape", metric="accuracy").value == 1
    assert row_of(test, factor="mean", metric="accuracy").value == pytest.approx((1 + colour) / 2)
    assert row_of(test, metric="exact_match").value == colour < 0.6


def test_messages_are_scored_as_ids_and_as_the_full_one_hot(tmp_path):
    random = np.random.default_rng(1)
    messages = np.stack(
        [random.permutation(90)[GRID.factors[:, 1]], random.integers(90, size=len(GRID))], axis=1
    )
    table, split = evaluated(tmp_path, Arrays({"latent": Tokens(90, None)}, latent=messages))
    labelled, x = split.train[:100], GRID.factors[:, 1]
    for mode, features in (
        ("latent", messages),
        ("latent_onehot", OneHotEncoder().fit_transform(messages).toarray()),
    ):
        expected = ridge().fit(features[labelled], x[labelled]).score(features[split.test], x[split.test])
        ours = row_of(table, mode=mode, subset="test", factor="x", metric="r2").value
        assert ours == pytest.approx(expected, abs=1e-4)


def test_test_items_have_no_say_in_the_fit(tmp_path):
    features = noisy_features()
    table, split = evaluated(tmp_path / "a", Arrays(latent=features), readouts=["linear", "gbt"])
    features[split.test] *= -50
    spoiled, _ = evaluated(tmp_path / "b", Arrays(latent=features), readouts=["linear", "gbt"])
    assert spoiled[spoiled.subset != "test"].equals(table[table.subset != "test"])
    assert not spoiled.equals(table)


def test_a_mean_is_undefined_if_a_member_is(tmp_path):
    data = grid(SHAPE, Factor.ordered("x", 4), Factor.ordered("y", 80))
    table, _ = evaluated(tmp_path, Arrays(latent=noisy_features(data)), data, spec="holdout:x>=3")
    mean = row_of(table, subset="test", factor="mean", metric="r2")
    assert (mean.status, mean.note) == ("undefined", "x takes one value among these items")
    assert np.isnan(mean.value)
    assert row_of(table, subset="test", factor="mean", metric="r2_grid").status == "ok"


def test_a_factor_with_one_value_is_reported_and_left_out_of_the_means(tmp_path):
    data = grid(Factor.ordered("depth", 1), Factor.ordered("x", 30), Factor.ordered("y", 30))
    table, _ = evaluated(tmp_path, Arrays(latent=data.factors.astype(float)), data)
    assert find_runs([tmp_path])[0].caveats()[0].text.startswith("depth takes one value")
    assert row_of(table, subset="test", factor="depth").status == "undefined"
    assert row_of(table, subset="test", factor="mean", metric="r2").value == pytest.approx(1)


def test_a_scarce_class_gets_a_score_and_a_caveat_on_its_mean(tmp_path):
    data = grid(Factor("letter", tuple("abcdefgh"), categorical=True), Factor.ordered("x", 60))
    modes = Arrays(pre=noisy_features(data), post=noisy_features(data, width=5))
    table, _ = evaluated(tmp_path, modes, data, labels=[20, 30], readouts=["linear", "gbt"])
    assert table.query("metric in ('accuracy', 'exact_match')").note.str.startswith("letter: classes '").all()
    assert set(table.status) == {"ok"}


def test_features_that_are_not_finite_are_refused_by_item_and_column(tmp_path):
    features = noisy_features()
    features[777, 3] = np.inf
    with pytest.raises(InputError, match="inf for item 777, in column 3"):
        evaluated(tmp_path, Arrays(latent=features))
    assert not list(tmp_path.rglob("linear-100.json"))


def test_a_sample_is_the_same_for_every_model_and_its_size_is_recorded(tmp_path):
    first, second = Arrays(latent=noisy_features()), Arrays(other=noisy_features(width=3))
    table, split = evaluated(tmp_path, first, max_items=150)
    evaluated(tmp_path, second, name="other", max_items=150)
    assert np.array_equal(first.batches[-1], second.batches[-1])
    assert np.isin(first.batches[-1], split.test).all()
    assert (
        len(np.unique(first.batches[-1]))
        == row_of(table, subset="test", factor="x", metric="r2").n_items
        == 150
    )


def test_only_what_is_missing_is_computed(tmp_path):
    features = noisy_features()
    before, _ = evaluated(tmp_path, Arrays(latent=features))
    idle = Arrays(latent=features)
    evaluated(tmp_path, idle)
    assert idle.batches == []
    after, _ = evaluated(tmp_path, Arrays(latent=features * 0), labels=[100, 200])
    assert after[after.n_labels == 100].equals(before)
    assert row_of(after, n_labels=200, subset="test", factor="x", metric="r2").value < 0.01


def test_memory_does_not_grow_with_the_items(tmp_path, monkeypatch):
    class Wide(Representation):
        def encode(self, items):
            return {"latent": Vectors(np.sin(items[:, None] * np.arange(1, 513, dtype=np.float32)))}

    monkeypatch.setattr(streaming, "_CHUNK_VALUES", 2**18)
    data = grid(Factor.ordered("x", 200), Factor.ordered("y", 200))
    peaks = []
    for max_items in (3_000, 3_000, 30_000):
        tracemalloc.start()
        evaluated(tmp_path / str(len(peaks)), Wide(), data, max_items=max_items)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
