"""Which data and split a run has."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, SerializerFunctionWrapHandler, ValidationError, model_serializer

from compogen.errors import InputError, option
from compogen.spec.fields import Frozen


def listed_names(names: str | Iterable[str] | None) -> list[str]:
    """
    >>> listed_names("shape, floor  hue,")
    ['shape', 'floor hue']
    """
    if not isinstance(names, Iterable | None):
        raise ValueError("should be the names of columns")
    parts = names.split(",") if isinstance(names, str) else map(str, () if names is None else names)
    return [" ".join(part.split()) for part in parts if part.strip()]


def _periods(given: Any) -> list[tuple[str, float]] | None:
    """
    >>> _periods("azimuth=360, phase=2pi") == _periods({"azimuth": 360, "phase": 2 * math.pi})
    True
    """
    parts = given.items() if isinstance(given, Mapping) else [given] if isinstance(given, str) else given
    try:
        pairs = [
            pair
            for part in parts or ()
            for pair in (
                [text.rsplit("=", 1) for text in listed_names(part)] if isinstance(part, str) else [part]
            )
        ]
        periods = [(str(name).strip(), _number(str(period))) for name, period in pairs]
    except (TypeError, ValueError):
        raise ValueError("should give each factor its period, as in azimuth=360") from None
    for name, period in periods:
        if not 0 < period < math.inf:
            raise ValueError(
                f"gives {name!r} the period {period:g}, and a period must be positive and finite"
            )
    return periods or None


def _number(text: str) -> float:
    return float(text.removesuffix("pi") or 1) * math.pi if text.endswith("pi") else float(text)


def _one_name(name: Any) -> str | None:
    names = listed_names(name)
    if len(names) > 1:
        raise ValueError("should name one column")
    return names[0] if names else None


Names = Annotated[tuple[str, ...] | None, BeforeValidator(lambda names: listed_names(names) or None)]


class Roles(Frozen):
    """What the user says of the data's columns. `data.with_roles` applies it."""

    categorical: Names = None
    """The numeric factors to classify, or "all"."""
    regressed: Names = None
    """The factors of classes to regress on their indices, or "all"."""
    circular: Annotated[tuple[tuple[str, float], ...] | None, BeforeValidator(_periods)] = None
    """The factors that lie on a circle, each with its period."""
    group: Annotated[str | None, BeforeValidator(_one_name)] = None
    """A column that is no factor, and whose values never lie on two sides of a split."""
    nuisance: Names = None
    """Columns that vary, but are neither scored nor part of a combination."""
    combination: Names = None
    """The factors that make a combination, if not all of them do."""

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        try:
            return cls(**keywords)
        except ValidationError as error:
            first = error.errors()[0]
            complaint = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{option(str(first['loc'][0]))} {complaint}") from None

    @property
    def roles(self) -> "Roles":
        """These fields alone, of a subclass that has more."""
        return Roles(**{name: getattr(self, name) for name in Roles.model_fields})

    def named(self) -> set[str]:
        """The columns that were named, in lower case."""
        lists = (self.categorical, self.regressed, self.nuisance, self.combination, dict(self.circular or ()))
        return {name.casefold() for names in (*lists, listed_names(self.group)) for name in names or ()}

    def among(self, columns: Iterable[str]) -> "Roles":
        """What is said of classes and numbers in these columns alone."""
        known = {"all", *map(str.casefold, columns)}
        lists = {role: getattr(self, role) or () for role in ("categorical", "regressed", "nuisance")}
        return Roles.of(
            **{role: [n for n in names if n.casefold() in known] for role, names in lists.items()}
        )

    def without(self, columns: Iterable[str]) -> "Roles":
        """What is said of all other columns."""
        theirs = self.among(columns).model_dump()
        lists = {
            role: set(getattr(self, role)) - (set(names) - {"all"}) for role, names in theirs.items() if names
        }
        return self.model_copy(update={role: tuple(sorted(names)) or None for role, names in lists.items()})

    def identity(self) -> Any:
        """What stands for the roles in a digest. Stored digests have the bare `categorical`."""
        said = self.roles.model_dump()
        return said if len(said) > 1 else self.categorical

    def settings(self) -> dict[str, Any]:
        return {f"data.{name}": value for name, value in self.roles.model_dump().items()}

    @model_serializer(mode="wrap")
    def _without_unsaid(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a run that needs none of the later fields is stored as format version 1 stores it."""
        later = Roles.model_fields.keys() - {"categorical"}
        return {key: value for key, value in serialise(self).items() if value or key not in later}


class Data(Roles):
    name: str
    """What the `dataset` column shows."""
    fingerprint: str
    split: str
    """What the `split` column shows: a canonical spec, or a split file's name."""
    split_digest: str | None = None
    """The digest of a split file's content."""
    source: str | None = None
    """What `load_dataset` takes to open the data again: a built-in name or a path."""
    factors: str | None = None
    """The path of the table of factors, where the data has a separate one."""
