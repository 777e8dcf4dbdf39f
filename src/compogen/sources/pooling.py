"""Pool a layer's output, which may be a map or a sequence of tokens, into one row per item."""

import itertools
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from compogen.errors import InputError, option
from compogen.sources.layout import Layout, Shape
from compogen.sources.outputs import Array, rows_of
from compogen.sources.rows import as_floats, is_tensor, to_numpy

DEFAULT_GRID = "grid:4"
"""For a pretrained model's maps, which are too wide to flatten. Their mean would drop position."""
_TOKEN_AT = {"cls": 0, "last": -1}


@dataclass(frozen=True)
class Pooling:
    kind: str
    cells: int = 1
    """For `grid`: the number of cells along each side."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text in ("flatten", "mean", "cls", "last"):
            return cls(text)
        if grid := re.fullmatch(r"grid:([1-9]\d{0,2})", text):
            return cls("grid", int(grid[1]))
        raise InputError(
            f"unknown pooling {text!r}; choose from flatten, mean, cls, last, grid:N (such as grid:2)"
        )

    def applies_to(self, shape: Shape, layer: str) -> bool:
        """Whether an item's output of this shape is pooled. If not, all its numbers are features."""
        if len(shape) < 2 or self.kind == "flatten":
            return False
        if len(shape) > (2 if self.kind in _TOKEN_AT else 3):
            raise InputError(
                f"the layer {layer!r} gives shape {shape} for each item, "
                f"which has no {self.kind} pooling: choose another {option('pooling')}"
            )
        return True

    def __call__(self, output: Array, layout: Layout) -> Array:
        if not is_tensor(output):
            output = as_floats(output)
        elif output.itemsize < 4 or not output.is_floating_point():
            output = output.float()
        if output.ndim == 3 and self.kind != "grid":
            tokens = layout.as_tokens(output)
            return tokens[:, _TOKEN_AT[self.kind]] if self.kind in _TOKEN_AT else tokens.mean(1)
        maps = layout.as_map(output)
        if self.cells == 1:
            return maps.mean((2, 3))
        is_sequence = output.ndim == 3 and layout.grid is None
        return _cell_means(to_numpy(maps), 1 if is_sequence else self.cells, self.cells)


def _cell_means(maps: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """PyTorch's adaptive average pool, which Apple's GPUs lack unless the cells divide the map evenly."""
    positions = np.ascontiguousarray(maps.transpose(2, 3, 0, 1))
    cells = [positions[span] for span in itertools.product(*map(_spans, maps.shape[2:], (rows, columns)))]
    means = [cell.sum(axis=(0, 1)) / cell.shape[0] / cell.shape[1] for cell in cells]
    return np.stack(means, axis=-1).reshape(len(maps), -1)


def _spans(length: int, count: int) -> list[slice]:
    return [slice(index * length // count, -(-(index + 1) * length // count)) for index in range(count)]


def is_mask_of(masks: list[Array], blocks: list[Array], layout: Layout) -> bool:
    """Whether `masks` has a 0 or a 1 for each token in `blocks`, and nothing else."""
    shapes = [(block.shape[1 + layout.channels_first],) for block in blocks for _ in range(len(block))]
    rows = rows_of(masks)
    return [row.shape for row in rows] == shapes and all(np.isin(row, (0, 1)).all() for row in rows)


def without_padding(blocks: list[Array], masks: list[Array], layout: Layout, layer: str) -> list[Array]:
    """Each item's real tokens, on whichever side its padding is."""
    real = rows_of(masks)
    if all((mask == 1).all() for mask in real):
        return blocks
    if not is_mask_of(masks, blocks, layout) or not all(map(np.any, real)):
        raise InputError(
            f"the attention_mask does not say which tokens of {layer!r} are padding: it needs a 0 or a 1 for each "
            "token, and a 1 for each item; or return each item's own tokens as a list, with no mask"
        )
    axis = int(layout.channels_first)
    return [row.compress(mask, axis)[None] for row, mask in zip(rows_of(blocks), real, strict=True)]


def check_class_token(blocks: list[Array], layout: Layout, layer: str, *, of_images: bool) -> None:
    """Refuse `cls` pooling where the first token does not sum up its item."""
    if of_images:
        if layout.grid and not layout.before:
            raise InputError(
                f"{layer!r} has no class token before its patches: choose {option('pooling', DEFAULT_GRID)}, or, "
                f"if it does have one, state it as in {option('layout', '1+14x14')}"
            )
        return
    for one, other in itertools.combinations(rows_of([layout.as_tokens(block) for block in blocks]), 2):
        if np.allclose(one[0], other[0], rtol=1e-6, atol=0) and not np.array_equal(one, other):
            raise InputError(
                f"{layer!r} starts with the same token for items that differ, so that is padding or no class "
                f"token: return the attention_mask too, or choose {option('pooling', 'mean')}"
            )
