"""The command line. It parses, prints and shows progress; heavy imports wait until a command needs them."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer

from compogen.cli import benchmark, data, report, run, score, status, verify
from compogen.cli.output import SPELL_OUT, print_error, print_warning
from compogen.errors import CompogenWarning, InputError, naming_flags
from compogen.version import __version__

app = typer.Typer(
    help="Measure whether a representation generalises to combinations of factors that it never saw.",
    epilog="Exit status: 0 done, 1 a run failed or a result does not agree, 2 bad input, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run.run,
    score.score,
    benchmark.benchmark,
    benchmark.leaderboard,
    verify.verify,
    report.report,
    status.status,
    score.export,
):
    # Left to itself, Click cuts a summary short at the terminal's width.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)
app.add_typer(data.app, name="data")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"compogen {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    context.with_resource(naming_flags())


def main() -> None:
    # A short command would spend a third of its time collecting among the libraries' objects, on import and exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL_OUT)
    _print_each_warning_once()
    try:
        app(prog_name="compogen")
    except InputError as error:
        print_error(error)
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print_error(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(2 if isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError) else 1)


def _print_each_warning_once() -> None:
    seen = set()
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if not issubclass(category, CompogenWarning):
            show_others(message, category, *args, **kwargs)
        elif str(message) not in seen:
            seen.add(str(message))
            print_warning(message)

    warnings.showwarning = show
