"""What a reader must know before trusting a number: samples, and runs that went wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from compogen.report.labels import counted, listing
from compogen.report.runs import Arm, Task, Trial

_DESCRIBED_AS = {
    "pending": "not started",
    "training": "still training",
    "evaluating": "still being evaluated",
}


def sample_notes(task: Task, arms: Sequence[Arm]) -> list[str]:
    """Says so if the headline's subset was only sampled."""
    total = (task.summary or {}).get(f"n_{task.subset}")
    scored = [arm for arm in arms if arm.score_keys]
    if not (limits := [arm.sampled for arm in scored if arm.sampled]):
        return []
    sizes = " or ".join(f"{limit:,}" for limit in sorted(set(limits)))
    which = "Scores" if len(limits) == len(scored) else "Some scores"
    of_all = f" of the {total:,}" if total else ""
    return [f"{which} are on a seeded sample of {sizes}{of_all} {task.subset} items."]


def trouble(trial: Trial) -> str | None:
    """One of `damaged`, `failed`, `unfinished` and `collapsed`; or None, for a run that ended well."""
    if trial.damage:
        return "damaged"
    if trial.status.state != "done":
        return "failed" if trial.status.state == "failed" else "unfinished"
    return "collapsed" if trial.collapse() else None


def trouble_detail(trial: Trial) -> str:
    status = trial.status
    if trial.damage:
        return trial.damage[0]
    if status.state == "failed":
        return status.cause or "no cause was recorded"
    if status.state == "done":
        return collapse.reason if (collapse := trial.collapse()) else ""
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


def caveats(task: Task, arms: Sequence[Arm]) -> list[str]:
    """The notes that go with any table or figure of these arms."""
    return [*task.added_caveats(arms), *sample_notes(task, arms), *trouble_notes(arms)]
