"""`compare`."""

import math
from collections.abc import Sequence

import pandas as pd

from compogen.api.results import Results, folders_of
from compogen.caveats import read_note, write_note
from compogen.errors import InputError, suggest
from compogen.report.stats import Sample
from compogen.store.results import COLUMNS, results_table

_WHICH = ["dataset", "split", "readout", "n_labels", "subset", "factor", "metric"]
"""What two numbers must share to be compared, beside their seed and their items."""


def compare(results: Results, model: str, other: str) -> pd.DataFrame:
    """One model's scores less another's, paired by seed, with Student's 95% intervals.

    Each model counts at its last step. Only scores on the same data, split and items are paired. Where a name stands
    for several settings, as in a sweep, keep the rows of one.

    Args:
        results: A results table or some of its rows, several joined with `pandas.concat`, or their folders.
        model: A name in the `model` column.
        other: The one to subtract.

    Returns:
        A row for each mean score of held-out items, and each `mode` of the one with each `other_mode`: the two
        means (`value`, `other_value`), their `difference`, its `sd` over seeds, the interval's `low` and `high`
        ends, the number of paired `seeds`, and a `note` with any caveats.

    >>> import numpy as np
    >>> from compogen import score
    >>> grid = np.indices((20, 20)).reshape(2, -1).T
    >>> table = score(grid, grid, labels=40, readouts="probe", repeats=3)
    >>> row = compare(table, "features", "chance").query("metric == 'r2'").iloc[0]
    >>> bool(0.9 < row.low < row.difference < row.high), int(row.seeds)
    (True, 3)
    """
    table = results if isinstance(results, pd.DataFrame) else results_table(folders_of(results))
    if missing := set(COLUMNS) - set(table.columns):
        raise InputError(f"this is not a results table: it lacks the column {min(missing)!r}")
    scores = table[table.readout.notna() & table.subset.isin(["validation", "test"])]
    scores = scores[scores.factor == "mean"] if (scores.factor == "mean").any() else scores
    terms = [column for column in table.columns if column.startswith("data.")]
    ours, theirs = (_numbers(scores, name, terms) for name in (model, other))
    pairs = ours.merge(theirs, on=[*_WHICH, *terms, "seed", "n_items"], suffixes=("", "_other"))
    if pairs.empty:
        raise InputError(
            f"{model} and {other} have no scores with the same data, split, seed, readout, labels and items"
        )
    keys = [*_WHICH[:2], *terms, "mode", "mode_other", *_WHICH[2:]]
    rows = [(*key, *_summary(own)) for key, own in pairs.groupby(keys, sort=False, dropna=False)]
    columns = [*keys, "value", "other_value", "difference", "sd", "low", "high", "seeds", "note"]
    return pd.DataFrame(rows, columns=columns).rename(columns={"mode_other": "other_mode"})


def _numbers(scores: pd.DataFrame, name: str, terms: Sequence[str]) -> pd.DataFrame:
    own = scores[scores.model == name]
    if own.empty:
        hint = suggest(str(name), scores.model.unique())
        raise InputError(f"these results have no held-out scores of {name!r}; {hint}")
    own = own[own.step == own.groupby(["dataset", "split"]).step.transform("max")]
    own = own.drop_duplicates(["run", "mode", *_WHICH, "n_items", "value"])
    settings = [column for column in own.columns if column.startswith(("models.", "train."))]
    varying = [column for column in settings if column != "models.digest" and own[column].nunique() > 1]
    if varying or own.duplicated([*_WHICH, *terms, "mode", "seed", "n_items"]).any():
        raise InputError(
            f"{name!r} stands for several models, which differ in {', '.join(varying) or 'their content'}: "
            "keep the rows of one, or give each a name of its own"
        )
    return own[[*_WHICH, *terms, "mode", "seed", "n_items", "value", "note"]]


def _summary(pairs: pd.DataFrame) -> tuple[object, ...]:
    note = write_note(remark for note in (*pairs.note, *pairs.note_other) for remark in read_note(note))
    pairs = pairs.dropna(subset=["value", "value_other"])
    sample = Sample(dict(enumerate(pairs.value - pairs.value_other)))
    low, high = sample.interval() or (math.nan, math.nan)
    return pairs.value.mean(), pairs.value_other.mean(), sample.mean, sample.sd, low, high, sample.n, note
