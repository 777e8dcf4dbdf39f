"""Turn a study's variants into entries: open their data, add their controls, drop duplicates, and check them."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from compogen.caveats import Caveat, caution
from compogen.data import canonical_split, make_split, open_data
from compogen.errors import CompogenWarning, DataNotFetched, InputError
from compogen.spec.data import Data
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.study.entries import Entry, Setup, control_runs, entry_for
from compogen.study.grid import Study, Variant
from compogen.study.schema import Launching


@dataclass(frozen=True)
class Plan:
    """All that one command has to carry out."""

    name: str
    launching: Launching
    entries: list[Entry]
    """Models first, and then the controls, which fill idle cores at the end."""
    unfetched: list[Run] = field(default_factory=list)
    """The runs on published data that is not here yet. They can be counted and timed, but have no true id."""

    def folders(self, out: Path) -> list[RunFolder]:
        return [RunFolder.planned(out, entry.run) for entry in self.entries]


def plan_study(study: Study, *, allow_missing_data: bool = False) -> Plan:
    # Each data set is opened, and each split is drawn, once.
    opened, drawn = cache(open_data), cache(make_split)
    planned: list[Entry] = []
    unfetched: dict[str, Run] = {}
    for variant in study.variants:
        choice, evaluation = variant.sections.data, variant.sections.evaluate
        canonical_split(choice.split)
        try:
            data = opened(variant.dataset, choice.factors, choice.roles)
        except DataNotFetched:
            if not allow_missing_data:
                raise
            unfetched |= {run.id: run for run in _runs_without_data(variant, study.controls)}
            continue
        setups = [
            Setup(data, drawn(data, choice.split, seed), seed, evaluation, (variant.dataset, choice.factors))
            for seed in dict.fromkeys(variant.sections.seeds)
        ]
        for entry in entries_of(variant, setups):
            planned += [entry, *entry.controls(study.controls)]
    entries = sorted(_each_once(planned), key=lambda entry: not entry.run.trains)
    check_entries(entries)
    return Plan(
        study.name, study.launching, entries, sorted(unfetched.values(), key=lambda run: not run.trains)
    )


def entries_of(variant: Variant, setups: Sequence[Setup]) -> list[Entry]:
    """The variant's entry for each setup. The setups differ in their seeds alone."""
    model, train, first = variant.model, variant.sections.train, setups[0]
    if not model.has_network:
        return [
            entry_for(each.run(model, train=train).as_control(), each.data, each.split) for each in setups
        ]
    if first.data.has_images:
        model = variant.model_for(channels=first.data.image_shape[2])
    if variant.code_file and first.data.has_images:
        trial = entry_for(first.run(model, train=train), first.data, first.split, variant.code_file)
        model = model.model_copy(update={"given_weights": trial.given_weights()})
    caveats = _check_steps(variant)
    return [
        entry_for(each.run(model, caveats, train=train), each.data, each.split, variant.code_file)
        for each in setups
    ]


def check_entries(entries: Sequence[Entry]) -> None:
    """Each check is made once, however many entries share what it looks at."""
    for entry in {(id(entry.split), entry.run.evaluate): entry for entry in entries}.values():
        entry.task.check()
    for entry in {(entry.run.group, len(entry.split.train)): entry for entry in entries}.values():
        entry.check()


def _runs_without_data(variant: Variant, controls: Iterable[str]) -> Iterator[Run]:
    sections = variant.sections
    spec, digest = canonical_split(sections.data.split)
    data = Data(name=variant.dataset, fingerprint=variant.dataset, split=spec, split_digest=digest)
    for seed in sections.seeds:
        run = Run(data=data, model=variant.model, seed=seed, train=sections.train, evaluate=sections.evaluate)
        yield from (run if run.model.has_network else run.as_control(), *control_runs(run, controls))


def _check_steps(variant: Variant) -> list[Caveat]:
    """Warn of settings that name a step past the end of training."""
    model, steps = variant.model, variant.sections.train.steps
    if late := [step for step in variant.sections.evaluate.steps if step > steps]:
        message = f"evaluate.steps has {late[0]}, past train.steps = {steps}; it is not evaluated"
        warnings.warn(message, CompogenWarning, stacklevel=2)
    if model.method and (annealed := model.options.get("anneal_steps", 0)) > steps:
        message = f"anneal_steps is {annealed}, past train.steps = {steps}; training ends on a noisy channel"
        return [caution("training", message)]
    return []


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
