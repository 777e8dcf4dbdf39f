"""The benchmark's split: two targets, whose pairs of classes are held out in a rotation that the seed picks.

With m ≤ n classes, the cell (i, j) lies on the diagonal (j − i) mod n. A seed trains on some diagonals, validates on
others and tests on the rest, and successive seeds test on other diagonals until every cell has been tested. Each
cell's items are divided once, so that no item is tested at one seed and trained on at another.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from compogen.caveats import caution
from compogen.data.dataset import FactorDataset
from compogen.data.factor import Column, rank_combinations
from compogen.data.splits.groups import Groups, ranks_within
from compogen.data.splits.kind import Sides, SplitSpec, whole_number
from compogen.errors import InputError, option
from compogen.formats.spelling import looks_numeric
from compogen.shuffling import shuffle

TRAIN, VALIDATION, TEST, UNUSED = range(4)
"""The sides. An item with several objects is on the highest side of any of them."""
TEST_SHARE, VALIDATION_SHARE = 0.3, 0.1
FEWEST_CLASSES_FOR_TWINS = 8
_DIVISION_STREAM, _DIAGONAL_STREAM, _LABEL_STREAM = 30, 31, 32


def _two_names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split("+"))
    if len({name.casefold() for name in names}) != 2 or len(names) != 2:
        raise InputError("name two targets, as in rotate:shape+colour")
    return names


def _counts(text: str) -> tuple[int, ...]:
    counts = tuple(map(whole_number, text.split("+")))
    if len(counts) != 3 or 0 in counts:
        raise InputError("items= gives each cell's test, validation and labelled items, as in items=8+2+14")
    return counts


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "no", "true", "false"):
        raise InputError(f"twins= should be yes or no, not {text!r}")
    return text.lower() in ("yes", "true")


class Rotation(NamedTuple):
    """All that one seed's rotation says."""

    sides: Sides
    targets: tuple[str, ...]
    cells: np.ndarray
    """The first target's classes × the second's: each cell's side."""
    seen: np.ndarray
    """Items of every cell, in the order in which they get labels for the `seen` score."""
    twins: np.ndarray | None
    """Each item's twin."""
    object_sides: np.ndarray | None
    """Each object's side, where the targets are columns of the objects."""


