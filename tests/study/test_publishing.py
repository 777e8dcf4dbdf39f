"""A published folder is a study's folder, pared down: it reports, scores, and lets the study go on."""

import shutil
import tarfile

import pandas as pd
import pytest

from compogen import InputError
from compogen.store.finding import find_runs
from compogen.store.results import full_table, write_results
from compogen.store.sharing import archive_runs
from compogen.study.folders import existing_folders
from scripts.publish import publish
from tests.helpers import compogen
from tests.launch.helpers import STUDY, write_study

TWO_SEEDS = STUDY.replace("seeds = [0]", "seeds = [0, 1]") + 'items = ["headline"]\nevaluate.steps = [50]\n'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A study that has run in `out`, and is published in `published`."""
    root = write_study(tmp_path_factory.mktemp("publishing"), TWO_SEEDS)
    assert run(root, root / "out").returncode == 0
    assert publish(str(root / "study.toml"), root / "out", root / "published") == []
    return root


def run(root, out, *options):
    return compogen("run", root / "study.toml", "--out", out, *options)


def test_it_has_every_number_and_only_the_last_weights_of_seed_zero(root, tmp_path):
    write_results(full_table(find_runs([root / "published"])), tmp_path / "results.csv")
    assert (tmp_path / "results.csv").read_bytes() == (root / "out/results.csv").read_bytes()
    trained = [folder for folder in find_runs([root / "published"]) if folder.run.kind == "trained"]
    assert {folder.run.seed: folder.weight_steps() for folder in trained} == {0: [150], 1: []}
    assert not [*(root / "published").rglob("checkpoint-*"), *(root / "published").rglob("state.json")]


def test_runs_that_were_published_without_weights_can_be_published_again(root, tmp_path):
    archive_runs(find_runs([root / "out"]), tmp_path / "out/archive.tar.xz")
    assert publish(str(root / "study.toml"), tmp_path / "out", tmp_path / "published") == []


def test_an_unfinished_run_waits(root, tmp_path):
    out = shutil.copytree(root / "out", tmp_path / "out")
    piece = next(out.glob("runs/*/evaluation/*/*/mig.json"))
    piece.unlink()
    (waiting,) = publish(str(root / "study.toml"), out, tmp_path / "published")
    assert waiting.id == piece.parents[3].name
    assert existing_folders(tmp_path / "published").keys() == existing_folders(out).keys() - {waiting.id}


def test_the_study_goes_on_from_it_and_trains_only_what_it_lacks(root, tmp_path):
    out = shutil.copytree(root / "published", tmp_path / "out")
    assert run(root, out, "--set", "seeds=[0, 1, 2]").returncode == 0
    assert [folder.run.seed for folder in find_runs([out]) if folder.checkpoint_steps()] == [2]
    before, after = (pd.read_csv(folder / "results.csv") for folder in (root / "out", out))
    pd.testing.assert_frame_equal(after[after.seed < 2].reset_index(drop=True), before)


@pytest.mark.parametrize(
    ("seed", "cause"), [(0, "did not keep the weights of step 50"), (1, "holds scores but no weights")]
)
def test_scores_of_other_weights_are_never_added_to_it(root, tmp_path, seed, cause):
    out = shutil.copytree(root / "published", tmp_path / "out")
    refused = run(root, out, "--set", f"seeds=[{seed}]", "--set", "evaluate.labels=[30, 40]")
    assert refused.returncode == 2
    assert cause in " ".join(refused.stderr.split())
    assert not list(out.rglob("linear-30.json"))


def test_an_archive_reports_as_its_folder_does(root, tmp_path):
    archive = tmp_path / "shared.tar.xz"
    archive_runs(find_runs([root / "out"]), archive)
    assert compogen("report", archive, "--out", tmp_path / "report").returncode == 0
    assert (tmp_path / "report/results.csv").read_bytes() == (root / "out/results.csv").read_bytes()
    with tarfile.open(archive) as packed:
        assert not [name for name in packed.getnames() if name.endswith(("samples.npz", "safetensors"))]

    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"shared\.tar\.xz .* is damaged"):
        find_runs([archive])
