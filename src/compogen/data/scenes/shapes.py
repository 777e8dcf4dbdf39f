"""The solids that a scene can hold. Each is a union of convex parts, and a part is what lies inside all its surfaces.

A shape's own frame has x to the right, y to the back and z up. It rests on z = −1, and is at most 2 high and 2 wide.
"""

Surface = tuple[float, float, float, float, float, float, float]
"""The numbers a to g of a quadric, whose inside is a·x² + b·y² + c·z² + d·x + e·y + f·z + g ≤ 0."""
Part = list[Surface]
Span = tuple[float, float]

REACH = 1.5
"""No point of any shape is farther than this from its origin."""


def _slab(axis: int, low: float, high: float) -> Surface:
    """What lies between two parallel planes: (x − low)·(x − high) ≤ 0, for the first axis."""
    x, y, z = (float(axis == other) for other in range(3))
    return x, y, z, -x * (low + high), -y * (low + high), -z * (low + high), low * high


def _box(x: Span, y: Span, z: Span) -> Part:
    return [_slab(0, *x), _slab(2, *z), _slab(1, *y)]


def _ball(radius: float, x: float = 0, z: float = 0) -> Part:
    return [(1, 1, 1, -2 * x, 0, -2 * z, x * x + z * z - radius * radius)]


def _cylinder(radius: float, z: Span) -> Part:
    return [(1, 1, 0, 0, 0, 0, -radius * radius), _slab(2, *z)]


def _cone(radius: float, base: float, tip: float, end: float) -> Part:
    """From its base to the height `end`. The slab must come first: it picks one half of the double cone."""
    flare = radius * radius / ((base - tip) * (base - tip))
    return [_slab(2, *sorted([base, end])), (1, 1, -flare, 0, 0, 2 * flare * tip, -flare * tip * tip)]


SHAPES: dict[str, list[Part]] = {
    "sphere": [_ball(0.9, z=-0.1)],
    "cube": [_box((-0.75, 0.75), (-0.75, 0.75), (-1, 0.5))],
    "cylinder": [_cylinder(0.55, (-1, 0.95))],
    "cone": [_cone(0.9, base=-1, tip=1, end=0.99)],
    "cross": [_box((-0.3, 0.3), (-0.25, 0.25), (-1, 1)), _box((-1, 1), (-0.24, 0.24), (-0.3, 0.3))],
    "hourglass": [_cone(0.8, base=-1, tip=0.2, end=0), _cone(0.8, base=0.9, tip=-0.2, end=0)],
    "mushroom": [[*_ball(1, z=-0.1), _slab(2, 0.15, 1)], _cylinder(0.3, (-1, 0.2))],
    "arch": [
        _box((-1, -0.5), (-0.25, 0.25), (-1, 0.3)),
        _box((0.5, 1), (-0.25, 0.25), (-1, 0.3)),
        _box((-1, 1), (-0.25, 0.25), (0.3, 0.8)),
    ],
    "snowman": [_ball(0.66, z=-0.34), _ball(0.44, z=0.56)],
    "board": [_box((-1, 1), (-0.05, 0.05), (-1, 1))],
    "rod": [_cylinder(0.08, (-1, 1))],
}
