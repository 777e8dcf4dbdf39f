"""Each claim, on results made up to support it and to contradict it."""

import math

import pytest

from compogen.paper.claims import CLAIMS
from compogen.paper.experiments import paper_results
from compogen.paper.findings import all_findings, comparison_table, verdict_table
from compogen.spec.evaluation import Evaluation
from tests.report.helpers import (
    BETAS,
    DSPRITES,
    LITTLE,
    MESSAGE_SIZES,
    PAPER,
    noise,
    splits_in,
    store,
    store_failed,
    trained,
)

HALF = DSPRITES.model_copy(update={"split": "random:0.05"})
MEASURED = LITTLE.model_copy(update={"metrics": Evaluation().metrics})
WHOLE = Evaluation(readouts=PAPER.readouts, labels=(100, 500), metrics=())


def leads(**shared):
    return [trained("vae", beta=0, **shared), trained("tcvae", beta=0, **shared), trained("el", **shared)]


def sweeps(**shared):
    return [trained(name, beta=beta, **shared) for name in ("vae", "tcvae") for beta in BETAS[1:]]


def messages(sizes, **shared):
    return [trained("el", length=length, vocabulary=vocabulary, **shared) for length, vocabulary in sizes]


def metrics_against_scores(run, row):
    options = run.model.options
    setting = options.get("beta", 0) / 4 + options.get("length", 0) / 12 + options.get("vocabulary", 0) / 1024
    return setting if row.readout else -setting


def el_post_leads(run, row):
    return ((run.model.name, row.mode, row.readout) == ("el", "post", "linear")) * (1 + (row.n_labels == 100))


def trees_overfit(run, row):
    if row.mode == "latent":
        return -2 if row.readout == "linear" else 1 if row.subset == "labelled" else -1
    if row.readout == "linear":
        return 1 if row.metric == "accuracy" else -1
    return 0.5 * (row.mode == "post")


# For each claim: the runs of one seed, and how a number stands to the rest where the claim is true.
WORLDS = {
    1: (leads, lambda run, row: row.mode != "latent"),
    2: (sweeps, lambda run, row: -run.model.options["beta"] / 4),
    3: (
        lambda seed: (
            sweeps(seed=seed, evaluate=MEASURED) + messages(MESSAGE_SIZES[::2], seed=seed, evaluate=MEASURED)
        ),
        metrics_against_scores,
    ),
    4: (lambda seed: leads(seed=seed, evaluate=WHOLE), el_post_leads),
    5: (
        lambda seed: leads(seed=seed) + leads(seed=seed, data=HALF),
        lambda run, row: -(run.data == HALF) * (0.5 if run.model.name == "el" else 1.5),
    ),
    6: (lambda seed: messages(MESSAGE_SIZES, seed=seed), lambda run, row: -run.model.options["length"] / 8),
    7: (
        lambda seed: [trained(name, seed=seed) for name in ("el-fix", "el-fix-det")],
        lambda run, row: run.model.name == "el-fix",
    ),
    8: (lambda seed: leads(seed=seed, evaluate=WHOLE), lambda run, row: 0),
    9: (lambda seed: leads(seed=seed, evaluate=WHOLE), trees_overfit),
}
OPPOSITES = {
    3: lambda run, row: abs(metrics_against_scores(run, row)),
    8: lambda run, row: row.subset == "train",
}


def findings(out, number, standing, *, seeds=(0, 1, 2), scatter=0.0005, collapsed=False):
    def value(run, row):
        # What a seed adds to all its models would swamp every effect, were comparisons not paired.
        return 0.4 + 0.1 * run.seed + 0.1 * standing(run, row) + scatter * noise(run.id, row)

    runs = [run for seed in seeds for run in WORLDS[number][0](seed=seed)]
    ((results, found),) = all_findings(
        paper_results(splits_in(store(out, runs, value, light=True, collapsed=collapsed)))
    ).items()
    return results, found, found[CLAIMS[number - 1]]


@pytest.mark.parametrize("number", WORLDS)
def test_a_claim_is_supported_where_it_is_true(tmp_path, number):
    *_, finding = findings(tmp_path, number, WORLDS[number][1])
    assert finding.verdict == "supported"
    assert {comparison.effect.n for comparison in finding.comparisons} == {3}


@pytest.mark.parametrize("number", WORLDS)
def test_a_claim_is_contradicted_where_the_opposite_is(tmp_path, number):
    opposite = OPPOSITES.get(number, lambda run, row: -WORLDS[number][1](run, row))
    *_, finding = findings(tmp_path, number, opposite)
    # The paper makes claims 5 to 7 on MPI3D, and the sweeps of claims 2 and 3 lack its β = 0 here.
    is_papers = number in (1, 4, 8, 9)
    assert set(finding.tally) == {"contradicted" if is_papers else "not reproduced in this variant"}


