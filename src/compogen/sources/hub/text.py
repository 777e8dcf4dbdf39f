"""Hugging Face's models of text, each with its own tokeniser and its own summary of a sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.shuffling import shuffle
from compogen.sources.hub.checkpoint import Checkpoint
from compogen.sources.hub.engine import Engine
from compogen.sources.hub.sentence_pipeline import SentencePipeline, pool_tokens
from compogen.sources.hub.states import LAST_LAYER, chosen_states, pooled_source, wants_states
from compogen.sources.layers import MASK, Encoder
from compogen.sources.layout import Layout
from compogen.sources.source import DEFAULT_MODE, Source

_CHECKED_AT_ONCE = 1024
_BATCH_TOKENS = 1024
_LEAST_BATCH = 16


class Tokeniser:
    """Turns sentences into a model's inputs. It never cuts one short."""

    def __init__(self, checkpoint: Checkpoint, pipeline: SentencePipeline | None = None) -> None:
        self._checkpoint, self._pipeline = checkpoint, pipeline
        # Padding on the left would move the tokens of a model that numbers its positions from the start.
        self._own = checkpoint.load("AutoTokenizer", padding_side="right")
        self._own.pad_token = self._own.pad_token or self._own.eos_token
        config = checkpoint.config.get_text_config()
        limits = [self._own.model_max_length, getattr(config, "max_position_embeddings", None)]
        self.limit: int = (pipeline and pipeline.limit) or min(filter(None, limits))
        # SigLIP was trained on texts padded to its limit, and sums them up at the last position.
        is_fixed = checkpoint.config.model_type.startswith("siglip")
        self._padding = {"padding": "max_length", "max_length": self.limit} if is_fixed else {"padding": True}

    @property
    def settings(self) -> list[Any]:
        return [sorted(self._own.get_vocab().items()), self._own("Some Text, 12 é.").input_ids]

    def __call__(self, sentences: Sequence[str]) -> tuple[dict[str, Tensor], Tensor]:
        """The model's inputs, and a mask with 1 at the real tokens."""
        encoded = self._own(
            self._prepared(sentences), return_tensors="pt", return_attention_mask=True, **self._padding
        )
        return {key: encoded[key] for key in encoded if key in self._own.model_input_names}, encoded[MASK]

    def check(self, sentences: Sequence[Any], first_item: int = 0) -> list[int]:
        """Returns how many tokens each of them has."""
        for item, sentence in enumerate(sentences, first_item):
            if not isinstance(sentence, str):
                raise InputError(
                    f"{self._checkpoint} is a model of text, and item {item} is a {type(sentence).__name__}"
                )
        tokenised = self._own(self._prepared(sentences), verbose=False).input_ids
        for row, ids in enumerate(tokenised):
            if not 0 < len(ids) <= self.limit:
                raise InputError(
                    f"item {first_item + row} ({sentences[row][:40]!r}) has {len(ids):,} tokens, and "
                    f"{self._checkpoint} takes from 1 to {self.limit:,}: change it, or remove it"
                )
        return list(map(len, tokenised))

    def _prepared(self, sentences: Sequence[str]) -> list[str]:
        return list(map(self._pipeline.prepare if self._pipeline else str, sentences))


def batches_by_length(lengths: np.ndarray) -> list[np.ndarray]:
    """The positions of sentences of about one length go together, since padding costs as much as a word.

    The batches are shuffled. In order, each would be of a new length, which the engine checks against PyTorch.
    """
    left, batches = np.argsort(-lengths, kind="stable"), []
    while len(left):
        batch, left = np.split(left, [max(_LEAST_BATCH, _BATCH_TOKENS // lengths[left[0]])])
        batches.append(batch)
    return [batches[index] for index in shuffle(len(batches), 0)]


def text_source(checkpoint: Checkpoint, data: FactorDataset, options: EncoderOptions) -> Source:
    model, has_pooler = checkpoint.tower("text")
    pipeline = SentencePipeline.of(checkpoint)
    tokeniser = Tokeniser(checkpoint, pipeline)
    parts = np.split(np.arange(len(data)), range(_CHECKED_AT_ONCE, len(data), _CHECKED_AT_ONCE))
    lengths = np.concatenate([tokeniser.check(data.items(part), part[0]) for part in parts])
    is_causal = any(getattr(module, "is_causal", False) for module in model.modules())

    # A decoder would also keep its keys and values, for a next token that never comes.
    no_cache = {"use_cache": False} if is_causal else {}

    def encode(mask: Tensor, **inputs: Tensor) -> dict[str, Tensor]:
        output = model(**inputs, **no_cache, output_hidden_states=wants_states(options.layers))
        tokens = output.last_hidden_state
        if pipeline:
            summary = pipeline.summarise(tokens, mask)
        elif has_pooler and isinstance(output.get("pooler_output"), torch.Tensor):
            summary = output.pooler_output
        else:
            summary = pool_tokens("lasttoken" if is_causal else "mean", tokens, mask)
        states = chosen_states(output.get("hidden_states"), options.layers, str(checkpoint))
        return {DEFAULT_MODE: summary, LAST_LAYER: tokens, **states}

    engine = Engine(checkpoint.name, encode, model, options)

    def forward(sentences: list[str]) -> dict[str, Tensor]:
        inputs, mask = tokeniser(sentences)
        return engine(mask=mask.clone(), **inputs) | {MASK: mask.to(engine.device)}

    encoder = Encoder(
        checkpoint.name,
        forward,
        data.items,
        model,
        engine.device,
        lambda _: Layout(False),
        divide=lambda items: batches_by_length(lengths[items]),
    )
    settings = [checkpoint.settings, tokeniser.settings, pipeline and pipeline.settings]
    return pooled_source(encoder, data, options, "mean", settings)
