"""The tables and the figure of docs/results.md, from the published runs."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

from compogen.paper.cast import HEADLINE_MODELS, VAES, Cast, name_of
from compogen.paper.figures import MODEL_STYLES
from compogen.paper.findings import judge, verdict_table
from compogen.paper.tables import SUBSET_NAMES, TABLE_4
from compogen.report.chart import Chart, Panel, Series, style
from compogen.report.labels import PAPER_MODES, READOUT_NAMES, SCORE_NAMES
from compogen.report.overview import steps_of
from compogen.report.runs import READOUTS, SCORES, Arm, Key
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, interval_text, number, spread_cell
from scripts.publish import planned_runs

LABEL_COUNTS = (100, 500, 1000)
NOT_RUN = "not run"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> Table:
    return Table(None, "", list(header), [list(map(Cell, row)) for row in rows], [], text_columns)


def _spread(sample: Sample) -> str:
    return spread_cell(sample).text if sample.evaluated else NOT_RUN


def _pair(cast: Cast, arm: Arm | None, mode: str, readout: str = "linear", **where: str | int) -> str:
    """Accuracy / R²."""
    if arm is None:
        return NOT_RUN
    return " / ".join(_spread(cast.score(arm, score, mode, readout, **where)) for score in SCORES)


def _printed(family: str, mode: str, subset: str = "test", readout: str = "linear") -> str:
    return " / ".join(TABLE_4.get((family, mode, subset, readout), [ABSENT]))


def _seeds(arm: Arm | None) -> str:
    return str(len(arm.trials) if arm else 0)


def _leads(cast: Cast) -> list[tuple[str, str, Arm | None]]:
    """Each headline model's family, name and runs. Unlike in a report, a shorter arm never stands in."""
    return [(family, name_of(None, family), _arm(cast, "headline", family)) for family in HEADLINE_MODELS]


def _arm(cast: Cast, item: str, family: str) -> Arm | None:
    return next((arm for arm in _arms(cast, item) if arm.run.model.name == family), None)


def _arms(cast: Cast, item: str) -> list[Arm]:
    return [arm for arm in cast.task.models if arm.run.id in _ids(item)]


@cache
def _ids(item: str) -> set[str]:
    return {run.id for run in planned_runs("cpu", item)}


def headline(cast: Cast) -> Table:
    rows = [
        [name, *(_pair(cast, arm, mode) for mode in PAPER_MODES), _printed(family, "post"), _seeds(arm)]
        for family, name, arm in _leads(cast)
    ]
    return _table(["model", *PAPER_MODES, "the paper's post", "seeds"], rows, 1)


def controls(cast: Cast) -> Table:
    rows = [
        [arm.label, mode, _pair(cast, arm, mode), _pair(cast, arm, mode, "gbt"), _seeds(arm)]
        for arm in cast.task.arms
        if arm.is_control and not arm.label.startswith(("el-fix", "tcvae"))
        for mode in arm.modes
        if mode != "latent_onehot"
    ]
    return _table(["control", "mode", "linear", "trees", "seeds"], rows, 2)


def table_4(cast: Cast) -> Table:
    rows = []
    for (family, name, arm), mode, readout in product(_leads(cast), PAPER_MODES, READOUTS):
        if family != "tcvae":
            ours = [_pair(cast, arm, mode, readout, subset=subset) for subset in SUBSET_NAMES]
            printed = [_printed(family, mode, subset, readout) for subset in SUBSET_NAMES]
            cells = [cell for pair in zip(ours, printed, strict=True) for cell in pair]
            rows.append([name, mode, READOUT_NAMES[readout], *cells])
    columns = [title for name in SUBSET_NAMES.values() for title in (name, "paper")]
    return _table(["model", "mode", "readout", *columns], rows, 3)


def labels(cast: Cast) -> Table:
    rows = [
        [name, mode, *(_pair(cast, arm, mode, n_labels=count) for count in LABEL_COUNTS)]
        for (_, name, arm), mode in product(_leads(cast), ("pre", "post"))
    ]
    return _table(["model", "mode", *(f"{count:,} labels" for count in LABEL_COUNTS)], rows, 2)


