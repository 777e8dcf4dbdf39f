"""Objects, and slots that are matched to them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import adjusted_rand_score, jaccard_score

import compogen
from compogen import InputError
from compogen.evaluate.masks import fg_ari, mbo
from tests.score.helpers import rows, value

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")

SHAPES, COLOURS = np.array(["cube", "ball", "cone"]), np.array(["red", "green", "blue", "grey"])
N_ITEMS = 500
QUESTION = {"split": "random:0.6", "labels": 200, "slots": True}


def objects_table(n_items=N_ITEMS):
    random = np.random.default_rng(0)
    items = np.repeat(np.arange(n_items), random.integers(1, 5, n_items))
    columns = {"shape": random.choice(SHAPES, len(items)), "colour": random.choice(COLOURS, len(items))}
    return pd.DataFrame({"item": items, **columns, "x": random.random(len(items)).round(3)})


def scenes(objects, **more):
    images = np.random.default_rng(1).integers(0, 255, (objects.item.max() + 1, 8, 8, 3), np.uint8)
    return compogen.load_dataset(images, objects=objects, **more)


def perfect(objects, n_slots=6, *, stretched=True):
    """Each object in a slot of its own, in random order, among empty slots, and all mixed alike."""
    random = np.random.default_rng(2)
    codes = pd.get_dummies(objects.drop(columns="item")).to_numpy(float)
    slots = np.zeros((objects.item.max() + 1, n_slots, codes.shape[1]))
    slots[objects.item, objects.groupby("item").cumcount()] = codes
    shuffled = np.stack([random.permutation(own) for own in slots])
    mixture = random.normal(size=(codes.shape[1], codes.shape[1] + 4))
    return shuffled @ (mixture if stretched else np.linalg.qr(mixture.T)[0].T)


def test_perfect_slots_in_any_order_are_read():
    table = compogen.score(perfect(objects := objects_table()), scenes(objects), **QUESTION)
    assert min(value(table, "slots", "accuracy", factor=name) for name in ("shape", "colour")) >= 0.99
    assert value(table, "slots", "r2", factor="x") >= 0.99
    assert value(table, "slots", "swapped") == 0


@pytest.mark.parametrize("n_slots", [4, 32])
def test_noise_scores_at_chance_however_many_slots_there_are(n_slots):
    noise = np.random.default_rng(3).normal(size=(N_ITEMS, n_slots, 16))
    table = compogen.score(noise, scenes(objects_table()), **QUESTION)
    for name, classes in {"shape": SHAPES, "colour": COLOURS}.items():
        assert value(table, "slots", "accuracy", factor=name) == pytest.approx(1 / len(classes), abs=0.07)
    assert value(table, "slots", "r2", factor="x") < 0.05


@pytest.mark.parametrize(
    "split", ["holdout:shape=cube,colour=red", "rotate:shape+colour,diagonals=3,validation=0"]
)
def test_a_held_out_pair_is_in_no_train_image(split):
    data = scenes(objects := objects_table())
    sides, pairs = compogen.make_split(data, split), objects["shape"] + objects.colour
    in_train = set(pairs[objects.item.isin(sides.train)])
    assert len(in_train) == (11 if "holdout" in split else 9)
    assert (~pairs.isin(in_train)).groupby(objects.item).any()[sides.test].all()
    table = compogen.score(perfect(objects), data, **QUESTION | {"split": split, "labels": 100})
    assert value(table, "slots", "exact_match") >= 0.99


def test_the_split_of_cogent_can_be_stated():
    data = scenes(objects := objects_table())
    split = compogen.make_split(data, "holdout:shape+colour=cube+red|cube+green|cone+blue|cone+grey")
    train = objects[objects.item.isin(split.train)].groupby("shape").colour.agg(set).to_dict()
    assert train == {"ball": set(COLOURS), "cone": {"red", "green"}, "cube": {"blue", "grey"}}


def test_slots_answer_a_task_of_binding_through_their_objects():
    data, split = compogen.load_dataset("practice-binding"), "rotate:cube_colour+sphere_colour,items=10+2+12"
    slots, question = perfect(data.objects, 3), {"split": split, "labels": 200, "slots": True}
    assert value(compogen.score(slots, data, **question), "slots", "score") >= 0.99
    assert (
        value(
            compogen.score(slots[::-1].mean(1, keepdims=True).repeat(3, 1), data, **question),
            "slots",
            "score",
        )
        < 0.02
    )


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("practice-shape-place", "rotate:shape+place,items=8+2+14"),
        ("practice-left-of", "rotate:left_shape+right_shape,items=10+2+12"),
    ],
)
def test_perfect_slots_answer_a_task_whose_objects_have_no_role_or_only_a_place(name, split):
    data = compogen.load_dataset(name)
    # Stretched codes cost the probe a few held-out items here, whether or not they are in slots.
    slots = perfect(data.objects, 4, stretched=False)
    table = compogen.score(slots, data, split=split, labels=432, slots=True)
    assert value(table, "slots", "score") >= 0.99


def test_the_scores_of_masks_are_scikit_learns():
    random = np.random.default_rng(0)
    for n_objects, n_slots in random.integers(1, 6, (20, 2)):
        truth = random.integers(0, n_objects + 1, 200)
        predicted = np.where(random.random(200) < 0.5, truth % n_slots, random.integers(0, n_slots, 200))
        assert fg_ari(truth, predicted) == pytest.approx(
            adjusted_rand_score(truth[truth > 0], predicted[truth > 0])
        )
        overlaps = [
            [jaccard_score(truth == n + 1, predicted == k) for k in range(n_slots)] for n in range(n_objects)
        ]
        assert mbo(truth, predicted) == pytest.approx(np.max(overlaps, axis=1).mean())


def test_an_encoders_masks_are_scored_and_drawn_and_its_noise_repeats(tmp_path):
    def by_colour(images):
        """A slot for each of the two brightest colours, and one for the ground."""
        codes = (255 * images * torch.tensor([1, 256, 65536])[:, None, None]).sum(dim=1)
        masks = torch.stack([codes == 0, codes == codes.amax((1, 2), keepdim=True)], dim=1)
        masks = torch.cat([masks, ~masks.any(dim=1, keepdim=True)], dim=1).float()
        vectors = masks.flatten(2) @ images.flatten(2).mT / 144
        return compogen.Slots(vectors + 0.01 * torch.randn_like(vectors), masks=masks)

    question = {"split": "holdout:square_colour=red,cross_colour=green", "labels": 60, "max_items": 40}
    table = compogen.score(by_colour, "two-shapes", out=tmp_path, **question)
    assert [value(table, "by_colour", metric) for metric in ("fg_ari", "mbo")] == [1, 1]
    assert 'id="slots-' in (tmp_path / "report.html").read_text()
    again = compogen.score(by_colour, "two-shapes", **question)
    np.testing.assert_array_equal(rows(again, model="by_colour").value, rows(table, model="by_colour").value)


def test_a_folder_in_clevrs_layout_is_scored(command):
    objects = objects_table(120)
    Path("clevr/images/val").mkdir(parents=True)
    Path("clevr/scenes").mkdir()
    described = []
    for item, own in objects.groupby("item"):
        Image.new("RGB", (12, 8), (item, 0, 0)).save(f"clevr/images/val/CLEVR_val_{item:06}.png")
        listed = [
            {"shape": o.shape, "color": o.colour, "rotation": 1.5 * item, "pixel_coords": [o.x, 4, 9.1]}
            for o in own.itertuples()
        ]
        described.append({"image_filename": f"CLEVR_val_{item:06}.png", "split": "val", "objects": listed})
    Path("clevr/scenes/CLEVR_val_scenes.json").write_text(json.dumps({"info": {}, "scenes": described}))
    np.save("slots.npy", perfect(objects))
    for data in ("clevr", "clevr/scenes/CLEVR_val_scenes.json"):
        ended = command(
            "score",
            "slots.npy",
            "--slots",
            "--data",
            data,
            "--split",
            "random:0.7",
            "--labels",
            80,
            "--out",
            "out",
        )
        assert ended.returncode == 0, ended.stderr
        assert value(pd.read_csv("out/results.csv"), "slots", "accuracy", factor="color") >= 0.99


def test_clevrs_coordinates_are_numbers_even_in_quotes(tmp_path):
    def read(spell):
        listed = [{"objects": [{"shape": "cube", "pixel_coords": spell([x, 4.5, 9])}]} for x in (9, 10)]
        (tmp_path / "scenes.json").write_text(json.dumps({"scenes": listed}))
        return compogen.load_dataset(tmp_path / "scenes.json")

    quoted = read(lambda place: list(map(str, place)))
    assert (quoted.fingerprint, quoted.objects.x.tolist()) == (read(list).fingerprint, [9, 10])
    with pytest.raises(InputError, match="coordinates should be a list of numbers"):
        read(str)


def test_a_method_is_trained_on_objects_that_are_in_memory(tmp_path):
    objects = objects_table(80)
    data = scenes(objects, masks=np.broadcast_to(np.eye(8, dtype=int), (80, 8, 8)))
    study = {"seeds": [0], "controls": [], "train": {"steps": 2, "batch": 4}, "data": {"split": "random:0.5"}}
    study |= {
        "evaluate": {"labels": [30], "metrics": []},
        "models": [{"name": "slot-attention", "slots": 5, "width": 8}],
    }
    table = compogen.run(study, data=data, out=tmp_path)
    assert set(table.data_id) == {f"id-{data.fingerprint}"}
    assert {"fg_ari", "mbo", "swapped", "accuracy"} <= set(rows(table, mode="slots", status="ok").metric)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (
            lambda objects: compogen.load_dataset(np.zeros((3, 8, 8), np.uint8), objects=objects),
            "there is no item 3",
        ),
        (
            lambda objects: compogen.score(perfect(objects)[:, :2], scenes(objects), **QUESTION),
            "only 2 slots",
        ),
        (lambda objects: scenes(objects, masks=np.zeros((N_ITEMS, 4, 4), int)), "should be 500×8×8"),
        (
            lambda objects: compogen.score(
                np.ones((N_ITEMS, 4)), scenes(objects), split="random:0.5", labels=50
            ),
            "gives no slots",
        ),
        (
            lambda _: compogen.load_dataset({"shape_1": ["a", "b"], "shape_2": ["a", None]}),
            "a row for each object",
        ),
    ],
)
def test_bad_input_names_its_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt(objects_table())
