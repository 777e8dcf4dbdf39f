"""A split in words, and as a picture of where its train and test items lie."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from compogen.report.labels import counted, listing
from compogen.report.pictures import png_uri
from compogen.report.runs import Task
from compogen.report.table import ABSENT, Cell, Table

MOST_FACTORS = 40
# style.css repeats these in the legend.
_FEW_IN_TRAIN, _ALL_IN_TRAIN = np.array([214, 232, 245]), np.array([0, 82, 140])
_TEST_ONLY, _NO_ITEMS = (230, 159, 0), (255, 255, 255)


class Axis(NamedTuple):
    name: str
    first: str
    last: str


@dataclass(frozen=True)
class SplitMap:
    table: Table
    axes: list[Axis]
    tiles: list[list[str]]
    """A triangle: each factor against each one before it, and then alone."""


def split_notes(task: Task) -> list[str]:
    """The split's sizes, what train lacks, and what leaks into test."""
    summary = task.summary
    if summary is None:
        return []
    sides = [f"{n:,} {side}" for side in ("train", "validation", "test") if (n := summary[f"n_{side}"])]
    whose = (
        f"Seed {summary['seed']}'s split"
        if len({trial.run.seed for trial in task.trials}) > 1
        else "The split"
    )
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


def split_map(task: Task) -> SplitMap | None:
    summary = task.summary
    if summary is None:
        return None
    pairs = {(pair["rows"], pair["columns"]): pair for pair in summary["pairs"]}
    paired = {name for names in pairs for name in names}
    drawn = [factor for factor in summary["factors"] if factor["name"] in paired]
    drawn = drawn or [factor for factor in summary["factors"] if factor["size"] > 1][:1]

    def tile(across: dict[str, Any], up: dict[str, Any]) -> str:
        if across is up:
            return png_uri(shades(np.array([up["train"]]), np.array([up["test"]])))
        pair = pairs[across["name"], up["name"]]
        return png_uri(shades(*(np.array(pair[side]).T[::-1] for side in ("train", "test"))))

    return SplitMap(
        _factor_table(task, summary["factors"]),
        [Axis(factor["name"], factor["bins"][0], factor["bins"][-1]) for factor in drawn],
        [[tile(across, up) for across in drawn[: row + 1]] for row, up in enumerate(drawn)],
    )


def shades(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Blue by the share in train. Having no train item at all is what matters, so that has a colour of its own."""
    share = (train / np.maximum(train + test, 1))[..., None]
    colours = (1 - share) * _FEW_IN_TRAIN + share * _ALL_IN_TRAIN
    colours[train == 0] = _TEST_ONLY
    colours[train + test == 0] = _NO_ITEMS
    return colours.round().astype(np.uint8)


def _factor_table(task: Task, factors: list[dict[str, Any]]) -> Table:
    def lacking(factor: dict[str, Any]) -> str:
        named = factor["missing_in_train"][:12]
        unnamed = factor["n_missing_in_train"] - len(named)
        return ", ".join(named) + (f" and {unnamed:,} more" if unnamed else "") or ABSENT

    rows = [
        [
            Cell(factor["name"]),
            Cell(
                "left out"
                if factor["size"] == 1
                else "classified"
                if factor["categorical"]
                else "on a circle"
                if factor.get("period")
                else "regressed"
            ),
            Cell(lacking(factor), style="prose"),
            Cell(f"{factor['size']:,}"),
        ]
        for factor in factors[:MOST_FACTORS]
    ]
    notes = split_notes(task)
    if len(factors) > MOST_FACTORS:
        notes.append(f"These are the first {MOST_FACTORS} of {len(factors):,} factors.")
    header = ["factor", "read out", "values that train lacks", "values"]
    return Table(f"split-{task.slug}", f"{task.title}: factors and sizes", header, rows, notes, 3)
