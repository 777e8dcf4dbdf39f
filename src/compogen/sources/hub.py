"""Pretrained models from Hugging Face and timm, each with its own normalisation and size.

The whole image is stretched to that size. The centre crop of their usual preprocessing would cut off position.
"""

import contextlib
import inspect
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from compogen.data import FactorDataset
from compogen.errors import InputError, describe_error, import_extra, option
from compogen.models.devices import choose_device
from compogen.sources.borrow import seeded
from compogen.sources.encoder import EncoderRepresentation, probe, weights_digest
from compogen.sources.pooling import Pooling
from compogen.sources.source import DEFAULT_MODE, Source, SourceOptions
from compogen.spec.fields import digest_of

LAST_MAP = "last"
_UNUSED_WEIGHTS = ("pooler.", "mask_token", "num_batches_tracked")


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int]
    """Height and width."""
    resample: Image.Resampling
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float = 1.0
    """What white is, before normalisation."""

    def resize(self, image: np.ndarray) -> np.ndarray:
        """With Pillow, as the model's own processor does.

        torch's filters round and clip otherwise, which moves DINOv2's features of a sprite by a tenth.
        """
        picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
        picture = picture.convert("L" if len(self.mean) == 1 else "RGB").resize(
            self.size[::-1], self.resample
        )
        return np.asarray(picture).reshape(*self.size, -1)

    def normalise(self, images: Tensor) -> Tensor:
        mean, std = (images.new_tensor(values).reshape(-1, 1, 1) for values in (self.mean, self.std))
        return (images * self.scale - mean) / std


@dataclass(frozen=True)
class HubModel:
    model: nn.Module
    preprocessing: Preprocessing
    forward: Callable[[Tensor], dict[str, Tensor]]
    """From preprocessed images to `latent`, the model's own summary of each, and `last`, its last map."""
    configuration: str


def hub_source(hub: str, name: str, data: FactorDataset, options: SourceOptions) -> Source:
    options.refuse("tokens", source=f"{hub}:{name}")
    pooling = Pooling.parse(options.pooling or "mean")
    layers = options.layers or ((LAST_MAP,) if options.pooling else (DEFAULT_MODE,))
    device = choose_device(options.device or "auto")
    # Building a model draws its first weights from the user's random stream.
    with seeded(0, torch.device("cpu")), _loading(f"{hub}:{name}"):
        size = options.input_size
        loaded = _load_hf(name, size, layers) if hub == "hf" else _load_timm(name, size)
    encoder = EncoderRepresentation(
        lambda images: loaded.forward(loaded.preprocessing.normalise(images)),
        data,
        name=name,
        model=loaded.model.to(device),
        layers=layers,
        pooling=pooling,
        device=device,
        read=lambda items: np.stack([loaded.preprocessing.resize(data.images([item])[0]) for item in items]),
    )
    probe(encoder, data, name)
    shaping: dict[str, Any] = {"input_size": max(loaded.preprocessing.size)}
    if layers != (DEFAULT_MODE,):
        shaping["pooling"] = options.pooling or "mean"
    identity = [
        weights_digest(loaded.model),
        loaded.configuration,
        asdict(loaded.preprocessing),
        sorted(layers),
    ]
    return Source(name, encoder, digest_of(identity), shaping, computed=True)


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


