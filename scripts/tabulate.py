"""Rewrite the tables and pictures of the README and the docs, from the published results.

From the repository's root: .venv/bin/python -m scripts.tabulate
"""

import re
from collections.abc import Sequence
from pathlib import Path

from compogen.paper.task import PaperTask, paper_tasks
from compogen.report.draw import render
from compogen.report.export import untitled_markdown
from compogen.report.runs import collect
from compogen.report.table import Table
from compogen.store.finding import find_runs
from compogen.store.folder import RunFolder
from scripts import baseline_tables
from scripts.publish import PUBLISHED
from scripts.result_tables import claims, controls, figures, headline, items, labels, table_4

ROOT = Path(__file__).parents[1]
PAGES = (
    ROOT / "README.md",
    *(ROOT / "docs" / f"{name}.md" for name in ("results", "baselines", "benchmark")),
)
BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def main_task(folders: Sequence[RunFolder]) -> PaperTask:
    found = paper_tasks(collect(folders))
    return next(task for task in found if task.has_paper_split and task.dataset == "dsprites")


def tables(folders: Sequence[RunFolder]) -> dict[str, Table | None]:
    task = main_task(folders)
    made = {make.__name__: make(task) for make in (claims, headline, controls, labels, table_4)}
    return made | {"items": items(folders)}


def filled(page: str, made: dict[str, Table | None]) -> str:
    """The page, with each marked block holding the table that it names."""
    return BLOCK.sub(lambda block: f"{block[1]}\n{_text(made.get(block[2]))}\n{block[3]}", page)


def _text(table: Table | None) -> str:
    return untitled_markdown(table) if table is not None and table.rows else "Not run.\n"


def main() -> None:
    published = find_runs([PUBLISHED])
    made = tables(published) | baseline_tables.tables()
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), made), encoding="utf-8")
    charts = figures(main_task(published)) | {"demo": baseline_tables.demo_figure()}
    for name, chart in charts.items():
        _, files = render(chart, ["png"])
        (ROOT / "docs" / f"{name}.png").write_bytes(files["png"])


if __name__ == "__main__":
    main()
