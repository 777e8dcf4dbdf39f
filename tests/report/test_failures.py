"""Where a model fails, against what follows from its predictions."""

from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix
from torch import nn

import compogen
from compogen import InputError, plots
from compogen.report.overview import by_depth
from compogen.store.finding import find_runs
from tests.report.helpers import splits_in
from tests.score.helpers import QUICK, features, grid, squares

X = features()
OPTIONS = QUICK | {"split": "holdout:x>=4,y>=4", "name": "mine", "readouts": "probe"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    compogen.score(X, squares(), repeats=2, out=folder, **OPTIONS)
    return folder


@pytest.fixture(scope="module")
def diagnosis(out):
    (folder,) = (one for one in find_runs([out]) if (one.run.model.name, one.run.seed) == ("mine", 0))
    return folder.read_diagnosis(0, "probe-40")


@pytest.fixture(scope="module")
def rows():
    """Of the unlabelled items."""
    rows = compogen.predict(X, squares(), **OPTIONS)
    rows = rows[~rows.item.isin(rows.item[rows.subset == "labelled"])].copy()
    numbers = rows.factor != "tone"
    rows["error"] = (rows.truth != rows.prediction).astype(float)
    rows.loc[numbers, "error"] = (
        (rows.truth[numbers] - rows.prediction[numbers]) ** 2 / np.arange(8).var()
    ).astype(float)
    return rows.assign(x=grid().factors[rows.item, 1], y=grid().factors[rows.item, 2])


def test_distance_is_the_fewest_factors_that_differ(rows):
    factors, train = grid().factors, compogen.make_split(grid(), OPTIONS["split"]).train
    assert rows.distance.tolist() == [
        (factors[train] != factors[item]).sum(axis=1).min() for item in rows.item
    ]


def test_a_map_has_each_cells_error_and_outlines_what_is_held_out(diagnosis, rows):
    place = [(pair.rows, pair.columns) for pair in diagnosis.pairs].index(("x", "y"))
    expected = rows.pivot_table("error", "x", "y").to_numpy()
    np.testing.assert_allclose(np.array(diagnosis.modes["latent"].maps[place], float), expected, atol=1e-4)
    assert diagnosis.pairs[place].held_out == np.outer(np.arange(8) >= 4, np.arange(8) >= 4).tolist()


def test_the_gap_the_confusions_and_the_worst_items(diagnosis, rows):
    own, test = diagnosis.modes["latent"], rows[rows.subset == "test"]
    errors = rows[rows.factor != "tone"].groupby(rows.distance > 0).error.mean()
    assert own.seen_and_unseen("r2_grid") == pytest.approx(tuple(1 - errors))
    tones = test[test.factor == "tone"]
    assert own.confusions[0].counts == confusion_matrix(list(tones.truth), list(tones.prediction)).tolist()
    assert [one.item for one in own.worst] == test.groupby("item").error.mean().nlargest(12).index.tolist()


def test_the_page_shows_them_and_an_archive_holds_no_picture(out, diagnosis, tmp_path):
    from compogen.store.sharing import archive_runs

    page = (out / "report.html").read_text(encoding="utf-8")
    for part in ("chart-errors1", "chart-confusion1", "chart-distance", "table-gap", "and largest for"):
        assert part in page
    assert all(preview.image in page for preview in diagnosis.previews.values())
    archive_runs(find_runs([out]), tmp_path / "a.tar.xz")
    assert not any(one.read_diagnosis(0, "probe-40").previews for one in find_runs([tmp_path / "a.tar.xz"]))


def test_plots_take_a_table_or_a_folder(out):
    table = compogen.score(X, squares(), **OPTIONS | {"labels": [20, 40]})
    assert plots.errors(out).axes[0].get_ylabel() in grid().factor_names
    assert plots.confusions(table, "pixels").axes[0].get_title() == "tone"
    for figure in (plots.by_mode(out), plots.by_labels(table), plots.by_distance(out)):
        assert figure.axes[0].lines
    with pytest.raises(InputError, match="did you mean 'mine'"):
        plots.errors(out, "mien")
    with pytest.raises(InputError, match="scored at two steps"):
        plots.by_step(out)


def test_every_layer_is_drawn_in_the_order_of_the_network(tmp_path):
    names = ["stem", *(f"block{depth}" for depth in range(1, 10)), "average"]
    network = nn.Sequential(OrderedDict((name, nn.AdaptiveAvgPool2d(2)) for name in names))
    compogen.score(network, squares(), layers="all", controls="none", out=tmp_path, **OPTIONS)
    (results,) = splits_in(find_runs([tmp_path]))
    assert list(by_depth(results, results.models[0]).panels[0][0].ticks.values()) == names
    assert "chart-depth-" in (tmp_path / "report.html").read_text(encoding="utf-8")
    drawn = plots.by_mode(tmp_path).axes[0].get_yticklabels()
    assert [label.get_text() for label in drawn] == [f"mine ({name})" for name in names]


def test_steps_of_ones_own_loop_are_a_curve(tmp_path):
    for step in (1, 2, 3):
        compogen.score(X[:, :step], grid(), step=step, controls="none", out=tmp_path, **OPTIONS)
    assert list(plots.by_step(tmp_path).axes[0].lines[0].get_xdata()) == [1, 2, 3]
    assert "chart-steps" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_compare_is_a_paired_t_test():
    tables = [compogen.score(X[:, :width], grid(), repeats=4, name=f"w{width}", **QUICK) for width in (6, 2)]
    row = compogen.compare(pd.concat(tables), "w6", "w2").query("metric == 'r2'").iloc[0]
    wanted = "model != 'chance' and subset == 'test' and factor == 'mean' and metric == 'r2'"
    expected = stats.ttest_rel(*(table.query(wanted).value for table in tables)).confidence_interval()
    assert (row.low, row.high, row.seeds) == pytest.approx((*expected, 4))
