"""From a request to the runs that answer it. All input is checked here, before any work."""

import warnings
from dataclasses import dataclass

from compogen.api.datasets import load_dataset
from compogen.api.request import DEFAULT_SPLIT, Request
from compogen.api.runs import OpenRun, is_run_folder, open_run
from compogen.data import FactorDataset, Split, make_split
from compogen.errors import CompogenWarning, InputError
from compogen.evaluate import check_evaluation
from compogen.representation import Representation
from compogen.sources.cache import CachedRepresentation
from compogen.sources.controls import control
from compogen.sources.outside import open_source
from compogen.spec.data import Data
from compogen.spec.evaluation import Evaluation
from compogen.spec.fields import digest_of
from compogen.spec.model import BUILT_IN_OPTIONS, PLAIN_CONTROLS, UNTRAINED, ModelSpec
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.study.controls import controls_for

DEFAULT_DATA = "dsprites"
CONTROLS = ("chance", "pixels")
MESSAGE_METRICS = ("topsim", "posdis", "bosdis", "messages")
FEWEST_LABELS = 10
_READING_OPTIONS = ("tokens", "layers", "pooling", "input_size")


@dataclass(frozen=True)
class Job:
    run: Run
    split: Split
    representation: Representation
    step: int = 0
    reusable: bool = True
    """Whether what an earlier call stored under this run's id may stand."""
    original: RunFolder | None = None
    """The folder that an autoencoder came from."""


@dataclass(frozen=True)
class Plan:
    data: FactorDataset
    jobs: list[Job]
    """The source's own, one for each seed, and then the controls'."""


def make_plan(request: Request) -> Plan:
    is_control = isinstance(request.source, str) and request.source in PLAIN_CONTROLS
    if not is_control and is_run_folder(request.source):
        return _plan_for_run(request)
    for option in ("step", "bottleneck"):
        if getattr(request, option) is not None:
            raise InputError(f"--{option} applies only to a run folder")

    evaluation = request.evaluation(Evaluation(metrics=MESSAGE_METRICS if request.tokens else ()))
    named = request.data is not None or request.factors is not None
    data = load_dataset(
        request.data if named else DEFAULT_DATA, factors=request.factors, categorical=request.categorical
    )
    splits = {seed: make_split(data, request.split or DEFAULT_SPLIT, seed) for seed in request.seeds(0)}
    chance = _chance_runs(request, data, splits, evaluation)

    if is_control:
        request.reading().refuse(*_READING_OPTIONS, "device", source=request.source)
        _refuse_name(request)
        representation, model = control(request.source, data), ModelSpec(name=request.source)
        jobs = [Job(run.replace(model=model), splits[run.seed], representation) for run in chance]
    else:
        source = open_source(request.source, data, request.reading())
        representation = source.representation
        if source.computed:
            representation = CachedRepresentation(representation, len(data), reread=len(splits) > 1)
        name = _unreserved(request.name or source.name)
        model = ModelSpec(name=name, options=source.options, digest=source.digest)
        runs = [run.replace(kind="outside", model=model) for run in chance]
        jobs = [Job(run, splits[run.seed], representation, reusable=source.reusable) for run in runs]
    return Plan(data, jobs + _control_jobs(chance, splits, data, beside=model.name))


def _plan_for_run(request: Request) -> Plan:
    request.reading().refuse(*_READING_OPTIONS, source="a run folder")
    _refuse_name(request)
    opened = open_run(
        request.source,
        data=request.data,
        factors=request.factors,
        categorical=request.categorical,
        step=request.step,
    )
    data, stored = opened.data, opened.folder.run
    splits = {seed: _split_for_run(opened, request, seed) for seed in request.seeds(stored.seed)}
    chance = _chance_runs(request, data, splits, request.evaluation(stored.evaluate))
    representation = opened.load(request.bottleneck, request.device)

    if list(splits) == [stored.seed] and opened.is_own(splits[stored.seed]):
        described = stored.data.model_copy(update={"categorical": chance[0].data.categorical})
    else:
        # Under another split it must never pass for, or be pooled with, a run that trained on that split.
        described = chance[0].data
        digest = digest_of([described.split_digest or described.split, stored.id])
        described = described.model_copy(update={"split_digest": digest})
    chance = [run.replace(data=described) for run in chance]
    jobs = [
        Job(
            _at_step(stored.replace(data=described, seed=run.seed, evaluate=run.evaluate), opened.step),
            splits[run.seed],
            representation,
            step=opened.step,
            reusable=False,
            original=opened.folder,
        )
        for run in chance
    ]
    return Plan(data, jobs + _control_jobs(chance, splits, data, beside=stored.model.name))


