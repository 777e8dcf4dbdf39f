import os
import pickle
import shutil
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from compogen import CompogenWarning, InputError, formats, progress
from compogen.data import dataset_from_arrays, load_dataset, make_split, outline
from compogen.data.readers.array_file import find_factors
from tests.data.helpers import everything, noise, toy_table, write_made_up_mpi3d

FACTORS = np.indices((4, 6)).reshape(2, -1).T
NAMES = ["a", "b"]


def write_hdf5(path, userblock=None, options=None, **arrays):
    with h5py.File(path, "w", userblock_size=userblock) as file:
        for key, array in arrays.items():
            if key == "factor_names":
                file.attrs[key] = array
            else:
                file.create_dataset(key, data=array, **(options or {}))


WRITERS = {
    "plain.npz": np.savez,
    "compressed.npz": np.savez_compressed,
    "fortran.npz": lambda path, images, **rest: np.savez(path, images=np.asfortranarray(images), **rest),
    "first.npz": lambda path, images, **rest: np.savez(path, images=images.transpose(0, 3, 1, 2), **rest),
    "floats.npz": lambda path, images, **rest: np.savez(path, X=images / 255, **rest),
    "plain.h5": write_hdf5,
    "userblock.h5": lambda path, **arrays: write_hdf5(path, 512, **arrays),
    "chunked.hdf5": lambda path, **arrays: write_hdf5(path, None, {"compression": "gzip"}, **arrays),
}


def written(path, images=None):
    WRITERS[path.name](
        path, images=noise(24) if images is None else images, factors=FACTORS, factor_names=NAMES
    )
    return path


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("held", ["cache", "on_disk"])
def test_every_kind_of_file_gives_the_same_data(tmp_path, name, held, request, monkeypatch):
    request.getfixturevalue(held)
    monkeypatch.setattr(formats.arrays, "BLOCK_BYTES", 1000)
    data, items = load_dataset(written(tmp_path / name)), [5, 6, 7, 23, 0, 0, 1]
    assert data.fingerprint == dataset_from_arrays(FACTORS, noise(24), names=NAMES).fingerprint
    assert np.array_equal(data.images(items), noise(24)[items])
    assert data.images([]).shape == (0, 8, 6, 3)
    data.image_source.verify()


def test_only_what_cannot_be_read_in_place_is_copied(tmp_path, on_disk, cache):
    for name in ("plain.npz", "plain.h5"):
        load_dataset(written(tmp_path / name))
    assert not list(cache.rglob("*.pixels"))
    masks = noise(24, (7, 5, 1)) // 128
    data = load_dataset(written(tmp_path / "compressed.npz", masks))
    assert np.array_equal(everything(data), masks * 255)
    assert [copy.stat().st_size for copy in cache.rglob("*.pixels")] == [24 * 5]


def test_factors_may_be_columns_or_a_table(tmp_path):
    table, expected = toy_table(), dataset_from_arrays(toy_table(), noise(24)).fingerprint
    columns = {"kind": table["kind"].to_numpy(str), "count": table["count"], "angle": table[["angle"]]}
    np.savez(tmp_path / "a.npz", pictures=noise(24), **columns)
    np.save(tmp_path / "b.npy", noise(24))
    table.to_csv(tmp_path / "b.csv")
    assert load_dataset(tmp_path / "a.npz").fingerprint == expected
    assert load_dataset(tmp_path / "b.npy", factors=tmp_path / "b.csv").fingerprint == expected
    np.save(tmp_path / "c.npy", FACTORS)
    assert load_dataset(tmp_path / "b.npy", factors=tmp_path / "c.npy").sizes == (4, 6)
    assert not load_dataset(tmp_path / "c.npy").has_images


def test_hdf5_text_is_read(tmp_path):
    write_hdf5(tmp_path / "a.h5", images=noise(2), **{"labels/kind": ["café", "bar"]})
    assert load_dataset(tmp_path / "a.h5").factor_info[0].levels == ("bar", "café")


def test_an_array_that_is_not_used_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", images=noise(24), factors=FACTORS, weight=np.arange(23))
    with pytest.warns(CompogenWarning, match="weight 23"):
        assert load_dataset(tmp_path / "a.npz").sizes == (4, 6)


def test_a_users_file_never_takes_a_built_in_name(tmp_path):
    np.savez(tmp_path / "dsprites.npz", factors=FACTORS)
    assert load_dataset(tmp_path / "dsprites.npz").name == "dsprites.npz"


@pytest.mark.parametrize("name", ["plain.npz", "compressed.npz"])
def test_a_second_opening_reads_no_image_until_the_file_changes(tmp_path, on_disk, cache, name):
    path, reads = written(tmp_path / name), []
    first = load_dataset(path)
    with progress.listening(lambda *report: reads.append(report)):
        assert load_dataset(path).fingerprint == first.fingerprint
        assert not reads
        written(path, noise(24, seed=1))
        assert load_dataset(path).fingerprint != first.fingerprint
        assert reads
    with pytest.raises(InputError, match=r"has changed while|cannot be read"):
        first.images([0])
    assert len(list(cache.rglob("*.words"))) == 1


