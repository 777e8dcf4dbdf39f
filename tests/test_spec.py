import hashlib

import pytest
from pydantic import ValidationError

from compogen.spec.evaluation import Evaluation
from compogen.spec.model import ARCHITECTURES, ModelSpec
from compogen.spec.training import Training
from tests.helpers import DATA, a_run


def test_the_id_is_the_hash_of_the_documented_json():
    text = (
        '{"data":"0123456789abcdef","model":{"digest":null,"name":"vae","options":{"beta":4},'
        '"widths":{"conv":[64,128,128,128],"mlp":[512,1024,1024,512]}},"seed":2,"split":"random:0.1",'
        '"train":{"batch":32}}'
    )
    run = a_run(seed=2, options={"beta": 4.0}, train={"batch": 32, "steps": 7})
    assert run.id == f"vae-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


@pytest.mark.parametrize(
    ("run", "known"),
    [
        (a_run("vae"), "vae-c8ca308bb069"),
        (a_run("tcvae", options={"beta": 0}, seed=1), "tcvae-6d926e72358d"),
        (a_run("el", architecture="base", options={"vocabulary": 128}), "el-8bd740b76984"),
        (
            a_run("el-fix", train={"optimiser": "soap", "decay_share": 0.5, "steps": 900}),
            "el-fix-6537cfa9980d",
        ),
        (a_run("chance", architecture=None, kind="control"), "chance-221d375b32de"),
    ],
)
def test_known_ids_never_move(run, known):
    assert run.id == known


def test_defaults_are_the_protocols():
    """Ids leave out what holds its default, so a changed default would pass old results off as new."""
    assert Training().recipe() == {
        "steps": 500_000,
        "batch": 64,
        "optimiser": "adam",
        "learning_rate": 1e-4,
        "weight_decay": 0,
        "pooled_rate": 1,
        "cell_rate": 1,
        "warmup_steps": 0,
        "decay_share": 0,
        "initialisation": "default",
        "clip": 0,
        "precision": "float32",
    }
    assert a_run("vae").model.options == {"beta": 1, "latents": 10}
    protocols = {"length": 10, "vocabulary": 512, "temperature": 1, "layer_norm": False}
    protocols |= {"anneal_from": 1, "anneal_steps": 0}
    assert ModelSpec(name="el").options.items() >= protocols.items()


@pytest.mark.parametrize(
    "same",
    [
        a_run(options={"beta": 1}),
        a_run(options={"beta": 1.0, "latents": 10}),
        a_run(architecture={"lstm": 7}),
        a_run(
            train={"steps": 3, "device": "cpu", "threads": 4, "checkpoint_seconds": 1, "tensorboard": True}
        ),
        a_run(evaluate={"labels": [10], "max_items": 5, "steps": [4]}),
        a_run(data=DATA.model_copy(update={"name": "mine", "source": "/elsewhere", "categorical": ("x",)})),
    ],
)
def test_what_does_not_decide_the_weights_stays_out_of_the_id(same):
    assert same.id == a_run().id


def test_all_that_decides_the_weights_is_in_the_id():
    recipe = {"batch": 32, "optimiser": "soap", "learning_rate": 1e-3, "warmup_steps": 5, "decay_share": 0.5}
    recipe |= {"initialisation": "he", "clip": 1, "precision": "bf16"}
    recipe |= {"weight_decay": 0.1, "pooled_rate": 2, "cell_rate": 0.1}
    assert recipe.keys() == Training().recipe().keys() - {"steps"}
    runs = [a_run(), a_run("tcvae"), a_run(seed=1), a_run(options={"beta": 2}), a_run(architecture="base")]
    runs += [a_run(train={key: value}) for key, value in recipe.items()]
    runs += [a_run(train={"decay_share": 0.5, "steps": 10})]
    runs += [
        a_run(data=DATA.model_copy(update={key: key})) for key in ("fingerprint", "split", "split_digest")
    ]
    assert len({run.id for run in runs}) == len(runs)


def test_an_edited_code_file_is_another_run():
    first, second = (
        a_run().replace(model=ModelSpec(name="FSQ", architecture="base", digest=d)) for d in "ab"
    )
    assert first.id != second.id


def test_a_name_cannot_lead_out_of_the_folder():
    assert a_run("../../a b/c", architecture=None, kind="outside").id.startswith("a-b-c-")


def test_only_seeds_of_one_setting_share_a_group():
    assert a_run(seed=0).group == a_run(seed=1).group
    others = [
        a_run(),
        a_run(train={"steps": 9}),
        a_run(evaluate={"max_items": 9}),
        a_run(options={"beta": 0}),
    ]
    assert len({run.group for run in others}) == len(others)


def test_runs_that_differ_in_beta_share_their_untrained_model():
    assert a_run(options={"beta": 4}).model.untrained() == a_run().model.untrained()
    assert a_run(options={"latents": 4}).model.untrained() != a_run().model.untrained()


def test_annealing_takes_both_its_settings_and_leaves_the_untrained_model_alone():
    annealed = a_run("el", options={"anneal_from": 10, "anneal_steps": 100})
    assert annealed.id != a_run("el").id
    assert annealed.model.untrained() == a_run("el").model.untrained()
    for half in ({"anneal_from": 10}, {"anneal_steps": 100}):
        with pytest.raises(ValidationError, match="needs both"):
            a_run("el", options=half)


def test_trees_may_have_label_counts_of_their_own():
    fits = Evaluation(readouts=["linear", "gbt"], labels=[500, 100, 100], tree_labels=[500]).fits()
    assert [fit.name for fit in fits] == ["linear-100", "linear-500", "gbt-500"]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_named_architecture_keeps_its_name(name):
    assert a_run(architecture=ARCHITECTURES[name].model_dump()).settings()["models.architecture"] == name


@pytest.mark.parametrize("steps", [True, "10", 1.5, 0, float("nan")])
def test_a_count_is_a_whole_number(steps):
    with pytest.raises(ValidationError):
        Training(steps=steps)
