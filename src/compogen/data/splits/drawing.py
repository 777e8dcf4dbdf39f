"""`make_split`: drawing a split from a spec, or checking one that the user gives."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from compogen.caveats import caution, collecting
from compogen.data.dataset import FactorDataset
from compogen.data.splits.given import given_split, is_given, name_and_digest
from compogen.data.splits.groups import check_groups, separate
from compogen.data.splits.holdout import holding_out
from compogen.data.splits.kind import ITEM_STREAM, Sides, SplitSpec, share_of
from compogen.data.splits.parsing import parse_split
from compogen.data.splits.rotate import Rotate, Rotation
from compogen.errors import InputError, option
from compogen.shuffling import shuffle
from compogen.split import Split

GROUPS_FOR_TEST, GROUPS_FOR_VALIDATION = Fraction(1, 2), Fraction(1, 4)
ROLES_IN_NAME = re.compile(r" \((?:group|combination|circular)=.*\)$")


def canonical_split(split: str) -> tuple[str, str | None]:
    """A split's name and, for a file, its digest, as far as they can be known without the data."""
    return name_and_digest(split) if is_given(split) else (str(parse_split(split)), None)


def make_split(data: FactorDataset, given: Any, seed: int) -> Split:
    """Split the data by a spec, by a list of combinations to hold out, or by sides that the user gives."""
    if isinstance(given, Split) and given.digest is None:
        # A drawn split keeps its spec only if that gives it again. Otherwise it counts as given.
        with contextlib.suppress(InputError):
            if (again := make_split(data, given.spec, seed)).has_sides_of(given):
                return again
    if is_given(given, data):
        return _checked(data, given, seed)
    if isinstance(given, list | tuple | set | frozenset):
        return _draw(data, holding_out(data, given), seed)
    if not isinstance(given, str):
        raise InputError(
            f"{option('split')} should be a spec such as random:0.1, a file, a table of sides, a dict of each "
            "side's items, or a list of combinations"
        )
    spec = parse_split(ROLES_IN_NAME.sub("", str(given)))
    with _naming(str(spec), data):
        spec = spec.pinned(data)
    if ROLES_IN_NAME.search(str(given)) and _name(data, spec) != given:
        raise InputError(
            f"split {given}: give what is in its brackets as options too, such as {option('group')}"
        )
    return _draw(data, spec, seed)


def spec_of(split: Split) -> SplitSpec | None:
    """The spec that drew a split, unless the user gave its items."""
    return None if split.digest else parse_split(ROLES_IN_NAME.sub("", split.spec))


def rotation_of(data: FactorDataset, split: Split) -> Rotation | None:
    """What a rotating split says beyond its sides. It follows from the spec and the seed, and so is not stored."""
    spec = spec_of(split) if split.spec.startswith(f"{Rotate.kind}:") else None
    return spec.rotation(data, split.seed or 0) if isinstance(spec, Rotate) else None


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


def _checked(data: FactorDataset, given: Any, seed: int) -> Split:
    with collecting() as caveats:
        split = given_split(data.plain, given)
        if isinstance(split, SplitSpec):
            return _draw(data, split, seed)
        check_groups(data, split)
        if seen := split.count_shared(data.combinations):
            caution(
                "split",
                f"{split.spec}: {seen:,} of its {len(split.test):,} test items have a combination of factors that "
                "train has too, so its scores are not those of unseen combinations alone",
            )
    earlier = given.caveats if isinstance(given, Split) else ()
    return replace(split, caveats=tuple(dict.fromkeys([*earlier, *caveats])))


def _name(data: FactorDataset, spec: SplitSpec) -> str:
    """The spec, followed by the roles of columns that affect it, so that different splits never share a name."""
    roles, states_values = data.roles, spec.conditions or isinstance(spec.validation, SplitSpec)
    circular = [
        f"{name}={period:.12g}"
        for name, period in roles.circular or ()
        if states_values or data.column(name).factor.levels != data.plain.column(name).factor.levels
    ]
    combined = [factor.name for factor in data.combined] if roles.combination or roles.nuisance else []
    combined = [] if isinstance(spec, Rotate) else combined
    said = {"group": roles.group, "combination": "+".join(combined), "circular": ",".join(circular)}
    remarks = "; ".join(f"{key}={value}" for key, value in said.items() if value)
    return f"{spec} ({remarks})" if remarks else str(spec)


def _draw(data: FactorDataset, spec: SplitSpec, seed: int) -> Split:
    name = _name(data, spec)
    with _naming(name, data), collecting() as caveats:
        sides = spec.own_sides(data, seed) or _sides(data, spec, seed)
    return Split(name, None, *sides, seed, tuple(caveats))


@contextlib.contextmanager
def _naming(name: str, data: FactorDataset) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        shown = name if len(name) <= 200 else f"{name[:200]}..."
        raise InputError(f"split {shown} of {data.name}: {error}") from None


def _sides(data: FactorDataset, spec: SplitSpec, seed: int) -> Sides:
    units = spec.units(data)
    total = int(units.max()) + 1
    # The units are put in one random order. The first of them train, and later ones validate.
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

    # Where each item is its own unit, the same order picks the labels, so a smaller train share keeps them.
    order = np.argsort(places[train]) if total == len(data) else shuffle(len(train), seed, ITEM_STREAM)
    return train[order], validation, test
