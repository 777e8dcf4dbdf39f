"""What every outside source becomes, and what may be asked of one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.encoder_options import ALL_LAYERS, EncoderOptions
from compogen.errors import InputError, option, suggest
from compogen.representation import Representation

DEFAULT_MODE = "latent"
MAX_WIDTH = 2**18
MAX_MODES = 64


@dataclass(frozen=True)
class Source:
    """Features or messages that compogen did not train."""

    name: str
    representation: Representation
    digest: str
    """Tells other files, weights and options apart."""
    options: dict[str, Any] = field(default_factory=dict)
    """The choices that shaped the features, for the results table."""
    reusable: bool = True
    """Whether an equal digest promises equal features. It cannot where a user's code computes them."""
    caveats: tuple[Caveat, ...] = ()
    """Sentences that belong with every number that comes from it."""
    weights: str | None = None
    """The digest of a user's module's weights. Unlike `digest`, it is the same on every machine."""


def choose_modes(available: Iterable[str], layers: tuple[str, ...] | None, origin: str) -> list[str]:
    """The arrays that `layers` names, or else all of them."""
    names = list(available)
    if not names:
        raise InputError(f"{origin} holds no arrays")
    layers = None if layers == (ALL_LAYERS,) and ALL_LAYERS not in names else layers
    for layer in layers or ():
        if layer not in names:
            raise InputError(f"{origin} has no array {layer!r}; {suggest(layer, names)}")
    chosen = list(layers or names)
    if len(chosen) > MAX_MODES:
        raise InputError(
            f"{origin} holds {len(chosen):,} arrays, and at most {MAX_MODES} are scored at once: "
            f"choose some with {option('layers')}"
        )
    return chosen


def check_slots(
    shape: tuple[int, ...], data: FactorDataset, options: EncoderOptions, origin: str
) -> str | None:
    """Refuse slots of another shape than K×D for each item. Return a caveat's text for a vector that may be slots."""
    if options.slots and len(shape) != 2:
        found = "×".join(map(str, ["N", *shape]))
        raise InputError(f"{origin} is {found}, and slots are N×K×D: items, slots and features")
    if options.slots or options.pooling or len(shape) != 2 or data.object_source is None:
        return None
    return (
        f"{origin} has {shape[0]} rows for each item, which are joined in their order into one vector: if they are "
        f"slots, say {option('slots', True)}"
    )


def check_widths(widths: Mapping[str, int], origin: str, *, way_out: str) -> None:
    for mode, width in widths.items():
        if width == 0:
            raise InputError(f"{origin} has no features in {mode!r}")
        if width > MAX_WIDTH:
            raise InputError(
                f"{origin} has {width:,} features an item in {mode!r}, and the limit is {MAX_WIDTH:,}: {way_out}"
            )