def test_short_runs_cannot_contradict_the_paper(tmp_path):
    runs = [run for seed in range(3) for run in leads(seed=seed, steps=100)]
    folders = store(tmp_path, runs, lambda run, row: 0.5 + 0.1 * (row.mode == "latent"), light=True)
    (results,) = paper_results(splits_in(folders))
    assert CLAIMS[0].test(results).verdict == "not reproduced in this variant"


@pytest.mark.parametrize("number", WORLDS)
def test_one_seed_gives_no_verdict(tmp_path, number):
    *_, finding = findings(tmp_path, number, WORLDS[number][1], seeds=[0])
    assert set(finding.tally) == {"inconclusive"}


def test_seeds_that_disagree_give_no_verdict(tmp_path):
    *_, finding = findings(tmp_path, 7, lambda run, row: (run.model.name == "el-fix") * (2 * run.seed - 1))
    assert finding.verdict == "inconclusive"


def test_a_claim_without_its_runs_is_left_out(tmp_path):
    results, found, _ = findings(tmp_path, 7, WORLDS[7][1])
    table = verdict_table(results, found)
    assert [row[0].text[0] for row in table.rows] == ["7"]
    assert table.notes[-1].endswith("readouts or metrics: claim 1, 2, 3, 4, 5, 6, 8 and 9.")


def test_the_table_gives_effect_interval_and_seeds(tmp_path):
    results, found, _ = findings(
        tmp_path, 7, lambda run, row: (run.model.name == "el-fix") * (2 + run.seed / 10), scatter=0
    )
    half = 6.205 / math.sqrt(3)  # Student's t for three seeds, and one of two comparisons.
    row = [cell.text for cell in comparison_table(results, CLAIMS[6], found[CLAIMS[6]]).rows[0]]
    assert row[2:] == [
        "+21.0",
        f"[{21 - half:+.1f}, {21 + half:+.1f}]",
        "+20.0, +21.0, +22.0",
        "3",
        "supported",
    ]
    summary = [cell.text for cell in verdict_table(results, found).rows[0]]
    assert summary[1:] == ["supported", "2 supported", "MPI3D", "dSprites"]


def test_a_comparison_at_the_ceiling_says_so_and_is_shown_with_fewer_labels(tmp_path):
    def value(run, row):
        return 0.999 if row.n_labels == 500 else 0.9 - 0.1 * (run.model.name == "el-fix-det")

    runs = [
        trained(name, seed=seed, evaluate=WHOLE) for name in ("el-fix", "el-fix-det") for seed in range(3)
    ]
    ((results, found),) = all_findings(
        paper_results(splits_in(store(tmp_path, runs, value, light=True)))
    ).items()
    rows = [
        [cell.text for cell in row] for row in comparison_table(results, CLAIMS[6], found[CLAIMS[6]]).rows
    ]
    assert [("ceiling" in row[0], "100 labels" in row[0], row[2]) for row in rows] == [
        *[(True, False, "+0.0")] * 2,
        *[(False, True, "+10.0")] * 2,
    ]
    assert found[CLAIMS[6]].tally_text == "2 cannot be tested here"


def test_a_verdict_that_rests_on_collapsed_runs_is_marked(tmp_path):
    results, found, _ = findings(tmp_path, 7, WORLDS[7][1], collapsed=True)
    table = verdict_table(results, found)
    assert table.rows[0][1].text == "supported†"
    assert "collapsed" in table.own_notes()[-1]


def test_a_sweep_holds_only_runs_that_differ_in_beta_alone(tmp_path):
    runs = [trained(beta=0), trained(beta=1), trained(beta=8, steps=100)]
    (results,) = paper_results(splits_in(store(tmp_path, runs, light=True)))
    assert [model.run.model.options["beta"] for model in results.sweep("vae")] == [0, 1]


def test_a_sweep_that_lacks_a_failed_setting_says_so(tmp_path):
    folders = [
        *store(tmp_path, [trained(beta=0), trained(beta=1)], light=True),
        store_failed(tmp_path, trained(beta=8)),
    ]
    (results,) = paper_results(splits_in(folders))
    finding = CLAIMS[1].test(results)
    assert "β = 0 − β = 1" in finding.comparisons[0].text
    assert "Failed: 1 run, vae β=8 (seed 0)" in finding.notes[-1]


def test_a_correlation_over_too_few_settings_gives_no_verdict(tmp_path):
    runs = [trained(beta=beta, seed=seed, evaluate=MEASURED) for beta in BETAS[:4] for seed in range(3)]
    (results,) = paper_results(splits_in(store(tmp_path, runs, OPPOSITES[3], light=True)))
    assert CLAIMS[2].test(results).verdict == "not run"