def claims(cast: Cast) -> Table | None:
    """None while a headline model is missing, since a shorter arm would be judged in its place."""
    if not all(arm for _, _, arm in _leads(cast)):
        return None
    return replace(verdict_table(cast, judge([cast])[cast]), notes=[], caveats=[])


def shorter(cast: Cast) -> Table:
    rows = [
        [
            item,
            name_of(arm, arm.run.model.name),
            *(_pair(cast, arm, mode) for mode in PAPER_MODES),
            _seeds(arm),
        ]
        for item in ("splits", "greedy", "beta")
        for arm in _arms(cast, item)
    ]
    return _table(["item", "model", *PAPER_MODES, "seeds"], rows, 2)


def seen_and_unseen(casts: Sequence[Cast]) -> Table:
    """Train beside test, which tells a model that learnt little from one that fails on the unseen alone."""
    rows = []
    for cast, family, mode in product(casts, HEADLINE_MODELS, ("pre", "post")):
        if arm := _arm(cast, "splits", family):
            scores = [_pair(cast, arm, mode, subset=subset) for subset in ("train", "test")]
            grid = _spread(cast.score(arm, "r2_grid", mode))
            rows.append([cast.task.split, name_of(arm, family), mode, *scores, grid, _seeds(arm)])
    return _table(["split", "model", "mode", "train items", "test items", "test grid R²", "seeds"], rows, 3)


def splits(casts: Sequence[Cast]) -> Table:
    """EL's `post` less each VAE's `pre` and `post`, over the seeds that both have."""
    rows = []
    for cast, family, mode in product(casts, VAES, ("pre", "post")):
        el, rival = _arm(cast, "splits", "el"), _arm(cast, "splits", family)
        leads = [cast.score(el, score, "post") - cast.score(rival, score, mode) for score in SCORES]
        if seeds := min(lead.n for lead in leads):
            cells = [
                cell for lead in leads for cell in (number(100 * lead.mean, signed=True), interval_text(lead))
            ]
            rows.append([cast.task.split, f"{name_of(None, family)} {mode}", *cells, str(seeds)])
    columns = [title for score in SCORES for title in (f"lead in {SCORE_NAMES[score]}", "95% interval")]
    return _table(["split", "rival", *columns, "seeds"], rows, 2)


def cost(casts: Sequence[Cast]) -> Table:
    """A row for each CPU that an arm ran on, since one takes up to twice as long as another."""
    rows = []
    for cast in casts:
        for arm in cast.task.models:
            by_cpu = defaultdict(list)
            for folder in (trial.folders[0] for trial in arm.trials):
                by_cpu[folder.started.get("cpu", ABSENT)].append(folder.log.rows()[-1]["seconds"] / 60)
            for cpu, minutes in sorted(by_cpu.items()):
                words = [cast.task.split, name_of(arm, arm.run.model.name), cpu]
                times = f"{statistics.fmean(minutes):.0f}", f"{sum(minutes) / 60:.1f}"
                rows.append([*words, f"{arm.step:,}", str(len(minutes)), *times])
    return _table(["split", "model", "CPU", "steps", "seeds", "core-minutes a run", "core-hours"], rows, 3)


def figure(cast: Cast) -> Chart:
    """`post` and `pre` as training goes on. The models' steps differ, and their times do not."""
    leads = [(name, arm, MODEL_STYLES[family]) for family, name, arm in _leads(cast) if arm]

    def lines(score: str) -> list[Series]:
        return [
            Series(
                f"{name} {mode}",
                style(colour, dash="-" if mode == "post" else "--", hollow=mode != "post"),
                [
                    (100 * step / arm.step, arm.sample(Key(score, mode, "linear", 500, "test"), step))
                    for step in steps_of(arm)
                ],
            )
            for (name, arm, colour), mode in product(leads, ("post", "pre"))
        ]

    ticks = {float(share): f"{share}%" for share in (25, 50, 75, 100)}
    panels = [
        Panel(lines(score), SCORE_NAMES[score], "share of the training", "per cent", ticks)
        for score in SCORES
    ]
    footer = f"{cast.task.title}; test items, linear readout, 500 labels; small dots are seeds"
    return Chart("results", "", "", [panels], footer)
