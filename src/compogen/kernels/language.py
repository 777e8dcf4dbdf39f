"""The speaker and the listener: two autograd functions with hand-written gradients, and one pass for evaluation.

Tensors are position × item × unit.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from compogen.kernels.lstm import UnrolledLSTM
from compogen.kernels.products import multiply, weight_gradient


def speak(
    first_cell: Tensor,
    noise: Tensor | None,
    length: int,
    temperature: Tensor,
    speaker: nn.LSTMCell,
    to_logits: nn.Linear,
    embedding: nn.Linear,
) -> tuple[Tensor, Tensor]:
    """The tokens, item × position, and their embeddings."""
    weights = [*_weights(speaker), to_logits.weight, to_logits.bias, embedding.weight, embedding.bias]
    return _apply(_Speak, first_cell, noise, length, temperature, *weights)


def listen(words: Tensor, last: Tensor, listener: nn.LSTMCell) -> Tensor:
    """Each item's hidden state after its `last` position."""
    return _apply(_Listen, words, last, *_weights(listener))


def converse(
    first_cell: Tensor,
    length: int,
    end: int | None,
    speaker: nn.LSTMCell,
    to_logits: nn.Linear,
    embedding: nn.Linear,
    listener: nn.LSTMCell,
) -> tuple[Tensor, Tensor]:
    """The arg-max tokens, item × position, and the listener's state at each message's end, with no gradient.

    A token's share of an LSTM's gates is looked up, which leaves three of a position's five products.
    """
    words = embedding.weight.T + embedding.bias
    voice, ear = (_token_gates(words, lstm.weight_ih) for lstm in (speaker, listener))
    to_scores, items = to_logits.weight.T.contiguous(), len(first_cell)
    speaking, listening = (
        UnrolledLSTM(lstm.weight_hh.T.contiguous().T, (lstm.bias_ih + lstm.bias_hh), cell, length + 1)
        for lstm, cell in ((speaker, first_cell), (listener, torch.zeros_like(first_cell)))
    )
    spoken = torch.full((length + 1, items), end or 0)
    scores = first_cell.new_empty(items, to_scores.shape[1])
    speaking.gates[0] = 0
    for position in range(length):
        multiply(speaking.forward(position), to_scores, scores.copy_(to_logits.bias), add=True)
        scores.numpy().argmax(axis=1, out=spoken[position].numpy())
        torch.index_select(voice, 0, spoken[position], out=speaking.gates[position + 1])
    last = (
        torch.full((items,), length - 1) if end is None else ((spoken == end).cumsum(dim=0) == 0).sum(dim=0)
    )
    for position in range(int(last.max()) + 1):
        torch.index_select(ear, 0, spoken[position], out=listening.gates[position])
        listening.forward(position)
    return spoken[:length].T.contiguous(), listening.hidden[last, torch.arange(items)]


def _token_gates(words: Tensor, weight: Tensor) -> Tensor:
    return multiply(words.contiguous(), weight.detach().T, words.new_empty(len(words), len(weight)))


def _weights(lstm: nn.LSTMCell) -> list[Tensor]:
    return [lstm.weight_ih, lstm.weight_hh, lstm.bias_ih + lstm.bias_hh]


def _apply(function: type[torch.autograd.Function], *arguments: Any) -> Any:
    """Autocast's type is for the products alone. States and sums stay in float32."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    with torch.autocast("cpu", enabled=False):
        return function.apply(dtype, *arguments)


class _Speak(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        dtype: torch.dtype,
        first_cell: Tensor,
        noise: Tensor | None,
        length: int,
        temperature: Tensor,
        *weights: Tensor,
    ) -> tuple[Tensor, Tensor]:
        weight_ih, weight_hh, bias, logit_weight, logit_bias, embedding_weight, embedding_bias = weights
        from_word, to_scores = weight_ih.to(dtype), logit_weight.to(dtype)
        lstm = UnrolledLSTM(weight_hh.to(dtype), bias, first_cell, length)
        embeddings = embedding_weight.T.contiguous() + embedding_bias
        scores = logit_bias.repeat(length, len(first_cell), 1) if noise is None else noise + logit_bias
        spoken = torch.empty(scores.shape[:2], dtype=torch.int64)
        words = torch.empty_like(lstm.hidden)
        lstm.gates[0] = 0
        for position in range(length):
            if position > 0:
                multiply(words[position - 1], from_word.T, lstm.gates[position])
            multiply(lstm.forward(position), to_scores.T, scores[position], add=True)
            scores[position].numpy().argmax(axis=1, out=spoken[position].numpy())  # torch's is not vectorised
            torch.index_select(embeddings, 0, spoken[position], out=words[position])
        ctx.parts = lstm, from_word, to_scores, embedding_weight.to(dtype), temperature
        ctx.save_for_backward(spoken, words, scores)
        return spoken.T.contiguous(), words

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _: Tensor, grad_words: Tensor) -> tuple[Tensor | None, ...]:
        lstm, from_word, to_scores, embedding, temperature = ctx.parts
        spoken, words, scores = ctx.saved_tensors
        soft = (scores / temperature).softmax(dim=2)
        slope, grad_scores = soft / temperature, torch.empty_like(scores)
        grad_words = grad_words.clone(memory_format=torch.contiguous_format)
        lstm.zero_gradients()
        for position in reversed(range(len(words))):
            # Straight through: the one-hot's gradient goes back through the softmax.
            grad_token = multiply(grad_words[position], embedding, grad_scores[position])
            grad_token.sub_((grad_token * soft[position]).sum(dim=1, keepdim=True)).mul_(slope[position])
            multiply(grad_token, to_scores, lstm.grad_hidden[position], add=True)
            lstm.backward(position)
            if position > 0:
                multiply(lstm.grad_gates[position], from_word, grad_words[position - 1], add=True)
        grad_embeddings = words.new_zeros(scores.shape[2], words.shape[2])
        grad_embeddings.index_add_(0, spoken.flatten(), grad_words.flatten(0, 1))
        return (
            *(None, lstm.grad_cell, None, None, None),
            weight_gradient(from_word, words[:-1], lstm.grad_gates[1:]),
            *lstm.parameter_gradients(),
            *(weight_gradient(to_scores, lstm.hidden, grad_scores), grad_scores.sum(dim=(0, 1))),
            *(grad_embeddings.T, grad_embeddings.sum(dim=0)),
        )


class _Listen(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dtype: torch.dtype, words: Tensor, last: Tensor, *weights: Tensor) -> Tensor:
        weight_ih, weight_hh, bias = weights
        from_word = weight_ih.to(dtype)
        lstm = UnrolledLSTM(weight_hh.to(dtype), bias, torch.zeros_like(words[0]), len(words))
        multiply(words.flatten(0, 1), from_word.T, lstm.gates.flatten(0, 1))
        for position in range(len(words)):
            lstm.forward(position)
        ctx.parts = lstm, from_word
        ctx.save_for_backward(words, last)
        return lstm.hidden[last, torch.arange(len(last))]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_heard: Tensor) -> tuple[Tensor | None, ...]:
        lstm, from_word = ctx.parts
        words, last = ctx.saved_tensors
        lstm.zero_gradients()
        lstm.grad_hidden[last, torch.arange(len(last))] = grad_heard
        for position in reversed(range(len(words))):
            lstm.backward(position)
        grad_words = words.new_empty(words.shape)
        multiply(lstm.grad_gates.flatten(0, 1), from_word, grad_words.flatten(0, 1))
        grad_from_word = weight_gradient(from_word, words, lstm.grad_gates)
        return None, grad_words, None, grad_from_word, *lstm.parameter_gradients()
