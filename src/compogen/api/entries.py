"""A call of `score` as a study's entries. All input is checked here, before any work."""

import warnings

from compogen.api.datasets import load_dataset
from compogen.api.request import DEFAULT_SPLIT, Request
from compogen.api.runs import StoredModel, is_run_folder, open_run
from compogen.data import FactorDataset, Split, describe_data, make_split
from compogen.errors import CompogenWarning, InputError, option
from compogen.metrics import METRICS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.sources.outside import open_source
from compogen.spec.evaluation import Evaluation
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.study.entries import Control, Entry, OutsideModel, outside_model
from compogen.study.plan import check_entries

DEFAULT_DATA = "dsprites"
MESSAGE_METRICS = tuple(name for name, metric in METRICS.items() if metric.takes_tokens)
FEWEST_LABELS = 10
_SOURCE_OPTIONS = ("tokens", "layers", "pooling", "layout", "input_size")


def entries_for(request: Request) -> list[Entry]:
    """The source's own, one for each seed, and then the controls'."""
    controls = request.control_names()
    is_control = isinstance(request.source, str) and request.source in PLAIN_CONTROLS
    if not is_control and is_run_folder(request.source):
        entries = _stored_model(request)
    else:
        request.refuse("code", "bottleneck", because="applies only to a run folder")
        entries = _control(request) if is_control else _outside_model(request)
    return entries + [
        control for entry in entries if entry.run.evaluate.readouts for control in entry.controls(controls)
    ]


def _control(request: Request) -> list[Entry]:
    request.refuse(*_SOURCE_OPTIONS, "device", "name", "step", because=f"does not apply to {request.source}")
    return list(_on_named_data(request, request.source))


def _outside_model(request: Request) -> list[Entry]:
    templates = _on_named_data(request, "chance")
    data = templates[0].data
    source = open_source(request.source, data, request.source_options())
    step = None if request.step is None else int(request.step)
    return [outside_model(each, source, name=request.name, step=step) for each in templates]


def _stored_model(request: Request) -> list[Entry]:
    request.refuse(*_SOURCE_OPTIONS, "name", because="does not apply to a run folder")
    stored = open_run(
        request.source,
        data=request.data,
        factors=request.factors,
        roles=request.roles(),
        step=request.step,
        code=request.code or request.bottleneck,
    )
    run, data = stored.entry.run, stored.entry.data
    splits = {seed: stored.split_for(request.split, seed) for seed in request.seeds(run.seed)}
    templates = _plain_controls(request, "chance", data, splits, request.evaluation(run.evaluate))
    given, log = stored.load(request.device), stored.folder.log.rows()
    return [
        OutsideModel(
            _rescored(stored, each.run, as_trained=list(splits) == [run.seed] and stored.is_own(each.split)),
            data,
            each.split,
            given=given,
            step=stored.step,
            reusable=False,
            log=log,
        )
        for each in templates
    ]


def _rescored(stored: StoredModel, template: Run, *, as_trained: bool) -> Run:
    original = stored.entry.run
    if as_trained:
        data = original.data.model_copy(update=dict(template.data.roles))
        run = original.replace(data=data, evaluate=template.evaluate)
    else:
        run = original.replace(
            data=template.data, evaluate=template.evaluate, seed=template.seed, origin=original.id
        )
    if stored.step == run.last_step:
        return run
    if run.train.decay_share:
        return run.replace(evaluate=run.evaluate.model_copy(update={"steps": (stored.step,)}))
    # With no decay, these are the weights with which a shorter run would have ended.
    return run.replace(train=run.train.model_copy(update={"steps": stored.step}))


def _on_named_data(request: Request, control: str) -> list[Control]:
    evaluation = request.evaluation(Evaluation(metrics=MESSAGE_METRICS if request.tokens else ()))
    named = request.data is not None or request.factors is not None
    data = load_dataset(
        request.data if named else DEFAULT_DATA, factors=request.factors, **dict(request.roles())
    )
    split = DEFAULT_SPLIT if request.split is None else request.split
    seeds = request.seeds((split.seed or 0) if isinstance(split, Split) else 0)
    splits = {seed: make_split(data, split, seed) for seed in seeds}
    return _plain_controls(request, control, data, splits, evaluation)


def _plain_controls(
    request: Request, name: str, data: FactorDataset, splits: dict[int, Split], evaluation: Evaluation
) -> list[Control]:
    """One for each seed. Any other entry of the call differs from these in its model alone."""
    first = next((split for split in splits.values() if split.digest is not None), None)
    if len(splits) > 1 and first is not None:
        raise InputError(
            f"{option('repeats')} draws new splits and labelled sets, but {first.spec} fixes both, so every "
            f"repeat would be the same: use a spec such as random:0.1, or leave out {option('repeats')}"
        )
    if request.labels is None and evaluation.readouts:
        evaluation = _with_fewer_labels(evaluation, min(splits.values(), key=lambda split: len(split.train)))
    entries = []
    for seed, split in splits.items():
        described = describe_data(data, split)
        run = Run(kind="control", data=described, model=ModelSpec(name=name), seed=seed, evaluate=evaluation)
        entries.append(Control(run, data, split))
    check_entries(entries)
    return entries


def _with_fewer_labels(evaluation: Evaluation, smallest: Split) -> Evaluation:
    available = len(smallest.train)
    if max(evaluation.labels) <= available:
        return evaluation
    if available < FEWEST_LABELS:
        raise InputError(
            f"split {smallest.spec} has {available} train items, and a readout needs at least {FEWEST_LABELS} "
            f"labels: use a larger train share, as in {option('split', 'random:0.7')}, or more items"
        )
    labels = tuple(sorted({min(count, available) for count in evaluation.labels}))
    warnings.warn(
        f"split {smallest.spec} has only {available:,} train items, so the label counts are cut down to "
        f"{', '.join(map(str, labels))}; a split with a larger train share gives more",
        CompogenWarning,
        stacklevel=2,
    )
    return evaluation.model_copy(update={"labels": labels})
