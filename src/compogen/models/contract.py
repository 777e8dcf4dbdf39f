"""A bottleneck's contract: the rules that every method keeps, and those for a part between two others."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from compogen.models.autoencoder import Autoencoder, reconstruction_loss
from compogen.models.backbone import IMAGE_SIZE
from compogen.models.bottleneck import Bottleneck, Encoded
from compogen.models.rules import (
    Breach,
    Modes,
    agree,
    check_evaluation,
    check_state,
    check_tensor,
    check_tokens,
    kind_of,
)
from compogen.representation import Tokens

LOG_COLUMNS = ("step", "seconds", "threads", "loss", "reconstruction")


def check_contract(build: Callable[[], Autoencoder], *, channels: int, batch: int) -> None:
    """Raise Breach at the first rule broken. `build` returns the same new model each time."""
    model, twin = build(), build()
    with torch.no_grad():
        blocks = torch.rand(batch + 3, channels, 4, 4)
        pre = model.encoder(F.interpolate(blocks, size=IMAGE_SIZE))
    check_state(model.bottleneck, twin.bottleneck)
    with torch.enable_grad():
        for _ in range(2):  # the second step shows what the first one left behind
            _check_training_step(model.train(), pre[:batch])
    # From here on the twin is what a resumed or reloaded run would be.
    twin.load_state_dict(model.state_dict())
    with torch.no_grad():
        represent, reloaded = (partial(_checked_modes, one.bottleneck.eval()) for one in (model, twin))
        check_evaluation(represent, reloaded, pre)
        if not model.tokens and callable(decode := getattr(model.bottleneck, "decode", None)):
            check_tensor("decode(latent)", decode(represent(pre)["latent"]), tuple(pre.shape))
        _check_resuming(model.bottleneck.train(), twin.bottleneck.train(), pre[:batch])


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


def _check_resuming(bottleneck: Bottleneck, reloaded: Bottleneck, pre: Tensor) -> None:
    random_state = torch.get_rng_state()
    first = _checked_forward(bottleneck, pre)
    torch.set_rng_state(random_state)
    second = _checked_forward(reloaded, pre)
    if not agree(_modes(first), _modes(second)) or float(first.loss) != float(second.loss):
        raise Breach(
            "would not resume where it stopped; keep counters and other state in buffers "
            "(register_buffer), and draw noise from torch's global generator"
        )


def _checked_forward(bottleneck: Bottleneck, pre: Tensor) -> Encoded:
    given = pre.clone()
    encoded = bottleneck(given)
    if not isinstance(encoded, Encoded):
        raise Breach(f"must return compogen.Encoded(latent, post) from forward, not {kind_of(encoded)}")
    if not torch.equal(given, pre):
        raise Breach("changes `pre` in place, which would change the scores of that mode")
    check_tensor("post", encoded.post, tuple(pre.shape))
    if encoded.post.dtype != pre.dtype:
        raise Breach(f"must give `post` as {pre.dtype}, not {encoded.post.dtype}")
    check_tensor("latent", encoded.latent, (len(pre), None))
    if (tokens := bottleneck.tokens) is not None:
        if not isinstance(tokens, Tokens):
            raise Breach(
                f"must set `tokens` to compogen.Tokens(vocabulary, end=...) or None, not {kind_of(tokens)}"
            )
        check_tokens(tokens, "latent", encoded.latent)
    loss = encoded.loss
    check_tensor("loss", torch.tensor(loss) if isinstance(loss, int | float) else loss, ())
    if not isinstance(encoded.diagnostics, dict):
        raise Breach(f"must give `diagnostics` as a dict, not {kind_of(encoded.diagnostics)}")
    for name, value in encoded.diagnostics.items():
        if not isinstance(name, str) or name in LOG_COLUMNS:
            raise Breach(f"cannot name a diagnostic {name!r}; use any text but {', '.join(LOG_COLUMNS)}")
        check_tensor(f"diagnostics[{name!r}]", value, ())
    return encoded


def _modes(encoded: Encoded) -> Modes:
    return {"latent": encoded.latent, "post": encoded.post}


def _checked_modes(bottleneck: Bottleneck, pre: Tensor) -> Modes:
    return _modes(_checked_forward(bottleneck, pre))
