"""What the page holds, and in which order."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from compogen.report import failures, headline, overview, provenance, score_tables
from compogen.report.answer import Answer, answer
from compogen.report.labels import KINDS, counted, listing, prose
from compogen.report.metric_tables import heatmaps, metric_tables
from compogen.report.pictures import gallery, slot_gallery
from compogen.report.results import ModelResults, SplitResults, some_of_each_name
from compogen.report.sections import Additions, Details, Section
from compogen.report.split_map import split_map
from compogen.report.terms import Terms, metric_terms, row_terms
from compogen.store.state import run_status

# A study may have thousands of runs. The headline and results.csv hold them all, and the rest has these limits.
MOST_DRAWN_SPLITS = 8
MOST_ROWS = 40
MOST_PANELS = 5
MOST_PICTURED = 6
MOST_DIAGNOSED = 4

_DOTS = "In this table each dot is one seed, on a line from 0 (or less) to 100."
_METRICS = (
    "Metrics describe how a representation is organised, with no readout. Higher is more compositional."
)
_MATRICES = (
    "The matrices behind the metrics: how much each code (a row) says about each factor (a column). The darkest cell "
    "is each matrix's largest. A disentangled code has one dark cell in each column, and no two in a row."
)


def page_contents(splits: Sequence[SplitResults], additions: Additions) -> dict[str, Any]:
    """The variables of the template report.html."""
    models = [model for results in splits for model in results.models]
    folders = [own[0] for model in models for own in model.folders.values()]
    alerts = additions.caveats(models)
    troubles = Counter(state for model in models for state, _ in model.troubles.values())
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
    answers = {results: found for results in splits[:MOST_DRAWN_SPLITS] if (found := answer(results))}
    chapters = [
        _split_chapter(results, answers.get(results), drawn=index < MOST_DRAWN_SPLITS, alone=len(splits) == 1)
        for index, results in enumerate(splits)
    ]
    chapters += [*additions.chapters(splits[:MOST_DRAWN_SPLITS]), _runs_chapter(splits, warned)]
    return {
        "summary": f"{counts} on {listing((results.dataset for results in splits), most=4)}, with {seeds}.",
        "answers": answers,
        "is_one_split": len(splits) == 1,
        "terms": Terms(pair for found in answers.values() for pair in _terms_of(found).items()),
        "alerts": alerts,
        "troubles": listing(f"{counted(n, 'run')} {state}" for state, n in sorted(troubles.items())),
        "chapters": list(filter(None, chapters)),
        "versions": versions,
        "has_autoencoders": any(model.run.model.architecture for model in models),
    }


def _terms_of(found: Answer) -> Terms:
    rows = [(one.model, one.mode) for one in (found.best, found.rival) if one]
    return row_terms(rows, found.best.scores, [found.readout])


def _at_most(most: int, models: Sequence[ModelResults]) -> tuple[list[ModelResults], str | None]:
    """At most so many models, and what to tell the reader if that leaves some out."""
    chosen = some_of_each_name(models, most)
    note = (
        f"At most {most} of the {len(models):,} models are shown here, picked without regard to their scores."
    )
    return chosen, note if len(chosen) < len(models) else None


def _split_chapter(results: SplitResults, found: Answer | None, *, drawn: bool, alone: bool) -> Section:
    def section(name: str, title: str, *blocks: object) -> Section:
        return Section(f"{name}-{results.slug}", title, *blocks)

    everything, models = results.models, results.without_controls
    listed, unlisted = _at_most(MOST_ROWS, everything)
    rows = [(model, mode) for model in everything for mode in results.headline_modes(model)]
    differences = headline.difference_table(results, everything)
    scores = section(
        "headline",
        "Headline scores",
        # The page opens with one split's whole answer, or with the brief ones of several.
        None if alone else found,
        score_tables.matching_table(results, listed),
        _DOTS * bool(results.labels),
        headline.headline_table(results, everything),
        row_terms(rows, results.scores, results.labels),
        score_tables.angle_table(results, listed),
        Details("Each mode of the controls", score_tables.control_table(results, listed), unlisted),
        Details("Other scores", score_tables.variant_table(results, listed), unlisted),
        Details("Differences, paired by seed", differences, shut=not headline.is_comparison(results)),
        Details("Each factor", *score_tables.factor_tables(results, listed), unlisted),
        Details("Each subset of items", *score_tables.subset_tables(results, listed), unlisted),
    )
    metrics = [_METRICS, *metric_tables(results, everything), metric_terms(everything)]
    split = section("split", "The split", split_map(results))
    if not drawn:
        return Section(results.slug, results.title, scores, section("metrics", "Metrics", *metrics), split)

    panels, unpanelled = _at_most(MOST_PANELS, models or everything[-1:])
    stepped, unstepped = _at_most(MOST_PANELS, [model for model in models if len(model.steps) > 1])
    trained, unpictured = _at_most(MOST_PICTURED, [model for model in models if model.is_trained])
    measured, unmeasured = _at_most(MOST_PICTURED, models or everything)
    deep = [model for model in listed if model.has_all_layers and len(model.modes) > 1]
    matrices = list(filter(None, map(heatmaps, measured)))
    curves, losses = overview.learning_curves(results, trained), provenance.reconstruction_table(results)
    sections = [
        section(
            "failures", "Where it fails", *_failures(results, listed, found.best.model if found else None)
        ),
        section("slots", "Slots", score_tables.slot_table(results, listed), *map(slot_gallery, measured)),
        section(
            "depth", "By depth", *(overview.by_depth(results, model, n) for n, model in enumerate(deep, 1))
        ),
        section(
            "modes",
            "By mode",
            None if deep and deep == models else overview.by_mode(results, listed),
            unlisted,
        ),
        section("labels", "By label count", overview.by_labels(results, panels), unpanelled),
        section("steps", "By training step", overview.by_step(results, stepped), unstepped),
        section("metrics", "Metrics", *metrics, *([_MATRICES, *matrices, unmeasured] if matrices else [])),
        section("training", "Training", curves, unpictured, losses),
        section("samples", "What the models see and say", *map(gallery, trained), unpictured),
    ]
    return Section(results.slug, results.title, scores, *sections, split)


def _failures(
    results: SplitResults, listed: Sequence[ModelResults], best: ModelResults | None
) -> list[object]:
    found = {model: one for model in listed if (one := failures.diagnosed(results, model))}
    models = [model for model in found if not model.is_control or model is best] or list(found)[:1]
    # The reader came for their own model, and then for the one that the answer names.
    own = [model for model in models if model.is_users_own] + [model for model in models if model is best]
    own = list(dict.fromkeys(own))[:MOST_DIAGNOSED]
    others = some_of_each_name(
        [model for model in reversed(models) if model not in own], MOST_DIAGNOSED - len(own)
    )
    shown = [found[model] for model in (*own, *others)]
    note = f"Each model is shown with {headline.how_chosen(results, list(found))}."
    if len(shown) < len(models):
        note += (
            f" {len(shown)} of the {len(models)} have pictures here, and compogen.plots draws any other's."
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
    warnings = [
        f"{counted(count, 'run')} warned: {prose(warning)}." for warning, count in warned.most_common(10)
    ]
    troubled = provenance.trouble_table(splits, ("failed", "damaged", "collapsed"))
    unfinished = Details("Still to finish", provenance.trouble_table(splits, ("unfinished",)))
    settings = (
        Details(one.title, provenance.settings_table(one), provenance.run_table(one)) for one in splits
    )
    trouble = Section("trouble", "Failed, collapsed and unfinished runs", troubled, unfinished)
    return Section("runs", "The runs", trouble, Section("settings", "Settings", *warnings, *settings))
