import numpy as np
import pandas as pd
import pytest

from compogen import CompogenWarning, InputError
from compogen.data import dataset_from_arrays, describe_data, load_dataset, make_split, reopen_data
from tests.data.helpers import everything, noise, toy_table


def test_text_is_classified_and_numbers_are_regressed_as_themselves():
    table = toy_table()
    data = dataset_from_arrays(table)
    assert [factor.categorical for factor in data.factor_info] == [True, False, False]
    assert data.factor_info[0].levels == ("NA", "None", "café")
    assert np.array_equal(data.targets(range(24))[:, 1:], table[["count", "angle"]])
    classified = dataset_from_arrays(table, categorical="Count")
    assert set(classified.targets(range(24))[:, 1]) == {0, 1, 2, 3}
    assert classified.fingerprint == data.fingerprint
    assert all(factor.categorical for factor in dataset_from_arrays(table, categorical="all").factor_info)


def test_every_way_to_hold_factors_gives_one_data_set():
    table = toy_table().assign(angle=[0.1, -0.0] * 12)
    forms = [
        table,
        table.to_dict("list"),
        {name: column.set_axis(np.roll(range(24), len(name))) for name, column in table.items()},
        table.to_records(index=False),
        table.to_numpy().tolist(),
        table.astype({"kind": "category", "count": "Int64", "angle": "float32"}),
        table.astype({"count": "category"}).astype({"angle": object}),
        table.assign(count=table["count"] * 1.0, angle=[0.1, 0] * 12),
        {
            "kind": np.char.encode(table["kind"].to_numpy(str)),
            "count": table["count"].to_numpy(">i4"),
            "a": table["angle"],
        },
    ]
    assert len({dataset_from_arrays(form, names=list(table)).fingerprint for form in forms}) == 1


def test_an_ordered_category_keeps_its_order():
    sizes = pd.Categorical(["small", "large", "small"], ["small", "medium", "large"], ordered=True)
    data = dataset_from_arrays({"size": sizes, "lit": [True, False, True]})
    assert [factor.levels for factor in data.factor_info] == [("small", "large"), ("False", "True")]


def test_combinations_are_told_apart_past_64_bits():
    rows = np.random.default_rng(0).integers(50, size=(200, 30))
    combinations = dataset_from_arrays(np.vstack([rows, rows])).combinations
    assert np.array_equal(combinations[:200], combinations[200:])
    assert len(set(combinations)) == 200


@pytest.mark.parametrize(
    "column",
    [
        {"index": [0, *range(23)]},
        {"sample_id": range(24)},
        {"split": ["train", "test"] * 12, "order": range(24)},
    ],
)
def test_columns_that_are_no_factors_are_left_out_aloud(column):
    with pytest.warns(CompogenWarning, match=f"{next(iter(column))}' is left out"):
        assert dataset_from_arrays(toy_table().assign(**column)).factor_names == ("kind", "count", "angle")


def test_words_that_look_the_same_are_one_class():
    assert dataset_from_arrays({"x": ["café noir", "cafe\u0301\u00a0noir ", "tea"]}).sizes == (2,)


def test_an_id_that_repeats_is_a_factor():
    assert dataset_from_arrays({"object_id": [0, 1, 2] * 8, "row": [0, 1] * 12}).sizes == (3, 2)


def test_na_among_numbers_is_a_class_only_when_asked():
    factors = {"x": ["1", "2", "NA", "1"]}
    with pytest.raises(InputError, match="row 2, column 'x': 'NA' stands among numbers"):
        dataset_from_arrays(factors)
    assert dataset_from_arrays(factors, categorical="x").roles.categorical == ("x",)


def test_rare_text_among_numbers_is_refused_and_common_text_is_a_caveat():
    with pytest.raises(InputError, match="row 24, column 'x': '3 px' stands among numbers"):
        dataset_from_arrays({"x": [*"1234" * 6, "3 px"]})
    with pytest.warns(CompogenWarning):
        (caveat,) = dataset_from_arrays({"x": ["1", "2", "3", "many"] * 6}).caveats
    assert "'many' is no number" in caveat.text


@pytest.mark.parametrize(
    ("word", "twin"),
    [
        ("box", "Box"),
        ("a", "A"),
        ("lightblue", "light blue"),
        ("box", "box\u200b"),
        ("fig", "\ufb01g"),
        ("Maß", "MASS"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"categorical": "all"}, {"group": "kind"}])
def test_classes_that_differ_only_in_spelling_are_refused(word, twin, options):
    with pytest.raises(InputError, match=r"differ only in spelling.*categorical='kind'") as refusal:
        dataset_from_arrays({"kind": [word, "cone", twin, word], "x": [0, 0, 1, 1]}, **options)
    assert repr(word) in str(refusal.value)
    assert repr(twin) in str(refusal.value)