def test_a_change_that_keeps_size_and_time_is_noticed(tmp_path, on_disk):
    path = written(tmp_path / "plain.npz")
    before, status = load_dataset(path).fingerprint, path.stat()
    os.utime(written(path, noise(24, seed=1)), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_dataset(path).fingerprint != before


def test_a_damaged_copy_is_found_and_made_again(tmp_path, on_disk, cache):
    path = written(tmp_path / "compressed.npz")
    load_dataset(path)
    (copy,) = cache.rglob("*.pixels")
    copy.write_bytes(copy.read_bytes()[:-1])
    assert np.array_equal(everything(load_dataset(path)), noise(24))
    copy.write_bytes(copy.read_bytes()[:-144] + bytes(144))
    with pytest.raises(InputError, match="image 23 is not what it was"):
        load_dataset(path).image_source.verify()
    assert np.array_equal(everything(load_dataset(path)), noise(24))


def test_too_little_disk_is_refused_before_unpacking(tmp_path, on_disk, cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(InputError, match=r"GB is free.*COMPOGEN_CACHE"):
        load_dataset(written(tmp_path / "compressed.npz"))
    assert not list(cache.rglob("*.pixels*"))


def flip(content):
    return content[:1000] + bytes([content[1000] ^ 1]) + content[1001:]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("plain.npz", lambda content: content[:-200], "damaged or cut short"),
        ("plain.npz", flip, "CRC"),
        ("compressed.npz", flip, "damaged or cut short"),
        ("plain.h5", lambda content: content[:-200], "damaged or cut short"),
        ("plain.npz", lambda content: b"", "not an array file"),
        ("plain.npz", lambda content: b"<html>Not found</html>", "starts with b'<html>"),
        ("plain.npz", lambda content: pickle.dumps([1]), "is a pickle"),
    ],
)
def test_a_damaged_file_is_refused_and_leaves_nothing(tmp_path, on_disk, cache, name, damage, cause):
    path = written(tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        load_dataset(path)
    assert {file.name for file in cache.rglob("*") if file.is_file()} <= {"lock"}


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": noise(24)}, r"no factors \(images 24×8×6×3\)"),
        ({"images": noise(23), "factors": FACTORS}, "23 images, but it has 24 rows"),
        ({"images": noise(24, (48,)), "factors": FACTORS}, "not 24×48"),
        ({"a": noise(24), "b": noise(24), "factors": FACTORS}, "several arrays that may be images"),
        ({"images": noise(24), "factors": FACTORS.astype(object)}, "'factors' is a pickle"),
        ({"images": noise(24), "factors": FACTORS, "factor_names": ["a"]}, "1 names for 2 columns"),
        ({"factors": np.zeros((24, 2048))}, "features rather than factors"),
        ({"imgs": noise(24), "latents_classes": FACTORS}, "should hold dSprites'"),
    ],
)
def test_a_file_of_the_wrong_arrays_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load_dataset(tmp_path / "a.npz")


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("the pickle was loaded",)


@pytest.mark.parametrize(
    "form", ["published", "five columns", "renumbered", "values alone", "classes alone", "hdf5"]
)
def test_every_form_of_dsprites_file_is_read(tmp_path, dsprites, form):
    items = np.flatnonzero(np.isin(dsprites.factors[:, 3], [2, 20, 31]) & (dsprites.factors[:, 0] > 0))[::37]
    indices, images = dsprites.factors[items], dsprites.images(items)
    classes = np.column_stack([np.zeros(len(items), int), indices])
    values = classes * [0, 1, 0.1, 2 * np.pi / 39, 1 / 31, 1 / 31] + [1, 1, 0.5, 0, 0, 0]
    arrays = {
        "published": {"latents_classes": classes, "latents_values": values, "metadata": np.array(Tripwire())},
        "five columns": {"latents_classes": indices, "latents_values": values[:, 1:]},
        "renumbered": {"latents_classes": classes // 2, "latents_values": values},
        "values alone": {"latents_values": values.astype(np.float32)},
        "classes alone": {"latents_classes": classes},
        "hdf5": {"latents/classes": classes, "latents/values": values},
    }[form]
    path = tmp_path / ("a.hdf5" if form == "hdf5" else "a.npz")
    (write_hdf5 if form == "hdf5" else np.savez_compressed)(path, imgs=images[..., 0] // 255, **arrays)
    data = load_dataset(path)
    assert data.factor_names == dsprites.factor_names
    assert data.factor_info[0].levels == ("ellipse", "heart")
    assert np.array_equal(data.targets(range(len(data)))[:, 1:], indices[:, 1:])
    assert np.array_equal(everything(data), images)
    high = (indices[:, [0, 1, 3, 4]] >= [2, 3, 14, 14]).sum(axis=1)
    assert np.array_equal(make_split(data, "orthotopic:1", 0).test, np.flatnonzero(high > 1))


def test_a_part_of_3d_shapes_gets_indices_and_classified_hues(tmp_path):
    indices = np.random.default_rng(0).integers([10, 10, 10, 8, 4, 15], size=(150, 6))
    labels = indices * [0.1, 0.1, 0.1, 0.5 / 7, 1, 60 / 14] + [0, 0, 0, 0.75, 0, -30]
    write_hdf5(tmp_path / "a.h5", images=noise(150, (64, 64, 3)), labels=labels)
    data = load_dataset(tmp_path / "a.h5")
    assert np.array_equal(data.targets(range(150)), indices)
    assert [factor.name for factor in data.factor_info if not factor.categorical] == ["scale", "orientation"]


def test_a_file_of_mpi3ds_shape_is_its_grid(tmp_path, shared):
    """The outside labels come with each picture's row in the published file."""
    path = write_made_up_mpi3d(tmp_path / "made-up.h5")
    known, indices = find_factors(path, formats.arrays.read_arrays(path))
    table = np.loadtxt(
        shared / "data/images/mpi3d-real/labels.csv", int, delimiter=",", skiprows=1, usecols=range(1, 9)
    )
    assert known.factors == outline("mpi3d-real").factors
    assert np.array_equal(indices[table[:, 0]], table[:, 1:])
