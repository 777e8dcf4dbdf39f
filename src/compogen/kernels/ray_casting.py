"""A ray caster: solids bounded by quadrics, on the ground z = 0, under one sun.

It computes only with +, −, ×, ÷ and square roots, which IEEE 754 rounds in one way, and the compiler may neither
reorder nor fuse them. So its pixels are the same on every CPU, and the same as Python's interpreter gives.
Rays go through each step in batches, as 3×N arrays, so that the compiler can vectorise the loops.
`data/scenes/scene.py` prepares the inputs.
"""

from math import floor, pi, sqrt
from typing import Any

import numpy as np

from compogen.kernels.compiling import kernel, subroutine

Array = np.ndarray
Vector = tuple[float, float, float]

EDGE_SAMPLES = ((0.375, 0.125), (0.875, 0.375), (0.625, 0.875), (0.125, 0.625))
"""Where more rays go through a pixel on an edge: a rotated grid, so that no two share a row or a column."""
BATCH = 400
CLEARANCE = 1e-6
"""A ray stops short of its hit by this share, or rounding could put the surface between that point and the sun."""
FAR = 1e6
"""Where a ray ends if it meets nothing."""
SKY = (0.75, 0.8, 0.85)

_inlined = subroutine(forceinline=True)
_allocating = subroutine(_nrt=True)


@kernel
def draw(stage: Any, image: Array, mask: Array) -> None:
    """Fill a square uint8 image, and a mask that is 0 on the ground and n + 1 where solid n is seen."""
    size = len(image)
    places = np.empty((2, size * size))
    for row in range(size):
        for column in range(size):
            places[0, row * size + column], places[1, row * size + column] = column + 0.5, row + 0.5
    colours, solids, regions = _trace(stage, size, places)

    edges, samples = _edges(regions, size), len(EDGE_SAMPLES)
    places = np.empty((2, len(edges) * samples))
    for edge, pixel in enumerate(edges):
        for sample, (across, down) in enumerate(EDGE_SAMPLES, edge * samples):
            places[0, sample], places[1, sample] = pixel % size + across, pixel // size + down
    more, _, _ = _trace(stage, size, places)
    for edge, pixel in enumerate(edges):
        total = _get(colours, pixel)
        for sample in range(edge * samples, (edge + 1) * samples):
            total = _add(total, _get(more, sample), 1.0)
        _set(colours, pixel, _scale(total, 1 / (1 + samples)))

    flat_image, flat_mask = image.reshape(-1, 3), mask.reshape(-1)
    for pixel in range(size * size):
        flat_mask[pixel] = solids[pixel] + 1
        for channel in range(3):
            flat_image[pixel, channel] = int(255 * min(max(colours[channel, pixel], 0.0), 1.0) + 0.5)


@_allocating
def _edges(regions: Array, size: int) -> Array:
    """The pixels that have a neighbour in another region."""
    on_edge = np.zeros(size * size, np.bool_)
    for row in range(size):
        for pixel in range(row * size, (row + 1) * size):
            if pixel > row * size and regions[pixel] != regions[pixel - 1]:
                on_edge[pixel] = on_edge[pixel - 1] = True
            if row > 0 and regions[pixel] != regions[pixel - size]:
                on_edge[pixel] = on_edge[pixel - size] = True
    return np.nonzero(on_edge)[0]


