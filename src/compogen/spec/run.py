"""`Run`, which says what is trained and how it is scored, and the digests that tell runs apart."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from compogen.caveats import Caveat, Subject
from compogen.spec.data import Data
from compogen.spec.evaluation import INSPECTION, Evaluation
from compogen.spec.fields import Frozen, Integer, Seed, canonical_json, digest_of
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
    step: Annotated[Integer, Field(ge=0)] | None = None
    """How far an outside model had been trained, where its user said so."""
    caveats: tuple[Caveat, ...] = ()
    """Those of its data, its split, its source and its settings. Each of its numbers carries them."""

    def _identity_without_seed(self) -> dict[str, Any]:
        split = self.data.split_digest or self.data.split
        identity: dict[str, Any] = {
            "data": self.data.fingerprint,
            "split": digest_of([split, self.origin]) if self.origin else split,
            "model": self.model.identity(),
            "train": self.train.identity(),
        }
        if self.model.supervised:
            identity["roles"] = self.data.roles.identity()
        return identity if self.step is None else identity | {"step": self.step}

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

    @cached_property
    def sampling(self) -> str:
        """A digest of which items are scored, and how. Scores are stored under it, so that two samples never mix."""
        evaluate = self.evaluate
        sizes = [evaluate.max_items, evaluate.metric_samples, evaluate.max_codes]
        return digest_of([self.data.roles.identity(), *sizes, sorted(evaluate.subsets)])

    @cached_property
    def lineage(self) -> str:
        """Equal for runs that go by one name and one set of settings, whatever their content, seed and `step`."""
        return self.replace(model=self.model.with_any_content(), step=None if self.step is None else 0).group

    def clashes_with(self, other: "Run") -> bool:
        """Whether the two are one run, before and after the user changed its code, weights or features."""
        return self.model.content != other.model.content and self._place == other._place

    @cached_property
    def _place(self) -> str:
        return self.replace(model=self.model.with_any_content()).id

    @property
    def trains(self) -> bool:
        return self.kind == "trained"

    @property
    def last_step(self) -> int:
        return self.train.steps if self.trains else self.step or 0

    @property
    def evaluated_steps(self) -> tuple[int, ...]:
        return (*(step for step in self.evaluate.steps if step < self.last_step), self.last_step)

    @property
    def score_names(self) -> list[str]:
        """The names of the files of scores that each evaluated step has when the run is done."""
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
            settings["models.digest"] = self.model.content
        if self.model.supervised:
            settings["models.supervised"] = True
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

    def caveats_about(self, *subjects: Subject) -> tuple[Caveat, ...]:
        return tuple(caveat for caveat in self.caveats if caveat.about in subjects)

    def as_control(self) -> Self:
        """The run with no training and no metrics: only what a control's scores depend on."""
        initialisation = self.train.initialisation if self.model.has_network else "default"
        return self.replace(
            kind="control",
            train=Training(
                initialisation=initialisation, device=self.train.device, threads=self.train.threads
            ),
            evaluate=self.evaluate.model_copy(update={"metrics": (), "steps": ()}),
            caveats=self.caveats_about("data", "split"),
        )

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Unlike `model_copy`, it does not carry the cached id along."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)
