"""Taking a data set's columns as the user says."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from compogen.data.circular import on_circle
from compogen.data.factor import Column, Factor, find_name
from compogen.errors import InputError, option
from compogen.spec.data import Roles

MAX_CLASSES = 2_000


def resolve(plain: Mapping[str, Column], earlier: Roles, roles: Roles, owner: str) -> Roles:
    """`roles` laid over `earlier`, in one spelling: the columns' own names, and only what makes a difference."""

    def found(names: Iterable[str] | None) -> set[str]:
        return {find_name(name, plain, owner) for name in names or ()}

    def in_order(names: Iterable[str]) -> list[str]:
        return sorted(names, key=list(plain).index)

    group = find_name(roles.group, plain, owner) if roles.group else earlier.group
    nuisance = found(roles.nuisance or earlier.nuisance)
    combination = found(roles.combination or earlier.combination)
    factors = plain.keys() - nuisance - {group}
    if not factors:
        raise InputError(
            f"{owner} has no factor left to score once its group and nuisance columns are set aside"
        )
    for name in in_order(combination - factors):
        raise InputError(
            f"{name!r} is a group or a nuisance, so it is no factor: leave it out of the combination"
        )
    periods = dict(earlier.circular or ()) | {
        find_name(name, plain, owner): period for name, period in roles.circular or ()
    }

    asked = [roles.categorical, roles.regressed]
    to_classify, to_regress = (set() if names == ("all",) else found(names) for names in asked)
    if to_classify & to_regress or asked == [("all",), ("all",)]:
        raise InputError(f"no factor can be named in both {option('categorical')} and {option('regressed')}")
    classified = {name: column.factor.categorical and name not in periods for name, column in plain.items()}
    for names, treatment in (
        (earlier.categorical or (), True),
        (earlier.regressed or (), False),
        (factors - to_regress if roles.categorical == ("all",) else to_classify, True),
        (factors - to_classify if roles.regressed == ("all",) else to_regress, False),
    ):
        classified |= dict.fromkeys(names, treatment)

    def is_asked_for(name: str) -> bool:
        factor = plain[name].factor
        return factor.overridden or (classified[name] and (name in periods or not factor.categorical))

    return Roles.of(
        categorical=[name for name in plain if is_asked_for(name)],
        regressed=[
            name for name in in_order(factors) if plain[name].factor.categorical and not classified[name]
        ],
        circular={name: periods[name] for name in in_order(periods)},
        group=group,
        nuisance=in_order(nuisance - {group}),
        combination=None if combination == factors else in_order(combination),
    )


def apply(plain: Mapping[str, Column], roles: Roles) -> tuple[dict[str, Column], dict[str, Column]]:
    """The factors, and the columns that are set aside, under roles that `resolve` gave."""
    factors: dict[str, Column] = {}
    aside: dict[str, Column] = {}
    periods = dict(roles.circular or ())
    for name, column in plain.items():
        factor, indices = on_circle(column, periods[name]) if name in periods else column
        if name in (roles.regressed or ()):
            factor = replace(factor, categorical=False)
        elif name in (roles.categorical or ()):
            factor = replace(factor, categorical=True, overridden=True)
        (aside if name in (roles.group, *(roles.nuisance or ())) else factors)[name] = Column(factor, indices)
    return factors, aside


def check_classes(factors: Iterable[Factor], owner: str) -> None:
    for factor in factors:
        if factor.categorical and factor.size > MAX_CLASSES:
            raise InputError(
                f"{owner}: {factor.name!r} would be classified, and has {factor.size:,} values, over the limit of "
                f"{MAX_CLASSES:,}: make it numbers to regress, or name it as {option('group')} or {option('nuisance')}"
            )
