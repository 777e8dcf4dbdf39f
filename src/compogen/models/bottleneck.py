"""What every bottleneck is, whether built in or a user's own."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from compogen.representation import Tokens


@dataclass
class Encoded:
    """What a bottleneck makes of a batch."""

    latent: Tensor
    """The code that is scored, batch × width: numbers, or token ids if the bottleneck sets `tokens`."""
    post: Tensor
    """What the decoder reads, batch × features."""
    loss: Tensor | float = 0.0
    """One number, added to the reconstruction loss, which is summed over pixels and averaged over items."""
    diagnostics: dict[str, Tensor] = field(default_factory=dict)
    """Named single numbers, for the log and the report."""


class Bottleneck(nn.Module):
    """Maps the encoder's `features` numbers to a code, and the code to as many numbers for the decoder.

    A subclass takes `features` and then its options by keyword, and defines `forward`. It may sample while
    `self.training` is true, from torch's global generator, and must be deterministic otherwise. If it also
    defines `decode(latent)`, returning `post`, the report draws traversals of its numeric code.
    """

    tokens: Tokens | None = None
    """Set this if `latent` holds token ids."""
    capturable: bool = False
    """Set this to train in a CUDA graph, if `forward` runs the same kernels on the same shapes every time."""
    n_train: int
    """The number of train items. It is set after `__init__`, before the first batch."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features

    def forward(self, pre: Tensor) -> Encoded:
        """Encode a batch × features tensor."""
        raise NotImplementedError(f"{type(self).__name__} defines no forward(pre)")

    def before_step(self, step: int) -> None:
        """Called before each step of training, outside any CUDA graph. The first is step 1."""


def full_precision(values: Tensor) -> Tensor:
    """Widen what autocast has narrowed: bf16 is too coarse for sampling and for sums of losses."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
