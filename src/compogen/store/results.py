"""The results table: one number a row, with the run that made it and the data and split that it rests on."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compogen.caveats import write_note
from compogen.formats.atomic import atomic_writer
from compogen.formats.csv import csv_text
from compogen.spec.data import Data
from compogen.spec.fields import digest_of
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.store.state import run_status

QUANTITY = ("mode", "readout", "n_labels", "subset", "factor", "metric")
"""The columns that say which of a run's numbers a row holds."""
COLUMNS = (
    "run",
    "model",
    "dataset",
    "split",
    "seed",
    "step",
    *QUANTITY,
    "value",
    "status",
    "note",
    "n_items",
)
BASIS = ("data_id", "split_id", "roles")
"""Rows may be compared only where these agree. Within them, `seed` and the counts fix the samples of items."""
IDS = ("kind", "settings_id", *BASIS)
SAMPLE_SIZES = ("evaluate.max_items", "evaluate.metric_samples")

_ANY_DATA = Data(name="", fingerprint="", split="")
_LONGEST_ROLES = 200
_STATES = {"pending": "not started", "training": "still training", "evaluating": "still being evaluated"}


class _Cells(NamedTuple):
    """The cells of a row that neither its run nor its value supplies."""

    step: int
    mode: str | None = None
    readout: str | None = None
    n_labels: int | None = None
    subset: str | None = None
    factor: str | None = None
    metric: str = "run"
    status: str = "ok"
    note: str = ""
    n_items: int | None = None


class RunId(str):
    """A cell of the `run` column. It keeps the run's folder, for figures that need more than its scores.

    A cell survives `query` and `concat`, as a table's `attrs` would not. In any file it is plain text.
    """

    folder: RunFolder

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def results_table(folders: Sequence[RunFolder]) -> pd.DataFrame:
    """All that these runs have finished, as users get it."""
    return _public_rows(full_table(folders, compact=False)).reset_index(drop=True)


def write_results(table: pd.DataFrame, path: Path) -> None:
    """Write a `full_table` as users get it. It goes in parts, since a large study has millions of rows."""
    with atomic_writer(path) as file:
        file.write(csv_text(table.iloc[:0]).encode())
        for start in range(0, len(table), 20_000):
            file.write(csv_text(_public_rows(table.iloc[start : start + 20_000]), header=False).encode())


def full_table(folders: Sequence[RunFolder], *, compact: bool = True) -> pd.DataFrame:
    """The results table with every run's state, as a report needs it. If `compact`, its columns are categorical.

    The state is a row with the metric `run`, whose status is `ok`, `unfinished`, `failed` or `damaged`.
    """
    # Runs have the same cells over and over, so each distinct set of cells is kept once, under a number.
    numbered: dict[_Cells, int] = defaultdict(itertools.count().__next__)
    numbers, values, factors = [], [], []
    for folder in folders:
        rows = [*_score_rows(folder), *_state_rows(folder)]
        numbers.append(np.array([numbered[cells] for cells, _ in rows]))
        values.append(np.array([value for _, value in rows], float))
        factors.append({row.factor: row.metric for row, _ in rows if row.metric in ("accuracy", "r2")})
    runs = _run_columns(folders, factors)
    cells = pd.DataFrame(list(numbered)).astype({"n_labels": "Int64", "n_items": "Int64"})
    owners = np.repeat(np.arange(len(folders)), list(map(len, numbers)))

    # A number that several folders hold, as their shared controls do, is given once.
    copies = runs.groupby(["run", "dataset", "settings_id", *BASIS, SAMPLE_SIZES[0]], dropna=False).ngroup()
    kept = pd.DataFrame(
        {"copy": copies.to_numpy()[owners], "cells": np.concatenate(numbers), "value": np.concatenate(values)}
    ).drop_duplicates()
    runs = runs.dropna(axis=1, how="all")
    if compact:
        runs, cells = (
            runs.astype(dict.fromkeys(runs.columns.drop("run"), "category")),
            cells.astype("category"),
        )
    parts = [runs.take(owners[kept.index]), cells.take(kept.cells), kept.value]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return table[[*COLUMNS, *(column for column in runs if column not in COLUMNS)]]


def _public_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Users get a run's state only where it failed."""
    rows = table[(table.metric != "run") | table.status.isin(["failed", "damaged"])]
    return rows.assign(status=rows.status.astype(str).replace("damaged", "failed"))


