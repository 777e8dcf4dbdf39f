"""An outside encoder as a Source: its layers are pooled into one row of features per item."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, option
from compogen.representation import MASKS, Modes, Representation, Slots, Vectors, concatenate
from compogen.sources.arrays import memory_source
from compogen.sources.cache import CachedRepresentation
from compogen.sources.layers import MASK, Arrays, Encoder, Layers
from compogen.sources.layout import Layout, find_layout, half_changed, parse_layout, stated_layout
from compogen.sources.outputs import Array, rows_of
from compogen.sources.pooling import DEFAULT_GRID, Pooling, check_class_token, is_mask_of, without_padding
from compogen.sources.rows import as_floats, to_numpy
from compogen.sources.source import Source, check_slots, check_widths
from compogen.spec.fields import digest_of

_NOISE = 0.02
"""The share of the largest feature by which two passes may differ. Half precision rounds by the batch's size."""


class PooledLayers(Representation):
    """Each layer is a mode. The trial passes settle how it is pooled, and show what would spoil its scores."""

    def __init__(self, encoder: Encoder, data: FactorDataset, options: EncoderOptions) -> None:
        n_items = len(data)
        self._pooling = Pooling.parse(options.pooling or "flatten")
        stated = parse_layout(options.layout)
        self._layers = layers = Layers(encoder, n_items, options.layers)
        self._name, self._n_items, self.caveats = encoder.name, n_items, layers.caveats
        self._widths: dict[str, int] = {}
        self.is_noisy = False

        shapes = {mode: tuple(layers.trials[0][mode][0].shape[1:]) for mode in layers.names}
        candidates = [mode for mode in shapes if mode.rpartition(".")[2] != MASKS]
        self._masks_of = {
            mode: next((name for name in (f"{mode}.{MASKS}", MASKS) if name in shapes), None)
            for mode in candidates
            if options.slots or layers.is_marked_as_slots(mode)
        }
        """The modes of slots, each with the layer that holds its masks."""
        self._modes = [mode for mode in shapes if mode not in self._masks_of.values()]
        for mode in self._modes:
            own = (
                replace(options, slots=True, pooling=None, layout=None) if mode in self._masks_of else options
            )
            if doubt := check_slots(shapes[mode], data, own, f"{mode!r} of {self._name}"):
                self.caveats.append(Caveat("source", doubt))
        shapes = {mode: shapes[mode] for mode in self._modes if mode not in self._masks_of}
        pooled = {mode: shape for mode, shape in shapes.items() if self._pooling.applies_to(shape, mode)}
        given = {mode: stated_layout(stated, mode, shape) for mode, shape in pooled.items()}
        if stated and not any(given.values()):
            raise InputError(
                f"{option('layout')} fits none of the maps or tokens of {self._name} that are pooled: omit it, "
                f"or check {option('pooling')} and {option('layers')}"
            )
        self._layouts = {mode: self._find_layout(mode, layout) for mode, layout in given.items()}
        for mode in [mode for mode, shape in pooled.items() if len(shape) == 2]:
            self._check_tokens(mode)

        first, second = map(self._pool, layers.trials)
        self._note_noise(first, second)
        rest = layers.trial_items[len(first[self._modes[0]]) :]
        self.trial_features = concatenate([first, self.encode(rest)]) if len(rest) else first

    def encode(self, items: np.ndarray) -> Modes:
        with self._layers.borrowed():
            modes = concatenate([self._pool(arrays) for arrays in self._layers.of_items(items)])
        _, rows = np.unique(np.concatenate(self._layers.batches(items)), return_index=True)
        return {mode: output[rows] for mode, output in modes.items()}

    def cost(self) -> dict[str, float]:
        if "torch" not in sys.modules:
            return {}
        from compogen.sources.cost import count_cost

        batch = self._layers.encoder.read(self._layers.trial_items[:2])
        with self._layers.borrowed():
            return count_cost(self._layers.encoder.model, lambda: self._layers.of_batch(batch), len(batch))

    def cached(self) -> CachedRepresentation:
        cache = CachedRepresentation(self, self._n_items)
        cache.keep(self._layers.trial_items, self.trial_features)
        return cache

    def _pool(self, arrays: Arrays) -> Modes:
        modes: Modes = {}
        for mode in self._modes:
            if mode in self._masks_of:
                parts = (
                    name and as_floats(np.array(rows_of(arrays[name])))
                    for name in (mode, self._masks_of[mode])
                )
                modes[mode] = Slots(*parts)
                continue
            blocks = self._unpadded(arrays, mode)
            if layout := self._layouts.get(mode):
                blocks = [self._pooling(block, layout) for block in blocks]
            rows = [as_floats(to_numpy(block)).reshape(len(block), -1) for block in blocks]
            for block in rows:
                self._check_width(mode, block.shape[1])
            modes[mode] = Vectors(np.concatenate(rows))
        return modes

    def _unpadded(self, arrays: Arrays, mode: str) -> list[Array]:
        if MASK in arrays and mode in self._layouts and arrays[mode][0].ndim == 3:
            return without_padding(arrays[mode], arrays[MASK], self._layouts[mode], mode)
        return arrays[mode]

    def _check_width(self, mode: str, width: int) -> None:
        check_widths(
            {mode: width}, self._name, way_out=f"pool a map, as with {option('pooling', DEFAULT_GRID)}"
        )
        if self._widths.setdefault(mode, width) != width:
            raise InputError(
                f"{self._name} gives {self._widths[mode]} features in {mode!r} for one item and {width} for "
                f"another: pool rows of length × channels, as with {option('pooling', 'mean')}, or, if they "
                f"are messages, say {option('tokens', True)}"
            )

    def _find_layout(self, mode: str, stated: Layout | None) -> Layout:
        shapes = [tuple(block.shape[1:]) for trial in self._layers.trials for block in trial[mode]]
        known = stated or self._layers.known_layout(mode, shapes[0])
        if known is None and len(shapes[0]) == 2 and len(set(shapes)) > 1:
            # The axis whose length varies is the sequence.
            known = Layout(channels_first=len({shape[0] for shape in shapes}) == 1)
        layout, caveats = find_layout(
            mode,
            shapes[0],
            self._layers.image_size,
            self._pooling.kind,
            known,
            lambda: self._responses.get(mode),
        )
        self.caveats += caveats
        return layout

    @functools.cached_property
    def _responses(self) -> dict[str, np.ndarray]:
        """How far each number of each mode moves when the top, bottom, left or right half of an image is changed."""
        if not self._layers.image_size:
            return {}
        image_shape = np.shape(self._layers.encoder.read(np.array([0])))[1:]
        with self._layers.borrowed():
            passes = [self._layers.of_batch(images) for images in half_changed(image_shape)]
        responses = {}
        for mode in self._layers.names:
            with contextlib.suppress(ValueError):  # the shape varies from image to image
                plain, *changed = np.array([rows_of(arrays[mode]) for arrays in passes], float)
                responses[mode] = np.square(changed - plain).sum(axis=1)
        return responses

    def _check_tokens(self, mode: str) -> None:
        """Refuse to pool padding, or to take a first token that is no class token."""
        layout, trial, of_images = self._layouts[mode], self._layers.trials[0], bool(self._layers.image_size)
        for name, returned in self._layers.returned:
            if not of_images and MASK not in trial and is_mask_of(returned, trial[mode], layout):
                raise InputError(
                    f"{name!r} of {self._name} looks like a mask of the padding in {mode!r}: return it in a "
                    f"dict as {MASK!r}, with 1 at the real tokens, so that the padding is left out"
                )
        if self._pooling.kind == "cls":
            check_class_token(self._unpadded(trial, mode), layout, mode, of_images=of_images)

    def _note_noise(self, first: Modes, second: Modes) -> None:
        for mode, vectors in first.items():
            rows = vectors.values[self._layers.repeated]
            # Slots are often sampled, and come in another order each time.
            if (
                not isinstance(vectors, Slots)
                and np.isfinite(rows).all()
                and np.abs(second[mode].values - rows).max() > _NOISE * np.abs(rows).max()
            ):
                text = (
                    f"{self._name} gives an item other features in {mode!r} when it is encoded again in another "
                    "batch: it samples, pads or mixes items, and that noise is in its scores (for a VAE, return "
                    f"the means; with padding, return the {MASK} too)."
                )
                self.caveats.append(Caveat("source", text))
                self.is_noisy = True


