"""The tables and the figures of docs/results.md, from the published runs."""

from collections.abc import Sequence
from functools import cache
from itertools import product

from compogen.paper.figures import FIGURES, figure
from compogen.paper.findings import judge, verdict_table
from compogen.paper.tables import SUBSET_NAMES, TABLE_4
from compogen.paper.task import FAMILY_NAMES, HEADLINE_MODELS, PAPER_MODES, PAPER_READOUTS, PaperTask, name_of
from compogen.report.chart import Chart
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.runs import SCORES, Arm
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, spread_cell
from compogen.store.folder import RunFolder
from scripts.publish import PUBLISHED, planned_runs

STUDY = PUBLISHED.name
ITEMS = {
    "headline": "0-VAE, 0-TCVAE and EL",
    "beta": "both VAEs at β = 0, 0.5, 1, 4 and 8",
    "share": "the headline's, on 5% and 10% of the combinations",
    "messages": "EL with 8, 10 or 12 tokens of 128, 256 or 512",
    "greedy": "EL-fix and EL-fix-det",
    "colour": "the headline's and greedy's, on colour-sprites",
}
UNTRAINED_SHOWN = ("vae-untrained", "el-untrained")
LABEL_COUNTS = (100, 500, 1000)
NOT_RUN = "not run"


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> Table:
    return Table(None, "", list(header), [list(map(Cell, row)) for row in rows], [], text_columns)


def _spread(sample: Sample) -> str:
    return spread_cell(sample).text if sample.evaluated else NOT_RUN


def score_pair(
    task: PaperTask, arm: Arm | None, mode: str, readout: str = "linear", **where: str | int
) -> str:
    """Accuracy / R²."""
    if arm is None:
        return NOT_RUN
    return " / ".join(_spread(task.score(arm, score, mode, readout, **where)) for score in SCORES)


def printed_pair(family: str, mode: str, subset: str = "test", readout: str = "linear") -> str:
    return " / ".join(TABLE_4.get((family, mode, subset, readout), [ABSENT]))


def _seeds(arm: Arm | None) -> str:
    return str(len(arm.trials) if arm else 0)


def _leads(task: PaperTask) -> list[tuple[str, str, Arm | None]]:
    """Each headline model's family, name and runs. Unlike in a report, a shorter arm never stands in."""
    return [(family, name_of(None, family), _lead(task, family)) for family in HEADLINE_MODELS]


def _lead(task: PaperTask, family: str) -> Arm | None:
    return next((arm for arm in task.family(family) if arm.run.id in _headline_ids()), None)


@cache
def _headline_ids() -> set[str]:
    return {run.id for run in planned_runs(STUDY, "headline")}


def headline(task: PaperTask) -> Table:
    rows = [
        [
            name,
            *(score_pair(task, arm, mode) for mode in PAPER_MODES),
            printed_pair(family, "post"),
            _seeds(arm),
        ]
        for family, name, arm in _leads(task)
    ]
    return plain_table(["model", *PAPER_MODES, "the paper's post", "seeds"], rows, 1)


def controls(task: PaperTask) -> Table:
    rows = [
        [arm.label, mode, score_pair(task, arm, mode), score_pair(task, arm, mode, "gbt"), _seeds(arm)]
        for arm in task.arms
        if arm.is_control and arm.run.id in _headline_ids() and not arm.label.startswith("tcvae")
        for mode in arm.modes
        if mode != "latent_onehot"
    ]
    return plain_table(["control", "mode", "linear", "trees", "seeds"], rows, 2)


def table_4(task: PaperTask) -> Table:
    rows = []
    for (family, name, arm), mode, readout in product(_leads(task), PAPER_MODES, PAPER_READOUTS):
        if family != "tcvae":
            ours = [score_pair(task, arm, mode, readout, subset=subset) for subset in SUBSET_NAMES]
            printed = [printed_pair(family, mode, subset, readout) for subset in SUBSET_NAMES]
            cells = [cell for pair in zip(ours, printed, strict=True) for cell in pair]
            rows.append([name, mode, READOUT_LABELS[readout], *cells])
    columns = [title for name in SUBSET_NAMES.values() for title in (name, "paper")]
    return plain_table(["model", "mode", "readout", *columns], rows, 3)


def labels(task: PaperTask) -> Table:
    rows = [
        [name, mode, *(score_pair(task, arm, mode, n_labels=count) for count in LABEL_COUNTS)]
        for (_, name, arm), mode in product(_leads(task), ("pre", "post"))
    ]
    return plain_table(["model", "mode", *(f"{count:,} labels" for count in LABEL_COUNTS)], rows, 2)


def claims(task: PaperTask) -> Table | None:
    """None while a headline model is missing, since a shorter arm would be judged in its place."""
    if not all(arm for _, _, arm in _leads(task)):
        return None
    table = verdict_table(task, judge([task])[task])
    # The page explains the marks itself.
    return plain_table(table.header, [[cell.text for cell in row] for row in table.rows], table.text_columns)


def colour(task: PaperTask) -> Table:
    """The models, and then the controls that show how much they learned."""
    arms = [(name_of(arm, family), arm) for family in FAMILY_NAMES for arm in task.family(family)]
    arms += [(arm.label, arm) for arm in task.arms if arm.run.model.name in UNTRAINED_SHOWN]
    rows = [
        [
            name,
            *(score_pair(task, arm, mode) for mode in PAPER_MODES),
            score_pair(task, arm, "post", n_labels=LABEL_COUNTS[0]),
            _seeds(arm),
        ]
        for name, arm in arms
    ]
    return plain_table(["model", *PAPER_MODES, f"post, {LABEL_COUNTS[0]} labels", "seeds"], rows)


def items(folders: Sequence[RunFolder]) -> Table:
    """How much of each item is published. Items share some runs."""
    rows = []
    for item in ITEMS:
        planned = [run for run in planned_runs(STUDY, item) if run.trains]
        minutes = [one.log.core_seconds() / 60 for one in folders if one.run in planned]
        rows.append(
            [
                item,
                ITEMS[item],
                listing(f"{steps:,}" for steps in sorted({run.last_step for run in planned})),
                f"{len(minutes)} of {len(planned)}",
                f"{min(minutes):.0f} to {max(minutes):.0f}" if minutes else ABSENT,
            ]
        )
    return plain_table(["item", "models", "steps", "runs published", "core-minutes a run"], rows, 2)


def figures(task: PaperTask) -> dict[str, Chart]:
    """Those of the paper's figures that the runs allow."""
    return {f"figure{number}": chart for number in FIGURES if (chart := figure(number, task))}
