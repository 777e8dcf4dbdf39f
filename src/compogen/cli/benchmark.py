"""`compogen benchmark` and `compogen leaderboard`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from compogen.api.display import displaying
from compogen.cli import options as shared
from compogen.cli.options import encoder_keywords, flag, with_encoder_flags
from compogen.cli.output import console, print_table
from compogen.cli.run import print_queued, telling_how_to_resume

if TYPE_CHECKING:
    from compogen.suites.standings import Standing
    from compogen.suites.suite import Suite


@with_encoder_flags
def benchmark(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE_OR_METHOD",
            help="What `score` takes, such as hf:NAME or file.py:encoder. Or a method to train: a built-in one, "
            "STUDY:RECIPE or file.py:Class.",
        ),
    ],
    suite: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="The suite.")] = "compogen-2",
    tasks: Annotated[list[str] | None, flag("A,B", "Do these tasks alone.")] = None,
    name: Annotated[str | None, flag("TEXT", "What the leaderboard calls it.")] = None,
    out: Annotated[Path | None, flag("DIR", "Where it is stored.  [default: runs/SUITE/NAME]")] = None,
    on: shared.On = shared.Engine.local,
    overrides: shared.Overrides = None,
    dry_run: shared.DryRun = False,
    code: shared.Code = None,
    **flags: Any,
) -> None:
    """Put a model to a suite's tasks, and show it on the leaderboard.

    It writes DIR/result.json. The same command again resumes.
    """
    from compogen.api.benchmarking import plan_benchmark
    from compogen.api.request import Request
    from compogen.arguments import as_list
    from compogen.cli.estimate import print_estimate
    from compogen.suites.page import PAGE
    from compogen.suites.result import RESULT
    from compogen.suites.suite import MEAN

    request = Request.of(source=source, name=name, out=out, code=code, **encoder_keywords(flags))
    # Whatever a user's own code prints must not end up among the results.
    with displaying(), contextlib.redirect_stdout(sys.stderr):
        planned = plan_benchmark(request, suite, as_list(",".join(tasks or ())), overrides or (), on.value)
    if dry_run:
        return print_estimate(planned.plan(planned.asked), planned.out)
    with telling_how_to_resume(), contextlib.redirect_stdout(sys.stderr):
        everyone = planned.run()
    if not everyone:
        return print_queued(planned.out, "the same command again")
    own = next(one for one in everyone if one.is_given)
    shown = planned.asked[0].task.name if len(planned.asked) == 1 and own.gaps else MEAN
    _print(planned.suite, everyone, shown)
    if shown != MEAN:
        print(f"{own.name} is partial: {'; '.join(own.gaps)}.")
    console.print(f"\nResult: {planned.out / RESULT}\nLeaderboard: {planned.out / PAGE}")
    console.print(f"Where it fails: {planned.out / 'report.html'}")
    lacks_seeds = any(len(own.result.tasks[each.task.name].seeds) < len(each.own) for each in planned.asked)
    raise typer.Exit(1 if lacks_seeds else 0)


def leaderboard(
    results: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RESULT.json]...", help="Results to show beside those that ship."),
    ] = None,
    suite: Annotated[
        str | None, flag("NAME_OR_FILE", "The suite.  [default: that of the results, or compogen-2]")
    ] = None,
    task: Annotated[str, typer.Option(metavar="NAME", help="Rank by this task alone.")] = "mean",
    out: Annotated[Path | None, flag("DIR", "Write the page, and the tables as Markdown and LaTeX.")] = None,
    csv: Annotated[
        bool, flag("", "Print one row for each model and task, and nothing else.", "--csv")
    ] = False,
) -> None:
    """Show the results that ship with compogen, and any that are given."""
    from compogen.formats.csv import csv_text
    from compogen.study.folders import make_folder
    from compogen.suites.sentences import superseded
    from compogen.suites.standings import score_table, standings, suite_of
    from compogen.suites.suite import MEAN

    loaded = suite_of(results or (), suite)
    loaded.chosen([task] * (task != MEAN))
    entries = standings(loaded, results or ())
    if csv:
        if loaded.superseded:
            console.print(superseded(loaded))
        for one in entries:
            for caveat in (*one.gaps, *{note for sample in one.scores.values() for note in sample.notes}):
                console.print(f"{one.name}: {caveat}")
        table = score_table(loaded, entries)
        sys.stdout.buffer.write(csv_text(table if task == MEAN else table[table.task == task]).encode())
    else:
        _print(loaded, entries, task)
    if out is not None:
        from compogen.suites.page import write_leaderboard

        make_folder(out)
        console.print(f"\nPage: {write_leaderboard(loaded, entries, out, task)}")
    elif not csv:
        console.print("\nFor a page, Markdown and LaTeX, add --out DIR.")


def _print(suite: "Suite", entries: Sequence["Standing"], task: str) -> None:
    from compogen.suites.sentences import legend, sentence
    from compogen.suites.tables import track_tables

    for table in track_tables(suite, entries, task):
        rows = [[cell.text for cell in row] for row in table.rows]
        print_table(table.title, table.header, rows, table.notes)
    print(f"\n{legend(suite)}" if entries else f"{suite.name} has no results yet.")
    given = [one for one in entries if one.is_given]
    if len(given) == 1 and (cited := sentence(suite, given[0], task)):
        print(f"\n{cited}")
