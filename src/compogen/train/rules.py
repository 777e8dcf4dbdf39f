"""Checks that a method's state can be saved, and that its codes can be scored."""

from collections.abc import Callable, Mapping
from typing import Any

import safetensors.numpy
import torch
from torch import Tensor, nn

from compogen.representation import Tokens

Codes = Mapping[str, Tensor]


class BrokenRule(Exception):
    """What a method does wrong. The message is worded to follow the method's name."""


def check_first_weights(module: nn.Module, twin: nn.Module) -> None:
    """`twin` was built from the same seed."""
    twin_state = twin.state_dict()
    for name, value in module.state_dict().items():
        check_storable(name, value)
        if value.isnan().any():
            raise BrokenRule(f"starts with NaN in {name!r}; initialise it in __init__")
        if name not in twin_state or not torch.equal(value, twin_state[name]):
            raise BrokenRule(f"starts with a different {name!r} each time for one seed; draw it with torch")


def check_storable(name: str, value: Any) -> None:
    if not isinstance(value, Tensor) or torch.nn.parameter.is_lazy(value):
        raise BrokenRule(
            f"has the state {name!r}, which is not a finished tensor and cannot be saved; "
            "keep state in parameters and buffers that __init__ creates"
        )
    if value.dtype == torch.bfloat16:
        raise BrokenRule(f"keeps {name!r} in bfloat16; keep float32, and set train.precision instead")
    try:
        safetensors.numpy.save({name: value.contiguous().numpy(force=True)})
    except (TypeError, RuntimeError, safetensors.SafetensorError):
        raise BrokenRule(f"has the state {name!r}, which cannot be saved; keep it dense and real") from None


def check_evaluation(
    represent: Callable[[Tensor], Codes], reloaded: Callable[[Tensor], Codes], images: Tensor
) -> None:
    """Under one seed, an image's codes must be the same at every call, after loading, and beside any other images."""
    first = represent(images)
    if not _equal(first, represent(images)):
        raise BrokenRule(
            "gives two results for one input and one seed in evaluation; update state only if self.training, and "
            "sample from the global generators"
        )
    if not _equal(first, reloaded(images)):
        raise BrokenRule("gives other results once saved and loaded; keep its state in parameters or buffers")
    # Each image keeps its place in the batch, and so gets the same noise.
    alone = [represent(image.expand_as(images).contiguous()) for image in images[:8]]
    for mode, codes in first.items():
        if any(modes[mode].shape[1:] != codes.shape[1:] for modes in (*alone, represent(images[:2]))):
            raise BrokenRule(f"gives a {mode} whose width depends on the batch; pad it to a fixed width")
    # One item may differ: rounding changes with the size of a batch, and can tip it over a quantiser's edge.
    same = [
        all(_close(modes[mode][row], first[mode][row]) for mode in first) for row, modes in enumerate(alone)
    ]
    if same.count(False) > 1:
        raise BrokenRule(
            "lets an item's code depend on the rest of its batch in evaluation; use running statistics"
        )


def check_tensor(name: str, value: Any, shape: tuple[int | None, ...]) -> None:
    """None in `shape` stands for any positive size."""
    if not (
        isinstance(value, Tensor)
        and value.ndim == len(shape)
        and all(size > 0 and wanted in (size, None) for size, wanted in zip(value.shape, shape, strict=True))
    ):
        sizes = ", ".join(str(size or "width") for size in shape)
        raise BrokenRule(f"must give `{name}` as a tensor of shape ({sizes}), not {kind_of(value)}")
    if not value.isfinite().all():
        raise BrokenRule(f"gives NaN or infinite values in `{name}`, which must be finite")


def check_tokens(tokens: Tokens, mode: str, ids: Tensor) -> None:
    if ids.is_floating_point():
        raise BrokenRule(f"sets `tokens`, so `{mode}` must hold integer ids, not {ids.dtype}")
    lowest, highest = int(ids.min()), int(ids.max())
    if lowest < 0 or highest >= tokens.vocabulary:
        raise BrokenRule(f"gives token ids from {lowest} to {highest}, outside 0 to {tokens.vocabulary - 1}")
    if tokens.end is not None and (ids[(ids == tokens.end).cumsum(dim=1) > 0] != tokens.end).any():
        raise BrokenRule(
            f"has other tokens after its end token, {tokens.end}; pad with that token, "
            "or set Tokens(vocabulary, end=None) if every position counts"
        )


def kind_of(value: Any) -> str:
    return f"one of shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _equal(first: Codes, second: Codes) -> bool:
    return first.keys() == second.keys() and all(torch.equal(first[mode], second[mode]) for mode in first)


def _close(first: Tensor, second: Tensor) -> bool:
    """Whether they differ by no more than float32's rounding at the size of the largest code."""
    first, second = first.double(), second.double()
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4 * max(1, float(second.abs().max())))
