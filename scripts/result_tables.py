"""The tables and the figures of docs/results.md, from the published runs."""

from collections.abc import Sequence
from functools import cache
from itertools import product

from compogen.paper.experiments import (
    FAMILY_NAMES,
    HEADLINE_MODELS,
    PAPER_MODES,
    PAPER_READOUTS,
    PAPER_SCORES,
    PaperResults,
    name_of,
)
from compogen.paper.figures import FIGURES, figure
from compogen.paper.findings import all_findings, verdict_table
from compogen.paper.tables import SUBSET_NAMES, TABLE_4
from compogen.report.chart import Chart
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.results import ModelResults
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
    results: PaperResults, model: ModelResults | None, mode: str, readout: str = "linear", **where: str | int
) -> str:
    """Accuracy / R²."""
    if model is None:
        return NOT_RUN
    return " / ".join(_spread(results.score(model, score, mode, readout, **where)) for score in PAPER_SCORES)


def printed_pair(family: str, mode: str, subset: str = "test", readout: str = "linear") -> str:
    return " / ".join(TABLE_4.get((family, mode, subset, readout), [ABSENT]))


def _seeds(model: ModelResults | None) -> str:
    return str(len(model.seeds) if model else 0)


def _leads(results: PaperResults) -> list[tuple[str, str, ModelResults | None]]:
    """Each headline model's family, name and runs. Unlike in a report, a shorter model never stands in."""
    return [(family, name_of(None, family), _lead(results, family)) for family in HEADLINE_MODELS]


def _lead(results: PaperResults, family: str) -> ModelResults | None:
    return next((model for model in results.family(family) if model.run.id in _headline_ids()), None)


@cache
def _headline_ids() -> set[str]:
    return {run.id for run in planned_runs(STUDY, "headline")}


def headline(results: PaperResults) -> Table:
    rows = [
        [
            name,
            *(score_pair(results, model, mode) for mode in PAPER_MODES),
            printed_pair(family, "post"),
            _seeds(model),
        ]
        for family, name, model in _leads(results)
    ]
    return plain_table(["model", *PAPER_MODES, "the paper's post", "seeds"], rows, 1)


def controls(results: PaperResults) -> Table:
    rows = [
        [
            model.label,
            mode,
            score_pair(results, model, mode),
            score_pair(results, model, mode, "gbt"),
            _seeds(model),
        ]
        for model in results.models
        if model.is_control and model.run.id in _headline_ids() and not model.label.startswith("tcvae")
        for mode in model.modes
        if mode != "latent_onehot"
    ]
    return plain_table(["control", "mode", "linear", "trees", "seeds"], rows, 2)


def table_4(results: PaperResults) -> Table:
    rows = []
    for (family, name, model), mode, readout in product(_leads(results), PAPER_MODES, PAPER_READOUTS):
        if family != "tcvae":
            ours = [score_pair(results, model, mode, readout, subset=subset) for subset in SUBSET_NAMES]
            printed = [printed_pair(family, mode, subset, readout) for subset in SUBSET_NAMES]
            cells = [cell for pair in zip(ours, printed, strict=True) for cell in pair]
            rows.append([name, mode, READOUT_LABELS[readout], *cells])
    columns = [title for name in SUBSET_NAMES.values() for title in (name, "paper")]
    return plain_table(["model", "mode", "readout", *columns], rows, 3)


def labels(results: PaperResults) -> Table:
    rows = [
        [name, mode, *(score_pair(results, model, mode, n_labels=count) for count in LABEL_COUNTS)]
        for (_, name, model), mode in product(_leads(results), ("pre", "post"))
    ]
    return plain_table(["model", "mode", *(f"{count:,} labels" for count in LABEL_COUNTS)], rows, 2)


def claims(results: PaperResults) -> Table | None:
    """None while a headline model is missing, since a shorter model would be judged in its place."""
    if not all(model for _, _, model in _leads(results)):
        return None
    table = verdict_table(results, all_findings([results])[results])
    # The page explains the marks itself.
    return plain_table(table.header, [[cell.text for cell in row] for row in table.rows], table.text_columns)


def colour(results: PaperResults) -> Table:
    """The models, and then the controls that show how much they learned."""
    models = [(name_of(model, family), model) for family in FAMILY_NAMES for model in results.family(family)]
    models += [(model.label, model) for model in results.models if model.name in UNTRAINED_SHOWN]
    rows = [
        [
            name,
            *(score_pair(results, model, mode) for mode in PAPER_MODES),
            score_pair(results, model, "post", n_labels=LABEL_COUNTS[0]),
            _seeds(model),
        ]
        for name, model in models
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


def figures(results: PaperResults) -> dict[str, Chart]:
    """Those of the paper's figures that the runs allow."""
    return {f"figure{number}": chart for number in FIGURES if (chart := figure(number, results))}
