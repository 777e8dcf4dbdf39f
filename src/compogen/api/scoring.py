"""Score one source, for `compogen.score` and for the command."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.api.display import displaying_in_notebook
from compogen.api.entries import entries_for
from compogen.api.out_folder import refuse_study_folder
from compogen.api.reporting import report_fresh, warn_of_caveats
from compogen.api.request import Request
from compogen.arguments import Names, PathLike
from compogen.encoder_options import takes_encoder_options
from compogen.errors import InputError, option
from compogen.evaluate.predictions import PREDICTION_COLUMNS, Predictions
from compogen.formats.atomic import atomic_writer
from compogen.formats.csv import csv_text
from compogen.store.folder import RunFolder
from compogen.store.results import results_table
from compogen.study.work import complete_here

_SPLIT_COUNTS = ("n_train", "n_validation", "n_test", "n_test_with_copy_in_train")


@takes_encoder_options
def score(
    source: Any,
    data: Any = None,
    *,
    factors: Any = None,
    categorical: Names | None = None,
    regressed: Names | None = None,
    circular: Names | Mapping[str, float] | None = None,
    group: str | None = None,
    nuisance: Names | None = None,
    combination: Names | None = None,
    split: Any = None,
    labels: int | Iterable[int] | None = None,
    readouts: Names | None = None,
    metrics: Names | None = None,
    subsets: Names | None = None,
    controls: Names | None = None,
    max_items: int | None = None,
    max_codes: int | None = None,
    seed: int | None = None,
    repeats: int = 1,
    step: int | None = None,
    code: PathLike | None = None,
    name: str | None = None,
    out: PathLike | None = None,
    predictions: PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit readouts on a few labelled items, and score them on combinations of factors that they never saw.

    Returns the results table, one number a row. Its `attrs["splits"]` describes each seed's split. A run
    folder's own settings take the place of the defaults below.

    Args:
        source: An array or tensor with one row per item, or a dict of them; a module or function that takes
            float32 N×C×H×W in 0 to 1, or a list of other items; an array file; a run folder; "file.py:object",
            "hf:NAME" or "timm:NAME"; or a control's name.
        data: What `load_dataset` takes or returns, with its `factors`, `categorical`, `regressed`, `circular`,
            `group`, `nuisance` and `combination`. By default "dsprites".
        split: What `make_split` takes or returns. By default "random:0.1".
        labels: How many labelled items the readouts get. By default 100, 500 and 1,000.
        readouts: Of "probe", "linear" and "gbt". By default "probe".
        metrics: Such as "mig" or "topsim". By default none for features, and all that apply for messages.
        subsets: Which of "labelled", "train", "validation" and "test" to score. By default all.
        controls: Those that are scored beside it, or "none". By default "chance", and "pixels" for images.
        max_items: Score a seeded sample of this size from each subset.
        max_codes: The widest code that DCI, SAP and InfoMEC take on. By default 256.
        seed: Fixes the split and the labelled items. By default 0.
        repeats: Score at this many seeds, from `seed` upwards.
        step: How far a model of your own has trained, for a curve in the report; or an earlier step of a run.
        code: The file of a run's method, if that is not built in.
        name: What the `model` column shows. One name at several seeds is one row of a report.
        out: A folder for results.csv and report.html, which `compogen report` can combine with others.
        predictions: A .csv file for the rows that `predict` gives.

    Raises:
        InputError: The input cannot be used. The message says why.

    >>> import numpy as np
    >>> grid = np.indices((20, 20)).reshape(2, -1).T
    >>> table = score(grid @ [[1, 2], [3, 4]], grid, labels=40, readouts="linear")
    >>> best = table.query("subset == 'test' and factor == 'mean' and metric == 'r2'").nlargest(1, "value")
    >>> best.model.item(), round(best.value.item(), 6)
    ('features', 1.0)
    """
    keywords = {name: value for name, value in locals().items() if name != "options"}
    with displaying_in_notebook():
        return table_of(score_entries(Request.of(**keywords, **options)))


def score_entries(request: Request, keep: Predictions | None = None) -> list[RunFolder]:
    """The source's folders, one for each seed, and then the controls'. Without `out` they are in memory."""
    out = None if request.out is None else Path(request.out).expanduser()
    if out is not None:
        refuse_study_folder(out)
    own, controls = entries_for(request)
    if (keep or request.predictions) and not own[0].run.evaluate.readouts:
        raise InputError(f"predictions need a readout: name one in {option('readouts')}")
    predicted = {entry.run.id for entry in (own if request.controls is None else own + controls)}
    with _also_written_to(request.predictions, keep) as take:
        folders = list(
            complete_here(own + controls, out, lambda entry: take if entry.run.id in predicted else None)
        )
    warn_of_caveats(folders)
    if out is not None:
        report_fresh(folders, out, of_study=False)
    return folders


@contextlib.contextmanager
def _also_written_to(path: PathLike | None, keep: Predictions | None) -> Iterator[Predictions | None]:
    if path is None:
        yield keep
        return

    def write(chunk: pd.DataFrame) -> None:
        file.write(csv_text(chunk, header=False).encode())
        if keep:
            keep(chunk)

    with atomic_writer(Path(path).expanduser()) as file:
        file.write(csv_text(pd.DataFrame(columns=PREDICTION_COLUMNS)).encode())
        yield write


def table_of(folders: Sequence[RunFolder]) -> pd.DataFrame:
    table = results_table(folders)
    table.attrs["splits"] = {folder.run.seed: _split_facts(folder) for folder in folders}
    return table


def _split_facts(folder: RunFolder) -> dict[str, Any]:
    summary = folder.split_summary() or {}
    lacking = {f["name"]: f["missing_in_train"] for f in summary["factors"] if f["missing_in_train"]}
    return {key: summary[key] for key in _SPLIT_COUNTS} | {"missing_in_train": lacking}
