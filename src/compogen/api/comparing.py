"""`compare`."""

import math
import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from compogen.api.results import Results, called, splits_of
from compogen.arguments import PathLike
from compogen.caveats import read_note, write_note
from compogen.errors import InputError, suggest
from compogen.report.labels import listing
from compogen.report.results import ModelResults, SplitResults
from compogen.report.stats import Sample, paired_p_values
from compogen.report.tidy import MEAN, UNRECORDED
from compogen.store.results import BASIS, QUANTITY
from compogen.suites.standings import Standing, standings, suite_of
from compogen.suites.suite import built_in_suites

_SHARED = {
    "data_id": "data (the items, or their factors' values)",
    "split_id": "split (its items, and the order in which they get labels)",
    "roles": "roles of the factors",
    "seed": "seed",
    "readout": "readout",
    "n_labels": "number of labels",
    "subset": "subset",
    "n_items": "sample of scored items",
    "factor": "factor",
    "metric": "metric",
}
"""What two numbers must share to be subtracted, by column."""
_BY_NAME = "the table does not say what its rows rest on, so data and splits were matched by their names"
_WRITE_AGAIN = "A table of compogen 0.1 lacks these columns: write it again with `compogen report`"


def compare(results: Results, model: str, other: str, *, suite: PathLike | None = None) -> pd.DataFrame:
    """One model's scores less another's, paired by seed, with Student's 95% intervals.

    Each model counts at its last step. Two scores are paired only if they share their data, split, factors' roles,
    labelled items and scored items. Models that have no such pair are refused, with what differs.

    Args:
        results: A results table or some of its rows, also one read from CSV or joined with `pandas.concat`; or
            folders. For a benchmark: result.json files, which are joined by those that ship; or a suite's name.
        model: A name in the `model` column, or as a report prints it, such as "Mine slots=2".
        other: The one to subtract.
        suite: The file of the result.json files' suite, if that is not built in.

    Returns:
        A row for each mean score of held-out items, and each `mode` of the one with each `other_mode`: the two
        means (`value`, `other_value`), their `difference`, its `sd` over seeds, the interval's `low` and `high`
        ends, the number of paired `seeds`, and a `note` with any caveats. For a benchmark there is a row for
        each `task` and for the mean, with the t test's `p`, which is not corrected for any other comparison.

    >>> import numpy as np
    >>> from compogen import score
    >>> grid = np.indices((20, 20)).reshape(2, -1).T
    >>> table = score(grid, grid, labels=40, readouts="probe", repeats=3)
    >>> row = compare(table, "features", "chance").query("metric == 'r2'").iloc[0]
    >>> bool(0.9 < row.low < row.difference < row.high), int(row.seeds)
    (True, 3)
    """
    if isinstance(results, pd.DataFrame):
        if "best_rank" in results:
            raise InputError("the table that `benchmark` returns has no seeds to pair: give its result.json")
    else:
        given = [results] if isinstance(results, str | os.PathLike) else results
        results = places = [os.fspath(place) for place in given]
        if len(places) == 1 and places[0] in built_in_suites():
            return _compare_on_board([], places[0], model, other)
        if suite or any(place.endswith(".json") for place in places):
            return _compare_on_board(places, suite, model, other)
    splits = splits_of(results)
    ours, theirs = (_held_out_scores(splits, str(name)) for name in (model, other))
    pairs = ours.merge(theirs[[*_SHARED, "mode", "value", "note"]], on=list(_SHARED), suffixes=("", "_other"))
    if pairs.empty:
        raise InputError(f"{model} and {other} have no scores with the same {_differences(ours, theirs)}")
    terms = [column for column in ours if column.startswith("data.")]
    keys = ["dataset", "split", *terms, "mode", "mode_other", *QUANTITY[1:]]
    bases = [*BASIS, "sampled"]
    rows = [
        dict(zip(keys, key, strict=False)) | _summary(own) | dict(zip(bases, key[len(keys) :], strict=True))
        for key, own in pairs.groupby([*keys, *bases], sort=False, dropna=False, observed=True)
    ]
    return pd.DataFrame(rows).rename(columns={"mode_other": "other_mode"})


