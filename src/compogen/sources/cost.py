"""What a PyTorch model costs, in figures that do not depend on the machine."""

from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from compogen import kernels


def count_cost(model: torch.nn.Module | None, encode: Callable[[], object], n_items: int) -> dict[str, float]:
    """Its parameters, and the FLOPs of its matrix products and convolutions for each item that `encode` takes."""
    # The counter sees only PyTorch's plain operations.
    with kernels.disabled(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        encode()
    cost = {"flops": counter.get_total_flops() / n_items} if counter.get_total_flops() else {}
    return cost | ({} if model is None else {"parameters": sum(part.numel() for part in model.parameters())})
