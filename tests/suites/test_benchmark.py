"""`benchmark`, from the call to result.json."""

import importlib
import json
import shlex
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, mean_squared_error

import compogen
from compogen import InputError
from compogen.data import describe_split
from compogen.encoder_options import EncoderOptions
from compogen.sources.portable import open_portable
from compogen.store.scores import ScoreFile, ScoreRow
from compogen.suites.suite import load_suite
from compogen.tasks import NoScore
from compogen.tasks.factors import FactorReadout
from tests.evaluate.helpers import GRID
from tests.helpers import a_run
from tests.helpers import compogen as command
from tests.suites.helpers import SHORT, scores_in, write_suite

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(tmp_path)


def pooled(images):
    return images.reshape(-1, 4, 16, 4, 16).mean(dim=(2, 4))


def test_the_first_suite_is_as_it_was_published():
    assert {task.name: (task.version, task.digest) for task in load_suite("compogen-1").tasks} == {
        "random": (1, "6c0e7655ddf1"),
        "corner": (1, "8a1183dfeabb"),
        "half": (1, "8309923969b0"),
        "extrapolation": (1, "d8209a980e9d"),
        "colour": (1, "930f80c305ee"),
        "binding": (1, "1a6ff27a46cb"),
    }


@pytest.mark.parametrize("task", load_suite("compogen-1").tasks, ids=lambda task: task.name)
def test_each_task_has_its_data_and_no_test_image_in_train(task):
    data = compogen.load_dataset(task.data.name)
    summary = describe_split(data, compogen.make_split(data, task.data.split, seed=0))
    assert (data.fingerprint, summary["n_test_with_copy_in_train"]) == (task.fingerprint, 0)
    assert summary["n_train"] == pytest.approx(len(data) / 10, abs=1)


def test_the_main_score_follows_from_the_predictions(tmp_path):
    def encoder(images):
        return images.reshape(-1, 3, 4, 16, 4, 16).mean(dim=(3, 5))

    task = load_suite("compogen-1").chosen(["colour"])[0]
    table = compogen.benchmark(encoder, suite="compogen-1", tasks="colour", out=tmp_path)
    data = compogen.load_dataset(task.data.name)
    question = {"split": task.data.split, "labels": 500, "readouts": "probe", "max_items": 500, "seed": 1}
    own, chance = (
        compogen.predict(source, data, subsets="test", **question) for source in (encoder, "chance")
    )
    expected = []
    for factor, values in zip(data.factor_info, data.factors.T, strict=True):
        pairs = [
            (rows.truth, rows.prediction)
            for rows in (each[each.factor == factor.name] for each in (own, chance))
        ]
        if factor.categorical:
            errors = [*(1 - accuracy_score(*map(list, pair)) for pair in pairs), 1 - 1 / factor.size]
        else:
            errors = [*(mean_squared_error(*map(list, pair)) for pair in pairs), values.var()]
        expected.append(max(0, 1 - errors[0] / min(errors[1:])))
    assert 0.1 < np.mean(expected) < 0.9
    assert scores_in(tmp_path)["colour", 1] == pytest.approx(np.mean(expected), abs=1e-5)
    assert table.drop(columns=["score", "seen", "best_rank", "worst_rank"]).values.tolist() == [
        ["encoder", "frozen", "colour", 3]
    ]


@pytest.mark.parametrize(("control", "score"), [("chance", 0), ("ceiling", 1)])
def test_chance_scores_0_and_the_ceiling_1(suite, control, score):
    table = compogen.benchmark(control, suite=suite)
    assert table.task.tolist() == ["near", "far", "mean"]
    assert table.score.tolist() == pytest.approx([score] * 3, abs=1e-4)
    assert set(table.track) == {"control"}


def rows(mode, train, test, **more):
    sides = {"train": train, "test": test}
    return [
        ScoreRow(mode, "probe", 9, subset, "x", "r2_grid", value, **more) for subset, value in sides.items()
    ]


def test_a_mode_is_chosen_without_test_items_and_no_score_explodes():
    def main_score(own, chance):
        return FactorReadout(a_run(), GRID, None).main_score(ScoreFile(rows=own), ScoreFile(rows=chance))

    chance = rows("latent", 0.0, -1.5)
    assert main_score(rows("a", 0.9, 0.2) + rows("b", 0.8, 0.7), chance)[:2] == ("a", 0.2)
    assert main_score(rows("a", 0.9, -1e9), chance).parts == {"x": 0}
    # Test items near the mean are easy to guess.
    assert main_score(rows("a", 0.9, 0.95), rows("latent", 0.0, 0.9)).parts == {"x": pytest.approx(0.5)}
    with pytest.raises(NoScore, match="it broke"):
        main_score(rows("a", 0.9, None, status="failed", reason="it broke"), chance)


