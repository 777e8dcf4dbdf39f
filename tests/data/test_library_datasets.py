"""Data as other libraries hold it."""

import numpy as np
import pytest
import torch
from PIL import Image

from compogen import InputError, load_dataset

IMAGES = np.random.default_rng(0).integers(0, 255, (6, 8, 8, 3), np.uint8)
SHAPES = ["sphere", "cube", "cone"]


@pytest.fixture
def hub_dataset(tmp_path):
    datasets = pytest.importorskip("datasets")
    Image.fromarray(IMAGES[0]).save(tmp_path / "first.png")
    columns = {
        "image": [str(tmp_path / "first.png"), *map(Image.fromarray, IMAGES[1:])],
        "shape": [0, 1, 2] * 2,
    }
    kinds = {"image": datasets.Image(), "shape": datasets.ClassLabel(names=SHAPES)}
    kinds |= {"size": datasets.Value("float32"), "note": datasets.Value("string")}
    columns["image"] = list(map(kinds["image"].encode_example, columns["image"]))
    return datasets.Dataset.from_dict(
        columns | {"size": [1, 1, 1, 2, 2, 2], "note": list("aabbcc")}, datasets.Features(kinds)
    )


def classes(data, column=0):
    return [data.factor_info[column].levels[index] for index in data.factors[:, column]]


def test_a_hugging_face_data_set_has_its_columns_by_name_and_its_labels_as_classes(hub_dataset):
    data = load_dataset(hub_dataset.select([5, 0, 1]).with_format("torch"), factors=["shape", "size"])
    assert [(factor.name, factor.categorical) for factor in data.factor_info] == [
        ("shape", True),
        ("size", False),
    ]
    assert classes(data) == ["cone", "sphere", "cube"]
    np.testing.assert_array_equal(data.images([0, 1, 2]), IMAGES[[5, 0, 1]])
    with pytest.raises(InputError, match="did you mean 'shape'"):
        load_dataset(hub_dataset, factors=["shap"])


def test_its_parquet_file_is_the_same_data(hub_dataset, tmp_path):
    embedded = hub_dataset.select(range(1, 6))
    embedded.to_parquet(tmp_path / "train.parquet")
    assert (
        len(
            {
                load_dataset(data, factors=["shape"]).fingerprint
                for data in (embedded, tmp_path / "train.parquet")
            }
        )
        == 1
    )


@pytest.mark.parametrize(
    "as_image", [Image.fromarray, lambda image: torch.tensor(image).permute(2, 0, 1) / 255]
)
def test_a_torch_data_set_of_pairs(as_image):
    class Pairs(torch.utils.data.Dataset):
        classes = SHAPES

        def __init__(self, label):
            self.label = label

        def __len__(self):
            return len(IMAGES)

        def __getitem__(self, index):
            return as_image(IMAGES[index]), self.label(index)

    data = load_dataset(Pairs(lambda index: index % 3))
    assert classes(data) == SHAPES * 2
    np.testing.assert_array_equal(data.images(range(6)), IMAGES)
    assert load_dataset(
        Pairs(lambda index: {"shape": SHAPES[index % 3], "x": torch.tensor(index // 3)})
    ).sizes == (3, 2)
    assert load_dataset(Pairs(lambda index: torch.tensor([index % 3, index // 3]))).sizes == (3, 2)
