"""`compogen score` and `compogen export`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from compogen.api.display import displaying
from compogen.cli import options as shared
from compogen.cli.options import encoder_keywords, flag, with_encoder_flags
from compogen.cli.output import console, print_error
from compogen.cli.report import print_results, print_where


@with_encoder_flags
def score(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="An array file or a table with one row per item; a run folder; hf:NAME; timm:NAME; "
            "file.py:object; or a control, such as pixels.",
        ),
    ],
    data: Annotated[
        str | None,
        flag("NAME_OR_PATH", "A built-in data set, a folder of images, or a file.  [default: dsprites]"),
    ] = None,
    factors: shared.Factors = None,
    categorical: shared.Categorical = None,
    regressed: shared.Regressed = None,
    circular: shared.Circular = None,
    group: shared.Group = None,
    nuisance: shared.Nuisance = None,
    combination: shared.Combination = None,
    split: Annotated[
        str | None,
        flag("SPEC_OR_FILE", "Such as extrapolation or composition:0.5,train=0.1.  [default: random:0.1]"),
    ] = None,
    labels: Annotated[
        str | None, flag("N,N", "How many labelled items the readouts get.  [default: 100,500,1000]")
    ] = None,
    readouts: Annotated[
        str | None,
        flag("NAMES", "Of probe, linear and gbt, or none.  [default: probe]"),
    ] = None,
    metrics: Annotated[
        str | None,
        flag(
            "NAMES", "Such as mig, dci or topsim.  [default: none for codes, and all that apply for messages]"
        ),
    ] = None,
    subsets: Annotated[
        str | None,
        flag("NAMES", "Which of labelled, train, validation and test to score.  [default: all]"),
    ] = None,
    controls: Annotated[
        str | None, flag("NAMES", "The controls to score beside it, or none.  [default: chance,pixels]")
    ] = None,
    max_items: Annotated[
        int | None, flag("N", "Score a seeded sample of this size from each subset.")
    ] = None,
    max_codes: Annotated[
        int | None, flag("N", "The widest code that DCI, SAP and InfoMEC take on.  [default: 256]")
    ] = None,
    seed: Annotated[int | None, flag("N", "Fixes the split and the labelled items.  [default: 0]")] = None,
    repeats: Annotated[int, flag("N", "Score at this many seeds, for error bars.  [default: 1]")] = 1,
    step: Annotated[
        int | None, flag("N", "How far your model has trained, for a curve; or an earlier step of a run.")
    ] = None,
    code: shared.Code = None,
    name: Annotated[str | None, flag("TEXT", "What the model column shows.")] = None,
    out: Annotated[Path | None, flag("DIR", "Keep results.csv and report.html here.")] = None,
    predictions: Annotated[
        Path | None, flag("FILE", "Write each item's truth and prediction to this .csv file.")
    ] = None,
    csv: Annotated[bool, flag("", "Print the whole results table, and nothing else.", "--csv")] = False,
    **flags: Any,
) -> None:
    """Score features, messages or a model on combinations of factors that the readouts never saw.

    A run folder brings its own data, split, seed and evaluation settings.
    """
    keywords = {name: value for name, value in locals().items() if name not in ("csv", "flags")}

    from compogen.api.request import Request
    from compogen.api.scoring import score_entries, table_of
    from compogen.formats.csv import csv_text
    from compogen.paper import additions_for
    from compogen.report import headlines

    # Whatever a user's own code prints must not end up among the results.
    with displaying(), contextlib.redirect_stdout(sys.stderr):
        folders = score_entries(Request.of(**keywords, **encoder_keywords(flags)))
    table, tables = table_of(folders), headlines(folders, additions_for(folders))
    if csv:
        for note in tables[0].notes:
            console.print(note)
        # In UTF-8 as results.csv is, whatever the terminal's encoding.
        sys.stdout.buffer.write(csv_text(table).encode())
    else:
        print_results(tables)
    if out is not None:
        print_where(out)
    elif not csv:
        console.print("\nFor every number add --csv, and for a report --out DIR.")
    failed = table[table.status == "failed"]
    for model, cause in failed.groupby("model").note.first().items():
        print_error(f"a readout of {model} failed: {cause}")
    if len(failed):
        raise typer.Exit(1)


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder, such as runs/quick/runs/el-ID.")],
    out: Annotated[Path, flag("DIR", "A new or empty folder for the files.")],
    layers: Annotated[
        list[str] | None, flag("NAMES", "Which of pre, latent and post.  [default: latent]")
    ] = None,
    max_items: Annotated[
        int | None, flag("N", "At most this many items from each side of the split.")
    ] = None,
    data: Annotated[str | None, flag("NAME_OR_PATH", "The run's data, if it has moved.")] = None,
    factors: shared.Factors = None,
    device: shared.Device = None,
    step: Annotated[int | None, flag("N", "An earlier step of the run, whose weights it kept.")] = None,
    code: shared.Code = None,
) -> None:
    """Write a run's codes, messages or features to files, with their factors and their split."""
    options: dict[str, Any] = locals() | {"layers": ",".join(layers) if layers else None}

    from compogen.api.exporting import export as write_files

    with displaying():
        files = write_files(**options)
    print(*files, sep="\n")
