"""The results table: one number a row, rebuilt from the runs' pieces of evaluation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen.caveats import write_note
from compogen.errors import InputError
from compogen.formats.atomic import atomic_writer
from compogen.formats.csv import csv_lines, rows_of
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.store.state import run_status

RUN_COLUMNS = ("run", "model", "dataset", "split", "seed")
_OWN = ("mode", "readout", "n_labels", "subset", "factor", "metric", "value", "status", "note", "n_items")
COLUMNS = (*RUN_COLUMNS, "step", *_OWN)
_ALWAYS_SHOWN = ("evaluate.max_items", "evaluate.metric_samples", "models.supervised")
_MOST_REMEMBERED = 2000
_tabulated: dict[tuple[str, int | None], RunFolder] = {}


def results_table(folders: Sequence[RunFolder]) -> pd.DataFrame:
    """All that these runs have finished, with a column for each setting that varies among them."""
    _remember(folders)
    described = _described([folder.run for folder in folders])
    rows = list(_rows_of_each(folders))
    numbers = pd.DataFrame([row for of_run in rows for row in of_run], columns=["step", *_OWN])
    owners = np.repeat(np.arange(len(folders)), [len(of_run) for of_run in rows])
    table = pd.concat([described.iloc[owners].reset_index(drop=True), numbers], axis=1)
    types = {"seed": "int64", "step": "int64", "n_labels": "Int64", "n_items": "Int64", "value": "float64"}
    return table[[*COLUMNS, *described.columns[len(RUN_COLUMNS) :]]].astype(types).infer_objects()


def folders_behind(table: pd.DataFrame) -> list[RunFolder]:
    """The runs whose rows these are, if this process made the table."""
    sampled = table.get("evaluate.max_items", pd.Series(None, table.index, object))
    keys = zip(table.get("run", ()), (None if pd.isna(size) else int(size) for size in sampled), strict=False)
    found = [_tabulated.get(key) for key in dict.fromkeys(keys)]
    if not found or None in found:
        raise InputError(
            "this table is not one that `score` or `run` has just returned: name its folder instead"
        )
    return list(filter(None, found))


def _remember(folders: Sequence[RunFolder]) -> None:
    """Kept here and not in the table's `attrs`, which pandas drops on `concat` and writes into Parquet files."""
    for folder in folders:
        key = folder.run.id, folder.run.evaluate.max_items
        _tabulated.pop(key, None)
        _tabulated[key] = folder
    for key in list(_tabulated)[: -max(_MOST_REMEMBERED, len(folders))]:
        del _tabulated[key]


def _described(runs: Sequence[Run]) -> pd.DataFrame:
    """One row for each run: `RUN_COLUMNS`, and then the settings that vary."""
    keys = varying_settings(runs)
    described = pd.DataFrame(
        [
            (run.id, run.model.name, run.data.name, run.data.split, run.seed, *map(run.settings().get, keys))
            for run in runs
        ],
        columns=[*RUN_COLUMNS, *keys],
        dtype=object,
    )
    for key in keys:
        described[key] = _typed(described[key])
    return described


def _typed(setting: pd.Series) -> pd.Series:
    """Keep whole numbers whole where some runs lack the setting."""
    kinds = {type(value) for value in setting if value is not None}
    if kinds == {int}:
        return setting.astype("Int64")
    return setting.astype("float64") if kinds in ({float}, {int, float}) else setting


def varying_settings(runs: Sequence[Run]) -> list[str]:
    """The dotted keys of the settings that tell these runs apart, and of any sampling of items."""
    values: dict[tuple[str, str], set[Any]] = defaultdict(set)
    for run in runs:
        # A digest only adds something where one name stands for several contents.
        names = {
            "data.fingerprint": run.data.name,
            "data.split_digest": run.data.split,
            "models.digest": run.model.name,
        }
        for key, value in run.settings().items():
            values[key, names.get(key, "")].add(value)
    return sorted(
        {
            key
            for (key, _), seen in values.items()
            if len(seen) > 1 or (key in _ALWAYS_SHOWN and seen != {None})
        }
    )


def _rows_of_each(folders: Sequence[RunFolder]) -> Iterator[list[tuple[Any, ...]]]:
    """A number that several folders hold, as their shared controls do, is given once."""
    copies = Counter(folder.run.id for folder in folders)
    given: dict[tuple[Any, ...], set[tuple[Any, ...]]] = defaultdict(set)
    for folder in folders:
        run, rows = folder.run, list(_rows(folder))
        if copies[run.id] > 1:
            earlier = given[run.id, run.data.name, run.data.roles, run.evaluate.max_items]
            rows = [row for row in rows if row not in earlier]
            earlier.update(rows)
        yield rows


def _rows(folder: RunFolder) -> Iterator[tuple[Any, ...]]:
    for step in folder.scored_steps():
        pieces = folder.score_files(step)
        rows = [row for piece in pieces for row in piece.rows]
        collapse = next((piece.collapse for piece in pieces if piece.collapse), None)
        for row in rows:
            yield (step, *row[:8], write_note([str(collapse or ""), row.reason, *row.caveats]), row.n_items)
    status = run_status(folder)
    for cause in [status.cause] * (status.state == "failed") + folder.damage():
        yield (folder.run.last_step, None, None, None, None, None, "run", None, "failed", cause, None)


def write_results(folders: Sequence[RunFolder], path: Path) -> None:
    """Write `results_table(folders)` one run at a time, since a large study has millions of rows."""
    described, own = _described([folder.run for folder in folders]), len(RUN_COLUMNS)
    with atomic_writer(path) as file:
        file.write(csv_lines([[*COLUMNS, *described.columns[own:]]]).encode())
        for rows, cells in zip(_rows_of_each(folders), rows_of(described), strict=True):
            file.write(csv_lines((*cells[:own], *row, *cells[own:]) for row in rows).encode())
