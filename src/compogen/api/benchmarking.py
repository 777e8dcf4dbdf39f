"""Put a model to a suite's tasks, and write its result and the leaderboard."""

import contextlib
import inspect
import os
import re
import statistics
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from compogen import progress
from compogen.api.display import displaying, displaying_in_notebook
from compogen.api.out_folder import refuse_study_folder
from compogen.api.reporting import report_fresh
from compogen.api.request import Request
from compogen.api.running import carry_out, check_engine
from compogen.api.runs import is_run_folder
from compogen.arguments import Names, PathLike, as_list
from compogen.encoder_options import ENCODER_OPTIONS, EncoderOptions, takes_encoder_options
from compogen.errors import CompogenWarning, InputError, option
from compogen.launch.study import Engine
from compogen.report.destination import locked
from compogen.store.folder import RunFolder
from compogen.study.document import Overrides
from compogen.study.folders import make_folder
from compogen.study.plan import Plan
from compogen.suites.candidates import FrozenCandidate, MethodCandidate, TaskEntries, names_method
from compogen.suites.command import command_text
from compogen.suites.gathering import gather, settings_of, task_result
from compogen.suites.page import write_leaderboard
from compogen.suites.result import DIGITS, RESULT, Result, Trial, read_result, write_result
from compogen.suites.standings import Standing, score_table, standings
from compogen.suites.suite import DEFAULT_SUITE, LONGEST_NAME, Suite, load_suite


