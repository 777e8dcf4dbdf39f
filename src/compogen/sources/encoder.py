"""A module or a function of images, as a Representation."""

import contextlib
import copy
import functools
import hashlib
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compogen.data import FactorDataset
from compogen.data.progress import report
from compogen.errors import CompogenWarning, InputError, describe_error, option, suggest
from compogen.models.devices import choose_device
from compogen.representation import Representation
from compogen.sources.arrays import memory_modes, stored_source
from compogen.sources.borrow import borrowed, seeded
from compogen.sources.pooling import Pooling
from compogen.sources.rows import as_floats, to_numpy
from compogen.sources.source import DEFAULT_MODE, Source, SourceOptions, check_widths, choose_modes
from compogen.spec.fields import digest_of

_BATCH_PIXELS = 2**20
_MAX_BATCH = 256
_PROBE_ITEMS = 7

Function = Callable[[Tensor], Any]


class EncoderRepresentation(Representation):
    """Calls `function` on float32 N×C×H×W in 0 to 1. `model` is the module behind it, where that is known.

    A layer is one of the arrays that the function returns, or else a submodule of `model`. `read` gives
    the items' images, as uint8 N×H×W×C.
    """

    def __init__(
        self,
        function: Function,
        data: FactorDataset,
        *,
        name: str,
        model: nn.Module | None,
        layers: tuple[str, ...] | None,
        pooling: Pooling,
        device: torch.device,
        read: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._function, self._data, self._name, self._model = function, data, name, model
        self._layers, self._pooling, self._device, self._read = layers, pooling, device, read
        _, height, width, channels = read(np.array([0])).shape
        self._image_bytes = height * width * channels
        self._batch = int(np.clip(_BATCH_PIXELS // (height * width), 2, _MAX_BATCH))
        self._widths: dict[str, int] = {}
        self._submodules = dict(model.named_modules(remove_duplicate=False)) if model is not None else {}
        self._submodules.pop("", None)
        self._hooked = [layer for layer in layers or () if layer in self._submodules]
        weights = (p for p in model.parameters() if p.is_floating_point()) if model is not None else iter(())
        self._dtype = next((weight.dtype for weight in weights), torch.float32)

    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        with borrowed(self._model):
            parts = [self._encode_batch(batch) for batch in self._batches(items)]
        return {mode: np.concatenate([part[mode] for part in parts])[: len(items)] for mode in parts[0]}

    def messages(self) -> dict[str, list[Any]]:
        """Every item's message. Lengths may differ from batch to batch, and within one."""
        messages: dict[str, list[Any]] = {}
        with borrowed(self._model):
            for items in self._batches(np.arange(len(self._data))):
                output = self._call(items)
                if isinstance(output, list) and len(output) == len(items):
                    named: dict[str, Any] = {DEFAULT_MODE: output}
                else:
                    named = {
                        mode: to_numpy(rows).copy() for mode, rows in self._arrays(output, items).items()
                    }
                self._layers = tuple(choose_modes(named, self._layers, f"the output of {self._name}"))
                for mode in self._layers:
                    messages.setdefault(mode, []).extend(named[mode])
        return {mode: rows[: len(self._data)] for mode, rows in messages.items()}

    def _batches(self, items: np.ndarray) -> Iterator[np.ndarray]:
        """Never a single image, whose first axis a model's `squeeze()` would take away: it is given twice."""
        padded = np.append(items, items[-1]) if len(items) % self._batch == 1 else items
        task, total = f"encoding {len(items):,} images", len(items) * self._image_bytes
        for start in range(0, len(padded), self._batch):
            report(task, start * self._image_bytes, total)
            yield padded[start : start + self._batch]

    def _arrays(self, output: Any, items: np.ndarray) -> dict[str, Tensor]:
        arrays = _named_arrays(output, len(items))
        if not arrays:
            shape = f" of shape {tuple(output.shape)}" if hasattr(output, "shape") else ""
            raise InputError(
                f"{self._name} returned a {type(output).__name__}{shape} for {len(items)} images; it must "
                "return an array with one row per image, or a dict or tuple of such arrays"
            )
        return arrays

    def _encode_batch(self, items: np.ndarray) -> dict[str, np.ndarray]:
        with self._listening(len(items)) as heard:
            output = self._call(items)
        returned = self._arrays(output, items) if self._layers is None else _named_arrays(output, len(items))
        # Settled once, so that a codebook with as many rows as some later batch is not taken for features.
        self._layers = self._layers or tuple(choose_modes(returned, None, f"the output of {self._name}"))
        modes = {
            layer: self._pool(returned[layer], layer)
            if layer in returned
            else self._heard(layer, heard, returned)
            for layer in self._layers
        }
        for mode, features in modes.items():
            if self._widths.setdefault(mode, features.shape[1]) != features.shape[1]:
                raise InputError(
                    f"{self._name} gives {self._widths[mode]} features an image in {mode!r} for one batch and "
                    f"{features.shape[1]} for another; only messages ({option('tokens', True)}) may differ in length"
                )
        return modes

    def _heard(self, layer: str, heard: dict[str, list[np.ndarray]], returned: Iterable[str]) -> np.ndarray:
        if layer not in heard:
            if layer in self._widths:
                raise InputError(f"{self._name} must give one row per image in {layer!r} for every batch")
            known = [*returned, *(name for name in self._submodules if name.count(".") < 3)]
            raise InputError(f"{self._name} has no layer {layer!r}; {suggest(layer, known)[:400]}")
        if len(heard[layer]) != 1:
            raise InputError(
                f"the layer {layer!r} gives one row per image {len(heard[layer])} times in a pass through "
                f"{self._name}, not once: name another"
            )
        return heard[layer][0]

    def _call(self, items: np.ndarray) -> Any:
        pixels = torch.from_numpy(self._read(items)).to(self._device)
        images = pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format) / 255
        try:
            with seeded(int(items[0]), self._device):
                return self._function(images.to(self._dtype))
        except InputError:
            raise
        except Exception as error:
            shape = "×".join(map(str, images.shape))
            raise InputError(
                f"{self._name} failed on a batch of images (N×C×H×W = {shape}) with {describe_error(error)}"
            ) from error

    @contextlib.contextmanager
    def _listening(self, n_items: int) -> Iterator[dict[str, list[np.ndarray]]]:
        heard: dict[str, list[np.ndarray]] = {layer: [] for layer in self._hooked}

        def keep(layer: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
            # Pooled and copied at once, since the next layer may overwrite this output in place.
            for first in itertools.islice(_named_arrays(output, n_items).values(), 1):
                heard[layer].append(self._pool(first, layer))

        with contextlib.ExitStack() as hooks:
            for layer in heard:
                submodule = self._submodules[layer]
                if isinstance(submodule, torch.jit.ScriptModule):
                    raise InputError(
                        f"{self._name} is TorchScript, whose layers cannot be read: omit {option('layers')}"
                    )
                hooks.enter_context(submodule.register_forward_hook(functools.partial(keep, layer)))
            yield heard

    def _pool(self, output: Tensor, layer: str) -> np.ndarray:
        if output.is_complex():
            raise InputError(f"{self._name} gives complex numbers in {layer!r}; features must be real")
        pooled = self._pooling(output, layer)
        check_widths({layer: pooled.shape[1]}, self._name, way_out=f"choose {option('pooling', 'mean')}")
        return as_floats(to_numpy(pooled)).copy()


def _named_arrays(output: Any, n_items: int, name: str = "") -> dict[str, Tensor]:
    """The arrays in a model's output that have one row per image. A loss, say, is passed over."""
    if isinstance(output, Tensor):
        return {name or DEFAULT_MODE: output} if output.ndim and len(output) == n_items else {}
    if isinstance(output, Mapping):
        members = {str(key): member for key, member in output.items()}
    elif hasattr(output, "_asdict"):
        members = output._asdict()
    elif isinstance(output, tuple | list):
        members = {f"{'' if name else 'output'}{index}": member for index, member in enumerate(output)}
    elif hasattr(output, "__array__") and np.asarray(output).dtype.kind in "biufc":
        return _named_arrays(torch.from_numpy(np.array(output)), n_items, name)
    else:
        return {}
    arrays: dict[str, Tensor] = {}
    for key, member in members.items():
        arrays |= _named_arrays(member, n_items, f"{name}.{key}" if name else key)
    return arrays


def encoder_source(function: Function, data: FactorDataset, options: SourceOptions, *, name: str) -> Source:
    """A user's own module or function. It runs where its weights are, unless a device is named."""
    model = _module_behind(function)
    tensors = itertools.chain(model.parameters(), model.buffers()) if model is not None else ()
    home = next((tensor.device for tensor in tensors), torch.device("cpu"))
    device = home if options.device is None else choose_device(options.device)
    if model is not None and torch.empty(0, device=device).device != home:
        function = copy.deepcopy(function)
        model = _module_behind(function)
        assert model is not None
        model.to(device)
    pooling = Pooling.parse(options.pooling or "flatten")
    encoder = EncoderRepresentation(
        function,
        data,
        name=name,
        model=model,
        layers=options.layers,
        pooling=pooling,
        device=device,
        read=functools.partial(data.images, size=options.input_size),
    )
    if options.tokens:
        options.refuse("pooling", source="messages")
        modes = memory_modes(encoder.messages(), options, len(data))
        return stored_source(modes, options, name=name, origin=f"the output of {name}")

    # The code behind a function cannot be digested. What it does to a few images names it well enough to pool
    # its seeds and to tell two models apart, but not well enough to skip the work.
    digest = hashlib.sha256()
    for mode, features in probe(encoder, data, name).items():
        digest.update(mode.encode() + features.tobytes())
    shaping = {"pooling": options.pooling, "input_size": options.input_size}
    return Source(
        name,
        encoder,
        digest_of([digest.hexdigest(), weights_digest(model) if model is not None else None]),
        {key: value for key, value in shaping.items() if value is not None},
        computed=True,
        reusable=False,
    )


def probe(encoder: EncoderRepresentation, data: FactorDataset, name: str) -> dict[str, np.ndarray]:
    """Encode a few items, and warn if one's features depend on anything but its image."""
    items = np.linspace(0, len(data) - 1, _PROBE_ITEMS).astype(np.int64)
    together, apart = encoder.encode(items), encoder.encode(items[-3:])
    for mode, features in together.items():
        again = apart[mode]
        # Loose enough for half precision, whose rounding varies with the size of the batch.
        if (
            np.isfinite(features).all()
            and np.abs(again - features[-3:]).max() > 0.02 * np.abs(features).max()
        ):
            warnings.warn(
                f"{name} gives an image other features in {mode!r} when it is encoded again in another batch: "
                "it samples or mixes items, and that noise is in its scores (for a VAE, return the means)",
                CompogenWarning,
                stacklevel=2,
            )
    return together


def weights_digest(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in itertools.chain(model.named_parameters(), model.named_buffers()):
        if not nn.parameter.is_lazy(tensor):
            digest.update(name.encode() + to_numpy(tensor.to_dense()).tobytes())
    return digest.hexdigest()


def _module_behind(function: Function) -> nn.Module | None:
    """The module itself, or the one whose method this is."""
    candidates = (function, getattr(function, "__self__", None))
    return next((candidate for candidate in candidates if isinstance(candidate, nn.Module)), None)
