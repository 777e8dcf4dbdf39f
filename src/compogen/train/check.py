"""Try a user's method before any training: take a few real steps, resume from them, and evaluate."""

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
from compogen.errors import InputError
from compogen.formats.python_file import blaming
from compogen.models.autoencoder import Autoencoder
from compogen.models.bottleneck import Encoded
from compogen.models.images import Shape, as_pixels
from compogen.models.model import Model, as_rows, modes_of, move, tensors_of
from compogen.models.randomness import CPU, seed_globals
from compogen.models.state import ATTRIBUTES, load_weights
from compogen.representation import Slots, Tokens
from compogen.spec.run import Run
from compogen.train import machine, rules
from compogen.train.journal import OWN_COLUMNS
from compogen.train.rules import BrokenRule, check_tensor, kind_of
from compogen.train.trainer import Trainer, TrainSet, weights_in

STEPS = 2
"""The steps before resuming, and again after it. A second step shows what the first one left behind."""
EVALUATED_ITEMS = 11


def check_method(run: Run, data: FactorDataset, train_items: np.ndarray, code_file: Path) -> None:
    """Raise InputError at the first rule that the method in `code_file` breaks."""
    # A few steps would not repay compiling the kernels.
    with blaming(code_file, run.model.family), machine.set_up(CPU, 1), kernels.disabled():
        try:
            _try_out(_with_thin_backbone(run), data, train_items, code_file)
        except BrokenRule as rule:
            raise InputError(f"{code_file}: {run.model.family} {rule}") from None


def _with_thin_backbone(run: Run) -> Run:
    """A bottleneck sees only the last convolution's width, so the trial saves time on the others."""
    if (architecture := run.model.architecture) is None:
        return run
    thin = architecture.model_copy(update={"conv": (8, 8, 8, architecture.conv[-1])})
    return run.replace(model=run.model.model_copy(update={"architecture": thin}))


def _try_out(run: Run, data: FactorDataset, train_items: np.ndarray, code_file: Path) -> None:
    sample = TrainSet(run, data, train_items, code_file, limit=max(run.train.batch, EVALUATED_ITEMS))
    model, again, resumed, reloaded = (sample.new_model() for _ in range(4))
    _check_declarations(model, sample.shape, run.model.supervised)
    rules.check_first_weights(model, again)
    if isinstance(model, Autoencoder):
        for one in (model, reloaded):
            one.bottleneck.forward = partial(_checked_forward, one.bottleneck.forward)  # type: ignore
    pixels = as_pixels(sample.images[:EVALUATED_ITEMS], channels_last=model.channels_last)
    _checked_modes(move(reloaded, CPU).eval(), pixels)  # the untrained control is evaluated too

    model.loss = partial(_checked_loss, model.loss)
    first_losses, checkpoint = _take_steps(trainer := sample.trainer(CPU, model))
    losses, state = _take_steps(trainer)
    if _take_steps(sample.trainer(CPU, again))[0] != first_losses:
        raise BrokenRule(
            "trains differently each time for one seed; seed its generators with torch.initial_seed()"
        )
    _check_resuming(sample.trainer(CPU, resumed), checkpoint, losses, state)

    reloaded.step = model.step
    load_weights(reloaded, weights_in(state))
    rules.check_evaluation(partial(_checked_modes, model.eval()), partial(_checked_modes, reloaded), pixels)
    _check_pictures(model, pixels)


def _check_declarations(model: Model, shape: Shape, supervised: bool) -> None:
    size = vars(model).get("image_size")
    if tuple(getattr(model, "image_shape", ())) != shape or (isinstance(size, int) and size not in shape[1:]):
        raise BrokenRule(
            "must pass its image_shape to super().__init__; for another size, set `image_size` on the class"
        )
    if model.supervised != supervised:
        raise BrokenRule("must declare `supervised` on the class, not in __init__")
    arguments = ("images", "factors") if supervised else ("images",)
    try:
        inspect.signature(model.loss).bind(*arguments)
    except (AttributeError, TypeError):
        raise BrokenRule(
            f"must define loss({', '.join(arguments)}); it gets factors if and only if it declares `supervised = True`"
        ) from None
    if not isinstance(model.tokens, Mapping) or not all(
        isinstance(one, Tokens) for one in model.tokens.values()
    ):
        form = "{}" if isinstance(model, Autoencoder) else 'a dict by mode, such as {{"latent": {}}}'
        raise BrokenRule(f"must set `tokens` to {form.format('compogen.Tokens(vocabulary)')}")


def _checked_forward(forward: Callable[[Tensor], Any], pre: Tensor) -> Encoded:
    """Call a bottleneck, and check what it returns."""
    encoded = forward(given := pre.clone())
    if not isinstance(encoded, Encoded):
        raise BrokenRule(f"must return compogen.Encoded(latent, post) from forward, not {kind_of(encoded)}")
    if not torch.equal(given, pre):
        raise BrokenRule("changes `pre` in place, which would change the scores of that mode")
    check_tensor("latent", encoded.latent, (len(pre), None))
    check_tensor("post", encoded.post, tuple(pre.shape))
    if encoded.post.dtype != pre.dtype and not torch.is_autocast_enabled("cpu"):
        raise BrokenRule(f"must give `post` as {pre.dtype}, not {encoded.post.dtype}")
    if not isinstance(encoded.diagnostics, dict):
        raise BrokenRule(f"must give `diagnostics` as a dict, not {kind_of(encoded.diagnostics)}")
    for name in encoded.diagnostics.keys() & {"loss", "reconstruction"}:
        raise BrokenRule(f"cannot name a diagnostic {name!r}, which the log has already")
    return encoded