def _compare_on_board(
    files: Sequence[PathLike], suite: PathLike | None, model: str, other: str
) -> pd.DataFrame:
    entries = standings(suite_of(files, suite), files)
    # A result that was run again has the name of the one that ships, and is the one that the user means first.
    ours = _entry_called(model, [one for one in entries if one.is_given] + entries)
    theirs = _entry_called(other, [one for one in entries if one is not ours] + entries)
    tracks = [f"{ours.name} is in the {ours.track} track, and {theirs.name} in the {theirs.track} track"]
    rows = []
    for task in (task for task in ours.scores if task in theirs.scores):
        first, second = ours.scores[task], theirs.scores[task]
        if (difference := first - second).n:
            own, others = (pd.Series(side.values)[list(difference.values)] for side in (first, second))
            (p,) = paired_p_values(np.array([own - others]))
            note = write_note([*tracks * (ours.track != theirs.track), *difference.notes])
            rows.append({"task": task, **_difference(own, others), "p": p, "note": note})
    if not rows:
        raise InputError(f"{model} and {other} have no task and seed in common")
    return pd.DataFrame(rows)


def _entry_called(name: str, entries: Sequence[Standing]) -> Standing:
    """The first with that name. Two given results that share it must be named as the leaderboard prints them."""
    found = list(dict.fromkeys(one for one in entries if name in (one.name, one.result.model)))
    if not found:
        raise InputError(
            f"the leaderboard has no {name!r}; {suggest(name, {one.name: 0 for one in entries})}"
        )
    if found[0].is_given and len(given := [repr(one.name) for one in found if one.is_given]) > 1:
        raise InputError(f"{name!r} stands for several results: name one of {listing(given)}")
    return found[0]


def _held_out_scores(splits: Sequence[SplitResults], name: str) -> pd.DataFrame:
    """That model's rows on each split, at its last step. They are the means, unless the table has none."""
    parts = []
    for results in splits:
        models = called(name, [model for model in results.models if model.steps])
        distinct = {_identity(model) for model in models}
        if len(distinct) < len(models) or len({identity[0] for identity in distinct}) > 1:
            raise InputError(
                f"{name!r} stands for several models on {results.title}: name one of "
                f"{listing(repr(model.label) for model in models)}"
            )
        last = max((model.step for model in models), default=0)
        parts += [model.rows[model.rows.step == last].assign(sampled=model.sampled) for model in models]
    if parts:
        rows = pd.concat(parts).query("readout != '' and subset in ['validation', 'test']")
    if not parts or rows.empty:
        hint = suggest(name, [model.label for results in splits for model in results.models])
        raise InputError(
            f"these results have no held-out scores of {name!r} (for a leaderboard's entry, give a result.json); {hint}"
        )
    rows = rows[rows.factor == MEAN] if (rows.factor == MEAN).any() else rows
    return rows.drop_duplicates([*_SHARED, "mode"])


def _identity(model: ModelResults) -> tuple[object, ...]:
    """One name may cover one model at several steps and on several samples of the items, but nothing else."""
    samples = (value for key, value in model.settings.items() if "evaluate." in key)
    return model.first_row["settings_id"], model.step, *samples


def _differences(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    differences = []
    for column, meaning in _SHARED.items():
        one, other = (list(dict.fromkeys(map(str, rows[column]))) for rows in (ours, theirs))
        if not set(one) & set(other):
            differences.append(
                f"{meaning}: `{column}` is {listing(one, most=3)} against {listing(other, most=3)}"
            )
    what = (
        "; nor the same ".join(differences[:3])
        or "data, split, roles, seed, readout, labels and items at once"
    )
    return f"{what}. " + (
        _WRITE_AGAIN if UNRECORDED in {*ours.roles, *theirs.roles} else "Score both in the same way"
    )


def _summary(pairs: pd.DataFrame) -> dict[str, object]:
    remarks = [remark for note in (*pairs.note, *pairs.note_other) for remark in read_note(note)]
    note = write_note(remarks + [_BY_NAME] * (pairs.roles.iloc[0] == UNRECORDED))
    pairs = pairs.dropna(subset=["value", "value_other"])
    return _difference(pairs.value, pairs.value_other) | {"note": note}


def _difference(ours: pd.Series, theirs: pd.Series) -> dict[str, object]:
    """The columns that both kinds of comparison have, from each side's score at each seed."""
    sample = Sample(dict(enumerate(ours - theirs)))
    low, high = sample.interval() or (math.nan, math.nan)
    means = {"value": ours.mean(), "other_value": theirs.mean(), "difference": sample.mean}
    return means | {"sd": sample.sd, "low": low, "high": high, "seeds": sample.n}
