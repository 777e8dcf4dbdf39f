"""`compogen data`: list, show, check and fetch data sets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from compogen.api.display import displaying
from compogen.cli.options import Categorical, Circular, Combination, Factors, Group, Nuisance, Regressed, flag
from compogen.cli.output import print_table
from compogen.errors import InputError

if TYPE_CHECKING:
    from compogen.data import FactorDataset

app = typer.Typer(help="List, show, check and fetch data sets.", no_args_is_help=True, rich_markup_mode=None)

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A built-in name, a folder of images, or an .npz, HDF5 or Parquet file."
    ),
]

_PICTURE_FORMATS = ("png", "pdf", "svg")
_MOST_VALUES = 6
_SIDES = ("train", "validation", "test")


@app.command("list")
def list_data() -> None:
    """List the built-in data sets, and which are on this machine."""
    from compogen.data import BUILT_IN_NAMES, outline
    from compogen.data.cache import cache_folder
    from compogen.data.readers.published import fetched_file

    rows = []
    for name in BUILT_IN_NAMES:
        known = outline(name)
        state = "rendered" if not known.is_published else "fetched" if fetched_file(name) else "not fetched"
        sizes = "×".join(str(factor.size) for factor in known.factors)
        rows.append([name, state, f"{known.n_items:,}", _shape(known.image_shape), sizes, known.licence])
    notes = [f"A rendered set needs no download. Fetched ones are kept in {cache_folder()}."]
    print_table("", ["name", "state", "items", "images", "factors", "licence"], rows, notes)


@app.command()
def show(
    data: Data,
    factors: Factors = None,
    out: Annotated[
        Path | None, flag("FILE", "A .png, .pdf or .svg picture.  [default: DATA-factors.png]")
    ] = None,
) -> None:
    """Describe a data set, and draw each factor changing."""
    from compogen.data import load_dataset
    from compogen.data.traversal import draw_traversals
    from compogen.formats.atomic import write_bytes

    file_format = out.suffix.lower()[1:] if out else "png"
    if file_format not in _PICTURE_FORMATS:
        raise InputError(f"--out {out} should end in .png, .pdf or .svg")
    with displaying():
        dataset = load_dataset(data, factors=factors)
    _print_factors(dataset, data)
    if dataset.has_images:
        out = out or Path(f"{dataset.name}-factors.png")
        write_bytes(out, draw_traversals(dataset, file_format), durable=False)
        print(f"\nEach factor is drawn in {out}")


@app.command()
def check(
    data: Data,
    factors: Factors = None,
    categorical: Categorical = None,
    regressed: Regressed = None,
    circular: Circular = None,
    group: Group = None,
    nuisance: Nuisance = None,
    combination: Combination = None,
    split: Annotated[str | None, flag("SPEC_OR_FILE", "Also describe this split.")] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The split's seed.")] = 0,
) -> None:
    """Read all of a data set, and describe it and a split."""
    options = dict(locals())

    import numpy as np

    from compogen.data import describe_split, load_dataset, make_split
    from compogen.data.catalogue import PUBLISHED
    from compogen.data.readers.published import check_checksum, fetched_file
    from compogen.spec.data import Roles

    with displaying():
        dataset = load_dataset(data, factors=factors, **{name: options[name] for name in Roles.model_fields})
        drawn = None if split is None else make_split(dataset, split, seed)
        file = fetched_file(data) if data in PUBLISHED else None
        has_checksum = file is not None and check_checksum(data, file)
        if dataset.image_source is not None:
            dataset.image_source.verify()
    _print_factors(dataset, data)
    print(f"\nDistinct combinations: {dataset.combinations.max() + 1:,}")
    if dataset.image_source is not None:
        print(f"Distinct images: {len(np.unique(dataset.image_source.hashes)):,}")
    if file is not None:
        print(f"File: {file}\nChecksum: {'as published' if has_checksum else 'none is published'}")
    print(f"Fingerprint: {dataset.fingerprint}")
    if drawn is not None:
        _print_split(describe_split(dataset, drawn))


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A data set that `compogen data list` names.")],
    source: Annotated[
        str | None,
        flag("FILE_OR_URL", "A copy that you have, or a mirror. A file stays where it is.", "--from"),
    ] = None,
) -> None:
    """Download a published data set and verify it.

    An interrupted download goes on from where it stopped.
    """
    from compogen.data import outline
    from compogen.data.readers import published

    if not outline(name).is_published:
        if source is not None:
            raise InputError(f"{name} is rendered, and takes no file: use {source} by its path")
        print(f"{name} is rendered, and needs no download.")
        return
    with displaying(silent_seconds=0):
        dataset = published.fetch(name, source)
    _print_factors(dataset, name)
    print(f"\n{name} is ready, in {published.fetched_file(name)}. Look at it: compogen data show {name}")


def _print_factors(data: "FactorDataset", name: str) -> None:
    from compogen.data import BUILT_IN_NAMES, outline

    rows = []
    for factor, _ in data.columns.values():
        readout = factor.treatment if factor.size > 1 else "left out: one value"
        if factor.name in data.aside:
            readout = "left out: the group" if factor.name == data.roles.group else "left out: a nuisance"
        rows.append([factor.name, str(factor.size), readout, _some(factor.levels, factor.size)])
    images = f"images {_shape(data.image_shape)}" if data.has_images else "no images"
    notes = [f"{outline(name).credit}. Licence: {outline(name).licence}."] if name in BUILT_IN_NAMES else []
    print_table(
        f"{data.name}: {len(data):,} items, {images}", ["factor", "size", "readout", "values"], rows, notes
    )


def _print_split(summary: dict[str, Any]) -> None:
    sizes = ", ".join(f"{summary[f'n_{side}']:,} {side}" for side in _SIDES)
    unused = summary["n_items"] - sum(summary[f"n_{side}"] for side in _SIDES)
    print(f"\nSplit {summary['split']}: {sizes}" + f", {unused:,} unused" * (unused > 0))
    if groups := summary["n_groups"]:
        print("Groups: " + ", ".join(f"{groups[side]:,} {side}" for side in _SIDES))
    print(f"Test items whose combination is in train: {summary['n_test_with_combination_in_train']:,}")
    if (copies := summary["n_test_with_copy_in_train"]) is not None:
        print(f"Test items with a copy of their image in train: {copies:,}")
    print(f"Test items with a value that train lacks: {summary['n_test_with_value_not_in_train']:,}")
    lacking = [
        f"{factor['name']} = {_some(factor['missing_in_train'], factor['n_missing_in_train'])}"
        for factor in summary["factors"]
        if factor["n_missing_in_train"]
    ]
    print(f"Values that train lacks: {'; '.join(lacking) or 'none'}")


def _some(values: Any, count: int) -> str:
    """
    >>> _some("abc", 3), _some("abcdefgh", 8), _some("abcdefgh", 500)
    ('a, b, c', 'a, b, c, ..., h', 'a, b, c, ... (500 in all)')
    """
    shown = ["".join(filter(str.isprintable, value))[:24] for value in (*values[:_MOST_VALUES], values[-1])]
    if count <= _MOST_VALUES:
        return ", ".join(shown[:-1])
    return ", ".join(shown[:3]) + (
        f", ..., {shown[-1]}" if count == len(values) else f", ... ({count:,} in all)"
    )


def _shape(shape: tuple[int, ...] | None) -> str:
    return "×".join(map(str, shape)) if shape else "none"
