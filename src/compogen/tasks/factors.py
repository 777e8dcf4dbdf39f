"""Fit all readouts, then stream the items once through them and the metrics."""

from collections.abc import Callable, Iterable

import numpy as np

from compogen.data import FactorDataset, Split, check_labelled, distance
from compogen.errors import InputError, Stopped, suggest
from compogen.evaluate.compositionality import MetricScorer
from compogen.evaluate.diagnosis import Diagnoser
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.predictions import Predicted, Predictions, prediction_rows
from compogen.evaluate.readouts import ReadoutScorer
from compogen.evaluate.scores import ScoredFactors
from compogen.evaluate.subsets import scored_items
from compogen.metrics import METRICS
from compogen.readouts import READOUTS
from compogen.representation import Representation
from compogen.spec.evaluation import INSPECTION, Evaluation, Fit
from compogen.spec.run import Run
from compogen.store.folder import RunFolder

DIAGNOSED_LABELS = 500


def check_names(evaluation: Evaluation, wording: Callable[[str], str] = "evaluate.{}".format) -> Evaluation:
    """Refuse a readout or a metric that no table has. `wording` names the setting as its user does."""
    for key, table in {"readouts": [*READOUTS], "metrics": [*METRICS]}.items():
        for name in getattr(evaluation, key):
            if name not in table:
                raise InputError(f"{wording(key)} has no {name!r}; {suggest(name, table)}")
    return evaluation


def check_evaluation(run: Run, data: FactorDataset, split: Split) -> None:
    """Refuse, before any work is done, an evaluation that cannot be carried out."""
    check_names(run.evaluate)
    if max(data.sizes) < 2:
        raise InputError(
            f"no factor of {data.name} takes more than one value, so there is nothing to predict"
        )
    if set(run.evaluate.subsets) == {"validation"} and not len(split.validation):
        raise InputError(f"the split {split.spec} has no validation items; add `,validation=0.1` to it")
    for n_labels in sorted({fit.n_labels for fit in run.evaluate.fits()}, reverse=True):
        check_labelled(data, split, n_labels)


def evaluate(
    folder: RunFolder,
    step: int,
    representation: Representation,
    data: FactorDataset,
    split: Split,
    *,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Callable[[str], None] = lambda activity: None,
    before_saving: Callable[[], None] = lambda: None,
    predictions: Predictions | None = None,
) -> None:
    """Compute and store those of the run's readouts and metrics that the folder lacks at this step.

    `before_saving` may raise, to keep a piece from being stored. `predictions` gets those of every readout.
    """

    def announce(activity: str) -> None:
        if should_stop():
            raise Stopped
        progress(activity)

    run = folder.run
    missing = folder.missing_scores(step)
    fits = [fit for fit in run.evaluate.fits() if fit.name in missing or predictions]
    metric_names = [name for name in run.evaluate.metrics if name in missing]
    if not fits and not metric_names:
        return

    stream = FeatureStream(representation, run.model.name, any_item=split.train[0])
    scored = scored_items(run, split)
    measurer = MetricScorer(metric_names, run, stream, data, scored)
    factors = ScoredFactors(data)
    scorer = ReadoutScorer(fits, factors)
    held_out = next((subset for subset in ("test", "validation") if subset in scored), None)
    diagnosed = _diagnosed_fit(run.evaluate)
    diagnoser = (
        Diagnoser(diagnosed, data, split, factors, held_out) if held_out and diagnosed in fits else None
    )
    distances = np.zeros(len(data), np.int16)
    for subset in scored.keys() - {"train"} if diagnoser or predictions else ():
        distances[scored[subset]] = distance(data, split, scored[subset])

    def take(chunks: Iterable[Predicted]) -> None:
        for chunk in (chunk for chunk in chunks if chunk.subset in run.evaluate.subsets):
            scorer.count(chunk)
            if diagnoser:
                diagnoser.add(chunk, distances[chunk.items])
            if predictions:
                predictions(prediction_rows(run, factors, chunk, distances[chunk.items]))

    if fits:
        # As many as the whole run needs, not just the missing fits, so that a resumed evaluation encodes the
        # same batches and gives the same digits.
        take(scorer.fit(stream, split.train[: max(fit.n_labels for fit in run.evaluate.fits())], announce))
    for subset, items in scored.items():
        done = 0
        for chunk, modes in stream.chunks(items) if fits or measurer.wants(subset) else ():
            announce(f"scoring {subset} items, {done:,} of {len(items):,}")
            take(scorer.predict(subset, chunk, modes) if fits else ())
            measurer.add(subset, chunk, modes)
            done += len(chunk)

    before_saving()
    if diagnoser:
        folder.write_diagnosis(step, diagnoser.fit.name, diagnoser.diagnosis())
    for name, piece in scorer.score_files(split.train, scored).items():
        if name in missing:
            folder.write_scores(step, name, piece)
    inspection = folder.read_scores(step, INSPECTION)
    for name, piece in measurer.score_files(inspection.collapse if inspection else None, announce):
        folder.write_scores(step, name, piece)


def _diagnosed_fit(evaluation: Evaluation) -> Fit:
    """The one that leads a report's headline."""

    def rank(fit: Fit) -> tuple[int, ...]:
        return list(READOUTS).index(fit.readout), abs(fit.n_labels - DIAGNOSED_LABELS), fit.n_labels

    return min(evaluation.fits(), key=rank, default=Fit("", 0))
