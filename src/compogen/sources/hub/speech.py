"""Hugging Face's models of speech, each with its own feature extractor."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.signal import resample_poly
from torch import Tensor

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.formats.sound import as_sound
from compogen.sources.hub.checkpoint import Checkpoint
from compogen.sources.hub.engine import Engine
from compogen.sources.hub.states import LAST_LAYER, chosen_states, pooled_source, wants_states
from compogen.sources.layers import Encoder
from compogen.sources.layout import Layout
from compogen.sources.source import DEFAULT_MODE, Source

POOLING = "grid:2"
"""The mean of each half of a clip, which keeps something of the order of its sounds."""


def speech_source(checkpoint: Checkpoint, data: FactorDataset, options: EncoderOptions) -> Source:
    model, _ = checkpoint.tower("speech")
    extractor = checkpoint.load("AutoFeatureExtractor")
    rate = extractor.sampling_rate
    window = getattr(extractor, "n_samples", None)  # Whisper pads every clip to this length.

    def heard(item: int, content: Any) -> np.ndarray:
        samples, own_rate = as_sound(content, f"item {item}")
        if window and len(samples) / own_rate > window / rate:
            raise InputError(
                f"item {item} lasts {len(samples) / own_rate:.1f} s, and {checkpoint} hears {window / rate:g} s: "
                "shorten it, or remove it"
            )
        return resample_poly(samples, rate, own_rate)

    def states_of(inputs: Tensor) -> dict[str, Tensor]:
        output = model(inputs, output_hidden_states=wants_states(options.layers))
        states = chosen_states(output.get("hidden_states"), options.layers, str(checkpoint))
        return {LAST_LAYER: output.last_hidden_state, **states}

    engine = Engine(checkpoint.name, states_of, model, options)

    def encode(clip: np.ndarray) -> dict[str, Tensor]:
        states = engine(
            inputs=extractor(clip, sampling_rate=rate, return_tensors="pt")[model.main_input_name]
        )
        share = len(clip) / (window or len(clip))
        frames = {
            name: state[0, : math.ceil(share * state.shape[1])].clone() for name, state in states.items()
        }
        return {DEFAULT_MODE: frames[LAST_LAYER].mean(dim=0), **frames}

    def forward(clips: list[np.ndarray]) -> dict[str, list[Tensor]]:
        # One clip at a time, since padding changes what wav2vec2 makes of the real samples.
        outputs = list(map(encode, clips))
        return {name: [output[name] for output in outputs] for name in outputs[0]}

    def read(items: np.ndarray) -> list[np.ndarray]:
        return list(map(heard, items, data.items(items)))

    encoder = Encoder(checkpoint.name, forward, read, model, engine.device, lambda _: Layout(False))
    source = pooled_source(encoder, data, options, POOLING, [checkpoint.settings, extractor.to_json_string()])
    # Where an item is a file's name, the data's digest says nothing of what the file holds.
    return replace(source, reusable=not isinstance(data.items([0])[0], str | os.PathLike))
