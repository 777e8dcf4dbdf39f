"""A user's own Model: the guide, what it may see, exact resuming, and the trial before training."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from compogen import CompogenWarning, InputError
from compogen.models.outside import describe
from compogen.spec.model import ModelSpec
from compogen.store.folder import RunFolder
from compogen.study.grid import load_study
from compogen.train import check_method
from tests.helpers import compogen
from tests.train.runs import SPLIT, curve, make_folder, run, squares, weights

GUIDE = (Path(__file__).parents[2] / "docs" / "guides" / "train-my-method.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', GUIDE, re.MULTILINE | re.DOTALL))
SHORTER = [
    "seeds=[0]",
    "data.split=random:0.002",
    "train.steps=4",
    'controls=["untrained"]',
    "evaluate.labels=[30]",
    'evaluate.readouts=["probe"]',
    "evaluate.max_items=50",
]
METHOD = """
import random
import numpy as np
import torch
from torch import nn
import compogen

class Mine(compogen.Model):
    image_size = 8
    supervised = {supervised}

    def __init__(self, image_shape):
        super().__init__(image_shape)
        self.net, self.critic = nn.Linear(64, 3), nn.Linear(3, 1)
        self.register_buffer("average", torch.zeros(3))
        {init}

    def loss(self, images{factors}):
        z = self.net(images.flatten(1)) + torch.randn(3) + random.random() + np.random.rand()
        loss = (z - self.average).square().mean() + self.critic(z.detach()).square().mean() / (1 + self.step)
        {loss}
        return dict(loss=loss, size=z.norm())

    def represent(self, images):
        z = self.net(images.flatten(1))
        {represent}
        return dict(latent=z)

    def optimisers(self):
        return [torch.optim.AdamW(self.net.parameters()), torch.optim.SGD(self.critic.parameters(), 0.01, 0.9)]

    def after_step(self):
        self.average.lerp_(self.net.bias, 0.1)
"""


def folder_of(out, *, init="", loss="", represent="", supervised=False):
    out.mkdir(exist_ok=True)
    parts = {"init": init, "loss": loss, "represent": represent, "factors": ", factors" * supervised}
    (out / "mine.py").write_text(METHOD.format(supervised=supervised, **parts))
    file, name, digest = describe(f"{out}/mine.py:Mine")
    spec = ModelSpec(name=name, digest=digest, own_networks=True, supervised=supervised)
    return make_folder(out, spec, steps=11, batch=2, warmup_steps=3, clip=1), file


def test_the_guides_file_and_command_give_a_table_beside_the_baselines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code in FILES.items():
        Path(name).write_text(code)
    assert len(FILES["mine.py"].splitlines()) < 50
    assert [one.model.name for one in load_study("mine.toml").variants] == ["Mine", "framed", "contrastive"]
    (command,) = re.findall(r"^```sh\ncompogen (.*)$", GUIDE, re.MULTILINE)
    ended = compogen(*shlex.split(command), *(f"--set={setting}" for setting in SHORTER))
    assert ended.returncode == 0, ended.stderr
    for row in ("Mine +projection", "Mine-untrained", "framed β=0.3 +post", "contrastive +latent"):
        assert re.search(f"^{row} ", ended.stdout, re.MULTILINE)
    names = {}
    exec(re.findall(r"^```python\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)[-1], names)
    assert names["modes"]["projection"].shape == (8, 32)
    assert set(names["differences"].other_mode) == {"pre", "latent", "post"}


def test_it_resumes_exactly_with_its_own_optimisers_and_any_generator(tmp_path):
    (straight, file), (stopped, other) = (folder_of(tmp_path / name) for name in ("a", "b"))
    check_method(straight.run, squares(), SPLIT.train, file)
    run(straight, code_file=file)
    run(run(stopped, code_file=other, stop_after=4), code_file=other)
    assert (weights(stopped), curve(stopped)) == (weights(straight), curve(straight))


def test_a_generator_that_is_first_used_late_resumes_exactly(tmp_path):
    late = {
        "init": "self.rng = np.random.default_rng(0)",
        "loss": "loss = loss * (self.rng.random() if self.step > 5 else 1)",
    }
    (straight, file), (stopped, other) = (folder_of(tmp_path / name, **late) for name in ("a", "b"))
    run(straight, code_file=file)
    run(run(stopped, code_file=other, stop_after=8), code_file=other)
    assert weights(stopped) == weights(straight)


def test_state_that_a_checkpoint_cannot_hold_is_named_with_the_runs_scores(tmp_path):
    folder, file = folder_of(tmp_path, init="self.seen = []", loss="self.seen += [0] * (self.step > 5)")
    run(folder, code_file=file, stop_after=8)
    with pytest.warns(CompogenWarning, match="resumed without self.seen"):
        run(folder, code_file=file)
    assert [caveat.about for caveat in RunFolder(folder.path).caveats()] == ["training"]


def test_a_supervised_method_sees_the_train_items_factors_alone(tmp_path):
    note = f"print(*factors.flatten().tolist(), file=open({str(tmp_path / 'seen')!r}, 'a'))"
    folder, file = folder_of(tmp_path, loss=note, supervised=True)
    run(folder, code_file=file)
    seen = np.loadtxt(tmp_path / "seen", int).reshape(-1, 2)
    assert sorted(seen.tolist()) == sorted(squares().factors[SPLIT.train].tolist())


def test_every_table_shows_that_a_method_is_supervised(tmp_path):
    folder_of(tmp_path, supervised=True)
    settings = (f"--set={setting}" for setting in SHORTER)
    ended = compogen(
        "run", "baselines", "--add=mine.py:Mine", "--only=added", "--out=out", *settings, cwd=tmp_path
    )
    assert "Mine (supervised)" in ended.stdout, ended.stderr
    tables = [path.read_text(encoding="utf-8") for path in tmp_path.glob("out/tables/*.md")]
    assert tables
    assert not any(re.search(r"^\| Mine \|", table, re.MULTILINE) for table in tables)
    assert pd.read_csv(tmp_path / "out/results.csv").query("model == 'Mine'")["models.supervised"].all()


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"loss": "loss = loss / 0"}, "the loss must be finite"),
        ({"loss": "loss = loss.detach()"}, "has no gradient"),
        ({"loss": "loss = z"}, "a tensor of one number"),
        ({"represent": "z = z[:1]"}, "one row for each image"),
        ({"represent": "z = z + random.SystemRandom().random()"}, "two results for one input"),
        ({"represent": "z = z - z.mean(0)"}, "depend on the rest of its batch"),
        ({"init": "self.register_buffer('c', torch.eye(2).to_sparse())"}, "cannot be saved"),
        (
            {"init": "self.seen = []", "loss": "self.seen.append(1); loss = loss * len(self.seen)"},
            "self.seen cannot be saved",
        ),
    ],
)
def test_the_trial_names_the_file_and_the_rule(tmp_path, change, rule):
    folder, file = folder_of(tmp_path, **change)
    with pytest.raises(InputError, match=rf"mine\.py: Mine .*{rule}"):
        check_method(folder.run, squares(), SPLIT.train, file)


def test_a_breach_is_status_2_before_anything_is_written(tmp_path):
    folder_of(tmp_path, loss="loss = loss * torch.nan")
    ended = compogen("run", "baselines", "--add=mine.py:Mine", "--only=added", "--out=out", cwd=tmp_path)
    assert (ended.returncode, "must be finite" in ended.stderr, (tmp_path / "out").exists()) == (
        2,
        True,
        False,
    )
