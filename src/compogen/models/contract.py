"""The rules that every bottleneck keeps, so that it trains, resumes exactly and scores truthfully."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from compogen.models.autoencoder import Autoencoder, reconstruction_loss
from compogen.models.backbone import IMAGE_SIZE
from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.representation import Tokens

LOG_COLUMNS = ("step", "seconds", "threads", "loss", "reconstruction")


class Breach(Exception):
    """What a bottleneck does wrong, worded to follow its name."""


def check_contract(build: Callable[[], Autoencoder], *, channels: int, batch: int) -> None:
    """Raise Breach at the first rule broken. `build` returns the same new model each time."""
    model, twin = build(), build()
    with torch.no_grad():
        blocks = torch.rand(batch + 3, channels, 4, 4)
        pre = model.encoder(F.interpolate(blocks, size=IMAGE_SIZE))
    _check_state(model.bottleneck, twin.bottleneck)
    with torch.enable_grad():
        for _ in range(2):  # the second step shows what the first one left behind
            _check_training_step(model.train(), pre[:batch])
    # From here on the twin is what a resumed or reloaded run would be.
    twin.load_state_dict(model.state_dict())
    with torch.no_grad():
        _check_evaluation(model.bottleneck.eval(), twin.bottleneck.eval(), pre)
        _check_resuming(model.bottleneck.train(), twin.bottleneck.train(), pre[:batch])


def _check_state(bottleneck: Bottleneck, twin: Bottleneck) -> None:
    twin_state = twin.state_dict()
    for name, value in bottleneck.state_dict().items():
        if not isinstance(value, Tensor) or torch.nn.parameter.is_lazy(value):
            raise Breach(f"has the state {name!r}, which is not a finished tensor; create it in __init__")
        if value.dtype == torch.bfloat16:
            raise Breach(f"keeps {name!r} in bfloat16; keep float32, and set train.precision instead")
        if value.isnan().any():
            raise Breach(f"starts with NaN in {name!r}; initialise it in __init__")
        if name not in twin_state or not torch.equal(value, twin_state[name]):
            raise Breach(f"starts with a different {name!r} each time for one seed; draw it with torch alone")


def _check_training_step(model: Autoencoder, pre: Tensor) -> None:
    pre = pre.clone().requires_grad_()
    encoded = _checked_forward(model.bottleneck, pre)
    logits = model.decoder(encoded.post)
    loss = reconstruction_loss(logits, torch.rand_like(logits)) + encoded.loss
    loss.backward()
    if pre.grad is None:
        raise Breach(
            "passes no gradient to the encoder; round or choose with a straight-through estimator, "
            "such as z + (z.round() - z).detach()"
        )
    if not pre.grad.any():
        raise Breach(
            "passes only zero gradients to the encoder; round() and sign() need a straight-through "
            "estimator, such as z + (z.round() - z).detach(), and no layer may start at zero"
        )
    for name, tensor in [("pre", pre), *model.bottleneck.named_parameters()]:
        if tensor.grad is not None and not tensor.grad.isfinite().all():
            raise Breach(f"gives a NaN or infinite gradient for {name!r}")


def _check_evaluation(bottleneck: Bottleneck, reloaded: Bottleneck, pre: Tensor) -> None:
    first = _checked_forward(bottleneck, pre)
    if not _agree(first, _checked_forward(bottleneck, pre)):
        raise Breach("gives two results for one input in evaluation; sample or update only if self.training")
    if not _agree(first, _checked_forward(reloaded, pre)):
        raise Breach("gives other results once saved and loaded; keep its state in parameters or buffers")
    alone = [_checked_forward(bottleneck, row) for row in pre[:8].split(1)]
    if any(one.latent.shape[1] != first.latent.shape[1] for one in alone):
        raise Breach("gives a latent whose width depends on the batch; pad it to a fixed width")
    # Rounding differs with the size of a batch, and may tip an item over a quantiser's edge.
    same = [
        _close(one.latent[0], first.latent[i]) and _close(one.post[0], first.post[i])
        for i, one in enumerate(alone)
    ]
    if same.count(False) > 1:
        raise Breach(
            "lets an item's code depend on the rest of its batch in evaluation; use running statistics"
        )
    if bottleneck.tokens is None and callable(decode := getattr(bottleneck, "decode", None)):
        _check_tensor("decode(latent)", decode(first.latent), tuple(pre.shape))


def _check_resuming(bottleneck: Bottleneck, reloaded: Bottleneck, pre: Tensor) -> None:
    random_state = torch.get_rng_state()
    first = _checked_forward(bottleneck, pre)
    torch.set_rng_state(random_state)
    second = _checked_forward(reloaded, pre)
    if not _agree(first, second) or float(first.loss) != float(second.loss):
        raise Breach(
            "would not resume where it stopped; keep counters and other state in buffers "
            "(register_buffer), and draw noise from torch's global generator"
        )


def _checked_forward(bottleneck: Bottleneck, pre: Tensor) -> Encoded:
    given = pre.clone()
    encoded = bottleneck(given)
    if not isinstance(encoded, Encoded):
        raise Breach(f"must return compogen.Encoded(latent, post) from forward, not {_kind(encoded)}")
    if not torch.equal(given, pre):
        raise Breach("changes `pre` in place, which would change the scores of that mode")
    _check_tensor("post", encoded.post, tuple(pre.shape))
    if encoded.post.dtype != pre.dtype:
        raise Breach(f"must give `post` as {pre.dtype}, not {encoded.post.dtype}")
    _check_tensor("latent", encoded.latent, (len(pre), None))
    _check_tokens(bottleneck.tokens, encoded.latent)
    loss = encoded.loss
    _check_tensor("loss", torch.tensor(loss) if isinstance(loss, int | float) else loss, ())
    if not isinstance(encoded.diagnostics, dict):
        raise Breach(f"must give `diagnostics` as a dict, not {_kind(encoded.diagnostics)}")
    for name, value in encoded.diagnostics.items():
        if not isinstance(name, str) or name in LOG_COLUMNS:
            raise Breach(f"cannot name a diagnostic {name!r}; use any text but {', '.join(LOG_COLUMNS)}")
        _check_tensor(f"diagnostics[{name!r}]", value, ())
    return encoded


def _check_tensor(name: str, value: Any, shape: tuple[int | None, ...]) -> None:
    """None in `shape` stands for any positive size."""
    if not (
        isinstance(value, Tensor)
        and value.ndim == len(shape)
        and all(size > 0 and wanted in (size, None) for size, wanted in zip(value.shape, shape, strict=True))
    ):
        sizes = ", ".join(str(size or "width") for size in shape)
        wanted = f"a tensor of shape ({sizes})" if shape else "a tensor of one number, with shape ()"
        raise Breach(f"must give `{name}` as {wanted}, not {_kind(value)}")
    if not value.isfinite().all():
        raise Breach(f"gives NaN or infinite values in `{name}`")


def _check_tokens(tokens: Any, latent: Tensor) -> None:
    if tokens is None:
        return
    if not isinstance(tokens, Tokens):
        raise Breach(
            f"must set `tokens` to compogen.Tokens(vocabulary, end=...) or None, not {_kind(tokens)}"
        )
    if latent.is_floating_point():
        raise Breach(f"sets `tokens`, so `latent` must hold integer ids, not {latent.dtype}")
    lowest, highest = int(latent.min()), int(latent.max())
    if lowest < 0 or highest >= tokens.vocabulary:
        raise Breach(f"gives token ids from {lowest} to {highest}, outside 0 to {tokens.vocabulary - 1}")
    if tokens.end is not None:
        ended = (latent == tokens.end).cumsum(dim=1) > 0
        if (latent[ended] != tokens.end).any():
            raise Breach(
                f"has other tokens after its end token, {tokens.end}; pad with that token, "
                "or set Tokens(vocabulary, end=None) if every position counts"
            )


def _agree(first: Encoded, second: Encoded) -> bool:
    return torch.equal(first.latent, second.latent) and torch.equal(first.post, second.post)


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first.double(), second.double(), rtol=1e-3, atol=1e-4)


def _kind(value: Any) -> str:
    return f"one of shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
