"""`compogen verify`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from compogen.cli.options import Code, Device, flag
from compogen.cli.output import print_table
from compogen.cli.run import telling_how_to_resume


def verify(
    result: Annotated[Path, typer.Argument(metavar="RESULT.json", help="What `benchmark` wrote.")],
    tasks: Annotated[list[str] | None, flag("A,B", "Run these tasks alone.")] = None,
    source: Annotated[str | None, flag("FILE", "The model, if it is a file, such as mine.py:Mine.")] = None,
    suite: Annotated[str | None, flag("FILE", "The suite, if it is not built in.")] = None,
    out: Annotated[Path | None, flag("DIR", "Keep the runs here, so that the command resumes.")] = None,
    code: Code = None,
    device: Device = None,
) -> None:
    """Run a benchmark's result again, and say whether it agrees.

    The exit status is 1 if it does not. No file is opened that only the result names.
    """
    from compogen.api import verifying
    from compogen.report.labels import one_line
    from compogen.suites.rerun import TOLERANCE
    from compogen.suites.result import read_result
    from compogen.suites.standings import result_file

    with telling_how_to_resume() if out else contextlib.nullcontext(), contextlib.redirect_stdout(sys.stderr):
        table = verifying.verify(
            result, tasks=",".join(tasks or ()), source=source, suite=suite, out=out, code=code, device=device
        )
    rows = [
        [task, measure, *(f"{number:.4f}" for number in numbers), "yes" if agrees else "no"]
        for task, measure, *numbers, agrees in table.drop(columns="note").itertuples(index=False)
    ]
    notes = [f"Note: {note}." for note in dict.fromkeys(table.note) if note]
    # The name is the result's own claim, so the reader is shown what stood behind it.
    stated = read_result(result_file(result))
    print_table(
        one_line(f"{stated.model}, run again from: {source or stated.command}"),
        list(table.columns[:-1]),
        rows,
        notes,
    )
    if table.agrees.all():
        return print(
            f"\nIt agrees on {', '.join(table.task.unique())}: the scores are at most {TOLERANCE} apart."
        )
    print(f"\nIt does not agree on {', '.join(table.task[~table.agrees].unique())}.")
    raise typer.Exit(1)
