"""A run's model at one step, as a Representation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from compogen.data import FactorDataset
from compogen.errors import InputError
from compogen.models.build import build_model, image_shape_for
from compogen.models.devices import choose_device
from compogen.models.images import as_pixels, load_images, mean_pixel, total_image
from compogen.models.model import Model, modes_of, move
from compogen.representation import Representation
from compogen.store.folder import RunFolder

BATCH = 128


class ModelRepresentation(Representation):
    """A model's modes: with no sampling, and in float32 however the model was trained."""

    def __init__(
        self, model: Model, data: FactorDataset, device: torch.device, *, trained: bool = True
    ) -> None:
        self.model = move(model, device).eval()
        self.data = data
        self.device = device
        self.trained = trained
        self.tokens = dict(model.tokens)
        with torch.no_grad():
            modes = modes_of(model, torch.zeros(2, *model.image_shape, device=device))
        self.measured = ("latent",) if "latent" in modes else tuple(modes)

    @torch.no_grad()
    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        parts = [modes for _, modes in self.batches(items)]
        return {mode: torch.cat([part[mode] for part in parts]).numpy(force=True) for mode in parts[0]}

    @torch.no_grad()
    def batches(self, items: np.ndarray) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
        """Pixels and their modes, a batch at a time."""
        loaded = load_images(self.data, np.asarray(items), self.model.image_shape)
        for images in torch.from_numpy(loaded).split(BATCH):
            # Kernels are chosen by shape and round differently, and that can flip a token. With one shape, an
            # item's code does not depend on which others it is asked for with.
            full = images.new_zeros(BATCH, *images.shape[1:])
            full[: len(images)] = images
            pixels = as_pixels(full.to(self.device), channels_last=self.model.channels_last)
            modes = modes_of(self.model, pixels)
            yield pixels[: len(images)], {mode: codes[: len(images)] for mode, codes in modes.items()}


def load_model(
    folder: RunFolder,
    data: FactorDataset,
    step: int,
    *,
    code_file: Path | None = None,
    device: str | None = None,
) -> ModelRepresentation:
    """The run's model with the weights that it kept at `step`; for an untrained control, with its first ones.

    An outside method is refused unless `code_file` names the very file that the run was set up with.
    """
    run = folder.run
    if data.fingerprint != run.data.fingerprint:
        raise InputError(
            f"{data.name} is not the data that {folder.path} was set up with: its content differs"
        )
    split = folder.read_split()
    if split is None:
        raise InputError(f"{folder.path / 'split.npz'} is missing or damaged: run the study again")
    weights = folder.read_weights(step) if run.kind == "trained" else None
    shape, n_train = image_shape_for(run.model, data, code_file), len(split.train)
    # The mean pixel only sets first weights, which stored ones replace.
    mean = 0.5 if weights else mean_pixel(total_image(data, split.train, shape), n_train)
    model = build_model(
        run, shape, n_train=n_train, mean_pixel=mean, factors=data.factor_info, code_file=code_file
    )
    if weights is not None:
        model.step = step
        try:
            model.load_state_dict({name: torch.tensor(array) for name, array in weights.arrays.items()})
        except RuntimeError as error:
            raise InputError(f"{folder.weights_path(step)} holds the weights of another model") from error
    # A run that named a GPU must still open on a laptop.
    where = choose_device(device or ("cpu" if run.train.device == "cpu" else "auto"))
    return ModelRepresentation(model, data, where, trained=weights is not None)
