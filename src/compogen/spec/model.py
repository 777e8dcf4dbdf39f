"""Which model a run has, and the options that decide its weights."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, create_model, model_validator

from compogen.errors import suggest
from compogen.methods import METHODS, Method, Option
from compogen.spec.fields import Count, Frozen, Integer, Number, canonical_json, digest_of


class Architecture(Frozen):
    """Layer widths, and the kind of decoder. Each method uses some of them."""

    conv: tuple[Count, Count, Count, Count] = (64, 128, 128, 128)
    mlp: tuple[Count, ...] = (512, 1024, 1024, 512)
    lstm: Count = 512
    decoder: Literal["mirror", "broadcast"] = "mirror"

    @model_validator(mode="before")
    @classmethod
    def _look_up_name(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value not in ARCHITECTURES:
            raise ValueError(f"unknown architecture {value!r}; {suggest(value, ARCHITECTURES)}")
        return ARCHITECTURES[value].model_dump()

    @property
    def features(self) -> int:
        """The width of the `pre` and `post` modes."""
        return 16 * self.conv[-1]


ARCHITECTURES = {
    "table1": Architecture(),
    "base": Architecture(conv=(64, 64, 128, 128)),
    "burgess": Architecture(conv=(32, 32, 64, 64), mlp=(256, 256), lstm=256),
    "large": Architecture(conv=(128, 128, 256, 256), mlp=(1024, 2048, 2048, 1024), lstm=1024),
}


def _field(option: Option) -> tuple[Any, Any]:
    kinds = {bool: StrictBool, int: Integer, float: Number, str: str}
    kind: Any = Literal[option.choices] if option.choices else kinds[type(option.default)]
    return Annotated[kind, Field(ge=option.ge, gt=option.gt, le=option.le)], option.default


@cache
def options_schema(name: str) -> type[Frozen]:
    """What a built-in method's options must be."""

    def go_together(options: Frozen) -> Frozen:
        METHODS[name].check(dict(options))
        return options

    fields: dict[str, Any] = {key: _field(option) for key, option in METHODS[name].options.items()}
    validators: dict[str, Any] = {"go_together": model_validator(mode="after")(go_together)}
    return create_model("Options", __base__=Frozen, __validators__=validators, **fields)


UNTRAINED = "-untrained"


class ModelSpec(Frozen):
    """A method, built in or from a user's file; a plain control; or an outside source."""

    name: str
    architecture: Architecture | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    digest: str | None = None
    """The digest of an outside method's file, or of an outside source."""
    imports: str | None = None
    """The digest of the modules that an outside method imports from the user's project, if there are any."""
    given_weights: str | None = None
    """The digest of the weights and files that an outside method loads as it is built, if there are any."""
    own_networks: bool = False
    """Whether an outside method is a whole Model, and so has no `architecture`."""
    supervised: bool = False
    """Whether training reads the train items' factors."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_built_in(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("digest") is not None:
            return given
        family = str(given.get("name")).removesuffix(UNTRAINED)
        if family not in METHODS:
            return given
        options = options_schema(family).model_validate(given.get("options", {})).model_dump()
        return given | {
            "options": options,
            "supervised": METHODS[family].supervised and given["name"] == family,
        }

    @property
    def family(self) -> str:
        """The name of the method, trained or not."""
        return self.name.removesuffix(UNTRAINED)

    @property
    def method(self) -> Method | None:
        """Its declaration, if it is built in."""
        return None if self.digest else METHODS.get(self.family)

    @property
    def content(self) -> str | None:
        """One digest of everything that a user's method or source is made of. A built-in model has none."""
        others = [self.imports, self.given_weights]
        return digest_of([self.digest, *others]) if any(others) else self.digest

    def with_any_content(self) -> "ModelSpec":
        """A spec that is equal for all versions of the user's code and weights."""
        return self.model_copy(
            update={"digest": self.digest and "any", "imports": None, "given_weights": None}
        )

    @property
    def has_network(self) -> bool:
        """Whether compogen builds its weights, as it does not for a plain control or an outside source."""
        return self.architecture is not None or self.method is not None or self.own_networks

    def options_in_effect(self) -> dict[str, Any]:
        if self.method is None or self.name == self.family:
            return dict(self.options)
        return {
            key: value for key, value in self.options.items() if not self.method.options[key].training_only
        }

    def untrained(self) -> "ModelSpec":
        """The same network, as it is before training."""
        renamed = self.model_copy(update={"name": self.family + UNTRAINED, "supervised": False})
        return ModelSpec.model_validate(dict(renamed) | {"options": renamed.options_in_effect()})

    def widths(self) -> dict[str, Any]:
        """The widths that this model uses."""
        if self.architecture is None:
            return {}
        parts = set(self.method.widths if self.method else ["conv", "decoder"])
        # The paper's decoder is left out, as ids have always left it.
        return self.architecture.model_dump(
            mode="json", include=parts - {"decoder"} if self.architecture.decoder == "mirror" else parts
        )

    def architecture_label(self) -> str | None:
        """A named architecture's name, or else the widths."""
        if self.architecture is None:
            return None
        widths = self.widths()
        for name, named in ARCHITECTURES.items():
            if named.model_dump(mode="json", include=set(widths)) == widths:
                return name
        return " ".join(f"{part}={canonical_json(width)}" for part, width in widths.items()).replace('"', "")

    def identity(self) -> dict[str, Any]:
        options = self.options
        if self.method is not None:
            options = options_schema(self.family).model_validate(options).model_dump(exclude_defaults=True)
        return {"name": self.name, "widths": self.widths(), "options": options, "digest": self.content}