def _split_for_run(opened: OpenRun, request: Request, seed: int) -> Split:
    own, own_seed = opened.split, opened.folder.run.seed
    if request.split is None and (seed == own_seed or own.digest is not None):
        return own
    split = make_split(opened.data, request.split or own.spec, seed)
    if (split.spec, split.digest, seed) == (own.spec, own.digest, own_seed):
        return own
    opened.refuse_overlap(split, seed)
    return split


def _at_step(run: Run, step: int) -> Run:
    if step == run.last_step:
        return run
    if run.train.decay_share:
        return run.replace(evaluate=run.evaluate.model_copy(update={"steps": (step,)}))
    # With no decay, these are the weights with which a shorter run would have ended.
    return run.replace(train=run.train.model_copy(update={"steps": step}))


def _chance_runs(
    request: Request, data: FactorDataset, splits: dict[int, Split], evaluation: Evaluation
) -> list[Run]:
    """For each seed, the run that every other one differs from in its model alone."""
    first = next(iter(splits.values()))
    if len(splits) > 1 and first.digest is not None:
        raise InputError(
            f"--repeats draws new splits and labelled sets, but the file {first.spec} fixes both, so every "
            "repeat would be the same: use a spec such as random:0.1, or leave out --repeats"
        )
    if request.labels is None and evaluation.readouts:
        evaluation = _with_fewer_labels(evaluation, min(splits.values(), key=lambda split: len(split.train)))
    categorical = data.overridden or None
    runs = []
    for seed, split in splits.items():
        described = Data(
            name=data.name,
            fingerprint=data.fingerprint,
            split=split.spec,
            split_digest=split.digest,
            categorical=categorical,
        )
        run = Run(
            kind="control", data=described, model=ModelSpec(name="chance"), seed=seed, evaluate=evaluation
        )
        check_evaluation(run, data, split)
        runs.append(run)
    return runs


def _with_fewer_labels(evaluation: Evaluation, smallest: Split) -> Evaluation:
    available = len(smallest.train)
    if max(evaluation.labels) <= available:
        return evaluation
    if available < FEWEST_LABELS:
        raise InputError(
            f"split {smallest.spec} has {available} train items, and a readout needs at least {FEWEST_LABELS} "
            "labels: use a larger train share, as in --split random:0.7, or more items"
        )
    labels = tuple(sorted({min(count, available) for count in evaluation.labels}))
    warnings.warn(
        f"split {smallest.spec} has only {available:,} train items, so the label counts are cut down to "
        f"{', '.join(map(str, labels))}; a --split with a larger train share gives more",
        CompogenWarning,
        stacklevel=2,
    )
    return evaluation.model_copy(update={"labels": labels})


def _control_jobs(
    chance: list[Run], splits: dict[int, Split], data: FactorDataset, *, beside: str
) -> list[Job]:
    return [
        Job(run, splits[run.seed], control(run.model.name, data))
        for template in chance
        if template.evaluate.readouts
        for run in controls_for(template.replace(model=ModelSpec(name=beside)), CONTROLS, data.has_images)
    ]


def _unreserved(name: str) -> str:
    """A file called pixels.npy must not pass for the control of that name, nor vae.npy for the built-in model."""
    reserved = name in (*PLAIN_CONTROLS, *BUILT_IN_OPTIONS) or name.endswith(UNTRAINED)
    return f"{name} (outside)" if reserved else name


def _refuse_name(request: Request) -> None:
    if request.name is not None:
        raise InputError(f"--name does not apply to {request.source}, which has its own")
