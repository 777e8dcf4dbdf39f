"""timm's pretrained models of images."""

import functools
import math
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError, import_extra
from compogen.sources.hub.images import ImageModel
from compogen.sources.hub.states import LAST_LAYER, chosen_states, wants_states
from compogen.sources.layout import Layout, Shape
from compogen.sources.preprocessing import Preprocessing
from compogen.sources.source import DEFAULT_MODE


def load_timm_model(name: str, options: EncoderOptions) -> ImageModel:
    timm, size = import_extra("timm", "timm"), options.input_size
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
        if wants_states(options.layers):
            last, maps = model.forward_intermediates(pixel_values)
        else:
            last, maps = model.forward_features(pixel_values), []
        arrays = {DEFAULT_MODE: model.forward_head(last, pre_logits=True), LAST_LAYER: last}
        return arrays | chosen_states(maps, options.layers, f"timm:{name}")

    preprocessing = Preprocessing(
        size=(size, size) if size else (settings["input_size"][1], settings["input_size"][2]),
        resample=Image.Resampling[settings["interpolation"].upper()],
        mean=tuple(settings["mean"]),
        std=tuple(settings["std"]),
    )
    configuration = Path(find("config.json")).read_text("utf-8")
    return ImageModel(model, forward, functools.partial(_timm_layout, model), configuration, preprocessing)


def _timm_layout(model: Any, shape: Shape) -> Layout | None:
    if len(shape) == 3:
        # A model whose channels are last does not always say so, but its width tells.
        first, last = (side == model.num_features for side in (shape[0], shape[2]))
        return Layout(first if first != last else getattr(model, "output_fmt", "NCHW") == "NCHW")
    grid = getattr(getattr(model, "patch_embed", None), "grid_size", None)
    before = getattr(model, "num_prefix_tokens", 0)
    return Layout(False, tuple(grid), before) if grid and before + math.prod(grid) == shape[0] else None
