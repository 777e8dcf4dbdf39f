"""From the folders of a benchmark's runs to its result."""

from collections.abc import Sequence
from pathlib import Path

from compogen.sources.controls import PLAIN_CONTROLS
from compogen.store.folder import RunFolder
from compogen.store.scores import ScoreRow
from compogen.store.state import run_status
from compogen.study.entries import Entry
from compogen.suites.entrants import Sitting, TaskPlan, track_of
from compogen.suites.main_score import NoScore, main_score, mean_of
from compogen.suites.result import DIGITS, Result, SeedResult, TaskResult


def gather(suite: str, plans: Sequence[TaskPlan], out: Path, *, name: str, command: str) -> Result:
    first = plans[0].sittings[0].entry
    folders = [RunFolder.planned(out, sitting.entry.run) for plan in plans for sitting in plan.sittings]
    model = first.run.model
    declared = model.method or (PLAIN_CONTROLS.get(model.name) if first.run.kind == "control" else None)
    return Result(
        suite=suite,
        model=name,
        track=track_of(first),
        about=declared.summary if declared else "",
        command=command,
        settings={
            key: value
            for key, value in first.run.settings().items()
            if key.startswith(("models.", "train.")) and value is not None
        },
        versions=dict(folders[0].versions),
        machines=tuple(sorted({machine for folder in folders for machine in _machines(folder)})),
        tasks={plan.task.name: _task_result(plan, out) for plan in plans},
    )


def _task_result(plan: TaskPlan, out: Path) -> TaskResult:
    seeds, caveats = [], []
    for sitting in plan.sittings:
        try:
            result, noted = _seed_result(sitting, out)
            seeds.append(result)
            caveats += noted
        except NoScore as cause:
            caveats.append(f"seed {sitting.entry.run.seed} has no score: {cause}")
    if plan.sittings[0].entry.split.digest:
        caveats.append("the split fixes the labelled items, so the interval leaves their choice out")
    task = plan.task
    return TaskResult(
        version=task.version, digest=task.digest, seeds=tuple(seeds), caveats=tuple(dict.fromkeys(caveats))
    )


def _seed_result(sitting: Sitting, out: Path) -> tuple[SeedResult, list[str]]:
    run, folder = sitting.entry.run, RunFolder.planned(out, sitting.entry.run)
    sizes = {factor.name: factor.size for factor in sitting.entry.data.factor_info}
    scored = main_score(_rows(sitting.entry, out), _rows(sitting.chance, out), sizes)
    result = SeedResult(
        seed=run.seed,
        score=round(mean_of(scored.factors), DIGITS),
        mode=scored.mode,
        factors={factor: round(value, DIGITS) for factor, value in scored.factors.items()},
        run=run.id,
        core_seconds=round(
            folder.log.core_seconds() + folder.scoring_cost(run.last_step).get("core_seconds", 0), 1
        ),
    )
    collapse = [f"seed {run.seed} collapsed, and is counted"] * bool(folder.collapse())
    return result, [*map(str, run.caveats), *collapse, *scored.caveats]


def _rows(entry: Entry, out: Path) -> list[ScoreRow]:
    folder, (fit,) = RunFolder.planned(out, entry.run), entry.run.evaluate.fits()
    if (piece := folder.read_scores(entry.run.last_step, fit.name)) is None:
        raise NoScore(run_status(folder).cause or "it has not finished")
    return piece.rows


def _machines(folder: RunFolder) -> set[str]:
    named = {folder.started.get("cpu"), folder.scoring_cost(folder.run.last_step).get("cpu"), *folder.devices}
    return {name for name in named if name and name != "cpu"}
