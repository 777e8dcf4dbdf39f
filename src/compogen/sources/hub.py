"""Pretrained models from Hugging Face and timm, each with its own preprocessing."""

import contextlib
import functools
import inspect
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, describe_error, import_extra
from compogen.kernels.onednn import linear_layers_by_onednn
from compogen.models.devices import choose_device
from compogen.sources.borrow import weights_digest
from compogen.sources.encoder import BATCH_PIXELS, EncoderRepresentation, OutsideEncoder
from compogen.sources.layout import MAX_EXTRA_TOKENS, Layout, Shape
from compogen.sources.preprocessing import OwnProcessor, Preprocessing
from compogen.sources.seeding import seeded
from compogen.sources.source import DEFAULT_MODE, Source
from compogen.spec.fields import digest_of

LAST_MAP = "last"
_UNUSED_WEIGHTS = ("pooler.", "mask_token", "num_batches_tracked")
_CHANNELS_LAST = ("dinat", "hiera")


@dataclass(frozen=True)
class HubModel:
    model: nn.Module
    forward: Callable[..., dict[str, Tensor]]
    """From preprocessed images to `latent`, the model's own summary of each, and `last`, its last map."""
    layout_of: Callable[[Shape], Layout | None]
    configuration: str
    preprocessing: Preprocessing
    processor: OwnProcessor | None = None
    """Where it does more than `preprocessing` says."""
    caveats: tuple[str, ...] = ()


def hub_source(hub: str, name: str, data: FactorDataset, options: EncoderOptions) -> Source:
    options.refuse("tokens", source=f"{hub}:{name}")
    layers = options.layers or ((LAST_MAP,) if options.pooling else (DEFAULT_MODE,))
    options = replace(options, layers=layers, pooling=options.pooling or "mean")
    image_size = data.image_shape[:2]
    device = choose_device(options.device or "auto")
    # Building a model draws its first weights from the user's random stream.
    with seeded(0), _loading(f"{hub}:{name}"):
        size = options.input_size
        loaded = _load_hf(name, size, image_size, layers) if hub == "hf" else _load_timm(name, size)
    prepare = loaded.processor or loaded.preprocessing.normalise

    def forward(images: np.ndarray) -> dict[str, Tensor]:
        with linear_layers_by_onednn():
            return loaded.forward(**{key: part.to(device) for key, part in prepare(images).items()})

    encoder = OutsideEncoder(
        name,
        forward,
        lambda items: np.stack([loaded.preprocessing.resize(data.images([item])[0]) for item in items]),
        loaded.model.to(device),
        device,
        loaded.layout_of,
        # Larger maps would be fresh pages at every layer, and faulting them in slows a ResNet.
        BATCH_PIXELS // 4 if device.type == "cpu" else BATCH_PIXELS,
    )
    representation = EncoderRepresentation(encoder, len(data), options)

    shaping: dict[str, Any] = {"input_size": max(loaded.preprocessing.size)}
    if layers != (DEFAULT_MODE,):
        shaping["pooling"] = options.pooling
    if options.layout:
        shaping["layout"] = options.layout
    identity: list[Any] = [
        weights_digest(loaded.model),
        loaded.configuration,
        asdict(loaded.preprocessing),
        sorted(layers),
    ]
    # What departs from the plainest case is added only then, so that other models keep their stored scores.
    identity += [loaded.processor.settings] if loaded.processor else []
    identity += [
        [mode, asdict(layout)]
        for mode, (shape, layout) in sorted(representation.layouts.items())
        if not _is_plain(layout, shape)
    ]
    caveats = tuple(Caveat("source", text) for text in (*loaded.caveats, *representation.caveats))
    return Source(name, representation.cached(), digest_of(identity), shaping, caveats=caveats)


def _is_plain(layout: Layout, shape: Shape) -> bool:
    """A map has its channels first, unless only its first two sides are equal; tokens end in their largest square."""
    if len(shape) == 3:
        return layout.channels_first != (shape[0] == shape[1] != shape[2])
    side = math.isqrt(shape[0])
    return layout in (Layout(False), Layout(False, (side, side), before=shape[0] - side**2))


