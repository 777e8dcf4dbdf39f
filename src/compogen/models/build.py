"""From a run's spec to its model, with its first weights."""

from pathlib import Path

import torch

from compogen.errors import InputError, suggest
from compogen.models.autoencoder import Autoencoder
from compogen.models.backbone import Decoder, Encoder
from compogen.models.bottleneck import Bottleneck
from compogen.models.initialisation import open_channel, pool_cells, scale_for_relu, start_at_mean_pixel
from compogen.models.language import EmergentLanguage, FixedLengthLanguage, GreedyFixedLengthLanguage
from compogen.models.loading import construct_outside
from compogen.models.tcvae import BetaTCVAE
from compogen.models.vae import BetaVAE
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run

BUILT_IN: dict[str, type[Bottleneck]] = {
    "vae": BetaVAE,
    "tcvae": BetaTCVAE,
    "el": EmergentLanguage,
    "el-fix": FixedLengthLanguage,
    "el-fix-det": GreedyFixedLengthLanguage,
}


def build_model(
    run: Run, *, channels: int, n_train: int, mean_pixel: float, code_file: Path | None = None
) -> Autoencoder:
    """The run's model on the CPU, with the first weights that its seed gives.

    `mean_pixel` is the train images' mean, from 0 to 1. The global random state is left as it was.
    """
    architecture = run.model.architecture
    if architecture is None:
        raise InputError(f"{run.model.name!r} has no architecture, so it is not a model that can be built")
    he = run.train.initialisation != "default"
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(run.seed)
        # The backbone draws first, so that one seed gives every bottleneck the same one.
        encoder, decoder = Encoder(channels, architecture.conv), Decoder(channels, architecture.conv)
        if he:
            scale_for_relu(encoder)
            scale_for_relu(decoder)
            start_at_mean_pixel(decoder, mean_pixel)
        if run.model.digest is not None:  # its author's own initialisation stands
            bottleneck = construct_outside(run.model, architecture.features, code_file)
        else:
            bottleneck = _construct_built_in(run.model, architecture.features)
            if he:
                _initialise_built_in(bottleneck, pooled=run.train.initialisation == "pooled")
    bottleneck.n_train = n_train
    return Autoencoder(encoder, bottleneck, decoder)


def _construct_built_in(model: ModelSpec, features: int) -> Bottleneck:
    if model.family not in BUILT_IN:
        raise InputError(f"unknown model {model.family!r}; {suggest(model.family, BUILT_IN)}")
    widths = {part: width for part, width in model.widths().items() if part != "conv"}
    return BUILT_IN[model.family](features, **widths, **model.options)


def _initialise_built_in(bottleneck: Bottleneck, *, pooled: bool) -> None:
    scale_for_relu(bottleneck)
    if isinstance(bottleneck, EmergentLanguage):
        open_channel(bottleneck)
    if pooled:
        pool_cells(bottleneck)
