"""Read every factor out from a few labelled items, and score the readouts on the other items.

Its main score is the mean over the factors of max(0, (s − floor) / (1 − floor)). s is a factor's accuracy, or its R²
against the variance of the whole data set. The floor is the better of two guesses that ignore the item: the `chance`
control on the same items, and a uniform class or the data's mean.
"""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from compogen.caveats import Caveat
from compogen.data import check_labelled, distance, spec_of
from compogen.data.splits.holdout import Holdout
from compogen.errors import InputError, Stopped, option, suggest
from compogen.evaluate.compositionality import MetricScorer
from compogen.evaluate.diagnosis import Diagnoser
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.predictions import Predicted, Predictions, prediction_rows
from compogen.evaluate.readouts import ReadoutScorer
from compogen.evaluate.scores import ScoredFactors
from compogen.evaluate.slots import SlotScorer
from compogen.evaluate.subsets import scored_items
from compogen.metrics import METRICS
from compogen.monitor import Monitor
from compogen.readouts import READOUTS
from compogen.representation import Output, Representation, Slots
from compogen.spec.evaluation import INSPECTION, Evaluation, Fit
from compogen.store.folder import RunFolder
from compogen.store.scores import ScoreFile, ScoreRow
from compogen.tasks.kind import MainScore, NoScore, TaskKind

DIAGNOSED_LABELS = 500


