"""A small grid of factors, and representations of it that are plain arrays."""

import numpy as np

from compogen.data import Factor, FactorDataset, make_split
from compogen.monitor import Monitor
from compogen.representation import Messages, Representation, Vectors
from compogen.spec.data import Data
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.store.results import results_table
from compogen.tasks import task_for
from tests.helpers import create_folder


def grid(*factors):
    indices = np.indices([factor.size for factor in factors]).reshape(len(factors), -1).T
    return FactorDataset("grid", indices.copy(), factors)


SHAPE = Factor("shape", ("square", "ellipse", "heart"), categorical=True)
GRID = grid(SHAPE, Factor.ordered("x", 20), Factor.ordered("y", 25))


class Arrays(Representation):
    def __init__(self, tokens=None, **modes):
        self.modes = modes
        self.tokens = tokens or {}
        self.batches = []

    def encode(self, items):
        self.batches.append(items)
        return {
            mode: Messages(array[items], self.tokens[mode]) if mode in self.tokens else Vectors(array[items])
            for mode, array in self.modes.items()
        }


def noisy_features(data=GRID, width=12, noise=0.5):
    random = np.random.default_rng(0)
    standard = (data.factors - data.factors.mean(axis=0)) / np.maximum(data.factors.std(axis=0), 1)
    mixed = np.tanh(standard @ random.normal(size=(len(data.sizes), width)))
    return mixed + noise * random.normal(size=mixed.shape)


def evaluated(out, representation, data=GRID, spec="random:0.2", name="arrays", **settings):
    """The results table and the split."""
    split = make_split(data, spec, 0)
    run = Run(
        kind="outside",
        data=Data(name=data.name, fingerprint=data.fingerprint, split=split.spec),
        model=ModelSpec(name=name),
        seed=0,
        evaluate={"labels": [100], "readouts": ["linear"], "metrics": []} | settings,
    )
    folder = create_folder(out, run)
    task_for(run, data, split).evaluate(folder, 0, representation, Monitor())
    return results_table([folder]), split


def row_of(table, **wanted):
    for column, value in wanted.items():
        table = table[table[column] == value]
    assert len(table) == 1
    return table.iloc[0]
