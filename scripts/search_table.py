"""The search's trials as a table, from results/search."""

import tomllib
from pathlib import Path

import pandas as pd

from compogen.report.table import Cell, Table, number
from scripts.publish import planned_runs

SEARCH = Path(__file__).parents[1] / "results" / "search"


def search_table() -> Table:
    """The trials whose scores are stored, at their last step."""
    study = SEARCH / "search.toml"
    items = [entry["items"][0] for entry in tomllib.loads(study.read_text(encoding="utf-8"))["models"]]
    means = pd.read_csv(SEARCH / "results.csv").query("factor == 'mean' and subset == 'validation'")
    scores = means.set_index(["run", "step", "mode", "metric"])["value"].to_dict()
    rows = []
    for item, run in zip(items, planned_runs(str(study)), strict=True):
        if run.id in set(means["run"]):
            pairs = [
                " / ".join(
                    number(100 * scores[run.id, run.last_step, mode, score]) for score in ("accuracy", "r2")
                )
                for mode in ("pre", "post")
            ]
            rows.append(list(map(Cell, [item, f"{run.last_step:,}", *pairs])))
    return Table(None, "", ["trial", "steps", "pre", "post"], rows)
