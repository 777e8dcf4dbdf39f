"""A layer's output, which may be a map or a sequence of tokens, as one row per image."""

import math
import re
from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional

from compogen.errors import InputError, option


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

    def __call__(self, output: Tensor, layer: str) -> Tensor:
        """Take N×D (left alone), N×tokens×D, N×C×H×W or N×H×W×C to N×features."""
        if output.ndim <= 2 or self.kind == "flatten":
            return output.reshape(len(output), -1)
        if output.itemsize < 4 or not output.is_floating_point():
            output = output.float()
        if output.ndim == 3 and self.kind != "grid":
            return output[:, 0] if self.kind == "cls" else output.mean(dim=1)
        if output.ndim > 4 or self.kind == "cls":
            raise InputError(
                f"the layer {layer!r} gives shape {tuple(output.shape[1:])} for each image, "
                f"which has no {self.kind} pooling: choose another {option('pooling')}"
            )
        return functional.adaptive_avg_pool2d(_as_map(output), self.cells).flatten(1)


def _as_map(output: Tensor) -> Tensor:
    if output.ndim == 3:
        # A vision transformer puts its class and register tokens before a square of patches.
        side = math.isqrt(output.shape[1])
        return output[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    channels_last = output.shape[1] == output.shape[2] != output.shape[3]
    return output.permute(0, 3, 1, 2) if channels_last else output
