"""`compogen report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from compogen.cli.options import flag
from compogen.cli.output import console, print_table

if TYPE_CHECKING:
    from compogen.report.terminal import TextTable


def report(
    directories: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Folders made by `run` or `score --out`, or archives of them."),
    ],
    out: Annotated[
        Path | None, flag("DIR", "Where to write.  [default: DIR if it is one folder, else runs/comparison]")
    ] = None,
    archive: Annotated[
        Path | None, flag("FILE.tar.xz", "Write the runs' records to one small file to share, and no report.")
    ] = None,
) -> None:
    """Write results.csv, report.html, and figures and tables for a paper, from whatever has finished."""
    from compogen.api.reporting import report_on
    from compogen.store.finding import find_runs
    from compogen.store.sharing import archive_runs

    if archive is not None:
        archive_runs(find_runs(directories), archive)
        print(archive)
        return
    # A comparison goes to a folder of its own, so that each folder's results.csv holds its own runs alone.
    out = out or (
        directories[0] if len(directories) == 1 and directories[0].is_dir() else Path("runs", "comparison")
    )
    print_results(report_on(directories, out).headlines)
    print_where(out)


def print_results(tables: "list[TextTable]") -> None:
    """The answers come last, where a terminal's reader looks first."""
    for table in tables:
        print_table(table.title, table.header, table.rows, table.notes)
    for answer in filter(None, (table.answer for table in tables)):
        print(f"\n{answer}", flush=True)


def print_where(out: Path) -> None:
    console.print(f"\nReport: {out / 'report.html'}\nEvery number: {out / 'results.csv'}")
