"""Did an autoencoder learn? Its reconstruction loss, whether it collapsed, and samples for the report."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from compogen.data import FactorDataset
from compogen.models.autoencoder import reconstruction_loss
from compogen.shuffling import shuffle
from compogen.sources.images import load_images, mean_image
from compogen.split import Split
from compogen.store.pieces import Piece, Row

if TYPE_CHECKING:
    from compogen.sources.trained import ModelRepresentation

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
_SAMPLE = 7_003  # keeps this random stream apart from the seed's others


class Losses(NamedTuple):
    """The reconstruction losses of three guesses at the same images."""

    model: float
    mean_image: float
    perfect_copy: float = 0.0
    """Above zero wherever a pixel is neither black nor white."""


@torch.no_grad()
def inspect_model(
    representation: "ModelRepresentation",
    data: FactorDataset,
    split: Split,
    *,
    seed: int,
    subset: str = "test",
) -> tuple[Piece, dict[str, np.ndarray]]:
    """Rows and samples from a seeded sample of the split's `train`, `validation` or `test` items."""
    pool = getattr(split, subset)
    items = pool[shuffle(len(pool), seed, _SAMPLE)[:SCORED_ITEMS]]
    losses, latent = _measure(representation, items, mean_image(data, split.train), len(split.train))

    def row(metric: str, value: float, note: str = "") -> Row:
        if np.isfinite(value):
            return Row(None, None, None, subset, None, metric, value, note=note, n_items=len(items))
        return Row(None, None, None, subset, None, metric, None, "undefined", "it is not finite", len(items))

    rows = [
        row("reconstruction", losses.model),
        row("reconstruction_mean_image", losses.mean_image),
    ]
    if representation.trained:
        reason = collapse_reason(latent.numpy(force=True), bool(representation.tokens), losses)
        rows.append(row("collapsed", float(bool(reason)), reason))
    return Piece(rows), _samples(representation, items[:SHOWN_ITEMS], latent)


def collapse_reason(latent: np.ndarray, are_tokens: bool, losses: Losses) -> str:
    """Why the model counts as collapsed, or nothing if it does not."""
    if len(latent) > 1:
        if are_tokens and (latent == latent[0]).all():
            return "every item gets the same message"
        if not are_tokens and np.ptp(latent, axis=0).max() <= CONSTANT * max(1, np.abs(latent).max()):
            return "its codes are constant"
    if losses.mean_image - losses.model > LEAST_GAIN * (losses.mean_image - losses.perfect_copy):
        return ""
    return (
        f"its reconstruction loss, {losses.model:.1f}, is "
        f"{'hardly' if losses.model < losses.mean_image else 'no'} better than the mean image's, "
        f"{losses.mean_image:.1f}"
    )


def _measure(
    representation: "ModelRepresentation", items: np.ndarray, mean: np.ndarray, n_train: int
) -> tuple[Losses, Tensor]:
    """The items' losses, and their codes."""
    # A pixel that no train image lights would otherwise cost the mean image an unbounded loss.
    floor = 1 / (n_train + 2)
    average = torch.from_numpy(mean.clip(floor, 1 - floor)).permute(2, 0, 1)
    totals, codes = np.zeros(3), []
    for pixels, modes in representation.batches(items):
        logits = representation.model.decode(modes["post"]).cpu().double()
        truth = pixels.cpu().double()
        totals += [
            float(reconstruction_loss(logits, truth)) * len(truth),
            float(F.binary_cross_entropy(average.expand_as(truth), truth, reduction="sum")),
            float(F.binary_cross_entropy(truth, truth, reduction="sum")),
        ]
        codes.append(modes["latent"])
    return Losses(*(totals / len(items)).tolist()), torch.cat(codes)


def _samples(
    representation: "ModelRepresentation", shown: np.ndarray, latent: Tensor
) -> dict[str, np.ndarray]:
    """What the report shows of these items. `latent` holds the codes of a larger sample, theirs first."""
    model, data = representation.model, representation.data
    _, modes = next(representation.batches(shown))
    samples = {
        "items": shown,
        "images": load_images(data, shown),
        "reconstructions": _as_images(model.decode(modes["post"])),
        "factors": np.asarray(data.factors[shown]),
    }
    if (tokens := model.bottleneck.tokens) is not None:
        samples["messages"] = modes["latent"].numpy(force=True)
        samples["end_token"] = np.array(-1 if tokens.end is None else tokens.end)
    elif hasattr(model.bottleneck, "decode"):
        samples["traversals"] = _traversals(model, latent)
    return samples


def _traversals(model: Any, latent: Tensor) -> np.ndarray:
    """The first item, with one code at a time moved evenly from its 1st to its 99th percentile over the items."""
    ends = torch.quantile(latent.float(), latent.new_tensor([0.01, 0.99], dtype=torch.float32), dim=0)
    rows = []
    for code in range(min(latent.shape[1], TRAVERSED_LATENTS)):
        moved = latent[:1].repeat(TRAVERSAL_POSITIONS, 1)
        moved[:, code] = torch.linspace(float(ends[0, code]), float(ends[1, code]), TRAVERSAL_POSITIONS)
        rows.append(_as_images(model.decode(model.bottleneck.decode(moved))))
    return np.stack(rows)


def _as_images(logits: Tensor) -> np.ndarray:
    return (255 * logits.sigmoid()).round().to(torch.uint8).permute(0, 2, 3, 1).contiguous().numpy(force=True)
