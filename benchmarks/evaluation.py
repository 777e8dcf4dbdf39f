"""Scoring a trained model, and the first run's compiling."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import compogen
from benchmarks.harness import Bench, Case, Row, Work
from benchmarks.training import table1
from compogen import kernels
from compogen.sources.trained import ModelRepresentation

PUBLISHED_EL = Path(__file__).parents[1] / "results" / "claims" / "runs" / "el-40ba57a786a5"
AGAINST = "plain PyTorch layers"
LONGEST_WAIT = 10.0
FIRST_STEP = """
import sys, time, torch
from compogen.study.grid import load_study
from compogen.study.plan import plan_study
from compogen.train.trainer import TrainSet
entry = plan_study(load_study("demo", only=["el"])).entries[0]
trainer = TrainSet(entry.run, entry.data, entry.split.train, None, limit=64).trainer(torch.device("cpu"))
start = time.perf_counter()
trainer.step(), trainer.step()
print(time.perf_counter() - start)
"""


def plainly(work: Work) -> None:
    with kernels.disabled():
        work()


def published(bench: Bench) -> Iterator[Row]:
    tables = []

    def score(**options: int) -> None:
        tables.append(
            compogen.score(PUBLISHED_EL, readouts="linear", metrics="none", controls="none", **options)
        )

    score(max_items=100)
    seconds = bench.interleave({"ours": score, "plain": partial(plainly, score)}, rounds=1, warm_up=0)
    ours, plain = (table.query("subset == 'test' and readout == 'linear'").value for table in tables[1:])
    note = f"the test scores differ by at most {(ours - plain).abs().max():.1g}"
    yield Row("scoring the published EL run", AGAINST, 3, seconds["ours"], seconds["plain"], note)


def encoding(bench: Bench) -> Iterator[Row]:
    data = compogen.load_dataset("dsprites")
    for name in ("vae", "el"):
        encode = partial(ModelRepresentation(table1(name), data, torch.device("cpu")).encode, np.arange(512))
        seconds = bench.interleave({"ours": encode, "plain": partial(plainly, encode)})
        yield Row(f"encoding 512 items, {name}, table1", AGAINST, 3, seconds["ours"], seconds["plain"])


def compiling(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, later = (
            float(subprocess.check_output([sys.executable, "-c", FIRST_STEP], env=variables))
            for _ in range(2)
        )
    yield Row(
        "compiling for the first step of `demo`", "the longest wait allowed", 1, first - later, LONGEST_WAIT
    )


CASES: dict[str, Case] = {"published": published, "encoding": encoding, "compiling": compiling}
