"""A trial of a user's method before any training: a few real steps, a resumption and an evaluation."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compogen import kernels
from compogen.data import FactorDataset
from compogen.models.build import build_model, image_shape_for
from compogen.models.images import Shape, as_pixels, load_images, mean_pixel
from compogen.models.model import Model, as_rows, modes_of, move
from compogen.models.outside import check_bottleneck
from compogen.models.rules import (
    Breach,
    check_evaluation,
    check_state,
    check_storable,
    check_tensor,
    check_tokens,
    kind_of,
    on_trial,
)
from compogen.models.state import ATTRIBUTES, load_weights
from compogen.representation import Tokens
from compogen.spec.run import Run
from compogen.train import machine
from compogen.train.journal import OWN_COLUMNS
from compogen.train.trainer import Trainer, weights_in

CPU = torch.device("cpu")
STEPS = 2
"""Before the resumption, and again after it. A second step shows what the first one left behind."""
EVALUATED_ITEMS = 11


def check_method(run: Run, data: FactorDataset, train_items: np.ndarray, code_file: Path) -> None:
    """Raise InputError at the first rule that the method in `code_file` breaks."""
    if run.model.architecture is not None:
        check_bottleneck(run, code_file, data.image_shape[-1])
        return
    with on_trial(code_file, run.model.family):
        check_model(run, data, train_items, code_file)


def check_model(
    run: Run, data: FactorDataset, train_items: np.ndarray, code_file: Path | None = None
) -> None:
    """Raise Breach at the first rule that the run's Model breaks."""
    items = train_items[: max(run.train.batch, EVALUATED_ITEMS)]
    shape = image_shape_for(run.model, data, code_file)
    images = load_images(data, items, shape)
    factors = torch.tensor(data.factors[items], dtype=torch.int64) if run.model.supervised else None
    facts: dict[str, Any] = {
        "n_train": len(train_items),
        "mean_pixel": mean_pixel(images),
        "factors": data.factor_info,
    }
    # A few steps would not repay compiling the tuned paths.
    with machine.set_up(CPU, 1), kernels.disabled():
        model, resumed, reloaded = (build_model(run, shape, code_file=code_file, **facts) for _ in range(3))
        _check_declarations(model, shape, run.model.supervised)
        check_state(model, resumed)
        pixels = as_pixels(torch.from_numpy(images[:EVALUATED_ITEMS]), channels_last=model.channels_last)
        _checked_modes(move(reloaded, CPU).eval(), pixels)  # as its untrained control is

        model.loss = partial(_checked_loss, model.loss)
        precision = "bf16" if run.train.precision == "bf16" else "float32"
        start = partial(
            Trainer,
            images=torch.from_numpy(images),
            settings=run.train,
            seed=run.seed,
            factors=factors,
            precision=precision,
        )
        weights = _check_resuming(start, model, resumed)
        reloaded.step = model.step
        load_weights(reloaded, weights)
        check_evaluation(partial(_checked_modes, model.eval()), partial(_checked_modes, reloaded), pixels)
        _check_pictures(model, pixels)


def _check_declarations(model: Model, shape: Shape, supervised: bool) -> None:
    size = vars(model).get("image_size")
    if tuple(getattr(model, "image_shape", ())) != shape or (isinstance(size, int) and size not in shape[1:]):
        raise Breach(
            "must pass its image_shape to super().__init__; for another size, set `image_size` on the class"
        )
    if model.supervised != supervised:
        raise Breach("must declare `supervised` on the class, not in __init__")
    arguments = ("images", "factors") if supervised else ("images",)
    try:
        inspect.signature(model.loss).bind(*arguments)
    except (AttributeError, TypeError):
        raise Breach(
            f"must define loss({', '.join(arguments)}); it gets factors if and only if it declares `supervised = True`"
        ) from None
    if not isinstance(model.tokens, Mapping) or not all(
        isinstance(one, Tokens) for one in model.tokens.values()
    ):
        raise Breach('must set `tokens` to a dict by mode, such as {"latent": compogen.Tokens(vocabulary)}')


