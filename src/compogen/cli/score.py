"""`compogen score` and `compogen export`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from compogen.api.display import displaying
from compogen.cli.data import Categorical, Circular, Combination, Group, Nuisance, Regressed
from compogen.cli.output import console, print_error, print_tables


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


Factors = Annotated[
    str | None,
    _option("TABLE", "The factors: joined to a folder of images by file name, or one row per item."),
]
Device = Annotated[str | None, _option("NAME", "Where a model runs: auto, cpu, mps, cuda or cuda:N.")]
Step = Annotated[int | None, _option("N", "An earlier step of a run, whose weights it kept.")]
Code = Annotated[str | None, _option("FILE", "The file of a run's method, if that is not built in.")]
Tokens = Annotated[bool, typer.Option("--tokens", help="SOURCE gives messages of token ids.")]
EndToken = Annotated[str, _option("ID", "The token that ends a message, or none.  [default: 0]")]
Layers = Annotated[
    list[str] | None, _option("NAMES", "The submodules, outputs or arrays to score, all in one pass.")
]
Pooling = Annotated[str | None, _option("KIND", "How a map becomes a row: flatten, mean, cls or grid:N.")]
Layout = Annotated[
    str | None,
    _option(
        "KIND",
        "How maps or tokens lie, where that cannot be found out: NCHW, NHWC, NTC, NCT, or the patches "
        "with any tokens around them, as in 2x8 or 1+14x14.",
    ),
]
InputSize = Annotated[int | None, _option("N", "Stretch the images to this square for an encoder.")]
Bottleneck = Annotated[str | None, _option("FILE", "Another name for --code.")]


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
        _option("NAME_OR_PATH", "A built-in data set, a folder of images, or a file.  [default: dsprites]"),
    ] = None,
    factors: Factors = None,
    categorical: Categorical = None,
    regressed: Regressed = None,
    circular: Circular = None,
    group: Group = None,
    nuisance: Nuisance = None,
    combination: Combination = None,
    split: Annotated[
        str | None,
        _option("SPEC_OR_FILE", "Such as extrapolation or composition:0.5,train=0.1.  [default: random:0.1]"),
    ] = None,
    labels: Annotated[
        str | None, _option("N,N", "How many labelled items the readouts get.  [default: 100,500,1000]")
    ] = None,
    readouts: Annotated[
        str | None,
        _option("NAMES", "Such as probe, which suits comparing models, or none.  [default: linear,gbt]"),
    ] = None,
    metrics: Annotated[
        str | None,
        _option(
            "NAMES", "Such as mig, dci or topsim.  [default: none for codes, and all that apply for messages]"
        ),
    ] = None,
    subsets: Annotated[
        str | None,
        _option("NAMES", "Which of labelled, train, validation and test to score.  [default: all]"),
    ] = None,
    controls: Annotated[
        str | None, _option("NAMES", "The controls to score beside it, or none.  [default: chance,pixels]")
    ] = None,
    max_items: Annotated[
        int | None, _option("N", "Score a seeded sample of this size from each subset.")
    ] = None,
    max_codes: Annotated[
        int | None, _option("N", "The widest code that DCI, SAP and InfoMEC take on.  [default: 256]")
    ] = None,
    seed: Annotated[int | None, _option("N", "Fixes the split and the labelled items.  [default: 0]")] = None,
    repeats: Annotated[int, _option("N", "Score at this many seeds, for error bars.  [default: 1]")] = 1,
    tokens: Tokens = False,
    end_token: EndToken = "0",
    layers: Layers = None,
    pooling: Pooling = None,
    layout: Layout = None,
    input_size: InputSize = None,
    device: Device = None,
    step: Annotated[
        int | None, _option("N", "How far your model has trained, for a curve; or an earlier step of a run.")
    ] = None,
    code: Code = None,
    bottleneck: Bottleneck = None,
    name: Annotated[str | None, _option("TEXT", "What the model column shows.")] = None,
    out: Annotated[Path | None, _option("DIR", "Keep results.csv and report.html here.")] = None,
    predictions: Annotated[
        Path | None, _option("FILE", "Write each item's truth and prediction to this .csv file.")
    ] = None,
    csv: Annotated[
        bool, typer.Option("--csv", help="Print the whole results table, and nothing else.")
    ] = False,
) -> None:
    """Score features, messages or a model on combinations of factors that the readouts never saw.

    A run folder brings its own data, split, seed and evaluation settings.
    """
    options = {option: value for option, value in locals().items() if option != "csv"}
    options |= {"end_token": token_id(end_token), "layers": ",".join(layers) if layers else None}

    from compogen.api.request import Request
    from compogen.api.scoring import score_entries, table_of
    from compogen.formats.csv import csv_text
    from compogen.paper import additions_for
    from compogen.report import headlines

    # Whatever a user's own code prints must not end up among the results.
    with displaying(), contextlib.redirect_stdout(sys.stderr):
        folders = score_entries(Request(**options))
    table, tables = table_of(folders), headlines(folders, additions_for(folders))
    if csv:
        for note in tables[0].notes:
            console.print(note)
        # In UTF-8 as results.csv is, whatever the terminal's encoding.
        sys.stdout.buffer.write(csv_text(table).encode())
    else:
        print_tables(tables)
    if out is not None:
        console.print(f"\nReport: {out / 'report.html'}\nEvery number: {out / 'results.csv'}")
    elif not csv:
        console.print("\nFor every number add --csv, and for a report --out DIR.")
    failed = table[table.status == "failed"]
    for model, cause in failed.groupby("model").note.first().items():
        print_error(f"a readout of {model} failed: {cause}")
    if len(failed):
        raise typer.Exit(1)


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder, such as runs/quick/runs/el-ID.")],
    out: Annotated[Path, _option("DIR", "A new or empty folder for the files.")],
    layers: Annotated[
        list[str] | None, _option("NAMES", "Which of pre, latent and post.  [default: latent]")
    ] = None,
    max_items: Annotated[
        int | None, _option("N", "At most this many items from each side of the split.")
    ] = None,
    data: Annotated[str | None, _option("NAME_OR_PATH", "The run's data, if it has moved.")] = None,
    factors: Factors = None,
    device: Device = None,
    step: Step = None,
    code: Code = None,
    bottleneck: Bottleneck = None,
) -> None:
    """Write a run's codes, messages or features to files, with their factors and their split."""
    options: dict[str, Any] = locals() | {"layers": ",".join(layers) if layers else None}

    from compogen.api.exporting import export as write_files

    with displaying():
        files = write_files(**options)
    print(*files, sep="\n")


def token_id(text: str) -> int | str | None:
    """Text that is no number is passed on, to be refused with the other options."""
    with contextlib.suppress(ValueError):
        return int(text)
    return None if text.lower() == "none" else text
