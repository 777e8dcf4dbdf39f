"""Deciding which columns of a table, and which arrays of a file, are features.

People save labels, counts and row numbers beside their features, and one of those would give a factor away. They
are told by what they hold and by how they stand beside the rest. A series is a set of columns whose titles differ
only in their digits, such as z0, z1, z2, or the numbers of one column of vectors.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from compogen.data import FactorDataset
from compogen.data.row_keys import Keys, numbers_rows, seldom_repeats
from compogen.errors import InputError, option, suggest
from compogen.formats.arrays import chunks
from compogen.formats.spelling import IDENTIFIER, INDEX
from compogen.shuffling import shuffle
from compogen.sources.rows import Rows, Selection

SAMPLE_ROWS, SAMPLE_CELLS = 2000, 2**23


class Features(NamedTuple):
    """One mode as it was given, with its rows in any order."""

    rows: Rows
    keys: Keys
    titles: Sequence[str] = ()
    """The title of each column, where they come from a table."""


def is_key(title: str, cells: pd.Series, *, beside_series: bool) -> bool:
    """Whether a column names the rows. Distinct whole numbers may also be a measurement, such as an area."""
    is_id = beside_series or IDENTIFIER.fullmatch(title.lower().removesuffix("s")) or numbers_rows(cells)
    return cells.is_unique and (cells.dtype.kind == "O" or (cells.dtype.kind in "iu" and bool(is_id)))


def split_off_keys(table: Features, layers: Sequence[str] | None) -> Features:
    """Move the columns of numbers that name the rows to the keys, and keep the columns that `layers` names."""
    rows, keys, titles = table.rows, dict(table.keys), np.array(table.titles)
    is_kept = _named(table.titles, layers) if layers else np.ones(len(titles), bool)
    first = rows.take(np.arange(min(len(rows), 100)))
    is_whole, is_lone = (first % 1 == 0).all(axis=0), _series_sizes(titles) == 1
    stands_out = ~is_kept if layers else (is_lone | (is_whole.mean() < 0.5)) & (len(titles) > 1)
    for column in np.flatnonzero(is_whole & stands_out):
        if len(set(first[:, column])) == len(first):
            parts = (np.arange(part.start, part.stop) for part in chunks(len(rows), 8 * rows.width))
            cells = pd.Series(np.concatenate([rows.take(part)[:, column].copy() for part in parts]))
            cells = pd.to_numeric(cells, downcast="integer")
            if is_key(titles[column], cells, beside_series=is_lone[column] and is_lone.mean() <= 0.5):
                keys[str(titles[column])], is_kept[column] = cells, False
    kept = rows if is_kept.all() else Selection(rows, columns=np.flatnonzero(is_kept))
    return Features(kept, keys, titles[is_kept].tolist())


def check_columns(table: Features, data: FactorDataset, where: str) -> list[str]:
    """Refuse a column that may be no feature, and return caveats for those that are only unusual.

    The rows are in the data's order, and `table.keys` has only the keys that were not used to put them so.
    """
    titles, sizes = np.array(table.titles), _series_sizes(table.titles)
    has_series = len(titles) > 0 and (sizes > 1).mean() >= 0.5
    unused = [
        title
        for title, cells in table.keys.items()
        if not (title.startswith(INDEX) or IDENTIFIER.fullmatch(title))
    ]
    doubts = [f"{where}: left out, since they are no features: {_listed(unused)}"] * bool(unused)
    if not len(titles):
        return doubts
    sample, factors = _sample(table.rows, data)
    varies = np.ptp(sample, axis=0) > 0
    is_whole = varies & (sample % 1 == 0).all(axis=0)
    is_among_fractions = is_whole & (is_whole.sum() <= varies.sum() / 2)
    is_lone, is_apart = sizes == 1, (sizes < sizes.max()) | (not has_series)
    is_label = is_apart | is_among_fractions
    is_label[is_label] = _follows_a_factor(sample[:, is_label], factors)
    if has_series:
        is_label_series = pd.Series(is_label).groupby(_stems(titles)).transform("all").to_numpy()
        has_vectors = len(set(titles)) < len(titles)
        is_unclear = (is_apart & is_label_series) | (is_lone & varies & (is_whole | has_vectors))
    elif is_label[varies].all():  # The factors themselves are being scored.
        is_unclear = is_label = np.zeros_like(is_label)
    else:
        is_unclear = is_label & (is_among_fractions | np.isin(np.char.lower(titles), data.factor_names))
    # Text beside a few lone numbers may be the features, in a form that cannot be read.
    text = [title for title in unused if not (has_series and seldom_repeats(table.keys[title]))]
    if unclear := [*titles[is_unclear], *(title for title in text if table.keys[title].dtype.kind == "O")]:
        raise InputError(
            f"{where}: it is not clear what {_listed(unclear)} holds. It may be a label or a count, and is not "
            f"like {_listed(titles[~is_unclear])}: remove it, or name the columns to score, as in "
            f"{option('layers', _spans(titles, ~is_unclear))}"
        )
    if is_label.any():
        doubts.append(
            f"{where}: scored as features, but follow a factor exactly: {_listed(titles[is_label])}"
        )
    if has_series and is_lone.any():
        doubts.append(
            f"{where}: scored as features, but not numbered like the rest: {_listed(titles[is_lone])}"
        )
    return doubts


def check_arrays(modes: Mapping[str, Rows], data: FactorDataset, origin: str, *, is_file: bool) -> None:
    """Refuse whole numbers, one an item, beside matrices; and in a file, a copy of the factors beside features."""
    labels = []
    for mode, rows in modes.items():
        if rows.width <= len(data.sizes) and len(modes) > 1:
            sample, factors = _sample(rows, data)
            is_count = (
                rows.width == 1 < max(other.width for other in modes.values()) and not (sample % 1).any()
            )
            if is_count or (is_file and _follows_a_factor(sample, factors).all()):
                labels.append(mode)
    if labels and (rest := [mode for mode in modes if mode not in labels]):
        raise InputError(
            f"{origin}: {_listed(labels)} seems to hold labels or counts, not features: remove it, or name the "
            f"arrays to score, as in {option('layers', ','.join(rest))}"
        )


def _sample(rows: Rows, data: FactorDataset) -> tuple[np.ndarray, np.ndarray]:
    items = np.sort(shuffle(len(rows), 0)[: min(SAMPLE_ROWS, SAMPLE_CELLS // rows.width)])
    return np.nan_to_num(rows.take(items).astype(np.float64), posinf=0, neginf=0), data.factors[items]


def _follows_a_factor(sample: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """For each column, whether it has few values, and they fix some factor's or are fixed by it."""
    order, most = np.argsort(sample, axis=0), len(sample) / 4
    changes = np.diff(np.take_along_axis(sample, order, axis=0), axis=0) != 0
    follows = np.zeros(sample.shape[1], bool)
    for factor in factors.T:
        levels, first, inverse = np.unique(factor, return_index=True, return_inverse=True)
        if 1 < len(levels) <= most:
            follows |= (changes | (np.diff(factor[order], axis=0) == 0)).all(axis=0)
            follows |= (sample == sample[first[inverse]]).all(axis=0)
    return follows & changes.any(axis=0) & (changes.sum(axis=0) < most)


