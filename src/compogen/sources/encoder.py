"""A module or a function of a batch of items, as a Representation."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, describe_error, option, suggest
from compogen.progress import report
from compogen.representation import Modes, Representation, Vectors
from compogen.sources.arrays import memory_source
from compogen.sources.cache import CachedRepresentation
from compogen.sources.layout import Layout, Shape, StatedLayouts, find_layout, half_changed
from compogen.sources.outputs import Array, Output, survey, unpack
from compogen.sources.pooling import Pooling
from compogen.sources.rows import as_floats, check_numeric, to_numpy
from compogen.sources.seeding import seeded
from compogen.sources.source import Source, check_widths, choose_modes
from compogen.spec.fields import digest_of

if TYPE_CHECKING:
    import torch

BATCH_PIXELS = 2**20
_MAX_BATCH = 256
_BATCH_OF_OTHER_ITEMS = 16
_TRIAL_ITEMS = 7
_MAX_NAMED = 8
_RETURNED = ""
"""The name that `named_modules` gives the whole model."""

Batch = np.ndarray | list[Any]
"""Images as uint8 N×H×W×C, or a list of items of any other kind."""


@dataclass(frozen=True)
class OutsideEncoder:
    name: str
    function: Callable[[Any], Any]
    """Takes a `Batch`."""
    read: Callable[[np.ndarray], Batch]
    """Gives the batch of these items."""
    model: "torch.nn.Module | None" = None
    """The module behind the function, where that is known."""
    device: "torch.device | None" = None
    layout_of: Callable[[Shape], Layout | None] = lambda shape: None
    """What is known beforehand about an array that the function returns."""
    batch_pixels: int = BATCH_PIXELS


class EncoderRepresentation(Representation):
    """A layer is one of the arrays that the function returns, or else a submodule of its model.

    The encoder is first tried on a few items, which settles what is scored and how it is pooled.
    """

    def __init__(self, encoder: OutsideEncoder, n_items: int, options: EncoderOptions) -> None:
        self._encoder, self._name, self._n_items = encoder, encoder.name, n_items
        self._pooling = Pooling.parse(options.pooling or "flatten")
        stated = StatedLayouts.parse(options.layout)
        (item,) = batch = encoder.read(np.array([0]))
        self._image: tuple[int, int] | None = item.shape[:2] if isinstance(batch, np.ndarray) else None
        self._item_bytes = getattr(item, "nbytes", None) or sys.getsizeof(item)
        self._batch = _BATCH_OF_OTHER_ITEMS
        if self._image:
            self._batch = int(np.clip(encoder.batch_pixels // np.prod(self._image), 2, _MAX_BATCH))
        self._submodules = (
            dict(encoder.model.named_modules(remove_duplicate=False)) if encoder.model is not None else {}
        )
        self._submodules.pop(_RETURNED, None)
        self._hooked = {
            layer: self._submodules[layer] for layer in options.layers or () if layer in self._submodules
        }
        self._widths: dict[str, int] = {}
        self.caveats: list[str] = []
        self.layouts: dict[str, tuple[Shape, Layout]] = {}
        """For each mode that is pooled."""

        self.trial_items = np.linspace(0, n_items - 1, _TRIAL_ITEMS).astype(np.int64)
        first = self.trial_items[: self._batch]
        again = np.resize(np.arange(len(first))[::-1], 2 if len(first) == 3 else 3)
        with self._borrowed():
            one, other = self._run(first), self._run(first[again])
            self._outputs = self._choose(one, other, (len(first), len(again)), options.layers)
            if options.tokens:
                return
            blocks = self._blocks(one, len(first)), self._blocks(other, len(again))
            self._settle_layouts(*blocks, stated)
        features, repeated = map(self._features, blocks)
        self._note_noise({mode: rows[again] for mode, rows in features.items()}, repeated)
        rest = [self.features(self.trial_items[len(first) :])] if len(first) < _TRIAL_ITEMS else []
        self.trial_features = _joined([features, *rest])

    def encode(self, items: np.ndarray) -> Modes:
        return {mode: Vectors(features) for mode, features in self.features(items).items()}

    def features(self, items: np.ndarray) -> dict[str, np.ndarray]:
        with self._borrowed():
            modes = _joined([self._features(blocks) for blocks in self._batches(items)])
        return {mode: features[: len(items)] for mode, features in modes.items()}

    def messages(self) -> dict[str, list[np.ndarray]]:
        """Every item's message. Lengths may differ from batch to batch, and within one."""
        messages: dict[str, list[np.ndarray]] = {mode: [] for mode in self._outputs}
        with self._borrowed():
            for modes in self._batches(np.arange(self._n_items)):
                for mode, blocks in modes.items():
                    messages[mode].extend(row for block in blocks for row in to_numpy(block))
        return {mode: rows[: self._n_items] for mode, rows in messages.items()}

    def _batches(self, items: np.ndarray) -> Iterator[dict[str, list[Array]]]:
        """Never a single item, whose first axis a model's `squeeze()` would take away: it is given twice."""
        padded = np.append(items, items[-1]) if len(items) % self._batch == 1 else items
        task = f"encoding {len(items):,} {'images' if self._image else 'items'}"
        for start in range(0, len(padded), self._batch):
            report(task, start * self._item_bytes, len(items) * self._item_bytes)
            batch = padded[start : start + self._batch]
            yield self._blocks(self._run(batch), len(batch))

    def _borrowed(self) -> contextlib.AbstractContextManager[None]:
        if "torch" not in sys.modules:
            return contextlib.nullcontext()
        from compogen.sources.borrow import borrowed

        return borrowed(self._encoder.model)

    def _run(self, items: np.ndarray) -> dict[str, Any]:
        return self._call(self._encoder.read(items), seed=int(items[0]))

    def _call(self, batch: Batch, seed: int) -> dict[str, Any]:
        """What the function returns, and what each named submodule gives at each of its calls, unpacked."""
        with contextlib.ExitStack() as context:
            heard = {}
            if self._hooked:
                from compogen.sources.borrow import listening

                heard = context.enter_context(listening(self._hooked))
            context.enter_context(seeded(seed, self._encoder.device))
            try:
                return heard | {_RETURNED: unpack(self._encoder.function(batch))}
            except InputError:
                raise
            except Exception as error:
                given = f"a list of {len(batch)} items"
                if isinstance(batch, np.ndarray):
                    shape = "×".join(str(batch.shape[axis]) for axis in (0, 3, 1, 2))
                    given = f"a batch of images (N×C×H×W = {shape})"
                raise InputError(f"{self._name} failed on {given} with {describe_error(error)}") from error

    def _choose(
        self,
        one: dict[str, Any],
        other: dict[str, Any],
        sizes: tuple[int, int],
        layers: tuple[str, ...] | None,
    ) -> dict[str, Output]:
        """Where each mode is found in the result of `_call`."""
        returned = {output.name: output for output in survey(one[_RETURNED], other[_RETURNED], sizes)}
        usable = [name for name, output in returned.items() if output.item_axis is not None]
        if not usable and layers is None:
            kinds = ", ".join([output.kind for output in returned.values()][:_MAX_NAMED]) or "nothing"
            raise InputError(
                f"{self._name} returned {kinds} for {sizes[0]} items; it must return an array with one row per "
                "item, a list of rows, or a dict, tuple or dataclass of those"
            )
        if layers is None:
            self._note_unscored(
                self._name, [output for name, output in returned.items() if name not in usable]
            )
        chosen = {}
        for layer in choose_modes(layers or usable, None, f"the output of {self._name}"):
            if layer in usable:
                chosen[layer] = replace(returned[layer], path=(_RETURNED, *returned[layer].path))
            elif layer in self._hooked:
                chosen[layer] = self._choose_heard(layer, one[layer], other[layer], sizes)
            elif layer in returned:
                raise InputError(
                    f"{layer!r} of {self._name} is {returned[layer].kind}, not a row for each of {sizes[0]} items"
                )
            else:
                known = [*usable, *(name for name in self._submodules if name.count(".") < 3)]
                raise InputError(f"{self._name} has no layer {layer!r}; {suggest(layer, known)[:400]}")
        return chosen

    def _choose_heard(self, layer: str, one: list[Any], other: list[Any], sizes: tuple[int, int]) -> Output:
        """A submodule's first array with a row for each item."""
        calls = [list(survey(*pair, sizes)) for pair in zip(one, other, strict=False)]
        usable = [[output for output in call if output.item_axis is not None] for call in calls]
        counted = [index for index, outputs in enumerate(usable) if outputs]
        if len(counted) != 1:
            raise InputError(
                f"the layer {layer!r} gives one row per item {len(counted)} times in a pass through "
                f"{self._name}, not once: name another"
            )
        (index,) = counted
        first = usable[index][0]
        self._note_unscored(f"the layer {layer!r}", [output for output in calls[index] if output != first])
        return replace(first, path=(layer, index, *first.path))

    def _blocks(self, result: dict[str, Any], n_items: int) -> dict[str, list[Array]]:
        modes = {}
        for mode, output in self._outputs.items():
            if (blocks := output.take(result, n_items)) is None:
                raise InputError(f"{self._name} must give one row per item in {mode!r} for every batch")
            check_numeric(to_numpy(blocks[0][:0]).dtype, f"{mode!r} of {self._name}")
            modes[mode] = blocks
        return modes

    def _settle_layouts(
        self, one: dict[str, list[Array]], other: dict[str, list[Array]], stated: StatedLayouts
    ) -> None:
        changes = functools.cache(self._changes)
        needs_grid, is_used = self._pooling.kind == "grid", False
        for mode, output in self._outputs.items():
            shapes = [tuple(block.shape[1:]) for block in (*one[mode], *other[mode])]
            if not self._pooling.applies_to(shape := shapes[0], mode):
                continue
            layout = stated.of(shape, mode)
            is_used |= layout is not None
            if layout is None and len(shape) == 2 and len(set(shapes)) > 1:
                # The axis whose length varies is the sequence.
                layout = Layout(channels_first=len({each[0] for each in shapes}) == 1)
            if layout is None and output.path[0] == _RETURNED:
                layout = self._encoder.layout_of(shape)
            lacks_grid = needs_grid and len(shape) == 2 and self._image and not (layout and layout.grid)
            if layout is None or lacks_grid:
                order = layout.channels_first if layout else None
                layout, caveat = find_layout(
                    shape, self._image, changes().get(mode), mode, needs_grid=needs_grid, channels_first=order
                )
                self.caveats += [caveat] if caveat else []
            self.layouts[mode] = shape, layout if needs_grid else Layout(layout.channels_first)
        if stated != StatedLayouts() and not is_used:
            raise InputError(
                f"{option('layout')} fits none of the maps or tokens of {self._name} that are pooled: omit it, "
                f"or check {option('pooling')} and {option('layers')}"
            )

    def _changes(self) -> dict[str, np.ndarray]:
        """How much each number of each mode moves when the top, bottom, left or right half of an image does."""
        if self._image is None:
            return {}
        shape = np.shape(self._encoder.read(np.array([0])))[1:]
        results = [self._blocks(self._call(images, seed=0), len(images)) for images in half_changed(shape)]
        changes = {}
        for mode in self._outputs:
            rows = [row for result in results for block in result[mode] for row in to_numpy(block)]
            if len({row.shape for row in rows}) == 1:
                outputs = np.array(rows, float).reshape(len(results), -1, *rows[0].shape)
                changes[mode] = np.square(outputs[1:] - outputs[0]).sum(axis=1)
        return changes

    def _features(self, modes: dict[str, list[Array]]) -> dict[str, np.ndarray]:
        return {
            mode: np.concatenate([self._pool(block, mode) for block in blocks])
            for mode, blocks in modes.items()
        }

    def _pool(self, block: Array, mode: str) -> np.ndarray:
        pooled = self._pooling(block, self.layouts[mode][1]) if mode in self.layouts else block
        features = as_floats(to_numpy(pooled)).reshape(len(block), -1)
        width = features.shape[1]
        check_widths({mode: width}, self._name, way_out=f"choose {option('pooling', 'mean')}")
        if self._widths.setdefault(mode, width) != width:
            raise InputError(
                f"{self._name} gives {self._widths[mode]} features in {mode!r} for one item and {width} for "
                f"another: pool rows of length × channels, as with {option('pooling', 'mean')}, or, if they "
                f"are messages, say {option('tokens', True)}"
            )
        return features

    def _note_unscored(self, origin: str, outputs: list[Output]) -> None:
        named = [f"{output.name!r} ({output.kind})" for output in outputs[:_MAX_NAMED]]
        if len(outputs) > _MAX_NAMED:
            named.append(f"and {len(outputs) - _MAX_NAMED} more")
        if named:
            self.caveats.append(f"Some outputs of {origin} are not scored: {', '.join(named)}.")

    def _note_noise(self, features: dict[str, np.ndarray], repeated: dict[str, np.ndarray]) -> None:
        for mode, rows in features.items():
            # Loose enough for half precision, whose rounding varies with the size of the batch.
            if np.isfinite(rows).all() and np.abs(repeated[mode] - rows).max() > 0.02 * np.abs(rows).max():
                self.caveats.append(
                    f"{self._name} gives an item other features in {mode!r} when it is encoded again in another "
                    "batch: it samples, pads or mixes items, and that noise is in its scores (for a VAE, return "
                    "the means)."
                )

    def cached(self) -> CachedRepresentation:
        cache = CachedRepresentation(self, self._n_items)
        cache.keep(self.trial_items, self.trial_features)
        return cache


