"""What each line of the tables of readouts and of metrics must hold to."""

import numpy as np
import pytest

from compogen.data import Factor
from compogen.errors import InputError
from compogen.metrics import METRICS
from compogen.readouts import READOUTS, SCORE_LABELS
from compogen.representation import Messages, Tokens
from compogen.spec.evaluation import Evaluation
from compogen.tasks import check_names
from tests.evaluate.helpers import GRID, SHAPE, Arrays, evaluated, grid, noisy_features, row_of

SMALL = grid(SHAPE, Factor.ordered("x", 4), Factor.ordered("y", 5), Factor.ordered("z", 6))


@pytest.mark.parametrize("name", READOUTS)
def test_a_readout_recovers_plain_factors_under_its_own_name(tmp_path, name):
    code = np.column_stack([np.eye(3)[GRID.factors[:, 0]], GRID.factors[:, 1:]])
    table, _ = evaluated(tmp_path, Arrays(latent=code), readouts=[name])
    assert set(table.readout) == {name}
    assert set(table.metric) <= set(SCORE_LABELS)
    for score in ("accuracy", "r2"):
        assert row_of(table, subset="test", factor="mean", metric=score).value > 0.98
    assert READOUTS[name].label
    assert READOUTS[name].summary.endswith(".")


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_gives_the_scores_that_it_declares_on_the_modes_that_it_takes(tmp_path, name):
    metric = METRICS[name]
    both = Arrays({"words": Tokens(9)}, words=SMALL.factors + 1, numbers=noisy_features(SMALL, 5, 0.2))
    table, _ = evaluated(tmp_path, both, SMALL, "random:0.5", readouts=[], metrics=[name], metric_samples=90)
    assert list(table.metric.unique()) == list(metric.scores)
    assert set(table["mode"]) == {"words" if metric.takes is Messages else "numbers"}
    assert set(table.status) == {"ok"}
    assert set(table.n_items) == {135 if metric.held_out else 90}
    assert metric.summary.endswith(".")


def test_no_two_scores_share_a_name():
    names = [*SCORE_LABELS, *(score for metric in METRICS.values() for score in metric.scores)]
    assert len(names) == len(set(names))


def test_an_unknown_name_is_refused():
    with pytest.raises(InputError, match=r"evaluate\.readouts has no 'gtb'; did you mean 'gbt'"):
        check_names(Evaluation(readouts=["gtb"]))
    with pytest.raises(InputError, match=r"evaluate\.metrics has no 'mgi'; did you mean 'mig'"):
        check_names(Evaluation(metrics=["mgi"]))


def test_united_evaluations_hold_every_fit_of_both():
    first = Evaluation(labels=[100], readouts=["linear"], metrics=["mig"])
    second = Evaluation(labels=[500], readouts=["gbt"], metrics=["irs"], max_codes=300)
    both = first.united(second, steps=(5,))
    assert both.fits() == [*first.fits(), *second.fits()]
    assert (both.metrics, both.max_codes, both.steps) == (("mig", "irs"), 300, (5,))
    assert second.united(second, steps=()) == second
