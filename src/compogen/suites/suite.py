"""A suite: named, versioned tasks, read from a file."""

import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from compogen.data import FactorDataset, canonical_split, make_split, open_data
from compogen.data.splits.parsing import kind_of, parse_split
from compogen.data.splits.rotate import Rotate
from compogen.errors import InputError, option, suggest
from compogen.formats.text import read_text
from compogen.spec.evaluation import Evaluation, Subset
from compogen.spec.fields import Count, Frozen, Integer, digest_of
from compogen.spec.run import Run
from compogen.study.document import anchor_paths
from compogen.study.entries import Setup
from compogen.study.schema import DataChoice, Seeds, validate
from compogen.tasks import check_names

BUILT_IN = Path(__file__).parent / "builtin"
DEFAULT_SUITE = "compogen-2"
MEAN = "mean"
"""What stands for the overall score among the tasks."""

LONGEST_NAME = 100
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class Task(Frozen):
    name: Name
    version: Count = 1
    question: str = ""
    data: DataChoice
    fingerprint: str | None = None
    """Without it the task is refused, with the value to put here."""
    seeds: Seeds = (0, 1, 2)
    readout: str = "probe"
    labels: Annotated[Integer, Field(ge=10, le=20_000)] = 500
    test_items: Annotated[Integer, Field(ge=2)] = 500

    @cached_property
    def digest(self) -> str:
        """Of all that decides a score, so that a task which was changed without a new version is still noticed."""
        spec, content = canonical_split(self.data.split)
        question = [self.fingerprint, content or spec, self.data.roles.identity()]
        return digest_of([*question, self.seeds, self.readout, self.labels, self.test_items])

    def __hash__(self) -> int:
        return hash((self.name, self.digest))

    @property
    def has_targets(self) -> bool:
        return bool(self.targets)

    @cached_property
    def targets(self) -> tuple[str, ...]:
        return parse_split(self.data.split).argument if kind_of(self.data.split) == Rotate.kind else ()

    def open_data(self) -> FactorDataset:
        data = open_data(self._source, self.data.factors, self.data.roles)
        if self.fingerprint is None:
            raise InputError(f'it must pin its data: add fingerprint = "{data.fingerprint}"')
        if data.fingerprint != self.fingerprint:
            raise InputError(
                f"it is for data with the fingerprint {self.fingerprint}, and {data.name} has {data.fingerprint}: "
                "use the data that it was made for, or give the task a new fingerprint and version"
            )
        return data

    def setup(self, data: FactorDataset, seed: int, *, has_modes: bool) -> Setup:
        split, files = make_split(data, self.data.split, seed), (self._source, self.data.factors)
        return Setup(data, split, seed, self.evaluation(has_modes=has_modes), files)

    def setups(self, *, has_modes: bool) -> list[Setup]:
        """Open the task's data, and draw its split for each seed."""
        data = self.open_data()
        return [self.setup(data, seed, has_modes=has_modes) for seed in self.seeds]

    @property
    def _source(self) -> str:
        return self.data.substitute.get(self.data.name, self.data.name)

    def is_setup_of(self, run: Run) -> bool:
        same_items = (run.data.fingerprint, run.evaluate.max_items) == (self.fingerprint, self.test_items)
        return same_items and run.evaluate.fits() == self.evaluation(has_modes=False).fits()

    def evaluation(self, *, has_modes: bool) -> Evaluation:
        """A model with several modes is scored on validation or train items too, where the best of them is chosen."""
        subsets: tuple[Subset, ...] = (
            ("validation" if self.has_targets else "train", "test") if has_modes else ("test",)
        )
        return Evaluation(
            labels=(self.labels,),
            readouts=(self.readout,),
            subsets=subsets,
            metrics=(),
            max_items=self.test_items,
        )


class Suite(Frozen):
    name: Name
    about: str = ""
    meaning: str = ""
    """What its scores are, where the usual sentence would be wrong."""
    superseded: str = ""
    """By which suite, and why."""
    budget: Count | None = None
    """How many images a method may see in training, on each task and at each seed."""
    recipes: str = "baselines"
    """The study that has the built-in methods' recipes, and the training that any other method gets."""
    tasks: Annotated[tuple[Task, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _tasks_go_together(self) -> Self:
        names = [MEAN]
        for task in self.tasks:
            if task.name in names or "," in task.name:
                raise ValueError(
                    f"each task needs a name of its own, with no comma and not {MEAN!r}: {task.name!r}"
                )
            if task.seeds != self.seeds or len(set(task.seeds)) < len(task.seeds):
                raise ValueError(
                    f"all tasks need the same distinct seeds, and {task.name!r} has {list(task.seeds)}"
                )
            check_names(task.evaluation(has_modes=False), lambda _: "readout")
            names.append(task.name)
        return self

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.tasks[0].seeds

    @property
    def has_targets(self) -> bool:
        return all(task.has_targets for task in self.tasks)

    def chosen(self, names: list[str]) -> list[Task]:
        """These tasks, or all if none is named."""
        known = [task.name for task in self.tasks]
        for name in names:
            if name not in known:
                raise InputError(
                    f"{option('tasks')}: {self.name} has no task {name!r}; {suggest(name, known)}"
                )
        return [task for task in self.tasks if task.name in names or not names]


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in BUILT_IN.glob("*.toml")}


def load_suite(suite: str | os.PathLike[str]) -> Suite:
    built_in = built_in_suites()
    path = built_in.get(os.fspath(suite)) or Path(suite).expanduser()
    if not path.is_file():
        raise InputError(
            f"{os.fspath(suite)!r} is no suite's name or file; {suggest(os.fspath(suite), built_in)}"
        )
    try:
        document = {"name": path.stem} | tomllib.loads(read_text(path))
        anchor_paths({"models": document.get("tasks")}, path.parent)
        loaded = validate(Suite, document)
    except ValueError as error:
        raise InputError(f"the suite {path}: {str(error).removeprefix(': ')}") from error
    if built_in.get(loaded.name, path) != path and loaded != load_suite(loaded.name):
        raise InputError(
            f"the suite {path} is called {loaded.name}, but differs from it: give it a name of its own"
        )
    return loaded
