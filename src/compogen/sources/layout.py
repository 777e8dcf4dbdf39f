"""Where the positions and the channels lie in a layer's output.

A shape seldom settles it: 16 tokens may be 4×4 patches or 2×8, and an 8×8×8 map may have its channels first or
last. So the encoder is shown images of which one half has been changed, and the layout is the one in which the
positions that respond lie in that half.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from compogen.errors import InputError, option
from compogen.sources.outputs import Array

MAX_EXTRA_TOKENS = 16
USUAL_EXTRA_TOKENS = 5
"""A class token and four registers."""
MIN_CONTRAST = 0.2
MIN_AGREEMENT = 0.9
LUCK = 1.3
"""In contrast times the root of the positions. Numbers that ignore position spread by 0.6 at most."""
_MAPS, _SEQUENCES = ("NCHW", "NHWC"), ("NCT", "NTC")

Shape = tuple[int, ...]
"""Of one item's output: two numbers for a sequence of tokens, and three for a map."""


@dataclass(frozen=True)
class Layout:
    channels_first: bool
    grid: tuple[int, int] | None = None
    """For tokens: the patches' rows and columns."""
    before: int = 0
    after: int = 0
    """The tokens on either side of the patches, such as a class token."""

    def __str__(self) -> str:
        """As a user states it, for tokens that have a grid.

        >>> str(Layout(False, (14, 14), before=1)), str(Layout(True, (2, 8)))
        ('1+14x14', 'NCT,2x8')
        """
        assert self.grid is not None
        parts = (self.before, "x".join(map(str, self.grid)), self.after)
        return "NCT," * self.channels_first + "+".join(str(part) for part in parts if part)

    def as_tokens(self, output: Array) -> Array:
        """N×T×C."""
        return output.swapaxes(1, 2) if self.channels_first else output

    def as_map(self, output: Array) -> Array:
        """N×C×H×W. Tokens that have no grid are one row."""
        if output.ndim == 4:
            return output if self.channels_first else output.swapaxes(2, 3).swapaxes(1, 2)
        tokens = self.as_tokens(output)
        patches = tokens[:, self.before : tokens.shape[1] - self.after].swapaxes(1, 2)
        return patches.reshape(*patches.shape[:2], *(self.grid or (1, -1)))


@dataclass(frozen=True)
class StatedLayouts:
    """What the user says. Each layer takes what fits its shape."""

    orders: frozenset[str] = frozenset()
    patches: tuple[tuple[int, int, int, int], ...] = ()
    """Tokens before, rows, columns, and tokens after."""

    @classmethod
    def parse(cls, text: str | None) -> Self:
        orders, patches = set(), []
        for part in [] if text is None else str(text).upper().replace("×", "X").replace(" ", "").split(","):
            if part in (*_MAPS, *_SEQUENCES):
                orders.add(part)
            elif found := re.fullmatch(
                r"(?:(\d{1,9})\+)?([1-9]\d{0,8})X([1-9]\d{0,8})(?:\+(\d{1,9}))?", part
            ):
                before, rows, columns, after = map(int, found.groups("0"))
                patches.append((before, rows, columns, after))
            else:
                raise InputError(
                    f"unknown layout {text!r}; choose from NCHW, NHWC, NTC, NCT, or give the patches' rows and "
                    "columns, with any tokens before or after them, as in 2x8 or 1+14x14"
                )
        if orders.issuperset(_MAPS) or orders.issuperset(_SEQUENCES):
            raise InputError(f"{option('layout', text)} puts the channels both first and last")
        return cls(frozenset(orders), tuple(patches))

    def of(self, shape: Shape, layer: str) -> Layout | None:
        first, last = _MAPS if len(shape) == 3 else _SEQUENCES
        channels_first = first in self.orders
        if len(shape) == 3 or not self.patches:
            return Layout(channels_first) if self.orders & {first, last} else None
        n_tokens = shape[channels_first]
        for before, rows, columns, after in self.patches:
            if before + rows * columns + after == n_tokens:
                return Layout(channels_first, (rows, columns), before, after)
        raise InputError(
            f"{layer!r} has {n_tokens} tokens, and {option('layout')} does not add up to that: count those "
            "before and after the patches too, as in 1+14x14"
        )


