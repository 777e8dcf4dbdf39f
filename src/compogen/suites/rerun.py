"""What may be taken from a result in order to run it again, and whether the second run agrees."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from compogen.arguments import as_list
from compogen.encoder_options import ENCODER_OPTIONS, EncoderOptions
from compogen.errors import InputError, option
from compogen.methods import METHODS
from compogen.report.labels import one_line
from compogen.report.stats import Sample
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import UNTRAINED
from compogen.study.document import built_in_studies
from compogen.study.schema import Launching
from compogen.suites.command import Command
from compogen.suites.result import Result, Settings
from compogen.suites.standings import Standing

TOLERANCE = 0.01
"""For the mean, over a task's seeds, of the absolute difference in a score."""

_NAME = r"\w[\w.-]*"
_HUB = re.compile(rf"(hf|timm):{_NAME}(/{_NAME})?(@{_NAME}(/{_NAME})*)?", re.ASCII)
_SETTING = re.compile(r"(train|models)(\.\w+)+", re.ASCII)
_OF_A_MACHINE = ("device", "threads", "checkpoint_seconds", "tensorboard")
_NAMING_FILES = {"name", "recipe", "data"}
_PROVENANCE = ("models.digest", "models.transformers")
"""Settings that may differ between two machines for the same model."""


def safe_source(command: Command, result: Result) -> str:
    """The command's source, if opening it runs no code but compogen's. A hub's model is pinned to its commit."""
    if command.source is None:
        raise InputError(
            "this result is of a Python object: give it as compogen.verify(RESULT, source=model)"
        )
    source, revision = command.source, result.settings.get("models.revision")
    study, _, name = source.removesuffix(UNTRAINED).rpartition(":")
    is_recipe = study in built_in_studies() and re.fullmatch(r"[\w-]+", name)
    if source in PLAIN_CONTROLS or is_recipe or (not study and name in METHODS):
        return source
    if revision and source.startswith("hf:"):
        source = f"{source.partition('@')[0]}@{revision}"
    if _HUB.fullmatch(source):
        return source
    raise InputError(
        f"this result is of {command.source!r}, and a file that only a result names is never opened, since it may "
        f"run code: if you trust it, name it with {option('source')}"
    )


def safe_overrides(command: Command) -> dict[str, Any]:
    """Those that shape the model. How it was launched is dropped, since a Slurm job's setup is a shell's text."""
    kept = {}
    for key, value in command.overrides.items():
        section, *parts = key.split(".")
        if section in Launching.model_fields or (
            section == "train" and parts[:1] and parts[0] in _OF_A_MACHINE
        ):
            continue
        if not _SETTING.fullmatch(key) or parts[0] in _NAMING_FILES:
            raise InputError(f"this result's command sets {key!r}, which is never taken from a result")
        kept[key] = value
    return kept


def encoder_options(command: Command, device: str | None) -> EncoderOptions:
    given = {key: value for key, value in command.keywords.items() if key in ENCODER_OPTIONS}
    if isinstance(given.get("layers"), str):
        given["layers"] = as_list(given["layers"])
    try:
        return TypeAdapter(EncoderOptions).validate_python(given | {"device": device})
    except ValidationError as error:
        raise InputError(
            f"the options of this result's command cannot be used: {error.errors()[0]['msg']}"
        ) from None


def differing(stated: Settings, again: Settings, *, provenance: bool = False) -> list[str]:
    """The settings that both have, and that differ: those that shape the model, or those that only identify it."""
    return [
        one_line(f"it states {key}={stated[key]}, and its command gives {value}")
        for key, value in again.items()
        if stated.get(key, value) != value and (key in _PROVENANCE) == provenance
    ]


def misstatements(stated: Standing, again: Standing) -> list[str]:
    """Whatever differs beside the scores."""
    found = differing(stated.result.settings, again.result.settings)
    if stated.track != again.track:
        found.append(f"it stands in the {stated.track} track, and its command gives the {again.track} track")
    # The cost is counted on the first task alone.
    if next(iter(again.marked)) == next(iter(stated.marked)):
        for cost in ("parameters", "flops"):
            claimed, counted = (getattr(one.result, cost) for one in (stated, again))
            if claimed is not None and counted is not None and abs(claimed - counted) > TOLERANCE * counted:
                found.append(f"it states {claimed:,.0f} {cost}, and its command gives {counted:,.0f}")
    return found


def agreement(stated: Standing, again: Standing, tasks: Iterable[str]) -> pd.DataFrame:
    """A row for each task and measure."""
    note, rows = "; ".join(misstatements(stated, again)), []
    for task in tasks:
        for measure in dict.fromkeys(["score", *stated.samples]):
            first, second = (one.samples.get(measure, {}).get(task, Sample()) for one in (stated, again))
            if not first.n and measure != "score":
                continue
            differences = list((first - second).values.values())
            apart = float(np.abs(differences).mean()) if differences else np.nan
            seeds = f"it states {first.n} seeds of {task}, and {second.n} have a score now"
            remarks = "; ".join(filter(None, [note, seeds * (first.values.keys() != second.values.keys())]))
            rows.append(
                (task, measure, first.mean, second.mean, apart, apart <= TOLERANCE and not remarks, remarks)
            )
    return pd.DataFrame(rows, columns=["task", "measure", "stated", "again", "apart", "agrees", "note"])
