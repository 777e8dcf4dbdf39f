"""Results side by side: which of their scores count, and their ranks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from compogen.errors import InputError, option
from compogen.report.labels import listing
from compogen.report.stats import Sample, average
from compogen.suites.result import RESULT, Result, Track, read_result
from compogen.suites.suite import BUILT_IN, MEAN, Suite

TRACKS: dict[Track, str] = {
    "trained": "trained on each task's train items, with no labels",
    "supervised": "trained on each task's train items, with all their factors",
    "frozen": "frozen models, which may have seen anything",
    "control": "controls",
}


@dataclass(frozen=True, eq=False)
class Standing:
    name: str
    result: Result
    scores: dict[str, Sample]
    """By task, where it has any seed; and under `MEAN` where it has every seed of every task."""
    gaps: tuple[str, ...]
    """Why it has no overall score."""
    is_given: bool
    """Whether the user gave it, and it does not ship with the package."""

    @property
    def core_minutes(self) -> float:
        return sum(seed.core_seconds for task in self.result.tasks.values() for seed in task.seeds) / 60


def shipped_paths(suite: Suite) -> list[Path]:
    return sorted(path for path in BUILT_IN.glob("*/*.json") if path.parent.name == suite.name)


def standings(suite: Suite, given: Sequence[Path]) -> list[Standing]:
    """The results that ship, and those given. A copy counts once, and a name that recurs gets its file's beside it."""
    files = [(path, False) for path in shipped_paths(suite)]
    files += [(path / RESULT if path.is_dir() else path, True) for path in given]
    distinct: dict[str, tuple[Result, Path, bool]] = {}
    for path, is_given in files:
        result = read_result(path)
        if result.suite != suite.name:
            raise InputError(
                f"{path} is a result of the suite {result.suite}, not of {suite.name}, and the two never merge: "
                f"name its suite with {option('suite')}"
            )
        distinct[result.model_dump_json()] = result, path, is_given
    names = Counter(result.model for result, _, _ in distinct.values())
    return [
        standing(
            suite,
            result,
            path,
            f"{result.model} ({path})" if is_given and names[result.model] > 1 else None,
            is_given,
        )
        for result, path, is_given in distinct.values()
    ]


def standing(
    suite: Suite, result: Result, path: Path, name: str | None = None, is_given: bool = True
) -> Standing:
    for unknown in sorted(result.tasks.keys() - {task.name for task in suite.tasks}):
        raise InputError(
            f"{path} has a task {unknown!r}, which {suite.name} lacks: it is from another version of it"
        )
    scores, gaps, absent = {}, [], []
    for task in suite.tasks:
        if (found := result.tasks.get(task.name)) is None:
            absent.append(task.name)
        elif (found.version, found.digest) != (task.version, task.digest):
            which = (
                f"version {found.version}, not {task.version}"
                if found.version != task.version
                else "other settings"
            )
            gaps.append(f"its {task.name} is from {which}, and is left out")
        else:
            values = {one.seed: one.score for one in found.seeds}
            if values.keys() - set(task.seeds):
                raise InputError(
                    f"{path} is damaged: the seeds of {task.name} are {list(task.seeds)}, not {[*values]}"
                )
            if values:
                scores[task.name] = Sample(values, notes=found.caveats)
            if len(values) < len(task.seeds):
                gaps.append(f"its {task.name} has {len(values)} of {len(task.seeds)} seeds")
    gaps += [f"it lacks {listing(absent)}"] * bool(absent)
    if not gaps:
        scores[MEAN] = average(list(scores.values()))
    return Standing(name or result.model, result, scores, tuple(gaps), is_given)


def ranked(rivals: Sequence[Standing], task: str, n_seeds: int) -> list[tuple[str, Standing]]:
    """Best first, each with the ranks that it may have. Only intervals that do not overlap put one above another."""
    scores = {one: one.scores[task] for one in rivals if task in one.scores and one.scores[task].n == n_seeds}
    intervals = {one: sample.interval() or (0.0, 1.0) for one, sample in scores.items()}
    places = []
    for one in sorted(scores, key=lambda one: -scores[one].mean):
        low, high = intervals[one]
        best = 1 + sum(other_low > high for other_low, _ in intervals.values())
        worst = len(scores) - sum(other_high < low for _, other_high in intervals.values())
        places.append((str(best) if best == worst else f"{best}–{worst}", one))
    return places + [("", one) for one in rivals if one not in scores]


def score_table(suite: Suite, entries: Sequence[Standing]) -> pd.DataFrame:
    """One row for each model and task."""
    rows = [
        (one.name, track, task, round(sample.mean, 6), sample.n)
        for track in TRACKS
        for _, one in ranked([one for one in entries if one.result.track == track], MEAN, len(suite.seeds))
        for task, sample in one.scores.items()
    ]
    return pd.DataFrame(rows, columns=["model", "track", "task", "score", "seeds"])
