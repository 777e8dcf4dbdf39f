"""Results side by side, each checked against its evidence, with those of its scores that count."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from compogen.arguments import PathLike
from compogen.errors import InputError, option
from compogen.report.labels import listing, one_line
from compogen.report.stats import Sample, average, holm, paired_p_values
from compogen.study.entries import Track
from compogen.suites.evidence import Marked, examiner
from compogen.suites.result import RESULT, Result, read_result
from compogen.suites.suite import BUILT_IN, DEFAULT_SUITE, MEAN, Suite, built_in_suites, load_suite
from compogen.suites.tracks import TRACKS, checked_track

SIGNIFICANCE = 0.05
VERDICTS = ("behind", "probably behind", "cannot be told from", "probably ahead of", "ahead of")
"""A probable difference passes its own test, but not the correction for the number of tests."""


@dataclass(frozen=True, eq=False)
class Standing:
    name: str
    result: Result
    track: Track
    samples: dict[str, dict[str, Sample]]
    """By measure, such as `score`; then by task where it has any seed, and `MEAN` where it has all of every task."""
    marked: dict[str, dict[int, Marked]]
    """By task and seed."""
    gaps: tuple[str, ...]
    """Why it has no overall score."""
    is_given: bool
    """Whether the user gave it, and it does not ship with the package."""

    @property
    def scores(self) -> dict[str, Sample]:
        return self.samples.get("score", {})

    @property
    def seen(self) -> dict[str, Sample]:
        return self.samples.get("seen", {})


def result_file(path: PathLike) -> Path:
    given = Path(path).expanduser()
    return given / RESULT if given.is_dir() else given


def suite_of(results: Sequence[PathLike], named: PathLike | None) -> Suite:
    """The suite that the user names, or else the first result's. A result cannot name a file to be opened."""
    if named is not None or not results:
        return load_suite(DEFAULT_SUITE if named is None else named)
    if (name := read_result(result_file(results[0])).suite) not in built_in_suites():
        raise InputError(
            f"{results[0]} is a result of {name!r}, which is not built in: name its file with {option('suite')}"
        )
    return load_suite(name)


def shipped_paths(suite: Suite) -> list[Path]:
    return sorted(path for path in BUILT_IN.glob("*/*.json") if path.parent.name == suite.name)


def standings(suite: Suite, given: Sequence[PathLike]) -> list[Standing]:
    """The results that ship, and those given. A copy counts once, and a name that recurs gets its file's beside it."""
    files = [(path, False) for path in shipped_paths(suite)] + [(result_file(path), True) for path in given]
    distinct: dict[str, tuple[Result, Path, bool]] = {}
    for path, is_given in files:
        result = read_result(path)
        distinct[json.dumps(result.model_dump())] = result, path, is_given
    names = Counter(one_line(result.model).strip() for result, _, _ in distinct.values())
    entries = []
    for result, path, is_given in distinct.values():
        one = standing(suite, result, path, is_given=is_given)
        is_namesake = is_given and names[one.name.strip()] > 1
        entries.append(replace(one, name=one_line(f"{one.name} ({path})")) if is_namesake else one)
    return entries


def standing(suite: Suite, result: Result, path: Path, *, is_given: bool = True) -> Standing:
    if result.suite != suite.name:
        raise InputError(
            f"{path} is a result of the suite {one_line(result.suite)}, not of {suite.name}, and the two never "
            f"merge: name its suite with {option('suite')}"
        )
    for unknown in sorted(result.tasks.keys() - {task.name for task in suite.tasks}):
        raise InputError(
            f"{path} has a task {unknown!r}, which {suite.name} lacks: it is from another version of it"
        )
    try:
        track = checked_track(result, suite.budget)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    marked, gaps = _marked(suite, result, path)
    samples: dict[str, dict[str, Sample]] = defaultdict(dict)
    for task, seeds in marked.items():
        notes = tuple(map(one_line, result.tasks[task].caveats))
        for measure in dict.fromkeys(measure for one in seeds.values() for measure in one.scores):
            values = {seed: one.scores[measure] for seed, one in seeds.items() if measure in one.scores}
            samples[measure][task] = Sample(values, notes=notes if measure == "score" else ())
    for by_task in samples.values():
        if not gaps and len(by_task) == len(suite.tasks):
            by_task[MEAN] = average(list(by_task.values()))
    return Standing(one_line(result.model), result, track, dict(samples), marked, tuple(gaps), is_given)


