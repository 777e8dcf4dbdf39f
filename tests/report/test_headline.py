"""What is pooled, what is paired, and what the printed tables say."""

import shutil

import pytest

from compogen.report import headlines
from compogen.spec.evaluation import Evaluation
from compogen.store.finding import find_runs
from tests.helpers import create_folder
from tests.report.helpers import DSPRITES, LITTLE, PAPER, control, outside, store, store_failed, trained


def printed(folders, index=0):
    table = headlines(folders)[index]
    return {(row[0], row[1]): row[2:] for row in table.rows}, " ".join(table.notes)


def by_seed(*values):
    return lambda run, row: values[run.seed]


def test_cells_give_the_mean_the_sample_sd_and_n(tmp_path):
    def value(run, row):
        wanted = (row.mode, row.n_labels, row.subset) == ("post", 500, "test")
        offset = {"accuracy": 0.0, "r2": -1.0}.get(row.metric, 9) + (row.readout == "gbt") / 100
        return (0.6, 0.7, 0.8)[run.seed] + offset if wanted else 0.0

    folders = store(tmp_path, [trained(seed=seed, evaluate=PAPER) for seed in range(3)], value, light=True)
    table = headlines(folders)[0]
    assert table.title == "dsprites, split random:0.1: test items, 500 labels"
    assert dict(zip(table.header, table.rows[2], strict=True)) == {
        "model": "vae β=1",
        "mode": "post",
        "linear accuracy": "70.0 ± 10.0",
        "linear R²": "-30.0 ± 10.0",
        "trees accuracy": "71.0 ± 10.0",
        "trees R²": "-29.0 ± 10.0",
        "seeds": "3",
    }
    notes = " ".join(table.notes)
    assert "Classified (accuracy): shape. Regressed (R²): scale, orientation, x and y." in notes
    assert "18,432 train and 165,888 test items" in notes
    assert "paper" not in notes


def test_sampled_items_are_said_to_be_so(tmp_path):
    run = trained(steps=2500, evaluate=LITTLE.model_copy(update={"max_items": 3000}))
    _, notes = printed(store(tmp_path, [run], light=True))
    assert "a seeded sample of 3,000 of the 165,888 test items" in notes


def test_a_collapsed_run_stays_in_the_mean_and_is_flagged(tmp_path):
    folders = store(tmp_path, [trained(seed=0)], by_seed(0.9), light=True)
    folders += store(tmp_path, [trained(seed=1)], by_seed(None, 0.3), light=True, collapsed=True)
    rows, notes = printed(folders)
    assert rows["vae β=1", "post"] == ["60.0 ± 42.4†", "60.0 ± 42.4†", "2"]
    assert "Collapsed: 1 run, vae β=1 (seed 1): its codes are constant." in notes


def test_failed_and_unfinished_runs_are_named(tmp_path):
    store(tmp_path, [trained(seed=0)], by_seed(0.9), light=True)
    store_failed(tmp_path, trained(seed=1))
    store_failed(tmp_path, trained("el"))
    create_folder(tmp_path, trained("tcvae"))
    rows, notes = printed(find_runs([tmp_path]))
    assert rows["vae β=1", "post"] == ["90.0", "90.0", "1"]
    assert rows["el", "failed"] == rows["tcvae β=1", "unfinished"] == ["–", "–", "0"]
    assert "Failed: 2 runs, vae β=1 (seed 1) and el (seed 0): the loss became NaN at step 40." in notes
    assert "Unfinished: 1 run, tcvae β=1 (seed 0): not started." in notes


def test_an_undefined_score_lowers_n_and_gives_its_reason(tmp_path):
    def value(run, row):
        return None if row.metric == "r2" and (run.seed == 2 or run.model.name == "b") else 0.5

    rows, notes = printed(
        store(tmp_path, [outside(n, seed=s) for n in "ab" for s in range(3)], value, light=True)
    )
    assert rows["a", "latent"] == ["50.0 ± 0.0", "50.0 ± 0.0 (n=2)", "3"]
    assert rows["b", "latent"][1] == "undefined"
    assert "Undefined R²: made so." in notes


@pytest.mark.parametrize(
    ("other", "labels"),
    [
        (trained(seed=1, beta=4), ["vae β=1", "vae β=4"]),
        (trained(seed=1, steps=10), ["vae β=1 steps=500000", "vae β=1 steps=10"]),
        (
            trained(seed=1, evaluate=LITTLE.model_copy(update={"max_items": 50})),
            ["vae β=1 max_items=50", "vae β=1 max_items=none"],
        ),
    ],
)
def test_other_settings_are_never_pooled(tmp_path, other, labels):
    rows, _ = printed(
        store(tmp_path / "a", [trained()], light=True) + store(tmp_path / "b", [other], light=True)
    )
    assert [(label, cells[-1].split()[0]) for (label, mode), cells in rows.items() if mode == "pre"] == [
        (x, "1") for x in labels
    ]


