"""MPI3D: a robot arm that holds an object, photographed or simulated."""

from dataclasses import replace

from compogen.data.dataset import Factor
from compogen.data.declaration import Outline, named

_GRID = Outline(
    factors=(
        named("colour", "white green red blue brown olive"),
        named("shape", "cone cube cylinder hexagonal pyramid sphere"),
        named("size", "small large"),
        named("height", "top centre bottom", categorical=False),
        named("background", "purple sea-green salmon"),
        Factor.ordered("x", 40),
        Factor.ordered("y", 40),
    ),
    image_shape=(64, 64, 3),
    licence="CC BY 4.0",
    credit="Gondal et al., MPI3D (NeurIPS 2019)",
    home="https://github.com/rr-learning/disentanglement_dataset",
    thresholds={"colour": 5, "shape": 4, "height": 2, "background": 2, "x": 34, "y": 34},
)
REAL, REALISTIC, TOY = (
    replace(_GRID, url=f"https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main/mpi3d_{name}.npz")
    for name in ("real", "realistic", "toy")
)
_OBJECTS = (
    named("colour", "yellow green olive red"),
    named("shape", "coffee-cup tennis-ball croissant beer-cup"),
)
COMPLEX = replace(_GRID, factors=(*_OBJECTS, *_GRID.factors[2:]), thresholds={})
