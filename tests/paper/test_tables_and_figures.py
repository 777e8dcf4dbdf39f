"""The paper's tables and figures: which numbers they hold, and when the supplement's stand beside them."""

import re

import pytest

from compogen.paper.experiments import paper_results
from compogen.paper.figures import FIGURES, figure
from compogen.paper.tables import TABLE_4, table_3, table_4
from compogen.report import draw
from compogen.spec.evaluation import Evaluation
from tests.report.helpers import DSPRITES, PAPER, control, paper_runs, splits_in, store, trained

AT_500 = Evaluation(readouts=PAPER.readouts, labels=(500,), metrics=())


def results_of(out, runs, *value):
    (results,) = paper_results(splits_in(store(out, runs, *value, light=True)))
    return results


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def telling(run, row):
    """Each thing that a number depends on has a decimal place of its own."""
    options = run.model.options
    setting = options.get("beta", 0) + options.get("length", 0) + options.get("vocabulary", 0) / 1024
    if row.readout is None:
        return setting * (1 if row.metric in ("dci", "topsim") else -1) * (1 if row.subset == "test" else -1)
    places = [
        ("pre", "latent", "post", "latent_onehot").index(row.mode),
        row.readout == "gbt",
        row.metric == "r2",
        row.n_labels // 100,
        run.data.split == "random:0.05",
        ("vae", "tcvae", "el", "el-fix", "el-fix-det", "chance", "oracle", "oracle-squared").index(
            run.model.name
        ),
        run.seed,
    ]
    return setting + sum(place / 10 ** (index + 4) for index, place in enumerate(places))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    evaluate = Evaluation(readouts=PAPER.readouts, labels=(100, 500), subsets=("test",))
    return results_of(tmp_path_factory.mktemp("paper"), paper_runs(evaluate=evaluate, seeds=(0, 1)), telling)


def drawn(results, number, row, column, label):
    """The seed 0 values of the marks with this label."""
    marks = [mark for mark in figure(number, results).panels[row][column].marks if mark.label == label]
    return [round(sample.values[0], 10) for mark in marks for sample in mark.samples()]


@pytest.mark.parametrize(
    ("number", "row", "column", "label", "expected"),
    [
        (1, 3, 1, "post", [beta + 0.000211501 for beta in (0, 0.1, 0.5, 1, 4, 8)]),
        (1, 0, 2, "latent", [n + v + 0.000100502 for n in (8, 10, 12) for v in (0.125, 0.25, 0.5)]),
        (2, 1, 0, "β-VAE latent", [beta + 0.0001015 for beta in (0, 0.1, 0.5, 1, 4, 8)]),
        (3, 0, 0, "pre", [-1, -1, 1, -1]),
        (4, 0, 3, "post", [1]),
        (5, 0, 1, "EL post", [10.500210102, 10.500210502]),
        (5, 1, 0, "0-TCVAE pre", [0.000001101, 0.000001501]),
        (6, 0, 0, "0-VAE post", [0.00020051, 0.0002005]),
        (7, 2, 0, "8 tokens of 128 / 256 / 512", [v + 8.000210102 for v in (0.125, 0.25, 0.5)]),
        (8, 0, 0, "EL-fix-det", [10.500200104, 10.500200504]),
    ],
)
def test_each_figure_draws_the_right_runs_numbers(results, number, row, column, label, expected):
    assert drawn(results, number, row, column, label) == pytest.approx(expected, abs=1e-11, rel=0)


@pytest.mark.parametrize("number", FIGURES)
def test_each_figure_shows_every_seed_on_named_axes(results, number):
    chart = figure(number, results)
    drawing = draw.build(chart)
    assert drawing.axes[0].get_ylabel()
    assert drawing.axes[-1].get_xlabel() or chart.panels[-1][-1].ticks
    points = sum(len(line.get_xdata()) for axes in drawing.axes for line in axes.lines if line.get_alpha())
    assert points == 2 * sum(sample.n > 0 for mark in chart.marks() for sample in mark.samples()) > 0


def test_a_figure_without_its_runs_is_left_out(tmp_path):
    results = results_of(tmp_path, [trained(beta=0), trained("el")])
    assert [number for number in FIGURES if figure(number, results)] == [5]


def test_table_3_has_the_supplements_numbers_and_notes_the_swapped_pair(tmp_path):
    table = table_3(results_of(tmp_path, [control("oracle-squared", evaluate=AT_500)], lambda run, row: 0.5))
    assert texts(table)[0] == ["oracle-squared", "linear", "50.0", "50.0", "94.7*", "100*", "1"]
    assert any("swapped" in note for note in table.notes)


def test_table_4_has_the_supplements_numbers_where_the_settings_match(tmp_path):
    def value(run, row):
        return {"labelled": 0.1, "train": 0.2, "test": 0.3}[row.subset] + (row.metric == "r2") / 100

    runs = [trained(beta=0, evaluate=AT_500), trained("el", vocabulary=64, evaluate=AT_500)]
    table = table_4(results_of(tmp_path, runs, value))
    assert texts(table)[:2] == [
        ["0-VAE", "pre", "linear", "ours", "10.0", "11.0", "20.0", "21.0", "30.0", "31.0", "1"],
        ["0-VAE", "pre", "linear", "paper", "99.93", "94.48", "84.83", "84.15", "84.3", "83.9", "–"],
    ]
    assert {row[3] for row in texts(table) if row[0] == "EL"} == {"ours"}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"steps": 100}, "steps 100"),
        ({"beta": 4}, "β = 4 for 0"),
        ({"latents": 3}, "latents 3"),
        ({"evaluate": Evaluation(readouts=PAPER.readouts, labels=(100,))}, "500 labels"),
        ({"data": DSPRITES.model_copy(update={"split": "random:0.5"})}, "random:0.1"),
        ({"data": DSPRITES.model_copy(update={"name": "colour-sprites"})}, "dSprites"),
    ],
)
def test_table_4_leaves_them_out_elsewhere_and_says_why(tmp_path, settings, reason):
    table = table_4(results_of(tmp_path, [trained(**{"beta": 0, "evaluate": AT_500} | settings)]))
    assert "source" not in table.header
    assert any("not set beside" in note and reason in note for note in table.notes)


def test_table_4s_printed_numbers_are_the_supplements(shared):
    lines = re.findall(r"^(\S+) \+ (Linear|GBT)\t(.*)$", (shared / "paper-supplement.txt").read_text(), re.M)
    subsets = {"S-train": "labelled", "US-train": "train", "Test": "test"}
    columns = [(family, mode) for family in ("vae", "el") for mode in ("pre", "latent", "post")]
    printed = {
        (*column, subsets[subset], readout.lower()): cell
        for subset, readout, cells in lines
        for column, cell in zip(columns, cells.split(), strict=True)
    }
    assert {key: "/".join(pair).rstrip("*") for key, pair in TABLE_4.items()} == printed