def _marked(suite: Suite, result: Result, path: Path) -> tuple[dict[str, dict[int, Marked]], list[str]]:
    """The tasks that count, and what the result lacks."""
    marked, gaps = {}, []
    for task in suite.tasks:
        if (found := result.tasks.get(task.name)) is None:
            continue
        if (found.version, found.digest) != (task.version, task.digest):
            is_older = found.version != task.version
            which = f"version {found.version}, not {task.version}" if is_older else "other settings"
            gaps.append(f"its {task.name} is from {which}, and is left out")
            continue
        if (seeds := {one.seed for one in found.seeds}) - set(task.seeds):
            raise InputError(
                f"{path} is damaged: the seeds of {task.name} are {list(task.seeds)}, not {sorted(seeds)}"
            )
        marker = examiner(task)
        try:
            marked[task.name] = {one.seed: marker.mark(one) for one in found.seeds}
        except ValueError as error:
            raise InputError(f"{path} is damaged: in {task.name}, {error}") from None
        if len(seeds) < len(task.seeds):
            gaps.append(f"its {task.name} has {len(seeds)} of {len(task.seeds)} seeds")
    if absent := [task.name for task in suite.tasks if task.name not in result.tasks]:
        gaps.append(f"it lacks {listing(absent)}")
    return marked, gaps


class Ranking:
    """Who is ahead of whom on one task, or on the mean, by t tests that are paired by seed.

    Holm's correction is over the pairs within a track. The pairs across tracks are one more family, which decides no
    rank, so that a new entry in one track leaves the ranks of the others alone.
    """

    def __init__(self, suite: Suite, entries: Sequence[Standing], task: str = MEAN) -> None:
        self.suite, self.entries, self.task = suite, entries, task
        whole = [one for one in entries if task in one.scores and one.scores[task].n == len(suite.seeds)]
        self.whole = sorted(whole, key=lambda one: -one.scores[task].mean)
        """Those that have every seed, best first."""
        self._place = {one: place for place, one in enumerate(self.whole)}
        values = np.array([[one.scores[task].values[seed] for seed in suite.seeds] for one in self.whole])
        self._tracks = np.array([list(TRACKS).index(one.track) for one in self.whole], int)
        higher, lower = np.triu_indices(len(whole), 1)
        p_values = paired_p_values((values[higher] - values[lower]).reshape(-1, len(suite.seeds)))
        families = np.where(self._tracks[higher] == self._tracks[lower], self._tracks[higher], -1)
        self._passes_alone, self._is_ahead = np.zeros((2, len(whole), len(whole)), bool)
        self._passes_alone[higher, lower] = p_values < SIGNIFICANCE
        for pairs in (families == family for family in np.unique(families)):
            self._is_ahead[higher[pairs], lower[pairs]] = holm(p_values[pairs]) < SIGNIFICANCE

    def of_track(self, track: Track) -> list[Standing]:
        """Best first, and then those that have no rank."""
        unranked = (one for one in self.entries if one not in self._place)
        return [one for one in (*self.whole, *unranked) if one.track == track]

    def rank(self, one: Standing) -> tuple[int, int] | None:
        """The best and the worst place in its track that the tests leave open."""
        if (place := self._place.get(one)) is None:
            return None
        rivals = self._tracks == self._tracks[place]
        return 1 + int(self._is_ahead[rivals, place].sum()), int((rivals & ~self._is_ahead[place]).sum())

    def rivals(self, one: Standing, *, in_track: bool) -> dict[str, list[Standing]]:
        """The others in its track, or outside it, by each of `VERDICTS`. The nearest come first."""
        place = self._place[one]
        others = np.argsort(np.abs(np.arange(len(self.whole)) - place), kind="stable")[1:]
        others = others[(self._tracks[others] == self._tracks[place]) == in_track]
        leads = sum(
            wins[place, others].astype(int) - wins[others, place]
            for wins in (self._passes_alone, self._is_ahead)
        )
        return {
            verdict: [self.whole[other] for other in others[leads == lead].tolist()]
            for lead, verdict in enumerate(VERDICTS, -2)
        }


def score_table(suite: Suite, entries: Sequence[Standing]) -> pd.DataFrame:
    """One row for each model and task."""
    rankings = {task: Ranking(suite, entries, task) for task in (*(task.name for task in suite.tasks), MEAN)}
    rows = [
        (
            *(one.name, track, task, round(sample.mean, 6), sample.n),
            round(one.seen.get(task, Sample()).mean, 6),
            *(rankings[task].rank(one) or (None, None)),
        )
        for track in TRACKS
        for one in rankings[MEAN].of_track(track)
        for task, sample in one.scores.items()
    ]
    columns = ["model", "track", "task", "score", "seeds", "seen", "best_rank", "worst_rank"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[-2:], "Int64"))
