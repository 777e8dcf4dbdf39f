"""Pretrained models by name, from Hugging Face and timm. The data decides which of a model's towers is scored."""

from dataclasses import replace

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, describe_error
from compogen.sources.hub.checkpoint import Checkpoint
from compogen.sources.hub.images import image_source, load_image_model
from compogen.sources.hub.speech import speech_source
from compogen.sources.hub.text import text_source
from compogen.sources.hub.timm_models import load_timm_model
from compogen.sources.hub.two_towers import two_tower_source
from compogen.sources.seeding import seeded
from compogen.sources.source import Source


def hub_source(hub: str, name: str, data: FactorDataset, options: EncoderOptions) -> Source:
    options.refuse("tokens", "slots", source=f"{hub}:{name}")
    try:
        with seeded(0):  # Building a model would draw its first weights from the user's random stream.
            if hub == "timm":
                return image_source(name, load_timm_model(name, options), data, options)
            checkpoint = Checkpoint(name)
            source = _hf_source(checkpoint, data, options)
    except InputError:
        raise
    except Exception as error:  # A wrong name, no network and a damaged file raise many kinds.
        raise InputError(
            f"cannot load {hub}:{name}; check its name and the network ({describe_error(error)})"
        ) from error
    return replace(source, options=source.options | checkpoint.provenance)


def _hf_source(checkpoint: Checkpoint, data: FactorDataset, options: EncoderOptions) -> Source:
    if data.asks_matching:
        return two_tower_source(checkpoint, data, options)
    if data.has_images:
        return image_source(checkpoint.name, load_image_model(checkpoint, data, options), data, options)
    if not data.has_items:
        raise InputError(
            f"{data.name} has factors, but no images, sentences or sounds for {checkpoint} to encode"
        )
    options.refuse("input_size", "layout", source="text or speech")
    open_tower = speech_source if "speech" in checkpoint.takes else text_source
    return open_tower(checkpoint, data, options)
