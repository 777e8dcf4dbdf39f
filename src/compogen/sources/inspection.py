"""Check that a model has learned: its reconstruction loss, whether it collapsed, and samples for the report."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from compogen.caveats import caution, collecting
from compogen.data import FactorDataset
from compogen.models.autoencoder import Autoencoder, reconstruction_loss
from compogen.models.images import load_images, total_image
from compogen.models.model import Model
from compogen.shuffling import shuffle
from compogen.sources.seeding import seeded
from compogen.sources.trained import ModelRepresentation
from compogen.split import Split
from compogen.store.scores import ScoreFile, ScoreRow

SCORED_ITEMS = 1024
SHOWN_ITEMS = 12
TRAVERSED_LATENTS = 16
TRAVERSAL_POSITIONS = 9
CONSTANT = 1e-5
"""Codes count as constant if none varies by more than this, times the larger of 1 and their size."""
LEAST_GAIN = 0.02
"""The share of the way from the mean image's loss to a perfect copy's that a model must get.

A decoder that ignores its code learns the mean image, and then falls on either side of its loss by chance.
"""
SUREST_PIXEL = 1e-4
"""How near to 0 or 1 a reconstruction counts as being, so that one wrong pixel's loss is bounded."""
_SAMPLE = 7_003  # keeps this random stream apart from the seed's others


class Losses(NamedTuple):
    """The reconstruction losses of three guesses at the same images."""

    model: float
    mean_image: float
    perfect_copy: float = 0.0
    """Above zero wherever a pixel is neither black nor white."""


@torch.no_grad()
def inspect_model(
    representation: ModelRepresentation,
    data: FactorDataset,
    split: Split,
    *,
    seed: int,
    subset: str = "test",
) -> tuple[ScoreFile, dict[str, np.ndarray]]:
    """The scores, and the report's pictures, for a seeded sample of the split's items in `subset`."""

    def sample(pool: np.ndarray) -> np.ndarray:
        return pool[shuffle(len(pool), seed, _SAMPLE)[:SCORED_ITEMS]]

    def collapse(losses: Losses | None, latent: Tensor) -> str:
        return collapse_reason(latent.numpy(force=True), "latent" in representation.model.tokens, losses)

    items = sample(getattr(split, subset))
    with collecting() as caveats:
        losses, latent = _measure(representation, items, split.train)

    def row(metric: str, value: float, reason: str = "") -> ScoreRow:
        scored = ScoreRow(None, None, None, subset, None, metric, value, reason=reason, n_items=len(items))
        if not np.isfinite(value):
            scored = scored._replace(value=None, status="undefined", reason="it is not finite")
        return scored.with_caveats(caveats)

    rows = []
    if losses:
        rows += [row("reconstruction", losses.model), row("reconstruction_mean_image", losses.mean_image)]
    if representation.trained:
        reason = collapse(losses, latent)
        # A model that fails on unseen items alone has not collapsed. It generalises badly, which the scores show.
        if reason and not collapse(*_measure(representation, sample(split.train), split.train)):
            reason = ""
        rows.append(row("collapsed", float(bool(reason)), reason))
    return ScoreFile(rows), _samples(representation, items[:SHOWN_ITEMS], latent)


def collapse_reason(latent: np.ndarray, are_tokens: bool, losses: Losses | None) -> str:
    """Why the model counts as collapsed, or nothing if it does not."""
    if len(latent) > 1:
        if are_tokens and (latent == latent[0]).all():
            return "every item gets the same message"
        if not are_tokens and np.ptp(latent, axis=0).max() <= CONSTANT * max(1, np.abs(latent).max()):
            return "its codes are constant"
    if not losses:
        return ""
    gain = losses.mean_image - losses.model
    if gain > LEAST_GAIN * (losses.mean_image - losses.perfect_copy):
        return ""
    return (
        f"its reconstruction loss, {losses.model:.1f}, is {'hardly' if gain > 0 else 'no'} better than "
        f"the mean image's, {losses.mean_image:.1f}"
    )


def _measure(
    representation: ModelRepresentation, items: np.ndarray, train: np.ndarray
) -> tuple[Losses | None, Tensor]:
    """The items' losses, if the model reconstructs, and their codes, which are `latent` or else all the modes."""
    model = representation.model
    mean = total_image(representation.data, train, model.image_shape) / (255 * len(train))
    # A pixel that no train image lights would otherwise cost the mean image an unbounded loss.
    floor = 1 / (len(train) + 2)
    average = torch.from_numpy(mean.clip(floor, 1 - floor)).permute(2, 0, 1)
    sums, codes = [], []
    for pixels, modes in representation.batches(items):
        codes.append(torch.cat([modes[mode] for mode in representation.measured or ()], dim=1))
        if (logits := _logits(model, pixels, modes)) is not None:
            truth = pixels.cpu().double()
            own = reconstruction_loss(logits.cpu().double(), truth) * len(truth)
            guesses = (average.expand_as(truth), truth)
            sums.append([own, *(F.binary_cross_entropy(guess, truth, reduction="sum") for guess in guesses)])
    return Losses(*(np.sum(sums, axis=0) / len(items)).tolist()) if sums else None, torch.cat(codes)


def _logits(model: Model, pixels: Tensor, modes: dict[str, Tensor]) -> Tensor | None:
    if isinstance(model, Autoencoder):  # its decoder's logits stay exact where a pixel rounds to 0 or 1
        return model.decoder(modes["post"])
    with seeded(0, pixels.device):
        images = model.reconstruct(pixels.clone())
    if images is None:
        return None
    if images.min() < -1 or images.max() > 2:
        caution(
            "training",
            f"{type(model).__name__}.reconstruct gives pixels far outside 0 to 1, which are clipped",
        )
    return images.float().logit(eps=SUREST_PIXEL)


def _samples(representation: ModelRepresentation, shown: np.ndarray, latent: Tensor) -> dict[str, np.ndarray]:
    """What the report shows of these items. `latent` has the codes of a larger sample that starts with them."""
    model, data = representation.model, representation.data
    pixels, modes = next(representation.batches(shown))
    samples = {"items": shown, "images": load_images(data, shown, model.image_shape)}
    if (logits := _logits(model, pixels, modes)) is not None:
        samples["reconstructions"] = _as_images(logits.sigmoid())
    samples["factors"] = np.asarray(data.factors[shown])
    if tokens := model.tokens.get("latent"):
        samples["messages"] = modes["latent"].numpy(force=True)
        samples["end_token"] = np.array(-1 if tokens.end is None else tokens.end)
    elif "latent" in modes and (rows := _traversals(model, latent)):
        samples["traversals"] = np.stack(rows)
    return samples


def _traversals(model: Model, latent: Tensor) -> list[np.ndarray]:
    """The first item, with one code at a time moved evenly from its 1st to its 99th percentile over the items."""
    rows = []
    for code in range(min(latent.shape[1], TRAVERSED_LATENTS)):
        low, high = latent[:, code].float().quantile(latent.new_tensor([0.01, 0.99], dtype=torch.float32))
        moved = latent[:1].repeat(TRAVERSAL_POSITIONS, 1)
        moved[:, code] = torch.linspace(float(low), float(high), TRAVERSAL_POSITIONS)
        if (images := model.from_latent(moved)) is not None:
            rows.append(_as_images(images))
    return rows


def _as_images(pixels: Tensor) -> np.ndarray:
    return (255 * pixels.clamp(0, 1)).round().byte().permute(0, 2, 3, 1).contiguous().numpy(force=True)