def _checked_loss(loss: Callable[..., Any], *batch: Tensor) -> Any:
    given = loss(*batch)
    measures = given if isinstance(given, Mapping) else {"loss": given}
    if "loss" not in measures:
        raise BrokenRule('must return one number from loss(), or a dict that has it under "loss"')
    for name, value in measures.items():
        if not isinstance(name, str) or name in OWN_COLUMNS:
            raise BrokenRule(f"cannot log a number as {name!r}; use any text but {', '.join(OWN_COLUMNS)}")
        is_number = name != "loss" and isinstance(value, int | float | np.number)
        if not is_number and not (isinstance(value, Tensor) and value.numel() == 1):
            raise BrokenRule(
                f"must give `{name}` as a tensor of one number, not {kind_of(value)}; take its mean"
            )
    if not measures["loss"].isfinite():
        raise BrokenRule(
            f"gives a loss of {measures['loss'].item()} in its first steps; the loss must be finite"
        )
    if not measures["loss"].requires_grad:
        raise BrokenRule(
            "gives a loss that has no gradient; compute it from the parameters, without detaching it"
        )
    return given


def _take_steps(trainer: Trainer) -> tuple[list[float], dict[str, np.ndarray]]:
    """Return the steps' losses, and the state after them."""
    losses, model = [], trainer.model
    for _ in range(STEPS):
        losses.append(trainer.step()["loss"].item())
        for name, parameter in model.named_parameters():
            if not parameter.isfinite().all():
                raise BrokenRule(f"gives a NaN or infinite gradient for {name!r}; gradients must be finite")
        if isinstance(model, Autoencoder) and not any(
            weight.grad is not None and weight.grad.any() for weight in model.encoder.parameters()
        ):
            raise BrokenRule(
                "passes no gradient to the encoder; round or choose with a straight-through estimator, "
                "such as z + (z.round() - z).detach(), and start no layer at zero"
            )
    for name, value in model.state_dict().items():
        rules.check_storable(name, value)
    return losses, trainer.state()


def _check_resuming(
    trainer: Trainer, checkpoint: dict[str, np.ndarray], losses: list[float], state: dict[str, np.ndarray]
) -> None:
    """From the checkpoint, a new model must come to these losses and this state."""
    try:
        unsaved = trainer.restore(STEPS, checkpoint)
    except RuntimeError:
        raise BrokenRule(
            "cannot load the state that it saved; create each buffer in __init__, at its final shape"
        ) from None
    new_losses, new_state = _take_steps(trainer)
    # A plain attribute may be a mere note, such as a time. If it matters, the weights will differ.
    names = state.keys() - {f"model/{ATTRIBUTES}", "python/state"}
    if new_losses != losses or any(
        name not in new_state or state[name].tobytes() != new_state[name].tobytes() for name in names
    ):
        raise BrokenRule(
            f"would not resume where it stopped, since {' and '.join(unsaved) or 'some of its state'} cannot be "
            "saved; keep tensors in buffers (register_buffer), and create random generators in __init__"
        )


@torch.no_grad()
def _checked_modes(model: Model, pixels: Tensor) -> dict[str, Tensor]:
    seed_globals(0)
    given = model.represent(pixels.clone())
    modes = tensors_of(given) if isinstance(given, Tensor | Slots | Mapping) else {}
    if not (modes and all(isinstance(mode, str) and mode for mode in modes)):
        raise BrokenRule(
            f"must return a tensor, or a dict of tensors by name, from represent(), not {kind_of(given)}"
        )
    for mode, codes in modes.items():
        if not isinstance(codes, Tensor) or codes.shape[:1] != (len(pixels),):
            raise BrokenRule(
                f"must give the mode `{mode}` as a tensor with one row for each image: "
                f"{len(pixels)} rows, not {kind_of(codes)}"
            )
        check_tensor(mode, as_rows(codes), (len(pixels), None))
    for mode, tokens in model.tokens.items():
        if mode not in modes:
            raise BrokenRule(f"sets `tokens` for {mode!r}, which is not among its modes: {', '.join(modes)}")
        rules.check_tokens(tokens, mode, as_rows(modes[mode]))
    return dict(modes)


@torch.no_grad()
def _check_pictures(model: Model, pixels: Tensor) -> None:
    """Check the optional methods that the report draws with."""
    modes = modes_of(model, pixels.clone())
    if isinstance(model, Autoencoder):
        if not model.tokens and (decode := getattr(model.bottleneck, "decode", None)):
            check_tensor("decode(latent)", decode(modes["latent"]), tuple(modes["post"].shape))
        return
    if (images := model.reconstruct(pixels.clone())) is not None:
        check_tensor("reconstruct(images)", images, tuple(pixels.shape))
    if "latent" in modes and (images := model.from_latent(modes["latent"])) is not None:
        check_tensor("from_latent(latent)", images, tuple(pixels.shape))
