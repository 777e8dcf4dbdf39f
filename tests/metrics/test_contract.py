"""What holds for every metric."""

import dataclasses
import inspect
import math

import numpy as np
import pandas as pd
import pytest

from compogen import CompogenWarning, InputError, metrics
from tests.metrics.helpers import ragged, scattered

pytestmark = pytest.mark.filterwarnings("error")

NAMES = [name for name in metrics.__all__ if name != "MetricResult"]
PARAMETERS = {name: inspect.signature(getattr(metrics, name)).parameters for name in NAMES}
ON_CODES = [name for name in NAMES if "codes" in PARAMETERS[name]]
ON_MESSAGES = [name for name in NAMES if "messages" in PARAMETERS[name]]
WITH_FACTORS = [name for name in NAMES if "factors" in PARAMETERS[name]]
BY_FACTOR = [name for name in WITH_FACTORS if name != "topsim"]
CODES, MESSAGES, FACTORS = scattered(120)


def own_input(name):
    return CODES if name in ON_CODES else MESSAGES


def measure(name, given=None, factors=FACTORS, **options):
    given = own_input(name) if given is None else given
    n_arrays = sum(each.kind != each.KEYWORD_ONLY for each in PARAMETERS[name].values())
    return getattr(metrics, name)(*[given, factors, given, factors][:n_arrays], **options)