@contextlib.contextmanager
def _loading(reference: str) -> Iterator[None]:
    """These libraries raise many kinds of error for a wrong name, no network, or a model of another kind."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"cannot load {reference}; check its name, the network, and that it is an image model with "
            f"safetensors weights ({describe_error(error)})"
        ) from error


def _load_hf(name: str, size: int | None, image_size: tuple[int, int], layers: tuple[str, ...]) -> HubModel:
    if name.startswith("timm/"):
        raise InputError(f"{name} is one of timm's models: score it as timm:{name.removeprefix('timm/')}")
    transformers = import_extra("transformers", "hf")
    with _quiet(transformers.utils.logging):
        settings, processor = _hf_processor(transformers, name)
        model, pooler_is_trained = _hf_model(transformers, name)
    config: Any = model.config
    resizes = settings.get("do_resize", True) or settings.get("do_center_crop")
    preprocessing = Preprocessing.from_settings(
        settings, size or (None if resizes else image_size), getattr(config, "num_channels", 3), f"hf:{name}"
    )
    caveats = (
        ()
        if processor
        else (
            f"The image processor of {name} needs torchvision, which is not installed, so its images were only "
            "resized and normalised as its settings state.",
        )
    )

    states = [layer for layer in layers if layer.removeprefix("-").isdecimal()]
    # Hiera's tokens are in the order of its windows. It gives them as maps too.
    is_hiera, masks_patches = config.model_type == "hiera", config.model_type == "vit_mae"
    options = {"output_hidden_states": True} if states or is_hiera else {}
    if size and "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
        options["interpolate_pos_encoding"] = True
    if masks_patches:
        config.mask_ratio = 0.0
    has_class_token = any("cls_token" in key for key, _ in model.named_parameters())

    def forward(**inputs: Tensor) -> dict[str, Tensor]:
        if masks_patches:
            inputs["noise"] = _rising_noise(inputs["pixel_values"], config.patch_size)
        output = model(**inputs, **options)
        hidden = output.get("reshaped_hidden_states" if is_hiera else "hidden_states")
        last, summary = hidden[-1] if is_hiera else output.last_hidden_state, output.get("pooler_output")
        if summary is None or not pooler_is_trained:
            final = output.last_hidden_state
            summary = (
                final.mean((2, 3)) if final.ndim == 4 else final[:, 0] if has_class_token else final.mean(1)
            )
        arrays = {DEFAULT_MODE: summary.flatten(1), LAST_MAP: last}
        for layer in states:
            if not -len(hidden) <= int(layer) < len(hidden):
                raise InputError(f"hf:{name} has layers 0 to {len(hidden) - 1}, and no {layer}")
            arrays[layer] = hidden[int(layer)]
        return arrays

    configuration = {k: v for k, v in config.to_dict().items() if not k.startswith(("_", "transformers"))}
    return HubModel(
        model,
        forward,
        functools.partial(_hf_layout, config, preprocessing.size),
        json.dumps(configuration, sort_keys=True, default=str),
        preprocessing,
        None if processor is None or processor.does_only(preprocessing) else processor,
        caveats,
    )


def _hf_processor(transformers: Any, name: str) -> tuple[dict[str, Any], OwnProcessor | None]:
    """Its settings, with its class's defaults, and the processor. One that needs torchvision may be missing."""
    stated, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (ImportError, ValueError) as error:
        if "torchvision" not in str(error).lower():
            raise
        return stated, None
    settings = processor.to_dict()
    # A step that a processor leaves unset is one that it does not take. A file that names none keeps its crop.
    is_named = stated.keys() & {"image_processor_type", "feature_extractor_type"}
    steps = ["do_normalize", "do_rescale", *(["do_center_crop"] if is_named else [])]
    return dict.fromkeys(steps, False) | {k: v for k, v in settings.items() if v is not None}, OwnProcessor(
        processor
    )


