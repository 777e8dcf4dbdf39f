"""Which model a run has, and the options that decide its weights."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    StrictBool,
    model_validator,
)

from compogen.errors import suggest
from compogen.spec.fields import Count, Frozen, Integer, Number, Positive, canonical_json


class Architecture(Frozen):
    """Layer widths. The VAEs use `mlp`, and emergent language `lstm`."""

    conv: tuple[Count, Count, Count, Count] = (64, 128, 128, 128)
    mlp: tuple[Count, ...] = (512, 1024, 1024, 512)
    lstm: Count = 512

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


class GaussianOptions(Frozen):
    beta: Annotated[Number, Field(ge=0)] = 1.0
    latents: Count = 10


class LanguageOptions(Frozen):
    length: Count = 10
    vocabulary: Annotated[Integer, Field(ge=2)] = 512
    temperature: Positive = 1.0
    layer_norm: StrictBool = False
    anneal_from: Annotated[Number, Field(ge=1)] = 1.0
    """How many times as large the noise and the temperature are at first."""
    anneal_steps: Annotated[Integer, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _anneal_with_both_or_neither(self) -> Self:
        if (self.anneal_from > 1) != (self.anneal_steps > 0):
            raise ValueError("annealing needs both anneal_from, above 1, and anneal_steps")
        return self


BUILT_IN_OPTIONS: dict[str, type[Frozen]] = {
    "vae": GaussianOptions,
    "tcvae": GaussianOptions,
    "el": LanguageOptions,
    "el-fix": LanguageOptions,
    "el-fix-det": LanguageOptions,
}
PLAIN_CONTROLS = ("chance", "pixels", "oracle", "oracle-squared")
UNTRAINED = "-untrained"
TRAINING_ONLY_OPTIONS = frozenset({"beta", "temperature", "anneal_from", "anneal_steps"})
"""Built-in options that an untrained model does not depend on."""


class ModelSpec(Frozen):
    """A bottleneck on a backbone; or, with no architecture, a plain control or an outside source."""

    name: str
    architecture: Architecture | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    digest: str | None = None
    """The digest of an outside bottleneck's file, or of an outside source."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_built_in_options(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("digest") is None:
            schema = BUILT_IN_OPTIONS.get(str(given.get("name")).removesuffix(UNTRAINED))
            if schema is not None:
                return {**given, "options": schema.model_validate(given.get("options", {})).model_dump()}
        return given

    @property
    def family(self) -> str:
        """The name of the bottleneck, trained or not."""
        return self.name.removesuffix(UNTRAINED)

    @property
    def has_network(self) -> bool:
        """Whether compogen builds its weights, as it does not for a plain control or an outside source."""
        return self.architecture is not None

    @property
    def _schema(self) -> type[Frozen] | None:
        return None if self.digest else BUILT_IN_OPTIONS.get(self.family)

    def options_in_effect(self) -> dict[str, Any]:
        idle = TRAINING_ONLY_OPTIONS if self._schema and self.name != self.family else frozenset()
        return {key: value for key, value in self.options.items() if key not in idle}

    def untrained(self) -> "ModelSpec":
        """The same network, as it is before training."""
        renamed = self.model_copy(update={"name": self.family + UNTRAINED})
        return ModelSpec.model_validate(dict(renamed) | {"options": renamed.options_in_effect()})

    def widths(self) -> dict[str, Any]:
        """The widths that this model uses."""
        if self.architecture is None:
            return {}
        used = {GaussianOptions: {"mlp"}, LanguageOptions: {"lstm"}}.get(self._schema or Frozen, set())
        return self.architecture.model_dump(mode="json", include={"conv", *used})

    def architecture_label(self) -> str | None:
        """A named architecture's name, or else the widths."""
        if self.architecture is None:
            return None
        widths = self.widths()
        for name, named in ARCHITECTURES.items():
            if named.model_dump(mode="json", include=set(widths)) == widths:
                return name
        return " ".join(f"{part}={canonical_json(width)}" for part, width in widths.items())

    def identity(self) -> dict[str, Any]:
        options = self.options
        if self._schema is not None:
            options = self._schema.model_validate(options).model_dump(exclude_defaults=True)
        return {"name": self.name, "widths": self.widths(), "options": options, "digest": self.digest}
