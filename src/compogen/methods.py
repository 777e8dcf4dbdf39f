"""The built-in methods. Each is one file in `models`, and one entry here, which can be read without torch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A key of a method's entry in a study, of its default's type. Ids leave out defaults, so none may change."""

    default: bool | int | float | str
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    choices: tuple[str, ...] = ()
    training_only: bool = False
    """Whether an untrained model is the same at every value."""


class Method(NamedTuple):
    label: str
    source: str
    """Its module in `models`, and its class there: a Model or a Bottleneck."""
    summary: str
    options: Mapping[str, Option]
    widths: tuple[str, ...] = ()
    """The parts of `architecture` that it uses."""
    supervised: bool = False
    check: Callable[[Mapping[str, Any]], None] = lambda options: None
    """Raises ValueError if the options do not go together."""


def _check_annealing(options: Mapping[str, Any]) -> None:
    if (options["anneal_from"] > 1) != (options["anneal_steps"] > 0):
        raise ValueError("annealing needs both anneal_from, above 1, and anneal_steps")


def _language(label: str, kind: str, summary: str) -> Method:
    options = {
        "length": Option(10, ge=1),
        "vocabulary": Option(512, ge=2),
        "temperature": Option(1.0, gt=0, training_only=True),
        "layer_norm": Option(False),
        "anneal_from": Option(1.0, ge=1, training_only=True),
        "anneal_steps": Option(0, ge=0, training_only=True),
    }
    return Method(label, f"language.{kind}", summary, options, ("conv", "lstm"), check=_check_annealing)


_GAUSSIAN = {"beta": Option(1.0, ge=0, training_only=True), "latents": Option(10, ge=1)}

METHODS: dict[str, Method] = {
    "vae": Method(
        "β-VAE",
        "vae.BetaVAE",
        "A variational autoencoder, with a few continuous codes. A larger β presses them harder towards "
        "independence; the 0-VAE has β = 0.",
        _GAUSSIAN,
        widths=("conv", "mlp"),
    ),
    "tcvae": Method(
        "β-TCVAE",
        "tcvae.BetaTCVAE",
        "The β-VAE's network, with β on the dependence between its codes alone (their total correlation).",
        _GAUSSIAN,
        widths=("conv", "mlp"),
    ),
    "el": _language(
        "EL",
        "EmergentLanguage",
        "Emergent language: a speaker writes a message of discrete tokens, and a listener rebuilds the image "
        "from it. 10×512 is at most 10 tokens from a vocabulary of 512.",
    ),
    "el-fix": _language("EL-fix", "FixedLengthLanguage", "EL with messages of fixed length."),
    "el-fix-det": _language(
        "EL-fix-det", "GreedyFixedLengthLanguage", "EL-fix that picks its tokens without noise in training."
    ),
}
