"""Prepare images as a pretrained model's own processor does, but with no crop, which would cut off position."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from compogen.errors import InputError, option


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int]
    """Height and width. The whole image is stretched to it."""
    resample: Image.Resampling
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float = 1.0
    """The value of white before normalisation."""

    @classmethod
    def from_settings(cls, settings: dict[str, Any], size: Any, channels: int, reference: str) -> Self:
        """Read the settings of a processor of transformers. A given `size` replaces its own."""
        crop = settings.get("do_center_crop", True) and settings.get("crop_size")
        own = size or crop or settings.get("size")
        if isinstance(own, dict):
            own = (own["height"], own["width"]) if own.get("height") else own.get("shortest_edge")
        if not own:
            raise InputError(f"{reference} states no input size: give one with {option('input_size')}")
        normalises = settings.get("do_normalize", True)
        mean, std = (settings["image_mean"], settings["image_std"]) if normalises else (0, 1)
        return cls(
            size=(own, own) if isinstance(own, int) else (own[0], own[1]),
            resample=Image.Resampling(settings.get("resample", Image.Resampling.BILINEAR)),
            mean=tuple(np.broadcast_to(mean, channels).astype(float).tolist()),
            std=tuple(np.broadcast_to(std, channels).astype(float).tolist()),
            scale=255 * settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 255,
        )

    def resize(self, image: np.ndarray) -> np.ndarray:
        """Resize with Pillow, as the model's own processor does.

        torch's filters round and clip otherwise, which moves DINOv2's features of a sprite by a tenth.
        """
        picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
        picture = picture.convert("L" if len(self.mean) == 1 else "RGB")
        return np.asarray(picture.resize(self.size[::-1], self.resample)).reshape(*self.size, -1)

    def normalise(self, images: np.ndarray) -> dict[str, Tensor]:
        """From resized uint8 N×H×W×C to the model's arguments.

        NumPy does it in place. PyTorch's threads would spin for a while afterwards, on the cores that OpenVINO needs.
        """
        pixels = images.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        pixels /= 255
        pixels *= self.scale
        pixels -= np.array(self.mean, np.float32)[:, None, None]
        pixels /= np.array(self.std, np.float32)[:, None, None]
        return {"pixel_values": torch.from_numpy(pixels)}


class OwnProcessor:
    """A processor of transformers, for images that are already resized."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self.settings: str = processor.to_json_string()
        # Told not to crop, some still would while they resize.
        processor.do_resize = processor.do_center_crop = processor.do_convert_rgb = False

    def __call__(self, images: np.ndarray) -> dict[str, Tensor]:
        return dict(self._processor(list(images), input_data_format="channels_last", return_tensors="pt"))

    def does_only(self, plain: Preprocessing) -> bool:
        """Whether it has no further step, such as EfficientNet's second division or MobileViT's BGR."""
        image = np.random.default_rng(0).integers(256, size=(1, *plain.size, len(plain.mean)), dtype=np.uint8)
        own, expected = self(image).get("pixel_values"), plain.normalise(image)["pixel_values"]
        return own is not None and own.shape == expected.shape and own.float().allclose(expected, atol=1e-4)
