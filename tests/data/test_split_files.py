import numpy as np
import pandas as pd
import pytest

from compogen import CompogenWarning, InputError
from compogen.data import canonical_split, check_labelled, dataset_from_arrays, load_dataset, make_split
from tests.data.helpers import toy_table, write_folder

SIDES = ["train", "test", "validation", "train"] * 6


@pytest.fixture
def data():
    return dataset_from_arrays(toy_table())


def saved(path, table, **options):
    pd.DataFrame(table).to_csv(path, **{"index": False} | options)
    return path


def test_train_rows_get_labels_in_the_files_order_or_by_its_order_column(tmp_path, data):
    rows = [row for row, side in enumerate(SIDES) if side == "train"]
    split = make_split(data, saved(tmp_path / "a.csv", {"split": SIDES}), 0)
    assert (split.spec, split.train.tolist()) == ("a.csv", rows)
    assert (split.test.tolist(), split.validation.tolist()) == ([*range(1, 24, 4)], [*range(2, 24, 4)])
    order = [100 - row if side == "train" else None for row, side in enumerate(SIDES)]
    ordered = make_split(
        data, saved(tmp_path / "b.csv", {"item": range(24), "split": SIDES, "order": order}), 0
    )
    assert ordered.train.tolist() == rows[::-1]
    assert ordered.digest != split.digest


def test_the_digest_is_of_what_the_file_says(tmp_path, data):
    plain = saved(tmp_path / "a.csv", {"split": SIDES})
    shouted = {" Split": [side.upper().replace("IDATION", "") for side in SIDES]}
    other = saved(tmp_path / "b.csv", shouted, index=True, sep=";", encoding="utf-16")
    assert canonical_split(str(other))[1] == canonical_split(plain)[1] == make_split(data, plain, 7).digest


def test_a_file_named_like_a_split_is_still_a_file(tmp_path, data, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("random.csv", "random:0.1.csv", "composition,a.csv"):
        saved(tmp_path / name, {"split": SIDES})
        assert make_split(data, name, 0).digest is not None


def test_a_file_in_grid_order_is_refused_for_its_labelled_rows(tmp_path, data):
    split = make_split(data, saved(tmp_path / "a.csv", {"split": SIDES}), 0)
    with pytest.raises(InputError, match=r"only one value of 'kind'.*`order` column"):
        check_labelled(data, split, 4)
    check_labelled(data, split, 5)


def test_a_combination_on_both_sides_is_a_caveat(tmp_path):
    data = dataset_from_arrays({"x": [0, 0, 1, 2]})
    with pytest.warns(CompogenWarning, match="1 of its 2 test items"):
        make_split(data, saved(tmp_path / "a.csv", {"split": ["train", "test", "train", "test"]}), 0)


def test_rows_are_joined_to_a_folder_by_file_name(tmp_path, cache):
    table = write_folder(tmp_path / "images").assign(split=SIDES)
    split = make_split(load_dataset(tmp_path / "images"), saved(tmp_path / "a.csv", table[::-1]), 0)
    assert split.train.tolist() == np.flatnonzero(table["split"] == "train")[::-1].tolist()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"split": SIDES[:-1]}, "23 rows, but arrays has 24 items"),
        ({"m": range(24), "n": range(24)}, "needs a column `split`"),
        ({"split": ["train"] * 24}, "no test rows"),
        ({"split": [*SIDES[:-1], "tset"]}, "row 25, column 'split': 'tset'"),
        ({"split": SIDES, "order": [None, *range(23)]}, "row 2, column 'order'"),
        ({"split": SIDES[:3], "item": [0, 1, 24]}, "no item 24"),
        ({"split": SIDES[:3], "item": [0, 1, 1]}, "1 is listed twice"),
        (toy_table().assign(split=SIDES).sample(frac=1, random_state=0), "is not that item's"),
        (toy_table().assign(split=SIDES)[::-1], "is not that item's"),
    ],
)
def test_a_bad_split_file_is_refused(tmp_path, data, table, cause):
    with pytest.raises(InputError, match=cause):
        make_split(data, saved(tmp_path / "a.csv", table), 0)
