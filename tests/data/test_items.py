import numpy as np
import pandas as pd
import pytest
from PIL import Image

from compogen import InputError, load_dataset, make_split
from compogen.data import describe_split
from tests.data.helpers import noise

FACTORS = {"x": [0, 1, 2]}


class OnDemand:
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return {"clip": np.arange([1, 2, 3][index]), "rate": 8000}


@pytest.mark.parametrize(
    "items",
    [
        ["a dog", "a cat", "a dog sees"],
        np.array(["a", "b", "c"]),
        pd.Series(["a", "b", "c"], index=[7, 0, 3]),
        [np.zeros(n, np.int16) for n in (1, 2, 3)],
        [np.zeros((2, n)) for n in (5, 6, 7)],
        [(np.zeros(n), 8000) for n in (1, 2, 3)],
        [[0.5, 1], [1, 0.5], [1, 1]],
        OnDemand(),
    ],
    ids=["text", "array of text", "column", "clips", "stereo", "pairs", "vectors", "on demand"],
)
def test_any_sequence_comes_back_as_a_list(items):
    data = load_dataset(items, factors=FACTORS)
    assert (data.has_items, data.has_images, len(set(data.hashes))) == (True, False, 3)
    assert repr(data.items([2, 0])) == repr([list(items)[2], next(iter(items))])


def test_images_stay_images_unless_they_are_given_as_items():
    for images in (noise(3), list(noise(3, (8, 6)) / 255), list(map(Image.fromarray, noise(3)))):
        assert load_dataset(images, factors=FACTORS).has_images
    assert np.array_equal(load_dataset(noise(3), factors=FACTORS).items([1])[0], noise(3)[1])
    spectra = load_dataset(items=noise(3) - 100.0, factors=FACTORS)
    assert np.array_equal(spectra.items([1])[0], noise(3)[1] - 100.0)


def test_the_fingerprint_is_of_the_content():
    def fingerprint(items):
        return load_dataset(items=items, factors=FACTORS).fingerprint

    assert fingerprint(["a", "b", "c"]) == fingerprint(np.array(["a", "b", "c"])) == "d21756945db60d13"
    assert fingerprint(np.eye(3)) == fingerprint(list(np.eye(3, dtype=">f8")))
    others = [
        ["a", "c", "b"],
        [["a"], "b", "c"],
        [("ab", ""), "b", "c"],
        [("a", "b"), "b", "c"],
        np.eye(3)[:, None],
    ]
    assert len({fingerprint(items) for items in [["a", "b", "c"], np.eye(3), *others]}) == 7


def test_copies_in_train_are_counted_and_roles_keep_the_items():
    data = load_dataset(load_dataset(["a", "b", "a"], factors=FACTORS), categorical="x")
    assert describe_split(data, make_split(data, "holdout:x=2"))["n_test_with_copy_in_train"] == 1


def test_a_column_is_joined_to_its_factors_by_the_index():
    frame = pd.DataFrame({"text": ["zero", "one", "two"], "x": [0, 1, 2]})
    assert load_dataset(frame["text"], factors=frame[["x"]][::-1]).items([0]) == ["two"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"data": ["a", "b"]}, "2 items, but 3 rows"),
        ({"data": np.eye(3)}, "as `items`"),
        ({"data": [object()] * 3}, "item 0 holds something of type object"),
        ({"items": "abc"}, "should be a sequence"),
        ({"items": iter("abc")}, "should be a sequence"),
        ({"data": noise(3), "items": [1, 2, 3]}, "takes the place"),
    ],
)
def test_bad_items_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(**given, factors=FACTORS)
