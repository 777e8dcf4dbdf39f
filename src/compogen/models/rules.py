"""The rules that every Model and Bottleneck keeps, so that it is stored whole and scores truthfully."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
import torch
from torch import Tensor, nn

from compogen.errors import InputError
from compogen.formats.python_file import blaming
from compogen.representation import Tokens

Modes = Mapping[str, Tensor]


class Breach(Exception):
    """What a method does wrong, worded to follow its name."""


@contextlib.contextmanager
def on_trial(file: Path, name: str) -> Iterator[None]:
    """Turn a breach, or whatever the user's code raises, into one line that names their file."""
    with blaming(file, name):
        try:
            yield
        except Breach as breach:
            raise InputError(f"{file}: {name} {breach}") from None


def check_state(module: nn.Module, twin: nn.Module) -> None:
    """`twin` was built from the same seed."""
    twin_state = twin.state_dict()
    for name, value in module.state_dict().items():
        check_storable(name, value)
        if value.isnan().any():
            raise Breach(f"starts with NaN in {name!r}; initialise it in __init__")
        if name not in twin_state or not torch.equal(value, twin_state[name]):
            raise Breach(f"starts with a different {name!r} each time for one seed; draw it with torch alone")


def check_storable(name: str, value: Any) -> None:
    if not isinstance(value, Tensor) or torch.nn.parameter.is_lazy(value):
        raise Breach(
            f"has the state {name!r}, which is not a finished tensor and cannot be saved; "
            "keep state in parameters and buffers that __init__ creates"
        )
    if value.dtype == torch.bfloat16:
        raise Breach(f"keeps {name!r} in bfloat16; keep float32, and set train.precision instead")
    try:
        safetensors.numpy.save({name: value.contiguous().numpy(force=True)})
    except (TypeError, RuntimeError, safetensors.SafetensorError):
        raise Breach(f"has the state {name!r}, which cannot be saved; keep it dense and real") from None


def check_evaluation(
    represent: Callable[[Tensor], Modes], reloaded: Callable[[Tensor], Modes], inputs: Tensor
) -> None:
    first = represent(inputs)
    if not agree(first, represent(inputs)):
        raise Breach("gives two results for one input in evaluation; sample or update only if self.training")
    if not agree(first, reloaded(inputs)):
        raise Breach("gives other results once saved and loaded; keep its state in parameters or buffers")
    apart = [represent(torch.stack([row, row])) for row in inputs[:8]]
    for mode, codes in first.items():
        if any(modes[mode].shape[1:] != codes.shape[1:] for modes in apart):
            raise Breach(f"gives a {mode} whose width depends on the batch; pad it to a fixed width")
    # Rounding differs with the size of a batch, and may tip an item over a quantiser's edge.
    same = [
        all(_close(modes[mode][0], first[mode][row]) for mode in first) for row, modes in enumerate(apart)
    ]
    if same.count(False) > 1:
        raise Breach(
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
        wanted = f"a tensor of shape ({sizes})" if shape else "a tensor of one number, with shape ()"
        raise Breach(f"must give `{name}` as {wanted}, not {kind_of(value)}")
    if not value.isfinite().all():
        raise Breach(f"gives NaN or infinite values in `{name}`, which must be finite")


def check_tokens(tokens: Tokens, mode: str, ids: Tensor) -> None:
    if ids.is_floating_point():
        raise Breach(f"sets `tokens`, so `{mode}` must hold integer ids, not {ids.dtype}")
    lowest, highest = int(ids.min()), int(ids.max())
    if lowest < 0 or highest >= tokens.vocabulary:
        raise Breach(f"gives token ids from {lowest} to {highest}, outside 0 to {tokens.vocabulary - 1}")
    if tokens.end is not None:
        ended = (ids == tokens.end).cumsum(dim=1) > 0
        if (ids[ended] != tokens.end).any():
            raise Breach(
                f"has other tokens after its end token, {tokens.end}; pad with that token, "
                "or set Tokens(vocabulary, end=None) if every position counts"
            )


def agree(first: Modes, second: Modes) -> bool:
    return first.keys() == second.keys() and all(torch.equal(first[mode], second[mode]) for mode in first)


def kind_of(value: Any) -> str:
    return f"one of shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _close(first: Tensor, second: Tensor) -> bool:
    """To within float32's rounding at the size of the largest code."""
    first, second = first.double(), second.double()
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4 * max(1, float(second.abs().max())))