def same(result):
    return pytest.approx(dict(result.scores), abs=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_the_result_is_whole_repeats_exactly_and_leaves_the_input_alone(name):
    given, factors = own_input(name).astype(float), FACTORS.astype(float)
    given.flags.writeable = factors.flags.writeable = False
    result = measure(name, given, factors)
    assert float(result) == result.value == next(iter(result.scores.values()))
    assert all(type(score) is float and math.isfinite(score) for score in result.scores.values())
    assert result.scores == measure(name).scores
    for score, values in result.per_factor.items():
        assert values.shape == (3,)
        assert values.mean() == pytest.approx(result.scores[score])
    assert result.per_code.keys() <= result.scores.keys()
    n_rows = len(np.unique(MESSAGES)) - 1 if name == "bosdis" else given.shape[1]
    assert {values.shape for values in result.per_code.values()} <= {(n_rows,)}
    assert {matrix.shape for matrix in result.matrices.values()} == (
        {(n_rows, 3)} if name in BY_FACTOR and name != "geometry" else set()
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.value = 1


@pytest.mark.parametrize("name", NAMES)
def test_options_are_keyword_only_and_the_docstring_has_an_example(name):
    assert all(
        each.kind == each.KEYWORD_ONLY for each in PARAMETERS[name].values() if each.default is not each.empty
    )
    assert ">>>" in getattr(metrics, name).__doc__


@pytest.mark.parametrize("name", NAMES)
def test_the_order_of_rows_and_columns_does_not_matter(name):
    rows = np.random.default_rng(0).permutation(len(FACTORS))
    given = own_input(name)[rows]
    shuffled = measure(name, given[:, ::-1] if name in ON_CODES else given, FACTORS[rows, ::-1])
    # A tie between two splits, or between two neighbours, may fall the other way.
    tolerance = {"dci": 0.01, "infomec": 0.001, "betavae": 0.02, "factorvae": 0.02}.get(name, 1e-9)
    assert shuffled.scores == pytest.approx(dict(measure(name).scores), abs=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_lists_frames_tensors_and_small_types_are_taken(name):
    import torch

    given = np.round(own_input(name) * 8) / 8
    expected = same(measure(name, given))
    assert measure(name, given.tolist(), FACTORS.tolist()).scores == expected
    assert measure(name, pd.DataFrame(given), pd.DataFrame(FACTORS).astype("Int64")).scores == expected
    assert measure(name, given.astype(np.float32), FACTORS.astype(np.int8)).scores == expected
    tensor = torch.tensor(given, dtype=torch.bfloat16, requires_grad=True)
    assert measure(name, tensor, torch.tensor(FACTORS)).scores == expected


@pytest.mark.parametrize("name", BY_FACTOR)
def test_a_factor_may_be_text(name):
    words = (
        pd.DataFrame(FACTORS)
        .assign(**{"shape": np.array(["NA", "None", "nan"])[FACTORS[:, 0]]})
        .iloc[:, [3, 1, 2]]
    )
    expected = measure(name).value
    assert measure(name, factors=words).value == expected
    assert measure(name, factors=words.to_numpy().tolist()).value == expected


@pytest.mark.parametrize("name", BY_FACTOR)
def test_a_constant_factor_is_reported_and_left_out(name):
    with pytest.warns(CompogenWarning, match="factor 1 takes one value, and is left out") as caught:
        result = measure(name, factors=np.insert(FACTORS, 1, 7, axis=1))
    assert [warning.filename for warning in caught] == [__file__]
    assert result.scores == measure(name).scores
    assert "factor 1" in result.reason
    for table in (*result.per_factor.values(), *result.matrices.values()):
        assert table.shape[-1] == 4
        assert np.isnan(table[..., 1]).all()


@pytest.mark.parametrize("name", BY_FACTOR)
def test_a_continuous_factor_is_binned_with_a_warning(name):
    angle = np.random.default_rng(1).uniform(size=len(FACTORS))
    bins = np.digitize(angle, np.histogram_bin_edges(angle, 20)[:-1])
    expected = measure(name, factors=np.column_stack([FACTORS, bins])).value
    if name == "irs":  # which bins every factor by definition
        assert measure(name, factors=np.column_stack([FACTORS, angle])).value == pytest.approx(expected)
        return
    with pytest.warns(CompogenWarning, match="factor 3 .* put in 20 bins"):
        assert measure(name, factors=np.column_stack([FACTORS, angle])).value == expected


@pytest.mark.parametrize("name", WITH_FACTORS)
def test_a_collapsed_model_is_undefined_and_says_why(name):
    result = measure(name, np.full((120, 4), 0.1 if name in ON_CODES else 3))
    assert result.scores.keys() == measure(name).scores.keys()
    assert all(map(math.isnan, [float(result), *result.scores.values()]))
    assert result.reason == ("every code is constant" if name in ON_CODES else "every message is the same")


@pytest.mark.parametrize("name", WITH_FACTORS)
def test_constant_factors_are_undefined_and_say_why(name):
    result = measure(name, factors=np.ones_like(FACTORS))
    assert math.isnan(result.value)
    assert "factor" in result.reason


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("n_rows", "n_columns", "n_factors"), [(2, 4, 3), (4, 4, 3), (60, 1, 3), (60, 4, 1)])
@pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")
def test_on_the_smallest_inputs_a_score_is_finite_or_has_a_reason(name, n_rows, n_columns, n_factors):
    result = measure(
        name, own_input(name)[:n_rows, :n_columns].squeeze(), FACTORS[:n_rows, :n_factors].squeeze()
    )
    assert all(
        math.isfinite(score) or (math.isnan(score) and result.reason) for score in result.scores.values()
    )


@pytest.mark.parametrize("name", WITH_FACTORS)
def test_bad_input_is_refused_by_name(name):
    given, noun = own_input(name).astype(float), "codes" if name in ON_CODES else "messages"
    holed, missing = given.copy(), FACTORS.astype(object)
    holed[5, 0], missing[7, 2] = np.nan, None
    for arguments, message in [
        ((holed,), f"{noun} has NaN in row 5, column 0"),
        ((np.where(np.isnan(holed), np.inf, given),), f"{noun} has inf in row 5, column 0"),
        ((given[:-1],), f"{noun} has 119 rows, but factors has 120"),
        ((given, FACTORS.T), "transpose them"),
        ((given, missing), "factors has None in row 7, column 2"),
        ((given, missing.astype(float)), "factors has NaN in row 7, column 2"),
        ((given, [[1, 2], [3]]), "rows of factors differ in length"),
        ((given[:, :, None],), rf"{noun} .*shape \(120, ., 1\)"),
        ((given[:0], FACTORS[:0]), f"{noun} must have one row per item"),
        ((given[:1], FACTORS[:1]), "at least two items"),
        ((np.full(given.shape, "a"),), f"{noun} must"),
        ((given * 1j,), f"{noun} must"),
    ]:
        with pytest.raises(InputError, match=message):
            measure(name, *arguments)


@pytest.mark.parametrize("name", ["sap", "dci"])
def test_bad_test_rows_are_refused_by_name(name):
    for test, message in [
        ((CODES * np.nan, FACTORS), "test_codes has NaN"),
        ((CODES[:, :2], FACTORS), "codes has 4 columns, but test_codes has 2"),
        ((CODES, FACTORS[:, :2]), "factors has 3 columns, but test_factors has 2"),
        ((CODES[:9], FACTORS), "test_codes has 9 rows, but test_factors has 120"),
        ((CODES, FACTORS.astype(str)), "column 0 is text in only one"),
    ]:
        with pytest.raises(InputError, match=message):
            getattr(metrics, name)(CODES, FACTORS, *test)


@pytest.mark.parametrize("name", ["sap", "dci", "infomec"])
def test_a_wide_code_needs_asking_for_and_very_many_classes_are_undefined(name):
    wide = np.pad(CODES, ((0, 0), (0, 253)))
    with pytest.raises(InputError, match="pass max_codes=257"):
        measure(name, wide)
    with pytest.raises(InputError, match="more than 3 codes"):
        measure(name, max_codes=3)
    assert measure(name, wide * 0, max_codes=257).reason == "every code is constant"
    result = measure(name, np.tile(CODES, (5, 1)), (np.arange(600) % 300).astype(str))
    assert math.isnan(result.value)
    assert result.reason == "factor 0 has 300 classes; the limit is 256"


@pytest.mark.parametrize("name", ON_MESSAGES)
def test_every_way_to_pad_messages_gives_the_same_result(name):
    expected, rows = same(measure(name)), ragged(MESSAGES)
    for given, options in [
        (rows, {}),
        (rows, {"end_token": None}),
        ([np.array([*row, 0]) for row in rows], {}),
        (pd.Series(rows), {}),
        (pd.DataFrame(MESSAGES).replace(0, np.nan), {}),
        (np.pad(MESSAGES, ((0, 0), (0, 3))), {}),
        (MESSAGES - 1, {"end_token": -1}),
        (np.where(MESSAGES, MESSAGES - 1, 99), {"end_token": 99}),
        ([[*row, 0] + [-100] * (6 - len(row)) for row in rows], {}),
        (MESSAGES * 10**12, {}),
    ]:
        assert measure(name, given, **options).scores == expected


@pytest.mark.parametrize("name", ON_MESSAGES)
def test_what_cannot_be_messages_is_refused(name):
    for given, options, message in [
        (MESSAGES + 0.5, {}, "whole numbers"),
        (MESSAGES - 1, {}, "pass it as end_token"),
        (np.eye(12)[MESSAGES], {}, "take the arg-max"),
        (np.eye(12)[MESSAGES].tolist(), {}, "take the arg-max"),
        (["abc"] * 120, {}, "row 0 of messages must hold token ids"),
        (MESSAGES, {"end_token": "0"}, "end_token must be"),
    ]:
        with pytest.raises(InputError, match=message):
            measure(name, given, **options)


@pytest.mark.parametrize("name", ON_MESSAGES)
def test_tokens_after_a_0_are_cut_only_if_it_is_named_as_the_end_token(name):
    with pytest.warns(CompogenWarning, match="0 is taken as an ordinary token"):
        result = measure(name, FACTORS)
    assert result.scores == measure(name, FACTORS + 1).scores
    assert [caveat.about for caveat in result.caveats] == ["source"]
    with pytest.warns(CompogenWarning, match="go on after the end token 0"):
        measure(name, FACTORS, end_token=0)
