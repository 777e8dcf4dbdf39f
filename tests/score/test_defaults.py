"""With no option set, the number is right, or the input is refused."""

import itertools
import json
import resource
import signal
import tempfile

import numpy as np
import pandas as pd
import pytest

import compogen
from compogen import CompogenWarning, InputError
from tests.score.helpers import features, grid, numbers

FACTORS = pd.DataFrame(
    itertools.product(["cube", "ball", "cone"], ["red", "blue", "gold", "grey"], range(10)),
    columns=["shape", "colour", "size"],
)
CODE = np.column_stack([*map(pd.get_dummies, (FACTORS["shape"], FACTORS.colour)), FACTORS["size"] / 4])
SMALL = {"split": "random:0.7", "labels": 60, "controls": "none"}


def held_out(table):
    rows = table.query("subset == 'test' and factor != 'mean' and metric in ['accuracy', 'r2']")
    return dict(zip(rows.factor, rows.value.round(2), strict=True))


PERFECT = dict.fromkeys(FACTORS, 1)


def test_the_default_readout_does_not_depend_on_units():
    plain, scaled = (compogen.score(features() * unit, grid(), **SMALL) for unit in (1, 1024))
    assert set(plain.readout) == {"probe"}
    assert numbers(scaled, "features") == pytest.approx(numbers(plain, "features"), abs=1e-6)


@pytest.mark.parametrize("title", ["inds", "indices", "idx", "sample_ids", "where_from"])
@pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")
def test_an_array_of_row_numbers_gives_the_order_or_is_refused_by_name(tmp_path, title):
    order = np.random.default_rng(0).permutation(len(CODE))
    np.savez(tmp_path / "shards.npz", features=CODE[order], **{title: order})
    try:
        assert held_out(compogen.score(tmp_path / "shards.npz", FACTORS, **SMALL)) == PERFECT
    except InputError as refusal:
        assert title in str(refusal)


@pytest.mark.parametrize("names", [{}, {"file": [f"{row}.png" for row in range(len(CODE))]}])
@pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")
def test_names_that_match_none_of_the_datas_are_refused(names):
    table = pd.DataFrame(CODE).add_prefix("z").assign(file=[f"other-{row}.png" for row in range(len(CODE))])
    with pytest.raises(InputError, match="'file'"):
        compogen.score(table, FACTORS.assign(**names), **SMALL)


@pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")
def test_a_column_of_cogents_sides_is_no_factor_and_serves_as_the_split():
    factors = FACTORS.assign(split=np.random.default_rng(0).choice(["trainA", "trainA", "valA", "valB"], 120))
    assert held_out(compogen.score(CODE, factors, **SMALL)) == PERFECT
    split = compogen.make_split(factors, "column:split,train=trainA,validation=valA,test=valB")
    assert split.test.tolist() == np.flatnonzero(factors.split == "valB").tolist()


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_regions_bounds_hold_to_the_datas_precision(kind):
    hues = np.repeat(np.linspace(0, 0.9, 10, dtype=kind), 8)
    factors = {"hue": hues, "scale": np.tile(np.arange(8), 10)}
    for region in ("hue=0.1..0.3", "hue>=0.1,hue<=0.3", "hue>0,hue<0.4"):
        assert compogen.make_split(factors, f"holdout:{region}").test.tolist() == [*range(8, 32)]


@pytest.mark.parametrize("text", ["red cube\nblue ball\n", "colour,shape\nred,cube\nblue,ball\n"])
def test_a_file_of_held_out_pairs_is_the_split(tmp_path, text):
    (tmp_path / "test_pairs.txt").write_text(text)
    test = FACTORS.iloc[compogen.make_split(FACTORS, tmp_path / "test_pairs.txt").test]
    assert (len(test), set(test.colour + " " + test["shape"])) == (20, {"red cube", "blue ball"})


def test_a_column_of_bytes_beside_the_factors_is_left_out_by_name(tmp_path):
    blobs = [b"\x89\x00\xff" + np.random.default_rng(row).bytes(40) for row in range(len(CODE))]
    FACTORS.assign(audio=blobs).to_parquet(tmp_path / "labels.parquet")
    with pytest.warns(CompogenWarning, match="'audio' is left out"):
        assert held_out(compogen.score(CODE, factors=tmp_path / "labels.parquet", **SMALL)) == PERFECT


def test_a_split_that_tests_seen_combinations_says_so_beside_every_number(tmp_path):
    twice, order = pd.concat([FACTORS] * 2, ignore_index=True), np.random.default_rng(0).permutation(240)
    split = {"train": order[:120], "test": order[120:]}
    with pytest.warns(CompogenWarning, match="that train has too"):
        table = compogen.score(np.tile(CODE, (2, 1)), twice, split=split, labels=60, out=tmp_path)
    assert table.note.str.contains("that train has too").all()
    assert "that train has too" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_caveat_reaches_a_benchmarks_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FACTORS.to_csv("factors.csv", index=False)
    fingerprint = compogen.load_dataset("factors.csv").fingerprint
    task = (
        f'name = "a"\ndata = {{ name = "factors.csv", split = "random:0.7" }}\nfingerprint = "{fingerprint}"'
    )
    (tmp_path / "suite.toml").write_text(f"[[tasks]]\n{task}\nlabels = 60\nseeds = [0]\n")
    codes = compogen.load_dataset(FACTORS).factors
    with pytest.warns(CompogenWarning, match="0 is read as an ordinary token"):
        compogen.benchmark(codes, suite="suite.toml", tokens=True, out="out")
    caveats = json.loads((tmp_path / "out/result.json").read_text())["tasks"]["a"]["caveats"]
    assert any("0 is read as an ordinary token" in caveat for caveat in caveats)


def test_a_full_temporary_folder_is_named_with_its_remedy(tmp_path):
    np.savez_compressed(tmp_path / "features.npz", features=np.tile(CODE, 100))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(InputError, match=f"{tempfile.gettempdir()}.*set TMPDIR"):
            compogen.score(tmp_path / "features.npz", FACTORS, **SMALL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
