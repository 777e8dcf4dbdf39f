"""The real command, from a study to its table and page."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests.helpers import compogen

WITHOUT_TORCH = (
    sys.executable,
    "-c",
    "import atexit, os, sys; from compogen.cli import main\n"
    "atexit.register(lambda: 'torch' in sys.modules and os._exit(99)); main()",
)


@pytest.fixture(scope="module")
def smoke(smoke_run):
    assert smoke_run.process.returncode == 0, smoke_run.process.stderr
    return smoke_run


@pytest.fixture
def copy(smoke, tmp_path):
    return shutil.copytree(smoke.out, tmp_path / "copy")


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/*/**/*") if path.is_file()}


def test_smoke_scores_every_model_mode_readout_and_subset(smoke):
    results = pd.read_csv(smoke.out / "results.csv")
    headline = results.query("factor == 'mean' and metric in ['accuracy', 'r2']")
    modes = {"vae": 3, "tcvae": 3, "el": 4}
    modes |= {f"{model}-untrained": count for model, count in modes.items()}
    modes |= {"chance": 1, "pixels": 1, "oracle": 1}
    fits, subsets, numbers = 3, 3, 2
    assert headline.model.value_counts().to_dict() == {
        m: n * fits * subsets * numbers for m, n in modes.items()
    }
    assert set(headline.status) == {"ok"}
    assert (smoke.out / "report.html").stat().st_size > 10_000


def test_the_printed_table_has_the_stored_numbers(smoke):
    results = pd.read_csv(smoke.out / "results.csv")
    wanted = "model == 'pixels' and readout == 'linear' and n_labels == 100 and subset == 'test'"
    accuracy = results.query(f"{wanted} and factor == 'mean' and metric == 'accuracy'").value.item()
    lines = [line for line in smoke.process.stdout.splitlines() if "pixels" in line]
    assert any(f"{100 * accuracy:.1f}" in line for line in lines)


def test_each_run_has_its_log(smoke):
    for folder in (smoke.out / "runs").iterdir():
        rows = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
        assert [row["step"] for row in rows][-2:] == [50, 60]
        assert all(row.keys() >= {"step", "seconds", "threads", "loss"} for row in rows)


def test_the_same_command_again_does_nothing(copy):
    before, table = files_of(copy), (copy / "results.csv").read_bytes()
    again = compogen("run", "smoke", "--out", copy)
    assert (again.returncode, files_of(copy), (copy / "results.csv").read_bytes()) == (0, before, table)
    assert "0 to do" in again.stderr


def test_a_new_label_count_does_not_retrain(copy):
    before = files_of(copy)
    more = ("--set", "evaluate.labels=[30, 50, 100]", "--set", "controls=[]")
    assert compogen("run", "smoke", "--out", copy, "--only", "vae", *more).returncode == 0
    changed = {path.name for path, written in files_of(copy).items() if before.get(path) != written}
    assert changed == {"run.json", "state.json", "linear-30.json", "cost.json"}


def test_a_dry_run_counts_what_is_done_and_writes_nothing(copy):
    before = files_of(copy)
    dry = compogen("run", "smoke", "--out", copy, "--set", "seeds=[0, 1]", "--only", "vae", "--dry-run")
    assert (dry.returncode, files_of(copy)) == (0, before)
    assert "2 runs: 1 done, 1 to do" in dry.stdout
    assert "of disk" in dry.stdout


def test_a_dry_run_needs_no_download(tmp_path):
    tiny = (
        "--set",
        "models.architecture={conv=[4, 4, 4, 4], lstm=8}",
        "--set",
        'evaluate.readouts=["linear"]',
    )
    dry = compogen("run", "paper", "--only", "figure8", *tiny, "--dry-run", cwd=tmp_path)
    assert dry.returncode == 0, dry.stderr
    assert "9 runs: 0 done" in dry.stdout
    assert "compogen data fetch mpi3d-real" in dry.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["status", "report"])
def test_status_and_report_work_from_the_folder_alone_without_torch(copy, smoke, command):
    (copy / "results.csv").unlink()
    process = compogen(command, copy, python=WITHOUT_TORCH)
    assert process.returncode == 0, process.stderr
    if command == "status":
        assert "9 done" in process.stdout
    else:
        assert (copy / "results.csv").read_bytes() == (smoke.out / "results.csv").read_bytes()


def test_help_imports_nothing_heavy():
    code = "import sys; from compogen.cli import main\ntry: main()\nfinally: print(*sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True
    )
    assert "Usage: compogen" in process.stdout
    assert not {"torch", "numpy", "pandas", "scipy", "pydantic"} & set(
        process.stdout.splitlines()[-1].split()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "smoke", "--set", "train.stpes=5"], "did you mean 'steps'?"),
        (["run", "smoke", "--set", "evaluate.labels=[19000]"], "19,000 labels"),
        (["run", "smoke", "--out", "file/below"], "cannot write to the folder"),
        (["run", "nowhere.toml"], "does not exist"),
        (["report", "."], "holds no runs"),
        (["status", "file"], "is not a folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_before_any_work(tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    process = compogen(*arguments, cwd=tmp_path)
    (line,) = process.stderr.splitlines()
    assert (process.returncode, process.stdout) == (2, "")
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
