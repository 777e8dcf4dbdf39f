"""`export`."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen.api.runs import StoredModel, open_run
from compogen.arguments import Names, PathLike, check_device, check_whole
from compogen.data import FactorDataset
from compogen.encoder_options import layer_names
from compogen.errors import InputError, option
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.subsets import sample
from compogen.formats.atomic import atomic_writer
from compogen.formats.csv import write_csv
from compogen.representation import Messages
from compogen.sources.source import DEFAULT_MODE, choose_modes
from compogen.study.folders import make_folder


def export(
    run: PathLike,
    out: PathLike,
    *,
    layers: Names | None = None,
    max_items: int | None = None,
    data: Any = None,
    factors: PathLike | None = None,
    device: str | None = None,
    step: int | None = None,
    code: PathLike | None = None,
) -> list[Path]:
    """Write a run's codes, messages or features with their factors, and return the files.

    Each file has one row per item, in the same order: `MODE.npy` for each mode, `messages.csv` where the
    latent is a message, `factors.csv`, and `split.csv`. `score` reads them all back.

    Args:
        run: A run's folder.
        out: A new or empty folder.
        layers: Which of "pre", "latent" and "post". By default "latent".
        max_items: At most this many from each side of the split. The labelled items come first.
        data: The run's data, with `factors`, if it has moved.
        device: Where the model runs.
        step: An earlier step, whose weights the run kept.
        code: The file of the run's method, if that is not built in.
    """
    check_whole("max_items", max_items, 1, 10**9)
    check_device(device)
    folder = Path(out).expanduser()
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty: choose another {option('out')}, so that no file is lost or mixed in"
        )
    opened = open_run(run, data=data, factors=factors, step=step, code=code)
    split = _split_table(opened, max_items)
    items = split["item"].to_numpy()
    stream = FeatureStream(opened.load(device), opened.folder.run.model.name, any_item=items[0])
    modes = choose_modes(stream.widths, layer_names(layers) or (DEFAULT_MODE,), str(opened.folder.path))
    make_folder(folder)
    _check_space(folder, 4 * len(items) * sum(stream.widths[mode] for mode in modes))

    arrays = {mode: folder / f"{mode}.npy" for mode in modes}
    _write_arrays(stream, items, arrays)
    tables = {"factors.csv": _factor_table(opened.entry.data, items), "split.csv": split}
    if DEFAULT_MODE in arrays and isinstance(stream.first[DEFAULT_MODE], Messages):
        tables["messages.csv"] = pd.DataFrame(np.load(arrays[DEFAULT_MODE])).add_prefix("t")
    for name, table in tables.items():
        write_csv(table, folder / name)
    return [*arrays.values(), *(folder / name for name in tables)]


def _split_table(opened: StoredModel, max_items: int | None) -> pd.DataFrame:
    """The items in the data's order. Beyond train, they are the sample that `score` would take."""
    split, seed = opened.entry.split, opened.folder.run.seed
    train = split.train[:max_items]
    sides = [pd.DataFrame({"item": train, "split": "train", "order": np.arange(len(train))})]
    for side in ("validation", "test"):
        items = sample(np.sort(getattr(split, side)), max_items, seed, f"scores of {side}")
        sides.append(pd.DataFrame({"item": items, "split": side}))
    return pd.concat(sides).astype({"order": "Int64"}).sort_values("item")


def _factor_table(data: FactorDataset, items: np.ndarray) -> pd.DataFrame:
    """What the readouts predict: a class by its name, and any other factor by its number."""
    columns = {}
    for factor, targets in zip(data.factor_info, data.targets(items).T, strict=True):
        if factor.categorical:
            columns[factor.name] = np.array(factor.levels)[targets.astype(np.int64)]
        else:
            are_whole = (targets == np.rint(targets)).all() and np.abs(targets).max() < 2**53
            columns[factor.name] = targets.astype(np.int64) if are_whole else targets
    return pd.DataFrame(columns)


def _check_space(folder: Path, n_bytes: int) -> None:
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"the export needs {n_bytes / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} GB free: "
            f"lower {option('max_items')}, or choose fewer {option('layers')}"
        )


def _write_arrays(stream: FeatureStream, items: np.ndarray, paths: Mapping[str, Path]) -> None:
    """A chunk at a time, since one mode of a large data set outgrows memory."""
    with ExitStack() as stack:
        files = {mode: stack.enter_context(atomic_writer(path)) for mode, path in paths.items()}
        for _, modes in stream.chunks(items):
            for mode, file in files.items():
                rows = np.ascontiguousarray(modes[mode].values)
                if not file.tell():
                    header = np.lib.format.header_data_from_array_1_0(rows)
                    np.lib.format.write_array_header_1_0(
                        file, header | {"shape": (len(items), *rows.shape[1:])}
                    )
                file.write(rows.data)
