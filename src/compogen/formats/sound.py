"""Sound clips, in the forms in which people hold them."""

import io
import numbers
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from compogen.errors import InputError, import_extra
from compogen.formats.files import reading

SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3", ".aiff")


class Sound(NamedTuple):
    samples: np.ndarray
    """One channel of float32, from −1 to 1."""
    rate: int


def as_sound(clip: Any, where: str) -> Sound:
    """From a file's name or bytes, a pair of samples and their rate, or one of Hugging Face's records of sound."""
    if isinstance(clip, Mapping):
        clip = (
            (clip["array"], clip.get("sampling_rate"))
            if "array" in clip
            else clip.get("bytes") or clip.get("path")
        )
    if isinstance(clip, str | os.PathLike | bytes):
        soundfile, file = (
            import_extra("soundfile", "hf"),
            io.BytesIO(clip) if isinstance(clip, bytes) else clip,
        )
        with reading(f"{where} ({str(clip)[:200]!r})" if file is clip else where, "a sound file"):
            clip = soundfile.read(file, dtype="float32")
    if not (
        isinstance(clip, tuple | list)
        and len(clip) == 2
        and isinstance(clip[1], numbers.Integral)
        and int(clip[1]) > 0
    ):
        raise InputError(
            f"{where} has no sampling rate: give each clip as (samples, rate), or as the name of its file"
        )
    samples = np.asarray(clip[0])
    if samples.dtype.kind not in "if" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError(
            f"{where} should have samples as floats or signed integers, not {samples.dtype} {samples.shape}"
        )
    scaled = samples / (np.iinfo(samples.dtype).max + 1 if samples.dtype.kind == "i" else 1)
    mono = scaled.mean(axis=int(np.argmin(scaled.shape))) if scaled.ndim == 2 else scaled
    return Sound(mono.astype(np.float32), int(clip[1]))
