"""Drawing a split."""

import math
import os
import warnings
from pathlib import Path

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.split_file import read_split_file
from compogen.data.splits.kind import SplitSpec, share_of
from compogen.data.splits.parsing import KINDS, kind_of, parse_split
from compogen.errors import CompogenWarning, InputError
from compogen.shuffling import shuffle
from compogen.split import Split

COMBINATION_STREAM, ITEM_STREAM = 0, 1


def canonical_split(spec_or_path: str | os.PathLike[str]) -> tuple[str, str | None]:
    """A split's name and, for a file, its digest, as far as they can be known without the data."""
    if path := _as_file(spec_or_path):
        return path.name, read_split_file(path).digest
    return str(parse_split(str(spec_or_path))), None


def make_split(data: FactorDataset, spec_or_path: str | os.PathLike[str], seed: int) -> Split:
    """Split the data's combinations as a spec says, or its rows as a file says."""
    if path := _as_file(spec_or_path):
        return _split_rows(data, path)
    spec = parse_split(str(spec_or_path)).pinned(data)
    try:
        return _split_combinations(data, spec, seed)
    except InputError as error:
        raise InputError(f"split {spec} of {data.name}: {error}") from None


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
            f"value of {names}: give the file an `order` column that shuffles the train rows"
        )


def _as_file(spec_or_path: str | os.PathLike[str]) -> Path | None:
    path = Path(spec_or_path).expanduser()
    if not isinstance(spec_or_path, str):
        return path
    exists, has_suffix = os.path.isfile(path), path.suffix[1:].isalpha()  # noqa: PTH113 (Path fails on a long spec)
    is_file = (exists and has_suffix) if kind_of(spec_or_path) in KINDS else (exists or has_suffix)
    return path if is_file else None


def _split_rows(data: FactorDataset, path: Path) -> Split:
    file = read_split_file(path)
    split = Split(path.name, file.digest, *file.items_of(data))
    if seen := split.count_shared(data.combinations):
        message = (
            f"{path.name}: {seen:,} of its {len(split.test):,} test items have a combination of factors that "
            "train has too, so its scores are not those of unseen combinations alone"
        )
        warnings.warn(message, CompogenWarning, stacklevel=2)
    return split


def _split_combinations(data: FactorDataset, spec: SplitSpec, seed: int) -> Split:
    combinations = data.combinations
    total = int(combinations.max()) + 1
    shuffled = shuffle(total, seed, COMBINATION_STREAM)

    def inside(held_out: np.ndarray) -> np.ndarray:
        return np.isin(shuffled, combinations[held_out], kind="table")

    held_out = spec.held_out(data)
    is_test = np.arange(total) >= share_of(total, spec.argument) if held_out is None else inside(held_out)
    train, test = shuffled[~is_test], shuffled[is_test]
    sides = {"test": test, "train": train}
    if isinstance(spec.validation, SplitSpec):
        if (region := spec.validation.held_out(data)) is None:
            raise InputError("a random part is no region: give validation= a share, such as 0.2")
        is_validation = inside(region)[~is_test]
        train, validation = train[~is_validation], train[is_validation]
        sides |= {"train": train, "validation": validation}
    for side, members in sides.items():
        if not len(members):
            raise InputError(f"none of its {total:,} combinations is left for {side}; choose another split")

    if spec.train is not None:
        if share_of(total, spec.train) > len(train):
            largest = math.floor(1e4 * len(train) / total) / 1e4
            raise InputError(f"only {largest} of the combinations are on the train side; lower train=")
        train = train[: share_of(total, spec.train)]
    if not isinstance(spec.validation, SplitSpec):
        train, validation = np.split(train, [len(train) - share_of(len(train), spec.validation)])
    if not len(train) or (spec.validation and not len(validation)):
        raise InputError(f"its {total:,} combinations are too few for these shares")

    def items_of(members: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(combinations, members, kind="table"))

    if total == len(data):
        # One shuffle serves both ends, so a smaller train share has the same labelled items.
        train_items = np.argsort(combinations)[train]
    else:
        train_items = items_of(train)
        train_items = train_items[shuffle(len(train_items), seed, ITEM_STREAM)]
    return Split(str(spec), None, train_items, items_of(validation), items_of(test))
