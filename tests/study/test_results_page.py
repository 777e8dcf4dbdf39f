"""The pages say what the published runs say, and each table is of the arm that it claims to be of."""

from collections import Counter

import pytest

from compogen.store.finding import find_runs
from compogen.store.state import run_status
from scripts import baseline_tables
from scripts.publish import PUBLISHED, planned_runs
from scripts.result_tables import figure, seen_and_unseen
from scripts.tabulate import BLOCK, PAGES, filled, published_tasks, tables
from tests.report.helpers import store

LEVELS = {"headline": 0.9, "splits": 0.6, "greedy": 0.4, "beta": 0.2}


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """The whole study. A score is its item's level, 5 points more for EL, and a point more with each seed."""
    levels = {run.id: level for item, level in LEVELS.items() for run in planned_runs("cpu", item)}

    def value(run, row):
        return levels[run.id] + 0.05 * (run.model.name == "el") + 0.01 * run.seed

    out = tmp_path_factory.mktemp("cpu")
    store(out, planned_runs("cpu"), value)
    return published_tasks(out)


def test_each_table_shows_its_own_arm(made_up):
    made = tables(made_up)
    assert texts(made["headline"])[2] == ["EL", *["96.0 ± 1.0 / 96.0 ± 1.0"] * 3, "99.94 / 97.85", "3"]
    assert {tuple(row[2:]) for row in texts(made["splits"])} == {(*["+5.0", "[+5.0, +5.0]"] * 2, "3")}
    assert {row[4] for row in texts(made["seen_and_unseen"])} == {
        "66.0 ± 1.0 / 66.0 ± 1.0",
        "61.0 ± 1.0 / 61.0 ± 1.0",
    }
    assert Counter(row[0] for row in texts(made["splits"])) == {
        "random:0.1": 4,
        "composition:0.5,train=0.1": 4,
    }
    assert Counter(row[0] for row in texts(made["shorter"])) == {"splits": 3, "greedy": 2, "beta": 6}
    assert [row[0][0] for row in texts(made["claims"]) if row[1] == "not run"] == ["3", "5", "6"]
    assert [len(figure(task).marks()) for task in made_up] == [12, 0]
    named = {block[2] for page in PAGES for block in BLOCK.finditer(page.read_text(encoding="utf-8"))}
    assert named >= made.keys()


def test_train_and_test_scores_keep_their_own_columns(tmp_path):
    def value(run, row):
        by_metric = {"accuracy": 0.03, "r2": 0.02, "r2_grid": 0.01}.get(row.metric, 0)
        return {"train": 0.8, "test": 0.4}.get(row.subset, 0) + 0.1 * (row.mode == "post") + by_metric

    runs = [run for run in planned_runs("cpu", "splits", "el") if run.kind == "trained" and run.seed == 0]
    store(tmp_path, runs, value)
    assert texts(seen_and_unseen(published_tasks(tmp_path))) == [
        [split, "EL", *scores, "1"]
        for split in ("random:0.1", "composition:0.5,train=0.1")
        for scores in (
            ["pre", "83.0 / 82.0", "43.0 / 42.0", "41.0"],
            ["post", "93.0 / 92.0", "53.0 / 52.0", "51.0"],
        )
    ]


def test_the_pages_are_up_to_date():
    made = tables(published_tasks()) | baseline_tables.tables()
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert filled(text, made) == text, "run python -m scripts.tabulate"


def test_every_published_run_is_a_finished_run_of_the_study():
    planned = {run.id: run for run in planned_runs("cpu")}
    published = find_runs([PUBLISHED])
    assert [folder.run.id for folder in published if folder.run != planned.get(folder.run.id)] == []
    assert {run_status(folder).state for folder in published} == {"done"}


@pytest.mark.parametrize("study", ["baselines", "demo"])
def test_the_published_baselines_have_the_recipes_of_their_study(study):
    def recipe(run):
        return run.model, run.train.recipe()

    recipes = [recipe(run) for run in planned_runs(study)]
    assert [
        one.run.id
        for one in find_runs([PUBLISHED.parent / study])
        if one.run.trains and recipe(one.run) not in recipes
    ] == []


@pytest.mark.parametrize("search", ["search.toml", "baselines.toml"])
def test_the_search_scores_no_test_item_and_uses_no_published_seed(search):
    trials = planned_runs(str(PUBLISHED.parent / "search" / search))
    assert {run.evaluate.subsets for run in trials} == {("validation",)}
    assert not {run.seed for run in trials} & {run.seed for run in planned_runs("cpu")}
