"""The images and messages that evaluation saved: reconstructions, latent traversals and messages."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from compogen.report.runs import Arm, Trial


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def png_uri(image: np.ndarray) -> str:
    """An H×W×C array of bytes, as the source of an image in the page."""
    buffer = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image).save(buffer, "PNG")
    return data_uri(buffer.getvalue(), "image/png")


class Token(NamedTuple):
    number: int
    ends: bool


class Item(NamedTuple):
    image: str
    reconstruction: str
    factors: str
    """The item's true factors, in words."""
    message: list[Token]


@dataclass(frozen=True)
class Gallery:
    title: str
    subset: str
    warning: str
    items: list[Item]
    traversals: list[str]
    """One strip of images for each code."""

    @cached_property
    def hues(self) -> dict[int, int]:
        """Steps of the golden angle keep the tokens that come first, and so most often, far apart in colour."""
        tokens = dict.fromkeys(token.number for item in self.items for token in item.message)
        return {token: (200 + 137 * index) % 360 for index, token in enumerate(tokens)}

    @property
    def has_messages(self) -> bool:
        return any(item.message for item in self.items)


def gallery(arm: Arm) -> Gallery | None:
    """The samples of the lowest seed that has any, whatever its scores."""
    for trial in arm.trials:
        for folder in trial.folders:
            samples = folder.read_samples(trial.step)
            if samples and samples.keys() & {"reconstructions", "messages"}:
                return _gallery(arm, trial, samples)
    return None


def _gallery(arm: Arm, trial: Trial, samples: dict[str, np.ndarray]) -> Gallery:
    factors = (trial.folders[0].split_summary() or {}).get("factors", [])
    items = [
        Item(
            png_uri(image),
            png_uri(samples["reconstructions"][index]) if "reconstructions" in samples else "",
            ", ".join(map(_factor_text, factors, samples["factors"][index])),
            read_message(samples["messages"][index], int(samples["end_token"]))
            if "messages" in samples
            else [],
        )
        for index, image in enumerate(samples["images"])
    ]
    subsets = (key.subset for key in trial.means() if key.metric == "reconstruction" and key.subset)
    return Gallery(
        f"{arm.label}, seed {trial.run.seed}",
        next(subsets, "test"),
        f"Collapsed: {collapse.reason}." if (collapse := trial.collapse()) else "",
        items,
        [png_uri(_strip(images)) for images in samples.get("traversals", ())],
    )


def _factor_text(factor: dict[str, Any], index: int) -> str:
    levels = factor["levels"]
    return f"{factor['name']} {levels[index] if index < len(levels) else f'#{index}'}"


def read_message(tokens: Sequence[int] | np.ndarray, end: int) -> list[Token]:
    """What the listener reads: up to the first end token.

    >>> [token.number for token in read_message([5, 0, 7], end=0)], len(read_message([5, 0, 7], end=-1))
    ([5, 0], 3)
    """
    message = []
    for token in map(int, tokens):
        message.append(Token(token, token == end))
        if token == end:
            break
    return message


def _strip(images: np.ndarray) -> np.ndarray:
    """Side by side, with a white gap between them."""
    gap = 2
    spaced = np.pad(images, [(0, 0), (0, 0), (0, gap), (0, 0)], constant_values=255)
    return np.concatenate(spaced, axis=1)[:, :-gap]
