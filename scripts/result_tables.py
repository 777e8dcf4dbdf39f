"""The tables and the figure of docs/results.md, from the published runs."""

from collections.abc import Mapping, Sequence

from compogen.paper.claims import CLAIMS, Claim
from compogen.paper.experiments import (
    HEADLINE_MODELS,
    PAPER_DATA,
    PAPER_MODES,
    PAPER_SCORES,
    PaperResults,
    name_of,
)
from compogen.paper.tables import TABLE_4
from compogen.report.chart import Chart, Panel, Series, style
from compogen.report.labels import listing
from compogen.report.overview import score_axis
from compogen.report.table import Cell, Table, spread_cell

Studies = Mapping[str, Mapping[str, PaperResults]]
"""By the study's folder in results/, and then by data set."""

DECODERS = {"mirror": "mirror", "broadcast": "claims"}
"""The study that has each decoder. The paper's comes first."""
STAND_IN = "robot-arm"


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> Table:
    return Table(None, "", list(header), [list(map(Cell, row)) for row in rows], [], text_columns)


def verdicts(studies: Studies) -> Table:
    def verdict(claim: Claim, by_data: Mapping[str, PaperResults]) -> str:
        """A claim that the paper makes on MPI3D alone is tested on its stand-in, if the study has that."""
        results = by_data.get("dsprites" if "dSprites" in claim.data else STAND_IN, by_data["dsprites"])
        finding = claim.test(results)
        if finding.verdict == "not run":
            return finding.verdict
        data, tally = PAPER_DATA.get(results.dataset, results.dataset), finding.tally
        return f"{finding.verdict_text} ({tally['supported']} of {tally.total()}, {data})"

    rows = [
        [
            f"{claim.number}. {claim.statement}",
            listing(claim.data),
            *(verdict(claim, studies[study]) for study in DECODERS.values()),
        ]
        for claim in CLAIMS
    ]
    header = ["claim", "the paper's data", "with its mirror decoder", "with a broadcast decoder"]
    return plain_table(header, rows, 4)


def headline(studies: Studies) -> Table:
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
    for study, by_data in studies.items():
        results = by_data["dsprites"]
        for family, model in results.headlines(HEADLINE_MODELS).items():
            scores = [spread_cell(results.score(model, score, "post")).text for score in PAPER_SCORES]
            names = [study, model.run.model.architecture.decoder, name_of(model, family)]
            rows.append([*names, f"{model.step:,}", str(len(model.seeds)), *scores])
    return plain_table(["study", "decoder", "model", "steps", "seeds", "accuracy", "R²"], rows, 3)


def decoder_against_bottleneck(studies: Studies) -> Chart:
    sides = [studies[study]["dsprites"] for study in DECODERS.values()]

    def panel(score: str, mode: str) -> Panel:
        lines = [
            Series(
                name_of(None, family),
                style(index),
                [(x, side.score(side.headline(family), score, mode)) for x, side in enumerate(sides)],
            )
            for index, family in enumerate(HEADLINE_MODELS)
        ]
        return Panel(lines, mode, "decoder", score_axis(score), ticks=dict(enumerate(DECODERS)))

    panels = [[panel(score, mode) for mode in PAPER_MODES] for score in PAPER_SCORES]
    return Chart("decoders", "", "", panels, "dSprites' test items, a linear readout, 500 labels, five seeds")
