"""Turn a call of `score` into the entries of a study. All input is checked here, before any work."""

import warnings

from compogen.api.datasets import load_dataset
from compogen.api.request import DEFAULT_SPLIT, Request
from compogen.api.runs import StoredModel, is_run_folder, open_run
from compogen.data import FactorDataset, Split, make_split
from compogen.encoder_options import ENCODER_OPTIONS
from compogen.errors import CompogenWarning, InputError, option
from compogen.metrics import METRICS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.sources.outside import open_source
from compogen.spec.evaluation import Evaluation
from compogen.spec.run import Run
from compogen.study.entries import Entry, OutsideModel, Setup
from compogen.study.plan import check_entries

DEFAULT_DATA = "dsprites"
MESSAGE_METRICS = tuple(name for name, metric in METRICS.items() if metric.takes_tokens)
FEWEST_LABELS = 10


def entries_for(request: Request) -> tuple[list[Entry], list[Entry]]:
    """The source's entries, one for each seed, and those of the controls."""
    names, given = request.control_names(), request.source
    is_control = isinstance(given, str) and given in PLAIN_CONTROLS
    own: list[Entry]
    if not is_control and is_run_folder(given):
        own = _stored_model(request)
    elif is_control:
        request.refuse(*ENCODER_OPTIONS, "code", "name", "step", because=f"does not apply to {given}")
        own = [setup.control(given) for setup in _on_named_data(request)]
    else:
        request.refuse("code", because="applies only to a run folder")
        setups = _on_named_data(request)
        source = open_source(given, setups[0].data, request.options)
        step = None if request.step is None else int(request.step)
        own = [setup.outside_model(source, request.name, step=step) for setup in setups]
    check_entries(own)
    return own, [control for entry in own if entry.run.evaluate.readouts for control in entry.controls(names)]


def _stored_model(request: Request) -> list[Entry]:
    request.refuse(*ENCODER_OPTIONS.keys() - {"device"}, "name", because="does not apply to a run folder")
    stored = open_run(
        request.source,
        data=request.data,
        factors=request.factors,
        roles=request.roles,
        step=request.step,
        code=request.code,
    )
    run, data = stored.entry.run, stored.entry.data
    splits = {seed: stored.split_for(request.split, seed) for seed in request.seeds(run.seed)}
    setups = _setups(request, data, splits, request.evaluation(run.evaluate))
    given, log = stored.load(request.options.device), stored.folder.log.rows()
    return [
        OutsideModel(
            _rescored(stored, setup, as_trained=list(splits) == [run.seed] and stored.is_own(setup.split)),
            data,
            setup.split,
            reusable=False,
            given=given,
            step=stored.step,
            log=log,
        )
        for setup in setups
    ]


def _rescored(stored: StoredModel, setup: Setup, *, as_trained: bool) -> Run:
    """The stored run's spec with this setup's evaluation. On another split it names the run that it comes from."""
    original = stored.entry.run
    run = setup.run(
        original.model, original.caveats_about("training"), kind=original.kind, train=original.train
    )
    if as_trained:
        run = run.replace(data=original.data.model_copy(update=dict(run.data.roles)), origin=original.origin)
    else:
        run = run.replace(origin=original.id)
    if stored.step == run.last_step:
        return run
    if run.train.decay_share:
        return run.replace(evaluate=run.evaluate.model_copy(update={"steps": (stored.step,)}))
    # With no decay, these are the weights with which a shorter run would have ended.
    return run.replace(train=run.train.model_copy(update={"steps": stored.step}))


def _on_named_data(request: Request) -> list[Setup]:
    evaluation = request.evaluation(Evaluation(metrics=MESSAGE_METRICS if request.options.tokens else ()))
    named = request.data is not None or request.factors is not None
    data = load_dataset(
        request.data if named else DEFAULT_DATA, factors=request.factors, **dict(request.roles)
    )
    split = DEFAULT_SPLIT if request.split is None else request.split
    seeds = request.seeds((split.seed or 0) if isinstance(split, Split) else 0)
    return _setups(request, data, {seed: make_split(data, split, seed) for seed in seeds}, evaluation)


def _setups(
    request: Request, data: FactorDataset, splits: dict[int, Split], evaluation: Evaluation
) -> list[Setup]:
    fixed = next((split for split in splits.values() if split.digest is not None), None)
    if len(splits) > 1 and fixed is not None:
        raise InputError(
            f"{option('repeats')} draws new splits and labelled sets, but {fixed.spec} fixes both, so every "
            f"repeat would be the same: use a spec such as random:0.1, or leave out {option('repeats')}"
        )
    if request.labels is None and evaluation.readouts:
        evaluation = _with_fewer_labels(evaluation, min(splits.values(), key=lambda split: len(split.train)))
    return [Setup(data, split, seed, evaluation) for seed, split in splits.items()]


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
