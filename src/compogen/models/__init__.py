"""The convolutional backbone, and the bottlenecks that sit between its two halves."""

from compogen.models.autoencoder import Autoencoder
from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.build import build_model
from compogen.models.model import Model

__all__ = ["Autoencoder", "Bottleneck", "Encoded", "Model", "build_model"]
