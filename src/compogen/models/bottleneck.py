"""The base class of the part between an autoencoder's encoder and decoder, whether built in or a user's own."""

from dataclasses import dataclass, field

from torch import Tensor

from compogen.models.model import Trainable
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


class Bottleneck(Trainable):
    """Maps the encoder's `features` numbers to a code, and the code to as many numbers for the decoder.

    A subclass takes `features` and then its options by keyword, and defines `forward`. It may sample from torch's
    global generator, and usually does so only while `self.training` is true. If it also
    defines `decode(latent)`, returning `post`, the report draws traversals of its numeric code.
    """

    tokens: Tokens | None = None
    """Set this if `latent` holds token ids."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features

    def forward(self, pre: Tensor) -> Encoded:
        """Encode a batch × features tensor."""
        raise NotImplementedError(f"{type(self).__name__} defines no forward(pre)")

    def before_step(self, step: int) -> None:
        """Called before each step of training, outside any CUDA graph. The first is step 1."""
