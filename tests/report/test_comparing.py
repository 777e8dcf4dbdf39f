"""Only like is compared with like, and nothing in a report is chosen on test items."""

import io

import numpy as np
import pandas as pd
import pytest

import compogen
from compogen import InputError, plots
from compogen.api.results import splits_of
from compogen.report.headline import headline_table
from compogen.spec.evaluation import Evaluation
from compogen.store.results import results_table
from tests.report.helpers import splits_in, store, trained
from tests.score.helpers import N_ITEMS, factor_columns, features, grid

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")


def scored(name, data=None, **options):
    defaults = {"split": "random:0.5", "labels": 40, "controls": "none"}
    return compogen.score(features(), data or grid(), name=name, **defaults | options)


def through_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def given_split(seed):
    order = np.random.default_rng(seed).permutation(N_ITEMS)
    return {"train": order[:64], "test": order[64:]}


def relabelled():
    return compogen.load_dataset(factor_columns() | {"x": factor_columns()["x"] ** 2})


@pytest.mark.parametrize("carried", [lambda table: table, through_csv], ids=["in memory", "through CSV"])
@pytest.mark.parametrize(
    ("ours", "theirs", "column"),
    [
        ({"split": given_split(0)}, {"split": given_split(1)}, "split_id"),
        ({}, {"data": relabelled()}, "data_id"),
        ({}, {"circular": {"x": 8}}, "roles"),
        ({}, {"max_items": 20}, "n_items"),
    ],
)
def test_scores_that_rest_on_different_things_are_not_compared(carried, ours, theirs, column):
    table = pd.concat([carried(scored("a", **ours)), carried(scored("b", **theirs))])
    with pytest.raises(InputError, match=f"`{column}` is"):
        compogen.compare(table, "a", "b")


def test_the_same_features_differ_by_nothing_after_a_trip_through_csv():
    table = through_csv(pd.concat([scored(name, repeats=2) for name in "ab"]))
    differences = compogen.compare(table, "a", "b")
    assert (set(differences.difference), set(differences.seeds)) == ({0}, {2})


def test_a_model_is_named_as_the_table_prints_it(tmp_path):
    runs = [trained("framed", slots=slots, seed=seed) for slots in (1, 2) for seed in (0, 1)]
    table = results_table(store(tmp_path, runs, lambda run, row: run.model.options["slots"] / 4))
    labels = [model.label for model in splits_of(table)[0].models]
    assert labels == ["framed β=0.3 slots=1", "framed β=0.3 slots=2"]
    for names in (labels, ["framed slots=1", "framed slots=2"]):
        assert set(compogen.compare(table, *names).difference) == {-0.25}
    with pytest.raises(InputError, match="stands for several models"):
        compogen.compare(table, "framed", labels[0])


def test_a_table_that_was_read_from_csv_is_plotted():
    table = scored("mine", labels=[20, 40])
    for plot in (plots.by_mode, plots.by_labels):
        before, after = (
            [line.get_xydata() for axes in plot(one).axes for line in axes.lines]
            for one in (table, through_csv(table))
        )
        assert len(before) > 0
        np.testing.assert_allclose(np.concatenate(before), np.concatenate(after))


def test_on_a_narrow_test_set_the_headline_of_chance_stays_near_zero():
    table = scored("mine", split="holdout:x=3..4,y=2..3", controls="chance")
    assert table.query("model == 'chance' and subset == 'test' and metric == 'r2'").value.min() < -2
    (results,) = splits_of(table)
    headline = headline_table(results, results.models)
    assert headline.header[3] == "probe grid R²"
    assert -100 < float(headline.rows[-1][3].text) <= 100


@pytest.mark.parametrize(("subsets", "chosen"), [(("train", "test"), "pre"), (("test",), "post")])
def test_the_best_mode_is_not_chosen_on_test_items(tmp_path, subsets, chosen):
    def value(run, row):
        return 0.9 if (row.subset, row.mode) in {("train", "pre"), ("test", "latent")} else 0.5

    evaluation = Evaluation(labels=(500,), readouts=("linear",), subsets=subsets, metrics=())
    (results,) = splits_in(store(tmp_path, [trained(evaluate=evaluation)], value))
    assert results.chosen_mode(results.models[0]) == chosen


def test_no_distance_is_drawn_that_has_few_items():
    factors = np.indices((12, 12, 3)).reshape(3, -1).T
    train = np.flatnonzero(
        ((factors[:, :2] < 8).any(axis=1) & (factors[:, 2] < 2)) | (factors[:, :2] < 1).all(axis=1)
    )
    split = {"train": np.random.default_rng(0).permutation(train), "test": np.setdiff1d(range(432), train)}
    options = {"split": split, "labels": 40, "controls": "none"}
    counts = (
        compogen.predict(factors + 0.5, factors, **options).query("factor == '0'").distance.value_counts()
    )
    assert counts[2] < 30 < counts[1]
    figure = plots.by_distance(compogen.score(factors + 0.5, factors, **options))
    assert {round(x) for axes in figure.axes for line in axes.lines for x in line.get_xdata()} == {0, 1}
