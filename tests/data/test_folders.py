import unicodedata

import numpy as np
import pytest
from PIL import Image

from compogen import CompogenWarning, InputError
from compogen.data import dataset_from_arrays, load_dataset
from tests.data.helpers import everything, noise, toy_table, write_folder

pytestmark = [pytest.mark.usefixtures("cache"), pytest.mark.filterwarnings("error::compogen.CompogenWarning")]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "images"


def relabel(folder, table):
    table.to_csv(folder / "labels.csv", index=False)


def test_a_folder_is_the_same_data_as_its_arrays_whatever_lies_beside_it(folder):
    write_folder(folder)
    (folder / "__MACOSX").mkdir()
    for stray in (".DS_Store", "._000.png", "__MACOSX/000.png", "Thumbs.db", "README.txt", "~$labels.xlsx"):
        (folder / stray).write_bytes(b"\0stray")
    (folder / "loop").symlink_to(folder)
    data = load_dataset(folder)
    assert np.array_equal(everything(data), noise(24))
    assert data.fingerprint == dataset_from_arrays(toy_table(), noise(24)).fingerprint


@pytest.mark.parametrize(
    ("title", "spell"),
    [
        ("file", str),
        ("File Name", lambda name: name.removesuffix(".png")),
        ("image_id", lambda name: int(name[:3])),
        ("id", lambda name: name[:3]),
        ("picture", str.upper),
        ("path", lambda name: f"C:\\work\\images\\{name}"),
        ("path", lambda name: f"./{name}"),
    ],
)
def test_rows_are_joined_by_name_however_it_is_spelt(folder, title, spell):
    table = write_folder(folder)[::-1]
    relabel(folder, table.drop(columns="file").assign(**{title: table["file"].map(spell)}))
    assert (
        load_dataset(folder).fingerprint
        == dataset_from_arrays(toy_table()[::-1], noise(24)[::-1]).fingerprint
    )


def test_subfolders_and_accents(folder):
    table = write_folder(folder)
    for row, (name, kind) in enumerate(zip(table["file"], table["kind"], strict=True)):
        home = folder / unicodedata.normalize("NFD", kind)
        home.mkdir(exist_ok=True)
        (folder / name).rename(home / f"{row % 8}.png")
    short = [f"{row % 8}.png" for row in range(24)]
    relabel(folder, table.assign(file=table["kind"] + "/" + short))
    assert np.array_equal(everything(load_dataset(folder)), noise(24))
    relabel(folder, table.assign(file=short))
    with pytest.raises(InputError, match=r"row 2: '0.png' may be NA/0.png or None/0.png"):
        load_dataset(folder)


def test_a_name_from_another_folder_is_a_caveat(folder):
    table = write_folder(folder)
    relabel(folder, table.assign(file=["test/000.png", *table["file"][1:]]))
    with pytest.warns(CompogenWarning, match=r"row 2: 'test/000.png' names another folder"):
        load_dataset(folder)


def test_grey_pictures_are_the_same_in_any_mode(folder):
    grey = noise(24, (8, 6))
    write_folder(folder, grey)
    for item, mode in enumerate(["RGB", "RGBA", "LA", "P"]):
        Image.fromarray(grey[item]).convert(mode).save(folder / f"{item:03}.png")
    Image.fromarray(grey[4].astype(np.uint16) * 257).save(folder / "004.png")
    data = load_dataset(folder)
    assert np.array_equal(everything(data)[..., 0], grey)
    assert data.fingerprint == dataset_from_arrays(toy_table(), grey).fingerprint


def test_grey_among_colour_is_widened(folder):
    images = noise(24)
    images[[0, 5]] = images[[0, 5], ..., :1]
    write_folder(folder, [image[..., 0] if item in (0, 5) else image for item, image in enumerate(images)])
    data = load_dataset(folder)
    assert np.array_equal(everything(data), images)
    assert data.fingerprint == dataset_from_arrays(toy_table(), images).fingerprint


