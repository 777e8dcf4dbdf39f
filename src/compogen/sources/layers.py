"""Call an outside encoder, and pick the arrays to score out of each forward pass."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from compogen.caveats import Caveat
from compogen.encoder_options import ALL_LAYERS
from compogen.errors import InputError, describe_error, suggest
from compogen.progress import report
from compogen.sources.layout import Layout, Shape
from compogen.sources.outputs import SLOTS, Array, Part, Trials, unpack
from compogen.sources.rows import check_numeric, to_numpy
from compogen.sources.seeding import seeded
from compogen.sources.source import choose_modes

if TYPE_CHECKING:
    import torch

BATCH_PIXELS = 2**20
MASK = "attention_mask"
_BATCH_OF_OTHER_ITEMS = 16
_MAX_BATCH = 256
_TRIAL_ITEMS = 7
_MAX_NAMED = 8
_RETURNED = ""
"""The name under which a pass holds what the encoder returned. No submodule has it."""

Batch = np.ndarray | list[Any]
"""Images as uint8 N×H×W×C, or a list of items of any other kind."""
Arrays = dict[str, list[Array]]
"""Each layer's output for a batch: one block of rows, or a block for each item where their shapes differ."""


@dataclass(frozen=True)
class Encoder:
    name: str
    function: Callable[[Any], Any]
    """Takes a `Batch`."""
    read: Callable[[np.ndarray], Batch]
    """Gives the batch of these item indices."""
    model: "torch.nn.Module | None" = None
    """The module behind the function, where that is known."""
    device: "torch.device | None" = None
    layout_of: Callable[[Shape], Layout | None] = lambda shape: None
    """What its configuration says about a returned array of this shape."""
    batch_pixels: int = BATCH_PIXELS
    stages: Sequence[str] = ()
    """The submodules that make up all its layers. Without them, those are the returned arrays."""
    divide: Callable[[np.ndarray], list[np.ndarray]] | None = None
    """Divides item indices into batches, given as positions among them. Without it, items go in their order."""
    is_unpacked: bool = False
    """Whether it returns a dict of tensors that it never writes to again, which then need no copy."""


