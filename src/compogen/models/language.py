"""Emergent language: a speaker LSTM writes a message of discrete tokens, and a listener LSTM reads it.

A message has up to n_msg (`length`) tokens from a vocabulary of n_V. The loss is reconstruction alone.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen import kernels
from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.layers import TunedLinear, full_precision
from compogen.representation import Tokens

END = 0


class EmergentLanguage(Bottleneck):
    """EL: token 0 ends the message. Training samples by straight-through Gumbel-softmax."""

    capturable = True
    fixed_length = False
    greedy = False
    noise_scale: Tensor
    """What multiplies the noise and the temperature at this step. It is refilled in place, for a CUDA graph."""

    def __init__(
        self,
        features: int,
        *,
        lstm: int,
        length: int,
        vocabulary: int,
        temperature: float,
        layer_norm: bool,
        anneal_from: float = 1.0,
        anneal_steps: int = 0,
    ) -> None:
        super().__init__(features)
        self.length, self.vocabulary, self.temperature = length, vocabulary, temperature
        self.anneal_from, self.anneal_steps = anneal_from, anneal_steps
        self.register_buffer("noise_scale", torch.ones(()), persistent=False)
        self.tokens = Tokens(vocabulary, end=None if self.fixed_length else END)
        self.to_state = TunedLinear(features, lstm)
        self.state_norm = nn.LayerNorm(lstm) if layer_norm else nn.Identity()
        self.speaker = nn.LSTMCell(lstm, lstm)
        self.to_logits = nn.Linear(lstm, vocabulary)
        self.embedding = nn.Linear(vocabulary, lstm)
        self.listener = nn.LSTMCell(lstm, lstm)
        self.to_features = TunedLinear(lstm, features)

    def forward(self, pre: Tensor) -> Encoded:
        first_cell = full_precision(self.state_norm(self.to_state(pre)))
        if not self.training and kernels.applies(self, first_cell, self.speaker.hidden_size):
            from compogen.kernels.language import converse

            layers = self.speaker, self.to_logits, self.embedding, self.listener
            spoken, heard = converse(first_cell, self.length, None if self.fixed_length else END, *layers)
            lengths = self.lengths(spoken)
        else:
            spoken, words = self.speak(first_cell, self.draw_noise(first_cell))
            lengths = self.lengths(spoken)
            heard = self.listen(words, lengths)
        message = spoken.masked_fill(torch.arange(self.length, device=pre.device) >= lengths[:, None], END)
        diagnostics = {} if self.fixed_length else {"message_length": lengths.float().mean()}
        return Encoded(latent=message, post=self.to_features(heard), diagnostics=diagnostics)

    def before_step(self, step: int) -> None:
        """Anneal the noise geometrically, from `anneal_from` at step 0 to 1 at `anneal_steps`.

        A noisy channel carries only what lowers the loss most, so the factors enter the messages one after another.
        """
        if self.anneal_steps:
            self.noise_scale.fill_(self.anneal_from ** max(0.0, 1 - step / self.anneal_steps))

    def draw_noise(self, like: Tensor) -> Tensor | None:
        """Gumbel noise, position × item × token; None where the speaker takes the arg-max."""
        if self.greedy or not self.training:
            return None
        uniform = torch.rand(self.length, len(like), self.vocabulary, dtype=like.dtype, device=like.device)
        return uniform.clamp_min_(torch.finfo(like.dtype).tiny).log_().neg_().log_().mul_(-self.noise_scale)

    def lengths(self, spoken: Tensor) -> Tensor:
        """How many tokens of each row come before its end."""
        if self.fixed_length:
            return spoken.new_full((len(spoken),), self.length)
        return ((spoken == END).cumsum(dim=1) == 0).sum(dim=1)

    def speak(self, first_cell: Tensor, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        """The tokens, item × position, and their embeddings, position × item × unit.

        The speaker goes on past an end token, so that every step has the same shapes.
        """
        temperature = self.temperature * self.noise_scale
        if kernels.applies(self, first_cell, self.speaker.hidden_size):
            from compogen.kernels.language import speak

            layers = self.speaker, self.to_logits, self.embedding
            return speak(first_cell, noise, self.length, temperature, *layers)
        cell = first_cell
        hidden = word = torch.zeros_like(cell)
        spoken, words = [], []
        for position in range(self.length):
            hidden, cell = self.speaker(word, (hidden, cell))
            logits = full_precision(self.to_logits(hidden))
            scores = logits if noise is None else logits + noise[position]
            token = scores.argmax(dim=1)
            soft = F.softmax(scores / temperature, dim=1)
            hard = torch.zeros_like(soft).scatter(1, token[:, None], 1.0)
            word = self.embedding(hard + (soft - soft.detach()))  # one-hot forward, soft gradient
            spoken.append(token)
            words.append(word)
        return torch.stack(spoken, dim=1), torch.stack(words)

    def listen(self, words: Tensor, lengths: Tensor) -> Tensor:
        """The hidden state after the first end token; a full-length message has one appended."""
        if not self.fixed_length:
            end = self.embedding.weight[:, END] + self.embedding.bias
            words = torch.cat([words, end.expand_as(words[:1])])
        if kernels.applies(self, words, self.listener.hidden_size):
            from compogen.kernels.language import listen

            return listen(words, lengths.clamp_max(len(words) - 1), self.listener)
        heard = hidden = cell = torch.zeros_like(full_precision(words[0]))
        for position, word in enumerate(words):
            hidden, cell = self.listener(word, (hidden, cell))
            heard = torch.where(position <= lengths[:, None], hidden, heard)
        return heard


class FixedLengthLanguage(EmergentLanguage):
    """EL-fix: always n_msg tokens. Token 0 is like any other, and nothing is appended."""

    capturable = True
    fixed_length = True


class GreedyFixedLengthLanguage(FixedLengthLanguage):
    """EL-fix-det: no noise in training either. The arg-max goes forward, and the softmax's gradient back."""

    capturable = True
    greedy = True
