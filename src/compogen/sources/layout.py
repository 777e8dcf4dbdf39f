"""Which axes of a layer's output are positions in the image, and which is the channels.

A shape seldom settles it: 16 tokens may be 4×4 patches or 2×8, and an 8×8×8 map may have its channels first or
last. Unless the user or the model's configuration says, the encoder is shown images of which one half has been
changed. The true layout is the one in which the positions that respond lie in that half.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from compogen.caveats import Caveat
from compogen.errors import InputError, option
from compogen.sources.outputs import Array

MAX_EXTRA_TOKENS = 16
_USUAL_EXTRA_TOKENS = 5  # a class token and four registers
_MIN_CONTRAST = 0.2
_MIN_AGREEMENT = 0.9
_CHANCE_CONTRAST = 1.3  # over the root of the number of positions; outputs that ignore position stay near 0.6
_MAPS, _SEQUENCES = ("NCHW", "NHWC"), ("NCT", "NTC")
_PATCHES = re.compile(r"(?:(\d{1,9})\+)?([1-9]\d{0,8})X([1-9]\d{0,8})(?:\+(\d{1,9}))?")

Shape = tuple[int, ...]
"""The shape of one item's output: two numbers for a sequence of tokens, and three for a map."""


@dataclass(frozen=True)
class Layout:
    """How a map or a sequence lies. Tokens may be a `grid` of patches, with other tokens `before` and `after`."""

    channels_first: bool
    grid: tuple[int, int] | None = None
    before: int = 0
    after: int = 0

    def as_tokens(self, output: Array) -> Array:
        """N×T×C."""
        return output.swapaxes(1, 2) if self.channels_first else output

    def as_map(self, output: Array) -> Array:
        """N×C×H×W. Tokens that have no grid make one row."""
        if output.ndim == 4:
            return output if self.channels_first else output.swapaxes(2, 3).swapaxes(1, 2)
        tokens = self.as_tokens(output)
        patches = tokens[:, self.before : tokens.shape[1] - self.after].swapaxes(1, 2)
        return patches.reshape(*patches.shape[:2], *(self.grid or (1, -1)))


def parse_layout(text: str | None) -> list[str]:
    """The parts of the `layout` option. It may have one for each kind of layer that is scored."""
    parts = [] if text is None else str(text).upper().replace("×", "X").replace(" ", "").split(",")
    if not all(part in _MAPS + _SEQUENCES or _PATCHES.fullmatch(part) for part in parts):
        raise InputError(
            f"unknown layout {text!r}; choose from NCHW, NHWC, NTC, NCT, or give the patches' rows and "
            "columns, with any tokens before or after them, as in 2x8 or 1+14x14"
        )
    if set(parts).issuperset(_MAPS) or set(parts).issuperset(_SEQUENCES):
        raise InputError(f"{option('layout', text)} puts the channels both first and last")
    return parts


def stated_layout(parts: list[str], layer: str, shape: Shape) -> Layout | None:
    """What those parts say about a layer of this shape, if anything."""
    first, last = _MAPS if len(shape) == 3 else _SEQUENCES
    channels_first = first in parts
    grids = [map(int, found.groups("0")) for found in map(_PATCHES.fullmatch, parts) if found]
    if len(shape) == 3 or not grids:
        return Layout(channels_first) if channels_first or last in parts else None
    for before, rows, columns, after in grids:
        if before + rows * columns + after == shape[channels_first]:
            return Layout(channels_first, (rows, columns), before, after)
    raise InputError(
        f"{layer!r} has {shape[channels_first]} tokens, and {option('layout')} does not add up to that: count "
        "those before and after the patches too, as in 1+14x14"
    )


def half_changed(shape: tuple[int, ...]) -> list[np.ndarray]:
    """Five batches: two images of noise, and the same with other noise in the top, bottom, left and right half."""
    height, width, _ = shape
    plain, other = np.random.default_rng(0).integers(256, size=(2, 2, *shape), dtype=np.uint8)
    top, left = np.arange(height)[:, None, None] < height // 2, np.arange(width)[:, None] < width // 2
    return [plain, *(np.where(half, other, plain) for half in (top, ~top, left, ~left))]


