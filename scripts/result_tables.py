"""The tables and the figure of docs/results.md, from the published runs."""

from collections.abc import Sequence
from functools import cache
from itertools import product

from compogen.paper.figures import model_style
from compogen.paper.findings import judge, verdict_table
from compogen.paper.tables import SUBSET_NAMES, TABLE_4
from compogen.paper.task import HEADLINE_MODELS, PAPER_MODES, PAPER_READOUTS, VAES, PaperTask, name_of
from compogen.readouts import SCORE_LABELS
from compogen.report.chart import Chart, Panel, Series
from compogen.report.labels import READOUT_LABELS
from compogen.report.runs import SCORES, Arm, Key
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, interval_text, number, spread_cell
from scripts.publish import planned_runs

LABEL_COUNTS = (100, 500, 1000)
NOT_RUN = "not run"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> Table:
    return Table(None, "", list(header), [list(map(Cell, row)) for row in rows], [], text_columns)


def _spread(sample: Sample) -> str:
    return spread_cell(sample).text if sample.evaluated else NOT_RUN


def _pair(task: PaperTask, arm: Arm | None, mode: str, readout: str = "linear", **where: str | int) -> str:
    """Accuracy / R²."""
    if arm is None:
        return NOT_RUN
    return " / ".join(_spread(task.score(arm, score, mode, readout, **where)) for score in SCORES)


def _printed(family: str, mode: str, subset: str = "test", readout: str = "linear") -> str:
    return " / ".join(TABLE_4.get((family, mode, subset, readout), [ABSENT]))


def _seeds(arm: Arm | None) -> str:
    return str(len(arm.trials) if arm else 0)


def _leads(task: PaperTask) -> list[tuple[str, str, Arm | None]]:
    """Each headline model's family, name and runs. Unlike in a report, a shorter arm never stands in."""
    return [(family, name_of(None, family), _arm(task, "headline", family)) for family in HEADLINE_MODELS]


def _arm(task: PaperTask, item: str, family: str) -> Arm | None:
    return next((arm for arm in _arms(task, item) if arm.run.model.name == family), None)


def _arms(task: PaperTask, item: str) -> list[Arm]:
    return [arm for arm in task.models if arm.run.id in _ids(item)]


@cache
def _ids(item: str) -> set[str]:
    return {run.id for run in planned_runs("cpu", item)}


def headline(task: PaperTask) -> Table:
    rows = [
        [name, *(_pair(task, arm, mode) for mode in PAPER_MODES), _printed(family, "post"), _seeds(arm)]
        for family, name, arm in _leads(task)
    ]
    return _table(["model", *PAPER_MODES, "the paper's post", "seeds"], rows, 1)


def controls(task: PaperTask) -> Table:
    rows = [
        [arm.label, mode, _pair(task, arm, mode), _pair(task, arm, mode, "gbt"), _seeds(arm)]
        for arm in task.arms
        if arm.is_control and not arm.label.startswith(("el-fix", "tcvae"))
        for mode in arm.modes
        if mode != "latent_onehot"
    ]
    return _table(["control", "mode", "linear", "trees", "seeds"], rows, 2)


def table_4(task: PaperTask) -> Table:
    rows = []
    for (family, name, arm), mode, readout in product(_leads(task), PAPER_MODES, PAPER_READOUTS):
        if family != "tcvae":
            ours = [_pair(task, arm, mode, readout, subset=subset) for subset in SUBSET_NAMES]
            printed = [_printed(family, mode, subset, readout) for subset in SUBSET_NAMES]
            cells = [cell for pair in zip(ours, printed, strict=True) for cell in pair]
            rows.append([name, mode, READOUT_LABELS[readout], *cells])
    columns = [title for name in SUBSET_NAMES.values() for title in (name, "paper")]
    return _table(["model", "mode", "readout", *columns], rows, 3)


def labels(task: PaperTask) -> Table:
    rows = [
        [name, mode, *(_pair(task, arm, mode, n_labels=count) for count in LABEL_COUNTS)]
        for (_, name, arm), mode in product(_leads(task), ("pre", "post"))
    ]
    return _table(["model", "mode", *(f"{count:,} labels" for count in LABEL_COUNTS)], rows, 2)


def claims(task: PaperTask) -> Table | None:
    """None while a headline model is missing, since a shorter arm would be judged in its place."""
    if not all(arm for _, _, arm in _leads(task)):
        return None
    table = verdict_table(task, judge([task])[task])
    # The page explains the marks once, at its top.
    return _table(table.header, [[cell.text for cell in row] for row in table.rows], table.text_columns)


def shorter(task: PaperTask) -> Table:
    rows = [
        [
            item,
            name_of(arm, arm.run.model.name),
            *(_pair(task, arm, mode) for mode in PAPER_MODES),
            _seeds(arm),
        ]
        for item in ("splits", "greedy", "beta")
        for arm in _arms(task, item)
    ]
    return _table(["item", "model", *PAPER_MODES, "seeds"], rows, 2)


def seen_and_unseen(tasks: Sequence[PaperTask]) -> Table:
    """Train beside test, which tells a model that learnt little from one that fails on the unseen alone."""
    rows = []
    for task, family, mode in product(tasks, HEADLINE_MODELS, ("pre", "post")):
        if arm := _arm(task, "splits", family):
            scores = [_pair(task, arm, mode, subset=subset) for subset in ("train", "test")]
            grid = _spread(task.score(arm, "r2_grid", mode))
            rows.append([task.split, name_of(arm, family), mode, *scores, grid, _seeds(arm)])
    return _table(["split", "model", "mode", "train items", "test items", "test grid R²", "seeds"], rows, 3)


def splits(tasks: Sequence[PaperTask]) -> Table:
    """EL's `post` less each VAE's `pre` and `post`, over the seeds that both have."""
    rows = []
    for task, family, mode in product(tasks, VAES, ("pre", "post")):
        el, rival = _arm(task, "splits", "el"), _arm(task, "splits", family)
        leads = [task.score(el, score, "post") - task.score(rival, score, mode) for score in SCORES]
        if seeds := min(lead.n for lead in leads):
            cells = [
                cell for lead in leads for cell in (number(100 * lead.mean, signed=True), interval_text(lead))
            ]
            rows.append([task.split, f"{name_of(None, family)} {mode}", *cells, str(seeds)])
    columns = [title for score in SCORES for title in (f"lead in {SCORE_LABELS[score]}", "95% interval")]
    return _table(["split", "rival", *columns, "seeds"], rows, 2)


def figure(task: PaperTask) -> Chart:
    """`post` and `pre` as training goes on. The models' steps differ, and their times do not."""
    leads = [(name, arm, family) for family, name, arm in _leads(task) if arm]

    def lines(score: str) -> list[Series]:
        return [
            Series(
                f"{name} {mode}",
                model_style(family, mode),
                [
                    (100 * step / arm.step, arm.sample(Key(score, mode, "linear", 500, "test"), step))
                    for step in arm.steps
                ],
            )
            for (name, arm, family), mode in product(leads, ("post", "pre"))
        ]

    ticks = {float(share): f"{share}%" for share in (25, 50, 75, 100)}
    panels = [
        Panel(lines(score), SCORE_LABELS[score], "share of the training", "per cent", ticks)
        for score in SCORES
    ]
    footer = f"{task.title}; test items, linear readout, 500 labels; small dots are seeds"
    return Chart("results", "", "", [panels], footer)
