"""The broadcast decoder's sampled loss, together with its gradient.

A few patches at a time go forwards and backwards through the perceptron, so that no activation leaves the cache.
"""

from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.amp import custom_fwd
from torch.autograd.function import once_differentiable

from compogen.kernels import LANES, PATCH
from compogen.kernels.compiling import subroutine
from compogen.kernels.functions import log_near_one, relu, relu_backward, sigmoid
from compogen.kernels.parallel import parallel_for
from compogen.kernels.products import multiply_matrices
from compogen.kernels.vectors import full, load, store, where

GROUP = 8
"""The items whose gradients are summed in one place."""
ROWS = 128
"""The patches that go through the perceptron together."""
WRITE, ADD = np.False_, np.True_
"""Numba would compile the product once more for each of Python's own constants."""


@parallel_for("f4[:, :, :, :], f4, f4[:, :, ::1], boolean[:, :, ::1]")
def _cut(item: int, images: Any, contrast: float, patches: Any, near: Any) -> None:
    side = near.shape[1]
    for place in range(side * side):
        row, column = place // side, place % side
        for channel in range(images.shape[1]):
            for i in range(PATCH):
                for j in range(PATCH):
                    pixel = images[item, channel, PATCH * row + i, PATCH * column + j]
                    patches[item, place, (channel * PATCH + i) * PATCH + j] = pixel
        for unit in range(patches.shape[2]):
            if abs(patches[item, place, unit] - patches[item, 0, unit]) > contrast:
                for i in range(max(row - 1, 0), min(row + 2, side)):
                    for j in range(max(column - 1, 0), min(column + 2, side)):
                        near[item, i, j] = True
                break


def cut(images: Tensor, contrast: float) -> tuple[Tensor, Tensor]:
    """The images' patches, and whether each stands out from the first, or touches one that does."""
    items, channels, side = len(images), images.shape[1], images.shape[2] // PATCH
    patches = images.new_empty(items, side * side, channels * PATCH**2)
    near = images.new_zeros(items, side, side, dtype=torch.bool)
    _cut(items, images.detach(), contrast, patches, near)
    return patches, near.flatten(1)


@subroutine
def _forwards(maps: Any, weights: Any, biases: Any, outputs: int) -> None:
    """From `maps[0]`, fill in each layer's activations. The last are logits that lack their bias."""
    layers, width = len(weights), weights.shape[2]
    for layer in range(layers):
        after = maps[layer + 1, :, : outputs if layer == layers - 1 else width]
        multiply_matrices(maps[layer, :, :width], weights[layer, : after.shape[1]].T, after, WRITE)
        if layer < layers - 1:
            for row in range(len(after)):
                for unit in range(0, width, LANES):
                    store(after, (row, unit), relu(load(after, (row, unit)) + load(biases, (layer, unit))))


@subroutine
def _backwards(
    maps: Any, spare: Any, weights: Any, outputs: int, grad_weights: Any, grad_biases: Any
) -> None:
    """From the logits' gradient in the last of `maps`, replace each layer's activations with theirs."""
    layers, width = len(weights), weights.shape[2]
    for layer in range(layers - 1, -1, -1):
        before, after = (
            maps[layer, :, :width],
            maps[layer + 1, :, : outputs if layer == layers - 1 else width],
        )
        units = after.shape[1]
        for unit in range(0, units, LANES):
            total = load(grad_biases, (layer, unit))
            for row in range(len(after)):
                total += load(after, (row, unit))
            store(grad_biases, (layer, unit), total)
        multiply_matrices(after.T, before, grad_weights[layer, :units], ADD)
        multiply_matrices(after, weights[layer, :units], spare[:, :width], WRITE)
        for row in range(len(before)):
            for unit in range(0, width, LANES):
                place = (row, unit)
                store(before, place, relu_backward(load(before, place), load(spare, place)))


