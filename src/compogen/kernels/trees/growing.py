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


@kernel
def grow(
    columns: SortedColumns, residuals: np.ndarray, draws: np.ndarray, importances: np.ndarray
) -> tuple[np.ndarray, ...]:
    """A tree for each row of `residuals`. Its integer in `draws` breaks its ties; `importances` gets its gains.

    Returns the branches' features and thresholds, and `members` and `bounds`, which say what items each node has.
    A node that is not split has an infinite threshold, and hands all its items to its left child.
    """
    n_trees, n_items = residuals.shape
    features, thresholds = np.empty((n_trees, BRANCHES), np.int64), np.empty((n_trees, BRANCHES), np.float64)
    members, spare = np.empty((n_trees, n_items), np.uint32), np.empty(n_items, np.uint32)
    bounds = np.empty((n_trees, BRANCHES + LEAVES, 2), np.int64)
    for tree in range(n_trees):
        bounds[tree, 0, 0], bounds[tree, 0, 1] = 0, n_items
        for item in range(n_items):
            members[tree, item] = item

    table, steps = np.empty((n_items, WIDTH), np.int32), np.empty((len(columns.features), WIDTH), np.int32)
    sizes, gains = np.empty((1, WIDTH), np.float32), np.empty(steps.shape, np.float32)
    scales = np.empty(WIDTH, np.float64)
    for depth in range(DEPTH):
        n_nodes = 1 << depth
        for first in range(0, n_trees * n_nodes, WIDTH):
            n_lanes = min(WIDTH, n_trees * n_nodes - first)
            table[:], sizes[:] = 0, 0
            for lane in range(n_lanes):
                tree, node = (first + lane) // n_nodes, n_nodes - 1 + (first + lane) % n_nodes
                items = members[tree, bounds[tree, node, 0] : bounds[tree, node, 1]]
                sizes[0, lane] = len(items)
                scales[lane] = _fill_lane(table, lane, items, residuals[tree])

            _walk(columns, table, sizes, gains, steps)

            for lane in range(n_lanes):
                tree, node = (first + lane) // n_nodes, n_nodes - 1 + (first + lane) % n_nodes
                start, stop = bounds[tree, node, 0], bounds[tree, node, 1]
                walk, n_left, feature, threshold = -1, stop - start, 0, np.inf
                if scales[lane] > 0:
                    to_error = (stop - start) / (scales[lane] * scales[lane])
                    draw = draws[tree] * BRANCHES + node
                    walk = _choose_walk(columns.features, gains, lane, draw, to_error, importances[tree])
                if walk >= 0:
                    feature = columns.features[walk]
                    column, items = columns.values[feature], members[tree, start:stop]
                    last = columns.items[np.int64(columns.starts[walk]) + steps[walk, lane]]
                    n_left, threshold = _partition(
                        items, column, column[last], columns.ascending[walk], spare
                    )
                features[tree, node], thresholds[tree, node] = feature, threshold
                bounds[tree, 2 * node + 1, 0], bounds[tree, 2 * node + 1, 1] = start, start + n_left
                bounds[tree, 2 * node + 2, 0], bounds[tree, 2 * node + 2, 1] = start + n_left, stop
    return features, thresholds, members, bounds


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
def take_step(
    members: np.ndarray,
    bounds: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    rates: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """Give the trees' leaves their shrunken Newton steps, add these to `scores`, and return them."""
    values = np.empty((len(members), LEAVES), np.float64)
    for tree in range(len(members)):
        for leaf in range(LEAVES):
            items = members[tree, bounds[tree, BRANCHES + leaf, 0] : bounds[tree, BRANCHES + leaf, 1]]
            residual = curvature = 0.0
            for item in items:
                residual += residuals[tree, item]
                curvature += curvatures[tree, item]
            values[tree, leaf] = rates[tree] * residual / curvature if curvature > 1e-150 * len(items) else 0
            for item in items:
                scores[tree, item] += values[tree, leaf]
    return values
