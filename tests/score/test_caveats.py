"""A caveat, and what a row rests on, go wherever its number goes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import compogen
from compogen import CompogenWarning, InputError
from compogen.readouts import linear
from tests.score.helpers import QUICK, QUICK_FLAGS, features, grid, rows

X = features()


def test_a_caveat_reaches_the_mean_every_format_and_a_second_call(command):
    np.save("tiny.npy", grid().factors * 1e-7)
    for _ in range(2):
        ended = command("score", "tiny.npy", "--factors", "factors.csv", *QUICK_FLAGS, "--out", "out")
        assert "warning: tiny: `linear` is held back" in ended.stderr
        assert "‡ tiny: linear is held back" in ended.stdout
    assert (
        "probe"
        in rows(pd.read_csv("out/results.csv"), model="tiny", factor="mean", metric="accuracy").note.iloc[0]
    )
    assert command("report", "out").returncode == 0
    for pattern in ("report.html", "tables/headline-*.tex", "tables/headline-*.md", "figures/modes-*.tex"):
        (file,) = Path("out").glob(pattern)
        assert "is held back by its grid" in file.read_text(encoding="utf-8")
    assert "held back" in compogen.compare("out", "tiny", "chance").note[0]
    assert any("held back" in text.get_text() for text in compogen.plots.by_mode("out").texts)


def test_one_failed_fit_makes_its_mean_failed(command, monkeypatch):
    def fail(*_):
        raise np.linalg.LinAlgError("did not converge")

    monkeypatch.setattr(linear, "fit_logistic", fail)
    np.save("codes.npy", X)
    flags = (
        "--factors",
        "factors.csv",
        *QUICK_FLAGS,
        "--categorical",
        "x",
        "--controls",
        "none",
        "--out",
        "out",
    )
    ended = command("score", "codes.npy", *flags)
    assert (ended.returncode, "did not converge" in ended.stdout) == (1, True)
    means = rows(pd.read_csv("out/results.csv"), factor="mean", subset="test").set_index("metric")
    assert means.status.to_dict() == {
        "accuracy": "failed",
        "exact_match": "failed",
        "r2": "ok",
        "r2_grid": "ok",
    }
    assert np.isnan(means.value["accuracy"])


def test_rows_on_other_seeds_or_samples_say_so_and_are_not_paired(command):
    options = {"controls": "none", **QUICK}
    compogen.score(X, grid(), name="whole", repeats=3, out="a", **options)
    compogen.score(X[:, :2], grid(), name="later", seed=1, repeats=3, out="b", **options)
    compogen.score(X[:, :2], grid(), name="sampled", repeats=3, max_items=30, out="c", **options)
    headline, differences = command("report", "a", "b", "c", "--out", "all").stdout.split(
        "differences from whole"
    )
    for basis in ("3 (seeds 0–2)\n", "3 (seeds 1–3)\n", "3 (seeds 0–2; 30 items)\n"):
        assert basis in headline
    paired = {line.split()[0]: line.split()[-1] for line in differences.splitlines() if " latent " in line}
    assert paired == {"later": "2", "sampled": "0"}
    assert set(compogen.compare(["a", "b"], "whole", "later").seeds) == {2}
    with pytest.raises(InputError, match="no scores with the same"):
        compogen.compare(["a", "c"], "whole", "sampled")


def test_long_messages_are_refused_before_any_fit_or_scored_in_parts(monkeypatch):
    messages = np.random.default_rng(0).integers(1, 1024, size=(128, 256))
    options = {"tokens": True, "metrics": "none", "controls": "none", **QUICK, "readouts": "gbt"}
    whole = compogen.score(messages, grid(), **options)
    monkeypatch.setattr("compogen.evaluate.features.MAX_ONE_HOT_VALUES", 10_000)
    with pytest.raises(InputError, match="over the limit of 10,000: ask for fewer labels"):
        compogen.score(messages, grid(), **options)
    assert set(whole.status) == {"ok"}


def test_a_class_with_no_labelled_item_warns_by_name():
    data = compogen.load_dataset({"kind": np.repeat([*"abc"], 40), "x": np.tile(np.arange(40), 3)})
    with pytest.warns(CompogenWarning, match="kind: class 'c' has no labelled item"):
        compogen.score(data.factors, data, **QUICK | {"split": "holdout:kind=c"})