class FactorReadout(TaskKind):
    choosing_subset = "train"

    def applies(self) -> bool:
        return True

    @property
    def targets(self) -> tuple[str, ...]:
        """The factors that are read out, if not all of them are."""
        return ()

    @property
    def last(self) -> str:
        """The subset that the main score is of. While settings are being chosen, no test item is scored."""
        return "test" if "test" in self.run.evaluate.subsets else self.choosing_subset

    def held_out_objects(self) -> dict[str, np.ndarray]:
        """For a subset whose items are held out for some of their objects: whether each object is one of those."""
        spec = spec_of(self.split) if self.data.object_source else None
        marks = spec.held_out_objects(self.data) if isinstance(spec, Holdout) else None
        return {} if marks is None else {"test": marks}

    def scored_items(self) -> dict[str, np.ndarray]:
        return scored_items(self.run, self.split)

    def labelled(self, order: np.ndarray) -> np.ndarray:
        """As many as the whole run needs, so that a resumed evaluation encodes the same batches."""
        return order[: max((fit.n_labels for fit in self.run.evaluate.fits()), default=0)]

    def scorer(self, fits: Sequence[Fit], factors: ScoredFactors) -> ReadoutScorer:
        return ReadoutScorer(fits, self.labelled(self.split.train), factors, self.slot_scorer)

    def slot_scorer(self, readout: str, slots: Slots, labelled: np.ndarray) -> SlotScorer:
        return SlotScorer(self.data, readout, slots, labelled, self.held_out_objects(), self.targets)

    def check(self) -> None:
        evaluation, data, split = check_names(self.run.evaluate), self.data, self.split
        if max(data.scored_data.sizes) < 2:
            raise InputError(
                f"no factor of {data.name} takes more than one value, so there is nothing to predict"
            )
        if set(evaluation.subsets) == {"validation"} and not len(split.validation):
            raise InputError(f"the split {split.spec} has no validation items; add `,validation=0.1` to it")
        for n_labels in sorted({fit.n_labels for fit in evaluation.fits()}, reverse=True):
            check_labelled(data, split, n_labels)

    def evaluate(
        self,
        folder: RunFolder,
        step: int,
        representation: Representation,
        monitor: Monitor,
        predictions: Predictions | None = None,
    ) -> None:
        """Fit all the readouts, then pass the items once through them and the metrics."""
        run, data, split = self.run, self.data, self.split
        missing = folder.missing_scores(step)
        fits = [fit for fit in run.evaluate.fits() if fit.name in missing or predictions]
        metric_names = [name for name in run.evaluate.metrics if name in missing]
        if not fits and not metric_names:
            return

        # A question about objects has an answer only in slots.
        of_objects = data.has_only_objects or data.holder_of(self.targets) is not data
        stream = FeatureStream(
            representation, run.model.name, split.train[0], only=Slots if of_objects else Output
        )
        if not stream.first and run.kind != "control":
            raise InputError(
                f"{data.name} asks about objects, and {run.model.name} gives no slots to match them to: for an array "
                f"of items × slots × features, say {option('slots', True)}"
            )
        scored, factors = self.scored_items(), ScoredFactors(data, () if of_objects else self.targets)
        scorer, measurer = self.scorer(fits, factors), MetricScorer(metric_names, run, stream, data, scored)
        scored, fits = (scored, fits) if stream.first else ({}, [])
        held_out = next((subset for subset in ("test", "validation") if subset in scored), None)
        diagnosed = _diagnosed_fit(run.evaluate)
        diagnoser = (
            Diagnoser(diagnosed, data, split, factors, held_out) if held_out and diagnosed in fits else None
        )
        distances = np.zeros(len(data), np.int16)
        for subset in scored.keys() - {"train"} if diagnoser or predictions else ():
            distances[scored[subset]] = distance(data, split, scored[subset])

        def announce(activity: str) -> None:
            if monitor.should_stop():
                raise Stopped
            monitor.report(activity)

        def take(chunks: Iterable[Predicted]) -> None:
            for chunk in (chunk for chunk in chunks if chunk.subset in run.evaluate.subsets):
                scorer.count(chunk)
                if diagnoser:
                    diagnoser.add(chunk, distances[chunk.items])
                if predictions:
                    predictions(prediction_rows(run, factors, chunk, distances[chunk.items]))

        take(scorer.fit(stream, announce) if fits else ())
        for subset, items in scored.items():
            done = 0
            for chunk, modes in stream.chunks(items) if fits or measurer.wants(subset) else ():
                announce(f"scoring {subset} items, {done:,} of {len(items):,}")
                take(scorer.predict(subset, chunk, modes) if fits else ())
                measurer.add(subset, chunk, modes)
                done += len(chunk)

        monitor.before_saving()
        if diagnoser:
            slots = {mode: one.pictures for (fit, mode), one in scorer.of_slots.items() if fit == diagnosed}
            folder.write_diagnosis(step, diagnoser.fit.name, diagnoser.diagnosis(slots))
        for name, scores in scorer.score_files(scored).items():
            if name in missing:
                rows = [row for row in scores.rows if row.subset in run.evaluate.subsets]
                folder.write_scores(step, name, replace(scores, rows=rows))
        inspection = folder.read_scores(step, INSPECTION)
        for name, scores in measurer.score_files(inspection.collapse if inspection else None, announce):
            folder.write_scores(step, name, scores)

    def main_score(self, scores: ScoreFile, chance: ScoreFile) -> MainScore:
        sizes = {factor.name: factor.size for factor in self.data.scored_data.factor_info}
        rows, floors = _of_single_factors(scores.rows), {}
        for row in _of_single_factors(chance.rows):
            uniform = 1 / sizes[str(row.factor)] if row.metric == "accuracy" else 0
            floors[row.subset, row.factor] = max(value_of(row), uniform)

        def parts(mode: str, subset: str) -> dict[str, float]:
            # Where a blind guess is always right, a factor can show nothing.
            return {
                str(row.factor): max(0.0, (value_of(row) - floor) / (1 - floor))
                for row in rows
                if (row.mode, row.subset) == (mode, subset)
                and (floor := floors.get((subset, row.factor), 1)) < 1
            }

        modes = dict.fromkeys(str(row.mode) for row in rows)
        best = max(modes, key=lambda mode: sum(parts(mode, self.choosing_subset).values()))
        if not (shares := parts(best, self.last)):
            raise NoScore("chance gets every factor right")
        tested = [row for row in rows if (row.mode, row.subset) == (best, self.last)]
        left_out = [
            Caveat("split", f"{row.factor} is left out, since chance always gets it right")
            for row in tested
            if row.factor not in shares
        ]
        caveats = [*(caveat for row in tested for caveat in row.caveats), *left_out]
        return MainScore(best, statistics.fmean(shares.values()), caveats, shares)


def check_names(evaluation: Evaluation, wording: Callable[[str], str] = "evaluate.{}".format) -> Evaluation:
    """Refuse a readout or a metric that does not exist. `wording` names the setting as its user wrote it."""
    for key, table in {"readouts": [*READOUTS], "metrics": [*METRICS]}.items():
        for name in getattr(evaluation, key):
            if name not in table:
                raise InputError(f"{wording(key)} has no {name!r}; {suggest(name, table)}")
    return evaluation


def value_of(row: ScoreRow) -> float:
    if row.value is None:
        raise NoScore(f"a readout failed on {row.mode}: {row.note}")
    return row.value


def _of_single_factors(rows: Iterable[ScoreRow]) -> list[ScoreRow]:
    return [
        row
        for row in rows
        if row.metric in ("accuracy", "r2_grid") and row.factor != "mean" and row.status != "undefined"
    ]


def _diagnosed_fit(evaluation: Evaluation) -> Fit:
    """The fit that leads a report's headline. The report shows where this one fails."""

    def rank(fit: Fit) -> tuple[int, ...]:
        return list(READOUTS).index(fit.readout), abs(fit.n_labels - DIAGNOSED_LABELS), fit.n_labels

    return min(evaluation.fits(), key=rank, default=Fit("", 0))
