"""The built-in methods. Each is one file in `models`, and one entry here, which can be read without torch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A setting of a method, which has its default's type. Run ids leave out defaults, so none may change."""

    default: bool | int | float | str
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    choices: tuple[str, ...] = ()
    training_only: bool = False
    """Whether an untrained model is the same at every value."""
    per_channel: bool = False
    """Whether a study that does not set it gets the default times the number of channels of its images."""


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

    def defaults_for(self, channels: int) -> dict[str, Any]:
        """The defaults that depend on the data. A run stores their values, so its id follows them."""
        return {key: option.default * channels for key, option in self.options.items() if option.per_channel}


def _check_annealing(options: Mapping[str, Any]) -> None:
    if (options["anneal_from"] > 1) != (options["anneal_steps"] > 0):
        raise ValueError("annealing needs both anneal_from, above 1, and anneal_steps")


def _check_patch(options: Mapping[str, Any]) -> None:
    if 64 % options["patch"]:
        raise ValueError("patch must divide the image's side, 64")


def _language(label: str, kind: str, summary: str) -> Method:
    options = {
        "length": Option(10, ge=1),
        "vocabulary": Option(512, ge=2),
        "temperature": Option(1.0, gt=0, training_only=True),
        "layer_norm": Option(False),
        "anneal_from": Option(1.0, ge=1, training_only=True),
        "anneal_steps": Option(0, ge=0, training_only=True),
    }
    return Method(
        label, f"language.{kind}", summary, options, ("conv", "lstm", "decoder"), check=_check_annealing
    )


_GAUSSIAN = {"beta": Option(1.0, ge=0, training_only=True), "latents": Option(10, ge=1)}

METHODS: dict[str, Method] = {
    "vae": Method(
        "β-VAE",
        "vae.BetaVAE",
        "A variational autoencoder, with a few continuous codes. A larger β presses them harder towards "
        "independence; the 0-VAE has β = 0.",
        _GAUSSIAN,
        widths=("conv", "mlp", "decoder"),
    ),
    "tcvae": Method(
        "β-TCVAE",
        "tcvae.BetaTCVAE",
        "The β-VAE's network, with β on the dependence between its codes alone (their total correlation).",
        _GAUSSIAN,
        widths=("conv", "mlp", "decoder"),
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
    "factor-vae": Method(
        "FactorVAE",
        "factor_vae.FactorVAE",
        "A VAE with a further penalty, of weight γ, on the dependence between its codes, which a discriminator "
        "estimates.",
        {
            "gamma": Option(10.0, ge=0, training_only=True),
            "latents": Option(10, ge=1),
            "discriminator_width": Option(1000, ge=1),
        },
        widths=("conv", "mlp", "decoder"),
    ),
    "qlae": Method(
        "QLAE",
        "qlae.QuantisedLatents",
        "The quantised-latent autoencoder: each code snaps to the nearest of its own few learned values.",
        {
            "latents": Option(10, ge=1),
            "values": Option(10, ge=2),
            "commitment": Option(40.96, ge=0, training_only=True, per_channel=True),
        },
        widths=("conv", "mlp", "decoder"),
    ),
    "sem": Method(
        "SEM",
        "sem.SimplicialEmbeddings",
        "Simplicial embeddings: an autoencoder whose code is a set of softmaxes, like a message of soft tokens.",
        {"simplices": Option(16, ge=1), "corners": Option(13, ge=2), "temperature": Option(1.0, gt=0)},
        widths=("conv", "mlp", "decoder"),
    ),
    "broadcast": Method(
        "broadcast VAE",
        "broadcast.BroadcastVAE",
        "A β-VAE with a spatial broadcast decoder, which paints every place from the code and its coordinates.",
        {
            **_GAUSSIAN,
            "patch": Option(1, ge=1),
            "kernel": Option(5, ge=1),
            "width": Option(64, ge=1),
            "depth": Option(2, ge=1),
        },
        widths=("conv", "mlp"),
        check=_check_patch,
    ),
    "contrastive": Method(
        "contrastive",
        "contrastive.Contrastive",
        "An encoder that learns to match two noisy, slightly shifted views of an image, as in SimCLR.",
        {
            "latents": Option(64, ge=1),
            "temperature": Option(0.2, gt=0, training_only=True),
            "shift": Option(4, ge=0, training_only=True),
            "noise": Option(0.1, ge=0, training_only=True),
        },
        widths=("conv", "mlp"),
    ),
    "supervised": Method(
        "supervised CNN",
        "supervised.Supervised",
        "A small network that is trained to predict the factors of every train item.",
        {},
        widths=("conv", "mlp"),
        supervised=True,
    ),
    "slot-attention": Method(
        "Slot Attention",
        "slot_attention.SlotAttention",
        "An autoencoder whose slots learn to compete for the parts of an image. With `frames`, each slot sees its "
        "part relative to its own centre and spread.",
        {
            "slots": Option(3, ge=2),
            "width": Option(64, ge=4),
            "iterations": Option(3, ge=1),
            "frames": Option(False),
            "pixels": Option(512, ge=1, training_only=True),
            "sigma": Option(0.2, gt=0, training_only=True),
        },
    ),
    "framed": Method(
        "framed",
        "framed.Framed",
        "An autoencoder of an object's silhouette in the object's own frame. It assumes objects of one colour on "
        "a plain background, and that prior gives it position, size and colour before any training.",
        {
            "slots": Option(1, ge=1),
            "side": Option(24, ge=2),
            "width": Option(256, ge=1),
            "latents": Option(10, ge=1),
            "beta": Option(0.3, ge=0, training_only=True),
        },
    ),
}
