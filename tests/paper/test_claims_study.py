"""The study `claims` has every arm that the claims and the figures need, before hours are spent on it."""

import pytest

from compogen.paper.figures import FIGURES, figure
from compogen.paper.findings import judge
from compogen.paper.task import HEADLINE_MODELS, paper_tasks
from compogen.report import draw
from compogen.report.runs import collect
from compogen.store.finding import find_runs
from scripts.publish import planned_runs
from tests.report.helpers import store


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    """Its trained runs by data set, with scores that differ from run to run."""
    runs = [run for run in planned_runs("claims") if run.trains]
    levels = {run.id: place / len(runs) for place, run in enumerate(runs)}
    out = tmp_path_factory.mktemp("claims")
    store(out, runs, lambda run, row: levels[run.id])
    return {task.dataset: task for task in paper_tasks(collect(find_runs([out])))}


def test_every_comparison_has_five_seeds(tasks):
    task = tasks["dsprites"]
    findings = judge([task])[task]
    assert len(findings) == 9
    assert {one.effect.n for finding in findings.values() for one in finding.comparisons} == {5}


def test_every_figure_is_drawn(tasks):
    assert [number for number in FIGURES if figure(number, tasks["dsprites"]) is None] == []
    assert all(figure(number, tasks["colour-sprites"]) for number in (5, 8))


def test_both_sides_of_a_comparison_take_the_same_steps(tasks):
    for task in tasks.values():
        assert len({task.headline(family).run.last_step for family in HEADLINE_MODELS}) == 1
        assert len(task.ablations()) == 3
        assert len({arm.run.last_step for arm in task.ablations().values()}) == 1
    shares = tasks["dsprites"].at_both_shares
    assert shares.keys() == set(HEADLINE_MODELS)
    assert len({arm.run.last_step for pair in shares.values() for arm in pair}) == 1


def test_a_caveat_names_the_one_model_of_many_that_was_trained_otherwise(tasks):
    task = tasks["dsprites"]
    sweeps = [*task.sweep("vae"), *task.sweep("tcvae")]
    assert not any("alike" in note for note in task.notes(sweeps))
    longer = task.headline("el")
    assert task.notes([*sweeps, longer])[-1].endswith(
        f"and 7 more: 8,000 steps of soap; {longer.label}: 24,000 steps of soap)."
    )


def test_a_panel_without_results_shows_no_made_up_scale(tasks):
    *_, at_500_labels, at_1000_labels = draw.build(figure(7, tasks["dsprites"])).axes
    assert len(at_500_labels.get_xticks()) > 1
    assert len(at_1000_labels.get_xticks()) == 0