def encoder_source(function: Callable, data: FactorDataset, options: EncoderOptions, *, name: str) -> Source:
    """A user's own module or function."""
    encoder = as_encoder(function, data, options, name)
    if options.tokens:
        return _message_source(encoder, data, options)
    pooled = PooledLayers(encoder, data, options)
    return unreusable_source(encoder, pooled.cached(), pooled.trial_features, pooled.caveats)


def unreusable_source(
    encoder: Encoder, representation: Representation, trial_features: Modes, caveats: Sequence[Caveat]
) -> Source:
    weights = None
    if encoder.model is not None:
        from compogen.sources.borrow import weights_digest

        weights = weights_digest(encoder.model)
    # The code behind a function cannot be digested. Its features of the trial items tell two models apart, but
    # do not prove that two are the same, so stored scores are never reused.
    features = b"".join(mode.encode() + rows.values.tobytes() for mode, rows in trial_features.items())
    digest = digest_of([hashlib.sha256(features).hexdigest(), weights])
    return Source(
        encoder.name, representation, digest, reusable=False, caveats=tuple(caveats), weights=weights
    )


def _message_source(encoder: Encoder, data: FactorDataset, options: EncoderOptions) -> Source:
    """Every item is encoded at once, since the vocabulary and the longest message depend on all of them."""
    options.refuse("pooling", "layout", source="messages")
    layers = Layers(encoder, len(data), options.layers)
    messages: dict[str, list[np.ndarray]] = {mode: [] for mode in layers.names}
    with layers.borrowed():
        for arrays in layers.of_items(np.arange(len(data))):
            for mode, rows in messages.items():
                rows.extend(rows_of(arrays[mode]))
    source = memory_source(
        {mode: rows[: len(data)] for mode, rows in messages.items()}, data, options, name=encoder.name
    )
    return replace(source, caveats=(*layers.caveats, *source.caveats))


def as_encoder(function: Callable, data: FactorDataset, options: EncoderOptions, name: str) -> Encoder:
    """Images come to the function as a tensor, and other items as a list."""
    takes_images, model, device = data.has_images or not data.has_items, None, None
    stages: list[str] = []
    if takes_images or "torch" in sys.modules:
        from compogen.sources.borrow import as_input, placed, stages_of

        function, model, device = placed(function, options.device)
        stages = stages_of(model) if model is not None else []
        if takes_images:
            read = functools.partial(data.images, size=options.input_size)
            return Encoder(
                name,
                lambda images: function(as_input(images, model, device)),
                read,
                model,
                device,
                stages=stages,
            )
    options.refuse("input_size", source="items that are not images")
    if model is None:
        options.refuse("device", source="a function of items that are not images")
    return Encoder(name, function, data.items, model, device, stages=stages)