def _score_rows(folder: RunFolder) -> Iterator[tuple[_Cells, float | None]]:
    for step in folder.scored_steps():
        files = folder.score_files(step)
        # An untrained network is not meant to rebuild anything, so it never counts as collapsed.
        collapse = next((str(file.collapse) for file in files if file.collapse and folder.run.trains), "")
        for row in (row for file in files for row in file.rows):
            note = write_note([collapse, row.reason, *row.caveats])
            yield _Cells(step, *row[:6], row.status, note, row.n_items), row.value


def _state_rows(folder: RunFolder) -> list[tuple[_Cells, None]]:
    status, last = run_status(folder), folder.run.last_step
    states = [("damaged", fault) for fault in folder.damage()]
    if status.state == "failed":
        states.append(("failed", status.cause or "no cause was recorded"))
    elif status.state != "done" and (scored := max(folder.scored_steps(), default=last)) < last:
        states.append(("unfinished", f"scored at step {scored:,}, and not at its last, {last:,}"))
    elif status.state != "done":
        progress = f", at step {status.step:,} of {last:,}" if status.step else ""
        states.append(("unfinished", _STATES.get(status.state, status.state) + progress))
    return [(_Cells(last, status=state, note=note), None) for state, note in states or [("ok", "")]]


def _run_columns(folders: Sequence[RunFolder], factors: Sequence[Mapping[Any, str]]) -> pd.DataFrame:
    """One row for each run, from its folder and the score of each of its factors."""
    runs = [folder.run for folder in folders]
    # A run with no scores yet has the factors of the runs that were given the same data and roles.
    known = {
        (run.data.fingerprint, run.data.roles): own for run, own in zip(runs, factors, strict=True) if own
    }
    varying, rows = {*varying_settings(runs), *SAMPLE_SIZES, "train.steps"}, []
    for folder, run, own in zip(folders, runs, factors, strict=True):
        run_id, data, settings = RunId(run.id), run.data, run.settings()
        run_id.folder = folder
        if not run.evaluate.metrics:
            settings["evaluate.metric_samples"] = None
        rows.append(
            {
                "run": run_id,
                "model": run.model.name,
                "dataset": data.name,
                "split": data.split,
                "seed": run.seed,
            }
            # The prefix keeps `read_csv` from taking a digest for a number.
            | {
                "kind": run.kind,
                "settings_id": f"id-{_settings_digest(run)}",
                "data_id": f"id-{data.fingerprint}",
            }
            | {"split_id": f"id-{data.split_digest}" if data.split_digest else data.split}
            | {"roles": _roles_text(data, own or known.get((data.fingerprint, data.roles), {}))}
            | {key: value for key, value in settings.items() if key in varying or key.startswith("models.")}
        )
    table = pd.DataFrame(rows, dtype=object)
    return table.assign(**{name: _typed(column) for name, column in table.items() if name != "run"})


def _settings_digest(run: Run) -> str:
    """Equal for runs of one model, whatever their data, seed and samples. An outside model may bring new weights."""
    bare = run.replace(data=_ANY_DATA, evaluate=type(run.evaluate)())
    return bare.lineage if run.kind == "outside" else bare.group


def _roles_text(data: Data, factors: Mapping[Any, str]) -> str:
    """What was in fact classified and regressed, since two spellings of `categorical` may mean the same."""
    names = {
        "classified": [name for name, score in factors.items() if score == "accuracy" and name != "mean"],
        "regressed": [name for name, score in factors.items() if score == "r2" and name != "mean"],
        "circular": [f"{name.casefold()}={period:.12g}" for name, period in data.circular or ()],
        "group": [data.group.casefold()] if data.group else [],
        "combination": [name.casefold() for name in data.combination or ()],
    }
    text = (
        "; ".join(f"{role}: {', '.join(sorted(own))}" for role, own in names.items() if own) or "no readout"
    )
    return text if len(text) <= _LONGEST_ROLES else f"{text[: _LONGEST_ROLES - 20]}… id-{digest_of(text)}"


def _typed(setting: pd.Series) -> pd.Series:
    """Keep whole numbers whole where some runs lack the setting."""
    kinds = set(map(type, setting.dropna()))
    if kinds == {int} and setting.hasnans:
        return setting.astype("Int64")
    return setting.astype("float64") if kinds in ({float}, {int, float}) else setting.infer_objects()


def varying_settings(runs: Sequence[Run]) -> list[str]:
    """The dotted keys of the settings that tell these runs apart."""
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
    return sorted({key for (key, _), seen in values.items() if len(seen) > 1})
