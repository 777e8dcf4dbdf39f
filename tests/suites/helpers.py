"""A tiny suite of bars, and made-up results."""

import json

import pytest

from compogen import load_dataset
from compogen.suites.result import Result, write_result
from compogen.suites.standings import examiner
from compogen.suites.suite import load_suite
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


def made_up(folder, model, scores, *, track="frozen", suite=None):
    """A result with these scores, one a seed: in every task, or in each its own."""
    suite = suite or load_suite("compogen-1")
    by_task = scores if isinstance(scores, dict) else {task.name: scores for task in suite.tasks}
    found = {
        task.name: {
            "version": task.version,
            "digest": task.digest,
            "seeds": [
                {
                    "seed": seed,
                    "score": score,
                    "mode": "m",
                    "factors": dict.fromkeys(examiner(task).data.factor_names, score),
                    "run": "r",
                    "core_seconds": 10,
                }
                for seed, score in zip(task.seeds, by_task[task.name], strict=False)
            ],
        }
        for task in suite.tasks
        if task.name in by_task
    }
    facts = {"command": "made up", "settings": {}, "versions": {"compogen": "0.1.0"}, "machines": ["none"]}
    path = folder / f"{len(list(folder.glob('*.json')))}.json"
    write_result(Result(suite=suite.name, model=model, track=track, tasks=found, **facts), path)
    return path