@_allocating
def _trace(stage: Any, size: int, places: Array) -> tuple[Array, Array, Array]:
    """What is seen at places in the picture: the colour, the solid or −1, and the region.

    A region is a number that stays the same until the solid, the surface, the ink or the shadow changes.
    """
    count = places.shape[1]
    colours, solids, regions = np.empty((3, count)), np.empty(count, np.int64), np.empty(count, np.int64)
    for first in range(0, count, BATCH):
        batch = min(BATCH, count - first)
        rays, points, distances = np.empty((3, batch)), np.empty((3, batch)), np.empty(batch)
        _from_eye(stage, size, places[0][first:], places[1][first:], points, rays, distances)
        hits, surfaces = _cast(stage, points, rays, distances)
        to_sun = np.empty((3, batch))
        _to_sun(stage, rays, distances, points, to_sun)
        obstacles, _ = _cast(stage, points, to_sun, np.full(batch, FAR))

        for n in range(batch):
            point, sunlit, inked = _get(points, n), obstacles[n] < 0, False
            if hits[n] >= 0:
                colour, inked = _solid_colour(stage, hits[n], surfaces[n], point, sunlit)
            elif distances[n] < FAR:
                tile = _ground_colour(stage, point, size / distances[n])
                colour = _scale(tile, _brightness(stage, (0.0, 0.0, 1.0), sunlit))
            else:
                colour = SKY
            _set(colours, first + n, colour)
            solids[first + n] = hits[n]
            regions[first + n] = 4 * (hits[n] * len(stage.surfaces) + surfaces[n]) + 2 * inked + sunlit
    return colours, solids, regions


@subroutine
def _from_eye(
    stage: Any, size: int, across: Array, down: Array, origins: Array, rays: Array, distances: Array
) -> None:
    """Aim the rays through places in the picture, and end them on the ground."""
    for n in range(len(distances)):
        ray = _add(stage.forward, stage.right, across[n] * (2 / size) - 1)
        ray = _add(ray, stage.up, 1 - down[n] * (2 / size))
        _set(rays, n, ray)
        _set(origins, n, stage.eye)
        distances[n] = -stage.eye[2] / ray[2] if ray[2] < 0 else FAR


@subroutine
def _to_sun(stage: Any, from_eye: Array, distances: Array, origins: Array, rays: Array) -> None:
    for n in range(len(distances)):
        _set(origins, n, _add(stage.eye, _get(from_eye, n), distances[n] * (1 - CLEARANCE)))
        _set(rays, n, stage.sun)


@_allocating
def _cast(stage: Any, origins: Array, rays: Array, distances: Array) -> tuple[Array, Array]:
    """Shorten each ray's distance to its first hit. Return the solids and the surfaces that are hit, or −1."""
    count = len(distances)
    solids, surfaces = np.full(count, -1), np.full(count, -1)
    nearby, entered = np.empty(count, np.uint64), np.empty(count, np.int64)
    own_origins, own_rays = np.empty((3, count)), np.empty((3, count))
    starts, stops = np.empty(count), np.empty(count)
    for index in range(len(stage.solids)):
        solid = stage.solids[index]
        found = _select(solid, origins, rays, nearby, own_origins, own_rays)
        for part in range(solid["first_part"], solid["stop_part"]):
            for n in range(found):
                starts[n], stops[n], entered[n] = 0.0, FAR, -1
            for surface in range(stage.part_starts[part], stage.part_starts[part + 1]):
                _clip(stage.surfaces, surface, own_origins, own_rays, starts, stops, entered[:found])
            for n in range(found):
                ray = nearby[n]
                if entered[n] >= 0 and starts[n] < min(stops[n], distances[ray]):
                    distances[ray], solids[ray], surfaces[ray] = starts[n], index, entered[n]
    return solids, surfaces


@subroutine
def _select(
    solid: Any, origins: Array, rays: Array, nearby: Array, own_origins: Array, own_rays: Array
) -> int:
    """List the rays that pass through a ball around the solid, put them in its own frame, and count them."""
    centre, reach, axes, found = _vector(solid["centre"]), solid["reach"], _axes(solid), np.uint64(0)
    for n in range(len(nearby)):
        offset, ray = _add(_get(origins, n), centre, -1.0), _get(rays, n)
        along = min(_dot(offset, ray), 0.0)
        nearby[n] = along * along > (_dot(offset, offset) - reach * reach) * _dot(ray, ray)
    for n in range(len(nearby)):
        if nearby[n]:
            nearby[found] = n
            _set(own_origins, found, _get(origins, n))
            _set(own_rays, found, _get(rays, n))
            found += np.uint64(1)
    for n in range(np.int64(found)):
        _set(own_origins, n, _project(axes, _add(_get(own_origins, n), centre, -1.0)))
        _set(own_rays, n, _project(axes, _get(own_rays, n)))
    return np.int64(found)  # type: ignore[return-value]


