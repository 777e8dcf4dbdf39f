"""The guide's own files and command, made shorter by `--set` alone."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from compogen.errors import InputError
from compogen.models.outside import describe
from tests.helpers import compogen
from tests.models.helpers import check_bottleneck, make_run

ROOT = Path(__file__).resolve().parents[2]
GUIDE = (ROOT / "docs" / "guides" / "add-my-bottleneck.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.MULTILINE | re.DOTALL))
SHORTER = [
    "local.workers=1",
    "train.steps=20",
    "train.batch=8",
    "train.warmup_steps=0",
    "models.architecture={conv=[4,4,4,4],mlp=[8]}",
    'controls=["chance"]',
    "evaluate.labels=[50]",
    'evaluate.readouts=["linear"]',
    'evaluate.metrics=["topsim"]',
    "evaluate.max_items=50",
    "evaluate.metric_samples=50",
]


def test_both_bottlenecks_are_trained_scored_and_reported(tmp_path):
    shutil.copy(ROOT / "examples" / "fsq.py", tmp_path)
    for name, code in FILES.items():
        (tmp_path / name).write_text(code)
    (command,) = re.findall(r"^```sh\ncompogen (.*)$", GUIDE, re.MULTILINE)
    ended = compogen(*shlex.split(command), *(f"--set={setting}" for setting in SHORTER), cwd=tmp_path)

    assert ended.returncode == 0, ended.stderr
    results = pd.read_csv(tmp_path / "runs/mine/results.csv")
    modes = results.query("metric == 'r2' and status == 'ok'").groupby("model")["mode"].agg(set)
    assert modes["Sparse"] == modes["vae"] == {"pre", "latent", "post"}
    assert modes["FSQ"] == {"pre", "latent", "latent_onehot", "post"}
    assert set(results.query("metric == 'topsim'")["model"]) == {"FSQ"}
    page = (tmp_path / "runs/mine/report.html").read_text(encoding="utf-8")
    assert all(name in ended.stdout and name in page for name in ("Sparse", "FSQ"))
    (log,) = tmp_path.glob("runs/mine/runs/Sparse-*/log.jsonl")
    assert pd.read_json(log, lines=True)["l1"].gt(0).all()


def test_a_breach_is_refused_in_the_guides_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sparse.py").write_text(FILES["sparse.py"].replace("self.down(pre)", "self.down(pre - pre.mean(0))"))
    file, name, digest = describe("sparse.py:Sparse")
    with pytest.raises(InputError) as caught:
        check_bottleneck(make_run(name, digest=digest), file, channels=1)
    assert f"```text\n{caught.value}\n```" in GUIDE
