"""`score`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.api.entries import entries_for
from compogen.api.folders import refuse_study_folder, with_earlier_scores
from compogen.api.request import Names, PathLike, Request
from compogen.data import progress
from compogen.paper import additions_for
from compogen.report import write_report
from compogen.store.folder import RunFolder
from compogen.store.results import results_table
from compogen.study.pipeline import complete_here

_SPLIT_COUNTS = ("n_train", "n_validation", "n_test", "n_test_with_copy_in_train")


def score(
    source: Any,
    data: Any = None,
    *,
    factors: Any = None,
    categorical: Names | None = None,
    split: PathLike | None = None,
    labels: int | Iterable[int] | None = None,
    readouts: Names | None = None,
    metrics: Names | None = None,
    subsets: Names | None = None,
    max_items: int | None = None,
    max_codes: int | None = None,
    seed: int | None = None,
    repeats: int = 1,
    tokens: bool = False,
    end_token: int | None = 0,
    layers: int | Names | None = None,
    pooling: str | None = None,
    input_size: int | None = None,
    device: str | None = None,
    step: int | None = None,
    bottleneck: PathLike | None = None,
    name: str | None = None,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Fit readouts on a few labelled items, and score them on combinations of factors that they never saw.

    Returns the results table, one number a row, with the chance control and, where there are images, raw
    pixels. Its `attrs["splits"]` describes each seed's split. A run folder's own settings take the place of the
    defaults below. docs/scoring.md has the details.

    Args:
        source: An array or tensor with one row per item, or a dict of them; a module or function that takes
            float32 N×C×H×W in 0 to 1; an array file; a run folder; "file.py:object", "hf:NAME" or "timm:NAME";
            or "oracle", "oracle-squared" or "pixels".
        data: What `load_dataset` takes or returns, with `factors` and `categorical`. By default "dsprites".
        split: A spec such as "composition", or a split file. By default "random:0.1".
        labels: How many labelled items the readouts get. By default 100, 500 and 1,000.
        readouts: "linear", "gbt", or by default both.
        metrics: Such as "mig" or "topsim". By default none for features, and all that apply for messages.
        subsets: Which of "labelled", "train", "validation" and "test" to score. By default all.
        max_items: Score a seeded sample of this size from each subset.
        max_codes: The widest code that DCI, SAP and InfoMEC take on. By default 256.
        seed: Fixes the split and the labelled items. By default 0.
        repeats: Score at this many seeds, from `seed` upwards.
        tokens: The source gives messages of token ids, ragged or padded.
        end_token: The id that ends a message, or None where every id is ordinary.
        layers: The submodules, outputs or arrays to score.
        pooling: How a map becomes a row: "flatten", "mean", "cls" or "grid:N".
        input_size: Stretch the images to this square for an encoder.
        device: Where an encoder runs. By default a module stays where it is.
        step: An earlier step of a run, whose weights it kept.
        bottleneck: The file of a run's outside bottleneck.
        name: What the `model` column shows.
        out: A folder for results.csv and report.html, which `compogen report` can combine with others.

    Raises:
        InputError: The input cannot be used. The message says why.

    >>> import numpy as np
    >>> grid = np.indices((20, 20)).reshape(2, -1).T
    >>> table = score(grid @ [[1, 2], [3, 4]], grid, labels=40, readouts="linear")
    >>> best = table.query("subset == 'test' and factor == 'mean' and metric == 'r2'").nlargest(1, "value")
    >>> best.model.item(), round(best.value.item(), 6)
    ('features', 1.0)
    """
    return table_of(score_entries(Request(**locals())))


def score_entries(request: Request) -> list[RunFolder]:
    """The source's folders, one for each seed, and then the controls'. Without `out` they are in memory."""
    out = None if request.out is None else Path(request.out).expanduser()
    if out is not None:
        refuse_study_folder(out)
    folders = complete_here(entries_for(request), out)
    if out is not None:
        progress.report("writing the report", 0, None)
        shown = with_earlier_scores(folders, out)
        write_report(shown, out, files=False, additions=additions_for(shown))
    return folders


def table_of(folders: Sequence[RunFolder]) -> pd.DataFrame:
    table = results_table(folders)
    table.attrs["splits"] = {folder.run.seed: _split_facts(folder) for folder in folders}
    return table


def _split_facts(folder: RunFolder) -> dict[str, Any]:
    summary = folder.split_summary() or {}
    lacking = {f["name"]: f["missing_in_train"] for f in summary["factors"] if f["missing_in_train"]}
    return {key: summary[key] for key in _SPLIT_COUNTS} | {"missing_in_train": lacking}
