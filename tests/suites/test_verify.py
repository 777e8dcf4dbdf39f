"""`verify`: a true result agrees, a forged one does not, and nothing that a result names is run."""

from pathlib import Path

import numpy as np
import pytest

import compogen
from compogen import InputError
from compogen.encoder_options import EncoderOptions
from compogen.store.finding import find_runs
from compogen.store.results import results_table
from compogen.suites import rerun
from compogen.suites.command import command_text, read_command
from compogen.suites.result import read_result
from compogen.suites.standings import shipped_paths
from compogen.suites.suite import built_in_suites, load_suite
from tests.helpers import compogen as command
from tests.suites.helpers import edit, made_up, write_suite

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(tmp_path)


def test_a_shipped_result_is_what_this_code_gives():
    shipped = next(path for path in shipped_paths(load_suite("compogen-2")) if path.stem == "pixels")
    table = compogen.verify(shipped, tasks="shape-colour")
    assert table[["measure", "agrees"]].values.tolist() == [["score", True], ["seen", True]]
    assert not Path("runs").exists()


def test_the_command_tells_a_true_result_from_one_whose_edits_add_up(suite):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(108, 3)))
    compogen.benchmark("noise.npy", suite="bars.toml", out="out")
    assert compogen.verify("out", suite=suite, source="noise.npy").apart.tolist() == [0, 0]

    def improve(result):
        for seed in result["tasks"]["far"]["seeds"]:
            seed |= {"score": 0.9, "factors": dict.fromkeys(seed["factors"], 0.9)}

    edit(Path("out/result.json"), improve)
    process = command("verify", "out/result.json", "--suite", "bars.toml", "--source", "noise.npy")
    assert (process.returncode, process.stdout.splitlines()[-1]) == (1, "It does not agree on far.")
    with pytest.raises(InputError, match="holds the result itself"):
        compogen.verify("out", suite=suite, source="noise.npy", out="out")


def test_settings_are_chosen_on_validation_items_and_trained_again_and_a_false_cost_is_named(suite):
    factors = np.indices((6, 6, 3)).reshape(3, -1).T
    images = np.zeros((len(factors), 64, 64), np.uint8)
    for image, (row, column, shade) in zip(images, factors, strict=True):
        image[8 * row : 8 * row + 8, :16] = image[8 * column : 8 * column + 8, 32:48] = 255 - shade
    np.savez("marks.npz", images=images, factors=factors)
    data = compogen.load_dataset("marks.npz")
    split = f"rotate:{'+'.join(data.factor_names[:2])},diagonals=4"
    suite.write_text(
        f'[[tasks]]\nname = "near"\nseeds = [0]\nlabels = 24\nfingerprint = "{data.fingerprint}"\n'
        f'data = {{ name = "marks.npz", split = "{split}", categorical = "all" }}'
    )
    settings = {"train.steps": 3, "train.batch": 4, "models.width": np.array([1, 64]), "local.workers": 1}
    compogen.benchmark("mine.py:Mine", suite=suite, set=settings, out="out")
    stated = read_result(Path("out/result.json"))
    narrow, wide = stated.tried
    assert (narrow.score < wide.score, stated.settings) == (True, wide.settings)
    assert set(results_table(find_runs([Path("out/search")])).subset.dropna()) == {"validation"}
    (tested,) = find_runs([Path("out")])
    (trial,) = find_runs([Path("out/search/runs", tested.run.id)])
    assert tested.weights_path(3).stat().st_mtime_ns == trial.weights_path(3).stat().st_mtime_ns, (
        "trained twice"
    )

    edit(Path("out/result.json"), lambda result: result.update(parameters=7))
    table = compogen.verify("out", suite=suite, source="mine.py:Mine")
    assert table[["apart", "agrees"]].values.tolist() == [[0, False]] * 2
    assert set(table.note) == {f"it states 7 parameters, and its command gives {64 * 257 + 256 * 65:,}"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("compogen benchmark trap.py:encoder", "never opened"),
        ("compogen benchmark trap.py:Mine-untrained", "never opened"),
        ("compogen benchmark baselines:trap.py:Mine", "never opened"),
        ("compogen benchmark study.toml:recipe", "never opened"),
        ("compogen benchmark runs/mine --code trap.py", "never opened"),
        ("compogen benchmark scenes:vae --set models.name=trap.py:Mine", "sets 'models.name'"),
        ("compogen benchmark scenes:vae --set 'models={name=\"trap.py:Mine\"}'", "sets 'models.name'"),
        ("compogen benchmark scenes:vae --set 'models=[{name=\"trap.py:Mine\"}]'", "sets 'models'"),
        (
            "compogen benchmark scenes:vae --set 'models. \"name\"=trap.py:Mine'",
            "is never taken from a result",
        ),
        ("compogen.benchmark('scenes:vae', set={'models.recipe': 'study.toml:a'})", "sets 'models.recipe'"),
        ("compogen.benchmark(model)", "of a Python object"),
        ("compogen.benchmark(open('sprung', 'w'))", "not one that `benchmark` writes"),
        ("compogen.benchmark('scenes:vae', name=open('sprung', 'w'))", "not one that `benchmark` writes"),
        ("compogen benchmark scenes:vae; touch sprung", "not one that `benchmark` writes"),
        ("compogen benchmark scenes:vae --input-size huge", "cannot be used"),
        ("touch sprung", "not one that `benchmark` writes"),
    ],
)
def test_nothing_that_only_a_result_names_is_run(tmp_path, text, cause):
    Path("trap.py").write_text("open('sprung', 'w')")
    with pytest.raises(InputError, match=cause):
        compogen.verify(made_up(tmp_path, "mine", [0.5] * 3, command=text))
    assert not Path("sprung").exists()


def test_how_a_result_was_launched_is_dropped_and_a_settings_second_line_is_checked_too():
    overrides = ['slurm.setup=["touch sprung"]', "train.device=cuda", "train.steps=5"]
    assert rerun.safe_overrides(read_command(command_text("vae", {}, overrides))) == {"train.steps": 5}
    overrides[-1] += '\nmodels.name="trap.py:Mine"'
    with pytest.raises(InputError, match=r"sets 'models\.name'"):
        rerun.safe_overrides(read_command(command_text("vae", {}, overrides)))


@pytest.mark.parametrize("overrides", [(), {"local.workers": 1}], ids=["command", "call"])
def test_a_commands_options_come_back_and_a_hubs_model_is_pinned(tmp_path, overrides):
    options = EncoderOptions(tokens=True, end_token=None, layers=("a b", "3"), input_size=96)
    text = command_text("hf:some/model@main", options.given() | {"name": "it's --mine"}, overrides)
    result = read_result(made_up(tmp_path, "mine", [0.5] * 3, settings={"models.revision": "abc123"}))
    assert rerun.encoder_options(read_command(text), None) == options
    assert rerun.safe_source(read_command(text), result) == "hf:some/model@abc123"


@pytest.mark.parametrize("name", built_in_suites())
def test_each_result_that_ships_can_be_run_again_from_its_command_alone(name):
    for result in map(read_result, shipped_paths(load_suite(name))):
        stated = read_command(result.command)
        assert rerun.safe_source(stated, result).startswith(stated.source.partition("@")[0])
        assert rerun.safe_overrides(stated).items() <= stated.overrides.items()
