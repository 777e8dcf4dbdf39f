import numpy as np
import pytest

from compogen import metrics
from compogen.errors import InputError
from compogen.evaluate.subsets import shuffled
from compogen.representation import Tokens
from compogen.store.finding import find_runs
from tests.evaluate.helpers import GRID, Arrays, evaluated, noisy_features, row_of


def sampled(split, subset, size):
    return shuffled(np.sort(getattr(split, subset)), 0, "metrics")[:size]


def test_the_sample_of_a_seed_never_changes():
    assert shuffled(np.arange(8), 0, "metrics").tolist() == [1, 0, 2, 3, 4, 7, 5, 6]


@pytest.mark.parametrize("subset", ["train", "test"])
def test_each_metric_gets_its_items_codes_and_factors_in_step(tmp_path, subset):
    codes = noisy_features(width=4, noise=0.2)
    table, split = evaluated(
        tmp_path, Arrays(latent=codes), readouts=[], metrics=["mig", "irs", "sap"], metric_samples=120
    )
    items, apart = sampled(split, subset, 120), sampled(split, subset, 180)[120:]
    fitting = (codes[items], GRID.factors[items])
    expected = {
        "mig": (metrics.mig(*fitting), 120),
        "irs": (metrics.irs(*fitting), 120),
        "sap": (metrics.sap(*fitting, codes[apart], GRID.factors[apart]), 180),
    }
    for name, (result, n_items) in expected.items():
        row = row_of(table, subset=subset, metric=name, factor="mean")
        assert (row.value, row.n_items) == (float(result), n_items)


def test_both_subsets_give_as_many_items_as_the_smaller_has(tmp_path):
    table, split = evaluated(tmp_path, Arrays(latent=noisy_features()), readouts=[], metrics=["mig"])
    assert set(table.n_items) == {len(split.train)}
    (piece,) = find_runs([tmp_path])[0].score_files(0)
    assert {np.shape(matrix.values) for matrix in piece.matrices} == {(12, 3)}


def test_messages_get_both_forms_of_topsim_and_no_metric_of_codes(tmp_path):
    messages = Arrays({"latent": Tokens(60, 0)}, latent=GRID.factors + np.array([1, 4, 30]))
    table, _ = evaluated(tmp_path, messages, readouts=[], metrics=["topsim", "mig"])
    assert row_of(table, subset="test", metric="topsim_hamming").value == pytest.approx(1)
    assert row_of(table, subset="test", metric="topsim").value < 0.9
    assert row_of(table, metric="mig").status == "undefined"


def test_constant_codes_keep_their_readout_scores_and_have_undefined_metrics(tmp_path):
    table, _ = evaluated(
        tmp_path, Arrays(latent=np.ones((len(GRID), 4))), metrics=["mig", "sap", "dci", "irs"]
    )
    of_metrics = table[table.readout.isna() & table.metric.isin(["mig", "sap", "dci", "irs"])]
    assert set(of_metrics.status) == {"undefined"}
    assert of_metrics.note.str.contains("constant").all()
    assert set(table[table.readout == "linear"].status) == {"ok"}


def test_dci_on_a_wide_code_needs_asking_for(tmp_path):
    with pytest.raises(InputError, match="more than 256 codes"):
        evaluated(tmp_path, Arrays(latent=noisy_features(width=257)), metrics=["dci"])


def test_a_metric_never_skips_a_factor_that_a_hard_split_holds_constant(tmp_path):
    table, _ = evaluated(
        tmp_path, Arrays(latent=noisy_features()), spec="holdout:x>=19", readouts=[], metrics=["mig"]
    )
    assert row_of(table, subset="train", factor="mean").status == "ok"
    assert row_of(table, subset="test", factor="mean").note == "x takes one value among these items"


def test_a_model_is_measured_in_its_named_modes_and_what_does_not_suit_them_is_passed_over(tmp_path):
    model = Arrays(pre=noisy_features(), latent=noisy_features(width=257))
    model.measured = ("latent",)
    table, _ = evaluated(tmp_path, model, readouts=[], metrics=["irs", "dci", "topsim"], subsets=["test"])
    assert table[["mode", "metric", "status"]].values.tolist() == [
        ["latent", "irs", "ok"],
        ["latent", "dci", "undefined"],
    ]


@pytest.mark.filterwarnings("error::compogen.CompogenWarning")
def test_a_metrics_caveat_is_stored_on_its_rows_and_names_the_factor(tmp_path):
    evaluated(tmp_path, Arrays(latent=noisy_features()), readouts=[], metrics=["mig"], metric_samples=44)
    (file,) = find_runs([tmp_path])[0].score_files(0)
    (caveat,) = file.caveats
    assert caveat.text.startswith("factor y takes too many values to count in 44 rows")
    assert any(row.factor == "mean" and row.caveats == (caveat,) for row in file.rows)
