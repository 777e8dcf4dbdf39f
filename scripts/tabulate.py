"""Rewrite the tables and pictures of the README and the docs, from the published results.

From the repository's root: .venv/bin/python -m scripts.tabulate
"""

import re
from collections.abc import Mapping, Sequence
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
from scripts import baseline_tables, benchmark_exhibits
from scripts.publish import RESULTS
from scripts.result_tables import DECODERS, decoder_against_bottleneck, headline, verdicts

ROOT = Path(__file__).parents[1]
PAGES = (
    ROOT / "README.md",
    *(ROOT / "docs" / f"{name}.md" for name in ("results", "baselines", "benchmark")),
)
BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def by_dataset(folders: Sequence[RunFolder]) -> dict[str, PaperResults]:
    splits = by_split(full_table(folders)) if folders else []
    return {results.dataset: results for results in paper_results(splits) if results.has_paper_split}


def published_runs() -> dict[str, list[RunFolder]]:
    return {study: find_runs([RESULTS / study]) for study in (*DECODERS.values(), "cpu", "recipe")}


def exhibits(runs: Mapping[str, Sequence[RunFolder]]) -> tuple[dict[str, Table], dict[str, Chart]]:
    studies = {study: by_dataset(folders) for study, folders in runs.items()}
    tables = {"claims": verdicts(studies), "headline": headline(studies)}
    return tables, {"decoders": decoder_against_bottleneck(studies)}


def filled(page: str, made: dict[str, Table | None]) -> str:
    """The page, with each marked block holding the table that it names."""
    return BLOCK.sub(lambda block: f"{block[1]}\n{_text(made.get(block[2]))}\n{block[3]}", page)


def _text(table: Table | None) -> str:
    return untitled_markdown(table) if table is not None and table.rows else "Not run.\n"


def main() -> None:
    tables, charts = exhibits(published_runs())
    made = tables | baseline_tables.tables() | benchmark_exhibits.tables()
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), made), encoding="utf-8")
    for name, chart in (charts | {"demo": baseline_tables.demo_figure()}).items():
        _, files = render(chart, ["png"])
        (ROOT / "docs" / f"{name}.png").write_bytes(files["png"])
    for name, picture in benchmark_exhibits.pictures().items():
        picture.savefig(ROOT / "docs" / "images" / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