def half_changed(shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Two uint8 images of noise, and the same with other noise in the top, bottom, left and right half."""
    height, width, _ = shape
    plain, other = np.random.default_rng(0).integers(256, size=(2, 2, *shape), dtype=np.uint8)
    top, left = np.arange(height)[:, None, None] < height // 2, np.arange(width)[:, None] < width // 2
    yield plain
    for half in (top, ~top, left, ~left):
        yield np.where(half, other, plain)


def find_layout(
    shape: Shape,
    image: tuple[int, int] | None,
    changes: np.ndarray | None,
    layer: str,
    *,
    needs_grid: bool,
    channels_first: bool | None,
) -> tuple[Layout, str | None]:
    """The layout, and a caveat if it rests on convention alone.

    `image` is the height and width of the items, where they are images. `changes` is 4 × `shape`: how much each
    number moved when each half of the image was changed. `channels_first` is None unless it is known.
    """
    if len(shape) == 3:
        return _map_layout(shape, image, changes, layer), None
    if image is None:
        return Layout(channels_first=False), None
    orders = (False, True) if channels_first is None else (channels_first,)
    tokens = f"the {shape[orders[0]]} tokens of {layer!r}"
    candidates = [layout for first in orders for layout in _patch_layouts(shape[first], image, first)]
    if shown := _shown_by(changes, candidates):
        return shown, None
    if not needs_grid:
        return Layout(channels_first=False), None

    leading = [layout for layout in candidates if layout.channels_first == orders[0] and not layout.after]
    most = max(USUAL_EXTRA_TOKENS, min((layout.before for layout in leading), default=0))
    usual = [layout for layout in leading if layout.before <= most]
    # Tokens that do follow the image, but in no order that was tried, show that the convention does not hold.
    follow = changes is not None and np.abs(_contrasts(changes, Layout(orders[0]))).mean() > 2 * MIN_CONTRAST
    if len(usual) == 1 and not follow:
        return usual[0], (
            f"Changing parts of an image did not confirm that {tokens} lie as {usual[0]}, as they were "
            f"pooled: check it, and state it with {option('layout')}."
        )
    raise InputError(
        f"cannot tell how {tokens} lie on a {image[0]}×{image[1]} image: state the "
        f"patches' rows and columns, and any tokens before them, as in {option('layout', '1+2x8')}"
    )


def _map_layout(
    shape: Shape, image: tuple[int, int] | None, changes: np.ndarray | None, layer: str
) -> Layout:
    grids = {Layout(channels_first=True): shape[1:], Layout(channels_first=False): shape[:2]}
    fitting = [layout for layout, (rows, columns) in grids.items() if _fits(rows, columns, image or (1, 1))]
    if len(fitting) == 1 and grids[fitting[0]] == (1, 1):
        return fitting[0]
    if shown := _shown_by(changes, list(grids)):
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


def _patch_layouts(n_tokens: int, image: tuple[int, int], channels_first: bool) -> Iterator[Layout]:
    for extra in range(min(MAX_EXTRA_TOKENS, n_tokens - 1) + 1):
        n_patches = n_tokens - extra
        for rows in range(1, n_patches + 1):
            # One patch is only likely where there is next to nothing else.
            if (
                n_patches % rows == 0
                and _fits(rows, n_patches // rows, image)
                and (n_patches > 1 or extra < 2)
            ):
                for after in range(extra + 1):
                    yield Layout(channels_first, (rows, n_patches // rows), extra - after, after)


def _contrasts(changes: np.ndarray, layout: Layout) -> np.ndarray:
    """2×H×W, from −1 to 1: how much more each position responds to the bottom half, and to the right."""
    responses = layout.as_map(changes).sum(axis=1)
    first, second = responses[::2], responses[1::2]
    return (second - first) / np.maximum(second + first, np.finfo(float).tiny)


def _shown_by(changes: np.ndarray | None, candidates: list[Layout]) -> Layout | None:
    """Of the layouts whose positions respond to their own halves, the one that accounts for most."""
    if changes is None:
        return None
    agreements = {}
    for layout in candidates:
        contrasts = _contrasts(changes, layout)
        # −1 or 1 for the half that each position lies in; 0 for a middle row or column.
        sides = np.sign(np.indices(contrasts.shape[1:]).T * 2 + 1 - contrasts.shape[1:]).T
        # Less their mean: a model with a wide view may respond more to one half wherever it looks.
        signed = (contrasts - contrasts.mean(axis=(1, 2), keepdims=True)) * sides
        axes = [along[side != 0] for along, side in zip(signed, sides, strict=True) if side.any()]
        if axes and all(map(_is_clear, axes)):
            agreements[layout] = signed.sum()
    return max(agreements, key=agreements.__getitem__, default=None)


def _is_clear(signed: np.ndarray) -> bool:
    """Nearly all the contrast is on the right side, and there is more than so few positions would show by luck."""
    return bool(
        signed.mean() > max(MIN_AGREEMENT * np.abs(signed).mean(), MIN_CONTRAST, LUCK / signed.size**0.5)
    )