@subroutine
def _clip(
    surfaces: Array, surface: int, origins: Array, rays: Array, starts: Array, stops: Array, entered: Array
) -> None:
    """Narrow each ray's span to the inside of a surface, where a·t² + 2·b·t + c ≤ 0, noting if its start moves."""
    squares, linear, constant = (
        _vector(surfaces[surface]),
        _vector(surfaces[surface, 3:]),
        surfaces[surface, 6],
    )
    for n in range(len(entered)):
        origin, ray, start = _get(origins, n), _get(rays, n), starts[n]
        slope = _add(_product(squares, origin), linear, 0.5)
        a = _dot(_product(squares, ray), ray) + 1e-30  # not 0 for a ray that runs along the surface
        b, c = _dot(slope, ray), _dot(_add(slope, linear, 0.5), origin) + constant
        root, inverse = sqrt(max(b * b - a * c, 0.0)), 1 / a
        near, far = (-b - root) * inverse, (-b + root) * inverse
        if a < 0:  # The ray meets both halves of a double cone. The surfaces before it left only one.
            near, far = (-FAR, far) if start <= far else (near, FAR)
        entered[n] = surface if near > start else entered[n]
        starts[n], stops[n] = max(start, near), min(stops[n], far)


@_inlined
def _solid_colour(stage: Any, index: int, surface: int, point: Vector, sunlit: bool) -> tuple[Vector, bool]:
    """The colour of a point on a solid, and whether the pattern's ink is there."""
    solid, quadric = stage.solids[index], stage.surfaces[surface]
    axes, halfway = _axes(solid), _unit(_add(stage.sun, stage.forward, -1.0))
    x, y, z = own = _project(axes, _add(point, _vector(solid["centre"]), -1.0))
    nx, ny, nz = _add((quadric[3], quadric[4], quadric[5]), _product(_vector(quadric), own), 2.0)
    normal = _unit(_add(_add(_scale(axes[0], nx), axes[1], ny), axes[2], nz))

    # The pattern is wrapped around the solid as around a box, with its middle on the front.
    if abs(nz) > 1.5 * max(abs(nx), abs(ny)):
        z = y + 1
    elif abs(nx) > 1.5 * abs(ny):
        x = y + 1
    side = stage.patterns.shape[1]
    row, column = floor(side / 2 * (1 - z * solid["repeats"])), floor(side / 2 * (1 + x * solid["repeats"]))
    inked = (
        stage.patterns[index, _wrap(row, side), _wrap(column >> 3, side >> 3)] & (128 >> (column & 7)) != 0
    )
    colour = _mix(_vector(solid["colour"]), _vector(solid["ink"]), 1.0 * inked)

    highlight = max(_dot(normal, halfway), 0.0) * sunlit  # Blinn's
    for _ in range(6):  # to the power of 64
        highlight *= highlight
    colour = _scale(colour, _brightness(stage, normal, sunlit))
    return _add(colour, (1.0, 1.0, 1.0), solid["gloss"] * highlight), inked


@_inlined
def _brightness(stage: Any, normal: Vector, sunlit: bool) -> float:
    """The sky lights every surface, and those that face up the most. The sun adds Lambert's term."""
    return (
        stage.ambient * (0.8 + 0.2 * normal[2]) + stage.sunlight * max(_dot(normal, stage.sun), 0.0) * sunlit
    )


