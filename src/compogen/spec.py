"""`Run`: what to train and how to evaluate it, frozen, and its id.

Every default here is the protocol's value, and ids leave out whatever holds its default. So a new field
keeps old ids as long as its default gives the old behaviour, and no default may ever change.
"""

import hashlib
import json
import re
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from compogen.errors import suggest


def _refuse_text_and_booleans(value: Any) -> Any:
    if isinstance(value, str | bool):
        raise ValueError("should be a number")
    return value


def _sorted_set(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(values)))


def _without_repeats(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


Integer = Annotated[int, BeforeValidator(_refuse_text_and_booleans)]
Number = Annotated[float, BeforeValidator(_refuse_text_and_booleans)]
Count = Annotated[Integer, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Seed = Annotated[Integer, Field(ge=0, lt=2**32)]
LabelCounts = Annotated[
    tuple[Annotated[Integer, Field(ge=10, le=20_000)], ...], Field(min_length=1), AfterValidator(_sorted_set)
]
Readout = Literal["linear", "gbt"]
Subset = Literal["labelled", "train", "validation", "test"]
Metric = Literal["mig", "sap", "dci", "irs", "infomec", "topsim", "posdis", "bosdis", "messages"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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


class Model(Frozen):
    """A bottleneck on a backbone; or, with no architecture, a plain control or an outside source."""

    name: str
    architecture: Architecture | None = None
    options: dict[str, Any] = {}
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
    def _schema(self) -> type[Frozen] | None:
        return None if self.digest else BUILT_IN_OPTIONS.get(self.family)

    def options_in_effect(self) -> dict[str, Any]:
        idle = TRAINING_ONLY_OPTIONS if self._schema and self.name != self.family else frozenset()
        return {key: value for key, value in self.options.items() if key not in idle}

    def untrained(self) -> "Model":
        """The same network, as it is before training."""
        renamed = self.model_copy(update={"name": self.family + UNTRAINED})
        return Model.model_validate(dict(renamed) | {"options": renamed.options_in_effect()})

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


class Data(Frozen):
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
    categorical: tuple[str, ...] | None = None
    """The factors that the user asked to have classified."""


class Training(Frozen):
    steps: Count = 500_000
    batch: Annotated[Integer, Field(ge=2)] = 64
    optimiser: Literal["adam", "soap"] = "adam"
    learning_rate: Positive = 1e-4
    weight_decay: Annotated[Number, Field(ge=0)] = 0.0
    """Each step shrinks the weights by this share, times the learning rate."""
    pooled_rate: Positive = 1.0
    """What multiplies the steps that a built-in bottleneck's weights have in common over the grid's cells."""
    cell_rate: Positive = 1.0
    """What multiplies the rest of those weights' steps."""
    warmup_steps: Annotated[Integer, Field(ge=0)] = 0
    decay_share: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The last share of the steps, over which the learning rate falls linearly to zero."""
    initialisation: Literal["default", "he", "pooled"] = "default"
    clip: Annotated[Number, Field(ge=0)] = 0.0
    """The largest norm of the gradient; 0 is no clipping."""
    precision: Literal["float32", "bf16", "auto"] = "float32"

    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    threads: Count | None = None
    checkpoint_seconds: Positive = 300.0
    tensorboard: StrictBool = False

    def recipe(self) -> dict[str, Any]:
        """The settings that decide the weights."""
        return self.model_dump(exclude={"device", "threads", "checkpoint_seconds", "tensorboard"})

    def identity(self) -> dict[str, Any]:
        changed = self.model_dump(exclude_defaults=True).keys() - {"steps"}
        # With no decay, a longer run passes through the shorter one's weights, so it may resume from it.
        kept = changed | {"steps"} if self.decay_share else changed
        return {key: value for key, value in self.recipe().items() if key in kept}


class Fit(NamedTuple):
    readout: Readout
    n_labels: int

    @property
    def name(self) -> str:
        return f"{self.readout}-{self.n_labels}"


INSPECTION = "reconstruction"
"""The piece of evaluation that holds an autoencoder's reconstruction loss, and whether it collapsed."""


class Evaluation(Frozen):
    labels: LabelCounts = (100, 500, 1000)
    readouts: Annotated[tuple[Readout, ...], AfterValidator(_without_repeats)] = ("linear", "gbt")
    tree_labels: LabelCounts | None = None
    """The label counts at which `gbt` is fitted, where they differ from `labels`."""
    subsets: Annotated[tuple[Subset, ...], Field(min_length=1), AfterValidator(_without_repeats)] = (
        "labelled",
        "train",
        "validation",
        "test",
    )
    metrics: Annotated[tuple[Metric, ...], AfterValidator(_without_repeats)] = (
        "mig",
        "sap",
        "dci",
        "irs",
        "topsim",
    )
    max_items: Annotated[Integer, Field(ge=2)] | None = None
    metric_samples: Annotated[Integer, Field(ge=10)] | None = None
    max_codes: Count = 256
    """The widest code that DCI, SAP and InfoMEC take on."""
    steps: Annotated[tuple[Count, ...], AfterValidator(_sorted_set)] = ()
    """Earlier steps to evaluate, beside the last."""

    def fits(self) -> list[Fit]:
        """Each readout with each of its label counts."""
        counts = {"linear": self.labels, "gbt": self.tree_labels or self.labels}
        return [Fit(readout, n_labels) for readout in self.readouts for n_labels in counts[readout]]


class Run(Frozen):
    """One model on one split with one seed. A control or an outside model is a run that is not trained."""

    kind: Literal["trained", "control", "outside"] = "trained"
    data: Data
    model: Model
    seed: Seed
    train: Training = Training()
    evaluate: Evaluation = Evaluation()

    def _identity_without_seed(self) -> dict[str, Any]:
        return {
            "data": self.data.fingerprint,
            "split": self.data.split_digest or self.data.split,
            "model": self.model.identity(),
            "train": self.train.identity(),
        }

    @cached_property
    def id(self) -> str:
        """The model's name, and a hash of what decides its weights."""
        name = re.sub(r"[^A-Za-z0-9_]+", "-", self.model.name).strip("-")[:60] or "model"
        return f"{name}-{digest_of({**self._identity_without_seed(), 'seed': self.seed})}"

    @cached_property
    def group(self) -> str:
        """Equal for runs that differ in their seed alone: the only ones that may be pooled."""
        scoring = [self.data.categorical, self.evaluate.max_items, self.evaluate.metric_samples]
        return digest_of([self._identity_without_seed(), self.last_step, scoring])

    @property
    def last_step(self) -> int:
        return self.train.steps if self.kind == "trained" else 0

    @property
    def evaluated_steps(self) -> tuple[int, ...]:
        return (*(step for step in self.evaluate.steps if step < self.last_step), self.last_step)

    @property
    def piece_names(self) -> list[str]:
        """The pieces of evaluation that each evaluated step has when the run is done."""
        inspection = [INSPECTION] if self.model.architecture is not None else []
        return [*inspection, *(fit.name for fit in self.evaluate.fits()), *self.evaluate.metrics]

    def settings(self) -> dict[str, Any]:
        """What may tell this run from another of its model, data set, split and seed, by dotted key."""
        settings: dict[str, Any] = {}
        if self.model.architecture is not None:
            settings["models.architecture"] = self.model.architecture_label()
            settings["train.initialisation"] = self.train.initialisation
        settings |= {f"models.{key}": value for key, value in self.model.options_in_effect().items()}
        if self.model.digest is not None:
            settings["models.digest"] = self.model.digest
        if self.kind == "trained":
            settings |= {f"train.{key}": value for key, value in self.train.recipe().items()}
        settings |= {
            "data.fingerprint": self.data.fingerprint,
            "data.split_digest": self.data.split_digest,
            "data.categorical": self.data.categorical,
            "evaluate.max_items": self.evaluate.max_items,
            "evaluate.metric_samples": self.evaluate.metric_samples,
        }
        return {
            key: canonical_json(value) if isinstance(value, list | tuple | dict) else value
            for key, value in settings.items()
        }

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Unlike `model_copy`, it does not carry the cached id along."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)


def canonical_json(value: Any) -> str:
    """One spelling for equal values.

    >>> canonical_json({"b": [4.0, 0.5], "a": 4})
    '{"a":4,"b":[4,0.5]}'
    """

    def normalise(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: normalise(member) for key, member in part.items()}
        if isinstance(part, list | tuple):
            return [normalise(member) for member in part]
        return int(part) if isinstance(part, float) and part.is_integer() else part

    return json.dumps(normalise(value), sort_keys=True, separators=(",", ":"))


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()[:12]