@dataclass(frozen=True)
class Rotate(SplitSpec):
    kind = "rotate"
    summary = "the two targets whose pairs are held out in rotation, as in rotate:shape+colour"
    read_argument = staticmethod(_two_names)
    options = {"diagonals": whole_number, "validation": whole_number, "twins": _yes_or_no, "items": _counts}  # noqa: RUF012

    diagonals: int | None = None
    """How many diagonals are trained on. By default half of them."""
    twins: bool | None = None
    """By default, yes where the targets have the same named classes and every item has a twin."""
    items: tuple[int, ...] = ()
    """Each cell's test, validation and labelled items. Further items are trained on, and get labels last."""

    def pinned(self, data: FactorDataset) -> "Rotate":
        first, second = self._targets(data)
        n, twins = max(first.factor.size, second.factor.size), self.twins
        are_alike = first.factor.levels == second.factor.levels and not self._is_of_objects(data)
        if twins is None and are_alike and not all(map(looks_numeric, first.factor.levels)):
            twins = n >= FEWEST_CLASSES_FOR_TWINS and _find_twins(data, first, second) is not None
        if twins and not (are_alike and n >= FEWEST_CLASSES_FOR_TWINS):
            raise InputError(
                f"twins need two factors with the same {FEWEST_CLASSES_FOR_TWINS} or more classes"
            )
        # With twins, a diagonal and its mirror image go together.
        step = 2 if twins else 1
        diagonals = step * (n // (2 * step)) if self.diagonals is None else self.diagonals
        validation = int(n - diagonals > 1) if self.validation is None else self.validation
        assert isinstance(validation, int)
        return replace(
            self,
            argument=(first.factor.name, second.factor.name),
            diagonals=step * math.ceil(diagonals / step),
            validation=step * math.ceil(validation / step),
            twins=twins,
        )

    def own_sides(self, data: FactorDataset, seed: int) -> Sides:
        if self.twins is False:
            caution(
                "split",
                f"{' and '.join(self.argument)} are scored without twins, so a code that knows which two classes are "
                "present, and not which goes where, gets up to half of the items right",
            )
        return self.rotation(data, seed).sides

    def rotation(self, data: FactorDataset, seed: int) -> Rotation:
        """The spec must be pinned."""
        first, second = self._targets(data)
        cells = self._cell_sides(first, second, seed)
        sides, twins, object_sides = cells[first.indices, second.indices], None, None
        cell_of = first.indices * second.factor.size + second.indices
        if self._is_of_objects(data):
            assert data.object_source is not None
            object_sides, sides, cell_of = sides, np.full(len(data), TRAIN), np.zeros(len(data), np.int64)
            np.maximum.at(sides, data.object_source.table.items, object_sides)
        elif self.twins and (twins := _find_twins(data, first, second)) is None:
            raise InputError(
                "not every item has exactly one twin, with its targets exchanged and all its other columns equal: add "
                f"a column that numbers the pairs and name it as {option('nuisance')}, or say twins=no"
            )
        pools, is_labelled = self._divide(data, cell_of, twins)
        if object_sides is None:
            self._check_cells(first, second, cells, cell_of, pools)
        train, validation, test = (
            np.flatnonzero((sides == side) & (pools == side)) for side in range(UNUSED)
        )
        for side, items in {"train": train, "test": test}.items():
            if not len(items):
                raise InputError(
                    f"no item is left for {side}, since every item has an object of another side"
                )
        anywhere = np.flatnonzero((sides != UNUSED) & (pools == TRAIN))
        train, seen = (_evenly(items, cell_of, is_labelled, seed) for items in (train, anywhere))
        return Rotation((train, validation, test), self.argument, cells, seen, twins, object_sides)

    def _is_of_objects(self, data: FactorDataset) -> bool:
        return data.holder_of(self.argument) is not data

    def _targets(self, data: FactorDataset) -> list[Column]:
        holder = data.holder_of(self.argument)
        targets = [holder.column(holder.factor_names[holder.column_of(name)]) for name in self.argument]
        for factor, _ in targets:
            if not factor.categorical:
                raise InputError(
                    f"a target must be a factor of classes, and {factor.name!r} is regressed: if its numbers stand "
                    f"for classes, say {option('categorical', factor.name)}"
                )
            if factor.size < 2:
                raise InputError(f"the target {factor.name!r} has only one class")
        return targets

    def _cell_sides(self, first: Column, second: Column, seed: int) -> np.ndarray:
        rows, columns = np.indices((first.factor.size, second.factor.size))
        n, step = max(rows.shape), 2 if self.twins else 1
        diagonal = (columns - rows if rows.shape[0] < n or rows.shape[1] == n else rows - columns) % n
        units = [sorted({d, n - d}) for d in range(1, n // 2 + 1)] if self.twins else [[d] for d in range(n)]
        assert self.diagonals is not None and isinstance(self.validation, int)
        n_train, n_kept = self.diagonals // step, (self.diagonals + self.validation) // step
        if not 0 < n_train <= n_kept < len(units):
            raise InputError(
                f"it has {sum(map(len, units))} diagonals, and {self.diagonals} to train on and {self.validation} to "
                f"validate on leave none for {'test' if n_train else 'train'}: change diagonals= or validation="
            )
        order = _rotated(units, n, n_train, len(units) - n_kept, seed)
        side_of = np.full(n, UNUSED)
        for place, unit in enumerate(order):
            side_of[unit] = TRAIN if place < n_train else VALIDATION if place < n_kept else TEST
        cells = side_of[diagonal]
        for axis, (factor, _) in enumerate((second, first)):
            for index in np.flatnonzero((cells != TRAIN).all(axis=axis)):
                raise InputError(
                    f"no train cell has {factor.name} {factor.levels[index]!r}: raise diagonals="
                )
        return cells

    def _divide(
        self, data: FactorDataset, cell_of: np.ndarray, twins: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The one side that each item may be on, at any seed; and whether it is among the first to get labels."""
        leader = np.arange(len(data)) if twins is None else np.minimum(np.arange(len(data)), twins)
        if data.groups is not None:
            total = int(data.groups.max()) + 1
            ranks, sizes = np.argsort(Groups().order(data, total, 0))[data.groups], np.full(len(data), total)
        else:
            leaders = np.unique(leader)
            # Where the counts are stated, the items are taken in the data's order, so that a pool can grow.
            leaders = leaders if self.items else leaders[shuffle(len(leaders), 0, _DIVISION_STREAM)]
            ranks = np.zeros(len(data), np.int64)
            ranks[leaders] = ranks_within(cell_of[leaders])
            ranks, sizes = ranks[leader], np.bincount(cell_of)[cell_of]
        n_test, n_validation, n_labelled = self.items or (
            np.ceil(TEST_SHARE * sizes),
            np.ceil(VALIDATION_SHARE * sizes) * bool(self.validation),
            sizes,
        )
        pools = np.select([ranks < n_test, ranks < n_test + n_validation], [TEST, VALIDATION], TRAIN)
        return pools, ranks < n_test + n_validation + n_labelled

    def _check_cells(
        self, first: Column, second: Column, cells: np.ndarray, cell_of: np.ndarray, pools: np.ndarray
    ) -> None:
        needed = [TRAIN, TEST, *[VALIDATION] * bool(self.validation)]
        counts = np.array([np.bincount(cell_of[pools == side], minlength=cells.size) for side in needed])
        for cell in np.flatnonzero((counts.min(axis=0) == 0) & (cells.ravel() != UNUSED)):
            row, column = divmod(int(cell), second.factor.size)
            raise InputError(
                f"the cell of {first.factor.levels[row]!r} with {second.factor.levels[column]!r} has too few items "
                f"({(cell_of == cell).sum()}) to divide into train, validation and test: add items, or drop a class"
            )


def _rotated(units: list[list[int]], n: int, n_train: int, n_test: int, seed: int) -> list[list[int]]:
    """The seed's order of the diagonals. Each round of seeds turns one shuffle until every diagonal has come last.

    A shuffle is passed over if it would split the train cells into blocks that share no class.
    """
    n_turns = math.ceil(len(units) / n_test)
    round_, turn = divmod(seed, n_turns)
    for attempt in range(100):
        order = shuffle(len(units), round_, _DIAGONAL_STREAM, attempt)
        turns = [[units[index] for index in np.roll(order, n_test * each)] for each in range(n_turns)]
        trained = [list(itertools.chain(*each[:n_train])) for each in turns]
        if all(math.gcd(n, *(d - each[0] for d in each)) == 1 for each in trained):
            break
    return turns[turn]


def _find_twins(data: FactorDataset, first: Column, second: Column) -> np.ndarray | None:
    """Each item's twin, or None unless each has exactly one. An item whose targets are equal is its own."""
    others = [
        column for name, column in data.columns.items() if name not in (first.factor.name, second.factor.name)
    ]
    unordered = [
        Column(first.factor, bound(first.indices, second.indices)) for bound in (np.minimum, np.maximum)
    ]
    paired = np.flatnonzero(first.indices != second.indices)
    keys = rank_combinations([*others, *unordered], len(data))[paired]
    if len(paired) % 2 or not np.isin(np.bincount(keys), (0, 2)).all():
        return None
    one, other = paired[np.argsort(keys, kind="stable")].reshape(-1, 2).T
    twins = np.arange(len(data))
    twins[one], twins[other] = other, one
    return twins if (first.indices[twins] == second.indices).all() else None


def _evenly(items: np.ndarray, cell_of: np.ndarray, is_labelled: np.ndarray, seed: int) -> np.ndarray:
    """A random order in which every cell gets its n-th label before any gets another."""
    items = items[shuffle(len(items), seed, _LABEL_STREAM)]
    items = items[np.argsort(~is_labelled[items], kind="stable")]
    return items[np.argsort(ranks_within(cell_of[items]), kind="stable")]
