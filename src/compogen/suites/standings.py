"""Results side by side: which of their scores count, and their ranks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.errors import InputError, option
from compogen.report.labels import listing
from compogen.report.stats import Sample, average, holm, paired_p_values
from compogen.suites.evidence import Examiner
from compogen.suites.result import RESULT, Result, Track, read_result
from compogen.suites.suite import BUILT_IN, MEAN, Suite, Task

TRACKS: dict[Track, str] = {
    "trained": "trained on each task's train items, with no labels",
    "supervised": "trained on each task's train items, with all their factors",
    "unlimited": "trained for longer than the budget allows",
    "frozen": "frozen models, which may have seen anything",
    "control": "controls",
}
SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False)
class Standing:
    name: str
    result: Result
    track: Track
    scores: dict[str, Sample]
    """By task, where it has any seed; and under `MEAN` where it has every seed of every task."""
    seen: dict[str, Sample]
    """Likewise, for the tasks that have targets."""
    gaps: tuple[str, ...]
    """Why it has no overall score."""
    is_given: bool
    """Whether the user gave it, and it does not ship with the package."""


@cache
def examiner(task: Task) -> Examiner:
    return Examiner(task)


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
        _standing(suite, result, path, is_given, is_namesake=is_given and names[result.model] > 1)
        for result, path, is_given in distinct.values()
    ]


def _standing(suite: Suite, result: Result, path: Path, is_given: bool, *, is_namesake: bool) -> Standing:
    for unknown in sorted(result.tasks.keys() - {task.name for task in suite.tasks}):
        raise InputError(
            f"{path} has a task {unknown!r}, which {suite.name} lacks: it is from another version of it"
        )
    scores, seen, gaps, absent = {}, {}, [], []
    for task in suite.tasks:
        if (found := result.tasks.get(task.name)) is None:
            absent.append(task.name)
            continue
        if (found.version, found.digest) != (task.version, task.digest):
            is_older = found.version != task.version
            which = f"version {found.version}, not {task.version}" if is_older else "other settings"
            gaps.append(f"its {task.name} is from {which}, and is left out")
            continue
        values = {one.seed: one.score for one in found.seeds}
        if values.keys() - set(task.seeds):
            raise InputError(
                f"{path} is damaged: the seeds of {task.name} are {list(task.seeds)}, not {[*values]}"
            )
        marker = examiner(task)
        try:
            marker.check(found)
        except ValueError as error:
            raise InputError(f"{path} is damaged: in {task.name}, {error}") from None
        if values:
            scores[task.name] = Sample(values, notes=found.caveats)
        if with_labels := {one.seed: one.seen for one in found.seeds if one.seen is not None}:
            seen[task.name] = Sample(with_labels)
        if len(values) < len(task.seeds):
            gaps.append(f"its {task.name} has {len(values)} of {len(task.seeds)} seeds")
    gaps += [f"it lacks {listing(absent)}"] * bool(absent)
    for samples in (scores, seen):
        if not gaps and len(samples) == len(suite.tasks):
            samples[MEAN] = average(list(samples.values()))
    name = f"{result.model} ({path})" if is_namesake else result.model
    track = suite.track_of(result.track, result.images_seen)
    return Standing(name, result, track, scores, seen, tuple(gaps), is_given)


def ranked(rivals: Sequence[Standing], task: str, n_seeds: int) -> list[tuple[str, Standing]]:
    """Best first, each with the ranks that it may have.

    One is above another if a t test, paired by seed, says so after Holm's correction for all the pairs of rivals.
    """
    whole = [one for one in rivals if task in one.scores and one.scores[task].n == n_seeds]
    whole.sort(key=lambda one: -one.scores[task].mean)
    values = np.array([[score for _, score in sorted(one.scores[task].values.items())] for one in whole])
    higher, lower = np.triu_indices(len(whole), 1)
    differences = (values[higher] - values[lower]).reshape(-1, n_seeds)
    is_apart = holm(paired_p_values(differences)) < SIGNIFICANCE
    above, below = (np.bincount(side[is_apart], minlength=len(whole)) for side in (lower, higher))
    ranks = [
        "–".join(map(str, sorted({1 + up, len(whole) - down}))) for up, down in zip(above, below, strict=True)
    ]
    return [*zip(ranks, whole, strict=True), *(("", one) for one in rivals if one not in whole)]


def score_table(suite: Suite, entries: Sequence[Standing]) -> pd.DataFrame:
    """One row for each model and task."""
    rows = [
        (one.name, track, task, round(sample.mean, 6), sample.n, round(one.seen.get(task, Sample()).mean, 6))
        for track in TRACKS
        for _, one in ranked([one for one in entries if one.track == track], MEAN, len(suite.seeds))
        for task, sample in one.scores.items()
    ]
    return pd.DataFrame(rows, columns=["model", "track", "task", "score", "seeds", "seen"])
