"""What a reader must know before trusting a number: short runs, samples, and runs that went wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from compogen.report.labels import counted, listing, value_text
from compogen.report.runs import Arm, Task, Trial
from compogen.spec.model import BUILT_IN_OPTIONS
from compogen.spec.run import Run
from compogen.spec.training import Training

_PAPER_ARCHITECTURES = ("table1", "base")
_VARIED_BY_THE_PAPER = ("beta", "length", "vocabulary")
_DESCRIBED_AS = {
    "pending": "not started",
    "training": "still training",
    "evaluating": "still being evaluated",
}


def paper_steps(run: Run) -> int:
    return 1_000_000 if run.data.name == "mpi3d-real" else 500_000


def is_short(run: Run) -> bool:
    return run.kind == "trained" and run.train.steps < paper_steps(run)


def departures(runs: Iterable[Run]) -> str:
    """Where these runs' models and training differ from the paper's, or nothing."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        if run.kind != "trained":
            continue
        paper = Training(steps=paper_steps(run)).recipe()
        ours = run.train.recipe()
        if run.model.digest is None and run.model.name in BUILT_IN_OPTIONS:
            paper |= BUILT_IN_OPTIONS[run.model.name]().model_dump(exclude=set(_VARIED_BY_THE_PAPER))
            ours |= run.model.options
        if (architecture := run.model.architecture_label()) not in _PAPER_ARCHITECTURES:
            found["architecture"][str(architecture)] = None
        for key, expected in paper.items():
            if ours[key] != expected:
                found[key.replace("_", " ")][
                    f"{ours[key]:,}" if key == "steps" else value_text(ours[key])
                ] = None
    return "; ".join(f"{key} {listing(values, most=4)}" for key, values in found.items())


def length_notes(arms: Sequence[Arm]) -> list[str]:
    trained = [arm.run for arm in arms if arm.run.kind == "trained"]
    short = [run for run in trained if is_short(run)]
    if not short:
        differences = departures(trained)
        return [f"Not the paper's recipe: {differences}."] if differences else []
    fewest, most = min(run.train.steps for run in short), max(run.train.steps for run in short)
    steps = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    which = "These" if len(short) == len(trained) else "Some of these"
    took = f"{min(map(paper_steps, short)):,}" + (
        "" if {run.data.name for run in short} <= {"dsprites"} else " or more"
    )
    return [f"{which} are short runs, not the paper's: {steps} steps, where the paper took {took}."]


def sample_notes(task: Task, arms: Sequence[Arm]) -> list[str]:
    """Says so if the headline's subset was only sampled."""
    total = (task.summary or {}).get(f"n_{task.subset}")
    scored = [arm for arm in arms if arm.score_keys]
    limits = [
        limit for arm in scored if (limit := arm.run.evaluate.max_items) and (total is None or limit < total)
    ]
    if not limits or task.subset == "labelled":
        return []
    sizes = " or ".join(f"{limit:,}" for limit in sorted(set(limits)))
    which = "Scores" if len(limits) == len(scored) else "Some scores"
    of_all = f" of the {total:,}" if total else ""
    return [f"{which} are on a seeded sample of {sizes}{of_all} {task.subset} items."]


def trouble(trial: Trial) -> str | None:
    """One of `failed`, `unfinished` and `collapsed`; or None, for a run that ended well."""
    if trial.status.state != "done":
        return "failed" if trial.status.state == "failed" else "unfinished"
    return "collapsed" if trial.collapse() else None


def trouble_detail(trial: Trial) -> str:
    status = trial.status
    if status.state == "failed":
        return status.cause or "no cause was recorded"
    if status.state == "done":
        return trial.collapse() or ""
    if trial.step < trial.run.last_step:
        return f"scored at step {trial.step:,}, and not at its last, {trial.run.last_step:,}"
    state = _DESCRIBED_AS.get(status.state, status.state)
    return f"{state}, at step {status.step:,} of {trial.run.last_step:,}" if status.step else state


def trouble_notes(arms: Sequence[Arm]) -> list[str]:
    runs: dict[str, list[tuple[Arm, Trial]]] = defaultdict(list)
    for arm in arms:
        for trial in arm.trials:
            if kind := trouble(trial):
                runs[kind].append((arm, trial))
    notes = []
    for kind, members in runs.items():
        names = listing((f"{arm.label} (seed {trial.run.seed})" for arm, trial in members), most=4)
        causes = {trouble_detail(trial).rstrip(".") for _, trial in members}
        cause = f": {causes.pop()}" if len(causes) == 1 else ""
        notes.append(f"{kind.capitalize()}: {counted(len(members), 'run')}, {names}{cause}.")
    return notes


def undefined_notes(rows: Iterable[tuple[str, str]]) -> list[str]:
    """The commonest reasons for undefined numbers, from pairs of a number's name and its reason."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in rows:
        names[reason.rstrip(".")].append(name)
    commonest = sorted(names, key=lambda reason: -len(names[reason]))[:4]
    return [f"Undefined {listing(names[reason])}: {reason}." for reason in commonest]


def caveats(task: Task, arms: Sequence[Arm] | None = None) -> list[str]:
    """The notes that go with any table or figure of these arms, which are by default all of the task's."""
    arms = task.arms if arms is None else arms
    return [*length_notes(arms), *sample_notes(task, arms), *trouble_notes(arms)]
