import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from compogen import InputError
from compogen.formats import arrays as array_files
from tests.score.helpers import N_ITEMS, encoded, features, grid, opened

X = features()
SOME_ITEMS = [77, 3, 4, 5, 127, 0, 3]
WRITERS = {
    "plain.npy": lambda path: np.save(path, X),
    "double.npy": lambda path: np.save(path, X.astype(np.float64)),
    "half.npy": lambda path: np.save(path, X.astype(np.float16)),
    "big-endian.npy": lambda path: np.save(path, X.astype(">f4")),
    "maps.npy": lambda path: np.save(path, X.reshape(-1, 2, 3)),
    "by-column.npy": lambda path: np.save(path, np.asfortranarray(X)),
    "maps-by-column.npy": lambda path: np.save(path, np.asfortranarray(X.reshape(-1, 2, 3))),
    "unnamed.npz": lambda path: np.savez(path, X),
    "packed.npz": lambda path: np.savez_compressed(path, latent=X),
    "packed-by-column.npz": lambda path: np.savez_compressed(path, latent=np.asfortranarray(X)),
    "plain.safetensors": lambda path: safetensors.numpy.save_file({"latent": X}, path, {"by": "a user"}),
    "bf16.safetensors": lambda path: safetensors.torch.save_file(
        {"latent": torch.tensor(X).bfloat16()}, path
    ),
    "savetxt.csv": lambda path: np.savetxt(path, X, delimiter=","),
    "pandas.csv": lambda path: pd.DataFrame(X).to_csv(path),
    "numbered.csv": lambda path: pd.DataFrame(X).to_csv(path, index=False),
    "german.csv": lambda path: (
        pd.DataFrame(X).add_prefix("z").to_csv(path, sep=";", decimal=",", index=False)
    ),
    "columns.parquet": lambda path: pd.DataFrame(X).add_prefix("z").to_parquet(path),
    "lists.parquet": lambda path: pd.DataFrame({"embedding": list(X)}).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_of_saving_gives_the_same_rows(name, tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "BLOCK_BYTES", 4 * 6 * 50)
    WRITERS[name](tmp_path / name)
    modes = encoded(tmp_path / name, items=SOME_ITEMS)
    assert list(modes) == ["latent"]
    assert modes["latent"].dtype in (np.float32, np.float64)
    np.testing.assert_array_equal(modes["latent"], X[SOME_ITEMS])


@pytest.mark.parametrize(
    "array",
    [
        X,
        X.tolist(),
        list(X),
        pd.DataFrame(X),
        torch.tensor(X, requires_grad=True),
        torch.tensor(X).bfloat16(),
    ],
    ids=["array", "lists", "rows", "frame", "tensor", "bf16"],
)
def test_every_kind_of_array_gives_the_same_rows(array):
    np.testing.assert_array_equal(encoded(array, items=SOME_ITEMS)["latent"], X[SOME_ITEMS])


def test_large_integers_lose_no_digit():
    codes = 2**40 + np.arange(N_ITEMS)
    np.testing.assert_array_equal(encoded(codes)["latent"], codes[:, None])


@pytest.mark.parametrize("name", ["both.npz", "both.safetensors"])
def test_named_arrays_are_modes_and_layers_chooses(name, tmp_path):
    path, arrays = tmp_path / name, {"early": X, "late": -X[:, :2].copy(), "scale": np.ones(3)}
    np.savez(path, **arrays) if name.endswith("npz") else safetensors.numpy.save_file(arrays, path)
    with pytest.raises(InputError, match=r"'scale'.* 3 rows.*128 items.*`layers`"):
        opened(path)
    with pytest.raises(InputError, match="did you mean 'late'"):
        opened(path, layers=("lat",))
    modes = encoded(path, layers=("late", "early"))
    assert list(modes) == ["late", "early"]
    np.testing.assert_array_equal(modes["late"], arrays["late"])


def test_the_digest_follows_the_content_and_not_the_file(tmp_path):
    np.savez_compressed(tmp_path / "saved.npz", X)
    changed = X.copy()
    changed[-1, -1] += 1
    assert opened(tmp_path / "saved.npz").digest == opened(X).digest != opened(changed).digest


def with_cell(cell):
    spoilt = X.copy()
    spoilt[100, 4] = cell
    return spoilt


def cut_short(name):
    def write(path):
        WRITERS[name](path)
        path.write_bytes(path.read_bytes()[:-40])

    return write


def flip_a_byte(path):
    np.savez(path, X)
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)


