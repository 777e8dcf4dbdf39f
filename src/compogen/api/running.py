"""`run`."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from compogen.api.display import console, displaying, displaying_in_notebook
from compogen.api.progress import LaunchProgress
from compogen.api.reporting import report_fresh, warn_of_caveats
from compogen.api.request import Names, PathLike, as_list
from compogen.errors import CompogenWarning, InputError, option, suggest
from compogen.launch.study import Engine, Launch, launch, prepare_jobs
from compogen.store.folder import RunFolder
from compogen.store.results import results_table
from compogen.study.grid import Study, load_study
from compogen.study.plan import Plan, plan_study


def run(
    study: PathLike | Mapping[str, Any] = "quick",
    *,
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
    loaded = load_study(study, overrides=set or (), only=as_list(only), add=added)
    folder = Path("runs", loaded.name) if out is None else Path(out).expanduser()
    with displaying_in_notebook():
        plan = plan_study(loaded)
    ended = carry_out(loaded, plan, folder, on)
    if ended.interrupted:
        raise KeyboardInterrupt("stopped, with the work so far saved: the same call goes on from there")
    for path, outcome in ended.failures.items():
        warnings.warn(f"{path.name} failed: {outcome.cause}", CompogenWarning, stacklevel=2)
    folders = folders_of(plan, folder)
    if not ended.left_queued:
        warn_of_caveats(folders)
        report_fresh(folders, folder, of_study=True)
    return results_table(folders)


def check_engine(on: object) -> None:
    if on not in get_args(Engine):
        raise InputError(f"{option('on')} cannot be {on!r}; {suggest(str(on), get_args(Engine))}")


def carry_out(study: Study, plan: Plan, out: Path, engine: Engine) -> Launch:
    jobs = prepare_jobs(study, plan, out, engine)
    controls = sum(entry.run.kind == "control" for entry in plan.entries)
    console.print(
        f"{study.name}: {len(plan.entries) - controls} runs and {controls} controls in {out}; {len(jobs)} to do"
    )
    with displaying() as display:
        return launch(study, plan, jobs, out, engine, LaunchProgress(display, len(jobs)).observer)


def folders_of(plan: Plan, out: Path) -> Sequence[RunFolder]:
    return [RunFolder.planned(out, entry.run) for entry in plan.entries]