def _stems(titles: Iterable[str]) -> np.ndarray:
    return np.array([re.sub(r"\d+", "0", title) for title in titles])


def _series_sizes(titles: Iterable[str]) -> np.ndarray:
    _, series, sizes = np.unique(_stems(titles), return_inverse=True, return_counts=True)
    return sizes[series]


def _named(titles: Sequence[str], layers: Sequence[str]) -> np.ndarray:
    """Which columns the layers name. Each is a title, or a span such as z0..z9."""
    folded, is_named = np.char.lower(titles), np.zeros(len(titles), bool)
    for layer in layers:
        ends = [layer.lower()] if layer.lower() in folded else layer.lower().split("..", 1)
        for end in set(ends) - set(folded):
            raise InputError(
                f"the table has no column of numbers {end!r}; {suggest(end, sorted({*titles[:40]}))}"
            )
        found = np.flatnonzero(np.isin(folded, ends))
        is_named[found[0] : found[-1] + 1] = True
    return is_named


def _spans(titles: np.ndarray, is_chosen: np.ndarray) -> str:
    edges = np.flatnonzero(np.diff(is_chosen, prepend=False, append=False)).reshape(-1, 2)
    return ",".join("..".join(dict.fromkeys([titles[start], titles[stop - 1]])) for start, stop in edges)


def _listed(titles: Iterable[str]) -> str:
    shown = [repr(str(title)) for title in dict.fromkeys(titles)]
    return ", ".join(shown[:4] + ["..."] * (len(shown) > 4))
