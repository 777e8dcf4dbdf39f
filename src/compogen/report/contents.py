"""What the page holds, and in which order."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from compogen.methods import METHODS
from compogen.metrics import METRICS
from compogen.readouts import READOUTS
from compogen.report import failures, headline, overview, provenance, score_tables
from compogen.report.labels import KINDS, counted, listing
from compogen.report.metric_tables import heatmaps, metric_tables
from compogen.report.pictures import gallery, slot_gallery
from compogen.report.results import ModelResults, SplitResults, some_of_each_name
from compogen.report.sections import Additions, Details, Section
from compogen.report.split_map import split_map
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.store.state import run_status

# A study may have thousands of runs. The headline and results.csv hold them all, and the rest has these limits.
MOST_DRAWN_SPLITS = 8
MOST_ROWS = 40
MOST_PANELS = 5
MOST_PICTURED = 6
MOST_DIAGNOSED = 4

_HEADLINE = (
    "Accuracy is the share of classes that a readout gets right, and grid R² the share of an ordered factor's variance "
    "that it explains. Each dot is one seed, on a line from 0 (or less) to 100. Grey rows are controls."
)
_MATRICES = (
    "The matrices behind the metrics: how much each code (a row) says about each factor (a column). The darkest cell "
    "is each matrix's largest. A disentangled code has one dark cell in each column, and no two in a row."
)


def page_contents(splits: Sequence[SplitResults], additions: Additions) -> dict[str, Any]:
    """The variables of the template report.html."""
    models = [model for results in splits for model in results.models]
    folders = [own[0] for model in models for own in model.folders.values()]
    alerts, troubles = (
        additions.caveats(models),
        Counter(one[0] for m in models for one in m.troubles.values()),
    )
    if len(splits) > MOST_DRAWN_SPLITS:
        alerts.append(
            f"Only the first {MOST_DRAWN_SPLITS} of {len(splits)} data sets and splits get figures."
        )
    runs = Counter(model.kind for model in models for _ in model.seeds)
    counts = listing(counted(runs[kind], noun) for kind, noun in KINDS.items() if runs[kind])
    seeds = counted(len({seed for model in models for seed in model.seeds}), "seed")
    versions = defaultdict(set)
    for library, version in (pair for folder in folders for pair in folder.versions.items()):
        versions[library].add(str(version))
    warned = Counter(warning for folder in folders for warning in run_status(folder).warnings)
    chapters = [
        _split_chapter(results, drawn=index < MOST_DRAWN_SPLITS) for index, results in enumerate(splits)
    ]
    chapters += [*additions.chapters(splits[:MOST_DRAWN_SPLITS]), _runs_chapter(splits, warned)]
    shown = {
        name
        for model in models
        for column in ("metric", "mode", "readout")
        for name in model.means[column].unique()
    }
    return {
        "summary": f"{counts} on {listing((results.dataset for results in splits), most=4)}, with {seeds}.",
        "alerts": alerts,
        "troubles": listing(f"{counted(n, 'run')} {state}" for state, n in sorted(troubles.items())),
        "chapters": list(filter(None, chapters)),
        "versions": versions,
        "has_autoencoders": any("models.architecture" in model.settings for model in models),
        # The guide explains only the terms that the page uses.
        "shown": shown,
        "built_in": {model.name for model in models if not model.is_users_own},
        "known": {"readouts": READOUTS, "methods": METHODS, "controls": PLAIN_CONTROLS, "metrics": METRICS},
    }


def _at_most(most: int, models: Sequence[ModelResults]) -> tuple[list[ModelResults], str | None]:
    """At most so many models, and what to tell the reader if that leaves some out."""
    chosen = some_of_each_name(models, most)
    note = (
        f"At most {most} of the {len(models):,} models are shown here, picked without regard to their scores."
    )
    return chosen, note if len(chosen) < len(models) else None


def _split_chapter(results: SplitResults, *, drawn: bool) -> Section:
    def section(name: str, title: str, *blocks: object) -> Section:
        return Section(f"{name}-{results.slug}", title, *blocks)

    everything, models = results.models, results.without_controls
    listed, unlisted = _at_most(MOST_ROWS, everything)
    differences = headline.difference_table(results, everything)
    scores = section(
        "headline",
        "Headline scores",
        _HEADLINE,
        headline.headline_table(results, everything),
        score_tables.matching_table(results, listed),
        score_tables.angle_table(results, listed),
        Details("Each mode of the controls", score_tables.control_table(results, listed), unlisted),
        Details("Other scores", score_tables.variant_table(results, listed), unlisted),
        Details("Differences, paired by seed", differences, shut=not headline.is_comparison(results)),
        Details("Each factor", *score_tables.factor_tables(results, listed), unlisted),
        Details("Each subset of items", *score_tables.subset_tables(results, listed), unlisted),
    )
    metrics, split = metric_tables(results, everything), section("split", "The split", split_map(results))
    if not drawn:
        return Section(results.slug, results.title, scores, section("metrics", "Metrics", *metrics), split)

    panels, unpanelled = _at_most(MOST_PANELS, models or everything[-1:])
    stepped, unstepped = _at_most(MOST_PANELS, [model for model in models if len(model.steps) > 1])
    trained, unpictured = _at_most(MOST_PICTURED, [model for model in models if model.is_trained])
    measured, unmeasured = _at_most(MOST_PICTURED, models or everything)
    matrices = list(filter(None, map(heatmaps, measured)))
    curves, losses = overview.learning_curves(results, trained), provenance.reconstruction_table(results)
    sections = [
        section("failures", "Where it fails", *_failures(results, listed)),
        section("slots", "Slots", score_tables.slot_table(results, listed), *map(slot_gallery, measured)),
        section("depth", "By depth", overview.by_depth(results, listed)),
        section("modes", "By mode", overview.by_mode(results, listed), unlisted),
        section("labels", "By label count", overview.by_labels(results, panels), unpanelled),
        section("steps", "By training step", overview.by_step(results, stepped), unstepped),
        section("metrics", "Metrics", *metrics, *([_MATRICES, *matrices, unmeasured] if matrices else [])),
        section("training", "Training", curves, unpictured, losses),
        section("samples", "What the models see and say", *map(gallery, trained), unpictured),
    ]
    return Section(results.slug, results.title, scores, *sections, split)


def _failures(results: SplitResults, listed: Sequence[ModelResults]) -> list[object]:
    found = {model: one for model in listed if (one := failures.diagnosed(results, model))}
    models = [model for model in found if not model.is_control] or list(found)[:1]
    # A user's own model is what the reader came for.
    own = [model for model in models if model.is_users_own][:MOST_DIAGNOSED]
    others = some_of_each_name(
        [model for model in reversed(models) if model not in own], MOST_DIAGNOSED - len(own)
    )
    shown = [found[model] for model in (*own, *others)]
    note = f"Each model is shown with {headline.how_chosen(results, list(found))}."
    if len(shown) < len(models):
        note += (
            f" {len(shown)} of the {len(models)} have pictures here, and `compogen.plots` draws any other's."
        )
    charts = (failures.error_maps, failures.confusions)
    return [
        note,
        failures.gap_table(results, list(found.values())),
        failures.by_distance(results, shown),
        *(
            Details(one.name, *(f(results, one, n) for f in charts), one, shut=n > 1)
            for n, one in enumerate(shown, 1)
        ),
    ]


def _runs_chapter(splits: Sequence[SplitResults], warned: Counter[str]) -> Section:
    warnings = [f"{counted(count, 'run')} warned: {warning}" for warning, count in warned.most_common(10)]
    troubled = provenance.trouble_table(splits, ("failed", "damaged", "collapsed"))
    unfinished = Details("Still to finish", provenance.trouble_table(splits, ("unfinished",)))
    settings = (
        Details(one.title, provenance.settings_table(one), provenance.run_table(one)) for one in splits
    )
    trouble = Section("trouble", "Failed, collapsed and unfinished runs", troubled, unfinished)
    return Section("runs", "The runs", trouble, Section("settings", "Settings", *warnings, *settings))
