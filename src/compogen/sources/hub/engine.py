"""Run a pretrained model's forward pass as fast as this machine allows.

On a CPU, OpenVINO runs it if the `fast` extra is installed. OpenVINO gets the model by tracing one batch, and a trace
can be wrong for a batch of another kind. So some items of each new kind go through PyTorch too, and must agree.
"""

import importlib.util
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compogen import kernels
from compogen.encoder_options import EncoderOptions
from compogen.errors import CompogenWarning, describe_error
from compogen.kernels.onednn import linear_layers_by_onednn
from compogen.models.devices import choose_device
from compogen.sources.borrow import weights_digest
from compogen.sources.hub.checkpoint import quiet

Tensors = dict[str, Tensor]
Forward = Callable[..., Tensors]

PLAIN_BATCHES = 8
"""Conversion takes about as long as this many batches, so a shorter job in float32 is done without it."""
_TOLERANCE = {"float32": 1e-3, "bf16": 0.3}
"""The relative distance from PyTorch's float32 output beyond which rounding is not the cause."""

_converted: weakref.WeakValueDictionary[tuple[Any, ...], "_Converted"] = weakref.WeakValueDictionary()
"""A suite opens a model once for each task, and they share one conversion."""


class Engine:
    """Calls `forward`, which takes tensors by name and runs `model` on them. The model is moved to the device."""

    def __init__(self, name: str, forward: Forward, model: nn.Module, options: EncoderOptions) -> None:
        self.device = choose_device(options.device or "auto")
        self._name, self._forward, self._model = name, forward, model.to(self.device)
        self._precision = options.precision
        # A submodule's output is taken by a hook, which only PyTorch calls.
        is_hooked = any(name in (options.layers or ()) for name, _ in model.named_modules())
        self._may_convert = self.device.type == "cpu" and not is_hooked and _runs(options.precision)
        # The two round otherwise in bf16, so there one of them encodes every item.
        self._plain_batches_left = PLAIN_BATCHES if options.precision == "float32" else 0
        self._fast: _Converted | None = None
        self._checked: list[list[int]] = []

    def __call__(self, **inputs: Tensor) -> Tensors:
        self._plain_batches_left -= 1
        if self._may_convert and self._plain_batches_left < 0 and kernels.enabled():
            try:
                return self._by_openvino(inputs)
            except Exception as error:  # Tracing and conversion raise many kinds.
                self._may_convert, self._fast = False, None
                outputs = self._by_torch(inputs, self._precision)
                cause = describe_error(error).strip()[:200]
                message = f"OpenVINO cannot run {self._name}, so PyTorch does, which is slower ({cause})"
                warnings.warn(message, CompogenWarning, stacklevel=2)
                return outputs
        return self._by_torch(inputs, self._precision)

    def _by_torch(self, inputs: Tensors, precision: str) -> Tensors:
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=precision == "bf16")
        with linear_layers_by_onednn() if precision == "float32" else autocast:
            outputs = self._forward(**{key: part.to(self.device) for key, part in inputs.items()})
        return {key: part.float() for key, part in outputs.items()}

    def _by_openvino(self, inputs: Tensors) -> Tensors:
        kind = _kind_of(inputs)
        if (
            self._fast
            and (np.min(self._checked, 0) <= kind).all()
            and (np.max(self._checked, 0) >= kind).all()
        ):
            return self._fast(inputs)
        rows = _telling_rows(inputs)
        expected = self._by_torch({key: part[rows] for key, part in inputs.items()}, "float32")
        self._fast = self._fast or self._convert(inputs, expected)
        outputs = self._fast(inputs)
        for key, part in expected.items():
            if outputs[key].shape != (kind[0], *part.shape[1:]) or not (
                (outputs[key][rows] - part).norm() <= _TOLERANCE[self._precision] * part.norm()
            ):
                raise ValueError(f"its {key!r} differs from PyTorch's")
        self._checked.append(kind)
        return outputs

    def _convert(self, inputs: Tensors, outputs: Tensors) -> "_Converted":
        shapes = tuple((key, part.shape[1:] if part.ndim == 4 else ()) for key, part in inputs.items())
        key = (weights_digest(self._model), shapes, tuple(outputs), self._precision, torch.get_num_threads())
        if (found := _converted.get(key)) is None:
            traceable = _Traceable(self._model, self._forward, list(inputs))
            found = _converted[key] = _Converted(traceable, inputs, list(outputs), self._precision)
        return found


def _kind_of(inputs: Tensors) -> list[int]:
    """What a model's code may branch on: the sizes of its inputs, and whether a mask hides anything."""
    sizes = [size for part in inputs.values() for size in part.shape]
    return sizes + [int(part.all()) for part in inputs.values() if not part.is_floating_point()]


def _telling_rows(inputs: Tensors) -> list[int]:
    """A batch's first and last items, and the one of which a mask hides the most."""
    masks = [part.reshape(len(part), -1) for part in inputs.values() if not part.is_floating_point()]
    last = len(next(iter(inputs.values()))) - 1
    return sorted({0, last, *(int(mask.count_nonzero(dim=1).argmin()) for mask in masks)})


class _Traceable(nn.Module):
    def __init__(self, model: nn.Module, forward: Forward, names: list[str]) -> None:
        super().__init__()
        self.model, self._forward, self._names = model, forward, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        # A trace cannot return one tensor under two names.
        return tuple(
            part.clone() for part in self._forward(**dict(zip(self._names, inputs, strict=True))).values()
        )


class _Converted:
    def __init__(self, traceable: _Traceable, inputs: Tensors, outputs: list[str], precision: str) -> None:
        openvino, self._outputs = _import_openvino(), outputs
        example = tuple(inputs.values())
        # Images keep their size, and sentences and sounds do not.
        shapes = [[-1, *part.shape[1:]] if part.ndim == 4 else [-1] * part.ndim for part in example]
        # Tracing reads every property of a model, and transformers logs a warning about one that is never used.
        with warnings.catch_warnings(action="ignore"), quiet():
            # Left to itself, PyTorch would trace twice and compare, which the engine's own check makes needless.
            trace = importlib.import_module("openvino.frontend.pytorch.ts_decoder").TorchScriptPythonDecoder(
                traceable.eval(), example_input=example, trace_kwargs={"check_trace": False}
            )
            graph = openvino.convert_model(trace, example_input=example, input=shapes)
        settings = {
            "INFERENCE_PRECISION_HINT": {"float32": "f32", "bf16": "bf16"}[precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = openvino.Core().compile_model(graph, "CPU", settings)

    def __call__(self, inputs: Tensors) -> Tensors:
        arrays = self._compiled([part.numpy() for part in inputs.values()]).to_tuple()
        return dict(zip(self._outputs, map(torch.from_numpy, arrays), strict=True))


def _runs(precision: str) -> bool:
    """Whether OpenVINO is installed, and can use this precision on this CPU."""
    if importlib.util.find_spec("openvino") is None:
        return False
    return precision == "float32" or "BF16" in _import_openvino().Core().get_property(
        "CPU", "OPTIMIZATION_CAPABILITIES"
    )


def _import_openvino() -> Any:
    """OpenVINO reports its use over the network as it is imported, unless its telemetry package is out of reach."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return importlib.import_module("openvino")
