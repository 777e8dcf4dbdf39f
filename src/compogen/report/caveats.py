"""The notes that go with a whole table or figure. A single number's caveats come with its row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from compogen.report.labels import counted, listing, prose
from compogen.report.results import ModelResults, SplitResults
from compogen.report.stats import Sample


def caveats(results: SplitResults, models: Sequence[ModelResults]) -> list[str]:
    """The caller's own notes, any sampling of the items, and the runs that went wrong."""
    notes, scored = results.added_caveats(models), [model.sampled for model in models if model.modes]
    if limits := sorted({limit for limit in scored if limit}):
        sizes = " or ".join(f"{limit:,}" for limit in limits)
        of_all = f" of the {total:,}" if (total := results.summary.get(f"n_{results.subset}")) else ""
        which = "Scores" if all(scored) else "Some scores"
        notes = [*notes, f"{which} are on a seeded sample of {sizes}{of_all} {results.subset} items."]
    return notes + trouble_notes(models)


def mode_notes(results: SplitResults, models: Sequence[ModelResults]) -> list[str]:
    """Why a benchmark's report and its leaderboard may give two scores for one model."""
    note = "Here one mode serves all seeds. A leaderboard takes each seed's best on validation items, so it may differ."
    choosing = (
        one for one in models if len(one.modes) > 1 < len(one.seeds) and "group_score" not in one.metrics
    )
    return [note] * ("score" in results.scores and any(choosing))


def trouble_notes(models: Sequence[ModelResults]) -> list[str]:
    runs: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for model in models:
        for seed, (state, cause) in model.troubles.items():
            runs[state].append((f"{model.label} (seed {seed})", prose(cause)))
    notes = []
    for state, members in runs.items():
        names, causes = zip(*members, strict=True)
        cause = f": {causes[0]}" if len(set(causes)) == 1 else ""
        notes.append(f"{state.capitalize()}: {counted(len(names), 'run')}, {listing(names, most=4)}{cause}.")
    return notes


def undefined_notes(samples: Iterable[tuple[str, Sample]]) -> list[str]:
    """The commonest reasons why these numbers, each given with its name, are undefined."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, sample in samples:
        for reason in sample.reasons:
            names[prose(reason)].append(name)
    commonest = sorted(names, key=lambda reason: -len(names[reason]))[:4]
    return [f"Undefined {listing(names[reason])}: {reason}." for reason in commonest]
