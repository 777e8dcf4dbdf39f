"""What the page holds, and in which order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from compogen.paper.cast import Cast, casts
from compogen.paper.claims import CLAIMS, Claim
from compogen.paper.figures import FIGURES
from compogen.paper.findings import RULE, Findings, comparison_table, judge, verdict_table
from compogen.paper.tables import table_3, table_4, table_4_as_printed
from compogen.report import breakdown, headline, overview, provenance
from compogen.report.caveats import length_notes, trouble
from compogen.report.chart import Chart
from compogen.report.labels import counted, listing
from compogen.report.matrices import Heatmaps, heatmaps
from compogen.report.metric_tables import metric_tables
from compogen.report.pictures import Gallery, gallery
from compogen.report.runs import Arm, Task, varied
from compogen.report.split_map import SplitMap, split_map
from compogen.report.table import Table

# A study may have thousands of runs. The headline and results.csv hold them all, and the rest has these limits.
MOST_DRAWN_TASKS = 8
MOST_ROWS = 40
MOST_PANELS = 5
MOST_PICTURED = 6


@dataclass(frozen=True)
class Fold:
    title: str
    blocks: Sequence["Block"]
    shut: bool = True


Block = str | Table | Chart | Gallery | Heatmaps | SplitMap | Fold


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Chapter:
    anchor: str
    title: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Contents:
    summary: str
    alerts: list[str]
    """What the reader must know before the first number."""
    troubled: bool
    chapters: list[Chapter]
    models: set[str]
    metrics: set[str]
    modes: set[str]
    """The guide explains only the models, metrics and modes that the page shows."""
    has_autoencoders: bool
    versions: str


def compile_contents(tasks: Sequence[Task]) -> Contents:
    arms = [arm for task in tasks for arm in task.arms]
    troubles = Counter(filter(None, (trouble(trial) for task in tasks for trial in task.trials)))
    alerts = length_notes(arms)
    if len(tasks) > MOST_DRAWN_TASKS:
        alerts.append(
            f"Only the first {MOST_DRAWN_TASKS} of {len(tasks)} data sets and splits get figures and claims."
        )
    if troubles:
        alerts.append(listing(f"{counted(n, 'run')} {kind}" for kind, n in sorted(troubles.items())) + ".")
    chapters = [_task_chapter(task, drawn=index < MOST_DRAWN_TASKS) for index, task in enumerate(tasks)]
    chapters += [_paper_chapter(casts(tasks[:MOST_DRAWN_TASKS])), _runs_chapter(tasks)]
    return Contents(
        _summary(arms),
        alerts,
        bool(troubles),
        [chapter for chapter in chapters if chapter.sections],
        models={arm.run.model.name for arm in arms},
        metrics={key.metric for arm in arms for key in arm.keys},
        modes={mode for arm in arms for mode in arm.modes},
        has_autoencoders=any(arm.run.model.architecture for arm in arms),
        versions=_versions(tasks),
    )


def _summary(arms: Sequence[Arm]) -> str:
    runs: Counter[str] = Counter(arm.run.kind for arm in arms for _ in arm.trials)
    nouns = {"trained": "trained run", "outside": "outside run", "control": "control"}
    seeds = {trial.run.seed for arm in arms for trial in arm.trials}
    counts = listing(counted(runs[kind], noun) for kind, noun in nouns.items() if runs[kind])
    return f"{counts} on {listing((arm.run.data.name for arm in arms), most=4)}, with {counted(len(seeds), 'seed')}."


def _versions(tasks: Sequence[Task]) -> str:
    found = defaultdict(set)
    for trial in (trial for task in tasks for trial in task.trials):
        for library, version in trial.folders[0].versions.items():
            found[library].add(str(version))
    return ", ".join(f"{library} {' / '.join(sorted(versions))}" for library, versions in found.items())


def _present(blocks: Iterable[Block | None]) -> list[Block]:
    """Words alone are left out: they speak of something that is not there."""
    present = [block for block in blocks if block]
    return present if any(not isinstance(block, str) for block in present) else []


def _fold(title: str, *blocks: Block | None, shut: bool = True) -> Fold | None:
    return Fold(title, present, shut) if (present := _present(blocks)) else None


def _section(anchor: str, title: str, *blocks: Block | None) -> Section | None:
    return Section(anchor, title, present) if (present := _present(blocks)) else None


def _chapter(anchor: str, title: str, *sections: Section | None) -> Chapter:
    return Chapter(anchor, title, [section for section in sections if section])


def _chosen(arms: Sequence[Arm], most: int) -> tuple[list[Arm], str | None]:
    """At most so many arms, and what to tell the reader if that leaves some out."""
    chosen = varied(arms, most)
    note = (
        f"At most {most} of the {len(arms):,} models are shown here, picked without regard to their scores."
    )
    return chosen, note if len(chosen) < len(arms) else None


def _task_chapter(task: Task, *, drawn: bool) -> Chapter:
    def section(name: str, title: str, *blocks: Block | None) -> Section | None:
        return _section(f"{name}-{task.slug}", title, *blocks)

    listed, unlisted = _chosen(task.arms, MOST_ROWS)
    variants, differences = headline.variant_table(task, listed), headline.difference_table(task, task.arms)
    scores = section(
        "headline",
        "Headline scores",
        _HEADLINE,
        headline.headline_table(task, task.arms),
        _fold("Scores for harder splits", variants, unlisted, shut=task.has_random_split),
        _fold("Differences, paired by seed", differences, shut=not headline.is_comparison(task)),
        _fold("Each factor", *breakdown.factor_tables(task, listed), unlisted),
        _fold("Each subset of items", *breakdown.subset_tables(task, listed), unlisted),
    )
    metrics, split = metric_tables(task, task.arms), section("split", "The split", split_map(task))
    if not drawn:
        return _chapter(task.slug, task.title, scores, section("metrics", "Metrics", *metrics), split)

    panels, unpanelled = _chosen(task.models or task.arms[-1:], MOST_PANELS)
    stepped, unstepped = _chosen([arm for arm in task.models if len(overview.steps_of(arm)) > 1], MOST_PANELS)
    trained, unpictured = _chosen([arm for arm in task.models if arm.run.kind == "trained"], MOST_PICTURED)
    measured, unmeasured = _chosen(task.models or task.arms, MOST_PICTURED)
    matrices = _present(map(heatmaps, measured))
    return _chapter(
        task.slug,
        task.title,
        scores,
        section("modes", "By mode", overview.by_mode(task, listed), unlisted),
        section("labels", "By label count", overview.by_labels(task, panels), unpanelled),
        section("steps", "By training step", overview.by_step(task, stepped), unstepped),
        section(
            "metrics",
            "Metrics",
            *metrics,
            *([_MATRICES, *matrices, unmeasured] if matrices else []),
        ),
        section(
            "training",
            "Training",
            overview.learning_curves(task, trained),
            unpictured,
            provenance.reconstruction_table(task),
        ),
        section("samples", "What the models see and say", *map(gallery, trained), unpictured),
        split,
    )


_HEADLINE = (
    "Accuracy is the share of classes got right, and R² the share of an ordered factor's variance explained, by a "
    "linear readout or by boosted trees. Each dot is one seed, on a line from 0 (or less) to 100. Grey rows are "
    "controls."
)
_MATRICES = (
    "The matrices behind the metrics: how much each code (a row) says about each factor (a column). The darkest cell "
    "is each matrix's largest. A disentangled code has one dark cell in each column, and no two in a row."
)


def _claim_fold(claim: Claim, judged: dict[Cast, Findings]) -> Fold | None:
    tables = (comparison_table(cast, claim, findings[claim]) for cast, findings in judged.items())
    return _fold(f"Claim {claim.number} in full: {claim.statement}", claim.method, *tables)


def _paper_chapter(found: Sequence[Cast]) -> Chapter:
    judged = judge(found)
    verdicts = [verdict_table(cast, findings) for cast, findings in judged.items()]
    claims = _section("claims", "Claims", RULE, *verdicts, *(_claim_fold(claim, judged) for claim in CLAIMS))
    fourth = _present(map(table_4, found))
    printed = _fold("The paper's own Table 4", table_4_as_printed()) if fourth else None
    tables = _section("tables", "Tables", *map(table_3, found), *fourth, printed)
    charts: list[Block] = []
    lacking = []
    for number, (figure, needs) in FIGURES.items():
        drawn = _present(map(figure, found))
        charts += drawn
        lacking += [] if drawn else [f"Figure {number} needs {needs}."]
    if lacking:
        charts.append(f"Not drawn from these runs: {' '.join(lacking)}")
    return _chapter("paper", "The paper's study", claims, tables, _section("figures", "Figures", *charts))


def _runs_chapter(tasks: Sequence[Task]) -> Chapter:
    warned = Counter(warning for task in tasks for trial in task.trials for warning in trial.status.warnings)
    warnings = [f"{counted(count, 'run')} warned: {warning}" for warning, count in warned.most_common(10)]
    return _chapter(
        "runs",
        "The runs",
        _section(
            "trouble",
            "Failed, collapsed and unfinished runs",
            provenance.trouble_table(tasks, ("failed", "collapsed")),
            _fold("Still to finish", provenance.trouble_table(tasks, ("unfinished",))),
        ),
        _section(
            "settings",
            "Settings",
            *warnings,
            *(
                _fold(task.title, provenance.settings_table(task), provenance.run_table(task))
                for task in tasks
            ),
        ),
    )
