"""The runs of the paper's own recipe, beside where the paper ended."""

import math

from compogen.paper.experiments import PAPER_MODES, PAPER_SCORES, PaperResults, name_of
from compogen.paper.recipe import paper_steps
from compogen.paper.tables import TABLE_4
from compogen.report.chart import GREY, Chart, Curve, Panel, Series, Style, mode_styles
from compogen.report.overview import score_axis
from compogen.report.results import ModelResults
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Table
from scripts.publish import RESULTS
from scripts.result_tables import plain_table, printed_pair, score_pair

RECIPE = RESULTS / "recipe"
_NAMED_STEPS = {1000: "1k", 4000: "4k", 16_000: "16k", 64_000: "64k", 500_000: "500k"}


def _name(model: ModelResults) -> str:
    return name_of(model, model.name)


def end_points(results: PaperResults) -> Table:
    rows = []
    for model in results.without_controls:
        ours = [score_pair(results, model, mode) for mode in PAPER_MODES]
        printed = [printed_pair(model.name, mode) for mode in PAPER_MODES]
        minutes = model.folders[model.seeds[0]][0].log.core_seconds() / 60
        rows.append([_name(model), f"{model.step:,}", *ours, f"{minutes:.0f}"])
        rows.append([f"the paper's {_name(model)}", f"{paper_steps(model.run):,}", *printed, ABSENT])
    return plain_table(["model", "steps", *PAPER_MODES, "core-minutes"], rows)


def curves(results: PaperResults) -> Chart:
    scores = [
        [_score_panel(results, model, score) for model in results.without_controls] for score in PAPER_SCORES
    ]
    panels = [*scores, list(map(_loss_panel, results.without_controls))]
    return Chart("recipe", "The paper's own recipe", "", panels, results.title)


def _score_panel(results: PaperResults, model: ModelResults, score: str) -> Panel:
    marks = []
    for mode in PAPER_MODES:
        look = mode_styles([])[mode]
        printed = float(TABLE_4[model.name, mode, "test", "linear"][PAPER_SCORES.index(score)])
        end = math.log(paper_steps(model.run)), Sample({0: printed / 100})
        marks += [
            Series(
                mode,
                look,
                [(math.log(step), results.score(model, score, mode, step=step)) for step in model.steps],
            ),
            Series(f"the paper's {mode}", Style(look.colour, look.marker, hollow=True), [end], joined=False),
        ]
    ticks = {math.log(step): name for step, name in _NAMED_STEPS.items()}
    return Panel(marks, _name(model) if score == PAPER_SCORES[0] else "", "step", score_axis(score), ticks)


def _loss_panel(model: ModelResults) -> Panel:
    rows = model.folders[model.seeds[0]][0].log.rows()
    steps, losses = ([row[name] for row in rows] for name in ("step", "loss"))
    return Panel([Curve("training loss", Style(GREY), steps, losses)], "", "step", "loss")
