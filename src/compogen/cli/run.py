"""`compogen run`."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from compogen.api.display import displaying
from compogen.cli.output import console, print_error
from compogen.cli.report import print_report

if TYPE_CHECKING:
    from compogen.launch.study import Launch


class Engine(StrEnum):
    local = "local"
    slurm = "slurm"
    ray = "ray"


def run(
    study: Annotated[
        str, typer.Argument(help="A built-in study, such as quick or baselines, or a TOML file.")
    ] = "quick",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where it is stored.  [default: runs/STUDY]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Override a key in every run, such as train.steps=1000."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="ITEM", help="Run one item (table4, figure7), data set or model of the study."),
    ] = None,
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:CLASS", help="Also train a method of your own, or a STUDY:RECIPE."),
    ] = None,
    on: Annotated[Engine, typer.Option(help="Where the runs are carried out.")] = Engine.local,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and estimate the time and disk that they need.")
    ] = False,
) -> None:
    """Train and evaluate a study, and write its report.

    The same command again resumes.
    """
    from compogen.api.reporting import report_fresh, warn_of_caveats
    from compogen.api.running import carry_out, folders_of
    from compogen.cli.estimate import print_estimate
    from compogen.study.grid import load_study
    from compogen.study.plan import plan_study

    loaded = load_study(study, overrides=overrides or (), only=only or (), add=add or ())
    out = out or Path("runs", loaded.name)
    with displaying():
        plan = plan_study(loaded, allow_missing_data=dry_run)
    if dry_run:
        print_estimate(loaded, plan, out)
        return

    ended = carry_out(loaded, plan, out, on.value)
    if not has_ended(ended, out, f"gather them with `compogen report {shlex.quote(str(out))}`"):
        return
    try:
        folders = folders_of(plan, out)
        warn_of_caveats(folders)
        print_report(report_fresh(folders, out, of_study=True))
    finally:
        # A full disk fails the report too, and the runs' own causes must still be told.
        print_failures(ended)
    if ended.failures:
        raise typer.Exit(1)


def has_ended(launch: "Launch", out: Path, later: str) -> bool:
    """Say how to go on if it has not."""
    if launch.interrupted:
        console.print(
            f"Stopped, with the work so far saved. To go on, run the same command again:\n  {_command()}"
        )
        raise typer.Exit(130)
    if launch.left_queued:
        console.print(f"Follow them with `compogen status {shlex.quote(str(out))}`, and {later}.")
    return not launch.left_queued


def print_failures(launch: "Launch") -> None:
    for path, outcome in launch.failures.items():
        print_error(f"{path.name} failed: {outcome.cause}")


def _command() -> str:
    return shlex.join(["compogen", *sys.argv[1:]])
