"""`benchmark`."""

import inspect
import os
import re
import shlex
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.api.display import count_bar, displaying, displaying_in_notebook
from compogen.api.reporting import report_fresh
from compogen.api.request import Names, PathLike, Request, as_list
from compogen.api.running import carry_out, check_engine, folders_of
from compogen.api.runs import is_run_folder
from compogen.encoder_options import EncoderOptions
from compogen.errors import CompogenWarning, InputError, option
from compogen.launch.study import Engine, Launch
from compogen.study.document import Overrides
from compogen.study.entries import OutsideModel
from compogen.study.grid import Study
from compogen.study.pipeline import LocalWork
from compogen.study.plan import Plan
from compogen.suites.entrants import FrozenModel, Method, TaskPlan, names_method
from compogen.suites.gathering import gather
from compogen.suites.page import write_leaderboard
from compogen.suites.result import RESULT, read_result, write_result
from compogen.suites.standings import Standing, score_table, standings
from compogen.suites.suite import DEFAULT_SUITE, Suite, load_suite

_OF_A_FROZEN_MODEL = ("tokens", "layers", "pooling", "layout", "input_size", "device", "code")


def benchmark(
    source: Any,
    *,
    suite: PathLike = DEFAULT_SUITE,
    tasks: Names = (),
    name: str | None = None,
    out: PathLike | None = None,
    on: Engine = "local",
    set: Mapping[str, Any] | None = None,
    tokens: bool = False,
    end_token: int | None = 0,
    layers: int | Names | None = None,
    pooling: str | None = None,
    layout: str | None = None,
    input_size: int | None = None,
    device: str | None = None,
    code: PathLike | None = None,
) -> pd.DataFrame:
    """Put a model to a suite's tasks, and write result.json and the leaderboard with the model on it.

    Returns one row for each task, and for `mean` once all are done, with the columns `model`, `track`, `task`,
    `score` and `seeds`. The same call again resumes.

    Args:
        source: What `score` takes, with its options from `tokens` to `code`. Or a method to train on each task: a
            built-in one's name, "STUDY:RECIPE", "file.py:Class", or a `Model` or `Bottleneck` class from a file.
        suite: A built-in suite's name, or a suite's file.
        tasks: The tasks to do. By default all.
        name: What the leaderboard calls the model.
        out: The folder. By default runs/SUITE/NAME.
        on: "local", "slurm" or "ray".
        set: Overrides by dotted key, such as `{"train.steps": 500}`. What a task pins cannot be overridden.

    Raises:
        InputError: The input cannot be used. Nothing was trained.
        KeyboardInterrupt: It was interrupted, with the work saved.
    """
    check_engine(on)
    given = locals()
    request = Request(
        **{key: given[key] for key in ("source", "name", "out", "end_token", *_OF_A_FROZEN_MODEL)}
    )
    with displaying_in_notebook():
        planned = plan_benchmark(request, suite, as_list(tasks), set or ())
    ended = planned.carry_out(on)
    if ended.interrupted:
        raise KeyboardInterrupt("stopped, with the work so far saved: the same call goes on from there")
    own, _ = planned.publish()
    return score_table(planned.suite, [own])


@dataclass(frozen=True)
class Benchmark:
    suite: Suite
    name: str
    out: Path
    command: str
    asked: list[TaskPlan]
    earlier: list[TaskPlan]
    """The other tasks of the folder's result. They stay in it, if their scores are this model's."""

    @property
    def study(self) -> Study:
        return replace(self.asked[0].study, name=f"{self.name} on {self.suite.name}")

    @property
    def plan(self) -> Plan:
        sittings = [sitting for plan in self.asked for sitting in plan.sittings]
        entries = [*(sitting.entry for sitting in sittings), *(sitting.chance for sitting in sittings)]
        return Plan(list({entry.run.id: entry for entry in entries}.values()))

    def carry_out(self, engine: Engine) -> Launch:
        plan = self.plan
        if isinstance(first := plan.entries[0], OutsideModel):
            if engine == "local":
                work = LocalWork(self.out)
                with displaying() as display:
                    for done, entry in enumerate(plan.entries):
                        display.overall = count_bar(done, len(plan.entries))
                        work.complete(entry)
                return Launch({})
            if first.address is None:
                raise InputError(
                    f"{option('on', engine)} needs a source that a node can open, such as file.py:encoder"
                )
        return carry_out(self.study, plan, self.out, engine)

    def publish(self) -> tuple[Standing, list[Standing]]:
        """Write the result, the report and the leaderboard. Returns the model's standing, and everyone's."""
        plans = sorted([*self.asked, *self.earlier], key=lambda plan: self.suite.tasks.index(plan.task))
        result = gather(self.suite.name, plans, self.out, name=self.name, command=self.command)
        # What is left of an earlier task after the model has changed is no part of its result.
        gone = [plan.task.name for plan in self.earlier if not result.tasks[plan.task.name].seeds]
        kept = {task: found for task, found in result.tasks.items() if task not in gone}
        result = result.model_copy(update={"tasks": kept})
        write_result(result, self.out / RESULT)
        report_fresh(folders_of(self.plan, self.out), self.out, of_study=False)
        entries = standings(self.suite, [self.out / RESULT])
        write_leaderboard(self.suite, entries, self.out)
        for task, found in result.tasks.items():
            for caveat in found.caveats:
                warnings.warn(f"{self.name}, task {task}: {caveat}", CompogenWarning, stacklevel=2)
        return next(one for one in entries if one.is_given), entries


