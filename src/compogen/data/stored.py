"""What a run stores about its data and split, and opening that data again."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compogen.data.catalogue import BUILT_IN_NAMES
from compogen.data.dataset import FactorDataset
from compogen.data.load import load_dataset
from compogen.data.readers.columns import UnclearColumn
from compogen.data.splits.groups import check_groups
from compogen.errors import InputError, RunFailure
from compogen.spec.data import Data, Roles
from compogen.split import Split


def open_data(source: str, factors: str | None = None, roles: Roles = Roles()) -> FactorDataset:  # noqa: B008
    return load_dataset(source, factors=factors, **dict(roles.roles))


def describe_data(
    data: FactorDataset, split: Split, source: str | None = None, factors: str | None = None
) -> Data:
    """`source` and `factors` are what `open_data` was given, if the data can be opened again."""
    check_groups(data, split)  # A stored split may be scored under a group that it was not drawn with.
    return Data(
        name=data.name,
        fingerprint=data.fingerprint,
        split=split.spec,
        split_digest=split.digest,
        source=source if source in BUILT_IN_NAMES else _absolute(source),
        factors=_absolute(factors),
        **dict(data.roles),
    )


def reopen_data(spec: Data) -> FactorDataset:
    """Open the data that a run was planned on, and refuse it if it has changed."""
    data = as_stored(partial(load_dataset, spec.source or spec.name, factors=spec.factors), spec)
    if data.fingerprint != spec.fingerprint:
        raise RunFailure(f"the data {spec.source} has changed since this run was planned")
    return data


def as_stored(load: Callable[..., FactorDataset], spec: Data) -> FactorDataset:
    """Load a run's data with its columns read as they were for that run. The caller checks the fingerprint."""
    try:
        data = load(**dict(spec.roles))
    except UnclearColumn as error:
        # A run does not store a name that only confirmed how its column is read anyway.
        names = (*(getattr(spec, error.role) or ()), error.title)
        return as_stored(load, spec.model_copy(update={error.role: names}))
    # Earlier versions took many columns of sides for factors, so they are in those runs' fingerprints.
    if data.fingerprint != spec.fingerprint and (sides := data.side_columns.keys() - {"order"}):
        with contextlib.suppress(InputError):
            if (earlier := load(**dict(spec.roles) | {"nuisance": sides})).fingerprint == spec.fingerprint:
                return earlier
    return data


def _absolute(path: str | None) -> str | None:
    return str(Path(path).expanduser().absolute()) if path else None
