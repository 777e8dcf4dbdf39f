"""A linear layer's weight gradient as the product of two thin matrices, with one column for each item of the batch.

SOAP works on these factors where it can, which is several times cheaper than working on their product.
"""

from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

_latest = WeakTensorKeyDictionary()


def watch(weight: Tensor) -> None:
    """Keep this weight's factors from now on. Those of other weights would only take up memory."""
    _latest[weight] = None


def record(weight: Tensor, gradient: Tensor, left: Tensor, right: Tensor) -> None:
    """Note that a backward pass gave the weight this gradient, which is left · rightᵀ."""
    if weight in _latest and 2 * left.shape[1] <= min(weight.shape):
        _latest[weight] = gradient.detach(), gradient._version, left.detach(), right.detach()


def take(weight: Tensor) -> tuple[Tensor, Tensor] | None:
    """The factors of a watched `weight.grad`. There are none if anything has since added to it or changed it."""
    recorded, _latest[weight] = _latest[weight], None
    if weight.grad is None or recorded is None:
        return None
    gradient, version, left, right = recorded
    return (left, right) if weight.grad.is_set_to(gradient) and gradient._version == version else None
