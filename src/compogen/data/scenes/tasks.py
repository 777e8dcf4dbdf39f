"""The benchmark's tasks: for each, two targets and how to compose a scene that shows a value of each.

No random draw depends on the targets' values. So nothing else in a scene gives them away, and the same draws with
the two values exchanged make a scene's twin.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from compogen.data.objects import Answer
from compogen.data.scenes.patterns import TEXTURES, TYPEFACES, glyph
from compogen.data.scenes.scene import Camera, Ground, Light, Paint, Scene, Solid, Vector

T = TypeVar("T")

SHAPES = ("sphere", "cube", "cylinder", "cone", "cross", "hourglass", "mushroom", "arch", "snowman")
COLOURS: dict[str, Vector] = {
    "red": (0.9, 0.1, 0.1),
    "orange": (1.0, 0.5, 0.08),
    "yellow": (0.98, 0.95, 0.12),
    "green": (0.12, 0.72, 0.15),
    "cyan": (0.12, 0.9, 0.92),
    "blue": (0.13, 0.25, 0.95),
    "purple": (0.52, 0.12, 0.8),
    "white": (0.95, 0.95, 0.95),
    "pink": (1.0, 0.52, 0.72),
}
PLACES = {
    "back left": (-1, 1),
    "back": (0, 1),
    "back right": (1, 1),
    "right": (1, 0),
    "front right": (1, -1),
    "front": (0, -1),
    "front left": (-1, -1),
    "left": (-1, 0),
}
LETTERS = tuple("abdefgmp")
APART = 1.05
"""How far each of two objects that stand side by side is from the middle."""
TILES = 8
_PALETTE = np.array(list(COLOURS.values()))


class Draws:
    """Random numbers from a hash of a key, since NumPy's and Python's distributions may change between versions."""

    def __init__(self, *key: object) -> None:
        stream = hashlib.shake_128(" ".join(map(str, key)).encode())
        fractions = np.frombuffer(stream.digest(2 * 256), "<u2") / 2**16
        self.tiles = fractions[: TILES * TILES * 3].reshape(TILES, TILES, 3)
        self._fractions: list[float] = fractions[self.tiles.size :].tolist()

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._fractions.pop()

    def within(self, bound: float) -> float:
        return self.uniform(-bound, bound)

    def choice(self, options: Sequence[T]) -> T:
        return options[int(len(options) * self._fractions.pop())]


def _paint(draws: Draws, colour: str) -> Paint:
    red, green, blue = COLOURS[colour]
    tinted = red + draws.within(0.07), green + draws.within(0.07), blue + draws.within(0.07)
    return Paint(tinted, gloss=draws.uniform(0.1, 0.5))


def _inked(draws: Draws, pattern: np.ndarray, repeats: float) -> Paint:
    """Dark ink on any light colour."""
    light = draws.uniform(0.55, 1), draws.uniform(0.55, 1), draws.uniform(0.3, 1)
    dark = draws.uniform(0, 0.4), draws.uniform(0, 0.25), draws.uniform(0, 0.5)
    return Paint(light, pattern, dark, repeats)


def _standing(draws: Draws, shape: str, paint: Paint, x: float, y: float, size: float) -> Solid:
    """A solid that hovers just above the ground, turned and tilted a little."""
    roll = draws.within(25 if shape == "board" else 30)
    yaw, pitch = draws.within(35), draws.within(20) - 15
    return Solid(shape, paint, (x, y, 1.3 * size), size, yaw, pitch, roll)


def _alone(draws: Draws, shape: str, paint: Paint) -> Solid:
    x, y = draws.within(0.55), draws.within(1.1)
    return _standing(draws, shape, paint, x, y, draws.uniform(0.8, 1.15))


def _camera(draws: Draws, width: float, height: float = 1.25) -> Camera:
    return Camera((0, 0, height), 9, width, elevation=draws.uniform(22, 34), roll=draws.within(12))


def _scene(
    draws: Draws, solids: Sequence[Solid], camera: Camera, caption: str, *attributes: dict[str, str]
) -> Scene:
    """The ground is a patchwork of the solids' own colours, so that no colour picks an object out."""
    light = Light(draws.uniform(30, 60), draws.within(60), draws.uniform(0.5, 0.7), draws.uniform(0.5, 0.6))
    hue, other = (len(_PALETTE) * draws.tiles[..., :2]).astype(int).transpose(2, 0, 1)
    tiles = 0.7 * _PALETTE[hue] + 0.3 * _PALETTE[other]
    tiles *= 0.5 + 0.5 * draws.tiles[..., 2:]
    ground = Ground(tiles, draws.uniform(1.5, 2.5), draws.uniform(0, 360), draws.uniform(5, 30))
    return Scene(tuple(solids), camera, light, ground, caption, attributes)


def _a(words: str) -> str:
    return f"{'an' if words.startswith(('a', 'e', 'i', 'o', 'hour')) else 'a'} {words}"


