"""The runs of the paper's own recipe, beside where the paper ended."""

import math

from compogen.paper.recipe import paper_steps
from compogen.paper.tables import TABLE_4
from compogen.paper.task import PAPER_MODES, PaperTask, name_of
from compogen.report.chart import GREY, Chart, Curve, Panel, Series, Style, mode_styles
from compogen.report.overview import score_axis
from compogen.report.runs import SCORES, Arm
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Table
from scripts.publish import RESULTS
from scripts.result_tables import plain_table, printed_pair, score_pair

RECIPE = RESULTS / "recipe"
_NAMED_STEPS = {1000: "1k", 4000: "4k", 16_000: "16k", 64_000: "64k", 500_000: "500k"}


def _name(arm: Arm) -> str:
    return name_of(arm, arm.run.model.name)


def end_points(task: PaperTask) -> Table:
    rows = []
    for arm in task.models:
        ours = [score_pair(task, arm, mode) for mode in PAPER_MODES]
        printed = [printed_pair(arm.run.model.name, mode) for mode in PAPER_MODES]
        minutes = arm.trials[0].folders[0].log.core_seconds() / 60
        rows.append([_name(arm), f"{arm.step:,}", *ours, f"{minutes:.0f}"])
        rows.append([f"the paper's {_name(arm)}", f"{paper_steps(arm.run):,}", *printed, ABSENT])
    return plain_table(["model", "steps", *PAPER_MODES, "core-minutes"], rows)


def curves(task: PaperTask) -> Chart:
    scores = [[_score_panel(task, arm, score) for arm in task.models] for score in SCORES]
    panels = [*scores, list(map(_loss_panel, task.models))]
    return Chart("recipe", "The paper's own recipe", "", panels, task.title)


def _score_panel(task: PaperTask, arm: Arm, score: str) -> Panel:
    marks = []
    for mode in PAPER_MODES:
        look, key = mode_styles([])[mode], task.key(score, mode, "linear")
        printed = float(TABLE_4[arm.run.model.name, mode, "test", "linear"][SCORES.index(score)])
        end = math.log(paper_steps(arm.run)), Sample({0: printed / 100})
        marks += [
            Series(mode, look, [(math.log(step), arm.sample(key, step)) for step in arm.steps]),
            Series(f"the paper's {mode}", Style(look.colour, look.marker, hollow=True), [end], joined=False),
        ]
    ticks = {math.log(step): name for step, name in _NAMED_STEPS.items()}
    return Panel(marks, _name(arm) if score == SCORES[0] else "", "step", score_axis(score), ticks)


def _loss_panel(arm: Arm) -> Panel:
    rows = arm.trials[0].folders[0].log.rows()
    steps, losses = ([row[name] for row in rows] for name in ("step", "loss"))
    return Panel([Curve("training loss", Style(GREY), steps, losses)], "", "step", "loss")