@pytest.mark.parametrize(
    ("column", "options"), [([*"AaBb"] * 15, {"categorical": "c"}), (range(1, 61), {"regressed": "c"})]
)
def test_an_unclear_column_is_read_once_it_is_named_and_its_runs_open_again(tmp_path, column, options):
    pd.DataFrame({"c": column, "x": [0, 1, 2] * 20}).to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=f"{next(iter(options))}='c'"):
        load_dataset(path)
    data = load_dataset(path, **options)
    assert (data.sizes, data.caveats) == ((len(set(column)), 3), ())
    stored = describe_data(data, make_split(data, "holdout:x=1", 0), str(path))
    assert stored.identity() is None  # So the run ids of earlier versions still hold.
    assert reopen_data(stored).factor_info == data.factor_info


def test_only_a_column_that_may_be_a_factor_is_left_out_with_a_caveat():
    columns = {"id": range(24), "split": ["train", "test"] * 12, "fold": [0, 1, 2] * 8}
    columns |= {"box": [[row, 0] for row in range(24)], "sound": [bytes([0, row, 255]) for row in range(24)]}
    with pytest.warns(CompogenWarning):
        data = dataset_from_arrays(toy_table().assign(**columns))
    assert data.fingerprint == dataset_from_arrays(toy_table()).fingerprint
    assert [caveat.text.split("'")[1] for caveat in data.caveats] == ["box", "sound", "fold"]


@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        ({"x": [1, np.nan]}, "row 1, column 'x': the cell is empty"),
        ({"x": ["a", " "]}, "row 1, column 'x': the cell is empty"),
        ({"x": [np.inf, 1]}, "row 0, column 'x': inf"),
        ({"x": [1, 2], "y": [1]}, r"differ in length \(x 2, y 1\)"),
        ({"x": [[1], [2]]}, "one number or one word"),
        ({"x": [b"\0\xff", b"\0\xfe"]}, "column 'x' should hold one number or one word"),
        ({"Mean": [1, 2]}, "rename the column 'mean'"),
        ({"x": [1], " x": [2]}, "2 columns are named 'x'"),
        ({}, "no factors"),
        ([[1, 2], [3]], "one number or one word"),
        (np.zeros((2, 3, 3)), "a row per item"),
        (np.zeros((2, 300)), "256 factors"),
        ({"x": [f"w{row // 2}" for row in range(5000)]}, "2,500 values"),
    ],
)
def test_bad_factors_are_refused(factors, cause):
    with pytest.raises(InputError, match=cause):
        dataset_from_arrays(factors)


@pytest.mark.parametrize(
    "encode",
    [
        lambda images: images / 255,
        lambda images: (images / 255).astype(np.float16),
        lambda images: images.astype(np.float32),
        lambda images: images.astype(np.int64),
        lambda images: images.astype(np.uint16) * 257,
        lambda images: images.transpose(0, 3, 1, 2),
        lambda images: np.concatenate([images, np.full_like(images[..., :1], 255)], axis=3),
        list,
    ],
)
def test_every_spelling_of_the_images_gives_one_data_set(encode):
    plain, other = (dataset_from_arrays(toy_table(), images) for images in (noise(24), encode(noise(24))))
    assert np.array_equal(everything(other), noise(24))
    assert other.fingerprint == plain.fingerprint


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int64, float])
def test_pixels_of_0_and_1_are_black_and_white(kind):
    masks = noise(24, (8, 6)) > 127
    assert np.array_equal(
        everything(dataset_from_arrays(toy_table(), masks.astype(kind)))[..., 0], masks * 255
    )


def test_one_pixel_or_one_label_changes_the_fingerprint():
    table, images = toy_table(), noise(24)
    before = dataset_from_arrays(table, images).fingerprint
    assert dataset_from_arrays(table[::-1], images).fingerprint != before
    images[23, 7, 5, 2] ^= 1
    assert dataset_from_arrays(table, images).fingerprint != before


def test_resizing_stretches_and_never_crops():
    images = np.zeros((24, 16, 64), np.uint8)
    images[:, :, :8] = 200
    resized = dataset_from_arrays(toy_table(), images).images([3], size=32)
    assert resized.shape == (1, 32, 32, 1)
    assert (resized[0, :, :3] == 200).all()
    assert (resized[0, :, 5:] == 0).all()


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (noise(23), "23 images, but 24 rows"),
        (noise(24, (48,)), "not 24×48"),
        (noise(24, (8, 8, 8)), "1 to 4 channels"),
        (noise(24) / 128 - 1, "run from -1 to"),
        (noise(24) / 100, "run from 0 to 2.55"),
        (np.where(np.arange(24)[:, None, None] == 5, np.nan, noise(24, (8, 8))), "image 5 .* NaN"),
        ([np.zeros((8, 8))] * 23 + [np.zeros((9, 9))], "differ in shape"),
    ],
)
def test_bad_images_are_refused(images, cause):
    with pytest.raises(InputError, match=cause):
        dataset_from_arrays(toy_table(), images)
