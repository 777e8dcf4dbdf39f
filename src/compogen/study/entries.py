"""The entries of a study: trained runs, controls and outside models. What differs among them is a method here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from compogen.arguments import check_name
from compogen.caveats import Caveat
from compogen.data import FactorDataset, Split, describe_data
from compogen.errors import InputError, RunFailure
from compogen.methods import METHODS
from compogen.monitor import Monitor
from compogen.representation import Representation
from compogen.sources.controls import PLAIN_CONTROLS, control
from compogen.sources.portable import SourceAddress
from compogen.sources.source import Source
from compogen.spec.data import Data
from compogen.spec.evaluation import Evaluation
from compogen.spec.model import UNTRAINED, ModelSpec
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.study.missing import needs_training
from compogen.tasks import TaskKind, task_for

Track = Literal["trained", "supervised", "unlimited", "frozen", "control"]
"""The groups that a leaderboard ranks apart."""


@dataclass(frozen=True)
class Entry(ABC):
    """One run, with the data and the split that its spec names."""

    run: Run
    data: FactorDataset
    split: Split
    code_file: Path | None = None
    """The file of a method from outside compogen."""
    address: SourceAddress | None = None
    """Where a worker finds an outside model."""
    reusable: bool = True
    """Whether an equal id promises equal features, so that stored scores may stand."""

    is_in_memory: ClassVar[bool] = False
    """Whether this process holds its model already, and so scores it without a worker."""

    @property
    @abstractmethod
    def track(self) -> Track: ...

    @property
    def task(self) -> TaskKind:
        return task_for(self.run, self.data, self.split)

    @property
    def summary(self) -> str:
        """What the model is, in a sentence, if it is built in."""
        return self.run.model.method.summary if self.run.model.method else ""

    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        from compogen.sources.trained import load_model

        return load_model(folder, self.data, step, code_file=self.code_file, device=device)

    def check(self) -> None:
        """Refuse, before any work, what could not be carried out."""
        if self.run.model.has_network and not self.data.has_images:
            raise InputError(f"{self.run.model.name} needs images, and {self.data.name} has none")

    def train(self, folder: RunFolder, threads: int, device: str | None, monitor: Monitor) -> None:  # noqa: B027
        """Bring the folder's weights and log up to date. Most kinds have neither."""

    def steps_to_score(self) -> Sequence[int]:
        return self.run.evaluated_steps

    def controls(self, names: Iterable[str]) -> list["Control"]:
        """Those of the named controls that apply to this entry, on its split and with its readouts."""
        return [
            Control(run, self.data, self.split, self.code_file if run.model.has_network else None)
            for run in control_runs(self.run, names, self.data.has_images)
        ]

    def given_weights(self) -> str | None:
        """The digest of what a user's method loads as it is built, as things stand now."""
        if self.code_file is None:
            return None
        from compogen.models.contents import given_weights

        return given_weights(self.run, self.data, self.code_file)


class TrainedRun(Entry):
    @property
    def track(self) -> Track:
        return "supervised" if self.run.model.supervised else "trained"

    def check(self) -> None:
        super().check()
        run, n_train = self.run, len(self.split.train)
        if run.train.batch > n_train:
            raise InputError(
                f"train.batch is {run.train.batch}, but {run.data.split} leaves {n_train} train items"
            )
        if self.code_file:
            from compogen.train import check_method

            check_method(run, self.data, self.split.train, self.code_file)

    def train(self, folder: RunFolder, threads: int, device: str | None, monitor: Monitor) -> None:
        if not needs_training(folder) and not folder.checkpoint_steps():
            return
        from compogen.train import train

        confirmed = False

        def should_stop() -> bool:
            # First asked once the images are read, and before a checkpoint can come of them.
            nonlocal confirmed
            if not confirmed:
                monitor.before_saving()
                confirmed = True
            return monitor.should_stop()

        train(
            folder,
            self.data,
            self.split.train,
            threads=threads,
            device=device,
            code_file=self.code_file,
            should_stop=should_stop,
            progress=lambda now: monitor.report(
                step=now.step, loss=now.loss, rate=now.rate, seconds_left=now.seconds_left
            ),
        )


