"""A bottleneck between the backbone's encoder and decoder."""

from collections.abc import Sequence

from torch import Tensor

from compogen.models.backbone import IMAGE_SIZE, Decoder, Encoder
from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.broadcast_decoder import BroadcastDecoder
from compogen.models.initialisation import weights_by_cell
from compogen.models.layers import reconstruction_loss
from compogen.models.model import Model


class Autoencoder(Model):
    image_size = IMAGE_SIZE
    channels_last = True

    def __init__(
        self, encoder: Encoder, bottleneck: Bottleneck, decoder: Decoder | BroadcastDecoder, *, built_in: bool
    ) -> None:
        super().__init__(encoder.image_shape)
        self.encoder = encoder
        self.bottleneck = bottleneck
        self.decoder = decoder
        self.tokens = {} if bottleneck.tokens is None else {"latent": bottleneck.tokens}
        self.capturable = bottleneck.capturable
        self._built_in = built_in

    def loss(self, images: Tensor) -> dict[str, Tensor]:
        encoded: Encoded = self.bottleneck(self.encoder(images))
        # Sampling patches saves time on a CPU. A GPU decodes them all, since a CUDA graph needs fixed shapes.
        if isinstance(self.decoder, BroadcastDecoder) and images.is_cpu:
            reconstruction = self.decoder.sampled_loss(encoded.post, images)
        else:
            reconstruction = reconstruction_loss(self.decoder(encoded.post), images)
        return {
            "reconstruction": reconstruction,
            **encoded.diagnostics,
            "loss": reconstruction + encoded.loss,
        }

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        pre = self.encoder(images)
        encoded: Encoded = self.bottleneck(pre)
        return {"pre": pre, "latent": encoded.latent, "post": encoded.post}

    def before_step(self) -> None:
        self.bottleneck.before_step(self.step + 1)

    def reconstruct(self, images: Tensor) -> Tensor:
        return self.decoder(self.represent(images)["post"]).sigmoid()

    def from_latent(self, latent: Tensor) -> Tensor | None:
        decode = getattr(self.bottleneck, "decode", None)
        return None if decode is None else self.decoder(decode(latent)).sigmoid()

    def pooled_weights(self) -> Sequence[Tensor]:
        return weights_by_cell(self.bottleneck) if self._built_in else ()
