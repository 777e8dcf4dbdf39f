"""What is put to a suite, as a study's entries: a method to train, a control, or a frozen model."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option
from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.sources.portable import SourceAddress, open_portable
from compogen.sources.source import Source
from compogen.spec.model import UNTRAINED
from compogen.study.document import Overrides, built_in_studies, overridden_keys, read_document
from compogen.study.entries import Entry, outside_model
from compogen.study.grid import Study, load_study
from compogen.study.plan import plan_study
from compogen.suites.result import Track
from compogen.suites.suite import Task

RECIPES = "baselines"
"""The study that has the built-in methods' recipes, and the training that any other method gets."""
_PINNED = ("data", "evaluate", "seeds", "controls", "extends")


@dataclass(frozen=True)
class Sitting:
    """One task at one seed."""

    entry: Entry
    chance: Entry


@dataclass(frozen=True)
class TaskPlan:
    task: Task
    study: Study
    sittings: list[Sitting]


class Method:
    """A built-in method, a study's recipe, a user's class, any of these untrained, or a plain control."""

    def __init__(self, name: str, overrides: Overrides) -> None:
        self._overrides, self._untrained = overrides, name.endswith(UNTRAINED)
        name = name.removesuffix(UNTRAINED)
        self._is_plain = name in PLAIN_CONTROLS
        is_recipe = not self._is_plain and ".py:" not in name
        self._entry = (
            {"recipe": f"{RECIPES}:{name}" if name in METHODS else name} if is_recipe else {"name": name}
        )

    def plan(self, task: Task) -> TaskPlan:
        controls = ["chance", *["untrained"] * self._untrained]
        study, entries = _planned(
            task, self._entry, controls, self._overrides, chooses_mode=not self._is_plain
        )
        if len(study.variants) > 1:
            raise InputError(
                "a benchmark takes one model, and a list of values makes several: give one value"
            )
        own = [entry for entry in entries if entry.run.model.name != "chance"] or entries
        own = [entry for entry in own if entry.run.trains != (self._untrained or self._is_plain)]
        return TaskPlan(task, study, _with_chance(own, entries))


class FrozenModel:
    """Whatever `score` takes. It is opened once for each data set, so that no item is encoded twice."""

    def __init__(self, given: Any, options: EncoderOptions, name: str | None, overrides: Overrides) -> None:
        for key in {"train", "models"} & overridden_keys(overrides):
            raise InputError(f"{option('set')} changes {key}, but a frozen model is not trained")
        self._given, self._options, self._name, self._overrides = given, options, name, overrides
        self._opened: dict[str, tuple[Source, SourceAddress | None]] = {}

    def plan(self, task: Task) -> TaskPlan:
        study, chances = _planned(task, {"name": "chance"}, [], self._overrides, chooses_mode=False)
        source, address = self._open(task, chances[0].data)
        if len(source.representation.encode(chances[0].split.train[:1])) > 1:
            study, chances = _planned(task, {"name": "chance"}, [], self._overrides, chooses_mode=True)
        own = [outside_model(chance, source, name=self._name, address=address) for chance in chances]
        return TaskPlan(task, study, _with_chance(own, chances))

    def _open(self, task: Task, data: FactorDataset) -> tuple[Source, SourceAddress | None]:
        if data.fingerprint not in self._opened:
            with _naming(task, f"; {option('tasks')} can leave it out" if self._opened else ""):
                self._opened[data.fingerprint] = open_portable(self._given, data, self._options)
        return self._opened[data.fingerprint]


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


def track_of(entry: Entry) -> Track:
    if entry.run.trains:
        return "supervised" if entry.run.model.supervised else "trained"
    return "frozen" if entry.run.kind == "outside" else "control"


def _planned(
    task: Task, model: Mapping[str, Any], controls: list[str], overrides: Overrides, *, chooses_mode: bool
) -> tuple[Study, list[Entry]]:
    for key in sorted(overridden_keys(overrides).intersection(_PINNED)):
        raise InputError(
            f"{option('set')} cannot change {key}, which the suite pins: write a suite of your own"
        )
    shared = {"train": read_document(RECIPES)["train"], "controls": controls}
    study = load_study(shared | {"models": [{**model, "seeds": list(task.seeds)}]}, overrides=overrides)
    # Whatever a recipe says of data and evaluation gives way, whole.
    pinned = {"data": task.data, "evaluate": task.evaluation(chooses_mode=chooses_mode), "seeds": task.seeds}
    variants = [replace(one, sections=one.sections.model_copy(update=pinned)) for one in study.variants]
    study = replace(study, variants=variants)
    with _naming(task):
        entries = plan_study(study).entries
        data = entries[0].data
        if task.fingerprint is None:
            raise InputError(f'it must pin its data: add fingerprint = "{data.fingerprint}"')
        if data.fingerprint != task.fingerprint:
            raise InputError(
                f"it is for data with the fingerprint {task.fingerprint}, and {data.name} has {data.fingerprint}: "
                "use the data that it was made for, or give the task a new fingerprint and version"
            )
    return study, entries


def _with_chance(own: Sequence[Entry], entries: Sequence[Entry]) -> list[Sitting]:
    chances = {entry.run.seed: entry for entry in entries if entry.run.model.name == "chance"}
    return [Sitting(entry, chances[entry.run.seed]) for entry in own]


@contextlib.contextmanager
def _naming(task: Task, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"task {task.name}: {error}{remedy}") from error
