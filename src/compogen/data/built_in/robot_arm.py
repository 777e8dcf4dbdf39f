"""`robot-arm`: an arm swings a small object over a stage. It has MPI3D's factors and their sizes, but is not MPI3D.

Light is linear in a surface's colour. So a pose is drawn once, with the object in the red channel, the stage's rim in
the green and all that is grey in the blue, and its eighteen items are mixtures of those three channels.
"""

import hashlib
import math
from functools import cache, cached_property

import numpy as np

from compogen.data.declaration import Outline
from compogen.data.factor import Factor
from compogen.data.pixels import Images
from compogen.data.scenes.scene import Camera, Ground, Light, Paint, Scene, Solid, Vector, render

SIDE = 64
COLOURS = {
    "white": (250, 250, 245),
    "green": (70, 210, 100),
    "red": (240, 55, 40),
    "blue": (55, 110, 240),
    "brown": (140, 90, 50),
    "olive": (140, 145, 55),
}
SHAPES = ("cone", "cube", "cylinder", "hourglass", "snowman", "sphere")
SIZES = {"small": 0.45, "large": 0.7}
ELEVATIONS = {"top": 45, "centre": 34, "bottom": 23}
BACKGROUNDS = {"purple": (115, 95, 170), "sea-green": (70, 130, 115), "salmon": (145, 105, 100)}
ANGLES = 40
SHOULDER: Vector = (0.0, 0.0, 2.0)
ARM_LENGTH = 2.2
FULL = 0.86
"""The lightest paint that the sun and the sky together do not take past the end of a channel."""

_FACTORS = (
    Factor("colour", tuple(COLOURS), categorical=True),
    Factor("shape", SHAPES, categorical=True),
    Factor("size", tuple(SIZES), categorical=True),
    Factor("height", tuple(ELEVATIONS), categorical=False),
    Factor("background", tuple(BACKGROUNDS), categorical=True),
    Factor.ordered("x", ANGLES),
    Factor.ordered("y", ANGLES),
)
_POSES = (len(SHAPES), len(SIZES), len(ELEVATIONS), ANGLES, ANGLES)
_MIXTURES = np.array(
    [[(colour, rim, (256,) * 3) for rim in BACKGROUNDS.values()] for colour in COLOURS.values()], np.float32
)
"""Whole numbers of 256ths, so that mixing is exact on every CPU."""


def unpainted_scene(pose: int) -> Scene:
    """x turns the arm about its post, from left to right, and y raises it. The object turns with the arm."""
    from compogen.kernels.ray_casting import rotated_axes

    shape, size_index, height, x, y = map(int, np.unravel_index(pose, _POSES))
    size, elevation = [*SIZES.values()][size_index], [*ELEVATIONS.values()][height]
    angles = 180 * x / (ANGLES - 1) - 90, 110 - 80 * y / (ANGLES - 1), 0.0
    direction = rotated_axes(*angles, 1.0)[2]

    def along_arm(distance: float) -> Vector:
        right, back, up = (start + distance * step for start, step in zip(SHOULDER, direction, strict=True))
        return right, back, up

    post = Solid("cylinder", Paint((0, 0, 0.07)), centre=(0, 0, 1))
    arm = Solid("rod", Paint((0, 0, 0.3)), along_arm(ARM_LENGTH / 2), ARM_LENGTH / 2, *angles)
    held = Solid(SHAPES[shape], Paint((FULL, 0, 0)), along_arm(ARM_LENGTH + size / 2), size, *angles)
    camera = Camera(target=(0, 0, 2.2), distance=13, width=8, elevation=elevation)
    return Scene((post, arm, held), camera, Light(elevation=60, azimuth=-30), _stage())


@cache
def _stage() -> Ground:
    """A disc with a rim, on a dark floor."""
    # Tiles repeat, so the last ones lie just before the origin.
    offsets = np.minimum(np.arange(512), 512 - np.arange(512))
    ring = np.digitize(offsets[:, None] ** 2 + offsets**2, [40**2, 48**2])
    return Ground(np.array([(0, 0, 0.2), (0, FULL, 0), (0, 0, 0.08)])[ring], tile_size=0.15)


@cache
def _unpainted(pose: int) -> np.ndarray:
    """All the poses together take 700 MB, which is about half of what the usual train items do."""
    return render(unpainted_scene(pose), SIDE)[0].reshape(-1, 3)


class RobotArm(Images):
    shape = (SIDE, SIDE, 3)

    def read(self, items: np.ndarray) -> np.ndarray:
        colour, shape, size, height, rim, x, y = np.unravel_index(items, [one.size for one in _FACTORS])
        poses = np.ravel_multi_index((shape, size, height, x, y), _POSES).tolist()
        images = np.empty((len(items), SIDE * SIDE, 3), np.uint8)
        for image, pose, mixture in zip(images, poses, _MIXTURES[colour, rim] / 256, strict=True):
            image[:] = _unpainted(pose).astype(np.float32) @ mixture
        return images.reshape(-1, *self.shape)

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.arange(math.prod(factor.size for factor in _FACTORS), dtype="<u8")

    @cached_property
    def digest(self) -> str:
        """It takes in some images, so that a change to the renderer changes the fingerprint."""
        return hashlib.sha256(self.read(self.hashes[::10_007].astype(int)).tobytes()).hexdigest()


OUTLINE = Outline(
    factors=_FACTORS,
    image_shape=RobotArm.shape,
    licence="MIT",
    credit="Drawn by compogen, with the factors of Gondal et al., MPI3D (NeurIPS 2019)",
    render=RobotArm,
)
