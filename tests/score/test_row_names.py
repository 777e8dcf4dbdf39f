"""Rows are matched by what names them, columns of sides are no factors, and ordinary files are read."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy import sparse
from scipy.io import savemat

import compogen
from compogen import InputError, load_dataset, make_split
from tests.score.helpers import N_ITEMS, QUICK, encoded, factor_columns, features, grid, opened, squares

pytestmark = pytest.mark.filterwarnings("ignore:.*seems to name the rows")
X, FACTORS = features(), pd.DataFrame(factor_columns())
ORDER = np.random.default_rng(0).permutation(N_ITEMS)
NAMES = np.array([f"img_{item:03}.png" for item in range(N_ITEMS)])
IDS = 1000 + 7 * np.arange(N_ITEMS)
SIDES = np.array(["train", "val", "test"])[ORDER % 3]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table, name, **options):
    if name.endswith(".jsonl"):
        table.reset_index().to_json(name, orient="records", lines=True)
    else:
        (table.to_csv if name.endswith(".csv") else table.to_parquet)(name, **options)
    return name


def pictures(folder):
    Path(folder).mkdir()
    for name, image in zip(NAMES, squares().images(range(N_ITEMS)), strict=True):
        Image.fromarray(image[..., 0]).save(Path(folder, name))


@pytest.mark.parametrize("form", ["memory", "a.csv", "a.parquet", "a.jsonl"])
@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.Index(NAMES), {"file": NAMES}),
        (pd.Index([f"photos/{name[:-4]}" for name in NAMES], name="image"), {"file": NAMES}),
        (pd.Index(IDS, name="sample_id"), {"sample_id": IDS}),
        (pd.Index(np.arange(N_ITEMS), name="item"), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*names another folder")
def test_shuffled_features_are_joined_by_name(form, index, columns):
    table = pd.DataFrame(X, index, [*"abcdef"]).iloc[ORDER]
    source = table if form == "memory" else saved(table, form)
    np.testing.assert_array_equal(encoded(source, load_dataset(FACTORS.assign(**columns)))["latent"], X)


@pytest.mark.parametrize("form", ["memory", "a.csv", "a.parquet"])
def test_an_index_that_only_the_features_have_numbers_the_items_and_says_so(form):
    table = pd.DataFrame(X, columns=[*"abcdef"]).iloc[ORDER]
    source = table if form == "memory" else saved(table, form)
    np.testing.assert_array_equal(encoded(source)["latent"], X)
    (caveat,) = opened(source).caveats
    assert "put in order by its index" in str(caveat) and "by position" in str(caveat)


@pytest.mark.filterwarnings("error")
def test_two_indices_are_joined_and_equal_ones_change_nothing():
    data = load_dataset(saved(FACTORS.iloc[ORDER], "factors.csv"))
    for order in (ORDER, ORDER[::-1]):
        found = encoded(saved(pd.DataFrame(X).iloc[order], "a.csv"), data)
        np.testing.assert_array_equal(found["latent"], X[ORDER])


def test_an_index_in_order_beside_a_shuffled_one_can_be_read_in_two_ways():
    data = load_dataset(FACTORS.iloc[ORDER])
    with pytest.raises(InputError, match="two ways: give it the factors' index"):
        opened(saved(pd.DataFrame(X), "a.csv"), data)
    ((_, caveat),) = opened(pd.DataFrame(X[ORDER]), data).caveats
    assert "matched by position" in caveat


def test_names_beside_arrays_and_before_ragged_messages():
    data = load_dataset(FACTORS.assign(file=NAMES))
    np.savez("a.npz", codes=X[ORDER], files=NAMES[ORDER])
    for source in ("a.npz", {"codes": X[ORDER], "files": list(NAMES[ORDER])}):
        assert {mode: rows.tolist() for mode, rows in encoded(source, data).items()} == {"codes": X.tolist()}
    lines = (json.dumps({"file": NAMES[k], "message": [1 + int(k)] * (1 + k % 2)}) for k in ORDER)
    Path("a.jsonl").write_text("\n".join(lines))
    assert encoded("a.jsonl", data, items=[0, 1], tokens=True)["latent"].tolist() == [[1, 0], [2, 2]]


def test_rows_that_name_no_item_are_left_out_and_items_with_no_row_are_refused():
    table = pd.DataFrame(X, NAMES).iloc[ORDER]
    fewer = load_dataset(FACTORS.assign(file=NAMES)[:100])
    np.testing.assert_array_equal(encoded(table, fewer, items=range(100))["latent"], X[:100])
    assert "28 of its rows name no item" in str(opened(table, fewer).caveats[0])
    data = load_dataset(FACTORS.assign(file=NAMES))
    with pytest.raises(InputError, match=r"no item other\.png"):
        opened(table.rename({NAMES[5]: "other.png"}), data)
    with pytest.raises(InputError, match="listed twice"):
        opened(table.rename({NAMES[5]: NAMES[6]}), data)


def test_names_that_the_factors_lack_are_refused():
    with pytest.raises(InputError, match="their order is not known"):
        compogen.score(pd.DataFrame(X, NAMES), grid(), controls="none", **QUICK)


def test_a_train_can_be_a_vehicle_and_a_fold_can_be_named_a_factor():
    vehicles = np.array(["car", "train", "boat"])[ORDER % 3]
    data = load_dataset(FACTORS.assign(vehicle=vehicles, fold=ORDER % 2), categorical="fold")
    assert data.factor_names[3:] == ("vehicle", "fold")


def test_a_split_as_people_hold_it():
    data = load_dataset(FACTORS.assign(file=NAMES))
    train, test = ORDER[:50], np.sort(ORDER[50:90])
    sides = pd.DataFrame({"split": ["train"] * 50 + ["test"] * 40 + ["unused"] * 38}, ORDER)
    drawn = make_split(data, "random:0.5", seed=3)
    for given in (
        {"train": train, "test": test},
        {"train_idx": list(train), "test_mask": np.isin(np.arange(N_ITEMS), test)},
        {"train": NAMES[train], "test": NAMES[test]},
        sides.rename_axis("item"),
        sides.set_axis(NAMES[ORDER]).split,
        compogen.Split("mine", None, train, train[:0], test),
    ):
        split = make_split(data, given)
        assert (split.train.tolist(), split.test.tolist()) == (train.tolist(), test.tolist())
    options = QUICK | {"controls": "none"}
    again, fresh = (compogen.score(X, data, **options | more) for more in ({"split": drawn}, {"seed": 3}))
    pd.testing.assert_frame_equal(again, fresh)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"train": [0, 1], "test": [128]}, "index 128 is out of range"),
        ({"train": [0, 1], "test": [-1]}, "index -1 is out of range"),
        ({"train": [0, 1], "test": [1, 2]}, "item 1 is in train and test"),
        ({"train": [0, 1]}, "no test rows"),
        ({"train": [0], "tset": [1]}, "has the key 'tset'"),
        ([("dark", 0, 99)], "no value 99"),
    ],
)
def test_a_bad_split_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        make_split(grid(), given)


def test_a_folder_with_json_lines():
    pictures("train")
    rows = ({"file_name": name, **row} for name, row in zip(NAMES, FACTORS.to_dict("records"), strict=True))
    Path("train/metadata.jsonl").write_text("\ufeff" + "".join(json.dumps(row) + "\r\n\r\n" for row in rows))
    Path("train/dataset_info.json").write_text("{}")
    data = load_dataset("train")
    np.testing.assert_array_equal(data.factors, grid().factors)
    np.testing.assert_array_equal(data.images([5]), squares().images([5]))
    Path("a.jsonl").write_text('{"x": 1}\n{"x": 2\n')
    with pytest.raises(InputError, match="row 2: this is not one whole row of JSON"):
        load_dataset("a.jsonl")


def test_celebas_attribute_list():
    pictures("images")
    signs = np.where(grid().factors > 0, 1, -1)
    lines = [name + "".join(f" {sign:2}" for sign in row) for name, row in zip(NAMES, signs, strict=True)]
    Path("list_attr.txt").write_text("\n".join([str(N_ITEMS), "Light 5_o_Clock Low ", *lines]) + "\n")
    data = load_dataset("images", factors="list_attr.txt")
    assert data.factor_names == ("light", "5_o_clock", "low")
    np.testing.assert_array_equal(data.targets(range(N_ITEMS)), signs)


def save_hdf5(name, arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)


def save_matlab_73(name, arrays):
    with h5py.File(name, "w", userblock_size=512) as file:
        file.update({key: np.atleast_2d(array).T for key, array in arrays.items()})
    with Path(name).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda name, arrays: np.savez(name, **arrays)),
        ("a.safetensors", lambda name, arrays: save_file(arrays, name)),
        ("a.h5", save_hdf5),
        ("a.mat", savemat),
        ("a.mat", save_matlab_73),
    ],
)
def test_every_array_format_serves_for_data_and_for_features(name, save):
    images = squares(3).images(range(N_ITEMS))
    save(name, {"images": images, "x": FACTORS.x.to_numpy(), "y": FACTORS.y.to_numpy()})
    data = load_dataset(name)
    np.testing.assert_array_equal(data.factors, grid().factors[:, 1:])
    np.testing.assert_array_equal(data.images(range(N_ITEMS)), images)
    save(f"other{name[1:]}", {"codes": X})
    np.testing.assert_array_equal(encoded(f"other{name[1:]}")["codes"], X)


def test_matlabs_sparse_arrays_cells_and_structs():
    savemat("a.mat", {"X": sparse.csc_matrix(X.astype(float))})
    np.testing.assert_array_equal(encoded("a.mat")["X"], X)
    savemat("b.mat", {"labels": {name: cells.to_numpy() for name, cells in FACTORS.items()}})
    assert load_dataset("b.mat").fingerprint == grid().fingerprint
