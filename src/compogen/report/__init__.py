"""From the results table to what people read: the printed tables, the page, and the files for a paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from compogen.report.results import by_split
from compogen.report.sections import NO_ADDITIONS, Additions
from compogen.report.terminal import TextTable, printed_tables
from compogen.store.folder import RunFolder
from compogen.store.results import full_table, write_results

__all__ = ["Additions", "Report", "headlines", "write_report"]


class Report(NamedTuple):
    page: Path
    headlines: list[TextTable]


def headlines(folders: Sequence[RunFolder], additions: Additions = NO_ADDITIONS) -> list[TextTable]:
    """The tables for a terminal: for each data set and split, the scores and then any metrics."""
    return printed_tables(by_split(full_table(folders), additions.caveats, additions.first_data))


def write_report(
    folders: Sequence[RunFolder], out: Path, *, files: bool = True, additions: Additions = NO_ADDITIONS
) -> Report:
    """Write results.csv, report.html and tables/ in `out`; with `files`, figures/ too, which takes longer."""
    # Printing a table should not wait for matplotlib and Jinja.
    from compogen.report.contents import page_contents
    from compogen.report.destination import locked, write_files
    from compogen.report.page import render_page

    with locked(out):
        write_results(table := full_table(folders), out / "results.csv")
        splits = by_split(table, additions.caveats, additions.first_data)
        page = write_files(out, *render_page(page_contents(splits, additions), figure_files=files))
    return Report(page, printed_tables(splits))
