"""A layer's output, which may be a map or a sequence of tokens, as one row per item."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from compogen.errors import InputError, option
from compogen.sources.layout import Layout, Shape
from compogen.sources.outputs import Array
from compogen.sources.rows import as_floats, is_tensor, to_numpy


@dataclass(frozen=True)
class Pooling:
    kind: str
    cells: int = 1
    """For `grid`: the cells along each side."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text in ("flatten", "mean", "cls"):
            return cls(text)
        if grid := re.fullmatch(r"grid:([1-9]\d{0,2})", text):
            return cls("grid", int(grid[1]))
        raise InputError(f"unknown pooling {text!r}; choose from flatten, mean, cls, grid:N (such as grid:2)")

    def applies_to(self, shape: Shape, layer: str) -> bool:
        """Whether an item's output of this shape is pooled. If not, all its numbers are features."""
        if len(shape) < 2 or self.kind == "flatten":
            return False
        if len(shape) > (2 if self.kind == "cls" else 3):
            raise InputError(
                f"the layer {layer!r} gives shape {shape} for each item, "
                f"which has no {self.kind} pooling: choose another {option('pooling')}"
            )
        return True

    def __call__(self, output: Array, layout: Layout) -> Array:
        """Take tokens or maps to N×features."""
        if not is_tensor(output):
            output = as_floats(output)
        elif output.itemsize < 4 or not output.is_floating_point():
            output = output.float()
        if output.ndim == 3 and self.kind != "grid":
            tokens = layout.as_tokens(output)
            return tokens[:, 0] if self.kind == "cls" else tokens.mean(1)
        maps = layout.as_map(output)
        if self.cells == 1:
            return maps.mean((2, 3))
        is_sequence = output.ndim == 3 and layout.grid is None
        return _cell_means(to_numpy(maps), 1 if is_sequence else self.cells, self.cells)


def _cell_means(maps: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """PyTorch's adaptive average pool, which Apple's GPUs lack unless the cells divide the map evenly."""
    positions = np.ascontiguousarray(maps.transpose(2, 3, 0, 1))
    cells = [
        positions[down, across]
        for down in _spans(maps.shape[2], rows)
        for across in _spans(maps.shape[3], columns)
    ]
    means = [cell.sum(axis=(0, 1)) / cell.shape[0] / cell.shape[1] for cell in cells]
    return np.stack(means, axis=-1).reshape(len(maps), -1)


def _spans(length: int, count: int) -> list[slice]:
    """
    >>> [(span.start, span.stop) for span in _spans(7, 2)]
    [(0, 4), (3, 7)]
    """
    return [slice(index * length // count, -(-(index + 1) * length // count)) for index in range(count)]
