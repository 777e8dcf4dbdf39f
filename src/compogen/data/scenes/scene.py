"""What a scene is made of, and `render`, which draws it.

The ground is the plane z = 0. From a camera at azimuth 0, x runs to the right and y away. Angles are in degrees,
and colours are red, green and blue from 0 to 1.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from compogen.data.scenes.patterns import SIDE, TEXTURES
from compogen.data.scenes.shapes import REACH, SHAPES

Vector = tuple[float, float, float]


class Paint(NamedTuple):
    colour: Vector
    pattern: np.ndarray = TEXTURES["plain"]
    ink: Vector = (0.0, 0.0, 0.0)
    """The colour of the pattern."""
    repeats: float = 1.0
    """How many times the pattern fits across the solid."""
    gloss: float = 0.0
    """The brightness of the sun's highlight."""


class Solid(NamedTuple):
    shape: str
    paint: Paint
    centre: Vector
    size: float = 1.0
    """About half its height. An upright solid rests on the ground if its centre is this high."""
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0


class Camera(NamedTuple):
    target: Vector
    """The point in the middle of the picture."""
    distance: float
    width: float
    """How much the picture takes in from side to side, at the target."""
    elevation: float
    azimuth: float = 0.0
    roll: float = 0.0


class Light(NamedTuple):
    """A sun, placed as a camera is, and the even light of the sky."""

    elevation: float
    azimuth: float
    sunlight: float = 0.6
    ambient: float = 0.55


class Ground(NamedTuple):
    tiles: np.ndarray
    """n × n colours, which repeat; n is a power of two."""
    tile_size: float = 1.0
    angle: float = 0.0
    sharpness: float = 1.0
    """At 1 each tile fades evenly into the next. At 10 it does so within a tenth of its width."""


class Scene(NamedTuple):
    solids: tuple[Solid, ...]
    camera: Camera
    light: Light
    ground: Ground
    caption: str = ""
    attributes: tuple[dict[str, str], ...] = ()
    """Each solid's classes, such as its shape and its colour."""


class _Stage(NamedTuple):
    """A scene as the ray caster takes it."""

    eye: Vector
    forward: Vector
    right: Vector
    """From the middle of the picture to its edge, as is `up`."""
    up: Vector
    sun: Vector
    sunlight: float
    ambient: float
    tiles: np.ndarray
    tile_rows: Vector
    """A point's product with this is its row among the tiles."""
    tile_columns: Vector
    tile_depth: float
    """The share of the picture's height that a tile takes, times its distance."""
    sharpness: float
    solids: np.ndarray
    patterns: np.ndarray
    part_starts: np.ndarray
    """Each part's first row in `surfaces`, and then the number of rows."""
    surfaces: np.ndarray


_SOLID = np.dtype(
    [
        ("centre", float, 3),
        ("reach", float),
        (
            "axes",
            float,
            (3, 3),
        ),  # each divided by the size, so that they take an offset to the shape's own frame
        ("first_part", int),
        ("stop_part", int),
        ("colour", float, 3),
        ("ink", float, 3),
        ("repeats", float),
        ("gloss", float),
    ]
)


_PARTS = [part for parts in SHAPES.values() for part in parts]
_PART_SPANS = dict(zip(SHAPES, pairwise([0, *accumulate(map(len, SHAPES.values()))]), strict=True))
_PART_STARTS = np.array([0, *accumulate(map(len, _PARTS))])
_SURFACES = np.array([surface for part in _PARTS for surface in part], float)


def render(scene: Scene, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The scene's picture, as uint8 size×size×3, and its mask: 0 on the ground, and n + 1 where solid n is seen."""
    from compogen.kernels.ray_casting import draw

    image, mask = np.empty((size, size, 3), np.uint8), np.empty((size, size), np.uint8)
    draw(_stage(scene), image, mask)
    return image, mask


def _stage(scene: Scene) -> _Stage:
    from compogen.kernels.ray_casting import rotated_axes

    def axes(yaw: float, pitch: float = 0, roll: float = 0, *, length: float = 1) -> Sequence[Vector]:
        return rotated_axes(float(yaw), float(pitch), float(roll), float(length))

    solids, camera, light, ground, *_ = scene
    if (shape := ground.tiles.shape) != (len(ground.tiles),) * 2 + (3,) or shape[0].bit_count() != 1:
        raise ValueError(f"the ground's tiles must be n×n×3, where n is a power of two, and not {shape}")
    records = [
        (centre, REACH * size, axes(*angles, length=1 / size), *_PART_SPANS[name], paint.colour, *paint[2:])
        for name, paint, centre, size, *angles in solids
    ]
    view = camera.azimuth, -camera.elevation, camera.roll
    forward = axes(*view)[1]
    right, _, up = axes(*view, length=camera.width / camera.distance / 2)
    x, y, z = (float(camera.target[axis] - camera.distance * forward[axis]) for axis in range(3))
    tile_columns, tile_rows, _ = axes(ground.angle, length=1 / ground.tile_size)
    return _Stage(
        eye=(x, y, z),
        forward=forward,
        right=right,
        up=up,
        sun=axes(light.azimuth, -light.elevation, length=-1)[1],
        sunlight=float(light.sunlight),
        ambient=float(light.ambient),
        tiles=np.ascontiguousarray(ground.tiles, float),
        tile_rows=tile_rows,
        tile_columns=tile_columns,
        tile_depth=ground.tile_size * -forward[2] * camera.distance / camera.width,
        sharpness=float(ground.sharpness),
        solids=np.array(records, _SOLID),
        patterns=np.array([solid.paint.pattern for solid in solids], np.uint8).reshape(-1, SIDE, SIDE // 8),
        part_starts=_PART_STARTS,
        surfaces=_SURFACES,
    )
