"""Time whole commands, and take their peak memory, beside the limits that they are held to."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compogen.threads import cpu_name


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak resident memory of the command's largest process."""


class Line(NamedTuple):
    work: str
    measured: float
    limit: float
    unit: str
    note: str = ""


_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""
"""A small process in between, since a child's peak memory starts from its parent's."""


def cost_of(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    """Run `compogen` with these arguments."""
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", _METER, sys.executable, "-m", "compogen", *map(str, arguments)]
    process = subprocess.run(
        command, capture_output=True, text=True, env=inherited | dict(environment or {}), check=False
    )
    if process.returncode:
        raise SystemExit(f"compogen {arguments[0]} failed:\n{process.stderr}")
    return Cost(*map(float, process.stdout.split()))


def typical_seconds(*arguments: object) -> float:
    return statistics.median([cost_of(*arguments).seconds for _ in range(4)][1:])


def settings(*assignments: str) -> list[str]:
    return [word for assignment in assignments for word in ("--set", assignment)]


def growth(work: str, small: Cost, large: Cost) -> Iterator[Line]:
    seconds = f"{small.seconds:.1f} s to {large.seconds:.1f} s"
    gigabytes = f"{small.gigabytes:.2f} GB to {large.gigabytes:.2f} GB"
    yield Line(f"{work}: time", large.seconds / small.seconds, 10, "×", seconds)
    yield Line(f"{work}: memory", large.gigabytes / small.gigabytes, 10, "×", gigabytes)


def start_up(scratch: Path) -> Iterator[Line]:
    yield Line("`compogen --help`", typical_seconds("--help"), 0.5, " s")

    factors = np.indices((3, 20, 20)).reshape(3, -1).T
    np.savetxt(scratch / "factors.csv", factors, "%d", ",", header="shape,x,y", comments="")
    np.save(scratch / "features.npy", np.tanh(factors @ np.random.default_rng(0).normal(0, 0.1, (3, 32))))
    score = (
        "score",
        scratch / "features.npy",
        "--factors",
        scratch / "factors.csv",
        "--categorical",
        "shape",
    )
    seconds = typical_seconds(*score, "--labels", 100)
    yield Line("a second `compogen score`, 1,200 × 32", seconds, 3, " s")

    code = "import compogen; compogen.load_dataset('dsprites').images([0, 5, 9])"
    for use, limit in (("first", 20), ("later", 1)):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", code], env=os.environ | {"COMPOGEN_CACHE": str(scratch)}, check=True
        )
        yield Line(f"dSprites, {use} use, with Python's start", time.perf_counter() - start, limit, " s")


def more_items(scratch: Path) -> Iterator[Line]:
    study = ("run", "smoke", "--only", "el", *settings("controls=[]", 'evaluate.subsets=["test"]'))
    cost_of(*study, "--out", scratch)
    small, large = (
        cost_of(*study, *settings(f"evaluate.max_items={n}"), "--out", scratch) for n in (16_000, 160_000)
    )
    yield from growth("a run's evaluation, 16,000 to 160,000 test items", small, large)


def more_runs(scratch: Path) -> Iterator[Line]:
    from tests.report.helpers import make_up_study

    for count in (300, 3000):
        make_up_study(scratch / str(count), count)
    for command, limit in (("status", 5), ("report", 120)):
        small, large = (cost_of(command, scratch / str(count)) for count in (300, 3000))
        yield Line(f"`compogen {command}`, 3,000 runs", large.seconds, limit, " s")
        yield from growth(f"`compogen {command}`, 300 to 3,000 runs", small, large)


def mpi3d_size(scratch: Path) -> Iterator[Line]:
    from tests.data.helpers import write_made_up_mpi3d

    study = scratch / "study.toml"
    study.write_text(
        f'seeds = [0]\ncontrols = []\ndata.name = "{write_made_up_mpi3d(scratch / "made-up.h5").name}"\n'
        "train.steps = 5\nevaluate = { labels = [500], metrics = [] }\n"
        '[[models]]\nname = "el"\narchitecture = { conv = [16, 16, 32, 128], lstm = 64 }\n'
    )
    cost = cost_of("run", study, "--out", scratch / "out", environment={"COMPOGEN_CACHE": str(scratch)})
    work = "made-up data of MPI3D's shape: 5 steps, then 933,120 test items at 2,048 features a mode"
    yield Line(work, cost.gigabytes, 4, " GB", f"{cost.seconds:.0f} s")


def small_encoder(scratch: Path) -> Iterator[Line]:
    """Random features, about half as many as the labels, barely separate the classes: the probe's slowest case."""
    (scratch / "mine.py").write_text(
        "import torch\nfrom torch.nn import Conv2d, ReLU, Sequential\ntorch.manual_seed(0)\n"
        "encoder = Sequential(Conv2d(3, 8, 4, 4), ReLU(), Conv2d(8, 16, 4, 4), ReLU())\n"
    )
    nothing_cached = {"COMPOGEN_CACHE": str(scratch), "NUMBA_CACHE_DIR": str(scratch)}
    source = f"{scratch / 'mine.py'}:encoder"
    cost = cost_of("benchmark", source, "--out", scratch / "out", environment=nothing_cached)
    yield Line("`compogen benchmark` of two untrained convolutions, 256 features", cost.seconds, 60, " s")


CASES: dict[str, Callable[[Path], Iterator[Line]]] = {
    case.__name__: case for case in (start_up, more_items, more_runs, mpi3d_size, small_encoder)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.limits", description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES, help="a case; may repeat")
    chosen = parser.parse_args().only or CASES
    if sys.platform != "linux":
        raise SystemExit("These measurements read peak memory as Linux gives it.")
    print(f"{cpu_name()}; wall time\n\n| work | limit | measured | result | note |\n" + "|---" * 5 + "|")
    for name in chosen:
        with tempfile.TemporaryDirectory(prefix="compogen-") as scratch:
            for work, measured, limit, unit, note in CASES[name](Path(scratch)):
                verdict = "met" if measured <= limit else "NOT MET"
                print(f"| {work} | {limit:g}{unit} | {measured:.3g}{unit} | {verdict} | {note} |", flush=True)


if __name__ == "__main__":
    main()
