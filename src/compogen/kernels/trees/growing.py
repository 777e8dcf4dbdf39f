"""Grow one round's regression trees, level by level, trying every threshold of every feature.

Once a node's n residuals are centred, a split that puts c of them with sum S on one side lowers the squared
error by `n S² / (c (n - c))`. One walk along a sorted feature keeps S and c for eight nodes at a time, of
whichever trees, each in a lane of its own. The residuals are 31-bit fixed-point numbers there, so their sums
are exact in any order, and features that split a node alike tie exactly.
"""

import numpy as np

from compogen.kernels.compiling import kernel, subroutine
from compogen.kernels.trees.columns import SortedColumns
from compogen.kernels.vectors import constructors, store, to_float, where

WIDTH = 8
load, full = constructors(WIDTH)

DEPTH = 3
BRANCHES = 2**DEPTH - 1
"""Node i's children are 2i + 1 and 2i + 2. The branches come first, and then the leaves."""
LEAVES = 2**DEPTH

_PURE = float(np.finfo(np.float64).eps)
"""A node whose residuals' variance is no larger is not split, as in scikit-learn."""
_FULL_SCALE = 0.99 * 2**31
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Grower:
    """Grows a tree for each output, round after round, in the same working memory."""

    def __init__(self, columns: SortedColumns, n_outputs: int) -> None:
        n_features, n_items = columns.values.shape
        self.importances = np.zeros((n_outputs, n_features))
        """How much each output's trees have lowered the squared error by splitting on each feature."""
        self._columns = columns
        self._members = np.empty((n_outputs, n_items), dtype=np.uint32)
        self._bounds = np.empty((n_outputs, BRANCHES + LEAVES, 2), dtype=np.int64)
        self._table = np.empty((n_items, WIDTH), dtype=np.int32)
        self._gains = np.empty((len(columns.features), WIDTH), dtype=np.float32)
        self._steps = np.empty((len(columns.features), WIDTH), dtype=np.int32)

    def grow(self, residuals: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tree's features and thresholds, trees × branches. Its integer in `draws` breaks its ties.

        A node that is not split has an infinite threshold, and hands all its items to its left child.
        """
        features = np.zeros((len(residuals), BRANCHES), dtype=np.int64)
        thresholds = np.full((len(residuals), BRANCHES), np.inf)
        self._members[:] = np.arange(residuals.shape[1], dtype=np.uint32)
        self._bounds[:, 0] = 0, residuals.shape[1]
        for depth in range(DEPTH):
            _split_level(
                self._columns, residuals, draws, 2**depth, self._members, self._bounds,
                self._table, self._gains, self._steps, features, thresholds, self.importances,
            )  # fmt: skip
        return features, thresholds

    def take_step(
        self, residuals: np.ndarray, curvatures: np.ndarray, rates: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Give the last trees' leaves their shrunken Newton steps, add these to `scores`, and return them."""
        values = np.zeros((len(residuals), LEAVES))
        _take_step(self._members, self._bounds, residuals, curvatures, rates, scores, values)
        return values


@kernel
def _split_level(
    columns: SortedColumns,
    residuals: np.ndarray,
    draws: np.ndarray,
    n_nodes: int,
    members: np.ndarray,
    bounds: np.ndarray,
    table: np.ndarray,
    gains: np.ndarray,
    steps: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    importances: np.ndarray,
) -> None:
    """Split each tree's `n_nodes` nodes of one level. A node's items are `members[tree, start:stop]`."""
    sizes = np.empty((1, WIDTH), dtype=np.float32)
    scales = np.empty(WIDTH)
    spare = np.empty(members.shape[1], dtype=np.uint32)
    n_jobs = len(residuals) * n_nodes
    for first in range(0, n_jobs, WIDTH):
        n_lanes = min(WIDTH, n_jobs - first)
        table.fill(0)
        sizes.fill(0)
        for lane in range(n_lanes):
            tree, node = (first + lane) // n_nodes, n_nodes - 1 + (first + lane) % n_nodes
            items = members[tree, bounds[tree, node, 0] : bounds[tree, node, 1]]
            sizes[0, lane] = len(items)
            scales[lane] = _fill_lane(table, lane, items, residuals[tree])

        _walk(columns, table, sizes, gains, steps)

        for lane in range(n_lanes):
            tree, node = (first + lane) // n_nodes, n_nodes - 1 + (first + lane) % n_nodes
            start, stop = bounds[tree, node, 0], bounds[tree, node, 1]
            walk, n_left = -1, stop - start
            if scales[lane] > 0:
                to_error = (stop - start) / (scales[lane] * scales[lane])
                draw = draws[tree] * BRANCHES + node
                walk = _choose_walk(columns.features, gains, lane, draw, to_error, importances[tree])
            if walk >= 0:
                features[tree, node] = columns.features[walk]
                column = columns.values[columns.features[walk]]
                last = columns.items[np.int64(columns.starts[walk]) + steps[walk, lane]]
                n_left, thresholds[tree, node] = _partition(
                    members[tree, start:stop], column, column[last], columns.ascending[walk], spare
                )
            bounds[tree, 2 * node + 1, 0], bounds[tree, 2 * node + 1, 1] = start, start + n_left
            bounds[tree, 2 * node + 2, 0], bounds[tree, 2 * node + 2, 1] = start + n_left, stop


@subroutine
def _fill_lane(table: np.ndarray, lane: int, items: np.ndarray, residuals: np.ndarray) -> float:
    """Write a node's centred residuals in fixed point, and return their scale; or 0, if the node is pure.

    The lowest bit of an entry says that the item is in the node.
    """
    if len(items) < 2:
        return 0.0
    mean = absolute = squared = 0.0
    for item in items:
        mean += residuals[item]
    mean /= len(items)
    for item in items:
        deviation = residuals[item] - mean
        absolute += abs(deviation)
        squared += deviation * deviation
    if squared <= _PURE * len(items):
        return 0.0

    # Rounding the running total, not each term, makes the terms add up to exactly zero.
    scale, total, written = _FULL_SCALE / absolute, 0.0, 0
    for item in items[:-1]:
        total += (residuals[item] - mean) * scale
        rounded = int(np.rint(total))
        table[item, lane] = 2 * (rounded - written) + 1
        written = rounded
    table[items[-1], lane] = -2 * written + 1
    return scale


@subroutine
def _walk(
    columns: SortedColumns, table: np.ndarray, sizes: np.ndarray, gains: np.ndarray, steps: np.ndarray
) -> None:
    """For each walk and lane, the largest `S² / (c (n - c))` and the step that has it; -1 if none splits."""
    items, can_split, starts = columns.items, columns.can_split, columns.starts
    size, one = load(sizes, (0, 0)), full(np.int32(1))
    for walk in range(len(gains)):
        total = count = step = best_step = full(np.int32(0))
        best = full(-1)
        for position in range(starts[walk], starts[walk + 1]):
            entry = load(table, (items[position], 0))
            total += entry >> one
            count += entry & one
            if can_split[position]:
                s, c = to_float(total), to_float(count)
                gain = s * s / (c * (size - c))  # 0 / 0 while one side is empty
                best_step = where(gain > best, step, best_step)
                best = where(gain > best, gain, best)
            step += one
        store(gains, (walk, 0), best)
        store(steps, (walk, 0), best_step)


@subroutine
def _choose_walk(
    features: np.ndarray, gains: np.ndarray, lane: int, draw: int, to_error: float, importances: np.ndarray
) -> int:
    """The walk with the largest gain, or -1 if no feature varies in the node.

    scikit-learn breaks ties at random. Here a fixed, evenly spread sequence picks the walk, and all that tie
    share the credit, which is what chance would give them on average.
    """
    best, n_tied, first = np.float32(0), 0, 0
    for walk in range(len(gains)):
        if gains[walk, lane] >= best:
            if gains[walk, lane] > best:
                best, n_tied, first = gains[walk, lane], 0, walk
            n_tied += 1

    chosen, turn = -1, int((draw * _GOLDEN_RATIO) % 1 * n_tied)
    walk, n_seen = first, 0
    while n_seen < n_tied:
        if gains[walk, lane] == best:
            importances[features[walk]] += best * to_error / n_tied
            if n_seen == turn:
                chosen = walk
            n_seen += 1
        walk += 1
    return chosen


@subroutine
def _partition(
    items: np.ndarray, column: np.ndarray, edge: float, edge_goes_left: bool, spare: np.ndarray
) -> tuple[int, float]:
    """Move the left child's items to the front. Return their number, and the threshold midway to the rest."""
    n_left = n_right = 0
    below, above = -np.inf, np.inf
    for item in items:
        value = column[item]
        left = value <= edge if edge_goes_left else value < edge
        # Writing to both sides spares a branch that cannot be predicted.
        items[n_left] = spare[n_right] = item
        n_left += left
        n_right += not left
    for index in range(n_left):
        below = max(below, column[items[index]])
    for index in range(n_right):
        items[n_left + index] = spare[index]
        above = min(above, column[spare[index]])
    midway = below / 2 + above / 2
    return n_left, midway if below <= midway < above else below


@kernel
def _take_step(
    members: np.ndarray,
    bounds: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    rates: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
) -> None:
    for tree in range(len(members)):
        for leaf in range(LEAVES):
            items = members[tree, bounds[tree, BRANCHES + leaf, 0] : bounds[tree, BRANCHES + leaf, 1]]
            residual = curvature = 0.0
            for item in items:
                residual += residuals[tree, item]
                curvature += curvatures[tree, item]
            if curvature > 1e-150 * len(items):
                values[tree, leaf] = rates[tree] * residual / curvature
                for item in items:
                    scores[tree, item] += values[tree, leaf]
