"""From run folders to what people read: the printed tables, the page, and the files for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compogen.report.runs import collect
from compogen.report.sections import NO_ADDITIONS, Additions
from compogen.report.terminal import TextTable, printed_tables
from compogen.store.folder import RunFolder

__all__ = ["Additions", "Report", "headlines", "write_report"]


@dataclass(frozen=True)
class Report:
    page: Path
    headlines: list[TextTable]


def headlines(folders: Sequence[RunFolder], additions: Additions = NO_ADDITIONS) -> list[TextTable]:
    """The tables for a terminal: for each data set and split, the scores and then any metrics."""
    return printed_tables(collect(folders, additions.caveats))


def write_report(
    folders: Sequence[RunFolder], out: Path, *, files: bool = True, additions: Additions = NO_ADDITIONS
) -> Report:
    """Write results.csv, report.html and tables/ in `out`; with `files`, figures/ too, which takes longer."""
    # Printing a table should not wait for matplotlib and Jinja.
    from compogen.report.contents import compile_contents
    from compogen.report.destination import open_destination
    from compogen.report.page import publish
    from compogen.store.results import write_results

    with open_destination(out) as destination:
        write_results(folders, out / "results.csv")
        tasks = collect(folders, additions.caveats)
        page = publish(compile_contents(tasks, additions), destination, figure_files=files)
    return Report(page, printed_tables(tasks))