@pytest.mark.parametrize("change", [{"fingerprint": "feedfacefeedface"}, {"split": "extrapolation"}])
def test_other_data_or_another_split_gets_a_table_of_its_own(tmp_path, change):
    runs = [outside("a"), outside("a", seed=1, data=DSPRITES.model_copy(update=change))]
    first, second = headlines(store(tmp_path, runs, light=True))
    assert first.title != second.title
    assert [row[-1] for row in first.rows + second.rows] == ["1", "1"]


def test_a_run_that_is_in_two_folders_counts_once(tmp_path):
    store(tmp_path / "a", [control("chance", seed=seed) for seed in range(2)], by_seed(0.1, 0.3), light=True)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    rows, _ = printed(find_runs([tmp_path / "a", tmp_path / "b"]))
    assert rows == {("chance", "latent"): ["20.0 ± 14.1", "20.0 ± 14.1", "2"]}


def test_an_outside_model_is_paired_with_trained_runs_on_the_seeds_that_both_have(tmp_path):
    folders = store(
        tmp_path / "a", [trained(seed=seed) for seed in (0, 1, 2, 3)], by_seed(0.0, 0.2, 0.5, 0.7)
    )
    dino = [outside("dino", seed=seed) for seed in (1, 2, 3, 4)]
    folders += store(tmp_path / "b", dino, by_seed(None, 0.29, 0.60, 0.81, 0.99))
    assert "differences from dino (latent)" in headlines(folders)[1].title
    rows, _ = printed(folders, 1)
    assert rows["vae β=1", "post"] == ["-10.0 [-12.5, -7.5]", "-10.0 [-12.5, -7.5]", "3"]


def test_scores_at_other_label_counts_never_share_a_column(tmp_path):
    runs = [outside("a"), outside("b", evaluate=LITTLE.model_copy(update={"labels": (100,)}))]
    rows, notes = printed(store(tmp_path, runs, light=True))
    assert rows["b", "latent"] == ["–", "–", "0"]
    assert "not scored with this readout, label count and subset (b)" in notes


def test_a_run_scored_only_at_an_earlier_step_stands_apart_and_says_so(tmp_path):
    store(tmp_path, [trained(steps=200, seed=1)], by_seed(None, 0.9), light=True)
    store(tmp_path, [trained(steps=100)], by_seed(0.5), light=True)
    create_folder(tmp_path, trained(steps=200))
    rows, _ = printed(find_runs([tmp_path]))
    assert rows["vae β=1", "post"] == ["90.0", "90.0", "1 (seed 1)"]
    assert rows["vae β=1 at step 100", "post"] == ["50.0", "50.0", "1 (seed 0)"]


def test_the_headline_shows_r2_on_the_grid(tmp_path):
    run = outside("a", data=DSPRITES.model_copy(update={"split": "extrapolation"}))
    (table,) = headlines(store(tmp_path, [run], lambda run, row: 0.25 if row.metric == "r2_grid" else -3))
    assert (table.header[3], table.rows[0][3]) == ("linear grid R²", "25.0")


def test_without_test_items_the_title_and_a_note_name_the_subset(tmp_path):
    run = outside("a", evaluate=LITTLE.model_copy(update={"subsets": ("train",)}))
    (table,) = headlines(store(tmp_path, [run], light=True))
    assert "train items" in table.title
    assert "No test items were scored" in table.notes[1]


def test_metrics_alone_are_printed(tmp_path):
    run = outside("a", evaluate=Evaluation(readouts=(), metrics=("mig",)))
    rows, _ = printed(store(tmp_path, [run], lambda run, row: {"train": 0.1, "test": 0.25}[row.subset]), 1)
    assert rows == {("a", "latent"): ["test", "0.250", "1"]}


def test_a_name_cannot_command_the_terminal(tmp_path):
    rows, _ = printed(store(tmp_path, [outside("a\x1b[2Jb\nc")], light=True))
    assert list(rows) == [("a [2Jb c", "latent")]


def test_a_factor_with_one_value_is_not_said_to_be_in_the_mean(tmp_path):
    _, notes = printed(store(tmp_path, [outside("a")], factors={"shape": 3, "x": 10, "flat": 1}, light=True))
    assert "Regressed (R²): x. Left out, for having one value: flat." in notes


def test_a_large_study_prints_some_of_each_model_and_says_that_there_are_more(tmp_path):
    runs = [*(trained(beta=beta) for beta in range(45)), trained("el"), control("chance")]
    rows, notes = printed(store(tmp_path, runs, light=True))
    assert {("vae β=0", "post"), ("el", "post"), ("chance", "latent")} <= rows.keys()
    assert "40 of 47 models" in notes


def test_a_studys_control_and_a_scores_are_one_though_their_metrics_samples_differ(tmp_path):
    sampled = LITTLE.model_copy(update={"metric_samples": 200})
    folders = store(tmp_path / "a", [control("chance", evaluate=sampled)]) + store(
        tmp_path / "b", [control("chance")]
    )
    assert list(printed(folders)[0]) == [("chance", "latent")]