class Control(Entry):
    """A representation that learned nothing: a plain one, or a network with its first weights."""

    track = "control"

    @property
    def summary(self) -> str:
        return super().summary if self.run.model.has_network else PLAIN_CONTROLS[self.run.model.name].summary

    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        if self.run.model.has_network:
            return super().representation(folder, step, device)
        return control(self.run.model.name, self.data)

    def check(self) -> None:
        super().check()
        if not self.run.model.has_network:
            control(self.run.model.name, self.data)


@dataclass(frozen=True, kw_only=True)
class OutsideModel(Entry):
    """What was made elsewhere: a user's features or encoder, or the model in another folder."""

    given: Representation
    step: int = 0
    log: Sequence[dict[str, Any]] = ()

    is_in_memory = True
    track = "frozen"
    summary = ""

    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        return self.given

    def train(self, folder: RunFolder, threads: int, device: str | None, monitor: Monitor) -> None:
        if self.log:
            folder.log.rewrite(list(self.log))

    def steps_to_score(self) -> Sequence[int]:
        return [self.step]


@dataclass(frozen=True)
class Setup:
    """The data, split, seed and evaluation that a model shares with its controls, and with any rival."""

    data: FactorDataset
    split: Split
    seed: int
    evaluation: Evaluation
    files: tuple[str | None, str | None] = (None, None)
    """The data's name or path and its table of factors, by which a worker opens it again."""

    @cached_property
    def described(self) -> Data:
        return describe_data(self.data, self.split, *self.files)

    def run(self, model: ModelSpec, caveats: Iterable[Caveat] = (), **fields: Any) -> Run:
        carried = tuple(dict.fromkeys([*self.data.caveats, *self.split.caveats, *caveats]))
        return Run(
            data=self.described,
            model=model,
            seed=self.seed,
            evaluate=self.evaluation,
            caveats=carried,
            **fields,
        )

    def control(self, name: str) -> Control:
        return Control(self.run(ModelSpec(name=name), kind="control"), self.data, self.split)

    def outside_model(
        self,
        source: Source,
        name: str | None,
        *,
        step: int | None = None,
        address: SourceAddress | None = None,
    ) -> OutsideModel:
        check_name(name := name or source.name)
        # A file called pixels.npy must not pass for the control of that name, nor vae.npy for the built-in model.
        if name in (*PLAIN_CONTROLS, *METHODS) or name.endswith(UNTRAINED):
            name += " (outside)"
        model = ModelSpec(name=name, options=source.options, digest=source.digest)
        run = self.run(model, source.caveats, kind="outside", step=step)
        return OutsideModel(
            run,
            self.data,
            self.split,
            None,
            address,
            source.reusable,
            given=source.representation,
            step=step or 0,
        )


def control_runs(run: Run, names: Iterable[str], has_images: bool = True) -> list[Run]:
    models = []
    for name in names:
        if name == "untrained":
            models += [run.model.untrained()] if run.trains else []
        elif name != run.model.name and (has_images or not PLAIN_CONTROLS[name].needs_images):
            models.append(ModelSpec(name=name))
    return [run.replace(model=model).as_control() for model in models]


def entry_for(run: Run, data: FactorDataset, split: Split, code_file: Path | None = None) -> Entry:
    """The entry of a run that its spec describes in full."""
    return (TrainedRun if run.trains else Control)(run, data, split, code_file)


def stored_entry(folder: RunFolder, data: FactorDataset, code_file: Path | None) -> Entry:
    split = folder.read_split()
    if split is None:
        raise InputError(f"{folder.path / 'split.npz'} is missing or damaged: run its study again")
    return entry_for(folder.run, data, replace(split, caveats=folder.run.caveats_about("split")), code_file)


def reopen(
    folder: RunFolder, data: FactorDataset, code_file: Path | None, address: SourceAddress | None, device: str
) -> Entry:
    """The entry as a worker finds it. It is refused if the user's code or weights have changed since it was planned."""
    entry = stored_entry(folder, data, code_file)
    if address is not None:
        return OutsideModel(entry.run, data, entry.split, given=address.open(data, device).representation)
    if entry.given_weights() != entry.run.model.given_weights:
        raise RunFailure(
            f"what {entry.run.model.family} loads has changed since this run was planned: run it again"
        )
    return entry
