"""Rewrite the tables and pictures of the README and the docs, from the published results.

From the repository's root: .venv/bin/python -m scripts.tabulate
"""

import re
from pathlib import Path

from compogen.paper.task import PaperTask, paper_tasks
from compogen.report.draw import render
from compogen.report.export import untitled_markdown
from compogen.report.runs import collect
from compogen.report.table import Table
from compogen.store.finding import find_runs
from scripts import baseline_tables
from scripts.publish import PUBLISHED
from scripts.result_tables import (
    claims,
    controls,
    figure,
    headline,
    labels,
    seen_and_unseen,
    shorter,
    splits,
    table_4,
)

ROOT = Path(__file__).parents[1]
PAGES = (
    ROOT / "README.md",
    *(ROOT / "docs" / f"{name}.md" for name in ("results", "baselines", "benchmark")),
)
BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def published_tasks(folder: Path = PUBLISHED) -> list[PaperTask]:
    return paper_tasks(collect(find_runs([folder])))


def tables(found: list[PaperTask]) -> dict[str, Table | None]:
    made: dict[str, Table | None] = {make.__name__: make(found) for make in (seen_and_unseen, splits)}
    for task in found:
        if task.has_paper_split and task.models:
            made |= {
                make.__name__: make(task) for make in (headline, controls, table_4, labels, claims, shorter)
            }
    return made


def filled(page: str, made: dict[str, Table | None]) -> str:
    """The page, with each marked block holding the table that it names."""
    return BLOCK.sub(lambda block: f"{block[1]}\n{_text(made.get(block[2]))}\n{block[3]}", page)


def _text(table: Table | None) -> str:
    return untitled_markdown(table) if table is not None and table.rows else "Not run.\n"


def main() -> None:
    found = published_tasks()
    made = tables(found) | baseline_tables.tables()
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), made), encoding="utf-8")
    charts = {
        "results": next(chart for chart in map(figure, found) if chart.marks()),
        "demo": baseline_tables.demo_figure(),
    }
    for name, chart in charts.items():
        _, files = render(chart, ["png"])
        (ROOT / "docs" / f"{name}.png").write_bytes(files["png"])


if __name__ == "__main__":
    main()
