"""The options that say how an outside model or file is read."""

from dataclasses import dataclass
from typing import Literal

from compogen.errors import InputError, option


@dataclass(frozen=True)
class EncoderOptions:
    """How to read a source. Each field is an option of `compogen score`."""

    tokens: bool = False
    end_token: int | Literal["auto"] | None = "auto"
    layers: tuple[str, ...] | None = None
    pooling: str | None = None
    layout: str | None = None
    input_size: int | None = None
    device: str | None = None
    grey_as_colour: bool = False
    """Whether an encoder gets a grey image three times over. Only a benchmark asks for it."""

    def refuse(self, *keywords: str, source: str) -> None:
        """Stop at an option that would be ignored, since whoever gave it believes that it took effect."""
        for keyword in keywords:
            if getattr(self, keyword) != getattr(EncoderOptions(), keyword):
                raise InputError(f"{option(keyword)} does not apply to {source}")