def _joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {mode: np.concatenate([part[mode] for part in parts]) for mode in parts[0]}


def encoder_source(function: Callable, data: FactorDataset, options: EncoderOptions, *, name: str) -> Source:
    """A user's own module or function."""
    if options.tokens:
        options.refuse("pooling", "layout", source="messages")
    encoder, weights = _encoder_of(function, data, options, name), None
    representation = EncoderRepresentation(encoder, len(data), options)
    caveats = tuple(Caveat("source", text) for text in representation.caveats)
    if options.tokens:
        return replace(memory_source(representation.messages(), data, options, name=name), caveats=caveats)

    # The code behind a function cannot be digested. What it does to a few items names it well enough to pool
    # its seeds and to tell two models apart, but not well enough to skip the work.
    digest = hashlib.sha256()
    for mode, features in representation.trial_features.items():
        digest.update(mode.encode() + features.tobytes())
    if encoder.model is not None:
        from compogen.sources.borrow import weights_digest

        weights = weights_digest(encoder.model)
    shaping = {"pooling": options.pooling, "input_size": options.input_size, "layout": options.layout}
    return Source(
        name,
        representation.cached(),
        digest_of([digest.hexdigest(), weights]),
        {key: value for key, value in shaping.items() if value is not None},
        reusable=False,
        caveats=caveats,
        weights=weights,
    )


def _encoder_of(
    function: Callable, data: FactorDataset, options: EncoderOptions, name: str
) -> OutsideEncoder:
    """Images come to it as a tensor, and other items as a list."""
    if data.has_images or not data.has_items:
        from compogen.sources.borrow import as_input, placed

        function, model, device = placed(function, options.device)

        def read(items: np.ndarray) -> np.ndarray:
            images = data.images(items, size=options.input_size)
            return images.repeat(3, axis=3) if options.grey_as_colour else images

        return OutsideEncoder(
            name, lambda images: function(as_input(images, model, device)), read, model, device
        )

    options.refuse("input_size", source="items that are not images")
    encoder = OutsideEncoder(name, function, data.items)
    if "torch" in sys.modules:
        from compogen.sources.borrow import placed

        function, model, device = placed(function, options.device)
        encoder = OutsideEncoder(name, function, data.items, model, device)
    if encoder.model is None:
        options.refuse("device", source="a function of items that are not images")
    return encoder