def plan_benchmark(
    request: Request, suite_name: PathLike, tasks: list[str], overrides: Overrides
) -> Benchmark:
    """All input is checked here, before any work."""
    suite = load_suite(suite_name)
    chosen = suite.chosen(tasks)
    request = replace(request, source=_reference_to(request.source))
    entrant = _entrant(request, overrides)
    asked = [entrant.plan(task) for task in chosen]
    if len({sitting.entry.run.id for plan in asked for sitting in plan.sittings}) < len(asked) * len(
        suite.seeds
    ):
        raise InputError(f"two tasks of {suite.name} have the same data and split: put them in two suites")
    name = request.name or asked[0].sittings[0].entry.run.model.name
    folder = (
        Path("runs", _slug(suite.name), _slug(name))
        if request.out is None
        else Path(request.out).expanduser()
    )
    done = _earlier_tasks(folder, suite, name)
    earlier = [entrant.plan(task) for task in suite.tasks if task.name in done and task not in chosen]
    return Benchmark(suite, name, folder, _command(request, suite_name, overrides), asked, earlier)


def _reference_to(source: Any) -> Any:
    """A method's class as "file.py:Class", since it is trained in other processes."""
    if not isinstance(source, type):
        return source
    file = getattr(inspect.getmodule(source), "__file__", None)
    if file is None or source.__module__ == "__main__" or source.__qualname__ != source.__name__:
        raise InputError(
            f"{source.__name__} is a class: pass an instance, or to train it, import it from a file"
        )
    return f"{file}:{source.__name__}"


def _entrant(request: Request, overrides: Overrides) -> Method | FrozenModel:
    if names_method(request.source):
        request.refuse(
            *_OF_A_FROZEN_MODEL, because=f"applies to a frozen model, and {request.source} is not one"
        )
        return Method(request.source, overrides)
    if not is_run_folder(request.source):
        request.refuse("code", because="applies only to a run folder")
        return FrozenModel(request.source, request.source_options(), request.name, overrides)
    from compogen.api.loading import load_run

    run = load_run(request.source, code=request.code, device=request.device or "cpu")
    name = request.name or Path(request.source).resolve().name
    return FrozenModel(run.represent, replace(request.source_options(), device=None), name, overrides)


def _earlier_tasks(out: Path, suite: Suite, name: str) -> list[str]:
    try:
        earlier = read_result(out / RESULT)
    except InputError:
        return []  # It is made anew from the runs.
    if (earlier.suite, earlier.model) != (suite.name, name):
        raise InputError(
            f"{out} holds the result of {earlier.model} on {earlier.suite}: choose another {option('out')}"
        )
    return list(earlier.tasks)


def _command(request: Request, suite: PathLike, overrides: Overrides) -> str:
    """What repeats it, on every task."""
    unsaid = asdict(EncoderOptions())
    given = {key: value for key, value in asdict(request.source_options()).items() if value != unsaid[key]}
    named = {"name": request.name, "code": request.code, "suite": None if suite == DEFAULT_SUITE else suite}
    given |= {key: os.fspath(value) for key, value in named.items() if value}
    if isinstance(overrides, Mapping) or not isinstance(request.source, str | os.PathLike):
        source = repr(os.fspath(request.source)) if isinstance(request.source, str | os.PathLike) else "model"
        keywords = [
            f"{key}={value!r}" for key, value in (given | ({"set": overrides} if overrides else {})).items()
        ]
        return f"compogen.benchmark({', '.join([source, *keywords])})"
    words = ["compogen", "benchmark", os.fspath(request.source)]
    for key, value in (*given.items(), *(("set", override) for override in overrides)):
        words.append(f"--{key.replace('_', '-')}")
        words += [] if value is True else [",".join(value) if isinstance(value, tuple) else str(value)]
    return shlex.join(words)


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:100] or "model"
