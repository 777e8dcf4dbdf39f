"""An encoder to try compogen with. Copy this file, and return your own model from `encoder`."""

import torch
from torch import nn


def encoder() -> nn.Module:
    """The model gets float32 images, N×3×64×64 from 0 to 1, and returns one row of features for each."""
    torch.manual_seed(0)  # This one is untrained. Load your own weights here.
    return nn.Sequential(
        nn.Conv2d(3, 32, kernel_size=5, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
    )
