"""The pages say what the published runs say, and each table is of the model that it claims to be of."""

import re

import pytest

from compogen.paper.recipe import departures
from compogen.store.finding import find_runs
from compogen.store.state import run_status
from scripts import baseline_tables, benchmark_exhibits
from scripts.publish import RESULTS, planned_runs
from scripts.tabulate import BLOCK, PAGES, ROOT, exhibits, filled, published_runs
from tests.report.helpers import splits_in, store


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def made_up(out, study, *items):
    """Two seeds of these items. The headline scores 90, the rest 40; EL has 5 more, and seed 1 has 2 more."""
    headline = {run.id for run in planned_runs(study, "headline")}

    def value(run, row):
        return (0.9 if run.id in headline else 0.4) + 0.05 * (run.model.name == "el") + 0.02 * run.seed

    runs = [run for run in planned_runs(study, *items) if run.trains and run.seed < 2]
    store(out / study, runs, value, light=True)
    return find_runs([out / study])


@pytest.fixture(scope="module")
def published():
    return published_runs()


@pytest.fixture(scope="module")
def published_exhibits(published):
    return exhibits(published)


def test_each_decoder_has_its_own_runs_and_mpi3ds_claims_take_the_stand_in(tmp_path):
    made, _ = exhibits(
        {study: made_up(tmp_path, study, "headline", "share") for study in ("mirror", "claims")}
    )
    scores = ["EL", "24,000", "2", *["96.0 ± 1.4"] * 2]
    assert [row for row in texts(made["headline"]) if row[0] != "the paper" and row[2] == "EL"] == [
        ["mirror", "mirror", *scores],
        ["claims", "broadcast", *scores],
    ]
    data = {row[0][0]: [cell.rpartition(", ")[2] for cell in row[2:]] for row in texts(made["claims"])}
    assert data["1"] == ["dSprites)", "dSprites)"]
    assert data["5"] == ["robot-arm)", "dSprites)"]
    assert data["7"] == ["not run", "not run"]


def test_the_decoders_are_crossed_with_the_same_encoder_optimiser_and_steps():
    runs = [run for study in ("mirror", "claims") for run in planned_runs(study, "headline") if run.trains]
    assert len({(run.model.name, run.model.architecture.decoder, run.seed) for run in runs}) == 3 * 2 * 5
    assert (
        len(
            {(run.model.architecture.conv, run.train.model_copy(update={"learning_rate": 1})) for run in runs}
        )
        == 1
    )


def test_the_papers_recipe_is_only_cut_short(tmp_path):
    recipe = store(tmp_path, planned_runs(str(RESULTS / "recipe" / "recipe.toml")), light=True)
    assert departures(splits_in(recipe)[0].models) == "steps 32,000 and 38,000"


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


@pytest.mark.parametrize("study", ["mirror", "claims"])
def test_every_published_run_is_a_finished_run_of_the_study_and_the_headline_is_whole(published, study):
    planned = {run.id: run for run in planned_runs(study)}
    assert [folder.run.id for folder in published[study] if folder.run != planned.get(folder.run.id)] == []
    assert {run_status(folder).state for folder in published[study]} == {"done"}
    # In a report a shorter model stands in for a missing one. On the page it must not.
    headline = {run.id for run in planned_runs(study, "headline") if run.trains}
    assert headline <= {folder.run.id for folder in published[study]}


@pytest.mark.parametrize("study", ["baselines", "demo"])
def test_the_published_baselines_have_the_recipes_of_their_study(study):
    def recipe(run):
        return run.model, run.train.recipe()

    recipes = [recipe(run) for run in planned_runs(study)]
    assert [
        one.run.id
        for one in find_runs([RESULTS / study])
        if one.run.trains and recipe(one.run) not in recipes
    ] == []


@pytest.mark.parametrize("search", ["search.toml", "baselines.toml", "mirror.toml", "robot-arm.toml"])
def test_the_search_scores_no_test_item_and_uses_no_published_seed(search):
    trials = planned_runs(str(RESULTS / "search" / search))
    assert {run.evaluate.subsets for run in trials} == {("validation",)}
    assert not {run.seed for run in trials} & {run.seed for run in planned_runs("claims")}
