"""Made-up runs, stored as real ones are. No model is trained, and no number here is a result."""

import hashlib
import itertools
import math
from functools import cache
from unittest import mock

import numpy as np

from compogen.report.results import by_split
from compogen.spec.data import Data
from compogen.spec.evaluation import INSPECTION, Evaluation
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training
from compogen.split import Split
from compogen.store.finding import find_runs
from compogen.store.results import full_table
from compogen.store.scores import Matrix, ScoreFile, ScoreRow
from compogen.store.state import Status, write_status
from tests.helpers import create_folder

FACTORS = {"shape": 3, "scale": 6, "orientation": 10, "x": 32, "y": 32}
DSPRITES = Data(name="dsprites", fingerprint="0123456789abcdef", split="random:0.1")
BETAS = (0, 0.1, 0.5, 1, 4, 8)
MESSAGE_SIZES = list(itertools.product((8, 10, 12), (128, 256, 512)))
PAPER = Evaluation(readouts=("linear", "gbt"))
LITTLE = Evaluation(labels=(500,), readouts=("linear",), subsets=("test",), metrics=())


def trained(name="vae", *, seed=0, data=DSPRITES, evaluate=LITTLE, steps=500_000, **options):
    model = ModelSpec(name=name, architecture="table1", options=options)
    return Run(data=data, model=model, seed=seed, train=Training(steps=steps), evaluate=evaluate)


def outside(name, *, seed=0, data=DSPRITES, evaluate=LITTLE, digest="abc123"):
    return Run(
        kind="outside", data=data, model=ModelSpec(name=name, digest=digest), seed=seed, evaluate=evaluate
    )


def control(name, *, seed=0, data=DSPRITES, evaluate=LITTLE):
    evaluate = evaluate.model_copy(update={"metrics": ()})
    return Run(kind="control", data=data, model=ModelSpec(name=name), seed=seed, evaluate=evaluate)


def paper_runs(data=DSPRITES, evaluate=PAPER, seeds=(0, 1, 2)):
    """Every experiment of the paper, on one data set."""
    half = data.model_copy(update={"split": "random:0.05"})
    for seed in seeds:
        shared = {"seed": seed, "evaluate": evaluate}
        for name, beta in itertools.product(("vae", "tcvae"), BETAS):
            yield trained(name, beta=beta, data=data, **shared)
        for length, vocabulary in MESSAGE_SIZES:
            yield trained("el", length=length, vocabulary=vocabulary, data=data, **shared)
        yield from (trained(name, data=data, **shared) for name in ("el-fix", "el-fix-det"))
        yield from (trained(name, beta=0, data=half, **shared) for name in ("vae", "tcvae"))
        yield trained("el", data=half, **shared)
        yield from (control(name, data=data, **shared) for name in ("chance", "oracle", "oracle-squared"))


def noise(*parts):
    """A number in -1 to 1 that depends on these parts alone."""
    return int.from_bytes(hashlib.blake2s(repr(parts).encode(), digest_size=4).digest()) / 2**31 - 1


def plausible(run, row):
    if row.readout is None:
        return 0.3 + 0.2 * noise(run.id, row.metric)
    level = {"pre": 0.8, "post": 0.85}.get(row.mode, 0.55) - 0.02 * run.model.options.get("beta", 0)
    level = {"chance": 0.1, "oracle": 0.9}.get(run.model.name, level)
    level += 0.03 * math.log(row.n_labels / 500) + 0.05 * (row.subset == "labelled")
    return level + 0.02 * noise(run.id, row.mode, row.readout, row.metric)


def store(out, runs, value=plausible, *, factors=FACTORS, collapsed=False, light=False):
    """Store these runs as finished, each number being `value(run, row)`. The first factor is classified.

    `light` leaves out the rows for single factors, the log and the samples.
    """
    # Made-up runs need not survive a power cut, and waiting for the disk would take most of the time.
    with mock.patch("os.fsync", lambda descriptor: None):
        return [_store(out, run, value, factors, collapsed, light) for run in runs]


def splits_in(folders):
    return by_split(full_table(folders))


def store_failed(out, run, cause="the loss became NaN at step 40"):
    folder = create_folder(out, run)
    write_status(folder, Status("failed", step=40, cause=cause))
    return folder


