"""Scoring and exporting the runs of a real, tiny study."""

import contextlib
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import compogen
from compogen import InputError
from compogen.formats.csv import write_csv
from compogen.launch.study import prepare_jobs
from compogen.report import headlines
from compogen.store.finding import find_runs
from compogen.store.folder import RunFolder
from compogen.store.results import results_table
from compogen.study.grid import load_study
from compogen.study.plan import plan_study
from compogen.study.work import work_on
from tests.helpers import FSQ
from tests.score.helpers import factor_columns, rows, squares

STUDY = """
seeds = [4]
controls = ["chance"]
local = { workers = 1 }
data = { name = "squares.npz", factors = "factors.csv", split = "random:0.5" }
train = { steps = 4, batch = 8, initialisation = "he", device = "cpu" }
evaluate = { labels = [40], readouts = ["linear"], metrics = ["irs", "topsim"], steps = [2] }

[[models]]
name = "vae"
architecture = { conv = [4, 4, 4, 2], mlp = [16] }

[[models]]
name = "fsq.py:FSQ"
architecture = { conv = [4, 4, 4, 2] }
hidden = 8
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    np.savez(home / "squares.npz", images=squares().images(range(128)))
    pd.DataFrame(factor_columns()).to_csv(home / "factors.csv", index=False)
    shutil.copy(FSQ, home)
    (home / "study.toml").write_text(STUDY)
    with contextlib.chdir(home):
        loaded = load_study("study.toml")
        for job in prepare_jobs(plan_study(loaded), home / "out", "local"):
            assert work_on(job, lambda: False).kind == "done"
    write_csv(results_table(find_runs([home / "out"])), home / "out" / "results.csv")
    return home / "out"


def folder_of(study, model):
    (path,) = study.glob(f"runs/{model}-*")
    return path


def assert_as_in_the_study(table, study, model, step=4):
    stored = rows(pd.read_csv(study / "results.csv"), step=step)
    assert set(rows(table, model=model).run) == set(rows(stored, model=model).run)
    np.testing.assert_allclose(rows(table, model=model).value, rows(stored, model=model).value, atol=1e-6)


def test_a_run_brings_its_own_data_split_and_seed_and_is_only_read(study):
    def contents():
        return {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}

    before = contents()
    table = compogen.score(folder_of(study, "vae"))
    assert_as_in_the_study(table, study, "vae")
    assert (set(table.model), set(table.seed)) == ({"vae", "chance", "pixels"}, {4})
    assert contents() == before


def test_weights_alone_are_enough(study, command):
    alone = Path(shutil.copytree(folder_of(study, "vae"), "alone", ignore=shutil.ignore_patterns("eval*")))
    for path in alone.iterdir():
        if not path.name.startswith(("weights", "run.json", "split.npz")):
            path.unlink()
    assert_as_in_the_study(pd.read_csv(io.StringIO(command("score", alone, "--csv").stdout)), study, "vae")


def test_an_earlier_step_is_scored_if_it_was_kept(study):
    assert_as_in_the_study(compogen.score(folder_of(study, "vae"), step=2), study, "vae", step=2)
    with pytest.raises(InputError, match="`step` takes 2, 4"):
        compogen.score(folder_of(study, "vae"), step=3)


@pytest.mark.parametrize(
    "options", [{"seed": 5}, {"repeats": 2}, {"split": "composition"}, {"split": "random:0.4"}]
)
def test_a_split_that_tests_on_its_train_items_is_refused_with_the_overlap(study, options):
    with pytest.raises(InputError, match=r"trained on \d+ of the \d+ test items"):
        compogen.score(folder_of(study, "vae"), **options)


def test_a_split_with_no_overlap_is_allowed_and_never_taken_for_the_run(study, command):
    run = folder_of(study, "vae")
    printed = command("score", run, "--split", "random:0.75").stdout
    assert printed.count("The split has 96 train and 32 test items") == 1, (
        "one table, with the controls in it"
    )
    own = rows(compogen.score(run, split="random:0.75"), model="vae")
    assert set(own.split) == {"random:0.75"}
    assert set(own.run) != {run.name}


def test_other_data_is_refused_and_moved_data_is_taken(study):
    run = folder_of(study, "vae")
    with pytest.raises(InputError, match="other content"):
        compogen.score(run, squares(3))
    moved = compogen.score(run, study.parent / "squares.npz", factors=study.parent / "factors.csv")
    assert_as_in_the_study(moved, study, "vae")


def test_an_outside_bottleneck_runs_only_when_its_file_is_named(study):
    run = folder_of(study, "FSQ")
    with pytest.raises(InputError, match="`code`"):
        compogen.score(run)
    assert_as_in_the_study(compogen.score(run, code=f"{FSQ}:FSQ"), study, "FSQ")


def test_a_study_is_neither_a_source_nor_a_place_for_scores(study):
    with pytest.raises(InputError, match="holds 2 runs: name one"):
        compogen.score(study)
    with pytest.raises(InputError, match="holds scores and no model"):
        compogen.score(next(study.glob("controls/chance-*")))
    for out in (study, folder_of(study, "vae") / "scores"):
        with pytest.raises(InputError, match="belongs to a study"):
            compogen.score(folder_of(study, "vae"), out=out)


def test_a_run_scored_again_counts_once_in_a_report(study, tmp_path):
    compogen.score(folder_of(study, "vae"), out=tmp_path)
    alone, both = (headlines(find_runs(folders))[0] for folders in ([study], [study, tmp_path]))
    assert len(both.rows) == len(alone.rows) + 1, "only the pixels control is new"
    assert all(row in both.rows for row in alone.rows)


@pytest.mark.parametrize(
    ("model", "file", "mode", "flags"),
    [("vae", "post.npy", "post", []), ("FSQ", "messages.csv", "latent", ["--tokens", "--end-token", "none"])],
)
def test_an_export_scores_as_its_run_does(study, command, model, file, mode, flags):
    outside = ["--code", FSQ] * (model == "FSQ")
    ended = command("export", folder_of(study, model), "--out", "files", "--layers", "latent,post", *outside)
    assert sorted(ended.stdout.split()) == sorted(map(str, Path("files").iterdir()))
    pd.testing.assert_frame_equal(pd.read_csv("files/factors.csv"), pd.read_csv("factors.csv"))

    tables = ["--factors", "files/factors.csv", "--split", "files/split.csv", "--metrics", "none"]
    ended = command(
        "score", f"files/{file}", *tables, *flags, "--labels", 40, "--readouts", "linear", "--csv"
    )
    again = rows(pd.read_csv(io.StringIO(ended.stdout)), model=Path(file).stem, mode="latent")
    stored = rows(pd.read_csv(study / "results.csv"), model=model, step=4, mode=mode, readout="linear")
    np.testing.assert_allclose(again.value, stored.value, atol=1e-6)


def test_a_small_export_keeps_the_labelled_items_and_overwrites_nothing(study, tmp_path):
    run = folder_of(study, "vae")
    compogen.export(run, tmp_path / "all")
    compogen.export(run, tmp_path / "few", max_items=10)
    split = pd.read_csv(tmp_path / "few/split.csv")
    assert split.split.value_counts().to_dict() == {"train": 10, "test": 10}
    assert split.sort_values("order")["item"][:10].tolist() == RunFolder(run).read_split().train[:10].tolist()
    whole, few = (np.load(tmp_path / name / "latent.npy") for name in ("all", "few"))
    np.testing.assert_allclose(few, whole[split["item"]], atol=1e-6)
    with pytest.raises(InputError, match="not empty"):
        compogen.export(run, tmp_path / "few")
