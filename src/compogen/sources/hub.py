"""Pretrained models from Hugging Face and timm, each with its own preprocessing."""

import contextlib
import functools
import inspect
import json
import math
from collections.abc import Callable, Iterator, Sequence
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
from compogen.sources.encoder import PooledLayers
from compogen.sources.layers import BATCH_PIXELS, Encoder
from compogen.sources.layout import MAX_EXTRA_TOKENS, Layout, Shape
from compogen.sources.pooling import DEFAULT_GRID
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
    """From preprocessed images to `last`, the model's last map, and `latent`, its own summary of each image."""
    layout_of: Callable[[Shape], Layout | None]
    configuration: str
    """All that decides its features besides its weights and the preprocessing."""
    preprocessing: Preprocessing
    processor: OwnProcessor | None = None
    """Only where it does more than `preprocessing` says."""
    caveats: Sequence[str] = ()


def hub_source(hub: str, name: str, data: FactorDataset, options: EncoderOptions) -> Source:
    """By default the last map is scored beside the summary, which is often a mean and so drops position."""
    options.refuse("tokens", source=f"{hub}:{name}")
    layers = options.layers or ((LAST_MAP,) if options.pooling else (LAST_MAP, DEFAULT_MODE))
    size, image_size = options.input_size, data.image_shape[:2]
    device = choose_device(options.device or "auto")
    try:
        with seeded(0):  # building a model would draw its first weights from the user's random stream
            loaded = _load_hf(name, size, image_size, layers) if hub == "hf" else _load_timm(name, size)
    except InputError:
        raise
    except Exception as error:  # a wrong name, no network and a model of another kind raise many kinds
        raise InputError(
            f"cannot load {hub}:{name}; check its name, the network, and that it is an image model with "
            f"safetensors weights ({describe_error(error)})"
        ) from error
    prepare = loaded.processor or loaded.preprocessing.normalise

    def forward(images: np.ndarray) -> dict[str, Tensor]:
        with linear_layers_by_onednn():
            return loaded.forward(**{key: part.to(device) for key, part in prepare(images).items()})

    def read(items: np.ndarray) -> np.ndarray:
        return np.stack([loaded.preprocessing.resize(data.images([item])[0]) for item in items])

    # On a CPU, larger maps would be fresh pages at every layer, and faulting them in slows a ResNet.
    batch_pixels = BATCH_PIXELS // 4 if device.type == "cpu" else BATCH_PIXELS
    encoder = Encoder(name, forward, read, loaded.model.to(device), device, loaded.layout_of, batch_pixels)
    pooling = options.pooling or DEFAULT_GRID
    try:
        pooled = PooledLayers(encoder, len(data), replace(options, layers=layers, pooling=pooling))
    except InputError as error:
        if options.layers or options.pooling or options.layout:
            raise
        # A few models, such as CrossViT, end in no single map.
        layers = (DEFAULT_MODE,)
        pooled = PooledLayers(encoder, len(data), replace(options, layers=layers))
        pooled.caveats.append(Caveat("source", f"Only the summary of {name} is scored, and no map: {error}"))

    recorded: dict[str, Any] = {"input_size": max(loaded.preprocessing.size)}
    if layers != (DEFAULT_MODE,):
        recorded["pooling"] = pooling
    if not options.pooling:
        recorded["layers"] = ",".join(sorted(layers))
    identity = [weights_digest(loaded.model), loaded.configuration, asdict(loaded.preprocessing)]
    digest = digest_of(
        [*identity, sorted(layers), *([loaded.processor.settings] if loaded.processor else [])]
    )
    caveats = (*(Caveat("source", text) for text in loaded.caveats), *pooled.caveats)
    return Source(name, pooled.cached(), digest, recorded, caveats=caveats)


