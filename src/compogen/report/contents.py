"""What the page holds, and in which order."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from compogen.methods import METHODS
from compogen.metrics import METRICS
from compogen.readouts import READOUTS
from compogen.report import breakdown, failures, headline, overview, provenance
from compogen.report.caveats import trouble
from compogen.report.labels import KINDS, counted, listing
from compogen.report.matrices import heatmaps
from compogen.report.metric_tables import metric_tables
from compogen.report.pictures import gallery
from compogen.report.runs import Arm, Task, some_of_each_model
from compogen.report.sections import Additions, Details, Section
from compogen.report.split_map import split_map
from compogen.sources.controls import PLAIN_CONTROLS

# A study may have thousands of runs. The headline and results.csv hold them all, and the rest has these limits.
MOST_DRAWN_TASKS = 8
MOST_ROWS = 40
MOST_PANELS = 5
MOST_PICTURED = 6
MOST_DIAGNOSED = 4


@dataclass(frozen=True)
class Contents:
    summary: str
    alerts: list[str]
    """What the reader must know before the first number."""
    troubled: bool
    chapters: list[Section]
    terms: dict[str, dict[str, str]]
    """The meanings of the readouts, models and metrics that the page shows."""
    shown: set[str | None]
    """Its scores and modes."""
    has_autoencoders: bool
    versions: str


def compile_contents(tasks: Sequence[Task], additions: Additions) -> Contents:
    arms = [arm for task in tasks for arm in task.arms]
    troubles = Counter(filter(None, (trouble(trial) for task in tasks for trial in task.trials)))
    alerts = additions.caveats(arms)
    if len(tasks) > MOST_DRAWN_TASKS:
        alerts.append(f"Only the first {MOST_DRAWN_TASKS} of {len(tasks)} data sets and splits get figures.")
    if troubles:
        alerts.append(listing(f"{counted(n, 'run')} {kind}" for kind, n in sorted(troubles.items())) + ".")
    chapters = [_task_chapter(task, drawn=index < MOST_DRAWN_TASKS) for index, task in enumerate(tasks)]
    chapters += [*additions.chapters(tasks[:MOST_DRAWN_TASKS]), _runs_chapter(tasks)]
    shown = {name for arm in arms for key in arm.keys for name in (key.metric, key.mode, key.readout)}
    return Contents(
        _summary(arms),
        alerts,
        bool(troubles),
        list(filter(None, chapters)),
        terms=_terms(arms, shown),
        shown=shown,
        has_autoencoders=any(arm.run.model.architecture for arm in arms),
        versions=_versions(tasks),
    )


def _terms(arms: Sequence[Arm], shown: set[str | None]) -> dict[str, dict[str, str]]:
    built_in = {arm.run.model.name for arm in arms if arm.run.model.digest is None}
    return {
        "readouts": {one.label: one.summary for name, one in READOUTS.items() if name in shown},
        "models": {f"{name}, {one.label}": one.summary for name, one in METHODS.items() if name in built_in},
        "controls": {name: one.summary for name, one in PLAIN_CONTROLS.items() if name in built_in},
        "metrics": {one.label: one.summary for one in METRICS.values() if shown.intersection(one.scores)},
    }


def _summary(arms: Sequence[Arm]) -> str:
    runs: Counter[str] = Counter(arm.run.kind for arm in arms for _ in arm.trials)
    seeds = {trial.run.seed for arm in arms for trial in arm.trials}
    counts = listing(counted(runs[kind], noun) for kind, noun in KINDS.items() if runs[kind])
    return f"{counts} on {listing((arm.run.data.name for arm in arms), most=4)}, with {counted(len(seeds), 'seed')}."


def _versions(tasks: Sequence[Task]) -> str:
    found = defaultdict(set)
    for trial in (trial for task in tasks for trial in task.trials):
        for library, version in trial.folders[0].versions.items():
            found[library].add(str(version))
    return ", ".join(f"{library} {' / '.join(sorted(versions))}" for library, versions in found.items())


def _chosen(arms: Sequence[Arm], most: int) -> tuple[list[Arm], str | None]:
    """At most so many arms, and what to tell the reader if that leaves some out."""
    chosen = some_of_each_model(arms, most)
    note = (
        f"At most {most} of the {len(arms):,} models are shown here, picked without regard to their scores."
    )
    return chosen, note if len(chosen) < len(arms) else None


def _task_chapter(task: Task, *, drawn: bool) -> Section:
    def section(name: str, title: str, *blocks: object) -> Section:
        return Section(f"{name}-{task.slug}", title, *blocks)

    listed, unlisted = _chosen(task.arms, MOST_ROWS)
    variants, differences = headline.variant_table(task, listed), headline.difference_table(task, task.arms)
    scores = section(
        "headline",
        "Headline scores",
        _HEADLINE,
        headline.headline_table(task, task.arms),
        headline.angle_table(task, listed),
        Details("Each mode of the controls", headline.control_table(task, listed), unlisted),
        Details("Scores for harder splits", variants, unlisted, shut=task.has_random_split),
        Details("Differences, paired by seed", differences, shut=not headline.is_comparison(task)),
        Details("Each factor", *breakdown.factor_tables(task, listed), unlisted),
        Details("Each subset of items", *breakdown.subset_tables(task, listed), unlisted),
    )
    metrics, split = metric_tables(task, task.arms), section("split", "The split", split_map(task))
    if not drawn:
        return Section(task.slug, task.title, scores, section("metrics", "Metrics", *metrics), split)

    panels, unpanelled = _chosen(task.models or task.arms[-1:], MOST_PANELS)
    stepped, unstepped = _chosen([arm for arm in task.models if len(arm.steps) > 1], MOST_PANELS)
    trained, unpictured = _chosen([arm for arm in task.arms if arm.is_trained], MOST_PICTURED)
    measured, unmeasured = _chosen(task.models or task.arms, MOST_PICTURED)
    matrices = list(filter(None, map(heatmaps, measured)))
    curves, losses = overview.learning_curves(task, trained), provenance.reconstruction_table(task)
    sections = [
        section("failures", "Where it fails", *_failures(task, listed)),
        section("modes", "By mode", overview.by_mode(task, listed), unlisted),
        section("labels", "By label count", overview.by_labels(task, panels), unpanelled),
        section("steps", "By training step", overview.by_step(task, stepped), unstepped),
        section("metrics", "Metrics", *metrics, *([_MATRICES, *matrices, unmeasured] if matrices else [])),
        section("training", "Training", curves, unpictured, losses),
        section("samples", "What the models see and say", *map(gallery, trained), unpictured),
    ]
    return Section(task.slug, task.title, scores, *sections, split)


def _failures(task: Task, arms: Sequence[Arm]) -> list[object]:
    found = {arm: one for arm in arms if (one := failures.diagnosed(task, arm))}
    models = [arm for arm in found if not arm.is_control] or list(found)[:1]
    # A user's own model is what the reader came for.
    own = [arm for arm in models if arm.run.model.digest][:MOST_DIAGNOSED]
    others = some_of_each_model(
        [arm for arm in reversed(models) if arm not in own], MOST_DIAGNOSED - len(own)
    )
    shown = sorted((found[arm] for arm in (*own, *others)), key=lambda one: -task.standing(one.arm, one.mode))
    pictured = [
        Details(
            one.name,
            failures.error_maps(task, one, number),
            failures.confusions(task, one, number),
            failures.worst_items(one),
            shut=number > 1,
        )
        for number, one in enumerate(shown, 1)
    ]
    note = "Each model is shown with its best mode."
    if len(shown) < len(models):
        note += (
            f" {len(shown)} of the {len(models)} have pictures here, and `compogen.plots` draws any other's."
        )
    return [
        note,
        failures.gap_table(task, list(found.values())),
        failures.by_distance(task, shown),
        *pictured,
    ]


_HEADLINE = (
    "Accuracy is the share of classes got right, and R² the share of an ordered factor's variance explained, by a "
    "linear readout or by boosted trees. Each dot is one seed, on a line from 0 (or less) to 100. Grey rows are "
    "controls."
)
_MATRICES = (
    "The matrices behind the metrics: how much each code (a row) says about each factor (a column). The darkest cell "
    "is each matrix's largest. A disentangled code has one dark cell in each column, and no two in a row."
)


def _runs_chapter(tasks: Sequence[Task]) -> Section:
    warned = Counter(warning for task in tasks for trial in task.trials for warning in trial.status.warnings)
    warnings = [f"{counted(count, 'run')} warned: {warning}" for warning, count in warned.most_common(10)]
    troubled = provenance.trouble_table(tasks, ("failed", "damaged", "collapsed"))
    unfinished = Details("Still to finish", provenance.trouble_table(tasks, ("unfinished",)))
    settings = (
        Details(task.title, provenance.settings_table(task), provenance.run_table(task)) for task in tasks
    )
    return Section(
        "runs",
        "The runs",
        Section("trouble", "Failed, collapsed and unfinished runs", troubled, unfinished),
        Section("settings", "Settings", *warnings, *settings),
    )
