"""What a study is made of. A trained run, a control and an outside model differ in how they get a Representation."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compogen.data import FactorDataset, Split
from compogen.errors import InputError, option
from compogen.methods import METHODS
from compogen.representation import Representation
from compogen.sources.controls import PLAIN_CONTROLS, control
from compogen.sources.portable import SourceAddress
from compogen.sources.source import Source
from compogen.spec.model import UNTRAINED, ModelSpec
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.study.controls import controls_for
from compogen.study.missing import needs_training
from compogen.tasks import Predictions


@dataclass(frozen=True)
class Oversight:
    """How the work on an entry is followed and called off. Each of these may raise, to end it."""

    should_stop: Callable[[], bool] = lambda: False
    report: Callable[..., None] = lambda **status: None
    """Takes the fields of `Status` that have changed."""
    before_saving: Callable[[], None] = lambda: None
    predictions: Predictions | None = None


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

    @abstractmethod
    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation: ...

    def check(self) -> None:
        """Refuse, before any work, what could not be carried out."""
        plain = PLAIN_CONTROLS.get(self.run.model.name)
        if not self.data.has_images and (self.run.model.has_network or (plain and plain.needs_images)):
            raise InputError(f"{self.run.model.name} needs images, and {self.data.name} has none")

    def train(self, folder: RunFolder, threads: int, device: str | None, oversight: Oversight) -> None:  # noqa: B027
        """Bring the folder's weights and log up to date. Most kinds have neither."""

    def steps_to_score(self, folder: RunFolder) -> Sequence[int]:
        return self.run.evaluated_steps

    def controls(self, names: Iterable[str]) -> list["Control"]:
        runs = controls_for(self.run, names, self.data.has_images)
        return [
            Control(run, self.data, self.split, self.code_file if run.model.has_network else None)
            for run in runs
        ]

    def _network(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        from compogen.sources.trained import load_model

        return load_model(folder, self.data, step, code_file=self.code_file, device=device)


class TrainedRun(Entry):
    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        return self._network(folder, step, device)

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

    def train(self, folder: RunFolder, threads: int, device: str | None, oversight: Oversight) -> None:
        if not needs_training(folder) and not folder.checkpoint_steps():
            return
        from compogen.train import train

        confirmed = False

        def should_stop() -> bool:
            # First asked once the images are read, and before a checkpoint can come of them.
            nonlocal confirmed
            if not confirmed:
                oversight.before_saving()
                confirmed = True
            return oversight.should_stop()

        train(
            folder,
            self.data,
            self.split.train,
            threads=threads,
            device=device,
            code_file=self.code_file,
            should_stop=should_stop,
            progress=lambda now: oversight.report(
                step=now.step, loss=now.loss, rate=now.rate, seconds_left=now.seconds_left, activity=""
            ),
        )


class Control(Entry):
    """A representation that learned nothing: a plain one, or a network with its first weights."""

    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        if self.run.model.has_network:
            return self._network(folder, step, device)
        return control(self.run.model.name, self.data)


@dataclass(frozen=True, kw_only=True)
class OutsideModel(Entry):
    """What was made elsewhere: a user's features or encoder, or the model in another folder."""

    given: Representation
    step: int = 0
    reusable: bool = True
    """Whether an equal id promises equal features, so that stored scores may stand."""
    log: Sequence[dict[str, Any]] = ()

    def representation(self, folder: RunFolder, step: int, device: str | None) -> Representation:
        return self.given

    def train(self, folder: RunFolder, threads: int, device: str | None, oversight: Oversight) -> None:
        if self.log:
            folder.log.rewrite(list(self.log))

    def steps_to_score(self, folder: RunFolder) -> Sequence[int]:
        if not self.reusable:
            folder.distrust_scores()
        return [self.step]


def entry_for(run: Run, data: FactorDataset, split: Split, code_file: Path | None = None) -> Entry:
    """The entry of a run that its spec describes in full."""
    return (TrainedRun if run.trains else Control)(run, data, split, code_file)


def outside_model(
    template: Entry,
    source: Source,
    *,
    name: str | None = None,
    step: int | None = None,
    address: SourceAddress | None = None,
) -> OutsideModel:
    """The source, on the template's data and split, and with its evaluation."""
    model = ModelSpec(name=_unreserved(name or source.name), options=source.options, digest=source.digest)
    return OutsideModel(
        template.run.replace(kind="outside", model=model, step=step, caveats=source.caveats),
        template.data,
        template.split,
        address=address,
        given=source.representation,
        step=step or 0,
        reusable=source.reusable,
    )


def _unreserved(name: str) -> str:
    """A file called pixels.npy must not pass for the control of that name, nor vae.npy for the built-in model."""
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(
            f"the name {name!r} is not one line of plain text: give another with {option('name')}"
        )
    reserved = name in (*PLAIN_CONTROLS, *METHODS) or name.endswith(UNTRAINED)
    return f"{name} (outside)" if reserved else name


def reopen(
    folder: RunFolder,
    data: FactorDataset,
    code_file: Path | None = None,
    address: SourceAddress | None = None,
    device: str | None = None,
) -> Entry:
    split = folder.read_split()
    if split is None:
        raise InputError(f"{folder.path / 'split.npz'} is missing or damaged: run its study again")
    if address is not None:
        return OutsideModel(folder.run, data, split, given=address.open(data, device).representation)
    return entry_for(folder.run, data, split, code_file)
