"""What a built-in data set declares. Each is a full grid, the last factor fastest."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from compogen.data.dataset import Factor, FactorDataset, full_grid
from compogen.data.pixels import Images, ImageShape


@dataclass(frozen=True, kw_only=True)
class Outline:
    factors: tuple[Factor, ...]
    image_shape: ImageShape | None
    """None where the items are sentences."""
    licence: str
    credit: str
    home: str | None = None
    thresholds: Mapping[str, int] = field(default_factory=dict)
    """Of the orthotopic split, as Camposampiero et al. (NeurIPS 2025) set them."""
    render: Callable[[], Images] | None = None
    url: str | None = None
    """None for a set that is rendered, or that only a browser can download."""
    md5: str | None = None

    @property
    def n_items(self) -> int:
        return math.prod(factor.size for factor in self.factors)

    @property
    def is_published(self) -> bool:
        """Whether it has to be fetched."""
        return self.render is None

    def open(self, name: str) -> FactorDataset:
        """The grid, with its images if it is rendered."""
        images = self.render() if self.render else None
        objects = images.objects if images else None
        return FactorDataset(
            name, full_grid(self.factors), self.factors, images, self.thresholds, object_source=objects
        )


def numbered(name: str, size: int) -> Factor:
    """A categorical factor whose classes have no names."""
    return Factor(name, tuple(map(str, range(size))), categorical=True)


def named(name: str, levels: str, *, categorical: bool = True) -> Factor:
    return Factor(name, tuple(levels.split()), categorical)
