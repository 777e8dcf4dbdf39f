"""Rewrite the tables and pictures of the README and the docs, from the published results.

From the repository's root: .venv/bin/python -m scripts.tabulate
"""

import re
from collections.abc import Sequence
from pathlib import Path

from compogen.paper.experiments import PaperResults, paper_results
from compogen.report.chart import Chart
from compogen.report.draw import render
from compogen.report.export import untitled_markdown
from compogen.report.results import by_split
from compogen.report.table import Table
from compogen.store.finding import find_runs
from compogen.store.folder import RunFolder
from compogen.store.results import full_table
from compogen.study.folders import existing_folders
from scripts import baseline_tables
from scripts.publish import PUBLISHED
from scripts.recipe_curves import RECIPE, curves, end_points
from scripts.result_tables import claims, colour, controls, figures, headline, items, labels, table_4

ROOT = Path(__file__).parents[1]
PAGES = (
    ROOT / "README.md",
    *(ROOT / "docs" / f"{name}.md" for name in ("results", "baselines", "benchmark")),
)
BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def by_dataset(folders: Sequence[RunFolder]) -> dict[str, PaperResults]:
    splits = by_split(full_table(folders)) if folders else []
    return {results.dataset: results for results in paper_results(splits) if results.has_paper_split}


def exhibits(
    folders: Sequence[RunFolder], recipe: Sequence[RunFolder]
) -> tuple[dict[str, Table | None], dict[str, Chart]]:
    """The tables and the figures that these runs of `claims`, and of the paper's own recipe, allow."""
    splits = by_dataset(folders)
    main = splits["dsprites"]
    tables = {make.__name__: make(main) for make in (claims, headline, controls, labels, table_4)}
    tables["items"] = items(folders)
    charts = figures(main)
    if stand_in := splits.get("colour-sprites"):
        tables["colour"] = colour(stand_in)
    if unchanged := by_dataset(recipe).get("dsprites"):
        tables["recipe"], charts["recipe"] = end_points(unchanged), curves(unchanged)
    return tables, charts


def filled(page: str, made: dict[str, Table | None]) -> str:
    """The page, with each marked block holding the table that it names."""
    return BLOCK.sub(lambda block: f"{block[1]}\n{_text(made.get(block[2]))}\n{block[3]}", page)


def _text(table: Table | None) -> str:
    return untitled_markdown(table) if table is not None and table.rows else "Not run.\n"


def main() -> None:
    tables, charts = exhibits(find_runs([PUBLISHED]), list(existing_folders(RECIPE).values()))
    made = tables | baseline_tables.tables()
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), made), encoding="utf-8")
    for name, chart in (charts | {"demo": baseline_tables.demo_figure()}).items():
        _, files = render(chart, ["png"])
        (ROOT / "docs" / f"{name}.png").write_bytes(files["png"])


if __name__ == "__main__":
    main()
