"""Drawing a split."""

import contextlib
import math
import os
import re
import warnings
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.given import given_split, is_given, name_and_digest, source_of
from compogen.data.splits.groups import check_groups, separate
from compogen.data.splits.holdout import holding_out
from compogen.data.splits.kind import ITEM_STREAM, SplitSpec, share_of
from compogen.data.splits.parsing import KINDS, kind_of, parse_split
from compogen.errors import CompogenWarning, InputError, option
from compogen.shuffling import shuffle
from compogen.split import Split

GROUPS_FOR_TEST, GROUPS_FOR_VALIDATION = Fraction(1, 2), Fraction(1, 4)
ROLES_IN_NAME = re.compile(r" \((?:group|combination|circular)=.*\)$")


def canonical_split(split: str) -> tuple[str, str | None]:
    """A split's name and, for a file, its digest, as far as they can be known without the data."""
    return name_and_digest(split) if is_given(split) or _is_file(split) else (str(parse_split(split)), None)


def make_split(data: FactorDataset, given: Any, seed: int) -> Split:
    """Split the data's combinations as a spec or a list of them says, or its rows as the user holds them."""
    if isinstance(given, Split) and given.digest is None:
        return _drawn_before(data, given, seed)
    if is_given(given, data) or (isinstance(given, str) and _is_file(given)):
        return _split_rows(data, given)
    if isinstance(given, list | tuple | set | frozenset):
        return _draw(data, holding_out(data, given), seed)
    if not isinstance(given, str):
        raise InputError(
            f"{option('split')} should be a spec such as random:0.1, a file, a table of sides, a dict of each "
            "side's items, or a list of combinations"
        )
    spec = parse_split(ROLES_IN_NAME.sub("", str(given))).pinned(data)
    if ROLES_IN_NAME.search(str(given)) and _name(data, spec) != given:
        raise InputError(
            f"split {given}: give what is in its brackets as options too, such as {option('group')}"
        )
    return _draw(data, spec, seed)


def check_labelled(data: FactorDataset, split: Split, n_labels: int) -> None:
    """Refuse too many labels, and a split file whose labelled rows miss a factor altogether."""
    labelled = data.factors[split.labelled(n_labels)]
    if split.digest is None:
        return
    hidden = (np.ptp(labelled, axis=0) == 0) & (np.ptp(data.factors[split.train], axis=0) > 0)
    if hidden.any():
        names = ", ".join(repr(data.factor_names[column]) for column in np.flatnonzero(hidden))
        raise InputError(
            f"{split.spec}: its first {n_labels:,} train rows are the labelled ones, and they have only one "
            f"value of {names}: shuffle the train rows, as an `order` column does"
        )


def _is_file(split: str) -> bool:
    path = Path(source_of(split)).expanduser()
    exists, has_suffix = os.path.isfile(path), path.suffix[1:].isalpha()  # noqa: PTH113 (Path fails on a long spec)
    return (exists and has_suffix) if kind_of(split) in KINDS else (exists or has_suffix)


def _drawn_before(data: FactorDataset, split: Split, seed: int) -> Split:
    """It keeps its spec as its identity only if that gives it again. Otherwise its items stand for it."""
    with contextlib.suppress(InputError):
        if (again := make_split(data, split.spec, seed)).has_sides_of(split):
            return again
    return _split_rows(data, split)


def _split_rows(data: FactorDataset, given: Any) -> Split:
    split = given_split(data.plain, given)
    check_groups(data, split)
    if seen := split.count_shared(data.combinations):
        message = (
            f"{split.spec}: {seen:,} of its {len(split.test):,} test items have a combination of factors that "
            "train has too, so its scores are not those of unseen combinations alone"
        )
        warnings.warn(message, CompogenWarning, stacklevel=2)
    return split


def _name(data: FactorDataset, spec: SplitSpec) -> str:
    """The spec, and in brackets the roles that bear on it, so that one name is always one split."""
    roles, states_values = data.roles, spec.conditions or isinstance(spec.validation, SplitSpec)
    circular = [
        f"{name}={period:.12g}"
        for name, period in roles.circular or ()
        if states_values or data.column(name).factor.levels != data.plain.column(name).factor.levels
    ]
    combined = [factor.name for factor in data.combined] if roles.combination or roles.nuisance else []
    said = {"group": roles.group, "combination": "+".join(combined), "circular": ",".join(circular)}
    remarks = "; ".join(f"{key}={value}" for key, value in said.items() if value)
    return f"{spec} ({remarks})" if remarks else str(spec)


def _draw(data: FactorDataset, spec: SplitSpec, seed: int) -> Split:
    name = _name(data, spec)
    try:
        return Split(name, None, *_sides(data, spec, seed), seed)
    except InputError as error:
        shown = name if len(name) <= 200 else f"{name[:200]}..."
        raise InputError(f"split {shown} of {data.name}: {error}") from None


def _sides(data: FactorDataset, spec: SplitSpec, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    units = spec.units(data)
    total = int(units.max()) + 1
    # Each item's unit's place in one random order, whose first units train and whose later ones validate.
    places = np.argsort(spec.order(data, total, seed))[units]

    def require(**sides: np.ndarray) -> None:
        for side in (side for side, items in sides.items() if not len(items)):
            apart = f" once the groups of {data.roles.group!r} are kept apart" if data.roles.group else ""
            raise InputError(
                f"none of its {total:,} {spec.unit} is left for {side}{apart}; choose another split"
            )

    is_test, is_used = spec.held_out(data), spec.used(data)
    if is_test is None:
        is_test = places >= share_of(total, spec.argument)
    train, test = np.flatnonzero(~is_test & is_used), np.flatnonzero(is_test & is_used)
    train, test = separate(data, train, test, GROUPS_FOR_TEST, seed)
    require(test=test, train=train)

    validation = train[:0]
    if isinstance(spec.validation, SplitSpec):
        if (region := spec.validation.held_out(data)) is None:
            raise InputError("a random part is no region: give validation= a share, such as 0.2")
        train, validation = train[~region[train]], train[region[train]]
    kept = np.unique(places[train])
    if spec.train is not None:
        if share_of(total, spec.train) > len(kept):
            largest = math.floor(1e4 * len(kept) / total) / 1e4
            raise InputError(f"only {largest} of the {spec.unit} are on the train side; lower train=")
        kept = kept[: share_of(total, spec.train)]
    if isinstance(spec.validation, float):
        kept, moved = np.split(kept, [len(kept) - share_of(len(kept), spec.validation)])
        validation = train[np.isin(places[train], moved, kind="table")]
    train = train[np.isin(places[train], kept, kind="table")]
    train, validation = separate(data, train, validation, GROUPS_FOR_VALIDATION, seed)
    require(train=train, **{"validation": validation} if spec.validation else {})

    # Where each item is a unit, one order serves both ends, so a smaller train share has the same labelled items.
    order = np.argsort(places[train]) if total == len(data) else shuffle(len(train), seed, ITEM_STREAM)
    return train[order], validation, test
