"""The images and messages that evaluation saved: reconstructions, latent traversals and messages."""

from typing import NamedTuple

import numpy as np

from compogen.report.results import ModelResults
from compogen.store.diagnosis import SlotPicture

_GAP = [(0, 0), (0, 0), (0, 2), (0, 0)]


class Gallery(NamedTuple):
    title: str
    subset: str
    trouble: tuple[str, str] | None
    samples: dict[str, np.ndarray]
    captions: list[str]
    """Each image's true factors, in words."""
    traversals: list[np.ndarray]
    """For each code, its images side by side."""


def gallery(model: ModelResults) -> Gallery | None:
    """The samples of the lowest seed that has any, whatever its scores."""
    for seed, folder in ((seed, folder) for seed, folders in model.folders.items() for folder in folders):
        samples = folder.read_samples(model.step) or {}
        if samples.keys() & {"reconstructions", "messages"}:
            factors = (folder.split_summary() or {}).get("factors", [])
            captions = [", ".join(map(_factor_text, factors, indices)) for indices in samples["factors"]]
            strips = [
                np.hstack([*np.pad(one, _GAP, constant_values=255)]) for one in samples.get("traversals", ())
            ]
            subset = next(iter(model.means.subset[model.means.metric == "reconstruction"]), "test")
            return Gallery(
                f"{model.label}, seed {seed}", subset, model.troubles.get(seed), samples, captions, strips
            )
    return None


class SlotGallery(NamedTuple):
    title: str
    pictures: list[SlotPicture]


def slot_gallery(model: ModelResults) -> SlotGallery | None:
    """The first mode of slots that has masks, at the lowest seed."""
    for seed, (folder, *_) in model.folders.items():
        stored = (folder.read_diagnosis(model.step, fit.name) for fit in model.run.evaluate.fits())
        for diagnosis in filter(None, stored):
            for mode, pictures in diagnosis.slots.items():
                if pictures:
                    return SlotGallery(f"{model.in_mode(mode)}, seed {seed}", pictures)
    return None


def _factor_text(factor: dict, index: int) -> str:
    return f"{factor['name']} {factor['levels'][index] if index < len(factor['levels']) else f'#{index}'}"