def find_layout(
    layer: str,
    shape: Shape,
    image: tuple[int, int] | None,
    pooling: str,
    known: Layout | None,
    responses: Callable[[], np.ndarray | None],
) -> tuple[Layout, list[Caveat]]:
    """As much of the layout as this kind of pooling needs, and a caveat if that rests on convention alone.

    `image` is the height and width of the items, if they are images. `responses` measures how far each number of the
    layer moves when each half of an image is changed, and gives an array of 4 × `shape`.
    """
    if len(shape) == 3:
        return known or _map_layout(layer, shape, image, responses), []
    if image is None or (known and (known.grid or pooling == "mean")):
        return known or Layout(channels_first=False), []
    orders = (known.channels_first,) if known else (False, True)
    candidates = [layout for first in orders for layout in _patch_layouts(shape[first], image, first)]
    if shown := _best_supported(responses(), candidates):
        return shown, []

    # By convention the channels come last, and a few other tokens may come before the patches.
    sequence = Layout(orders[0])
    leading = [layout for layout in candidates if layout.channels_first == orders[0] and not layout.after]
    usual = [layout for layout in leading if layout.before <= max(_USUAL_EXTRA_TOKENS, leading[0].before)]
    if pooling != "grid":
        return (usual[0] if usual else sequence), []
    # Tokens that do follow the image, but in no order that was tried, show that the convention does not hold.
    follow = (moved := responses()) is not None and abs(
        _contrasts(moved, sequence)
    ).mean() > 2 * _MIN_CONTRAST
    tokens = f"the {shape[orders[0]]} tokens of {layer!r}"
    if len(usual) != 1 or follow:
        raise InputError(
            f"cannot tell how {tokens} lie on a {image[0]}×{image[1]} image: state the "
            f"patches' rows and columns, and any tokens before them, as in {option('layout', '1+2x8')}"
        )
    assumed = f"{usual[0].before}+{'x'.join(map(str, usual[0].grid or ()))}"
    text = f"Changing parts of an image did not confirm that {tokens} lie as {assumed}, as they were pooled"
    return usual[0], [Caveat("source", f"{text}: check it, and state it with {option('layout')}.")]


def _map_layout(
    layer: str, shape: Shape, image: tuple[int, int] | None, responses: Callable[[], np.ndarray | None]
) -> Layout:
    grids = {Layout(channels_first=True): shape[1:], Layout(channels_first=False): shape[:2]}
    fitting = [layout for layout, (rows, columns) in grids.items() if _fits(rows, columns, image or (1, 1))]
    is_one_cell = len(fitting) == 1 and grids[fitting[0]] == (1, 1)
    if not is_one_cell and (shown := _best_supported(responses(), list(grids))):
        return shown
    if len(fitting) == 1:
        return fitting[0]
    raise InputError(
        f"cannot tell whether {layer!r}, of shape {shape} for each item, has its channels first or last: "
        f"say {option('layout', 'NCHW')} or {option('layout', 'NHWC')}"
    )


def _fits(rows: int, columns: int, image: tuple[int, int]) -> bool:
    """Whether a grid has the image's proportions, to within a cell, or is square, as after a resize."""
    height, width = image
    return rows == columns or abs(rows * width - columns * height) < max(image)


def _patch_layouts(n_tokens: int, image: tuple[int, int], channels_first: bool) -> list[Layout]:
    """Every way to read the tokens as patches that fit the image. Those with the fewest other tokens come first."""
    return [
        Layout(channels_first, (rows, n_patches // rows), extra - after, after)
        for extra in range(MAX_EXTRA_TOKENS + 1)
        if (n_patches := n_tokens - extra) > 1 or extra < 2  # a lone patch among many tokens is unlikely
        for rows in range(1, n_patches + 1)
        if n_patches % rows == 0 and _fits(rows, n_patches // rows, image)
        for after in range(extra + 1)
    ]


def _contrasts(responses: np.ndarray, layout: Layout) -> np.ndarray:
    """2×H×W, from −1 to 1: how much more each position responds to the bottom half, and to the right half."""
    by_position = layout.as_map(responses).sum(axis=1)
    first, second = by_position[::2], by_position[1::2]
    return (second - first) / np.maximum(second + first, np.finfo(float).tiny)


def _best_supported(responses: np.ndarray | None, candidates: list[Layout]) -> Layout | None:
    """Of the layouts whose positions clearly respond to their own halves, the one that explains the most."""
    if responses is None:
        return None
    support = {}
    for layout in candidates:
        contrasts = _contrasts(responses, layout)
        # −1 or 1 for the half that each position lies in; 0 for a middle row or column.
        sides = np.sign(np.indices(contrasts.shape[1:]).T * 2 + 1 - contrasts.shape[1:]).T
        # The mean is taken off, since a model with a wide view may respond more to one half at every position.
        signed = (contrasts - contrasts.mean(axis=(1, 2), keepdims=True)) * sides
        axes = [along[side != 0] for along, side in zip(signed, sides, strict=True) if side.any()]
        if axes and all(map(_is_clear, axes)):
            support[layout] = signed.sum()
    return max(support, key=support.__getitem__, default=None)


def _is_clear(signed: np.ndarray) -> bool:
    """Whether nearly all the contrast has the right sign, and there is more of it than chance would give."""
    least = max(_MIN_AGREEMENT * np.abs(signed).mean(), _MIN_CONTRAST, _CHANCE_CONTRAST / signed.size**0.5)
    return bool(signed.mean() > least)
