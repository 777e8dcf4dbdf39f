"""Hugging Face's image–text models, such as CLIP and SigLIP, in the space that their two towers share."""

from dataclasses import asdict
from typing import Any

import numpy as np
from torch import Tensor

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.kernels.onednn import linear_layers_by_onednn
from compogen.models.devices import choose_device
from compogen.sources.borrow import weights_digest
from compogen.sources.hub.checkpoint import Checkpoint
from compogen.sources.hub.images import load_image_model
from compogen.sources.hub.text import Tokeniser
from compogen.sources.layers import Encoder
from compogen.sources.paired import PairedTowers
from compogen.sources.source import Source
from compogen.spec.fields import digest_of


def two_tower_source(checkpoint: Checkpoint, data: FactorDataset, options: EncoderOptions) -> Source:
    if not {"images", "text"} <= set(checkpoint.takes):
        raise InputError(
            f"{data.name} asks for images to be matched with captions, and {checkpoint} is a model of "
            f"{' and '.join(checkpoint.takes)} alone"
        )
    options.refuse("layers", "pooling", "layout", "input_size", source="matching images with captions")
    device = choose_device(options.device or "auto")
    model, seeing, tokeniser = (
        checkpoint.whole.to(device),
        load_image_model(checkpoint, data, options),
        Tokeniser(checkpoint),
    )
    checkpoint.tower("text")

    def embed(method: str, inputs: dict[str, Tensor]) -> Tensor:
        with linear_layers_by_onednn():
            output: Any = getattr(model, method)(**{key: part.to(device) for key, part in inputs.items()})
        return getattr(output, "pooler_output", output)

    def of_images(images: np.ndarray) -> Tensor:
        return embed("get_image_features", seeing.prepare(images))

    def of_captions(captions: list[str]) -> Tensor:
        tokeniser.check(captions)
        return embed("get_text_features", tokeniser(captions)[0])

    towers = PairedTowers(
        Encoder(checkpoint.name, of_images, seeing.reader(data), model, device),
        Encoder(checkpoint.name, of_captions, data.captions, model, device),
        data,
    )
    settings = [checkpoint.settings, asdict(seeing.preprocessing), tokeniser.settings]
    return Source(
        checkpoint.name, towers, digest_of([weights_digest(model), *settings]), caveats=towers.caveats
    )
