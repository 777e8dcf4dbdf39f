"""What each released format version stored still opens, reports, scores and resumes."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from compogen import CompogenWarning, __version__, benchmark, score
from compogen.data import reopen_data
from compogen.spec.data import Data
from compogen.store.finding import find_runs
from compogen.store.folder import FORMAT_VERSION
from compogen.store.results import results_table
from compogen.suites.result import read_result
from compogen.suites.sentences import sentence
from compogen.suites.standings import standings
from compogen.suites.suite import load_suite
from tests.helpers import compogen

HERE = Path(__file__).parent
KEYS = ["run", "step", "mode", "readout", "n_labels", "subset", "factor", "metric"]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    return shutil.copytree(HERE / str(request.param), tmp_path / "stored")


def results(out):
    return pd.read_csv(out / "results.csv").sort_values(KEYS, ignore_index=True)


def contents(folder, pattern="*"):
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def test_it_reports_the_same_numbers(stored):
    before = results(stored / "out")
    (stored / "out" / "results.csv").unlink()
    assert compogen("report", "out", cwd=stored).returncode == 0
    columns = before.columns[: before.columns.get_loc("note")]
    pd.testing.assert_frame_equal(results(stored / "out")[columns], before[columns], check_exact=True)


def test_a_score_that_a_fix_may_change_is_marked_and_made_again_with_no_training(tmp_path):
    stored = shutil.copytree(HERE / "1", tmp_path / "stored")
    before, weights = results(stored / "out"), contents(stored, "*.safetensors")
    marked = results_table(find_runs([stored / "out"])).query("note.str.contains('float32 rounding')")
    assert set(zip(marked.readout, marked.metric, strict=True)) == {("linear", "r2"), ("linear", "r2_grid")}
    for to_do in ("3 to do", "0 to do"):
        process = compogen("run", "study.toml", "--out", "out", cwd=stored)
        assert (process.returncode, to_do in process.stderr) == (0, True), process.stderr
    after = results(stored / "out")
    assert not after.note.fillna("").str.contains("rounding").any()
    assert contents(stored, "*.safetensors") == weights
    kept = before[before.readout != "linear"].merge(after, on=KEYS, suffixes=("", "_after"))
    assert len(kept) == (before.readout != "linear").sum()
    pd.testing.assert_series_equal(kept.value, kept.value_after, check_exact=True, check_names=False)


def test_a_score_and_a_benchmark_of_the_first_release_open_and_are_made_again(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "2" / "outside", tmp_path / "stored"))
    before, table = results(Path("score")), results_table(find_runs([Path("score")]))
    assert table.sort_values(KEYS).value.tolist() == pytest.approx(before.value.tolist(), nan_ok=True)
    assert table.query("model == 'features'").note.str.contains("stored by compogen 0.1").all()
    again = score("features.npy", factors="factors.csv", split="random:0.5", labels=40, out="score")
    assert not again.note.str.contains("stored by").any()

    (stored,) = standings(suite := load_suite("suite.toml"), [Path("benchmark/result.json")])
    assert (stored.result.versions["compogen"], stored.scores["mean"].n) == ("0.1.0", 2)
    assert "0.1.0" in sentence(suite, stored)
    new = benchmark("features.npy", suite="suite.toml", out="benchmark")
    assert new.score.iloc[-1] == pytest.approx(stored.scores["mean"].mean, abs=0.05)
    assert read_result(Path("benchmark/result.json")).versions["compogen"] == __version__


def test_a_run_whose_factors_had_a_column_of_sides_still_opens(tmp_path):
    table = tmp_path / "factors.csv"
    pd.DataFrame({"x": range(12), "set": ["train", "test"] * 6}).to_csv(table, index=False)
    # As version 1 gave it.
    spec = Data(name="factors", fingerprint="662f60d1c9319760", split="random:0.5", source=str(table))
    with pytest.warns(CompogenWarning, match="'set' is left out"):
        assert reopen_data(spec).factor_names == ("x",)


def test_it_resumes_with_the_losses_of_the_release_that_stored_it(stored):
    expected = json.loads((stored / "resumed.json").read_text())
    logs = {name: stored / "out" / "runs" / name / "log.jsonl" for name in expected}
    before = {name: log.read_text() for name, log in logs.items()}
    process = compogen("run", "study.toml", "--out", "out", "--set", "train.steps=30", cwd=stored)
    assert process.returncode == 0, process.stderr
    for name, log in logs.items():
        assert log.read_text().startswith(before[name])
        last = json.loads(log.read_text().splitlines()[-1])
        assert (last["step"], last["loss"]) == (30, pytest.approx(expected[name], rel=1e-4))


@pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")
def test_its_weights_alone_score_as_they_did(stored):
    (folder,) = (stored / "out" / "runs").glob("vae-*")
    shutil.rmtree(folder / "evaluation")
    for checkpoint in folder.glob("checkpoint-*"):
        checkpoint.unlink()
    wanted = "model == 'vae' and readout == 'linear' and metric == 'r2' and mode == 'latent'"
    then, now = (
        table.query(wanted).set_index("factor").value for table in (results(stored / "out"), score(folder))
    )
    assert len(then) == 5
    assert now.to_dict() == pytest.approx(then.to_dict(), abs=1e-4)


@pytest.mark.parametrize("command", [("run", "study.toml", "--out"), ("report",), ("status",)])
def test_a_newer_format_is_refused_by_name_and_left_untouched(stored, command):
    record = next((stored / "out" / "runs").glob("vae-*/run.json"))
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": FORMAT_VERSION + 1}))
    before = contents(stored)
    process = compogen(*command, "out", cwd=stored)
    assert (process.returncode, contents(stored)) == (2, before)
    assert f"{record.parent.name} has format version {FORMAT_VERSION + 1}" in process.stderr
