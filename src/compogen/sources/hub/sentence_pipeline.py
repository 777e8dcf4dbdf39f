"""The steps that sentence-transformers puts around a transformer, read from that library's own files."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, Self

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from compogen.errors import InputError
from compogen.sources.hub.checkpoint import Checkpoint

_POOLING_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
"""Each kind of pooling, in the order in which that library joins them, with its flag in the older files."""


def pool_tokens(kind: str, tokens: Tensor, mask: Tensor) -> Tensor:
    """One row for each sentence, from its tokens, which are padded on the right."""
    lengths = mask.sum(dim=1, keepdim=True)
    if kind == "cls":
        return tokens[:, 0]
    if kind == "lasttoken":
        return (tokens * (mask * (mask.cumsum(dim=1) == lengths))[..., None]).sum(dim=1)
    if kind == "max":
        return tokens.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)
    weights = mask * mask.cumsum(dim=1) if kind == "weightedmean" else mask
    total = lengths.sqrt() if kind == "mean_sqrt_len_tokens" else weights.sum(dim=1, keepdim=True)
    return (tokens * weights[..., None]).sum(dim=1) / total


class SentencePipeline:
    def __init__(self, checkpoint: Checkpoint, modules: list[dict[str, str]]) -> None:
        own = checkpoint.json("sentence_bert_config.json") or {}
        shared = checkpoint.json("config_sentence_transformers.json") or {}
        self.limit: int | None = own.get("max_seq_length")
        self._is_lower_case = own.get("do_lower_case", False)
        self._prompt = shared.get("prompts", {}).get(shared.get("default_prompt_name"), "")
        self._poolings: list[str] = []
        self._steps: list[Callable[[Tensor], Tensor]] = []
        self.settings: list[Any] = [self._is_lower_case, self._prompt]
        for module in modules[1:]:
            kind = module["type"].rpartition(".")[2]
            config = checkpoint.json(f"{module['path']}/config.json") if kind != "Normalize" else {}
            self.settings += [kind, config]
            if kind == "Pooling" and (config.get("include_prompt", True) or not self._prompt):
                named = config.get("pooling_mode") or [
                    k for k, flag in _POOLING_FLAGS.items() if config.get(f"pooling_mode_{flag}")
                ]
                self._poolings = [named] if isinstance(named, str) else named
            elif kind == "Normalize":
                self._steps.append(F.normalize)
            elif kind == "Dense" and (file := checkpoint.file(f"{module['path']}/model.safetensors")):
                activation = getattr(torch.nn, config["activation_function"].rpartition(".")[2])()
                self._steps += [functools.partial(_linear, load_file(file)), activation]
                self.settings.append(hashlib.sha256(file.read_bytes()).hexdigest())
            else:
                raise InputError(
                    f"compogen cannot repeat the {kind} step of {checkpoint}: score a function that calls "
                    "SentenceTransformer.encode, as file.py:NAME"
                )

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self | None:
        """None unless it is a sentence-transformers model."""
        modules = checkpoint.json("modules.json")
        return cls(checkpoint, modules) if modules and len(modules) > 1 else None

    def prepare(self, sentence: str) -> str:
        text = self._prompt + sentence
        return text.lower() if self._is_lower_case else text

    def summarise(self, tokens: Tensor, mask: Tensor) -> Tensor:
        rows = torch.cat([pool_tokens(kind, tokens, mask) for kind in self._poolings], dim=1)
        return functools.reduce(lambda rows, step: step(rows), self._steps, rows)


def _linear(weights: dict[str, Tensor], rows: Tensor) -> Tensor:
    return F.linear(
        rows, *(weights[key].to(rows) for key in ("linear.weight", "linear.bias") if key in weights)
    )
