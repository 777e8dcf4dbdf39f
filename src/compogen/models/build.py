"""Build a run's model from its spec, with its initial weights."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from compogen.data import FactorDataset
from compogen.data.dataset import Factor
from compogen.models import randomness
from compogen.models.autoencoder import Autoencoder
from compogen.models.backbone import Decoder, Encoder
from compogen.models.broadcast_decoder import BroadcastDecoder
from compogen.models.images import Shape
from compogen.models.initialisation import (
    initialise_language,
    pool_cells,
    scale_for_relu,
    start_at_mean_pixel,
)
from compogen.models.language import EmergentLanguage
from compogen.models.loading import construct, find_class
from compogen.models.model import Model
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run


def image_shape_for(spec: ModelSpec, data: FactorDataset, code_file: Path | None = None) -> Shape:
    """The shape at which the model sees this data's images."""
    height, width, channels = data.image_shape
    size = _model_class(spec, code_file).image_size
    return channels, size or height, size or width


def build_model(
    run: Run,
    image_shape: Shape,
    *,
    n_train: int,
    mean_pixel: float,
    factors: Sequence[Factor] = (),
    code_file: Path | None = None,
) -> Model:
    """The run's model on the CPU, with the first weights that its seed gives.

    `mean_pixel` is the train images' mean, from 0 to 1. The global random state is left as it was.
    """
    with randomness.preserving_globals():
        kind = _model_class(run.model, code_file)
        randomness.seed_globals(run.seed)
        if kind is Autoencoder:
            model: Model = _build_autoencoder(run, image_shape[0], n_train, mean_pixel, code_file)
        else:
            facts = {"mean_pixel": mean_pixel} | ({"factors": tuple(factors)} if kind.supervised else {})
            wanted = {name: facts[name] for name in inspect.signature(kind).parameters if name in facts}
            model = construct(kind, image_shape, run.model.widths() | wanted | run.model.options, code_file)
    model.n_train = n_train
    return model


def _model_class(spec: ModelSpec, code_file: Path | None) -> type[Model]:
    if spec.digest is not None and spec.architecture is not None:
        return Autoencoder
    kind = find_class(spec, code_file)
    return kind if issubclass(kind, Model) else Autoencoder


def _build_autoencoder(
    run: Run, channels: int, n_train: int, mean_pixel: float, code_file: Path | None
) -> Autoencoder:
    spec, he = run.model, run.train.initialisation != "default"
    assert spec.architecture is not None
    widths = spec.widths()
    conv, broadcasts = widths.pop("conv"), widths.pop("decoder", None)
    # The backbone draws first, so that one seed gives every bottleneck the same one.
    encoder = Encoder(channels, conv)
    decoder = BroadcastDecoder(channels, conv[-1], mean_pixel) if broadcasts else Decoder(channels, conv)
    if he:
        scale_for_relu(encoder)
    if he and isinstance(decoder, Decoder):
        scale_for_relu(decoder)
        start_at_mean_pixel(decoder.layers[-1], mean_pixel)
    kind = find_class(spec, code_file)
    bottleneck = construct(kind, spec.architecture.features, widths | spec.options, code_file)
    bottleneck.n_train = n_train
    if he and spec.method:  # a user's bottleneck keeps its own initialisation
        scale_for_relu(bottleneck)
        if isinstance(bottleneck, EmergentLanguage):
            initialise_language(bottleneck)
        if run.train.initialisation == "pooled":
            pool_cells(bottleneck)
    return Autoencoder(encoder, bottleneck, decoder, built_in=spec.method is not None)
