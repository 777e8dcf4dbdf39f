"""The renderer against geometry, and the tasks' scenes and sentences against what they claim."""

import collections
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from compogen import load_dataset
from compogen.data.scenes.scene import Camera, Ground, Light, Paint, Scene, Solid, render
from compogen.data.scenes.tasks import COLOURS
from compogen.suites.suite import load_suite

TASKS = [
    task
    for name in ("compogen-2", "compogen-2-text", "compogen-2-captions")
    for task in load_suite(name).tasks
]
WHITE = Paint((1, 1, 1))


def staged(*solids, sun=90, elevation=0.001):
    return Scene(solids, Camera((0, 0, 3), 10, 4, elevation), Light(sun, 0), Ground(np.full((1, 1, 3), 0.5)))


@pytest.mark.parametrize("size", [64, 224])
def test_a_sphere_covers_the_disc_that_perspective_gives(size):
    _, mask = render(staged(Solid("sphere", WHITE, (0, 0, 3))), size)
    radius = size / 4 * 10 * np.tan(np.arcsin(0.9 / 10))
    assert mask.sum() == pytest.approx(np.pi * radius**2, rel=0.03)


def test_a_near_solid_hides_a_far_one_in_either_order():
    near, far = Solid("sphere", WHITE, (0, -2, 3), 0.5), Solid("cube", WHITE, (0, 2, 3), 1.5)
    assert [render(staged(*solids), 64)[1][32, 32] for solids in ((near, far), (far, near))] == [1, 2]


def test_a_solid_is_lit_from_the_sun_and_shades_the_ground():
    image, mask = render(staged(Solid("sphere", WHITE, (0, 0, 3))), 64)
    rows = np.flatnonzero(mask[:, 32])
    assert image[rows[2], 32, 0] > image[rows[-3], 32, 0] + 50
    image, mask = render(staged(Solid("sphere", WHITE, (0, 0, 1.2)), elevation=60), 64)
    ground = image[mask == 0, 0]
    assert np.mean(ground < 0.8 * np.median(ground)) > 0.01


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.data.name)
def test_each_task_has_the_data_that_it_pins(task):
    assert load_dataset(task.data.name).fingerprint == task.fingerprint


def test_the_pixels_do_not_depend_on_the_processors_vector_units(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    plain["NPY_DISABLE_CPU_FEATURES"] = "X86_V3 X86_V4"
    code = "import compogen; print(compogen.load_dataset('scenes-shape-texture').fingerprint)"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | plain, text=True)
    assert printed.strip() == load_dataset("scenes-shape-texture").fingerprint


def test_each_object_of_binding_has_its_colour_and_twins_differ_in_nothing_else():
    data = load_dataset("scenes-binding")
    items, hues = (
        np.arange(72),
        np.array([hue / np.linalg.norm(hue) for hue in np.array([*COLOURS.values()])]),
    )
    images, masks = data.images(items), data.masks(items)
    read = [
        [(hues @ np.median(image[mask == n], axis=0)).argmax() for n in (1, 2)]
        for image, mask in zip(images, masks, strict=True)
    ]
    assert np.mean(read == data.factors[items]) > 0.97
    twins = [data.factors[items].tolist().index([b, a]) for a, b in data.factors[items].tolist()]
    np.testing.assert_array_equal(masks, masks[twins])
    assert np.mean((images != images[twins]).any(axis=3)[masks == 0]) < 0.05
    for (cube, sphere), caption in zip(data.factors[items], data.captions(items), strict=True):
        assert f"{[*COLOURS][cube]} cube" in caption and f"{[*COLOURS][sphere]} sphere" in caption


def test_a_larger_image_is_the_same_scene():
    data = load_dataset("scenes-left-of")
    shrunk = data.images([0, 1], size=192).reshape(2, 64, 3, 64, 3, 3).mean(axis=(2, 4))
    assert np.abs(shrunk - data.images([0, 1])).mean() < 3


@pytest.mark.parametrize("name", ["roles", "adjectives", "relation"])
def test_neither_words_nor_their_positions_say_which_target_is_which(name):
    data = load_dataset(f"sentences-{name}")
    sentences, classes = data.items(np.arange(len(data))), data.factor_info[0].levels
    assert len(set(sentences)) == len(sentences)
    words = [re.findall(r"\w+", sentence.lower()) for sentence in sentences]
    bags = collections.Counter(
        (frame, *sorted(own)) for frame, own in zip(data.aside["frame"].indices, words, strict=True)
    )
    assert set(bags.values()) == {2}
    from_end = [
        collections.Counter(len(own) - own.index(classes[k]) for own, k in zip(words, column, strict=True))
        for column in data.factors.T
    ]
    assert all(abs(from_end[0][at] - from_end[1][at]) < 0.02 * len(data) for at in from_end[0] | from_end[1])
