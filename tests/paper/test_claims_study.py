"""`claims` and `mirror` have every model that the claims and the figures need, before hours are spent on them."""

import pytest

from compogen.paper.claims import CLAIMS
from compogen.paper.experiments import HEADLINE_MODELS, paper_results
from compogen.paper.figures import FIGURES, figure
from compogen.paper.findings import all_findings
from compogen.report import draw
from compogen.store.finding import find_runs
from scripts.publish import planned_runs
from tests.report.helpers import splits_in, store


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    """The trained runs of `claims`, and those on MPI3D's stand-in, with scores that differ from run to run."""
    runs = [run for run in planned_runs("claims") + planned_runs("mirror", "robot-arm") if run.trains]
    levels = {run.id: place / len(runs) for place, run in enumerate(runs)}
    out = tmp_path_factory.mktemp("claims")
    store(out, runs, lambda run, row: levels[run.id])
    return {results.dataset: results for results in paper_results(splits_in(find_runs([out])))}


def test_every_comparison_has_five_seeds(splits):
    results = splits["dsprites"]
    findings = all_findings([results])[results]
    assert len(findings) == 9
    assert {one.effect.n for finding in findings.values() for one in finding.comparisons} == {5}
    on_mpi3d = [claim.test(splits["robot-arm"]) for claim in CLAIMS if claim.data == ("MPI3D",)]
    assert [{one.effect.n for one in finding.comparisons} for finding in on_mpi3d] == [{5}] * 3


def test_every_figure_is_drawn(splits):
    assert [number for number in FIGURES if figure(number, splits["dsprites"]) is None] == []
    assert all(figure(number, splits["robot-arm"]) for number in (5, 6, 7, 8))


def test_both_sides_of_a_comparison_take_the_same_steps(splits):
    for results in splits.values():
        assert len({results.headline(family).run.last_step for family in HEADLINE_MODELS}) == 1
        assert len(results.ablations()) == 3
        assert len({model.run.last_step for model in results.ablations().values()}) == 1
        shares = results.at_both_shares
        assert shares.keys() == set(HEADLINE_MODELS)
        assert len({model.run.last_step for pair in shares.values() for model in pair}) == 1


def test_a_caveat_names_the_one_model_of_many_that_was_trained_otherwise(splits):
    results = splits["dsprites"]
    sweeps = [*results.sweep("vae"), *results.sweep("tcvae")]
    assert not any("alike" in note for note in results.notes(sweeps))
    longer = results.headline("el")
    assert results.notes([*sweeps, longer])[-1].endswith(
        f"and 7 more: 8,000 steps of soap; {longer.label}: 24,000 steps of soap)."
    )


def test_a_panel_without_results_shows_no_made_up_scale(splits):
    *_, at_500_labels, at_1000_labels = draw.build(figure(7, splits["dsprites"])).axes
    assert len(at_500_labels.get_xticks()) > 1
    assert len(at_1000_labels.get_xticks()) == 0
