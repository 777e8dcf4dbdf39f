"""The pages say what the published runs say, and each table is of the model that it claims to be of."""

import re

import pytest

from compogen.paper.recipe import departures
from compogen.store.finding import find_runs
from compogen.store.state import run_status
from scripts import baseline_tables, benchmark_exhibits
from scripts.publish import PUBLISHED, RESULTS, planned_runs
from scripts.result_tables import ITEMS
from scripts.tabulate import BLOCK, PAGES, ROOT, exhibits, filled, published_runs
from tests.report.helpers import splits_in, store


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def made_up(out, *items):
    """Two seeds of these items. The headline scores 90, the rest 40; EL has 5 more, and seed 1 has 2 more."""
    headline = {run.id for run in planned_runs("claims", "headline")}

    def value(run, row):
        return (0.9 if run.id in headline else 0.4) + 0.05 * (run.model.name == "el") + 0.02 * run.seed

    runs = [run for run in planned_runs("claims", *items) if run.trains and run.seed < 2]
    store(out, runs, value, light=True)
    return exhibits({"claims": find_runs([out])})[0]


@pytest.fixture(scope="module")
def published():
    return published_runs()


@pytest.fixture(scope="module")
def published_exhibits(published):
    return exhibits(published)


def test_each_table_shows_its_own_arm(tmp_path):
    made = made_up(tmp_path, "headline", "share")
    assert texts(made["headline"])[-1] == ["claims", "broadcast", "EL", "24,000", "2", *["96.0 ± 1.4"] * 2]
    assert [row[0][0] for row in texts(made["claims"])] == ["1", "4", "5", "8", "9"]
    counts = {row[0]: row[3] for row in texts(made["items"])}
    assert [counts[item] for item in ("headline", "share", "beta")] == ["6 of 15", "12 of 30", "4 of 50"]


def test_the_papers_recipe_is_only_cut_short(tmp_path):
    recipe = store(tmp_path, planned_runs(str(RESULTS / "recipe" / "recipe.toml")), light=True)
    assert departures(splits_in(recipe)[0].models) == "steps 32,000 and 38,000"


def test_a_shorter_arm_never_stands_in_for_the_headline(tmp_path):
    assert made_up(tmp_path, "share").keys() == {"items"}


def test_the_items_are_the_whole_study():
    assert planned_runs("claims", *ITEMS) == planned_runs("claims")


def test_the_pages_are_up_to_date(published_exhibits):
    made = published_exhibits[0] | baseline_tables.tables() | benchmark_exhibits.tables()
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert filled(text, made) == text, "run python -m scripts.tabulate"


def test_the_page_shows_every_table_and_figure_that_the_runs_allow(published_exhibits):
    tables, charts = published_exhibits
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert {block[2] for block in BLOCK.finditer(page)} == tables.keys()
    assert sorted(re.findall(r"\((\w+)\.png\)", page)) == list(charts)


def test_every_published_run_is_a_finished_run_of_the_study(published):
    planned = {run.id: run for run in planned_runs("claims")}
    assert [folder.run.id for folder in published["claims"] if folder.run != planned.get(folder.run.id)] == []
    assert {run_status(folder).state for folder in published["claims"]} == {"done"}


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
    assert not {run.seed for run in trials} & {run.seed for run in planned_runs("claims")}
