import hashlib

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from compogen import InputError
from compogen.data import load_dataset, outline
from compogen.data.built_in import raster
from compogen.data.built_in.colour_sprites import BACKGROUNDS, COLOURS
from compogen.data.cache import cached_words
from compogen.data.catalogue import PUBLISHED

GRIDS = ("dsprites", "dsprites-full", "colour-sprites", "two-shapes")
"""The sets that have each combination once. The scenes and the sentences have tests of their own."""


def test_the_published_images_are_reproduced(shared):
    published = np.load(shared / "data/dsprites_subset.npz")
    items = published["original_dataset_indices"]
    data = load_dataset("dsprites-full")
    wrong_pixels = (data.images(items)[..., 0] != published["imgs"] * 255).sum(axis=(1, 2))
    assert (wrong_pixels == 0).sum() >= 19_997
    assert wrong_pixels.max() <= 1
    assert np.array_equal(data.factors[items], published["latents_classes"])


def test_sprites_are_the_pixel_centres_inside_their_outlines(dsprites):
    items = np.random.default_rng(0).choice(len(dsprites), 60)
    centres = np.indices((64, 64)).reshape(2, -1).T[:, ::-1] + 0.5
    wrong = 0
    for image, (shape, scale, angle, x, y) in zip(
        dsprites.images(items), dsprites.factors[items], strict=True
    ):
        vertices = np.column_stack(raster.outline(shape, scale, angle)) + 16 + 32 * np.array([x, y]) / 31
        inside = Polygon(np.rint(vertices * 256) / 256).contains_points(centres)
        wrong += (inside != (image.ravel() == 255)).sum()
    assert wrong <= 2  # a centre exactly on an edge may go either way


def test_the_pixels_and_the_fingerprints_never_change(dsprites):
    colour = load_dataset("colour-sprites")
    digests = [
        hashlib.md5(data.images(np.arange(0, len(data), 97))).hexdigest() for data in (dsprites, colour)
    ]
    assert digests == ["dec77298701a6510d37c3105372431d8", "cf8b4013aa7a8794e983a1fddc41125f"]
    assert [load_dataset(name).fingerprint for name in GRIDS] == [
        "12184b2587844a33",
        "c24db12715cc179d",
        "177d0d781e5371e2",
        "a02cda814527edae",
    ]


def test_the_papers_subset_is_the_first_ten_orientations(dsprites):
    full = load_dataset("dsprites-full")
    kept = np.flatnonzero(full.factors[:, 2] < 10)
    assert np.array_equal(full.factors[kept], dsprites.factors)
    assert np.array_equal(full.images(kept[::501]), dsprites.images(np.arange(0, len(kept), 501)))


@pytest.mark.parametrize("name", [*GRIDS, *PUBLISHED])
def test_every_built_in_set_keeps_the_contract(name):
    known = outline(name)
    data = known.open(name)
    assert known.licence and known.credit and (known.home or known.render)
    assert all(0 < index < data.sizes[data.column_of(factor)] for factor, index in known.thresholds.items())
    assert (name in GRIDS) == data.has_images
    if not data.has_images:
        return
    distinct = 715_706 if name == "dsprites-full" else len(data)
    assert (len(data), data.image_shape) == (known.n_items, known.image_shape)
    assert np.array_equal(np.ravel_multi_index(data.factors.T, data.sizes), np.arange(len(data)))
    assert len(np.unique(data.image_source.hashes)) == distinct
    images = data.images([0, len(data) - 1])
    assert (images.dtype, images.shape) == (np.uint8, (2, *known.image_shape))
    assert data.images([]).shape == (0, *known.image_shape)


def test_colour_sprites_are_dsprites_in_paint(dsprites):
    data = load_dataset("colour-sprites")
    items = np.random.default_rng(0).choice(len(data), 200)
    colour, background, shape, scale, angle, x, y = data.factors[items].T
    plain = np.ravel_multi_index((shape, 1 + 2 * scale, 4 * angle, 2 * x, 2 * y), dsprites.sizes)
    front, back = np.array([*COLOURS.values()])[colour], np.array([*BACKGROUNDS.values()])[background]
    expected = np.where(dsprites.images(plain) > 0, front[:, None, None], back[:, None, None])
    assert np.array_equal(data.images(items), expected)


def test_every_factor_of_two_shapes_can_be_read_from_the_image():
    data = load_dataset("two-shapes")
    assert (
        hashlib.md5(data.images(np.arange(0, len(data), 97))).hexdigest()
        == "93dd7e3750dd677fa120d905dd2ca3b0"
    )
    # Colours only name the regions, so two of them stand for all.
    items = np.flatnonzero((data.factors[:, [0, 3]] < 2).all(axis=1))
    assert len(
        {hashlib.md5(image).digest() for part in np.split(items, 16) for image in data.images(part)}
    ) == len(items)
    image = data.images(np.ravel_multi_index((1, 0, 7, 3, 6, 1), data.sizes))[0]
    for colour, centre in (("red", [53, 11]), ("green", [17, 47])):
        pixels = np.argwhere((image == COLOURS[colour]).all(axis=2))
        assert (len(pixels), (pixels.mean(axis=0) + 0.5).tolist()) == (144, centre)


@pytest.mark.parametrize("items", [[-1], [184_320], [0.5], [[0]], [True]])
def test_items_that_do_not_exist_are_refused(dsprites, items):
    with pytest.raises(InputError, match="item"):
        dsprites.images(items)


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'colour-sprites'"):
        load_dataset("color-sprites")


@pytest.mark.parametrize("damage", [lambda old: old[:-9], lambda old: b"\xff" + old[1:], lambda old: b""])
def test_the_cache_is_used_unless_it_is_damaged(tmp_path, damage):
    path, calls = tmp_path / "words", []

    def words():
        return cached_words(path, 3, lambda: calls.append(1) or np.arange(3)).tolist()

    assert (words(), words(), len(calls)) == ([0, 1, 2], [0, 1, 2], 1)
    path.write_bytes(damage(path.read_bytes()))
    assert (words(), words(), len(calls)) == ([0, 1, 2], [0, 1, 2], 2)


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert cached_words(tmp_path / "file/words", 2, lambda: np.arange(2)).tolist() == [0, 1]
