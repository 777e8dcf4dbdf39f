"""No column or array is dropped, or taken for a feature, in silence."""

import re

import numpy as np
import pandas as pd
import pytest

from compogen import InputError, load_dataset
from tests.score.helpers import N_ITEMS, encoded, factor_columns, features, grid, opened

X = features()
TONE, COLUMN, ROW = grid().factors.T
NOISE = np.random.default_rng(1).integers(5, 9, N_ITEMS)
SERIES, NAMED = pd.DataFrame(X).add_prefix("z"), pd.DataFrame(X, columns=[*"abcdef"])
VECTORS = pd.DataFrame({"embedding": X.tolist()})
SENTENCES = [f"item number {item}" for item in range(N_ITEMS)]


@pytest.fixture(params=["memory", "a.csv", "a.parquet"])
def given(request, tmp_path):
    """Hands a table over in one of its forms."""

    def hand_over(table):
        if request.param == "memory":
            return table
        save = table.to_csv if request.param == "a.csv" else table.rename(columns=str).to_parquet
        save(tmp_path / request.param, index=False)
        return tmp_path / request.param

    return hand_over


@pytest.mark.parametrize(
    ("table", "others"),
    [
        (SERIES, {"labels": COLUMN}),
        (SERIES, {"cluster": NOISE.astype(float)}),
        (SERIES, {"target": COLUMN / 7}),
        (SERIES, {"y0": COLUMN, "y1": ROW}),
        (SERIES, {"kind": factor_columns()["tone"]}),
        (pd.DataFrame(X), {"klasse": TONE}),
        (NAMED, {"group": COLUMN // 2}),
        (NAMED, {"pair": 8 * TONE + ROW}),
        (NAMED, {"x": COLUMN / 7}),
        (VECTORS, {"n_tokens": NOISE}),
        (VECTORS, {"loss": X[:, 0] / 3}),
    ],
)
def test_an_unclear_column_is_refused_with_a_remedy_that_works(given, table, others):
    source = given(table.assign(**others))
    with pytest.raises(InputError, match=f"not clear what .*'{next(iter(others))}'") as refusal:
        opened(source)
    remedy = re.search("layers='(.*)'", str(refusal.value))[1]
    np.testing.assert_array_equal(encoded(source, layers=remedy)["latent"], X)


@pytest.mark.parametrize(
    "table",
    [
        SERIES.assign(z3=0.0),
        NAMED.assign(corners=NOISE, area=1000 + 3 * np.arange(N_ITEMS)),
        SERIES.join(SERIES.add_prefix("log_var_")),
        pd.DataFrame(np.c_[TONE, NOISE, ROW]).add_prefix("code"),
        pd.DataFrame({"first": TONE, "second": COLUMN, "third": ROW / 2}),
        pd.DataFrame({"only": np.arange(N_ITEMS)[::-1]}),
    ],
)
def test_ordinary_tables_are_read_whole_and_with_no_caveat(given, table):
    np.testing.assert_array_equal(encoded(given(table))["latent"], table.to_numpy(float))
    assert not opened(given(table)).caveats


@pytest.mark.parametrize(
    ("table", "caveat"),
    [
        (SERIES.assign(loudness=X[:, 0] * 3), "not numbered like the rest: 'loudness'"),
        (SERIES.assign(z6=COLUMN), "follow a factor exactly: 'z6'"),
    ],
)
def test_an_unusual_feature_is_scored_and_named(given, table, caveat):
    np.testing.assert_array_equal(encoded(given(table))["latent"], table.to_numpy(float))
    assert caveat in opened(given(table)).caveats[0].text
    assert not opened(given(table), layers=f"z0..{table.columns[-1]}").caveats


@pytest.mark.filterwarnings("ignore:.*left out")
def test_text_that_names_no_item_is_never_dropped_in_silence(given):
    data = load_dataset(factor_columns() | {"text": SENTENCES})
    packed = [row.tobytes().hex() + "=" for row in X]
    source = given(VECTORS.assign(text=SENTENCES, notes=packed)[::-1])
    np.testing.assert_array_equal(encoded(source, data)["latent"], X)
    assert "no features: 'notes'" in opened(source, data).caveats[0].text
    with pytest.raises(InputError, match="not clear what 'embedding'"):
        opened(given(pd.DataFrame({"text": SENTENCES, "n_tokens": NOISE, "embedding": packed})), data)


def test_a_length_beside_messages_is_no_token(given):
    table = pd.DataFrame(grid().factors + 1).add_prefix("t").assign(length=NOISE)
    with pytest.raises(InputError, match=r"'length'.*t0\.\.t2"):
        opened(given(table), tokens=True)


def test_a_column_that_the_table_lacks_is_refused(given):
    with pytest.raises(InputError, match="no column of numbers 'embeding'; did you mean 'embedding'"):
        opened(given(VECTORS), layers="embeding")


@pytest.mark.parametrize("labels", [COLUMN, NOISE[:, None], COLUMN / 7, grid().factors.astype(np.float32)])
def test_labels_beside_an_array_are_no_mode(tmp_path, labels):
    np.savez(tmp_path / "a.npz", codes=X, y=labels)
    with pytest.raises(InputError, match=r"'y' seems to hold labels.*layers='codes'"):
        opened(tmp_path / "a.npz")
    assert list(encoded(tmp_path / "a.npz", layers="codes,y")) == ["codes", "y"]


def test_names_must_be_as_many_as_the_rows():
    with pytest.raises(InputError, match="a row for each of the 128 names in 'item'"):
        opened({"codes": np.r_[X, X], "item": np.arange(N_ITEMS)})
