"""The first weights of the initialisations `"he"` and `"pooled"`, with which a small model learns in minutes.

The paper uses PyTorch's defaults. The constants below must not change, since the ids of stored runs stand for them.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from compogen.models.backbone import GRID_SIZE
from compogen.models.bottleneck import Bottleneck
from compogen.models.language import END, EmergentLanguage

FORGET_BIAS = 3.0
END_BIAS = -10.0
TOKEN_DIMENSIONS = 8
LOGIT_SCALE = 13.0
COMMON_VARIANCE = 0.9


def scale_for_relu(module: nn.Module) -> None:
    """Weights of variance 2 / fan-in and zero biases, in every convolution and linear layer."""
    for layer in module.modules():
        if isinstance(layer, nn.ConvTranspose2d):
            fan_in = layer.in_channels * 4  # at stride 2, an output meets 4 of the kernel's 16 taps
        elif isinstance(layer, nn.Conv2d | nn.Linear):
            fan_in = layer.weight[0].numel()
        else:
            continue
        nn.init.normal_(layer.weight, std=math.sqrt(2 / fan_in))
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def start_at_mean_pixel(last_layer: nn.Module, mean_pixel: float) -> None:
    """Make a decoder start by drawing the mean pixel.

    Otherwise the first steps all go to darkening the output, and the decoder may learn to ignore the code.
    """
    nn.init.constant_(last_layer.get_parameter("bias"), float(torch.tensor(mean_pixel).logit(eps=1e-4)))


@torch.no_grad()
def initialise_language(language: EmergentLanguage) -> None:
    """Let the image reach every token, and every token the decoder, from the first step."""
    # At a forget bias of zero an LSTM halves its cell at each position, so that late tokens know nothing of
    # the image, and the listener forgets the early ones.
    for lstm in (language.speaker, language.listener):
        lstm.bias_ih.chunk(4)[1].fill_(FORGET_BIAS)
        lstm.bias_hh.chunk(4)[1].zero_()

    # Tokens start as points on a sphere, shared by the speaker's logits and the embedding. Tokens with near
    # logits then have near embeddings, and the straight-through gradient points the right way.
    width = language.speaker.hidden_size
    points = F.normalize(torch.randn(language.vocabulary, TOKEN_DIMENSIONS), dim=1)
    language.to_logits.weight.copy_(
        LOGIT_SCALE * points @ torch.randn(TOKEN_DIMENSIONS, width) / math.sqrt(width)
    )
    language.embedding.weight.copy_(torch.randn(width, TOKEN_DIMENSIONS) @ points.T)

    # No gradient reaches the positions after an end, so early ends by chance would shorten messages for good.
    if not language.fixed_length:
        language.to_logits.bias[END] = END_BIAS


def weights_by_cell(bottleneck: Bottleneck) -> tuple[Tensor, Tensor]:
    """Views of the weights that read `pre` and write `post`, with the grid's cells along axis 1."""
    reading, *_ = (layer for layer in bottleneck.modules() if isinstance(layer, nn.Linear))
    *_, writing = (
        layer for layer in bottleneck.get_submodule("to_features").modules() if isinstance(layer, nn.Linear)
    )
    return (
        reading.weight.detach().view(-1, GRID_SIZE**2, 1),
        writing.weight.detach().view(-1, GRID_SIZE**2, writing.in_features),
    )


def pool_cells(bottleneck: Bottleneck) -> None:
    """Make the layer that reads `pre` nearly pool the grid's cells, and the one that writes `post` nearly broadcast.

    With independent weights for each cell, a model learns a separate code for shapes in each part of the image.
    The weights keep their variance, and are not tied in training.
    """
    for by_cell in weights_by_cell(bottleneck):
        common = by_cell.std() * torch.randn_like(by_cell[:, :1])
        by_cell.mul_(math.sqrt(1 - COMMON_VARIANCE)).add_(common, alpha=math.sqrt(COMMON_VARIANCE))
