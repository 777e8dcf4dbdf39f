"""A benchmark reuses only what is known to be the same, and commands that share a folder lose nothing."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import compogen
from compogen import InputError
from compogen.suites.result import read_result
from tests.helpers import compogen as command
from tests.suites.helpers import MINE, SHORT, scores_in, write_suite

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")

ENCODER = """
from torch import nn

from neighbour import pool


class Encoder(nn.Module):
    def forward(self, images):
        return pool(images)


encoder = Encoder()
"""
BLIND = "def pool(images):\n    return images[:, 0, :1, 0] * 0\n"
SEEING = "def pool(images):\n    return images.reshape(-1, 8, 8, 8, 8).mean(dim=(2, 4))\n"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(tmp_path)


def start(*arguments):
    line = [sys.executable, "-m", "compogen", "benchmark", "--suite", "bars.toml", *arguments]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def save_features(path, *, informative):
    factors = compogen.load_dataset("bars.npz").factors
    Path(path).parent.mkdir(exist_ok=True)
    np.save(path, factors + 0.5 if informative else np.random.default_rng(0).normal(size=factors.shape))


def test_an_encoder_is_scored_anew_once_a_module_that_it_imports_has_changed(suite, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "enc.py").write_text(ENCODER)
    scores = []
    for pooling in (BLIND, SEEING):
        (project / "neighbour.py").write_text(pooling)
        table = compogen.benchmark("project/enc.py:encoder", suite=suite, tasks="near", out="out")
        scores.append(table.score.item())
    assert scores[0] == 0
    assert scores[1] > 0.5


def test_a_model_is_trained_anew_once_the_weights_that_it_loads_have_changed(suite):
    loading = '        self.encode.weight.data = torch.from_numpy(numpy.load("start.npy"))\n\n    def loss'
    Path("loads.py").write_text("import numpy\n" + MINE.replace("\n    def loss", loading))
    arguments = ("benchmark", "loads.py:Mine", "--suite", "bars.toml", "--tasks", "near", *SHORT)
    np.save("start.npy", np.random.default_rng(0).normal(size=(8, 256)).astype(np.float32))
    assert command(*arguments).returncode == 0
    assert "2 runs: 2 done" in command(*arguments, "--dry-run").stdout
    np.save("start.npy", np.random.default_rng(1).normal(size=(8, 256)).astype(np.float32))
    assert "2 runs: 0 done" in command(*arguments, "--dry-run").stdout


def test_two_files_of_one_name_at_once_each_get_their_own_answer(suite):
    save_features("good/enc.npy", informative=True)
    save_features("bad/enc.npy", informative=False)
    printed = [one.communicate()[0] for one in [start("good/enc.npy"), start("bad/enc.npy")]]
    good, bad = (float(text.split("enc scores ")[1].split()[0]) for text in printed)
    assert bad < 0.2 < 0.7 < good


def test_two_commands_with_other_tasks_on_one_folder_lose_neither(suite):
    save_features("enc.npy", informative=True)
    for process in [start("enc.npy", "--tasks", task, "--out", "out") for task in ("near", "far")]:
        assert process.wait() == 0, process.communicate()[1]
    assert {task for task, _ in scores_in(Path("out"))} == {"near", "far"}


def test_a_studys_folder_is_refused(suite, smoke_run):
    before = (smoke_run.out / "results.csv").read_bytes()
    with pytest.raises(InputError, match="belongs to a study"):
        compogen.benchmark("chance", suite=suite, out=smoke_run.out)
    assert (smoke_run.out / "results.csv").read_bytes() == before


def test_a_name_too_long_for_a_leaderboard_is_refused_before_any_work(suite, tmp_path):
    save_features("enc.npy", informative=True)
    with pytest.raises(InputError, match="has 150 characters"):
        compogen.benchmark("enc.npy", suite=suite, name="n" * 150)
    assert not (tmp_path / "runs").exists()


def test_a_result_with_an_integer_of_5000_digits_is_refused(tmp_path):
    (path := tmp_path / "result.json").write_text(
        json.dumps({"suite": "s", "format": 0}).replace("0", "9" * 5000)
    )
    with pytest.raises(InputError, match="is damaged"):
        read_result(path)
