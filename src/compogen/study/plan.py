"""From a study's variants to its runs: tied to the data, with their controls, each once, and checked."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from compogen.data import (
    canonical_split,
    describe_data,
    make_split,
    open_data,
)
from compogen.errors import CompogenWarning, DataNotFetched, InputError
from compogen.spec.data import Data
from compogen.spec.run import Run
from compogen.study.controls import as_control, controls_for
from compogen.study.entries import Entry, entry_for
from compogen.study.grid import Study, Variant
from compogen.tasks import check_evaluation


@dataclass
class Plan:
    entries: list[Entry] = field(default_factory=list)
    """Trained runs first, in the study's order, and then the controls, which fill idle cores at the end."""
    unfetched: list[Run] = field(default_factory=list)
    """The runs on published data that is not here yet. They can be counted and timed, but have no true id."""


def plan_study(study: Study, *, allow_missing_data: bool = False) -> Plan:
    # Each data set is opened, and each split is drawn, once.
    opened, drawn = cache(open_data), cache(make_split)
    planned: list[Entry] = []
    unfetched: dict[str, Run] = {}
    for variant in study.variants:
        choice = variant.sections.data
        canonical_split(choice.split)
        try:
            data = opened(variant.dataset, choice.factors, choice.roles)
        except DataNotFetched:
            if not allow_missing_data:
                raise
            unfetched |= {run.id: run for run in _runs_without_data(variant, study.controls)}
            continue
        for seed in dict.fromkeys(variant.sections.seeds):
            split = drawn(data, choice.split, seed)
            run = _run_of(variant, describe_data(data, split, variant.dataset, choice.factors), seed)
            entry = entry_for(run, data, split, variant.code_file)
            planned += [entry, *entry.controls(study.controls)]
    entries = sorted(_each_once(planned), key=lambda entry: not entry.run.trains)
    check_entries(entries)
    return Plan(entries, sorted(unfetched.values(), key=lambda run: not run.trains))


def check_entries(entries: Sequence[Entry]) -> None:
    """Each check is made once, however many entries share what it looks at."""
    for entry in {(id(entry.split), entry.run.evaluate): entry for entry in entries}.values():
        check_evaluation(entry.run, entry.data, entry.split)
    for entry in {(entry.run.group, len(entry.split.train)): entry for entry in entries}.values():
        entry.check()


def _runs_without_data(variant: Variant, controls: Iterable[str]) -> Iterator[Run]:
    spec, digest = canonical_split(variant.sections.data.split)
    data = Data(name=variant.dataset, fingerprint=variant.dataset, split=spec, split_digest=digest)
    for seed in variant.sections.seeds:
        run = _run_of(variant, data, seed)
        yield from (run, *controls_for(run, controls))


def _run_of(variant: Variant, data: Data, seed: int) -> Run:
    train, evaluate = variant.sections.train, variant.sections.evaluate
    run = Run(data=data, model=variant.model, seed=seed, train=train, evaluate=evaluate)
    if not variant.model.has_network:
        return as_control(run)
    if late := [step for step in evaluate.steps if step > train.steps]:
        message = f"evaluate.steps has {late[0]}, past train.steps = {train.steps}; it is not evaluated"
        warnings.warn(message, CompogenWarning, stacklevel=2)
    if (
        variant.model.digest is None
        and (annealed := variant.model.options.get("anneal_steps", 0)) > train.steps
    ):
        message = (
            f"anneal_steps is {annealed}, past train.steps = {train.steps}; training ends on a noisy channel"
        )
        warnings.warn(message, CompogenWarning, stacklevel=2)
    return run


def _each_once(planned: Iterable[Entry]) -> list[Entry]:
    """Entries that come to the same weights make one run, which is evaluated as all of them ask."""
    by_id: dict[str, Entry] = {}
    for entry in planned:
        earlier = by_id.setdefault(entry.run.id, entry)
        if earlier.run != entry.run:
            by_id[entry.run.id] = replace(earlier, run=_combine(earlier.run, entry.run))
    return list(by_id.values())


def _combine(first: Run, second: Run) -> Run:
    ours, theirs = first.evaluate, second.evaluate
    clashes: Mapping[str, bool] = {
        "the roles under [data]": first.data.roles != second.data.roles,
        "evaluate.max_items": ours.max_items != theirs.max_items,
        "evaluate.metric_samples": bool(ours.metrics) and ours.metric_samples != theirs.metric_samples,
    }
    for key in (key for key, clash in clashes.items() if clash):
        raise InputError(f"two entries share the run {first.id} but differ in {key}; give them one value")
    steps = tuple(sorted({*first.evaluated_steps, *second.evaluated_steps})[:-1])
    longer = max(first, second, key=lambda run: run.last_step)
    return longer.replace(evaluate=ours.united(theirs, steps=steps))