def _load_hf(name: str, size: int | None, layers: tuple[str, ...]) -> HubModel:
    if name.startswith("timm/"):
        raise InputError(f"{name} is one of timm's models: score it as timm:{name.removeprefix('timm/')}")
    transformers = import_extra("transformers", "hf")
    # The settings alone: some processors crop whatever they are told, and some need torchvision.
    settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    with _quiet(transformers.utils.logging):
        whole, report = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not any(part in key for part in _UNUSED_WEIGHTS)]:
        raise InputError(f"hf:{name} lacks {len(needed)} of its weights, such as {needed[0]}")
    # A classifier's checkpoint has no pooler, and transformers makes one up from random numbers.
    pooler_is_trained = not any("pooler." in key for key in missing)
    model = getattr(whole, "vision_model", whole).float()
    masks_patches = hasattr(model.config, "mask_ratio")
    if masks_patches:
        model.config.mask_ratio = 0.0

    states = [layer for layer in layers if layer.removeprefix("-").isdecimal()]
    options: dict[str, Any] = {"output_hidden_states": True} if states else {}
    if size and "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
        options["interpolate_pos_encoding"] = True

    def forward(pixels: Tensor) -> dict[str, Tensor]:
        if masks_patches:
            # A masked autoencoder sorts its patches by noise, even when it masks none.
            n_patches = math.prod(side // model.config.patch_size for side in pixels.shape[2:])
            options["noise"] = torch.arange(n_patches).to(pixels).expand(len(pixels), -1)
        output = model(pixel_values=pixels, **options)
        last, summary = output.last_hidden_state, output.get("pooler_output")
        if summary is None or not pooler_is_trained:
            has_class_token = any("cls_token" in key for key, _ in model.named_parameters())
            summary = Pooling("cls" if has_class_token and last.ndim == 3 else "mean")(last, LAST_MAP)
        arrays = {DEFAULT_MODE: summary.flatten(1), LAST_MAP: last}
        for layer in states:
            if not -len(output.hidden_states) <= int(layer) < len(output.hidden_states):
                raise InputError(f"hf:{name} has layers 0 to {len(output.hidden_states) - 1}, and no {layer}")
            arrays[layer] = output.hidden_states[int(layer)]
        return arrays

    configuration = {
        k: v for k, v in model.config.to_dict().items() if not k.startswith(("_", "transformers"))
    }
    preprocessing = _hf_preprocessing(settings, size, getattr(model.config, "num_channels", 3), name)
    return HubModel(model, preprocessing, forward, json.dumps(configuration, sort_keys=True, default=str))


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


def _hf_preprocessing(settings: dict[str, Any], size: int | None, channels: int, name: str) -> Preprocessing:
    cropped = settings.get("do_center_crop", True) and settings.get("crop_size")
    own = size or cropped or settings.get("size")
    if isinstance(own, dict):
        own = (own["height"], own["width"]) if own.get("height") else own.get("shortest_edge")
    if not own:
        raise InputError(f"hf:{name} states no input size: give one with {option('input_size')}")
    mean, std = (settings.get("image_mean"), settings.get("image_std"))
    if not settings.get("do_normalize", True):
        mean, std = 0.0, 1.0
    if mean is None or std is None or any(map(settings.get, ("do_flip_channel_order", "rescale_offset"))):
        raise InputError(
            f"hf:{name} needs more preprocessing than a stated mean and deviation: wrap it and its own image "
            "processor in a function, and score that as file.py:function"
        )
    return Preprocessing(
        size=(own, own) if isinstance(own, int) else (own[0], own[1]),
        resample=Image.Resampling(settings.get("resample", Image.Resampling.BILINEAR)),
        mean=tuple(torch.tensor(mean, dtype=torch.float64).expand(channels).tolist()),
        std=tuple(torch.tensor(std, dtype=torch.float64).expand(channels).tolist()),
        scale=255 * settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 255,
    )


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

    def forward(pixels: Tensor) -> dict[str, Tensor]:
        last = model.forward_features(pixels)
        return {DEFAULT_MODE: model.forward_head(last, pre_logits=True), LAST_MAP: last}

    preprocessing = Preprocessing(
        size=(size, size) if size else (settings["input_size"][1], settings["input_size"][2]),
        resample=Image.Resampling[settings["interpolation"].upper()],
        mean=tuple(settings["mean"]),
        std=tuple(settings["std"]),
    )
    return HubModel(model, preprocessing, forward, repr(model))
