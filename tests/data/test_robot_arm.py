import hashlib

import numpy as np
import pytest

from compogen.data import load_dataset, outline
from compogen.data.built_in.robot_arm import BACKGROUNDS, COLOURS, FULL, unpainted_scene
from compogen.data.scenes.scene import render

SIZES = (6, 6, 2, 3, 3, 40, 40)
N_POSES = 6 * 2 * 3 * 40 * 40


@pytest.fixture(scope="module")
def arm():
    return load_dataset("robot-arm")


def test_it_has_the_factors_of_mpi3d_and_their_sizes():
    ours, theirs = (
        [(one.name, one.size, one.categorical) for one in outline(name).factors]
        for name in ("robot-arm", "mpi3d-real")
    )
    assert ours == theirs


def test_mixing_channels_gives_what_drawing_in_colour_does(arm):
    for item in np.random.default_rng(0).integers(len(arm), size=20):
        colour, shape, size, height, rim, x, y = arm.factors[item]
        scene = unpainted_scene(np.ravel_multi_index((shape, size, height, x, y), (6, 2, 3, 40, 40)))
        mixture = np.array([[*COLOURS.values()][colour], [*BACKGROUNDS.values()][rim], [256] * 3]) / 256
        solids = [
            one._replace(paint=one.paint._replace(colour=one.paint.colour @ mixture)) for one in scene.solids
        ]
        painted = scene._replace(
            solids=solids, ground=scene.ground._replace(tiles=scene.ground.tiles @ mixture)
        )
        assert np.abs(render(painted, 64)[0].astype(int) - arm.images([item])[0]).max() <= 2


def test_the_object_is_small_and_always_whole_in_the_picture():
    for pose in np.random.default_rng(0).integers(N_POSES, size=500):
        scene = unpainted_scene(pose)
        assert scene.solids[-1].paint.colour == (FULL, 0, 0)
        held = render(scene, 64)[1] == len(scene.solids)
        assert 10 <= held.sum() <= 0.05 * held.size
        assert held[1:-1, 1:-1].sum() == held.sum()


@pytest.mark.parametrize("factor", range(len(SIZES)))
def test_one_step_of_any_factor_changes_the_image(arm, factor):
    factors = np.random.default_rng(factor).integers(SIZES, size=(100, len(SIZES)))
    moved = factors.copy()
    moved[:, factor] += np.where(moved[:, factor] > 0, -1, 1)
    before, after = (arm.images(np.ravel_multi_index(rows.T, SIZES)) for rows in (factors, moved))
    assert (before != after).any(axis=(1, 2, 3)).all()


def test_the_pixels_and_the_fingerprint_never_change(arm):
    assert (
        hashlib.md5(arm.images(np.arange(0, len(arm), 997))).hexdigest() == "9451cbd36e84404081ae6bcc12bfb1ac"
    )
    assert arm.fingerprint == "fe1bea24c8939370"
