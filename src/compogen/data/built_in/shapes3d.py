"""3D Shapes: an object in a room."""

from compogen.data.dataset import Factor
from compogen.data.declaration import Outline, numbered

OUTLINE = Outline(
    factors=(
        *(numbered(f"{part}_hue", 10) for part in ("floor", "wall", "object")),
        Factor.ordered("scale", 8),
        numbered("shape", 4),
        Factor.ordered("orientation", 15),
    ),
    image_shape=(64, 64, 3),
    licence="Apache-2.0",
    credit="Burgess and Kim, 3D Shapes (DeepMind, 2018)",
    home="https://github.com/google-deepmind/3d-shapes",
    url="https://storage.googleapis.com/3d-shapes/3dshapes.h5",
    md5="099a2078d58cec4daad0702c55d06868",
)
