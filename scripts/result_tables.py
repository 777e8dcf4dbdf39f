"""The tables of docs/results.md, from the published runs."""

from collections.abc import Mapping, Sequence
from functools import cache

from compogen.paper.experiments import HEADLINE_MODELS, PAPER_SCORES, PaperResults, name_of
from compogen.paper.findings import all_findings, verdict_table
from compogen.paper.tables import TABLE_4
from compogen.report.labels import listing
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
WITH_MIRROR = ("cpu", "recipe")
"""The folders in results/ whose runs have the paper's kind of decoder."""


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> Table:
    return Table(None, "", list(header), [list(map(Cell, row)) for row in rows], [], text_columns)


@cache
def _headline_ids() -> set[str]:
    return {run.id for run in planned_runs(STUDY, "headline")}


def has_headline(results: PaperResults) -> bool:
    """In a report a shorter model stands in for a missing one. On the page it must not."""
    models = map(results.headline, HEADLINE_MODELS)
    return all(model and model.run.id in _headline_ids() for model in models)


def claims(results: PaperResults) -> Table:
    table = verdict_table(results, all_findings([results])[results])
    # The page gives the rules itself.
    return plain_table(table.header, [[cell.text for cell in row] for row in table.rows], table.text_columns)


def headline(studies: Mapping[str, PaperResults]) -> Table:
    """The `post` of each study's headline models, below the paper's."""
    rows = [
        [
            "the paper",
            "mirror",
            name_of(None, family),
            "500,000",
            "3",
            *TABLE_4[family, "post", "test", "linear"],
        ]
        for family in ("vae", "el")
    ]
    for study, results in studies.items():
        for family, model in results.headlines(HEADLINE_MODELS).items():
            scores = [spread_cell(results.score(model, score, "post")).text for score in PAPER_SCORES]
            names = [study, model.run.model.architecture.decoder, name_of(model, family)]
            rows.append([*names, f"{model.step:,}", str(len(model.seeds)), *scores])
    return plain_table(["study", "decoder", "model", "steps", "seeds", "accuracy", "R²"], rows, 3)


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
