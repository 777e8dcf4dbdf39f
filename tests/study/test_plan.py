from collections import Counter

import pytest

from compogen.errors import CompogenWarning, InputError
from compogen.spec.model import ARCHITECTURES
from compogen.spec.training import Training
from compogen.store.tensors import Tensors
from compogen.study.folders import prepare_folders
from compogen.study.grid import load_study
from compogen.study.plan import plan_study

STAND_IN = 'data.substitute={mpi3d-real="colour-sprites"}'


def plan(name, *overrides, only=()):
    return plan_study(load_study(name, overrides=overrides, only=only))


def trained(planned):
    return [member.run for member in planned.entries if member.run.kind == "trained"]


@pytest.fixture(scope="module")
def paper():
    return trained(plan("paper", STAND_IN))


def test_the_papers_grid_trains_each_run_once(paper):
    vaes, bandwidths = 2 * 6, 3 * 3
    half_share, fixed_lengths = 3, 2
    assert Counter(run.data.name for run in paper) == {
        "dsprites": 3 * (vaes + bandwidths),
        "colour-sprites": 3 * (vaes + bandwidths + half_share + fixed_lengths),
    }
    assert len({run.id for run in paper}) == 141


def test_the_papers_recipe_is_exact(paper):
    for run in paper:
        assert run.train == Training(steps=500_000 if run.data.name == "dsprites" else 1_000_000)
        assert run.model.architecture == ARCHITECTURES["table1"]
        assert run.evaluate.max_items is run.evaluate.metric_samples is None
        assert len(run.evaluate.fits()) == 6


@pytest.mark.parametrize(
    ("only", "per_seed"),
    [
        (["table3"], {}),
        (["table4"], {"vae": 1, "el": 1}),
        (["figure7"], {"el": 9}),
        (["figure8"], {"el": 1, "el-fix": 1, "el-fix-det": 1}),
        (["figure6"], {"vae": 2, "tcvae": 2, "el": 2}),
        (["figure3", "dsprites"], {"vae": 6, "tcvae": 6}),
        (["table4,figure8", "el"], {"el": 2}),
    ],
)
def test_only_picks_the_runs_of_an_item(only, per_seed):
    runs = trained(plan("paper", STAND_IN, "seeds=[0]", only=only))
    assert Counter(run.model.name for run in runs) == per_seed


def test_only_names_the_nearest_item():
    with pytest.raises(InputError, match="did you mean 'table4'"):
        load_study("paper", only=["tabel4"])


def test_every_study_has_its_controls_on_the_same_split():
    planned = plan("smoke").entries
    controls = {member.run.model.name for member in planned if member.run.kind == "control"}
    assert controls == {"chance", "pixels", "oracle", "el-untrained", "vae-untrained", "tcvae-untrained"}
    assert len({id(member.split) for member in planned}) == 1


def test_entries_that_share_a_run_get_all_that_they_ask_for(tmp_path):
    file = tmp_path / "study.toml"
    entry = '[[models]]\nname = "vae"\ntrain.steps = {}\nevaluate.labels = [{}]\n'
    file.write_text("seeds = [0]\n" + entry.format(10, 100) + entry.format(30, 200))
    (run,) = trained(plan(str(file)))
    assert (run.evaluated_steps, run.evaluate.labels) == ((10, 30), (100, 200))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["evaluate.labels=[19000]"], "19,000 labels"),
        (["data.split=random:0.001", "train.batch=500"], "train.batch is 500"),
        (['evaluate.subsets=["validation"]'], "no validation items"),
        (["data.name=dsprite"], "did you mean 'dsprites'"),
    ],
)
def test_what_cannot_be_carried_out_is_refused_before_any_work(overrides, message):
    with pytest.raises(InputError, match=message):
        plan("smoke", *overrides)


def test_a_run_that_ends_before_its_annealing_is_warned_of():
    with pytest.warns(CompogenWarning, match="anneal_steps is 2700, past train.steps = 1000"):
        plan("quick", "train.steps=1000")


def test_a_step_that_was_not_kept_is_refused_and_nothing_changes(tmp_path):
    folder = prepare_folders(plan("smoke", only=["vae"]).entries, tmp_path)[0]
    folder.write_weights(folder.run.last_step, Tensors({}))
    before = (folder.path / "run.json").read_bytes()
    with pytest.raises(InputError, match="did not keep the weights of step 20"):
        prepare_folders(plan("smoke", "evaluate.steps=[20]", only=["vae"]).entries, tmp_path)
    assert (folder.path / "run.json").read_bytes() == before


@pytest.mark.parametrize(
    ("data", "given", "expected"),
    [
        ("dsprites", {}, 0.01 * 64 * 64),
        ("two-shapes", {}, 0.01 * 64 * 64 * 3),
        ("two-shapes", {"commitment": 5}, 5),
    ],
)
def test_qlaes_commitment_has_the_papers_weight_for_each_channel(data, given, expected):
    study = {"seeds": [0], "controls": [], "data.name": data, "models": [{"name": "qlae"} | given]}
    (entry,) = plan_study(load_study(study)).entries
    assert entry.run.model.options["commitment"] == pytest.approx(expected)
