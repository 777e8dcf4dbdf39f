"""Which data and split a run has."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError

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


Names = Annotated[tuple[str, ...] | None, BeforeValidator(lambda names: listed_names(names) or None)]


class Roles(Frozen):
    """What the user says of the data's columns. `FactorDataset.with_roles` applies it."""

    categorical: Names = None
    """The numeric factors to classify, or "all"."""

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
        return {name.casefold() for name in self.categorical or ()}

    def identity(self) -> Any:
        """What stands for the roles in a digest."""
        return self.categorical

    def settings(self) -> dict[str, Any]:
        return {f"data.{name}": value for name, value in self.roles}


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
