"""The search's trials as a table, from results/search."""

from pathlib import Path

import pandas as pd

from compogen.report.runs import SCORES
from compogen.report.table import Cell, Table, number
from compogen.study.grid import load_study
from compogen.study.plan import plan_study

SEARCH = Path(__file__).parents[1] / "results" / "search"


def search_table() -> Table:
    """The trials whose scores are stored, at their last step."""
    study = load_study(str(SEARCH / "search.toml"))
    means = pd.read_csv(SEARCH / "results.csv").query("factor == 'mean' and subset == 'validation'")
    scores = means.set_index(["run", "step", "mode", "metric"])["value"].to_dict()
    rows = []
    for arm, member in zip(study.arms, plan_study(study).runs, strict=True):
        item, run = arm.sections.items[0], member.run
        if run.id in set(means["run"]):
            pairs = [
                " / ".join(number(100 * scores[run.id, run.last_step, mode, score]) for score in SCORES)
                for mode in ("pre", "post")
            ]
            rows.append(list(map(Cell, [item, f"{run.last_step:,}", *pairs])))
    return Table(None, "", ["trial", "steps", "pre", "post"], rows)
