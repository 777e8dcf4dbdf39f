"""The results that a user gives to `compare` or `plots`, and the models that they name there."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from compogen.errors import InputError
from compogen.report.labels import setting_text
from compogen.report.results import ModelResults, SplitResults, by_split
from compogen.store.finding import find_runs
from compogen.store.results import full_table

Results: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""A results table, or the folders that `score` or `run` wrote."""


def splits_of(results: Results) -> list[SplitResults]:
    if not isinstance(results, pd.DataFrame):
        places = [results] if isinstance(results, str | os.PathLike) else results
        results = full_table(find_runs(Path(place).expanduser() for place in places))
    if results.empty:
        raise InputError("these results have no rows")
    return by_split(results)


def called(name: str, models: Sequence[ModelResults]) -> list[ModelResults]:
    """The model with that label; or else those with that name, and with any settings that follow it."""

    def fits(model: ModelResults) -> bool:
        settings = " ".join([model.label, *(setting_text(*pair) for pair in model.settings.items())])
        words = name.removeprefix(model.name).replace("beta=", "β=").split()
        return f"{name} ".startswith(f"{model.name} ") and set(words) <= set(settings.split())

    return [model for model in models if model.label == name] or list(filter(fits, models))
