"""A run's model at one step, as a Representation."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compogen.data import FactorDataset
from compogen.errors import InputError
from compogen.models.build import build_model, image_shape_for
from compogen.models.devices import choose_device
from compogen.models.images import as_pixels, load_images, mean_pixel, pixels_from, total_image
from compogen.models.model import Model, modes_of, move, tensors_of
from compogen.models.state import load_weights
from compogen.representation import MASKS, Messages, Modes, Output, Representation, Slots, Vectors
from compogen.sources.cost import count_cost
from compogen.sources.seeding import seeded
from compogen.store.folder import RunFolder

BATCH = 128


class ModelRepresentation(Representation):
    """A model's modes, computed under a fixed seed, and in float32 however the model was trained."""

    def __init__(
        self, model: Model, data: FactorDataset, device: torch.device, *, trained: bool = True
    ) -> None:
        self.model = move(model, device).eval()
        self.data = data
        self.device = device
        self.trained = trained
        with torch.no_grad(), seeded(0, device):
            given = model.represent(torch.zeros(2, *model.image_shape, device=device))
        named = given if isinstance(given, Mapping) else {"latent": given}
        self.measured = ("latent",) if "latent" in named else tuple(named)
        slots = {mode: codes for mode, codes in named.items() if isinstance(codes, Slots)}
        self._shapes = {name: tensor.shape[1:] for name, tensor in tensors_of(slots).items()}
        """Of one item's slots and masks, which `modes_of` flattens."""
        self._modes = list(named)

    def encode(self, items: np.ndarray) -> Modes:
        arrays = {name: codes.numpy() for name, codes in self._joined(self.batches(items)).items()}

        def typed(mode: str) -> Output:
            if mode in self._shapes:
                return Slots(arrays[mode], arrays.get(f"{mode}.{MASKS}"))
            tokens = self.model.tokens.get(mode)
            return Messages(arrays[mode], tokens) if tokens else Vectors(arrays[mode])

        return {mode: typed(mode) for mode in self._modes}

    @torch.no_grad()
    def cost(self) -> dict[str, float]:
        images = torch.zeros(2, *self.model.image_shape, device=self.device)
        with seeded(0, self.device):
            return count_cost(self.model, lambda: self.model.represent(images), len(images))

    def represent(self, images: Any) -> dict[str, Any]:
        """The modes of any images: tensors for a tensor, and else arrays."""
        modes = self._joined(map(self._with_modes, pixels_from(images, self.model.image_shape).split(BATCH)))
        return {mode: _like(images, codes) for mode, codes in modes.items()}

    @torch.no_grad()
    def reconstruct(self, images: Any) -> Any:
        """Any images as the model redraws them: float32 N×C×H×W, at the model's size."""
        parts = []
        for pixels in pixels_from(images, self.model.image_shape).split(BATCH):
            if (redrawn := self.model.reconstruct(self._padded(pixels))) is None:
                raise InputError(f"{type(self.model).__name__} defines no reconstruct(images)")
            parts.append(redrawn[: len(pixels)].float().clamp(0, 1).cpu())
        return _like(images, torch.cat(parts).contiguous())

    def batches(self, items: np.ndarray) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
        """Pixels and their modes, a batch at a time."""
        loaded = load_images(self.data, np.asarray(items), self.model.image_shape)
        for images in torch.from_numpy(loaded).split(BATCH):
            yield self._with_modes(as_pixels(images.to(self.device), channels_last=self.model.channels_last))

    @torch.no_grad()
    def _with_modes(self, pixels: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        with seeded(0, self.device):
            modes = modes_of(self.model, self._padded(pixels))
        return pixels, {mode: codes[: len(pixels)] for mode, codes in modes.items()}

    def _padded(self, pixels: Tensor) -> Tensor:
        """Fill the batch up to its full size, so that an item's code never depends on the rest of its batch.

        PyTorch chooses kernels by shape. They round differently, and that can flip a token.
        """
        layout = torch.channels_last if self.model.channels_last else torch.contiguous_format
        full = torch.empty(BATCH, *pixels.shape[1:], device=self.device, memory_format=layout).zero_()
        full[: len(pixels)] = pixels
        return full

    def _joined(self, batches: Iterable[tuple[Tensor, dict[str, Tensor]]]) -> dict[str, Tensor]:
        parts = [modes for _, modes in batches]
        rows = {mode: torch.cat([part[mode] for part in parts]).cpu() for mode in parts[0]}
        return rows | {name: rows[name].unflatten(1, shape) for name, shape in self._shapes.items()}


def _like(images: Any, values: Tensor) -> Any:
    return values.to(images.device) if isinstance(images, Tensor) else values.numpy()


def load_model(
    folder: RunFolder,
    data: FactorDataset,
    step: int,
    *,
    code_file: Path | None = None,
    device: str | None = None,
) -> ModelRepresentation:
    """The run's model with the weights that it kept at `step`. An untrained control has its initial weights.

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
    # The mean pixel only sets initial weights, which stored ones replace.
    mean = 0.5 if weights else mean_pixel(total_image(data, split.train, shape), n_train)
    model = build_model(
        run, shape, n_train=n_train, mean_pixel=mean, factors=data.factor_info, code_file=code_file
    )
    if weights is not None:
        model.step = step
        try:
            load_weights(model, weights.arrays)
        except RuntimeError as error:
            raise InputError(f"{folder.weights_path(step)} holds the weights of another model") from error
    # A run that named a GPU must still open on a laptop.
    where = choose_device(device or ("cpu" if run.train.device == "cpu" else "auto"))
    return ModelRepresentation(model, data, where, trained=weights is not None)
