"""`leaderboard` with many entries, through the real command."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Case, Row
from compogen.suites.evidence import examiner
from compogen.suites.result import Result, SeedResult, TaskResult, write_result
from compogen.suites.suite import DEFAULT_SUITE, Suite, Task, load_suite
from compogen.tasks.rotation import pack

ENTRIES = 200
LIMIT_SECONDS = 5.0


def _seed_result(task: Task, seed: int, skill: float, random: np.random.Generator) -> SeedResult:
    key = examiner(task).key(seed)
    assert key is not None
    truth = np.tile(key.truth, 2)
    predictions = np.where(random.random(truth.shape) < skill, truth, random.integers(8, size=truth.shape))
    score, seen = (float(right.mean()) for right in key.kind.marks(key.items, predictions))
    return SeedResult(
        seed=seed, score=score, seen=seen, predictions=pack(predictions), mode="m", run="r", core_seconds=0
    )


def _result(suite: Suite, number: int) -> Result:
    random = np.random.default_rng(number)
    tasks = {
        task.name: TaskResult(
            version=task.version,
            digest=task.digest,
            seeds=tuple(_seed_result(task, seed, number / ENTRIES, random) for seed in task.seeds),
        )
        for task in suite.tasks
    }
    return Result(
        suite=suite.name,
        model=f"model {number}",
        track="frozen",
        command=f"compogen benchmark hf:some/model-{number}",
        settings={"models.digest": str(number)},
        versions={},
        machines=(),
        tasks=tasks,
    )


def _cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "compogen", "leaderboard", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def many_entries(bench: Bench) -> Iterator[Row]:
    suite = load_suite(DEFAULT_SUITE)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.json") for number in range(ENTRIES)]
        for number, path in enumerate(paths):
            write_result(_result(suite, number), path)
        for work, options in {"printed": (), "with its page": ("--out", Path(folder, "board"))}.items():
            seconds = float(np.median([_cpu_seconds(*paths, *options) for _ in range(3)]))
            yield Row(
                f"`leaderboard` with {ENTRIES} more entries, {work}",
                f"a limit of {LIMIT_SECONDS:g} s",
                1,
                seconds,
                LIMIT_SECONDS,
                "CPU time of the whole command, which marks every prediction",
            )


CASES: dict[str, Case] = {"many-entries": many_entries}
