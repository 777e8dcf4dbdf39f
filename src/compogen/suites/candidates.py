"""What a benchmark is given, as the entries of a study: a method to train, a control, or a frozen model."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option
from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.sources.portable import SourceAddress, open_portable
from compogen.sources.source import Source
from compogen.spec.model import UNTRAINED
from compogen.study.document import Overrides, built_in_studies, overridden_keys, read_document
from compogen.study.entries import Entry, Setup
from compogen.study.grid import Variant, load_study
from compogen.study.plan import check_entries, entries_of
from compogen.study.schema import Launching, validate
from compogen.suites.suite import Task

_PINNED = {"data", "evaluate", "seeds", "controls", "extends"}


@dataclass(frozen=True)
class TaskEntries:
    task: Task
    own: list[Entry]
    """The candidate's entry for each seed."""

    @property
    def chance(self) -> list[Entry]:
        """The control from which each seed's score is counted. A task with targets counts from 0, and has none."""
        if self.task.has_targets:
            return []
        return [next(iter(entry.controls(["chance"])), entry) for entry in self.own]


class MethodCandidate:
    """A built-in method, a study's recipe, a user's class, any of these untrained, or a plain control."""

    def __init__(self, name: str, overrides: Overrides, recipes: str) -> None:
        _refuse_pinned(overrides)
        self._untrained, name = name.endswith(UNTRAINED), name.removesuffix(UNTRAINED)
        if name in PLAIN_CONTROLS or ".py:" in name:
            model = {"name": name}
        else:
            model = {"recipe": f"{recipes}:{name}" if name in METHODS else name}
        study = load_study({"train": read_document(recipes)["train"], "models": [model]}, overrides=overrides)
        self.variants, self.launching = list(study.variants), study.launching
        """Several where a setting is a list. `entries` are those of the first."""

    def entries(self, task: Task) -> TaskEntries:
        variant = self.variants[0]
        with _naming(task):
            return self._entries(task, variant, task.setups(has_modes=variant.model.has_network))

    def trial(self, task: Task, variant: Variant) -> TaskEntries:
        """The variant at the task's first seed, scored on the items that choose and on no test item."""
        with _naming(task):
            setup = task.setup(task.open_data(), task.seeds[0], has_modes=True)
            choosing = setup.evaluation.model_copy(update={"subsets": setup.evaluation.subsets[:1]})
            return self._entries(task, variant, [replace(setup, evaluation=choosing)])

    def _entries(self, task: Task, variant: Variant, setups: list[Setup]) -> TaskEntries:
        # Whatever a recipe says of data and evaluation gives way to the task.
        check_entries(entries := entries_of(variant, setups))
        if self._untrained:
            entries = [control for entry in entries for control in entry.controls(["untrained"])]
        return TaskEntries(task, entries)


class FrozenCandidate:
    """Whatever `score` takes. It is opened once for each data set, so that no item is encoded twice."""

    def __init__(
        self, given: Any, options: EncoderOptions, name: str | None, overrides: Overrides, *, in_workers: bool
    ) -> None:
        _refuse_pinned(overrides)
        for key in {"train", "models"} & overridden_keys(overrides):
            raise InputError(f"{option('set')} changes {key}, but a frozen model is not trained")
        self.launching = validate(Launching, read_document({}, overrides))
        self._given, self._options, self._name, self._in_workers = given, options, name, in_workers
        self._opened: dict[str, tuple[Source, SourceAddress | None]] = {}

    def entries(self, task: Task) -> TaskEntries:
        with _naming(task):
            setups = task.setups(has_modes=False)
        data = setups[0].data
        if data.fingerprint not in self._opened:
            with _naming(task, f"; {option('tasks')} can leave it out" if self._opened else ""):
                self._opened[data.fingerprint] = self._for_engine(
                    *open_portable(self._given, data, self._options)
                )
        source, address = self._opened[data.fingerprint]
        if len(source.representation.encode(setups[0].split.train[:1])) > 1:
            setups = [replace(setup, evaluation=task.evaluation(has_modes=True)) for setup in setups]
        entries: list[Entry] = [setup.outside_model(source, self._name, address=address) for setup in setups]
        with _naming(task):
            check_entries(entries)
        return TaskEntries(task, entries)

    def _for_engine(
        self, source: Source, address: SourceAddress | None
    ) -> tuple[Source, SourceAddress | None]:
        if self._in_workers and address is None:
            raise InputError(f"{option('on')} needs a source that a node can open, such as file.py:encoder")
        if not self._in_workers or source.reusable:
            return source, address
        if not self.launching.slurm.wait:
            raise InputError(
                f"{source.name} is scored anew by every command, since compogen cannot tell whether it has changed, "
                "so a later command could not gather its scores: leave out slurm.wait=false, or make it a torch module"
            )
        # A worker takes any stored score as done, so this command's runs get ids that no other has.
        return replace(source, digest=uuid.uuid4().hex, reusable=True), address


def names_method(given: object) -> bool:
    if not isinstance(given, str):
        return False
    name = given.removesuffix(UNTRAINED)
    if given in PLAIN_CONTROLS or name in METHODS:
        return True
    if ".py:" in name:
        from compogen.models.outside import is_method

        return is_method(name)
    study = name.rpartition(":")[0]
    return study.endswith(".toml") or study in built_in_studies()


def _refuse_pinned(overrides: Overrides) -> None:
    for key in sorted(overridden_keys(overrides) & _PINNED):
        raise InputError(
            f"{option('set')} cannot change {key}, which the suite pins: write a suite of your own"
        )


@contextlib.contextmanager
def _naming(task: Task, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"task {task.name}: {error}{remedy}") from error
