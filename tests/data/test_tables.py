import json
import pickle

import numpy as np
import pandas as pd
import pytest

from compogen import CompogenWarning, InputError
from compogen.data import dataset_from_arrays, load_dataset
from compogen.formats import text
from compogen.formats.tables import MAX_BYTES, cells, iter_numbers, read_table
from tests.data.helpers import toy_table

NUMBERS = np.round(np.random.default_rng(0).normal(size=(12, 3)), 3)


def csv(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def spaced(text):
    lines = text.splitlines()
    return "\n".join(["", *lines[:3], "", ",,", *lines[3:], ",,", ""])


AS_SAVED = {
    "clean": lambda table: csv(table).encode(),
    "semicolons and decimal commas": lambda table: csv(table, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda table: csv(table, decimal=",").encode(),
    "tabs": lambda table: csv(table, sep="\t").encode(),
    "byte-order mark": lambda table: csv(table).encode("utf-8-sig"),
    "UTF-16": lambda table: csv(table, sep="\t").encode("utf-16"),
    "UTF-16 unmarked": lambda table: csv(table).encode("utf-16-le"),
    "Windows-1252": lambda table: csv(table).encode("cp1252"),
    "CRLF": lambda table: csv(table, lineterminator="\r\n").encode(),
    "CR": lambda table: csv(table, lineterminator="\r").encode(),
    "empty rows": lambda table: spaced(csv(table)).encode(),
    "title": lambda table: f"My data, second try\n\n{csv(table)}".encode(),
    "padded title": lambda table: f"My data,,\nMade in 2024,,\n{csv(table)}".encode(),
    "separator hint": lambda table: f"sep=;\n{csv(table, sep=';')}".encode(),
    "loose header": lambda table: csv(table.rename(columns=lambda name: f" {name.upper()} ")).encode(),
    "spaces": lambda table: csv(table).replace(",", ", ").encode(),
    "all quoted": lambda table: csv(table, quoting=1).encode(),
    "pandas' index": lambda table: csv(table, index=True).encode(),
    "pandas' index, twice": lambda table: csv(
        table.rename_axis("Unnamed: 0").reset_index(), index=True
    ).encode(),
    "R's row names": lambda table: csv(table.set_axis(range(1, len(table) + 1)), index=True)[1:].encode(),
    "everything": lambda table: f"Title;;\r\n{csv(table, sep=';', decimal=',', index=True)}".encode("cp1252"),
}


def read_numbers(path, **options):
    return np.concatenate([block.numbers for block in iter_numbers(path, **options)])


def file_of(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_is_the_clean_one(tmp_path, form):
    factors = load_dataset(file_of(tmp_path, AS_SAVED[form](toy_table())))
    assert factors.fingerprint == dataset_from_arrays(toy_table()).fingerprint
    features = AS_SAVED[form](pd.DataFrame(NUMBERS, columns=[*"abc"]))
    assert np.array_equal(read_numbers(file_of(tmp_path, features)), NUMBERS)


def test_excel_and_parquet(tmp_path):
    toy_table().to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    toy_table().set_axis(np.arange(24) ** 2).to_parquet(tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        assert load_dataset(tmp_path / name).fingerprint == dataset_from_arrays(toy_table()).fingerprint


def test_numbers_need_no_header(tmp_path):
    path = tmp_path / "a.txt"
    for save in (
        lambda: np.savetxt(path, NUMBERS),
        lambda: np.savetxt(path, NUMBERS, delimiter=",", header="a,b,c"),
        lambda: pd.DataFrame(NUMBERS).to_csv(path),
        lambda: pd.DataFrame(NUMBERS).to_csv(path, index=False),
        lambda: pd.DataFrame(NUMBERS).to_csv(path, index=False, header=False, sep=";", decimal=","),
        lambda: pd.DataFrame({"codes": list(NUMBERS)}).to_parquet(path),
    ):
        save()
        assert np.array_equal(read_numbers(path), NUMBERS)
    np.savetxt(path, NUMBERS, delimiter=",")
    assert np.array_equal(load_dataset(path).targets(range(12)), NUMBERS)


def test_a_first_row_of_0_1_2_is_settled_by_the_count_of_rows(tmp_path):
    path = file_of(tmp_path, "0,1,2\n3,4,5\n6,7,8\n")
    assert [len(read_numbers(path, n_rows=rows)) for rows in (2, 3)] == [2, 3]
    with pytest.raises(InputError, match="may be pandas' column names or a row of data"):
        read_numbers(path)


def test_a_grid_with_no_header_keeps_its_first_row(tmp_path):
    grid = np.indices((2, 3, 4)).reshape(3, -1).T
    np.savetxt(tmp_path / "a.csv", grid, "%d", ",")
    assert np.array_equal(load_dataset(tmp_path / "a.csv").factors, grid)


def test_ragged_rows_end_in_nan(tmp_path):
    messages = read_numbers(file_of(tmp_path, "3\n1,2,5\n4,4\n"), ragged=True)
    assert np.array_equal(messages, [[3, np.nan, np.nan], [1, 2, 5], [4, 4, np.nan]], equal_nan=True)


def test_an_items_number_is_never_a_feature(tmp_path):
    table = pd.DataFrame(NUMBERS, columns=[*"abc"], index=pd.Index(np.arange(12) * 5, name="item_id"))
    assert np.array_equal(read_numbers(file_of(tmp_path, csv(table, index=True))), NUMBERS)
    (block,) = iter_numbers(file_of(tmp_path, csv(table[::-1], index=True)))
    assert block.keys["item_id"].astype(int).tolist() == table.index[::-1].tolist()


def test_a_title_over_ragged_rows(tmp_path):
    assert len(read_numbers(file_of(tmp_path, "My messages\nSecond run\n1,2\n3\n4\n5\n"), ragged=True)) == 4


def test_numbers_come_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_CELLS", 15)
    monkeypatch.setattr(cells, "SAMPLE_ROWS", 5)
    np.savetxt(tmp_path / "a.csv", NUMBERS, delimiter=",")
    assert [len(block.numbers) for block in iter_numbers(tmp_path / "a.csv")] == [5, 5, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("n/a,0.5,1.5\n1,2,3\n4,5,6\n", "row 1, column .*'n/a'"),
        ("a,b\n1,2\n3,\n5,6\n", "row 3, column 'b': the cell is empty"),
        ("a,b\n1,2\n3,nan\n5,6\n", "row 3, column 'b': 'nan'"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n1,1\n", "row 4: it has 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "row 3.*quotation mark"),
        ("a;b\n1,5;2\n3;4.500\n", "ambiguous"),
        ("a\tb\n1,234\t2\n3\t4\n", "decimals or thousands"),
        (pickle.dumps([1]), "is a pickle"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (b"PK\x03\x04 and no more", "cannot be read as an Excel workbook"),
        (bytes(range(256)), "is not text"),
    ],
)
@pytest.mark.parametrize("read", [load_dataset, read_numbers])
def test_a_bad_table_is_refused_with_its_row_and_column(tmp_path, content, cause, read):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(file_of(tmp_path, content))


@pytest.mark.parametrize(
    "columns",
    [
        ["kind", "count", "angle"],
        ["sentence", "kind"],
        ["sentence"],
        ["file", "kind"],
        ["file", "zero", "one"],
        ["word", "kind"],
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out")
def test_text_needs_a_header(tmp_path, columns):
    rows = range(24)
    table = toy_table().assign(
        sentence=[f"The cat saw {row} dogs ." for row in rows],
        file=[f"{row}.png" for row in rows],
        word=[f"w{chr(97 + row)}" for row in rows],
        zero=[row % 2 for row in rows],
        one=1,
    )[columns]
    with pytest.raises(InputError, match="row 1: this is data; add a header"):
        load_dataset(file_of(tmp_path, csv(table, header=False, sep="\t")))
    assert len(read_table(tmp_path / "table.csv", header=False)) == 24
    assert list(read_table(file_of(tmp_path, csv(table, sep="\t")))) == columns


@pytest.mark.parametrize("names", [[f"{row}.png" for row in range(12)], [*"abcdefghijkl"]])
@pytest.mark.parametrize("start", [0, 1])
def test_pandas_numbered_names_may_follow_a_column_of_text(tmp_path, names, start):
    table = pd.DataFrame(NUMBERS, pd.Index(names, name="file"), range(start, start + 3))
    (block,) = iter_numbers(file_of(tmp_path, csv(table, index=True)))
    assert (block.numbers.tolist(), block.keys["file"].tolist()) == (NUMBERS.tolist(), names)


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: str(row.tolist()),
        lambda row: str(tuple(row)),
        lambda row: np.array2string(row, max_line_width=15),
        lambda row: repr(row.astype(np.float32)),
        lambda row: f"tensor([{row.tolist()}], device='cuda:0')",
        lambda row: " ".join(map(str, row)),
        lambda row: ",".join(map(str, row)),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_vector_written_as_text_is_read(tmp_path, spell, name):
    table = pd.DataFrame({"kind": ["cat", "dog"] * 6, "length": 7, "embedding": list(map(spell, NUMBERS))})
    (table.to_csv if name == "a.csv" else table.to_parquet)(tmp_path / name, index=False)
    (block,) = iter_numbers(tmp_path / name)
    assert (block.titles, list(block.keys)) == (["length", *["embedding"] * 3], ["kind"])
    assert np.array_equal(block.numbers[:, 1:], NUMBERS)


def test_a_vector_that_numpy_cut_short_is_refused(tmp_path):
    table = pd.DataFrame({"length": [7, 8], "embedding": list(np.ones((2, 2000)))})
    with pytest.raises(InputError, match="column 'embedding': its vector was cut short"):
        read_numbers(file_of(tmp_path, csv(table)))


def test_json_records_under_a_key_are_read_and_sound_json_is_not_called_damaged(tmp_path):
    content = {"info": {"version": 1}, "scenes": toy_table().to_dict("records")}
    data = load_dataset(file_of(tmp_path, json.dumps(content), "a.json"))
    assert data.fingerprint == dataset_from_arrays(toy_table()).fingerprint
    with pytest.raises(InputError, match="'info', 'scenes', 'more', and not one table"):
        load_dataset(file_of(tmp_path, json.dumps(content | {"more": [{"x": 1}]}), "a.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_that_is_stored_as_bytes_is_decoded(tmp_path, encoding):
    table = toy_table().assign(kind=toy_table()["kind"].str.encode(encoding))
    table.to_parquet(tmp_path / "a.parquet")
    for data in (load_dataset(tmp_path / "a.parquet"), dataset_from_arrays(table)):
        assert data.factor_info[0].levels == ("NA", "None", "café")


def test_a_character_that_cannot_be_decoded_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "SAMPLE_BYTES", 20)
    assert "café" in text.read_text(file_of(tmp_path, csv(toy_table())))
    with pytest.raises(InputError, match="save it as UTF-8"):
        load_dataset(file_of(tmp_path, csv(toy_table()).encode("cp1252")))


def test_a_caveat_of_the_table_comes_with_every_opening(tmp_path):
    path = file_of(tmp_path, csv(pd.DataFrame(np.tile(NUMBERS, (5, 1))), index=True, header=False))
    for _ in range(2):
        with pytest.warns(CompogenWarning, match="column 1 is taken to number its rows"):
            data = load_dataset(path)
        assert (len(data.caveats), data.factor_names) == (1, ("0", "1", "2"))


def test_a_table_over_the_limit_is_refused_unread(tmp_path):
    with file_of(tmp_path, "a,b\n1,2\n").open("ab") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="over 256 MiB"):
        load_dataset(tmp_path / "table.csv")


def test_numbers_in_quotes_in_json_lines_are_numbers_and_codes_stay_text(tmp_path):
    rows = [{"x": str(x / 2), "code": f"0{x % 3}"} for x in range(12)]
    pd.DataFrame(rows).to_json(tmp_path / "factors.jsonl", orient="records", lines=True)
    data = load_dataset(tmp_path / "factors.jsonl")
    assert [factor.categorical for factor in data.factor_info] == [False, True]
    assert data.targets(np.arange(12))[:, 0].tolist() == [x / 2 for x in range(12)]
