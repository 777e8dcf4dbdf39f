"""A tiny study, and the real command as a process that a test can watch and signal."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from compogen.store.finding import find_runs
from compogen.store.state import run_status

PATIENCE = 240
"""Seconds until a test gives up waiting. Only a test that fails takes that long."""

STEPS = 150
STUDY = f"""
seeds = [0]
controls = ["oracle"]

[data]
name = "bars.npz"
split = "random:0.5"

[train]
steps = {STEPS}
batch = 4
learning_rate = 5e-3
initialisation = "he"
device = "cpu"
checkpoint_seconds = 0.05

[evaluate]
labels = [40]
readouts = ["linear"]
subsets = ["test"]
metrics = ["mig"]

[[models]]
name = "vae"
architecture = {{ conv = [4, 4, 4, 4], mlp = [32] }}
latents = 4
beta = 0
"""
ENDLESS = ("train.steps=10_000_000", "train.checkpoint_seconds=3600", "controls=[]")
"""A run that is still training whenever a test gets round to it, and saves only when it is stopped."""


def write_data(path, brightness=255):
    """A bar of each length at each place."""
    factors = np.indices((3, 6, 6)).reshape(3, -1).T
    images = np.zeros((len(factors), 64, 64), np.uint8)
    for image, (length, x, y) in zip(images, factors, strict=True):
        image[8 * y : 8 * y + 12, 7 * x : 7 * x + 8 * (length + 1)] = brightness
    np.savez(path, images=images, factors=factors)


def write_study(directory, text=STUDY):
    directory.mkdir(parents=True, exist_ok=True)
    write_data(directory / "bars.npz")
    (directory / "study.toml").write_text(text)
    return directory


def wait_for(condition, what="a condition", pause=0.01):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(pause)
    return found


class Launch:
    """`compogen run study.toml --out out` in a directory. It leads a process group, as a shell's job does."""

    def __init__(self, directory, *settings, on="local", out="out", prefix=(), environment=None):
        self.out = directory / out
        options = ["--out", out, "--on", on, *(word for setting in settings for word in ("--set", setting))]
        self._output = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "compogen", "run", "study.toml", *options],
            cwd=directory,
            env=os.environ | {"OMP_NUM_THREADS": "1"} | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.processes():
            self.signal_all(signal.SIGKILL)
        self.process.wait()
        self._output.close()

    @property
    def output(self):
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def processes(self):
        """The living processes of its session."""
        listing = subprocess.run(
            ["ps", "-o", "pid=,stat=", "--sid", str(self.process.pid)], capture_output=True, text=True
        ).stdout
        return [int(pid) for pid, state in map(str.split, listing.splitlines()) if not state.startswith("Z")]

    def signal_all(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def until(self, condition, pause=0.01):
        """Wait for something that should come about while the command is at work."""

        def met():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, f"the command ended too soon:\n{self.output}"
            return found

        try:
            return wait_for(met, pause=pause)
        except AssertionError as error:
            error.add_note(self.output)
            raise

    def until_training(self, past=0, name="*"):
        """Wait until a run reports a step later than `past`. Return its folder."""

        def training():
            for path in self.out.glob(f"runs/{name}"):
                state = state_of(path)
                if state.get("state") == "training" and state["step"] > past and state["rate"]:
                    return path
            return None

        return self.until(training)

    def end(self, status):
        """Wait for the command, check that it left no process behind, and return what it printed."""
        self.process.wait(PATIENCE)
        assert self.process.returncode == status, self.output
        wait_for(lambda: not self.processes(), "its last process to end", pause=0.1)
        assert "Traceback" not in self.output, self.output
        return self.output


def run(directory, *settings, status=0, **options):
    with Launch(directory, *settings, **options) as launch:
        return launch.end(status)


def only_run(out):
    (path,) = out.glob("runs/*")
    return path


def state_of(path):
    try:
        return json.loads((path / "state.json").read_text())
    except FileNotFoundError:
        return {}


def saved_step(path):
    return max(
        (int(file.stem.partition("-")[2]) for file in path.glob("checkpoint-*.safetensors")), default=0
    )


def states(out):
    return sorted(run_status(folder).state for folder in find_runs([out]))


def products(out):
    """All that must not depend on how a study was carried out: results, weights, and the logs' losses."""
    found = {"results": (out / "results.csv").read_text().splitlines()}
    for folder in find_runs([out]):
        for weights in folder.path.glob("weights-*"):
            found[f"{folder.run.id}/{weights.name}"] = weights.read_bytes()
        found[f"{folder.run.id}/log"] = [(row["step"], row["loss"]) for row in folder.log.rows()]
    return found


def litter(out):
    return [path for path in Path(out).rglob("*") if path.name.endswith((".partial", ".lock"))]