def make_up_study(out, n_runs):
    """A finished study with the paper's whole evaluation: its grid, and then more values of β, at three seeds."""
    more = (
        trained(name, beta=10 + beta, seed=seed, evaluate=PAPER)
        for beta in itertools.count()
        for name in ("vae", "tcvae")
        for seed in range(3)
    )
    store(out, itertools.islice(itertools.chain(paper_runs(), more), n_runs))
    return find_runs([out])


def _store(out, run, value, factors, collapsed, light):
    folder = create_folder(out, run)
    folder.write_split(
        Split("random:0.1", None, np.arange(3), np.arange(0), np.arange(3, 9)),
        _summary(tuple(factors.items())),
    )
    speaks = run.model.name.startswith("el")
    modes = ["pre", "latent", "post", *["latent_onehot"] * speaks] if run.model.architecture else ["latent"]
    for step in run.evaluated_steps:
        for fit in run.evaluate.fits():
            subsets = [subset for subset in run.evaluate.subsets if subset != "validation"]
            templates = [
                ScoreRow(mode, *fit, subset, "mean", "", None) for mode in modes for subset in subsets
            ]
            rows = [row for template in templates for row in _scores(run, template, value, factors, light)]
            folder.write_scores(step, fit.name, ScoreFile(rows))
        for metric in run.evaluate.metrics:
            applies = speaks == (metric == "topsim")
            folder.write_scores(
                step, metric, _metric(run, metric, value, factors, light) if applies else ScoreFile()
            )
        if run.model.architecture:
            folder.write_scores(step, INSPECTION, _inspection(collapsed))
            if not light:
                folder.write_samples(step, _samples(speaks, len(factors)))
    if run.kind == "trained" and not light:
        steps = np.linspace(0, run.last_step, 41)[1:].astype(int).tolist()
        losses = [(40 + 400 / index) * (1 + 0.2 * noise(run.id)) for index in range(1, 41)]
        rows = zip(steps, losses, strict=True)
        folder.log.rewrite(
            [{"step": step, "seconds": step / 50, "threads": 1, "loss": loss} for step, loss in rows]
        )
    return folder


def _scores(run, template, value, factors, light):
    classified, *regressed = factors
    names = {"accuracy": [classified], "r2": regressed}
    if not light:
        names |= {"r2_grid": regressed, "exact_match": []}
    for metric, members in names.items():
        mean = _valued(run, template._replace(metric=metric), value)
        yield from (mean._replace(factor=factor) for factor in members)
        yield mean


def _valued(run, row, value):
    number = value(run, row)
    return (
        row._replace(value=number)
        if number is not None
        else row._replace(status="undefined", reason="made so")
    )


def _metric(run, metric, value, factors, light):
    piece = ScoreFile()
    for subset in ("train", "test"):
        piece.rows.append(
            _valued(run, ScoreRow("latent", None, None, subset, "mean", metric, None, n_items=1000), value)
        )
        if metric != "topsim" and not light:
            values = [[abs(noise(run.id, metric, code, name)) ** 4 for name in factors] for code in range(10)]
            piece.matrices.append(Matrix(metric, "latent", subset, "importance", list(factors), values))
    return piece


def _inspection(collapsed):
    numbers = {"reconstruction": 500.0 if collapsed else 50.0, "reconstruction_mean_image": 500.0}
    rows = [ScoreRow(None, None, None, "test", None, metric, number) for metric, number in numbers.items()]
    note = "its codes are constant" if collapsed else ""
    return ScoreFile(
        [*rows, ScoreRow(None, None, None, "test", None, "collapsed", float(collapsed), reason=note)]
    )


@cache
def _samples(speaks, n_factors):
    images = np.zeros((4, 8, 8, 1), np.uint8)
    images[:, 2:5, 3:6] = 255
    samples = {"images": images, "reconstructions": images // 2, "factors": np.zeros((4, n_factors), int)}
    if speaks:
        return samples | {"messages": np.array([[7, 3, 0, 9]] * 4), "end_token": np.array(0)}
    return samples | {"traversals": np.stack([images, images])}


@cache
def _summary(factors):
    from compogen.data import dataset_from_arrays, describe_split, make_split

    names, sizes = zip(*factors, strict=True)
    grid = np.indices(sizes).reshape(len(sizes), -1).T
    data = dataset_from_arrays(grid, names=names, categorical=[names[0]])
    return describe_split(data, make_split(data, "random:0.1", 0))
