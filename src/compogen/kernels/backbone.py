"""The encoder and the decoder, each as one autograd function over the kernels.

Between the ends, maps are item × row × column × channel. A layer takes fine maps *down* to coarse ones, or
coarse ones *up*; whichever it does forwards, it does the other to the gradient.

They keep to float32 under autocast: Winograd's transforms would magnify bf16's rounding several times.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.amp import custom_fwd
from torch.autograd.function import once_differentiable

from compogen.kernels.direct import DirectLayer
from compogen.kernels.epilogue import Epilogue
from compogen.kernels.image_layer import ImageLayer
from compogen.kernels.winograd import WinogradLayer

_IMAGES_FOR_A_THREAD = 32


def _inner_layer(weight: Tensor) -> DirectLayer | WinogradLayer:
    coarse_width, _, _, fine_width = weight.shape
    return DirectLayer(weight) if coarse_width * fine_width <= 16 * 32 else WinogradLayer(weight)


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.detach().permute(0, 2, 3, 1).contiguous()


def _channels_first(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 3, 1, 2)


def encode(images: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """`Encode` with no gradient. Nothing is kept, so a few images at a time go through all layers within the cache."""
    layers, biases = _encoding_layers(parameters), [bias.detach() for bias in parameters[1::2]]
    parts = images.detach().split(_IMAGES_FOR_A_THREAD * torch.get_num_threads())
    return _channels_first(torch.cat([_descend(layers, biases, part)[1][-1] for part in parts])).contiguous()


def _encoding_layers(parameters: Sequence[Tensor]) -> list[Any]:
    weights = [_channels_last(weight) for weight in parameters[::2]]
    return [ImageLayer(weights[0]), *map(_inner_layer, weights[1:])]


def _descend(
    layers: list[Any], biases: Sequence[Tensor], images: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Each layer's prepared input, and its activations."""
    maps, size = images, images.shape[2]
    inputs, outputs = [], []
    for layer, bias in zip(layers, biases, strict=True):
        size //= 2
        epilogue = Epilogue.bias_relu((len(images), size, size, len(bias)), bias)
        inputs.append(layer.prepare_fine(maps))
        layer.down(inputs[-1], epilogue)
        outputs.append(maps := epilogue.maps)
    return inputs, outputs


class Encode(torch.autograd.Function):
    """Images, and each layer's weight and bias, to the last layer's activations."""

    @staticmethod
    @custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(ctx: Any, images: Tensor, *parameters: Tensor) -> Tensor:
        ctx.layers = _encoding_layers(parameters)
        inputs, outputs = _descend(ctx.layers, parameters[1::2], images.detach())
        ctx.save_for_backward(*inputs, *outputs)
        return _channels_first(outputs[-1]).contiguous()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, outputs = ctx.saved_tensors[:4], ctx.saved_tensors[4:]
        gradient = _channels_last(gradient) * outputs[-1].sign()
        backwards = [gradient.sum(dim=(0, 1, 2))]  # the parameters' gradients, from the last to the first
        for depth in (3, 2, 1):
            layer, epilogue = ctx.layers[depth], Epilogue.relu_backward(outputs[depth - 1])
            coarse = layer.prepare_coarse(gradient)
            backwards.append(_channels_first(layer.weight_gradient(inputs[depth], coarse)))
            layer.up(coarse, epilogue)
            gradient = epilogue.maps
            backwards.append(epilogue.bias_gradients.sum(dim=0))
        backwards.append(_channels_first(ctx.layers[0].weight_gradient(inputs[0], gradient)))
        grad_images = ctx.layers[0].to_images(gradient) if ctx.needs_input_grad[0] else None
        return grad_images, *reversed(backwards)


class Decode(torch.autograd.Function):
    """Maps before the first ReLU, and each layer's weight and bias, to logits."""

    @staticmethod
    @custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(ctx: Any, post: Tensor, *parameters: Tensor) -> Tensor:
        weights = [_channels_last(weight) for weight in parameters[::2]]
        *biases, last_bias = parameters[1::2]
        ctx.layers = [*map(_inner_layer, weights[:-1]), ImageLayer(weights[-1])]
        activations, inputs = [_channels_last(post).relu()], []
        for layer, bias in zip(ctx.layers, biases, strict=False):
            size = 2 * activations[-1].shape[1]
            epilogue = Epilogue.bias_relu((len(post), size, size, len(bias)), bias)
            inputs.append(layer.prepare_coarse(activations[-1]))
            layer.up(inputs[-1], epilogue)
            activations.append(epilogue.maps)
        ctx.save_for_backward(*inputs, activations[-1], *activations)
        return ctx.layers[-1].to_images(activations[-1]) + last_bias[:, None, None]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        inputs, activations = ctx.saved_tensors[:4], ctx.saved_tensors[4:]
        backwards = [gradient.sum(dim=(0, 2, 3))]
        for depth in (3, 2, 1, 0):
            layer, epilogue = ctx.layers[depth], Epilogue.relu_backward(activations[depth])
            fine = layer.prepare_fine(gradient)
            backwards.append(_channels_first(layer.weight_gradient(fine, inputs[depth])))
            layer.down(fine, epilogue)
            gradient = epilogue.maps
            if depth > 0:
                backwards.append(epilogue.bias_gradients.sum(dim=0))
        return _channels_first(gradient), *reversed(backwards)
