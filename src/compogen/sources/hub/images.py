"""Pretrained models of images, each with its own preprocessing."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compogen.caveats import Caveat
from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.sources.hub.checkpoint import Checkpoint
from compogen.sources.hub.engine import Engine
from compogen.sources.hub.states import LAST_LAYER, chosen_states, default_layers, pooled_source, wants_states
from compogen.sources.layers import BATCH_PIXELS, Encoder
from compogen.sources.layout import MAX_EXTRA_TOKENS, Layout, Shape
from compogen.sources.pooling import DEFAULT_GRID
from compogen.sources.preprocessing import OwnProcessor, Preprocessing
from compogen.sources.source import DEFAULT_MODE, Source

_CHANNELS_LAST = ("dinat", "hiera")


@dataclass(frozen=True)
class ImageModel:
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

    def prepare(self, images: np.ndarray) -> dict[str, Tensor]:
        return (self.processor or self.preprocessing.normalise)(images)

    def reader(self, data: FactorDataset) -> Callable[[np.ndarray], np.ndarray]:
        """Gives items' images at the model's size. Scenes are drawn at that size, and other images are stretched."""
        is_drawn = data.image_source is not None and data.image_source.is_drawn_at_any_size
        size, resize = max(self.preprocessing.size) if is_drawn else None, self.preprocessing.resize
        return lambda items: np.stack([resize(data.images([item], size=size)[0]) for item in items])


def image_source(name: str, loaded: ImageModel, data: FactorDataset, options: EncoderOptions) -> Source:
    engine = Engine(name, loaded.forward, loaded.model, options)

    def forward(images: np.ndarray) -> dict[str, Tensor]:
        return engine(**loaded.prepare(images))

    # On a CPU, larger maps would be fresh pages at every layer, and faulting them in slows a ResNet.
    batch_pixels = BATCH_PIXELS // 4 if engine.device.type == "cpu" else BATCH_PIXELS
    encoder = Encoder(
        name, forward, loaded.reader(data), loaded.model, engine.device, loaded.layout_of, batch_pixels
    )
    settings = [
        loaded.configuration,
        asdict(loaded.preprocessing),
        loaded.processor and loaded.processor.settings,
    ]
    texts = []
    try:
        source = pooled_source(encoder, data, options, DEFAULT_GRID, settings)
    except InputError as error:
        if options.layers or options.pooling or options.layout:
            raise
        # A few models, such as CrossViT, end in no single map.
        source = pooled_source(encoder, data, replace(options, layers=(DEFAULT_MODE,)), "flatten", settings)
        texts.append(f"Only the summary of {name} is scored, and no map: {error}")
    caveats = (*(Caveat("source", text) for text in (*loaded.caveats, *texts)), *source.caveats)
    return replace(
        source, options=source.options | {"input_size": max(loaded.preprocessing.size)}, caveats=caveats
    )


def load_image_model(checkpoint: Checkpoint, data: FactorDataset, options: EncoderOptions) -> ImageModel:
    name, size, layers, image_size = (
        checkpoint.name,
        options.input_size,
        default_layers(options),
        data.image_shape[:2],
    )
    model, has_pooler = checkpoint.tower("images")
    settings, processor = _hf_processor(checkpoint)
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

    # Hiera's tokens are in the order of its windows. It gives them as maps too.
    is_hiera, masks_patches = config.model_type == "hiera", config.model_type == "vit_mae"
    asked = {"output_hidden_states": True} if wants_states(layers) or is_hiera else {}
    if size and "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
        asked["interpolate_pos_encoding"] = True
    if masks_patches:
        config.mask_ratio = 0.0
    has_class_token = any("cls_token" in key for key, _ in model.named_parameters())
    no_summary = f"{name} has no trained pooler or class token, so its `latent` is the mean of its last map."

    def forward(**inputs: Tensor) -> dict[str, Tensor]:
        if masks_patches:
            inputs["noise"] = _rising_noise(inputs["pixel_values"], config.patch_size)
        output = model(**inputs, **asked)
        hidden = output.get("reshaped_hidden_states" if is_hiera else "hidden_states")
        final, summary = output.last_hidden_state, _hf_summary(output, has_pooler, has_class_token)
        if summary is None:
            summary = final.mean((2, 3) if final.ndim == 4 else 1)
            # Only a forward pass shows this, and the trial passes come before the caveats are read.
            if DEFAULT_MODE in layers and no_summary not in caveats:
                caveats.append(no_summary)
        arrays = {LAST_LAYER: hidden[-1] if is_hiera else final, DEFAULT_MODE: summary.flatten(1)}
        return arrays | chosen_states(hidden, layers, str(checkpoint))

    return ImageModel(
        model,
        forward,
        functools.partial(_hf_layout, config, preprocessing.size),
        checkpoint.settings,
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


def _hf_processor(checkpoint: Checkpoint) -> tuple[dict[str, Any], OwnProcessor | None]:
    """The processor's settings, with its class's defaults, and the processor unless it needs a missing torchvision."""
    stated, _ = checkpoint.load("ImageProcessingMixin", "get_image_processor_dict")
    try:
        processor = checkpoint.load("AutoImageProcessor")
    except (ImportError, ValueError) as error:
        if "torchvision" not in str(error).lower():
            raise
        return stated, None
    settings = {key: value for key, value in processor.to_dict().items() if value is not None}
    # A step that a processor leaves unset is one that it does not take. A file that names none keeps its crop.
    is_named = stated.keys() & {"image_processor_type", "feature_extractor_type"}
    steps = ["do_normalize", "do_rescale", *(["do_center_crop"] if is_named else [])]
    return dict.fromkeys(steps, False) | settings, OwnProcessor(processor)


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
    return torch.arange(n_patches, dtype=pixels.dtype, device=pixels.device).expand(pixels.shape[0], -1)
