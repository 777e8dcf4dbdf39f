"""The base class of every method that is trained, whether built in or a user's own."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from compogen.models.images import Shape
from compogen.representation import MASKS, Slots, Tokens


class Trainable(nn.Module):
    """What `Model` and `Bottleneck` have in common."""

    capturable: bool = False
    """Set this to train in a CUDA graph, if every step runs the same kernels on the same shapes and constants."""
    n_train: int
    """The number of train items. It is set after `__init__`, before the first batch."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # It is not inherited: a subclass may add a schedule in Python, which a graph would freeze in silence.
        cls.capturable = vars(cls).get("capturable", False)


class Model(Trainable):
    """A whole method: its networks, its loss and what it makes of an image.

    A subclass takes `image_shape`, as (channels, height, width), and then its options by keyword. If it names
    them, `__init__` also gets `mean_pixel`, of the train images, and if it is supervised `factors`: each one's
    `name`, `size` and whether it is `categorical`. Images are float32, N×C×H×W, from 0 to 1.
    """

    image_size: ClassVar[int | None] = None
    """The side of the square that images are stretched to. With None they come at the data's own size."""
    supervised: ClassVar[bool] = False
    """Set this to be called as `loss(images, factors)`, with the train items' factors as N×K int64 indices."""
    channels_last: ClassVar[bool] = False
    """Set this to keep images and weights in that memory format, where convolutions are often faster."""
    tokens: Mapping[str, Tokens] = MappingProxyType({})
    """The modes that hold token ids. All others hold numbers."""
    loss: Callable[..., Tensor | Mapping[str, Tensor]]
    """`loss(images)`: the number to minimise, or a dict with it under "loss", whose other keys are logged."""

    def __init__(self, image_shape: Shape) -> None:
        super().__init__()
        self.image_shape = image_shape
        self.step = 0
        """How many steps of training are done."""

    def represent(self, images: Tensor) -> Tensor | Slots | Mapping[str, Any]:
        """The modes, each a tensor with one row an image, or `Slots`. A lone one is `latent`, which metrics measure.

        It may sample from the global generators, which compogen seeds.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no represent(images)")

    def optimisers(self) -> Sequence[torch.optim.Optimizer] | None:
        """Optimisers in place of the study's. All follow the one loss, under the study's schedule and clipping."""
        return None

    def before_step(self) -> None:
        """Called before each step, outside any CUDA graph."""

    def after_step(self) -> None:
        """Called after each step, without gradients: the place for moving averages and schedules."""

    def reconstruct(self, images: Tensor) -> Tensor | None:
        """The images as the model redraws them, from 0 to 1."""
        return None

    def from_latent(self, latent: Tensor) -> Tensor | None:
        """The images, from 0 to 1, that these rows of `latent` stand for. The report draws traversals with it."""
        return None

    def pooled_weights(self) -> Sequence[Tensor]:
        """Views of the weights that `train.pooled_rate` and `train.cell_rate` apply to, pooled along axis 1."""
        return ()


def move(model: Model, device: torch.device) -> Model:
    layout = torch.channels_last if model.channels_last else torch.preserve_format
    return model.to(device, memory_format=layout)  # type: ignore[call-overload]


def tensors_of(given: Any) -> dict[str, Any]:
    """What `represent` returned, by name. Slots give their vectors, and any masks under `MODE.masks`."""
    tensors = {}
    for mode, codes in (given if isinstance(given, Mapping) else {"latent": given}).items():
        tensors[mode] = codes.values if isinstance(codes, Slots) else codes
        if isinstance(codes, Slots) and codes.masks is not None:
            tensors[f"{mode}.{MASKS}"] = codes.masks
    return tensors


def modes_of(model: Model, images: Tensor) -> dict[str, Tensor]:
    return {mode: as_rows(codes) for mode, codes in tensors_of(model.represent(images)).items()}


def as_rows(codes: Tensor) -> Tensor:
    """Flatten each item's code to one row, in a type that NumPy and the readouts take."""
    rows = codes.reshape(len(codes), -1)
    return rows.float() if rows.dtype == torch.bfloat16 else rows.long() if rows.dtype == torch.bool else rows
