"""`compogen benchmark` and `compogen leaderboard`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from compogen.api.display import displaying
from compogen.cli.output import console, print_table
from compogen.cli.run import Engine, has_ended, print_failures
from compogen.cli.score import Code, Device, EndToken, InputSize, Layers, Layout, Pooling, Tokens, token_id

if TYPE_CHECKING:
    from compogen.suites.standings import Standing
    from compogen.suites.suite import Suite

SuiteName = Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="The suite.")]


def benchmark(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE_OR_METHOD",
            help="What `score` takes, such as hf:NAME or file.py:encoder. Or a method to train: a built-in one, "
            "STUDY:RECIPE or file.py:Class.",
        ),
    ],
    suite: SuiteName = "compogen-1",
    tasks: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Do these tasks alone.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What the leaderboard calls it.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where it is stored.  [default: runs/SUITE/NAME]")
    ] = None,
    on: Annotated[Engine, typer.Option(help="Where the runs are carried out.")] = Engine.local,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a study's key, such as train.steps=1000."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and estimate the time and disk that they need.")
    ] = False,
    tokens: Tokens = False,
    end_token: EndToken = "0",
    layers: Layers = None,
    pooling: Pooling = None,
    layout: Layout = None,
    input_size: InputSize = None,
    device: Device = None,
    code: Code = None,
) -> None:
    """Put a model to a suite's tasks, and show it on the leaderboard.

    It writes DIR/result.json. The same command again resumes.
    """
    from compogen.api.benchmarking import plan_benchmark
    from compogen.api.request import Request, as_list
    from compogen.cli.estimate import print_estimate
    from compogen.suites.page import PAGE
    from compogen.suites.result import RESULT
    from compogen.suites.tables import sentence

    request = Request(
        source=source,
        name=name,
        out=out,
        tokens=tokens,
        end_token=token_id(end_token),  # type: ignore[arg-type]
        layers=",".join(layers) if layers else None,
        pooling=pooling,
        layout=layout,
        input_size=input_size,
        device=device,
        code=code,
    )
    # Whatever a user's own code prints must not end up among the results.
    with displaying(), contextlib.redirect_stdout(sys.stderr):
        planned = plan_benchmark(request, suite, as_list(",".join(tasks or ())), overrides or ())
    if dry_run:
        print_estimate(planned.study, planned.plan, planned.out)
        return
    with contextlib.redirect_stdout(sys.stderr):
        ended = planned.carry_out(on.value)
    if not has_ended(ended, planned.out, "gather them with the same command again"):
        return
    print_failures(ended)
    own, entries = planned.publish()
    _print(planned.suite, entries)
    if cited := sentence(planned.suite, own):
        print(f"\n{cited}")
    console.print(f"\nResult: {planned.out / RESULT}\nLeaderboard: {planned.out / PAGE}")
    console.print(f"Where it fails: {planned.out / 'report.html'}")
    if any(len(own.result.tasks[plan.task.name].seeds) < len(plan.sittings) for plan in planned.asked):
        raise typer.Exit(1)


def leaderboard(
    results: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RESULT.json]...", help="Results to show beside those that ship."),
    ] = None,
    suite: SuiteName = "compogen-1",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the page, and the tables as Markdown and LaTeX.")
    ] = None,
    csv: Annotated[
        bool, typer.Option("--csv", help="Print one row for each model and task, and nothing else.")
    ] = False,
) -> None:
    """Show the results that ship with compogen, and any that are given."""
    from compogen.formats.csv import csv_text
    from compogen.study.folders import make_folder
    from compogen.suites.standings import score_table, standings
    from compogen.suites.suite import load_suite

    loaded = load_suite(suite)
    entries = standings(loaded, results or ())
    if csv:
        for one in entries:
            for caveat in (*one.gaps, *{note for sample in one.scores.values() for note in sample.notes}):
                console.print(f"{one.name}: {caveat}")
        sys.stdout.buffer.write(csv_text(score_table(loaded, entries)).encode())
    else:
        _print(loaded, entries)
    if out is not None:
        from compogen.suites.page import write_leaderboard

        make_folder(out)
        console.print(f"\nPage: {write_leaderboard(loaded, entries, out)}")
    elif not csv:
        console.print("\nFor a page, Markdown and LaTeX, add --out DIR.")


def _print(suite: "Suite", entries: Sequence["Standing"]) -> None:
    from compogen.suites.tables import LEGEND, track_tables

    for table in track_tables(suite, entries):
        rows = [[cell.text for cell in row] for row in table.rows]
        print_table(table.title, table.header, rows, table.own_notes())
    print(f"\n{LEGEND}" if entries else f"{suite.name} has no results yet.")
