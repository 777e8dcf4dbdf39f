"""Applying what the user says about a data set's columns: which are classes, angles, groups or nuisances."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from compogen.caveats import collecting
from compogen.data.circular import on_circle
from compogen.data.dataset import FactorDataset
from compogen.data.factor import Column, find_name
from compogen.errors import InputError, option
from compogen.spec.data import Roles

MAX_CLASSES = 2_000


def with_roles(data: FactorDataset, roles: Roles) -> FactorDataset:
    """The same items, with their columns taken as `roles` says. What it does not mention stays as it is."""
    roles, plain = resolve(data, roles), data.plain
    if roles != data.roles:
        with collecting() as caveats:
            columns = {name: _in_its_role(column, roles) for name, column in plain.columns.items()}
            objects = plain.object_source
            if own := [_in_its_role(column, roles) for column in _object_columns(plain)]:
                assert objects is not None
                kept = tuple(column for column in own if column.factor.name not in (roles.nuisance or ()))
                table = objects.table._replace(columns=kept)
                objects = replace(objects, read_table=lambda: table)
        aside = {
            name: columns.pop(name)
            for name in plain.columns
            if name in (roles.group, *(roles.nuisance or ()))
        }
        info, indices = zip(*columns.values(), strict=True)
        data = replace(
            plain, factors=np.column_stack(indices), factor_info=info, aside=aside, object_source=objects
        )
        data = replace(data, roles=roles, caveats=(*plain.caveats, *caveats), as_read=plain)
    for factor in data.factor_info:
        if factor.categorical and factor.size > MAX_CLASSES:
            raise InputError(
                f"{data.name}: {factor.name!r} has {factor.size:,} values, over the limit of {MAX_CLASSES:,} classes: "
                f"make it numbers to regress, or name it as {option('group')} or {option('nuisance')}"
            )
    return data


def resolve(data: FactorDataset, roles: Roles) -> Roles:
    """Add `roles` to those that the data has, in the one form that run ids use.

    That form has the columns' own names, in their order, and only what makes a difference.
    """
    earlier, plain = data.roles, {factor.name: factor for factor in data.plain.factor_info}
    plain |= {column.factor.name: column.factor for column in _object_columns(data.plain)}

    def found(names: Iterable[str] | None) -> set[str]:
        return {find_name(name, plain, data.name) for name in names or ()}

    def in_order(names: Iterable[str]) -> list[str]:
        return sorted(names, key=list(plain).index)

    group = find_name(roles.group, plain, data.name) if roles.group else earlier.group
    nuisance = found(roles.nuisance or earlier.nuisance)
    combination = found(roles.combination or earlier.combination)
    periods = {
        find_name(name, plain, data.name): turn
        for name, turn in (earlier.circular or ()) + (roles.circular or ())
    }
    if not (factors := plain.keys() - nuisance - {group}):
        raise InputError(f"{data.name} has no factor left once its group and nuisance columns are set aside")
    for name in in_order(combination - factors):
        raise InputError(f"{name!r} is a group or a nuisance, and no factor: leave it out of the combination")

    asked = [roles.categorical, roles.regressed]
    to_classify, to_regress = (set() if names == ("all",) else found(names) for names in asked)
    if to_classify & to_regress or asked == [("all",), ("all",)]:
        raise InputError(f"no factor can be named in both {option('categorical')} and {option('regressed')}")
    if roles.categorical == ("all",):
        to_classify = factors - to_regress
    if roles.regressed == ("all",):
        to_regress = factors - to_classify
    classes = {name for name, factor in plain.items() if factor.categorical}
    by_default = classes - periods.keys()
    classified = (by_default | found(earlier.categorical)) - found(earlier.regressed)
    classified = (classified | to_classify) - to_regress
    return Roles.of(
        categorical=in_order(
            (classified - by_default) | {name for name in plain if plain[name].needs_naming}
        ),
        regressed=in_order((factors & classes) - classified),
        circular={name: periods[name] for name in in_order(periods)},
        group=group,
        nuisance=in_order(nuisance - {group}),
        combination=None if combination == factors else in_order(combination),
    )


def _object_columns(data: FactorDataset) -> tuple[Column, ...]:
    """Those of a user's objects, whose roles the user may state."""
    return data.object_source.table.columns if data.object_source and data.object_source.digest else ()


def _in_its_role(column: Column, roles: Roles) -> Column:
    name, periods = column.factor.name, dict(roles.circular or ())
    factor, indices = on_circle(column, periods[name]) if name in periods else column
    is_classified = factor.categorical or name in (roles.categorical or ())
    return Column(replace(factor, categorical=is_classified and name not in (roles.regressed or ())), indices)
