"""The table of built-in data sets."""

from pathlib import Path

from compogen.data import sentences
from compogen.data.built_in import colour_sprites, dsprites, mpi3d, robot_arm, shapes3d, two_shapes
from compogen.data.declaration import Outline
from compogen.data.scenes import pool
from compogen.errors import InputError, suggest

RENDERED: dict[str, Outline] = {
    "dsprites": dsprites.SUBSET,
    "dsprites-full": dsprites.FULL,
    "colour-sprites": colour_sprites.OUTLINE,
    "robot-arm": robot_arm.OUTLINE,
    "two-shapes": two_shapes.OUTLINE,
    **pool.OUTLINES,
    **sentences.OUTLINES,
}
PUBLISHED = {
    "dsprites-published": dsprites.PUBLISHED,
    "mpi3d-real": mpi3d.REAL,
    "mpi3d-realistic": mpi3d.REALISTIC,
    "mpi3d-toy": mpi3d.TOY,
    "mpi3d-complex": mpi3d.COMPLEX,
    "3dshapes": shapes3d.OUTLINE,
}
BUILT_IN_NAMES = (*RENDERED, *PUBLISHED)


def name_for(path: Path) -> str:
    """What results call a user's data. Never a built-in name, which the report would take at its word."""
    if path.is_dir():
        name = path.resolve().name
        return f"{name}-folder" if name in BUILT_IN_NAMES else name
    return path.name if path.stem in BUILT_IN_NAMES else path.stem


def outline(name: str) -> Outline:
    """
    >>> outline("mpi3d-real").n_items, outline("mpi3d-real").image_shape
    (1036800, (64, 64, 3))
    """
    known = RENDERED | PUBLISHED
    if name not in known:
        raise InputError(f"unknown data set {name!r}; {suggest(name, known)}")
    return known[name]
