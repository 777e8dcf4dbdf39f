"""Gather a benchmark's result from the folders of its runs."""

import contextlib
from collections.abc import Callable, Sequence
from itertools import zip_longest

from compogen.errors import InputError
from compogen.store.folder import RunFolder
from compogen.store.scores import ScoreFile
from compogen.store.state import run_status
from compogen.study.entries import Entry
from compogen.suites.candidates import TaskEntries
from compogen.suites.result import DIGITS, Result, SeedResult, Settings, TaskResult, Trial
from compogen.suites.suite import Suite
from compogen.suites.tracks import images_seen, track_of
from compogen.tasks import NoScore
from compogen.version import __version__

FolderOf = Callable[[Entry], RunFolder]


def gather(
    suite: Suite,
    tasks: Sequence[TaskEntries],
    folder_of: FolderOf,
    *,
    name: str,
    command: str,
    tried: Sequence[Trial],
) -> Result:
    first = tasks[0].own[0]
    folders = [folder_of(entry) for task in tasks for entry in task.own]
    settings = settings_of(first)
    cost = _cost(first, folders[0])
    return Result(
        suite=suite.name,
        model=name,
        track=track_of(settings, suite.budget),
        about=first.summary,
        command=command,
        settings=settings,
        tried=tuple(tried),
        images_seen=images_seen(settings),
        parameters=round(cost["parameters"]) if "parameters" in cost else None,
        flops=cost.get("flops"),
        versions=dict(folders[0].versions) | {"compogen": __version__},
        machines=tuple(sorted({machine for folder in folders for machine in _machines(folder)})),
        tasks={each.task.name: task_result(each, folder_of) for each in tasks},
    )


def settings_of(entry: Entry) -> Settings:
    settings = entry.run.settings().items()
    return {
        key: value for key, value in settings if key.startswith(("models.", "train.")) and value is not None
    }


def task_result(entries: TaskEntries, folder_of: FolderOf) -> TaskResult:
    seeds, caveats = [], []
    for entry, chance in zip_longest(entries.own, entries.chance):
        run, folder = entry.run, folder_of(entry)
        try:
            main = entry.task.main_score(
                _scores(folder), _scores(folder_of(chance)) if chance else ScoreFile()
            )
        except NoScore as cause:
            caveats.append(f"seed {run.seed} has no score: {cause}")
            continue
        seconds = folder.log.core_seconds() + folder.scoring_cost(run.last_step).get("core_seconds", 0)
        seeds.append(
            SeedResult(
                seed=run.seed,
                score=round(main.score, DIGITS),
                seen=None if main.seen is None else round(main.seen, DIGITS),
                mode=main.mode,
                factors={part: round(value, DIGITS) for part, value in main.parts.items()},
                details={name: round(value, DIGITS) for name, value in main.details.items()},
                predictions=main.evidence,
                run=run.id,
                core_seconds=round(seconds, 1),
            )
        )
        caveats += map(str, (*run.caveats, *folder.training_caveats(), *main.caveats))
        if folder.collapse():
            caveats.append(f"seed {run.seed} collapsed, and is counted")
    if entries.own[0].split.digest:
        caveats.append("the split fixes the labelled items, so the interval leaves their choice out")
    if entries.own[0].run.model.given_weights:
        caveats.append("it starts from files or fixed arrays, and whatever those have seen is not counted")
    task = entries.task
    return TaskResult(
        version=task.version, digest=task.digest, seeds=tuple(seeds), caveats=tuple(dict.fromkeys(caveats))
    )


def _scores(folder: RunFolder) -> ScoreFile:
    (fit,) = folder.run.evaluate.fits()
    if (scores := folder.read_scores(folder.run.last_step, fit.name)) is None:
        raise NoScore(run_status(folder).cause or "it has not finished")
    return scores


def _cost(entry: Entry, folder: RunFolder) -> dict[str, float]:
    """A run that failed has no weights to count."""
    with contextlib.suppress(InputError):
        return entry.representation(folder, entry.run.last_step, "cpu").cost()
    return {}


def _machines(folder: RunFolder) -> set[str]:
    named = {folder.started.get("cpu"), folder.scoring_cost(folder.run.last_step).get("cpu"), *folder.devices}
    return {name for name in named if name and name != "cpu"}