def _hf_model(transformers: Any, name: str) -> tuple[nn.Module, bool]:
    """The model of images, and whether its pooler is trained."""
    # Fetched first: finding no safetensors weights, `from_pretrained` would ask the hub to convert the model.
    try:
        transformers.utils.cached_file(name, "model.safetensors")
    except OSError:
        transformers.utils.cached_file(name, "model.safetensors.index.json")
    whole, report = transformers.AutoModel.from_pretrained(
        name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not any(part in key for part in _UNUSED_WEIGHTS)]:
        raise InputError(f"hf:{name} lacks {len(needed)} of its weights, such as {needed[0]}")
    # A classifier's checkpoint has no pooler, and transformers makes one up from random numbers.
    return getattr(whole, "vision_model", whole).float(), not any("pooler." in key for key in missing)


def _hf_layout(config: Any, size: tuple[int, int], shape: Shape) -> Layout | None:
    if len(shape) == 3:
        # Any other shape speaks for itself, and some models' hidden states differ from their last map.
        return Layout(config.model_type not in _CHANNELS_LAST) if len(set(shape)) == 1 else None
    if not isinstance(patch := getattr(config, "patch_size", None), int):
        return None
    after = getattr(config, "num_detection_tokens", 0)
    rows, columns = size[0] // patch, size[1] // patch
    # Each stage of a hierarchical model halves the sides.
    while rows * columns > max(1, shape[0] - after):
        rows, columns = math.ceil(rows / 2), math.ceil(columns / 2)
    before = shape[0] - after - rows * columns
    is_flat = (rows, columns) == (size[0] // patch, size[1] // patch)
    return (
        Layout(False, (rows, columns), before, after) if 0 <= before <= MAX_EXTRA_TOKENS * is_flat else None
    )


def _rising_noise(pixels: Tensor, patch_size: int) -> Tensor:
    """A masked autoencoder sorts its patches by noise, even when it masks none."""
    n_patches = (pixels.shape[2] // patch_size) * (pixels.shape[3] // patch_size)
    return torch.arange(n_patches, dtype=pixels.dtype, device=pixels.device).expand(len(pixels), -1)


@contextlib.contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Silence the list of unused and missing weights, which the caller checks for itself."""
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()


def _load_timm(name: str, size: int | None) -> HubModel:
    timm = import_extra("timm", "timm")
    # timm prefers the safetensors file, and would fall back on a pickle where there is none.
    if Path(name).is_dir():
        reference, weights = f"local-dir:{name}", Path(name) / "model.safetensors"
    else:
        if "/" not in name and not timm.is_model(name):
            raise InputError(f"timm has no model {name!r}; `timm.list_pretrained()` lists them")
        repository = name if "/" in name else timm.get_pretrained_cfg(name).hf_hub_id
        hub = import_extra("huggingface_hub", "timm")
        reference = f"hf-hub:{repository}"
        weights = Path(hub.hf_hub_download(repository, "model.safetensors"))
    if not weights.is_file():
        raise InputError(f"there is no file {weights}")
    model = timm.create_model(reference, pretrained=True, num_classes=0)
    settings = timm.data.resolve_model_data_config(model)
    if size and hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(size, size))

    def forward(pixel_values: Tensor) -> dict[str, Tensor]:
        last = model.forward_features(pixel_values)
        return {DEFAULT_MODE: model.forward_head(last, pre_logits=True), LAST_MAP: last}

    preprocessing = Preprocessing(
        size=(size, size) if size else (settings["input_size"][1], settings["input_size"][2]),
        resample=Image.Resampling[settings["interpolation"].upper()],
        mean=tuple(settings["mean"]),
        std=tuple(settings["std"]),
    )
    return HubModel(model, forward, functools.partial(_timm_layout, model), repr(model), preprocessing)


def _timm_layout(model: Any, shape: Shape) -> Layout | None:
    if len(shape) == 3:
        # A model whose channels are last does not always say so, but its width tells.
        first, last = (side == model.num_features for side in (shape[0], shape[2]))
        return Layout(first if first != last else getattr(model, "output_fmt", "NCHW") == "NCHW")
    grid = getattr(getattr(model, "patch_embed", None), "grid_size", None)
    before = getattr(model, "num_prefix_tokens", 0)
    return Layout(False, tuple(grid), before) if grid and before + math.prod(grid) == shape[0] else None
