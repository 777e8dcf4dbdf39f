"""Tiny runs on made-up images, for the tests here and for the processes that they kill."""

import os
import signal
from functools import cache
from itertools import count

import numpy as np

from compogen.data import dataset_from_arrays
from compogen.errors import Stopped
from compogen.spec.data import Data
from compogen.spec.evaluation import Evaluation
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training
from compogen.split import Split
from compogen.train import train
from tests.helpers import create_folder

MODELS = ["vae", "tcvae", "el", "el-fix", "el-fix-det"]
WIDTHS = {"conv": [4, 4, 4, 2], "mlp": [16], "lstm": 8}
ANNEALED = ModelSpec(
    name="el",
    architecture=WIDTHS,
    options={"length": 3, "vocabulary": 5, "anneal_from": 8, "anneal_steps": 9},
)
_ORDER = np.random.default_rng(0).permutation(36)
SPLIT = Split("random:0.6", None, train=_ORDER[:22], validation=_ORDER[:0], test=np.sort(_ORDER[22:]))


@cache
def squares(side=64, channels=1):
    """A bright square at each of 6×6 places."""
    places = np.indices((6, 6)).reshape(2, -1).T
    images = np.zeros((36, side, side, channels), np.uint8)
    unit = side // 8
    for image, (x, y) in zip(images, places, strict=True):
        image[y * unit : (y + 3) * unit, x * unit : (x + 3) * unit] = [255, 128, 64][:channels]
    return dataset_from_arrays(places, images, names=["x", "y"])


def make_folder(out, model="vae", *, data=None, seed=0, keep=(), kind="trained", **settings):
    data = data or squares()
    if isinstance(model, str):
        options = {"length": 3, "vocabulary": 5} if model.startswith("el") else {"beta": 0.5, "latents": 3}
        model = ModelSpec(name=model, architecture=WIDTHS, options=options)
    run = Run(
        kind=kind,
        data=Data(name=data.name, fingerprint=data.fingerprint, split="made-up"),
        model=model,
        seed=seed,
        train=Training(**{"steps": 12, "batch": 4, "learning_rate": 1e-3, "device": "cpu"} | settings),
        evaluate=Evaluation(steps=keep),
    )
    folder = create_folder(out, run)
    folder.write_split(SPLIT, {})
    return folder


def run(folder, *, data=None, stop_after=None, threads=1, **options):
    """Train to the end, or for `stop_after` more steps."""
    asked = count(1)
    try:
        train(
            folder,
            data or squares(),
            SPLIT.train,
            threads=threads,
            should_stop=lambda: next(asked) == stop_after,
            **options,
        )
    except Stopped:
        assert stop_after is not None
    else:
        assert stop_after is None
    return folder


def kill_at_each_sync(out, settings):
    """Train `out/0` undisturbed; then `out/1`, `out/2`, ..., each in a fork that dies at that sync of a file.

    A file is synced once it is written, and again once it has its name.
    """
    run(make_folder(out / "0", **settings))
    for fatal_sync in count(1):
        folder = make_folder(out / str(fatal_sync), **settings)
        if (child := os.fork()) == 0:
            _die_at_sync(fatal_sync)
            run(folder)
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            return


def _die_at_sync(fatal_sync):
    sync, syncs = os.fsync, count(1)
    os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(syncs) == fatal_sync else sync(file)


def weights(folder, step=None):
    return folder.weights_path(step or folder.run.last_step).read_bytes()


def curve(folder):
    """The log, less its times."""
    return [{name: value for name, value in row.items() if name != "seconds"} for row in folder.log.rows()]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content)