def _checked_loss(loss: Callable[..., Any], *batch: Tensor) -> Any:
    given = loss(*batch)
    measures = given if isinstance(given, Mapping) else {"loss": given}
    if "loss" not in measures:
        raise Breach('must return one number from loss(), or a dict that has it under "loss"')
    for name, value in measures.items():
        if not isinstance(name, str) or name in OWN_COLUMNS:
            raise Breach(f"cannot log a number as {name!r}; use any text but {', '.join(OWN_COLUMNS)}")
        is_number = name != "loss" and isinstance(value, int | float | np.number)
        if not is_number and not (isinstance(value, Tensor) and value.numel() == 1):
            raise Breach(f"must give `{name}` as a tensor of one number, not {kind_of(value)}; take its mean")
    if not measures["loss"].isfinite():
        raise Breach(f"gives a loss of {measures['loss'].item()} in its first steps; the loss must be finite")
    if not measures["loss"].requires_grad:
        raise Breach(
            "gives a loss that has no gradient; compute it from the parameters, without detaching it"
        )
    return given


def _check_resuming(start: Callable[[Model], Trainer], model: Model, resumed: Model) -> dict[str, np.ndarray]:
    """Train `model` straight on, and `resumed` from its checkpoint. Return the last weights."""
    trainer = start(model)
    _, checkpoint = _take_steps(trainer)
    losses, straight = _take_steps(trainer)
    trainer = start(resumed)
    try:
        trainer.restore(STEPS, checkpoint)
    except RuntimeError:
        raise Breach(
            "cannot load the state that it saved; create each buffer in __init__, at its final shape"
        ) from None
    losses_again, again = _take_steps(trainer)
    # A plain attribute may be a mere note, such as a time. If it matters, the weights show it.
    names = straight.keys() - {f"model/{ATTRIBUTES}"}
    if losses != losses_again or any(
        name not in again or straight[name].tobytes() != again[name].tobytes() for name in names
    ):
        raise Breach(
            "would not resume where it stopped, since some of its state cannot be saved; keep tensors in buffers "
            "(register_buffer), and draw noise from the global generators of torch, NumPy or random"
        )
    return weights_in(straight)


def _take_steps(trainer: Trainer) -> tuple[list[float], dict[str, np.ndarray]]:
    losses = []
    for _ in range(STEPS):
        losses.append(trainer.step()["loss"].item())
        for name, parameter in trainer.model.named_parameters():
            if not parameter.isfinite().all():
                raise Breach(f"gives a NaN or infinite gradient for {name!r}; gradients must be finite")
    for name, value in trainer.model.state_dict().items():
        check_storable(name, value)
    return losses, trainer.state()


@torch.no_grad()
def _checked_modes(model: Model, pixels: Tensor) -> dict[str, Tensor]:
    given = model.represent(pixels.clone())
    modes = {"latent": given} if isinstance(given, Tensor) else given
    if (
        not isinstance(modes, Mapping)
        or not modes
        or not all(isinstance(mode, str) and mode for mode in modes)
    ):
        raise Breach(
            f"must return a tensor, or a dict of tensors by name, from represent(), not {kind_of(given)}"
        )
    for mode, codes in modes.items():
        if not isinstance(codes, Tensor) or codes.shape[:1] != (len(pixels),):
            raise Breach(
                f"must give the mode `{mode}` as a tensor with one row for each image: "
                f"{len(pixels)} rows, not {kind_of(codes)}"
            )
        check_tensor(mode, as_rows(codes), (len(pixels), None))
    for mode, tokens in model.tokens.items():
        if mode not in modes:
            raise Breach(f"sets `tokens` for {mode!r}, which is not among its modes: {', '.join(modes)}")
        check_tokens(tokens, mode, as_rows(modes[mode]))
    return dict(modes)


@torch.no_grad()
def _check_pictures(model: Model, pixels: Tensor) -> None:
    latent = modes_of(model, pixels.clone()).get("latent")
    pictures = {
        "reconstruct(images)": model.reconstruct(pixels.clone()),
        "from_latent(latent)": None if latent is None else model.from_latent(latent),
    }
    for name, images in pictures.items():
        if images is not None:
            check_tensor(name, images, tuple(pixels.shape))