def _load_hf(name: str, size: int | None, image_size: tuple[int, int], layers: tuple[str, ...]) -> HubModel:
    if name.startswith("timm/"):
        raise InputError(f"{name} is one of timm's models: score it as timm:{name.removeprefix('timm/')}")
    transformers = import_extra("transformers", "hf")
    with _quiet(transformers.utils.logging):
        settings, processor = _hf_processor(transformers, name)
        model, has_pooler = _hf_model(transformers, name)
    config: Any = model.config
    resizes = settings.get("do_resize", True) or settings.get("do_center_crop")
    preprocessing = Preprocessing.from_settings(
        settings, size or (None if resizes else image_size), getattr(config, "num_channels", 3), f"hf:{name}"
    )
    caveats = []
    if not processor:
        caveats.append(
            f"The image processor of {name} needs torchvision, which is not installed, so its images were only "
            "resized and normalised as its settings state."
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
    no_summary = f"{name} has no trained pooler or class token, so its `latent` is the mean of its last map."

    def forward(**inputs: Tensor) -> dict[str, Tensor]:
        if masks_patches:
            inputs["noise"] = _rising_noise(inputs["pixel_values"], config.patch_size)
        output = model(**inputs, **options)
        hidden = output.get("reshaped_hidden_states" if is_hiera else "hidden_states")
        final, summary = output.last_hidden_state, _hf_summary(output, has_pooler, has_class_token)
        if summary is None:
            summary = final.mean((2, 3) if final.ndim == 4 else 1)
            # Only a forward pass shows this, and the trial passes come before the caveats are read.
            if DEFAULT_MODE in layers and no_summary not in caveats:
                caveats.append(no_summary)
        arrays = {LAST_MAP: hidden[-1] if is_hiera else final, DEFAULT_MODE: summary.flatten(1)}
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


def _hf_summary(output: Any, has_pooler: bool, has_class_token: bool) -> Tensor | None:
    if has_pooler and "pooler_output" in output:
        return output.pooler_output
    if has_class_token and output.last_hidden_state.ndim == 3:
        return output.last_hidden_state[:, 0]
    return output.get("cls_token_value")  # CvT returns its class token apart from its map


def _hf_processor(transformers: Any, name: str) -> tuple[dict[str, Any], OwnProcessor | None]:
    """The processor's settings, with its class's defaults, and the processor unless it needs a missing torchvision."""
    stated, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (ImportError, ValueError) as error:
        if "torchvision" not in str(error).lower():
            raise
        return stated, None
    settings = {key: value for key, value in processor.to_dict().items() if value is not None}
    # A step that a processor leaves unset is one that it does not take. A file that names none keeps its crop.
    is_named = stated.keys() & {"image_processor_type", "feature_extractor_type"}
    steps = ["do_normalize", "do_rescale", *(["do_center_crop"] if is_named else [])]
    return dict.fromkeys(steps, False) | settings, OwnProcessor(processor)


def _hf_model(transformers: Any, name: str) -> tuple[nn.Module, bool]:
    """The model of images, and whether its pooler can be used."""
    # Fetched first: finding no safetensors weights, `from_pretrained` would ask the hub to convert the model.
    try:
        transformers.utils.cached_file(name, "model.safetensors")
    except OSError:
        transformers.utils.cached_file(name, "model.safetensors.index.json")
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    whole, report = transformers.AutoModel.from_pretrained(
        name,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
        # Unlike other models, data2vec builds its pooler only on request.
        **({"add_pooling_layer": True} if config.model_type == "data2vec-vision" else {}),
    )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not any(part in key for part in _UNUSED_WEIGHTS)]:
        raise InputError(f"hf:{name} lacks {len(needed)} of its weights, such as {needed[0]}")
    # Where a checkpoint has no pooler, transformers makes one up. Only a plain layer norm is then not random.
    is_random = any("pooler." in key and "pooler.layernorm." not in key for key in missing)
    return getattr(whole, "vision_model", whole).float(), not is_random


def _hf_layout(config: Any, size: tuple[int, int], shape: Shape) -> Layout | None:
    if len(shape) == 3:
        # Only a cube is in doubt. Other shapes are tested, since some models' hidden states differ from their last map.
        return Layout(config.model_type not in _CHANNELS_LAST) if len(set(shape)) == 1 else None
    if not isinstance(patch := getattr(config, "patch_size", None), int):
        return None
    after = getattr(config, "num_detection_tokens", 0)
    rows, columns = size[0] // patch, size[1] // patch
    # Each stage of a hierarchical model halves the sides.
    while rows * columns > max(1, shape[0] - after):
        rows, columns = math.ceil(rows / 2), math.ceil(columns / 2)
    before = shape[0] - after - rows * columns
    most = MAX_EXTRA_TOKENS if (rows, columns) == (size[0] // patch, size[1] // patch) else 0
    return Layout(False, (rows, columns), before, after) if 0 <= before <= most else None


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
    if Path(name).is_dir():
        reference, find = f"local-dir:{name}", Path(name).joinpath
    else:
        if "/" not in name and not timm.is_model(name):
            raise InputError(f"timm has no model {name!r}; `timm.list_pretrained()` lists them")
        repository = name if "/" in name else timm.get_pretrained_cfg(name).hf_hub_id
        download = import_extra("huggingface_hub", "timm").hf_hub_download
        reference, find = f"hf-hub:{repository}", functools.partial(download, repository)
    # Left to itself, timm would load a pickle where it finds no safetensors file, or where the config names one.
    weights = {"source": "", "file": str(find("model.safetensors")), "custom_load": False}
    model = timm.create_model(reference, pretrained=True, pretrained_cfg_overlay=weights, num_classes=0)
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
    configuration = Path(find("config.json")).read_text("utf-8")
    return HubModel(model, forward, functools.partial(_timm_layout, model), configuration, preprocessing)


def _timm_layout(model: Any, shape: Shape) -> Layout | None:
    if len(shape) == 3:
        # A model whose channels are last does not always say so, but its width tells.
        first, last = (side == model.num_features for side in (shape[0], shape[2]))
        return Layout(first if first != last else getattr(model, "output_fmt", "NCHW") == "NCHW")
    grid = getattr(getattr(model, "patch_embed", None), "grid_size", None)
    before = getattr(model, "num_prefix_tokens", 0)
    return Layout(False, tuple(grid), before) if grid and before + math.prod(grid) == shape[0] else None
