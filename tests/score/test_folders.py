"""Scores that share a folder are never mixed, and never lost."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import compogen
from compogen import CompogenWarning, InputError
from compogen.api.results import splits_of
from compogen.store.finding import find_runs
from tests.score.helpers import QUICK, QUICK_FLAGS, features, grid, rows, squares, value

X = features()


def stored(out):
    return pd.read_csv(out / "results.csv")


def seeds_by_row(out, model):
    (results,) = splits_of(out)
    return [one.seeds for one in results.models if one.name == model]


def column_means(images):
    return images.mean(dim=2)


def test_a_changed_model_stays_out_until_it_is_scored_again(tmp_path):
    old = compogen.score(X[:, :1], grid(), name="mine", repeats=2, out=tmp_path, **QUICK)
    with pytest.warns(CompogenWarning, match="earlier scores of mine"):
        new = compogen.score(X, grid(), name="mine", out=tmp_path, **QUICK)
    compogen.score(X[:, :2], grid(), name="other", out=tmp_path, **QUICK)
    assert set(stored(tmp_path).model) == {"mine", "other", "chance"}
    assert value(stored(tmp_path), "mine") == pytest.approx(value(new, "mine"))
    assert seeds_by_row(tmp_path, "mine") == [[0]], "the old model's second seed goes with its first"

    with pytest.warns(CompogenWarning, match="earlier scores of mine"):
        compogen.score(X[:, :1], grid(), name="mine", out=tmp_path, **QUICK)
    assert value(stored(tmp_path), "mine") == pytest.approx(value(old, "mine", seed=0))


def test_one_model_for_each_seed_is_one_row(tmp_path):
    for seed in range(3):
        compogen.score(features(seed=seed), grid(), name="mine", seed=seed, out=tmp_path, **QUICK)
    assert set(rows(stored(tmp_path), model="mine").seed) == {0, 1, 2}
    assert seeds_by_row(tmp_path, "mine") == seeds_by_row(tmp_path, "chance") == [[0, 1, 2]]


def test_two_models_of_one_name_and_seed_are_never_pooled(tmp_path):
    for folder, seed in (("a", 0), ("b", 1)):
        compogen.score(features(seed=seed), grid(), name="mine", out=tmp_path / folder, **QUICK)
    (results,) = splits_of([tmp_path / "a", tmp_path / "b"])
    assert len(results.without_controls) == 2


def test_steps_make_a_curve_which_a_new_training_replaces(tmp_path):
    options = {"name": "mine", "controls": "none", "out": tmp_path, **QUICK}
    for width, step in enumerate((0, 100, 200), 1):
        table = compogen.score(X[:, :width], grid(), step=step, **options)
        assert (set(table.model), set(table.step)) == ({"mine"}, {step})
    (results,) = splits_of(tmp_path)
    assert [model.steps for model in results.models] == [[0, 100, 200]]
    with pytest.warns(CompogenWarning, match="earlier scores of mine"):
        compogen.score(X, grid(), step=100, **options)
    assert set(stored(tmp_path).step) == {0, 100}


def test_scores_on_other_items_are_not_set_beside_these_controls(tmp_path):
    compogen.score(X, grid(), name="first", out=tmp_path, **QUICK)
    with pytest.warns(CompogenWarning, match="earlier scores of first"):
        compogen.score(X, grid(), name="second", out=tmp_path, max_items=20, **QUICK)
    assert set(stored(tmp_path).model) == {"second", "chance"}
    assert "first" in {folder.run.model.name for folder in find_runs([tmp_path])}


def test_other_labels_add_to_an_encoders_scores(tmp_path):
    compogen.score(column_means, squares(), out=tmp_path, **QUICK)
    table = compogen.score(column_means, squares(), out=tmp_path, **QUICK | {"labels": 50})
    assert set(table.n_labels) == {50}
    assert stored(tmp_path).groupby("model").n_labels.agg(set).tolist() == [{40, 50}] * 3


@pytest.mark.parametrize("options", [{}, {"max_items": 20}])
def test_an_interruption_loses_nothing(tmp_path, options):
    interrupted = False

    def encoder(images):
        if interrupted and len(images) > 10:
            raise KeyboardInterrupt
        return column_means(images)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    compogen.score(encoder, squares(), out=tmp_path, **QUICK)
    before, interrupted = contents(), True
    with pytest.raises(KeyboardInterrupt):
        compogen.score(encoder, squares(), out=tmp_path, **QUICK | options)
    assert contents() == before


def test_a_users_code_is_never_taken_to_be_unchanged(tmp_path):
    blind = False

    def encoder(images):
        # No image that names an encoder has its square here.
        hidden = blind & (images[:, 0, 1, 0] > 0) & (images[:, 0, 0, 0] == 0)
        return images.mean(dim=2) * ~hidden[:, None, None]

    before = compogen.score(encoder, squares(), out=tmp_path, **QUICK)
    blind = True
    after = compogen.score(encoder, squares(), out=tmp_path, **QUICK)
    assert set(before.run) == set(after.run)
    assert value(before, "encoder") != value(after, "encoder")


def test_two_commands_at_once_both_give_whole_answers(command):
    np.save("codes.npy", X)
    arguments = ["score", "codes.npy", "--factors", "factors.csv", *QUICK_FLAGS, "--repeats", "8", "--csv"]
    both = [
        subprocess.Popen(
            [sys.executable, "-m", "compogen", *arguments, "--out", "shared"], stdout=subprocess.PIPE
        )
        for _ in range(2)
    ]
    alone = command(*arguments).stdout.encode()
    assert [(each.communicate()[0], each.returncode) for each in both] == [(alone, 0)] * 2


def test_a_cut_evaluation_file_is_named_and_made_again(command, tmp_path):
    whole = compogen.score(X, grid(), repeats=3, out="out", **QUICK)
    file = next(tmp_path.glob("out/scores/*/evaluation/*/*/linear-40.json"))
    file.write_bytes(file.read_bytes()[:100])
    name = str(file.relative_to(tmp_path))
    ended = command("report", "out")
    assert (ended.returncode, name in ended.stderr) == (0, True)
    assert name in rows(stored(tmp_path / "out"), status="failed").note.item()
    assert "linear-40.json" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(compogen.score(X, grid(), repeats=3, out="out", **QUICK), whole)


@pytest.mark.parametrize("content", [b'{"format": 1, "id"', b"", b"[]", b'{"format": 1}'])
def test_a_damaged_record_is_named_and_blocks_nothing(command, tmp_path, content):
    compogen.score(X, grid(), repeats=2, out="out", **QUICK)
    record = next(tmp_path.glob("out/scores/*/run.json"))
    record.write_bytes(content)
    ended = command("status", "out")
    assert (ended.returncode, record.parent.name in ended.stderr, "3 done" in ended.stdout) == (0, True, True)
    compogen.score(X, grid(), repeats=2, out="out", **QUICK)
    assert seeds_by_row(tmp_path / "out", "features") == [[0, 1]]


def test_a_caveat_is_given_again_when_nothing_is_left_to_compute(tmp_path):
    data = {"x": np.arange(128) / 2, "kind": ["rare"] + ["a", "b"] * 63 + ["a"]}
    for _ in range(2):
        with pytest.warns(CompogenWarning, match="'rare'"):
            table = compogen.score(X, data, out=tmp_path, **QUICK)
        assert (
            "'rare'"
            in rows(table, model="features", factor="mean", metric="accuracy", subset="test").note.item()
        )


@pytest.mark.parametrize("name", ["a\rb", "a\nb", "a\x00b", "a\udc80"])
def test_a_name_that_is_not_one_line_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="not one line of plain text"):
        compogen.score(X, grid(), name=name, out=tmp_path, **QUICK)
    assert not list(tmp_path.iterdir())