@takes_encoder_options
def benchmark(
    source: Any,
    *,
    suite: PathLike = DEFAULT_SUITE,
    tasks: Names = (),
    name: str | None = None,
    out: PathLike | None = None,
    on: Engine = "local",
    set: Mapping[str, Any] | None = None,
    code: PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Put a model to a suite's tasks, and write result.json and the leaderboard with the model on it.

    Returns one row for each task, and for `mean` once all are done, with the columns `model`, `track`, `task`,
    `score`, `seeds`, `seen`, `best_rank` and `worst_rank`. The same call again resumes.

    Args:
        source: What `score` takes, with `code` and the options below it. Or a method to train on each task: a
            built-in one's name, "STUDY:RECIPE", "file.py:Class", or a `Model` or `Bottleneck` class from a file.
        suite: A built-in suite's name, or a suite's file.
        tasks: The tasks to do. By default all.
        name: What the leaderboard calls the model.
        out: The folder. By default runs/SUITE/NAME.
        on: "local", "slurm" or "ray".
        set: Overrides by dotted key, such as `{"train.steps": 500}`. A list of values is tried on validation
            items, and the best is kept. What a task pins cannot be overridden.
        code: The file of a run folder's method, if that is not built in.

    Raises:
        InputError: The input cannot be used. Nothing was trained.
        KeyboardInterrupt: It was interrupted, with the work saved.
    """
    request = Request(source=source, options=EncoderOptions(**options), name=name, out=out, code=code)
    with displaying_in_notebook():
        planned = plan_benchmark(request, suite, as_list(tasks), set or (), on)
    everyone = planned.run()
    table = score_table(planned.suite, everyone)
    own = table.model.isin([one.name for one in everyone if one.is_given])
    return table[own].assign(model=planned.name).reset_index(drop=True)


@dataclass(frozen=True)
class Benchmark:
    suite: Suite
    candidate: MethodCandidate | FrozenCandidate
    asked: list[TaskEntries]
    name: str
    out: Path
    engine: Engine
    command: str
    tried: tuple[Trial, ...] = ()

    def choose_settings(self) -> "Benchmark | None":
        """Try several settings on validation items, and keep the best. None if that is left in Slurm's queue."""
        candidate = self.candidate
        if not isinstance(candidate, MethodCandidate) or len(candidate.variants) == 1:
            return self
        trials = [
            [candidate.trial(each.task, variant) for each in self.asked] for variant in candidate.variants
        ]
        plan = self.plan([task for tasks in trials for task in tasks])
        if carry_out(plan, search := self.out / "search", self.engine) is None:
            return None
        tried = []
        for tasks in trials:
            found = [task_result(task, lambda entry: RunFolder.planned(search, entry.run)) for task in tasks]
            score = statistics.fmean(sum(one.score for one in task.seeds) for task in found)
            tried.append(Trial(settings=settings_of(tasks[0].own[0]), score=round(score, DIGITS)))
        best = max(range(len(tried)), key=lambda index: tried[index].score)
        for task in trials[best]:
            RunFolder.planned(search, task.own[0].run).copy_training_into(self.out)
        return replace(self.with_variant(best), tried=tuple(tried))

    def with_variant(self, index: int) -> "Benchmark":
        assert isinstance(self.candidate, MethodCandidate)
        self.candidate.variants = [self.candidate.variants[index]]
        return replace(self, asked=[self.candidate.entries(each.task) for each in self.asked])

    def outcome(self, earlier: Sequence[TaskEntries] = ()) -> tuple[Result, list[RunFolder]] | None:
        """Do the tasks that were asked. None if they are left in Slurm's queue.

        The folder's earlier tasks stay in the result. They are done again if the model may have changed unseen.
        """
        plan = self.plan(self.asked + [task for task in earlier if not task.own[0].reusable])
        if (folders := carry_out(plan, self.out, self.engine)) is None:
            return None
        done = {folder.run.id: folder for folder in folders}
        result = gather(
            self.suite,
            sorted([*self.asked, *earlier], key=lambda each: self.suite.tasks.index(each.task)),
            lambda entry: done.get(entry.run.id) or RunFolder.planned(self.out, entry.run),
            name=self.name,
            command=self.command,
            tried=self.tried,
        )
        return result, folders

    def plan(self, tasks: list[TaskEntries]) -> Plan:
        entries = chain(*(task.own for task in tasks), *(task.chance for task in tasks))
        distinct = list({entry.run.id: entry for entry in entries}.values())
        return Plan(f"{self.name} on {self.suite.name}", self.candidate.launching, distinct)

    def run(self) -> list[Standing]:
        """Do the work, and write the result, the report and the leaderboard.

        Returns everyone's standing, or nothing where the work is left in Slurm's queue.
        """
        make_folder(self.out)
        with contextlib.ExitStack() as stack:
            # A folder has one result, so commands that share it take turns.
            with displaying(silent_seconds=1):
                waiting = partial(progress.report, f"waiting for another benchmark in {self.out}", 0, None)
                stack.enter_context(locked(self.out, ".benchmark.lock", waiting))
            in_result = self.stored_tasks()
            chosen = self.choose_settings()
            return chosen._carry_out(in_result) if chosen else []

    def _carry_out(self, in_result: list[str]) -> list[Standing]:
        asked = [each.task.name for each in self.asked]
        stored = [task for task in self.suite.tasks if task.name in in_result and task.name not in asked]
        if (outcome := self.outcome(list(map(self.candidate.entries, stored)))) is None:
            return []
        result, folders = outcome
        # An earlier task has no scores if the model has changed since.
        kept = {task: found for task, found in result.tasks.items() if found.seeds or task in asked}
        write_result(result.model_copy(update={"tasks": kept}), self.out / RESULT)
        report_fresh(folders, self.out, of_study=False)
        everyone = standings(self.suite, [self.out / RESULT])
        write_leaderboard(self.suite, everyone, self.out)
        for task, found in kept.items():
            for caveat in found.caveats:
                warnings.warn(f"{self.name}, task {task}: {caveat}", CompogenWarning, stacklevel=2)
        return everyone

    def stored_tasks(self) -> list[str]:
        """The tasks in the folder's result. A folder that belongs to a study or to another model is refused."""
        try:
            stored = read_result(self.out / RESULT)
        except InputError:
            refuse_study_folder(self.out, lambda run: any(task.is_setup_of(run) for task in self.suite.tasks))
            return []
        if (stored.suite, stored.model) != (self.suite.name, self.name):
            raise InputError(
                f"{self.out} holds the result of {stored.model} on {stored.suite}: choose another {option('out')}"
            )
        return list(stored.tasks)


def plan_benchmark(
    request: Request, suite_name: PathLike, tasks: list[str], overrides: Overrides, engine: Engine
) -> Benchmark:
    """All input is checked here, before any work."""
    check_engine(engine)
    suite = load_suite(suite_name)
    chosen = suite.chosen(tasks)
    request = replace(request, source=_reference_to(request.source))
    candidate = _candidate(request, overrides, engine, suite)
    asked = list(map(candidate.entries, chosen))
    if len({entry.run.id for task in asked for entry in task.own}) < len(asked) * len(suite.seeds):
        raise InputError(f"two tasks of {suite.name} have the same data and split: put them in two suites")
    name = request.name or asked[0].own[0].run.model.name
    if len(name) > LONGEST_NAME:
        raise InputError(
            f"the model's name has {len(name)} characters, and a leaderboard takes {LONGEST_NAME}: "
            f"give a shorter one with {option('name')}"
        )
    out = Path(request.out).expanduser() if request.out else Path("runs", _slug(suite.name), _slug(name))
    planned = Benchmark(suite, candidate, asked, name, out, engine, _command(request, suite_name, overrides))
    planned.stored_tasks()
    return planned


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


def _candidate(
    request: Request, overrides: Overrides, engine: Engine, suite: Suite
) -> MethodCandidate | FrozenCandidate:
    given, options, name = request.source, request.options, request.name
    if names_method(given):
        request.refuse(*ENCODER_OPTIONS, "code", because=f"applies to a frozen model, and {given} is not one")
        return MethodCandidate(given, overrides, suite.recipes)
    if is_run_folder(given):
        from compogen.api.loading import load_run

        name = name or Path(given).resolve().name
        given = load_run(given, code=request.code, device=options.device or "cpu").represent
        options = replace(options, device=None)
    else:
        request.refuse("code", because="applies only to a run folder")
    return FrozenCandidate(given, options, name, overrides, in_workers=engine != "local")


def _command(request: Request, suite: PathLike, overrides: Overrides) -> str:
    """The command or the call that repeats the benchmark, on every task."""
    given = request.options.given()
    named = {"name": request.name, "code": request.code, "suite": None if suite == DEFAULT_SUITE else suite}
    given |= {key: os.fspath(value) for key, value in named.items() if value}
    return command_text(request.source, given, overrides)


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:100] or "model"
