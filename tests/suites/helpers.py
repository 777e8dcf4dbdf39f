"""A tiny suite of bars, and made-up results."""

import json

import numpy as np
import pytest

from compogen import load_dataset
from compogen.suites.evidence import examiner
from compogen.suites.result import Result, write_result
from compogen.suites.suite import load_suite
from compogen.tasks.rotation import pack
from tests.helpers import compogen
from tests.launch.helpers import write_data

TASK = """
[[tasks]]
name = "{name}"
data = {{ name = "bars.npz", split = "{split}" }}
fingerprint = "{fingerprint}"
seeds = [0, 1]
labels = 40
test_items = 30
"""
MINE = """
import torch
from torch import nn

import compogen


class Mine(compogen.Model):
    image_size = 16

    def __init__(self, image_shape, *, width=8):
        super().__init__(image_shape)
        self.encode, self.decode = nn.Linear(256, width), nn.Linear(width, 256)

    def loss(self, images):
        return (self.decode(self.encode(images.flatten(1))) - images.flatten(1)).square().mean()

    def represent(self, images):
        return {"blank": images.flatten(1)[:, -1:], "code": self.encode(images.flatten(1))}


def encoder():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 2, 16, stride=16), nn.Flatten())
"""
SHORT = ("--set", "train.steps=5", "--set", "train.batch=4", "--set", "train.threads=1")


def write_suite(folder):
    write_data(folder / "bars.npz")
    fingerprint = load_dataset(folder / "bars.npz").fingerprint
    splits = {"near": "random:0.5", "far": "composition:0.5"}
    tasks = [TASK.format(name=name, split=split, fingerprint=fingerprint) for name, split in splits.items()]
    (folder / "bars.toml").write_text("".join(tasks))
    (folder / "mine.py").write_text(MINE)
    return folder / "bars.toml"


def scores_in(out):
    tasks = json.loads((out / "result.json").read_text())["tasks"]
    return {(task, one["seed"]): one["score"] for task, found in tasks.items() for one in found["seeds"]}


def assert_same_as_local(folder, entrant, engine, *options, **how):
    write_suite(folder)
    command = [
        "benchmark",
        entrant,
        "--suite",
        "bars.toml",
        "--tasks",
        "far",
        *SHORT * entrant.endswith("Mine"),
    ]
    for process in (
        compogen(*command, "--out", "here", cwd=folder),
        compogen(*command, "--out", "there", "--on", engine, *options, cwd=folder, **how),
    ):
        assert process.returncode == 0, process.stderr
    assert len(scores_in(folder / "here")) == 2
    assert scores_in(folder / "there") == pytest.approx(scores_in(folder / "here"), abs=1e-4)


SETTINGS = {
    "frozen": {"models.digest": "0"},
    "trained": {"train.steps": 6000, "train.batch": 32},
    "supervised": {"train.steps": 6000, "train.batch": 32, "models.supervised": True},
    "unlimited": {"train.steps": 6001, "train.batch": 32},
    "control": {},
}


def made_up(folder, model, scores, *, track="frozen", suite="compogen-1", **facts):
    """A result with these scores, one a seed: in every task, or in each its own.

    In a task with targets a score is a pair: how often `score` and `seen` are right. A wrong answer has the next
    class of the second target.
    """
    suite = load_suite(suite)
    by_task = scores if isinstance(scores, dict) else {task.name: scores for task in suite.tasks}
    found = {
        task.name: {
            "version": task.version,
            "digest": task.digest,
            "seeds": [
                {"seed": seed, "mode": "m", "run": "r", "core_seconds": 10, **_evidence(task, seed, score)}
                for seed, score in zip(task.seeds, by_task[task.name], strict=False)
            ],
        }
        for task in suite.tasks
        if task.name in by_task
    }
    facts = {"command": "made up", "settings": SETTINGS[track], "machines": ["none"]} | facts
    result = Result(
        suite=suite.name, model=model, track=track, tasks=found, versions={"compogen": "0.1.0"}, **facts
    )
    write_result(result, path := folder / f"{len(list(folder.glob('*.json')))}.json")
    return path


def _evidence(task, seed, score):
    data, key = examiner(task).data, examiner(task).key(seed)
    if key is None:
        return {"score": score, "factors": dict.fromkeys(data.factor_names, score)}
    pairs = np.minimum(np.arange(len(key.items)), key.kind.twin_rows(key.items))
    draws = np.random.default_rng([seed, round(1e6 * score[0])]).random(len(pairs))[pairs]
    wrong = (key.truth + np.array([0, 1])) % data.column(task.targets[1]).factor.size
    predictions = np.hstack([np.where((draws < share)[:, None], key.truth, wrong) for share in score])
    score, seen = (round((draws < share).mean(), 5) for share in score)
    return {"score": score, "seen": seen, "predictions": pack(predictions)}


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    return path
