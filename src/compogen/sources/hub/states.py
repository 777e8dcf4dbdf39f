"""Name a pretrained model's hidden states by their depth, and pool them into a source."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from compogen.data import FactorDataset
from compogen.encoder_options import ALL_LAYERS, EncoderOptions
from compogen.errors import InputError
from compogen.sources.borrow import weights_digest
from compogen.sources.encoder import PooledLayers
from compogen.sources.layers import Encoder
from compogen.sources.source import DEFAULT_MODE, Source
from compogen.spec.fields import digest_of

LAST_LAYER = "last"

LayerNames = tuple[str, ...] | None


def wants_states(layers: LayerNames) -> bool:
    return any(layer == ALL_LAYERS or layer.removeprefix("-").isdecimal() for layer in layers or ())


def chosen_states(hidden: Sequence[Tensor], layers: LayerNames, model: str) -> dict[str, Tensor]:
    """The hidden states that `layers` names by number, or all of them."""
    if ALL_LAYERS in (layers or ()):
        return {str(depth): state for depth, state in enumerate(hidden)}
    numbers = [layer for layer in layers or () if wants_states((layer,))]
    for layer in numbers:
        if not -len(hidden) <= int(layer) < len(hidden):
            raise InputError(f"{model} has layers 0 to {len(hidden) - 1}, and no {layer}")
    return {layer: hidden[int(layer)] for layer in numbers}


def default_layers(options: EncoderOptions) -> tuple[str, ...]:
    """The last layer is scored beside the model's own summary, which may have dropped what the task asks for."""
    return options.layers or ((LAST_LAYER,) if options.pooling else (LAST_LAYER, DEFAULT_MODE))


def pooled_source(
    encoder: Encoder, data: FactorDataset, options: EncoderOptions, pooling: str, settings: list[Any]
) -> Source:
    """`pooling` is the default. `settings` is all that decides the features, besides the weights and the options."""
    layers, pooling = default_layers(options), options.pooling or pooling
    encoder = replace(encoder, is_unpacked=True)
    pooled = PooledLayers(encoder, data, replace(options, layers=layers, pooling=pooling))
    recorded = {} if layers == (DEFAULT_MODE,) else {"pooling": pooling}
    if not options.pooling:
        recorded["layers"] = ",".join(sorted(layers))
    assert encoder.model is not None
    # A table's fingerprint leaves out its column of sentences or sounds.
    content = [] if data.has_images else [np.asarray(data.hashes).tobytes().hex()]
    digest = digest_of([weights_digest(encoder.model), *settings, sorted(layers), *content])
    return Source(encoder.name, pooled.cached(), digest, recorded, caveats=tuple(pooled.caveats))
