"""Small data sets, and ways to read a results table."""

from functools import cache

import numpy as np

from compogen.data import dataset_from_arrays
from compogen.encoder_options import EncoderOptions
from compogen.sources.outside import open_source
from tests.helpers import arrays_of

N_ITEMS = 128
QUICK = {"split": "random:0.5", "labels": 40, "readouts": "linear"}
QUICK_FLAGS = ("--split", "random:0.5", "--labels", "40", "--readouts", "linear")


def factor_columns():
    tone, x, y = np.indices((2, 8, 8)).reshape(3, -1)
    return {"tone": np.array(["dark", "light"])[tone], "x": x, "y": y}


@cache
def grid():
    """The factors alone."""
    return dataset_from_arrays(factor_columns())


@cache
def squares(channels=1):
    """The same factors, each item a square of one of two tones on a 12×12 image."""
    images = np.zeros((N_ITEMS, 12, 12, channels), np.uint8)
    for image, (tone, x, y) in zip(images, grid().factors, strict=True):
        image[y : y + 5, x : x + 5] = np.array([255, 128, 64][:channels]) // (2 - tone)
    return dataset_from_arrays(factor_columns(), images)


def features(width=6, seed=0):
    """A noisy linear image of the factors, in eighths, which every type of float holds exactly."""
    random = np.random.default_rng(seed)
    mixed = grid().factors @ random.normal(size=(3, width)) / 3 + random.normal(size=(N_ITEMS, width)) / 4
    return (np.round(8 * mixed) / 8).astype(np.float32)


def opened(source, data=None, **options):
    return open_source(source, data or grid(), EncoderOptions(**options))


def encoded(source, data=None, items=range(N_ITEMS), **options):
    return arrays_of(opened(source, data, **options).representation, np.array(items))


def rows(table, **wanted):
    for column, cell in wanted.items():
        table = table[table[column] == cell]
    return table


def value(table, model, metric="r2", *, factor="mean", subset="test", **wanted):
    return rows(table, model=model, metric=metric, factor=factor, subset=subset, **wanted).value.item()


def numbers(table, model):
    """A model's values by what each is of, whichever run gave them."""
    keys = ["mode", "readout", "n_labels", "subset", "factor", "metric"]
    own = rows(table, model=model)
    assert len(own)
    return {tuple(map(str, key)): number for *key, number in own[[*keys, "value"]].itertuples(index=False)}
