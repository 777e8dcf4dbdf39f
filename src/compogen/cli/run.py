"""`compogen run`."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from compogen.api.display import displaying
from compogen.cli.options import DryRun, Engine, On, Overrides, flag
from compogen.cli.output import console, print_error
from compogen.cli.report import print_results, print_where


def run(
    study: Annotated[
        str, typer.Argument(help="A built-in study, such as demo or baselines, or a TOML file.")
    ] = "demo",
    out: Annotated[Path | None, flag("DIR", "Where it is stored.  [default: runs/STUDY]")] = None,
    overrides: Overrides = None,
    only: Annotated[
        list[str] | None, flag("ITEM", "Run one item (table4, figure7), data set or model of the study.")
    ] = None,
    add: Annotated[
        list[str] | None, flag("FILE.py:CLASS", "Also train a method of your own, or a STUDY:RECIPE.")
    ] = None,
    on: On = Engine.local,
    dry_run: DryRun = False,
) -> None:
    """Train and evaluate a study, and write its report.

    The same command again resumes.
    """
    from compogen.api.running import failures, run_plan, study_folder
    from compogen.cli.estimate import print_estimate
    from compogen.study.grid import load_study
    from compogen.study.plan import plan_study

    loaded = load_study(study, overrides=overrides or (), only=only or (), add=add or ())
    with displaying():
        plan = plan_study(loaded, allow_missing_data=dry_run)
    out = study_folder(plan.name, out)
    if dry_run:
        return print_estimate(plan, out)
    with telling_how_to_resume():
        report = run_plan(plan, out, on.value)
    if report is None:
        return print_queued(out, f"`compogen report {shlex.quote(str(out))}`")
    print_results(report.headlines)
    print_where(out)
    for failure in (failed := failures(plan, out)):
        print_error(failure)
    raise typer.Exit(1 if failed else 0)


@contextlib.contextmanager
def telling_how_to_resume() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        command = shlex.join(["compogen", *sys.argv[1:]])
        console.print(
            f"Stopped, with the work so far saved. To go on, run the same command again:\n  {command}"
        )
        raise typer.Exit(130) from None


def print_queued(out: Path, gathering: str) -> None:
    console.print(
        f"Follow them with `compogen status {shlex.quote(str(out))}`, and gather them with {gathering}."
    )
