"""`Run`, and its id."""

import re
from functools import cached_property
from typing import Any, Literal, Self

from compogen.spec.data import Data
from compogen.spec.evaluation import INSPECTION, Evaluation
from compogen.spec.fields import Frozen, Seed, canonical_json, digest_of
from compogen.spec.model import ModelSpec
from compogen.spec.training import Training


class Run(Frozen):
    """One model on one split with one seed. A control or an outside model is a run that is not trained."""

    kind: Literal["trained", "control", "outside"] = "trained"
    data: Data
    model: ModelSpec
    seed: Seed
    train: Training = Training()
    evaluate: Evaluation = Evaluation()
    origin: str | None = None
    """The id of the run whose weights these are, where they are scored on a split that they did not train on."""

    def _identity_without_seed(self) -> dict[str, Any]:
        split = self.data.split_digest or self.data.split
        return {
            "data": self.data.fingerprint,
            "split": digest_of([split, self.origin]) if self.origin else split,
            "model": self.model.identity(),
            "train": self.train.identity(),
        } | ({"roles": self.data.roles.identity()} if self.model.supervised else {})

    @cached_property
    def id(self) -> str:
        """The model's name, and a hash of what decides its weights."""
        name = re.sub(r"[^A-Za-z0-9_]+", "-", self.model.name).strip("-")[:60] or "model"
        return f"{name}-{digest_of({**self._identity_without_seed(), 'seed': self.seed})}"

    @cached_property
    def group(self) -> str:
        """Equal for runs that differ in their seed alone: the only ones that may be pooled."""
        scoring = [self.data.roles.identity(), self.evaluate.max_items, self.evaluate.metric_samples]
        return digest_of([self._identity_without_seed(), self.last_step, scoring])

    @property
    def trains(self) -> bool:
        return self.kind == "trained"

    @property
    def last_step(self) -> int:
        return self.train.steps if self.trains else 0

    @property
    def evaluated_steps(self) -> tuple[int, ...]:
        return (*(step for step in self.evaluate.steps if step < self.last_step), self.last_step)

    @property
    def piece_names(self) -> list[str]:
        """The pieces of evaluation that each evaluated step has when the run is done."""
        inspection = [INSPECTION] if self.model.has_network else []
        return [*inspection, *(fit.name for fit in self.evaluate.fits()), *self.evaluate.metrics]

    def settings(self) -> dict[str, Any]:
        """What may tell this run from another of its model, data set, split and seed, by dotted key."""
        settings: dict[str, Any] = {}
        if self.model.architecture is not None:
            settings["models.architecture"] = self.model.architecture_label()
        if self.model.has_network:
            settings["train.initialisation"] = self.train.initialisation
        settings |= {f"models.{key}": value for key, value in self.model.options_in_effect().items()}
        if self.model.digest is not None:
            settings["models.digest"] = self.model.digest
        if self.trains:
            settings["models.origin"] = self.origin
            settings |= {f"train.{key}": value for key, value in self.train.recipe().items()}
        settings |= {
            "data.fingerprint": self.data.fingerprint,
            "data.split_digest": self.data.split_digest,
            **self.data.roles.settings(),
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
