"""A split in words, and as a picture of where its train and test items lie."""

from typing import Any, NamedTuple

import numpy as np

from compogen.report.labels import counted, listing
from compogen.report.results import SplitResults
from compogen.report.table import ABSENT, Cell, Table

MOST_FACTORS = 40
# style.css repeats these in the legend.
_FEW_IN_TRAIN, _ALL_IN_TRAIN = np.array([214, 232, 245]), np.array([0, 82, 140])
_TEST_ONLY, _NO_ITEMS = (230, 159, 0), (255, 255, 255)


class SplitMap(NamedTuple):
    table: Table
    factors: list[dict[str, Any]]
    tiles: list[list[np.ndarray]]
    """A triangle of images: each factor against each one before it, and then alone."""


def split_notes(results: SplitResults) -> list[str]:
    """The split's sizes, what train lacks, and what leaks into test."""
    if not (summary := results.summary):
        return []
    sides = [f"{n:,} {side}" for side in ("train", "validation", "test") if (n := summary[f"n_{side}"])]
    whose = f"Seed {summary['seed']}'s split" if len(results.seeds) > 1 else "The split"
    text = f"{whose} has {listing(sides)} items"
    if (copies := summary["n_test_with_copy_in_train"]) is not None:
        text += f"; test items with a copy in train: {copies:,}"
    lacking = [
        f"{factor['n_missing_in_train']:,} of the {factor['size']:,} values of {factor['name']}"
        for factor in summary["factors"]
        if factor["n_missing_in_train"]
    ]
    notes = [f"{text}. Train lacks {listing(lacking, most=6) or 'no value of any factor'}."]
    if seen := summary["n_test_with_combination_in_train"]:
        notes.append(f"Not all test combinations are unseen: train has that of {counted(seen, 'test item')}.")
    return notes


def split_map(results: SplitResults) -> SplitMap | None:
    if not results.summary:
        return None
    factors = results.summary["factors"]
    pairs = {(pair["rows"], pair["columns"]): pair for pair in results.summary["pairs"]}
    drawn = [factor for factor in factors if any(factor["name"] in names for names in pairs)]
    drawn = drawn or [factor for factor in factors if factor["size"] > 1][:1]

    def tile(across: dict[str, Any], up: dict[str, Any]) -> np.ndarray:
        counts = up if across is up else pairs[across["name"], up["name"]]
        return _shades(*(np.atleast_2d(np.array(counts[side]).T)[::-1] for side in ("train", "test")))

    notes = split_notes(results)
    if len(factors) > MOST_FACTORS:
        notes.append(f"These are the first {MOST_FACTORS} of {len(factors):,} factors.")
    header = ["factor", "read out", "values that train lacks", "values"]
    rows = list(map(_factor_row, factors[:MOST_FACTORS]))
    table = Table(f"split-{results.slug}", f"{results.title}: factors and sizes", header, rows, notes, 3)
    return SplitMap(
        table, drawn, [[tile(across, up) for across in drawn[: n + 1]] for n, up in enumerate(drawn)]
    )


def _shades(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Blue by the share in train. Having no train item at all is what matters, so that has a colour of its own."""
    share = (train / np.maximum(train + test, 1))[..., None]
    colours = (1 - share) * _FEW_IN_TRAIN + share * _ALL_IN_TRAIN
    colours[train == 0] = _TEST_ONLY
    colours[train + test == 0] = _NO_ITEMS
    return colours.round().astype(np.uint8)


def _factor_row(factor: dict[str, Any]) -> list[Cell]:
    roles = {
        "left out": factor["size"] == 1,
        "classified": factor["categorical"],
        "on a circle": factor.get("period"),
    }
    role = next((role for role, holds in roles.items() if holds), "regressed")
    named = factor["missing_in_train"][:12]
    unnamed = factor["n_missing_in_train"] - len(named)
    lacking = ", ".join(named) + f" and {unnamed:,} more" * bool(unnamed)
    return [
        Cell(factor["name"]),
        Cell(role),
        Cell(lacking or ABSENT, style="prose"),
        Cell(f"{factor['size']:,}"),
    ]
