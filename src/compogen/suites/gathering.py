"""Gather a benchmark's result from the folders of its runs."""

import statistics
from collections.abc import Callable, Sequence

from compogen.store.folder import RunFolder
from compogen.store.scores import ScoreRow
from compogen.store.state import run_status
from compogen.study.entries import Entry
from compogen.suites.candidates import TaskEntries
from compogen.suites.result import DIGITS, Result, SeedResult, TaskResult
from compogen.tasks import NoScore
from compogen.version import __version__

FolderOf = Callable[[Entry], RunFolder]


def gather(
    suite: str, tasks: Sequence[TaskEntries], folder_of: FolderOf, *, name: str, command: str
) -> Result:
    first = tasks[0].own[0]
    folders = [folder_of(entry) for task in tasks for entry in task.own]
    settings = first.run.settings().items()
    return Result(
        suite=suite,
        model=name,
        track=first.track,
        about=first.summary,
        command=command,
        settings={
            key: value
            for key, value in settings
            if key.startswith(("models.", "train.")) and value is not None
        },
        versions=dict(folders[0].versions) | {"compogen": __version__},
        machines=tuple(sorted({machine for folder in folders for machine in _machines(folder)})),
        tasks={each.task.name: _task_result(each, folder_of) for each in tasks},
    )


def _task_result(entries: TaskEntries, folder_of: FolderOf) -> TaskResult:
    seeds, caveats = [], []
    for entry, chance in zip(entries.own, entries.chance, strict=True):
        run, folder = entry.run, folder_of(entry)
        try:
            main = entry.task.main_score(_rows(folder), _rows(folder_of(chance)))
        except NoScore as cause:
            caveats.append(f"seed {run.seed} has no score: {cause}")
            continue
        seconds = folder.log.core_seconds() + folder.scoring_cost(run.last_step).get("core_seconds", 0)
        seeds.append(
            SeedResult(
                seed=run.seed,
                score=round(statistics.fmean(main.parts.values()), DIGITS),
                mode=main.mode,
                factors={part: round(value, DIGITS) for part, value in main.parts.items()},
                run=run.id,
                core_seconds=round(seconds, 1),
            )
        )
        caveats += map(str, (*run.caveats, *folder.caveats(), *main.caveats))
        if folder.collapse():
            caveats.append(f"seed {run.seed} collapsed, and is counted")
    if entries.own[0].split.digest:
        caveats.append("the split fixes the labelled items, so the interval leaves their choice out")
    task = entries.task
    return TaskResult(
        version=task.version, digest=task.digest, seeds=tuple(seeds), caveats=tuple(dict.fromkeys(caveats))
    )


def _rows(folder: RunFolder) -> list[ScoreRow]:
    (fit,) = folder.run.evaluate.fits()
    if (scores := folder.read_scores(folder.run.last_step, fit.name)) is None:
        raise NoScore(run_status(folder).cause or "it has not finished")
    return scores.rows


def _machines(folder: RunFolder) -> set[str]:
    named = {folder.started.get("cpu"), folder.scoring_cost(folder.run.last_step).get("cpu"), *folder.devices}
    return {name for name in named if name and name != "cpu"}