def test_pixels_of_0_and_1_are_black_and_white(folder):
    masks = noise(24, (8, 6)) // 128
    write_folder(folder, masks)
    data = load_dataset(folder)
    assert np.array_equal(everything(data)[..., 0], masks * 255)
    assert data.fingerprint == dataset_from_arrays(toy_table(), masks).fingerprint


def test_odd_sizes_transparency_and_rotation(folder):
    write_folder(folder)
    Image.new("RGB", (40, 30), (9, 8, 7)).save(folder / "000.png")
    Image.new("RGBA", (6, 8), (200, 100, 50, 0)).save(folder / "001.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(noise(24)[2])).save(folder / "002.png", exif=exif)
    with pytest.warns(CompogenWarning) as caveats:
        data = load_dataset(folder)
    assert ["stretched" in str(caveats[0].message), "over black" in str(caveats[1].message)] == [True, True]
    stretched, clear, turned = data.images([0, 1, 2])
    assert (stretched == (9, 8, 7)).all()
    assert not clear.any()
    assert np.array_equal(turned, noise(24)[2])
    assert data.images([0, 3], size=64).shape == (2, 64, 64, 3)


def test_an_image_without_a_row_is_left_out_aloud(folder):
    relabel(folder, write_folder(folder)[:-1])
    with pytest.warns(CompogenWarning, match="no row for 1 of the images.*023.png"):
        assert len(load_dataset(folder)) == 23


def test_a_changed_image_or_table_is_noticed(folder):
    table = write_folder(folder)
    first = load_dataset(folder)
    assert load_dataset(folder).fingerprint == first.fingerprint
    Image.fromarray(noise(1, seed=1)[0]).save(folder / "007.png")
    second = load_dataset(folder)
    with pytest.raises(InputError, match=r"007.png has changed"):
        first.images([7])
    relabel(folder, table.assign(count=table["count"] + 1))
    assert len({first.fingerprint, second.fingerprint, load_dataset(folder).fingerprint}) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder, table: (folder / "003.png").unlink(), r"labels.csv, row 5: .* no image '003.png'"),
        (
            lambda folder, table: (folder / "003.png").write_text("<html>"),
            "003.png cannot be read as an image",
        ),
        (
            lambda folder, table: (folder / "003.png").write_bytes((folder / "003.png").read_bytes()[:90]),
            "003.png",
        ),
        (
            lambda folder, table: relabel(folder, table.iloc[[*range(24), 1]]),
            "row 26: 001.png is listed twice.*row 3",
        ),
        (lambda folder, table: relabel(folder, table.replace("003.png", "")), "row 5, column 'file'.*empty"),
        (lambda folder, table: relabel(folder, table.replace("café", "")), "row 18, column 'kind'.*empty"),
        (lambda folder, table: relabel(folder, table.drop(columns="file")), "needs a column `file`"),
        (lambda folder, table: relabel(folder, table[["file"]]), "has no factors"),
        (lambda folder, table: (folder / "labels.csv").unlink(), "no table.*`factors`"),
        (lambda folder, table: table.to_csv(folder / "factors.csv"), "several tables"),
        (
            lambda folder, table: Image.new("1", (9000, 9000)).save(folder / "000.png"),
            "9000×9000, over the limit",
        ),
    ],
)
def test_a_bad_folder_is_refused_with_the_file_and_row(folder, spoil, cause):
    spoil(folder, write_folder(folder))
    with pytest.raises(InputError, match=cause):
        load_dataset(folder)


def test_the_mpi3d_pictures(shared):
    with pytest.warns(CompogenWarning, match="'index' is left out"):
        data = load_dataset(shared / "data/images/mpi3d-real", categorical="colour,shape")
    assert (data.name, len(data), data.image_shape) == ("mpi3d-real-folder", 21, (64, 64, 3))
    assert data.factor_names == ("colour", "shape", "size", "height", "background", "x", "y")