def _shape_and_colour(draws: Draws, shape: str, colour: str) -> Scene:
    solid = _alone(draws, shape, _paint(draws, colour))
    return _scene(
        draws,
        [solid],
        _camera(draws, 3.7),
        _a(f"{colour} {shape}"),
        {"shape": shape, "colour": colour},
    )


def _shape_and_texture(draws: Draws, shape: str, texture: str) -> Scene:
    solid = _alone(draws, shape, _inked(draws, TEXTURES[texture], draws.uniform(2.6, 3.4)))
    caption = _a(f"plain {shape}" if texture == "plain" else f"{shape} with {texture}")
    return _scene(draws, [solid], _camera(draws, 3.7), caption, {"shape": shape, "texture": texture})


def _shape_and_place(draws: Draws, shape: str, place: str) -> Scene:
    across, back = PLACES[place]
    x, y = (1.2 + 0.1 * back) * across + draws.within(0.2), 0.15 + 2.2 * back + draws.within(0.3)
    colour = draws.choice(list(COLOURS))
    solid = _standing(draws, shape, _paint(draws, colour), x, y, draws.uniform(0.8, 0.95))
    camera = Camera((0, 0, 1.2), 16, 4.7, elevation=draws.uniform(28, 33), roll=draws.within(4))
    attributes = {"shape": shape, "colour": colour, "place": place}
    return _scene(draws, [solid], camera, f"{_a(shape)} at the {place}", attributes)


def _binding(draws: Draws, cube_colour: str, sphere_colour: str) -> Scene:
    x, y = draws.choice([-1, 1]) * draws.uniform(0.7, 1), draws.choice([-1, 1]) * draws.uniform(0.5, 1.1)
    objects = [{"shape": "cube", "colour": cube_colour}, {"shape": "sphere", "colour": sphere_colour}]
    solids = [
        _standing(
            draws, one["shape"], _paint(draws, one["colour"]), side * x, side * y, draws.uniform(0.75, 0.95)
        )
        for one, side in zip(objects, (1, -1), strict=True)
    ]
    phrases = [f"{_a(cube_colour)} cube", f"{_a(sphere_colour)} sphere"]
    caption = " and ".join(draws.choice([phrases, phrases[::-1]]))
    return _scene(draws, solids, _camera(draws, 4.2, 1.05), caption, *objects)


def _left_of(draws: Draws, left_shape: str, right_shape: str) -> Scene:
    objects = [{"shape": shape, "colour": draws.choice(list(COLOURS))} for shape in (left_shape, right_shape)]
    solids = []
    for one, side in zip(objects, (-1, 1), strict=True):
        x, y = side * APART + draws.within(0.1), draws.within(1.4)
        solids.append(
            _standing(draws, one["shape"], _paint(draws, one["colour"]), x, y, draws.uniform(0.8, 0.95))
        )
    left, right = _a(left_shape), _a(right_shape)
    caption = draws.choice([f"{left} to the left of {right}", f"{right} to the right of {left}"])
    return _scene(draws, solids, _camera(draws, 4.4, 1.1), caption, *objects)


def _letter_and_typeface(draws: Draws, letter: str, typeface: str) -> Scene:
    solid = _alone(draws, "board", _inked(draws, glyph(letter, typeface), 1))
    caption = f"the letter {letter} in {typeface} type"
    return _scene(draws, [solid], _camera(draws, 3.2), caption, {"letter": letter, "typeface": typeface})


class SceneTask(NamedTuple):
    targets: dict[str, tuple[str, ...]]
    """The two targets' names, each with its classes."""
    compose: Callable[[Draws, str, str], Scene]
    roles: tuple[Mapping[str, str | float], ...] = ({},)
    """What tells the scene's objects apart. With two, the targets are the same attribute of each."""

    @property
    def twins(self) -> bool:
        """Whether each scene has a twin, in which the two targets' classes are exchanged."""
        return len(self.roles) == 2

    @property
    def answers(self) -> dict[str, Answer]:
        return {name: Answer(self.twins * k, name.rpartition("_")[2]) for k, name in enumerate(self.targets)}


# A task of binding has nine classes, so that its diagonals make four equal pairs. The others have eight.
SCENE_TASKS = {
    "shape-colour": SceneTask({"shape": SHAPES[:8], "colour": tuple(COLOURS)[:8]}, _shape_and_colour),
    "shape-texture": SceneTask({"shape": SHAPES[:8], "texture": tuple(TEXTURES)}, _shape_and_texture),
    "shape-place": SceneTask({"shape": SHAPES[:8], "place": tuple(PLACES)}, _shape_and_place),
    "letter-typeface": SceneTask({"letter": LETTERS, "typeface": tuple(TYPEFACES)}, _letter_and_typeface),
    "binding": SceneTask(
        dict.fromkeys(("cube_colour", "sphere_colour"), tuple(COLOURS)),
        _binding,
        ({"shape": "cube"}, {"shape": "sphere"}),
    ),
    "left-of": SceneTask(
        dict.fromkeys(("left_shape", "right_shape"), SHAPES), _left_of, ({"x": -APART}, {"x": APART})
    ),
}