def test_a_method_is_trained_on_each_task_and_the_command_resumes(suite, tmp_path):
    arguments = ("benchmark", "mine.py:Mine", "--suite", "bars.toml", *SHORT)
    assert "4 runs: 0 done, 4 to do" in command(*arguments, "--dry-run").stdout
    assert not (tmp_path / "runs").exists()
    first, out = command(*arguments, "--tasks", "far"), tmp_path / "runs" / "bars" / "Mine"
    assert (first.returncode, "Mine is partial: it lacks near" in first.stdout) == (0, True), first.stderr
    far = scores_in(out)
    second = command(*arguments, "--tasks", "near")
    assert "On bars (compogen" in second.stdout
    assert scores_in(out).items() > far.items()
    result = json.loads((out / "result.json").read_text())
    assert (result["track"], result["settings"]["train.steps"]) == ("trained", 5)
    assert {one["mode"] for one in result["tasks"]["near"]["seeds"]} == {"code"}
    assert "0 to do" in command(*shlex.split(result["command"])[1:]).stderr
    assert json.loads((out / "result.json").read_text()) == result


def test_a_class_and_its_untrained_twin_from_python(suite, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").rename(tmp_path / "a_method.py")
    options = {
        "suite": suite,
        "tasks": ["near"],
        "set": {"train.steps": 2, "train.batch": 4, "local.workers": 1},
    }
    trained = compogen.benchmark(importlib.import_module("a_method").Mine, **options)
    untrained = compogen.benchmark("a_method.py:Mine-untrained", **options)
    assert (trained.track.item(), untrained.track.item()) == ("trained", "control")
    assert untrained.model.item() == "Mine-untrained"


def test_an_encoder_in_a_file_keeps_its_scores_until_it_changes(suite, tmp_path):
    def stored():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/scores/*/evaluation/*/*/*.json")}

    compogen.benchmark("mine.py:encoder", suite=suite, out="out")
    before, scores = stored(), scores_in(tmp_path / "out")
    compogen.benchmark("mine.py:encoder", suite=suite, out="out")
    assert stored() == before

    data, file = compogen.load_dataset("bars.npz"), tmp_path / "mine.py"
    _, address = open_portable("mine.py:encoder", data, EncoderOptions())
    file.write_text(file.read_text().replace("Conv2d(3, 2, 16, stride=16)", "Conv2d(3, 1, 32, stride=32)"))
    with pytest.raises(InputError, match="has changed since"):
        address.open(data, "cpu")
    compogen.benchmark("mine.py:encoder", suite=suite, out="out", tasks="far")
    assert set(scores_in(tmp_path / "out")) == {("far", 0), ("far", 1)}
    assert scores_in(tmp_path / "out")["far", 0] != scores["far", 0]


def test_a_frozen_model_shows_how_much_of_the_suite_is_done(suite, monkeypatch, capsys):
    monkeypatch.setattr("compogen.api.display.time", SimpleNamespace(monotonic=count(step=60).__next__))
    compogen.benchmark("mine.py:encoder", suite=suite, out="out")
    counts = [line for line in capsys.readouterr().err.splitlines() if line.endswith(" done")]
    assert list(dict.fromkeys(counts)) == [f"{done} of 8 done" for done in range(8)]


def test_features_in_a_file_score_as_their_encoder_does(suite, tmp_path):
    import torch

    images = compogen.load_dataset("bars.npz").images(np.arange(108))
    np.save("features.npy", pooled(torch.from_numpy(images / np.float32(255))).flatten(1))
    scores = [compogen.benchmark(source, suite=suite).score.tolist() for source in (pooled, "features.npy")]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (pooled, {"tasks": "naer"}, "no task 'naer'; did you mean 'near'"),
        (pooled, {"on": "slurm"}, "needs a source that a node can open"),
        (pooled, {"set": {"train.steps": 3}}, "is not trained"),
        (pooled, {"suite": "compogen-2-txt"}, "did you mean 'compogen-2-text'"),
        ("framed", {"set": {"evaluate.labels": [50]}}, "cannot change evaluate"),
        ("framed", {"pooling": "mean"}, "applies to a frozen model"),
        ("baselines:frame", {}, "did you mean 'framed'"),
        (np.zeros((5, 2)), {}, "task near: .*5 rows"),
    ],
)
def test_bad_input_is_refused_before_any_work(suite, tmp_path, source, options, cause):
    with pytest.raises(InputError, match=cause):
        compogen.benchmark(source, **{"suite": suite} | options)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('fingerprint = "', 'fingerprint = "0', "task near: it is for data with the fingerprint 0"),
        ("fingerprint = ", "# ", 'add fingerprint = "[0-9a-f]{16}"'),
        ('"far"', '"mean"', "a name of its own"),
        ("seeds = [0, 1]\nlabels = 40\ntest_items = 30\n\n", "seeds = [5]\n", "the same distinct seeds"),
        ("labels = 40", "lables = 40", "unknown key tasks.lables"),
        ("labels = 40", 'readout = "prob"', "did you mean 'probe'"),
        ("composition:0.5", "random:0.5", "the same data and split"),
        ('\n[[tasks]]\nname = "near"', 'name = "compogen-1"\n[[tasks]]\nname = "near"', "differs from it"),
        ("[[tasks]]", "[tasks", r"bars\.toml"),
    ],
)
def test_a_bad_suite_is_refused(suite, old, new, cause):
    suite.write_text(suite.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        compogen.benchmark("chance", suite=suite)


def test_another_models_result_is_not_overwritten(suite):
    compogen.benchmark("chance", suite=suite, out="out", tasks="near")
    with pytest.raises(InputError, match="holds the result of chance"):
        compogen.benchmark("pixels", suite=suite, out="out")
