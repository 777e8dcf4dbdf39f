"""Hugging Face's image–text models, such as CLIP and SigLIP, in the space that their two towers share."""

from dataclasses import asdict

import numpy as np
from torch import Tensor

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.sources.borrow import weights_digest
from compogen.sources.hub.checkpoint import Checkpoint
from compogen.sources.hub.engine import Engine
from compogen.sources.hub.images import load_image_model
from compogen.sources.hub.text import Tokeniser
from compogen.sources.layers import Encoder
from compogen.sources.paired import PairedTowers
from compogen.sources.source import DEFAULT_MODE, Source
from compogen.spec.fields import digest_of


def two_tower_source(checkpoint: Checkpoint, data: FactorDataset, options: EncoderOptions) -> Source:
    if not {"images", "text"} <= set(checkpoint.takes):
        raise InputError(
            f"{data.name} asks for images to be matched with captions, and {checkpoint} is a model of "
            f"{' and '.join(checkpoint.takes)} alone"
        )
    options.refuse("layers", "pooling", "layout", "input_size", source="matching images with captions")
    model, seeing, tokeniser = (
        checkpoint.whole,
        load_image_model(checkpoint, data, options),
        Tokeniser(checkpoint),
    )
    checkpoint.tower("text")

    def tower(method: str) -> Engine:
        def embed(**inputs: Tensor) -> dict[str, Tensor]:
            output = getattr(model, method)(**inputs)
            return {DEFAULT_MODE: getattr(output, "pooler_output", output)}

        return Engine(checkpoint.name, embed, model, options)

    image_tower, text_tower = tower("get_image_features"), tower("get_text_features")

    def of_images(images: np.ndarray) -> dict[str, Tensor]:
        return image_tower(**seeing.prepare(images))

    def of_captions(captions: list[str]) -> dict[str, Tensor]:
        tokeniser.check(captions)
        return text_tower(**tokeniser(captions)[0])

    towers = PairedTowers(
        Encoder(checkpoint.name, of_images, seeing.reader(data), model, image_tower.device),
        Encoder(checkpoint.name, of_captions, data.captions, model, text_tower.device),
        data,
    )
    settings = [checkpoint.settings, asdict(seeing.preprocessing), tokeniser.settings]
    return Source(
        checkpoint.name, towers, digest_of([weights_digest(model), *settings]), caveats=towers.caveats
    )
