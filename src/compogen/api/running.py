"""Carry out a study, for `compogen.run` and for the command."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from compogen.api.display import console, count_bar, displaying, displaying_in_notebook
from compogen.api.progress import LaunchProgress
from compogen.api.reporting import report_fresh, warn_of_caveats
from compogen.arguments import Names, PathLike, as_list
from compogen.data import BUILT_IN_NAMES, FactorDataset
from compogen.data.saving import save_dataset
from compogen.errors import CompogenWarning, InputError, option, suggest
from compogen.launch.study import Engine, launch, prepare_jobs
from compogen.report import Report
from compogen.store.folder import RunFolder
from compogen.store.results import results_table
from compogen.store.state import run_status
from compogen.study.grid import load_study, name_of
from compogen.study.missing import is_finished
from compogen.study.plan import Plan, plan_study
from compogen.study.work import complete_here

_MOST_LAUNCHES = 5


def run(
    study: PathLike | Mapping[str, Any] = "demo",
    *,
    data: FactorDataset | None = None,
    out: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    only: Names = (),
    add: str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]] = (),
    on: Engine = "local",
) -> pd.DataFrame:
    """Train and evaluate whatever a study still lacks, write its report, and return its results table.

    The same call again resumes. A run that fails gives a warning and a `failed` row, and the others go on.

    Args:
        study: A built-in study's name, a study file's path, or a dict with such a file's keys.
        data: Images in memory, from `load_dataset`, in place of the study's data. They are saved in its folder.
        out: The study's folder. By default runs/NAME.
        set: Overrides by dotted key, such as `{"train.steps": 500}`.
        only: The items, data sets or models to run.
        add: More models, such as "mine.py:Mine", under the study's shared settings.
        on: "local", "slurm" or "ray".

    Raises:
        InputError: The study cannot be carried out. Nothing was trained.
        KeyboardInterrupt: It was interrupted, with the work saved.
    """
    check_engine(on)
    added = [add] if isinstance(add, str | Mapping) else list(add)
    overrides = dict(set or {})
    if data is not None:
        if not isinstance(data, FactorDataset):
            raise InputError(f"`data` takes what `load_dataset` returns, not a {type(data).__name__}")
        folder = study_folder(name_of(study), out)
        source = data.name if data.name in BUILT_IN_NAMES else save_dataset(data, folder / "data").absolute()
        said = {key: value for key, value in data.roles.settings().items() if value}
        overrides |= {"data.name": str(source), **said}
    with displaying_in_notebook():
        plan = plan_study(load_study(study, overrides=overrides, only=as_list(only), add=added))
    folder = study_folder(plan.name, out)
    run_plan(plan, folder, on)
    for failure in failures(plan, folder):
        warnings.warn(failure, CompogenWarning, stacklevel=2)
    return results_table(plan.folders(folder))


def study_folder(name: str, out: PathLike | None) -> Path:
    return Path("runs", name) if out is None else Path(out).expanduser()


def run_plan(plan: Plan, out: Path, engine: Engine) -> Report | None:
    """Carry out a study, and write its report, unless its work is left in Slurm's queue."""
    if (folders := carry_out(plan, out, engine)) is None:
        return None
    warn_of_caveats(folders)
    return report_fresh(folders, out, of_study=True)


def failures(plan: Plan, out: Path) -> list[str]:
    statuses = {folder.run.id: run_status(folder) for folder in plan.folders(out)}
    return [f"{name} failed: {status.cause}" for name, status in statuses.items() if status.state == "failed"]


def check_engine(on: object) -> None:
    if on not in get_args(Engine):
        raise InputError(f"{option('on')} cannot be {on!r}; {suggest(str(on), get_args(Engine))}")


def carry_out(plan: Plan, out: Path, engine: Engine) -> list[RunFolder] | None:
    """Do what the plan's folders lack, and return them. Returns None where the work is left in Slurm's queue."""
    if engine == "local" and plan.entries[0].is_in_memory:
        with displaying() as display:
            folders, total = list[RunFolder](), len(plan.entries)
            display.overall = count_bar(0, total)
            for folder in complete_here(plan.entries, out):
                folders.append(folder)
                display.overall = count_bar(len(folders), total)
        return folders
    # A worker does what its folder's spec says, and another command on this folder may have replaced that.
    for _ in range(_MOST_LAUNCHES):
        jobs = prepare_jobs(plan, out, engine)
        controls = sum(entry.track == "control" for entry in plan.entries)
        console.print(
            f"{plan.name}: {len(plan.entries) - controls} runs and {controls} controls in {out}; {len(jobs)} to do"
        )
        with displaying() as display:
            ended = launch(plan, jobs, out, engine, LaunchProgress(display, len(jobs)).observer)
        if ended.interrupted:
            raise KeyboardInterrupt("stopped, with the work so far saved: the same call goes on from there")
        if ended.left_queued:
            return None
        done = {path.name for path, outcome in ended.outcomes.items() if outcome.kind == "done"}
        if all(is_finished(folder) for folder in plan.folders(out) if folder.run.id in done):
            return plan.folders(out)
    raise InputError(
        f"another command keeps changing the runs in {out}: wait for it, or choose another {option('out')}"
    )