class Layers:
    """The named layers of an encoder, or by default all that it returns with one row per item.

    A name is that of a returned array, or else of a submodule. The layers are found in two trial passes, over some
    items and then over a few of them again. The two differ in size, which shows the axis that counts the items.
    """

    def __init__(self, encoder: Encoder, n_items: int, names: tuple[str, ...] | None) -> None:
        self.encoder, self._name = encoder, encoder.name
        self.caveats: list[Caveat] = []
        modules = () if encoder.model is None else encoder.model.named_modules(remove_duplicate=False)
        self._submodules = {name: module for name, module in modules if name}
        hooked = encoder.stages if names == (ALL_LAYERS,) else names or ()
        self._hooked = {name: module for name, module in self._submodules.items() if name in hooked}

        (item,) = batch = encoder.read(np.array([0]))
        self.image_size: tuple[int, int] | None = item.shape[:2] if isinstance(batch, np.ndarray) else None
        self._batch_size = _BATCH_OF_OTHER_ITEMS
        if self.image_size:
            self._batch_size = int(np.clip(encoder.batch_pixels // np.prod(self.image_size), 2, _MAX_BATCH))

        self.trial_items = np.linspace(0, n_items - 1, _TRIAL_ITEMS).astype(np.int64)
        first = self.trial_items[: self._batch_size]
        self.repeated = np.resize(np.arange(len(first))[::-1], 2 if len(first) == 3 else 3)
        """The rows of the first trial pass whose items make up the second."""
        with self.borrowed():
            one, other = self._first_pass(first), self._pass(self.encoder.read(first[self.repeated]), 0)
        self._trials = Trials(one, other, (len(first), len(self.repeated)))

        returned = self._trials.parts(_RETURNED)
        self._parts = self._choose(names, {part.name: part for part in returned})
        self.names = list(self._parts)
        for part in returned:
            if not self.image_size and part.path[-1] == MASK and part.has_rows:
                self._parts[MASK] = part
        self.trials = self._take(one, len(first)), self._take(other, len(self.repeated))
        self.returned = [(part.name, part.take(one, len(first)) or []) for part in returned]
        """The rows of each array that the first trial pass returned, whether or not it is scored."""

    def borrowed(self) -> contextlib.AbstractContextManager[None]:
        """Hold the model in evaluation mode. An encoder that needs no torch is spared its import."""
        if "torch" not in sys.modules:
            return contextlib.nullcontext()
        from compogen.sources.borrow import borrowed

        return borrowed(self.encoder.model)

    def of_batch(self, batch: Batch, seed: int = 0) -> Arrays:
        return self._take(self._pass(batch, seed), len(batch))

    def batches(self, items: np.ndarray) -> list[np.ndarray]:
        """Positions among the items. A last lone item is given twice, since a `squeeze()` would drop its axis."""
        if self.encoder.divide:
            return self.encoder.divide(items)
        positions = np.arange(len(items) + (len(items) % self._batch_size == 1)).clip(max=len(items) - 1)
        return np.split(positions, range(self._batch_size, len(positions), self._batch_size))

    def of_items(self, items: np.ndarray) -> Iterator[Arrays]:
        """What it gives for each of the `batches` in turn."""
        activity, done = f"encoding {'images' if self.image_size else 'items'}", 0
        for batch in self.batches(items):
            report(activity, done, len(items), unit="items")
            yield self.of_batch(self.encoder.read(items[batch]), items[batch[0]])
            done += len(batch)

    def is_marked_as_slots(self, name: str) -> bool:
        return self._parts[name].path[-1] == SLOTS

    def known_layout(self, name: str, shape: Shape) -> Layout | None:
        return self.encoder.layout_of(shape) if self._parts[name].path[0] == _RETURNED else None

    def _first_pass(self, items: np.ndarray) -> dict[str, Any]:
        """An encoder that fails on grey images gets all of them as colour images, which loses nothing."""
        read = self.encoder.read
        batch = read(items)
        try:
            return self._pass(batch, items[0])
        except InputError as on_grey:
            if not isinstance(batch, np.ndarray) or batch.shape[3] != 1:
                raise
            self.encoder = replace(self.encoder, read=lambda items: np.repeat(read(items), 3, axis=3))
            try:
                return self._pass(self.encoder.read(items), items[0])
            except InputError as on_colour:
                raise InputError(f"{on_grey}; and in colour, {on_colour}") from on_colour

    def _pass(self, batch: Batch, seed: int) -> dict[str, Any]:
        """What the encoder returns, and what each named submodule gives at each of its calls."""
        calls: dict[str, list[Any]] = {name: [] for name in self._hooked}
        with seeded(int(seed), self.encoder.device), contextlib.ExitStack() as hooks:
            try:
                for name, module in self._hooked.items():
                    hooks.enter_context(module.register_forward_hook(_recorder(calls[name])))
                returned = self.encoder.function(batch)
                return calls | {_RETURNED: returned if self.encoder.is_unpacked else unpack(returned)}
            except InputError:
                raise
            except Exception as error:
                given = f"a list of {len(batch)} items"
                if isinstance(batch, np.ndarray):
                    shape = "×".join(str(batch.shape[axis]) for axis in (0, 3, 1, 2))
                    given = f"a batch of images (N×C×H×W = {shape})"
                raise InputError(f"{self._name} failed on {given} with {describe_error(error)}") from error

    def _take(self, result: dict[str, Any], n_items: int) -> Arrays:
        arrays = {}
        for name, part in self._parts.items():
            if (blocks := part.take(result, n_items)) is None:
                raise InputError(f"{self._name} must give one row per item in {name!r} for every batch")
            check_numeric(to_numpy(blocks[0][:0]).dtype, f"{name!r} of {self._name}")
            arrays[name] = blocks
        return arrays

    def _choose(self, names: tuple[str, ...] | None, returned: dict[str, Part]) -> dict[str, Part]:
        encoder, n_items = self._name, self._trials.sizes[0]
        usable = [name for name, part in returned.items() if part.has_rows]
        if names == (ALL_LAYERS,):
            stages = [name for name in self._hooked if len(self._calls_with_rows(name)) == 1]
            names = tuple(stages or filter(str.isdecimal, usable)) or None
        if names is None:
            names = tuple(name for name in usable if returned[name].path[-1] != MASK)
            if not names:
                kinds = ", ".join([part.kind for part in returned.values()][:_MAX_NAMED]) or "nothing"
                raise InputError(
                    f"{encoder} returned {kinds} for {n_items} items; it must return an array with one row per "
                    "item, a list of rows, or a dict, tuple or dataclass of those"
                )
            self._note_unscored(encoder, [part for part in returned.values() if not part.has_rows])
        chosen = {}
        for name in choose_modes(names, None, f"the output of {encoder}"):
            if name in usable:
                chosen[name] = returned[name]
            elif name in self._hooked:
                chosen[name] = self._choose_from_submodule(name)
            elif name in returned:
                raise InputError(f"{name!r} of {encoder} is {returned[name].kind}, with no row for each item")
            else:
                known = [*usable, *(each for each in self._submodules if each.count(".") < 3)]
                raise InputError(f"{encoder} has no layer {name!r}; {suggest(name, known)[:400]}")
        return chosen

    def _calls_with_rows(self, name: str) -> list[list[Part]]:
        calls = [self._trials.parts(name, index) for index in range(len(self._trials.one[name]))]
        return [parts for parts in calls if any(part.has_rows for part in parts)]

    def _choose_from_submodule(self, name: str) -> Part:
        """Its first array with a row for each item. Only one of its calls may give such arrays."""
        calls = self._calls_with_rows(name)
        if len(calls) != 1:
            raise InputError(
                f"the layer {name!r} gives one row per item {len(calls)} times in a pass through "
                f"{self._name}, not once: name another"
            )
        chosen = next(part for part in calls[0] if part.has_rows)
        self._note_unscored(f"the layer {name!r}", [part for part in calls[0] if part != chosen])
        return chosen

    def _note_unscored(self, origin: str, parts: list[Part]) -> None:
        if parts:
            named = ", ".join(f"{part.name!r} ({part.kind})" for part in parts[:_MAX_NAMED])
            more = f", and {len(parts) - _MAX_NAMED} more" * (len(parts) > _MAX_NAMED)
            self.caveats.append(Caveat("source", f"Some outputs of {origin} are not scored: {named}{more}."))


def _recorder(outputs: list[Any]) -> Callable[..., None]:
    return lambda _module, _inputs, output: outputs.append(unpack(output))