@_inlined
def _ground_colour(stage: Any, point: Vector, magnification: float) -> Vector:
    """The blend of the four tiles around a point. A border is at least a pixel wide, so it needs no more rays."""
    tiles, sharpness = stage.tiles, max(min(stage.sharpness, stage.tile_depth * magnification), 1.0)
    row, next_row, down = _between(_dot(point, stage.tile_rows), len(tiles), sharpness)
    column, next_column, across = _between(_dot(point, stage.tile_columns), len(tiles), sharpness)
    upper = _mix(_vector(tiles[row, column]), _vector(tiles[row, next_column]), across)
    lower = _mix(_vector(tiles[next_row, column]), _vector(tiles[next_row, next_column]), across)
    return _mix(upper, lower, down)


@_inlined
def _between(place: float, count: int, sharpness: float) -> tuple[np.uint64, np.uint64, float]:
    """The tiles on either side of a place, in a row that repeats, and the weight of the second."""
    before = floor(place)
    weight = min(max(0.5 + sharpness * (place - before - 0.5), 0.0), 1.0)
    return _wrap(before, count), _wrap(before + 1, count), weight


@_inlined
def _wrap(index: int, power_of_two: int) -> np.uint64:
    return np.uint64(index & (power_of_two - 1))


@kernel
def rotated_axes(yaw: float, pitch: float, roll: float, length: float) -> tuple[Vector, Vector, Vector]:
    """Where x, y and z point after a roll about y, then a pitch about x, then a yaw about z, in degrees."""
    (sy, cy), (sp, cp), (sr, cr) = _sine_and_cosine(yaw), _sine_and_cosine(pitch), _sine_and_cosine(roll)
    return (
        _scale((cy * cr - sy * sp * sr, sy * cr + cy * sp * sr, -cp * sr), length),
        _scale((-sy * cp, cy * cp, sp), length),
        _scale((cy * sr + sy * sp * cr, sy * sr - cy * sp * cr, cp * cr), length),
    )


@subroutine
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """By Taylor's series, since the last bit of `math.sin` differs between machines."""
    quarters = floor(degrees / 90 + 0.5)
    x = (degrees - 90 * quarters) * pi / 180
    sine = cosine = 1.0
    for n in range(14, 0, -2):
        sine, cosine = 1 - sine * x * x / (n * (n + 1)), 1 - cosine * x * x / (n * (n - 1))
    sine *= x
    return ((sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine))[quarters % 4]


@_inlined
def _get(vectors: Array, n: int) -> Vector:
    return vectors[0, n], vectors[1, n], vectors[2, n]


@_inlined
def _set(vectors: Array, n: int, u: Vector) -> None:
    vectors[0, n], vectors[1, n], vectors[2, n] = u


@_inlined
def _axes(solid: Any) -> tuple[Vector, Vector, Vector]:
    axes = solid["axes"]
    return _vector(axes[0]), _vector(axes[1]), _vector(axes[2])


@_inlined
def _project(axes: tuple[Vector, Vector, Vector], u: Vector) -> Vector:
    return _dot(axes[0], u), _dot(axes[1], u), _dot(axes[2], u)


@_inlined
def _vector(array: Array) -> Vector:
    return array[0], array[1], array[2]


@_inlined
def _add(u: Vector, v: Vector, times: float) -> Vector:
    return u[0] + times * v[0], u[1] + times * v[1], u[2] + times * v[2]


@_inlined
def _mix(u: Vector, v: Vector, share: float) -> Vector:
    return _add(_scale(u, 1 - share), v, share)


@_inlined
def _scale(u: Vector, times: float) -> Vector:
    return times * u[0], times * u[1], times * u[2]


@_inlined
def _product(u: Vector, v: Vector) -> Vector:
    return u[0] * v[0], u[1] * v[1], u[2] * v[2]


@_inlined
def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@_inlined
def _unit(u: Vector) -> Vector:
    return _scale(u, 1 / sqrt(_dot(u, u)))
