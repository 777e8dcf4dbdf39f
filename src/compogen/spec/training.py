"""How a run is trained."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from compogen.spec.fields import Count, Frozen, Integer, Number, Positive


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