def header_alone(path):
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (N_ITEMS, 10**9)}
        np.lib.format.write_array_header_1_0(file, header)


BAD_FILES = {
    "few.npy": (lambda path: np.save(path, X[:-1]), "127 rows, but the data has 128 items"),
    "many.csv": (lambda path: np.savetxt(path, np.r_[X, X], delimiter=","), "256 rows"),
    "turned.npy": (lambda path: np.save(path, X.T), "transpose it"),
    "nan.npy": (lambda path: np.save(path, with_cell(np.nan)), "NaN.* row 100, column 4"),
    "inf.npz": (lambda path: np.savez(path, a=with_cell(-np.inf)), "'a'.* infinite.* row 100, column 4"),
    "gap.csv": (
        lambda path: pd.DataFrame(with_cell(np.nan)).add_prefix("z").to_csv(path),
        "row 102.*z4.*empty",
    ),
    "number.npy": (lambda path: np.save(path, 3.0), "holds no arrays"),
    "no-columns.npy": (lambda path: np.save(path, X[:, :0]), "holds no arrays"),
    "wide.npz": (lambda path: np.savez(path, np.zeros((N_ITEMS, 2**18 + 1), bool)), "limit is 262,144"),
    "text.npy": (lambda path: np.save(path, X.astype(str)), "holds text"),
    "complex.npy": (lambda path: np.save(path, X * 1j), "not real numbers"),
    "objects.npy": (lambda path: np.save(path, X.astype(object)), "pickle"),
    "objects.npz": (lambda path: np.savez(path, X.astype(object)), "pickle"),
    "tensor.pt": (lambda path: torch.save(torch.tensor(X), path), "pickle"),
    "tensor.npz": (lambda path: torch.save(torch.tensor(X), path), "pickle"),
    "pickle.npy": (lambda path: path.write_bytes(pickle.dumps(X)), "pickle"),
    "short.npy": (cut_short("plain.npy"), "cut short"),
    "short.npz": (cut_short("packed.npz"), "damaged"),
    "short.safetensors": (cut_short("plain.safetensors"), "cut short"),
    "flipped.npz": (flip_a_byte, "damaged"),
    "boast.npy": (header_alone, "cut short"),
    "features.yaml": (lambda path: path.write_text("[]"), r"ends in one of \.npy"),
    "missing.npy": (lambda path: None, "there is no file"),
    **{
        f"empty{suffix}": (lambda path: path.touch(), "damaged|empty|Parquet")
        for suffix in (".npy", ".npz", ".safetensors", ".csv", ".parquet")
    },
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_by_name_and_cause(name, tmp_path):
    write, cause = BAD_FILES[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause) as refusal:
        opened(tmp_path / name)
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([[1, 2]] * 127 + [[1]], "row 127.*tokens=True"),
        (pd.DataFrame({"word": ["a"] * N_ITEMS}), "does not hold numbers"),
        (np.ma.masked_less(X, 0), "masked"),
        ({}, "no arrays"),
        (None, "NoneType"),
        (torch.nn.Flatten, "instance"),
        ("orcale", "did you mean 'oracle'"),
    ],
)
def test_a_bad_object_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        opened(source)


def test_an_option_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="`pooling` does not apply to an array"):
        opened(X, pooling="mean")


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_file_is_never_held_whole(save, tmp_path, monkeypatch):
    monkeypatch.setattr(array_files, "BLOCK_BYTES", 2**20)
    save(tmp_path / "large", np.ones((len(grid()), 2**16), np.float32))
    (path,) = tmp_path.iterdir()
    tracemalloc.start()
    try:
        assert encoded(path, items=[5, 100])["latent"].sum() == 2**17
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(grid()) * 2**16 / 2
