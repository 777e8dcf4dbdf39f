"""Read every factor out from a few labelled items, and score the readouts on the other items.

Its main score is the mean over the factors of max(0, (s − floor) / (1 − floor)). s is a factor's accuracy, or its R²
against the variance of the whole data set. The floor is the better of two guesses that ignore the item: the `chance`
control on the same items, and a uniform class or the data's mean.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from compogen.caveats import Caveat
from compogen.data import check_labelled, distance
from compogen.errors import InputError, Stopped, suggest
from compogen.evaluate.compositionality import MetricScorer
from compogen.evaluate.diagnosis import Diagnoser
from compogen.evaluate.features import FeatureStream
from compogen.evaluate.predictions import Predicted, Predictions, prediction_rows
from compogen.evaluate.readouts import ReadoutScorer
from compogen.evaluate.scores import ScoredFactors
from compogen.evaluate.subsets import scored_items
from compogen.metrics import METRICS
from compogen.monitor import Monitor
from compogen.readouts import READOUTS
from compogen.representation import Messages, Representation, Vectors
from compogen.spec.evaluation import INSPECTION, Evaluation, Fit
from compogen.store.folder import RunFolder
from compogen.store.scores import ScoreRow
from compogen.tasks.kind import MainScore, NoScore, TaskKind

DIAGNOSED_LABELS = 500


class FactorReadout(TaskKind):
    outputs = (Vectors, Messages)
    choosing_subset = "train"

    def applies(self) -> bool:
        return True

    def check(self) -> None:
        evaluation, data, split = check_names(self.run.evaluate), self.data, self.split
        if max(data.sizes) < 2:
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

        stream = FeatureStream(representation, run.model.name, any_item=split.train[0])
        for mode, output in stream.first.items():
            if not isinstance(output, self.outputs):
                raise InputError(
                    f"{run.model.name} gives {type(output).__name__} as {mode!r}, which cannot be scored"
                )
        scored, factors = scored_items(run, split), ScoredFactors(data)
        scorer, measurer = ReadoutScorer(fits, factors), MetricScorer(metric_names, run, stream, data, scored)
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

        if fits:
            # As many items as the whole run needs, not just the missing fits, so that a resumed evaluation
            # encodes the same batches and gives the same digits.
            take(
                scorer.fit(stream, split.train[: max(fit.n_labels for fit in run.evaluate.fits())], announce)
            )
        for subset, items in scored.items():
            done = 0
            for chunk, modes in stream.chunks(items) if fits or measurer.wants(subset) else ():
                announce(f"scoring {subset} items, {done:,} of {len(items):,}")
                take(scorer.predict(subset, chunk, modes) if fits else ())
                measurer.add(subset, chunk, modes)
                done += len(chunk)

        monitor.before_saving()
        if diagnoser:
            folder.write_diagnosis(step, diagnoser.fit.name, diagnoser.diagnosis())
        for name, scores in scorer.score_files(split.train, scored).items():
            if name in missing:
                folder.write_scores(step, name, scores)
        inspection = folder.read_scores(step, INSPECTION)
        for name, scores in measurer.score_files(inspection.collapse if inspection else None, announce):
            folder.write_scores(step, name, scores)

    def main_score(self, rows: Sequence[ScoreRow], chance: Sequence[ScoreRow]) -> MainScore:
        sizes = {factor.name: factor.size for factor in self.data.factor_info}
        rows, floors = _of_single_factors(rows), {}
        for row in _of_single_factors(chance):
            uniform = 1 / sizes[str(row.factor)] if row.metric == "accuracy" else 0
            floors[row.subset, row.factor] = max(value_of(row), uniform)

        def parts(mode: str, subset: str) -> dict[str, float]:
            # Where a blind guess is always right, a factor can show nothing.
            return {
                str(row.factor): max(0.0, (value_of(row) - floor) / (1 - floor))
                for row in rows
                if (row.mode, row.subset) == (mode, subset) and (floor := floors[subset, row.factor]) < 1
            }

        modes = dict.fromkeys(str(row.mode) for row in rows)
        best = max(modes, key=lambda mode: sum(parts(mode, self.choosing_subset).values()))
        if not (scores := parts(best, "test")):
            raise NoScore("chance gets every factor right")
        tested = [row for row in rows if (row.mode, row.subset) == (best, "test")]
        left_out = [
            Caveat("split", f"{row.factor} is left out, since chance always gets it right")
            for row in tested
            if row.factor not in scores
        ]
        return MainScore(best, scores, [*(caveat for row in tested for caveat in row.caveats), *left_out])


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
