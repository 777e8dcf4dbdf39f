"""Transparent images, and images inside a table."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from compogen import InputError, load_dataset
from tests.data.helpers import everything, noise, toy_table, write_folder

pytestmark = [
    pytest.mark.usefixtures("cache"),
    pytest.mark.filterwarnings("ignore::compogen.CompogenWarning"),
]
STROKES = noise(24, (8, 6)) > 127


def drawings(*colours):
    """RGBA images whose alpha channel is the drawing, in each of the colours in turn."""
    images = np.zeros((24, 8, 6, 4), np.uint8)
    images[..., :3] = np.resize(colours, (24, 3))[:, None, None]
    images[..., 3] = STROKES * 255
    return images


def png(image):
    Image.fromarray(image).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


@pytest.mark.parametrize(
    ("colours", "background", "name"),
    [
        ([(0, 0, 0)], 255, "white"),
        ([(5, 5, 9), (200, 0, 0)], 255, "white"),
        ([(255, 255, 255), (0, 0, 200)], 0, "black"),
        ([(0, 0, 0), (255, 255, 255)], 128, "grey"),
        ([(0, 0, 0), (255, 255, 255), (128, 128, 128)], 64, "dark grey"),
    ],
)
def test_a_drawing_of_any_colour_is_kept(tmp_path, on_disk, colours, background, name):
    images = drawings(*colours)
    paper = Image.new("RGBA", (6, 8), (background,) * 3)
    expected = np.array([Image.alpha_composite(paper, Image.fromarray(image)) for image in images])[..., :3]
    write_folder(tmp_path / "images", images)
    np.save(tmp_path / "a.npy", images.transpose(0, 3, 1, 2) / 255)
    for given, factors in [
        (images, toy_table()),
        (toy_table().assign(image=list(map(png, images))), None),
        *[(tmp_path / "images", None), (tmp_path / "a.npy", tmp_path / "images/labels.csv")]
        * 2,  # And cached.
    ]:
        data = load_dataset(given, factors=factors)
        assert np.array_equal(everything(data), expected)
        assert data.fingerprint == load_dataset(expected, factors=toy_table()).fingerprint
        assert [caveat.text.rpartition("laid over ")[2] for caveat in data.caveats] == [name]
        data.image_source.verify()


@pytest.mark.parametrize("mode", ["LA", "P"])
def test_black_drawings_in_grey_and_palette_files(tmp_path, mode):
    write_folder(tmp_path)
    for item, image in enumerate(drawings((0, 0, 0))):
        Image.fromarray(image).convert(mode).save(tmp_path / f"{item:03}.png")
    assert np.array_equal(everything(load_dataset(tmp_path))[..., 0], ~STROKES * 255)


def test_drawings_that_every_background_would_blank_are_refused():
    with pytest.raises(InputError, match="would be blank; lay them over a colour"):
        load_dataset(drawings(*[(level,) * 3 for level in (0, 64, 128, 192, 255)]), factors=toy_table())


@pytest.mark.parametrize("wrap", [bytes, lambda content: {"bytes": content, "path": None}])
def test_images_in_a_parquet_column_are_the_items(tmp_path, wrap):
    cells = [wrap(png(image)) for image in noise(24)]
    toy_table().assign(picture=cells).to_parquet(path := tmp_path / "a.parquet")
    data = pickle.loads(pickle.dumps(load_dataset(path)))
    assert np.array_equal(everything(data), noise(24))
    assert data.fingerprint == load_dataset(noise(24), factors=toy_table()).fingerprint

    toy_table().assign(picture=cells, mask=cells[::-1]).to_parquet(path)
    with pytest.raises(InputError, match="both 'picture' and 'mask': call the one to use `image`"):
        load_dataset(path)
    toy_table().assign(mask=cells[::-1], image=cells).to_parquet(path)
    assert load_dataset(path).fingerprint == data.fingerprint
    toy_table().assign(image=[*cells[:-1], None]).to_parquet(path)
    with pytest.raises(InputError, match="row 24, column 'image', cannot be read as an image"):
        load_dataset(path)


def test_hugging_faces_class_labels_are_classes(tmp_path):
    features = {"label": {"names": ["cube", "ball"], "_type": "ClassLabel"}, "size": {"_type": "Value"}}
    table = pa.Table.from_pandas(pd.DataFrame({"label": [0, 1, 1], "size": [1, 2, 2]}))
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "a.parquet")
    label, size = load_dataset(tmp_path / "a.parquet").factor_info
    assert (label.levels, label.categorical, size.categorical) == (("ball", "cube"), True, False)