@parallel_for(
    "f4[:, :, ::1], f4[:, ::1], intp[::1], intp[::1], f4[:, ::1], f4[:, ::1], f4[:, :, :], f4[:, ::1], "
    "f4[:, :, :, ::1], f4[:, ::1], f4[:, ::1], f4[:, :, ::1], f4[:, :, :, :], f4[:, :, ::1]"
)
def _paint(
    group: int,
    patches: Any,
    shares: Any,
    drawn: Any,
    ends: Any,
    codes: Any,
    places: Any,
    weights: Any,
    biases: Any,
    scratch: Any,
    losses: Any,
    grad_codes: Any,
    grad_places: Any,
    grad_weights: Any,
    grad_biases: Any,
) -> None:
    layers, width, outputs = len(weights), weights.shape[2], patches.shape[2]
    for start in range(ends[group], ends[group + 1], ROWS):
        rows = min(ROWS, ends[group + 1] - start)
        maps, spare = scratch[group, :-1, :rows], scratch[group, -1, :rows]
        for row in range(rows):
            item, place = divmod(drawn[start + row], len(places))
            for unit in range(0, width, LANES):
                store(maps, (0, row, unit), relu(load(codes, (item, unit)) + load(places, (place, unit))))
        _forwards(maps, weights, biases, outputs)
        total = full(0)
        for row in range(rows):
            item, place = divmod(drawn[start + row], len(places))
            share = full(shares[item, place])
            for unit in range(0, outputs, LANES):
                logit = load(maps, (layers, row, unit)) + load(biases, (layers - 1, unit))
                pixel, guess = load(patches, (item, place, unit)), sigmoid(logit)
                likelier = where(logit <= full(0), full(1) - guess, guess)
                total += share * (relu(logit) - logit * pixel - log_near_one(likelier))
                store(maps, (layers, row, unit), share * (guess - pixel))
        store(losses, (group, 0), load(losses, (group, 0)) + total)
        _backwards(maps, spare, weights, outputs, grad_weights[group], grad_biases[group])
        for row in range(rows):
            item, place = divmod(drawn[start + row], len(places))
            for unit in range(0, width, LANES):
                gradient = load(maps, (0, row, unit))
                store(grad_codes, (item, unit), load(grad_codes, (item, unit)) + gradient)
                store(grad_places, (group, place, unit), load(grad_places, (group, place, unit)) + gradient)


class PaintingLoss(torch.autograd.Function):
    """The sum over items i and places j of shares[i, j] · BCE(perceptron(relu(codes[i] + places[j])), patches[i, j]).

    A patch whose share is zero is not decoded. The parameters are each layer's weight and bias.
    """

    @staticmethod
    @custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(
        ctx: Any, patches: Tensor, shares: Tensor, codes: Tensor, places: Tensor, *parameters: Tensor
    ) -> Tensor:
        (items, width), layers = codes.shape, len(parameters) // 2
        if patches.shape != (items, len(places), len(parameters[-1])):  # the kernel checks no bounds
            raise ValueError(f"the decoder does not paint patches of shape {tuple(patches.shape)}")
        groups, widest = ceil(items / GROUP), max(width, patches.shape[2])
        weights, biases = codes.new_zeros(layers, widest, width), codes.new_zeros(layers, widest)
        for layer, (weight, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True)):
            weights[layer, : len(bias)], biases[layer, : len(bias)] = weight, bias
        drawn = shares.flatten().nonzero()[:, 0]
        ends = torch.searchsorted(drawn, torch.arange(groups + 1) * GROUP * len(places))
        losses, grad_codes = codes.new_zeros(groups, LANES), codes.new_zeros(items, width)
        by_group = [codes.new_zeros(groups, *part.shape) for part in (places, weights, biases)]
        given = patches, shares, drawn, ends, codes.detach().contiguous(), places.detach()
        scratch = codes.new_empty(groups, layers + 2, ROWS, widest)
        _paint(groups, *given, weights, biases, scratch, losses, grad_codes, *by_group)
        grad_places, grad_weights, grad_biases = (part.sum(dim=0) for part in by_group)
        pairs = zip(grad_weights, grad_biases, parameters[1::2], strict=True)
        ctx.save_for_backward(
            grad_codes, grad_places, *(part[: len(bias)] for *parts, bias in pairs for part in parts)
        )
        return losses.sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * part for part in ctx.saved_tensors)
