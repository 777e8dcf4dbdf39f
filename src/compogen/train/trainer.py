"""A model and its optimiser, one step at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from compogen.data import FactorDataset
from compogen.models import randomness
from compogen.models.build import build_model, image_shape_for
from compogen.models.images import as_pixels, load_images, mean_pixel
from compogen.models.model import Model, move
from compogen.models.state import (
    as_array,
    from_json,
    load_weights,
    plain_attributes,
    set_attributes,
    to_json,
    weights_of,
)
from compogen.spec.run import Run
from compogen.spec.training import Training
from compogen.train import schedule
from compogen.train.adam import Adam
from compogen.train.own_optimisers import OwnOptimisers
from compogen.train.python_state import PythonState
from compogen.train.soap import Soap

Measures = dict[str, Tensor]
"""A step's `loss` and the model's other named numbers: scalars, still on the device."""

OPTIMISERS: dict[str, type[Adam | Soap]] = {"adam": Adam, "soap": Soap}


class Trainer:
    """Trains `model` on `images` (uint8 N×H×W×C) on the device that holds them.

    Make it and use it inside `machine.set_up`, since it seeds and draws from the global generator.
    """

    steps_done: int
    _batches: Iterator[Tensor]

    def __init__(
        self, model: Model, images: Tensor, settings: Training, *, seed: int, factors: Tensor | None = None
    ) -> None:
        self.device = images.device
        self.model = move(model, self.device).train()
        self.images, self._factors = images, factors
        self._settings = settings
        self._seed = seed
        self.precision: str = settings.precision
        """Only "bf16" changes the arithmetic. The training loop resolves "auto"."""

        # A step's two inputs stay at one address and are refilled, as a CUDA graph needs.
        self._rows = torch.zeros(settings.batch, dtype=torch.int64, device=self.device)
        self._rate = torch.zeros((), dtype=torch.float32, device=self.device)
        self._parameters = {name: part for name, part in model.named_parameters() if part.requires_grad}
        self._first_attributes = plain_attributes(model)
        own = model.optimisers()
        self.optimiser = (
            OPTIMISERS[settings.optimiser](self._parameters, self._rate)
            if own is None
            else OwnOptimisers(model, own)
        )
        self._python_state = PythonState(model)
        self.replay: Callable[[], Measures] | None = None
        """A CUDA graph of `update`, which is called in its place once it has been captured."""
        self._go_to(0)

    def step(self) -> Measures:
        step = self.steps_done + 1
        self._rows.copy_(next(self._batches))
        self._rate.fill_(schedule.learning_rate(self._settings, step))
        with torch.no_grad():
            self.model.before_step()
        measures = (self.replay or self.update)()
        if not isinstance(self.optimiser, OwnOptimisers):
            self.optimiser.after_step(step)
        self.steps_done = self.model.step = step
        with torch.no_grad():
            self.model.after_step()
        return measures

    def update(self) -> Measures:
        """The arithmetic of a step. Its shapes are fixed, and it reads no value on the host."""
        for parameter in self._parameters.values():
            parameter.grad = None
        pixels = as_pixels(self.images.index_select(0, self._rows), channels_last=self.model.channels_last)
        labels = [] if self._factors is None else [self._factors.index_select(0, self._rows)]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            loss = self.model.loss(pixels, *labels)
        measures = {"loss": loss} if isinstance(loss, Tensor) else loss
        measures["loss"].backward()
        # Copies, since a logged number may be a parameter or a buffer that the step changes.
        logged = {
            name: torch.as_tensor(value).detach().reshape(()).to(self.device, torch.float32, copy=True)
            for name, value in measures.items()
        }
        if isinstance(self.optimiser, OwnOptimisers):
            self.optimiser.step(schedule.rate_share(self._settings, self.steps_done + 1), self._settings.clip)
        else:
            self._descend(self.optimiser)
        return logged

    def is_finite(self) -> bool:
        return all(bool(parameter.isfinite().all()) for parameter in self._parameters.values())

    def state(self) -> dict[str, np.ndarray]:
        """A copy of everything but `steps_done` that the next steps depend on."""
        optimiser = self.optimiser
        parts = {
            "model": weights_of(self.model, self._first_attributes),
            "optimiser": optimiser.saved()
            if isinstance(optimiser, OwnOptimisers)
            else {name: as_array(tensor) for name, tensor in optimiser.state().items()},
            "random": randomness.global_state(self.device),
            "python": {"state": to_json(self._python_state.saved())},
        }
        return {f"{part}/{name}": array for part, arrays in parts.items() for name, array in arrays.items()}

    def restore(self, steps_done: int, state: Mapping[str, np.ndarray]) -> list[str]:
        """Go on from a saved state. Return the names of the method's objects that the state could not hold."""
        self._go_to(steps_done)
        set_attributes(self.model, self._first_attributes)
        load_weights(self.model, weights_in(state))
        saved = _part(state, "optimiser")
        if isinstance(self.optimiser, OwnOptimisers):
            self.optimiser.load(saved)
        else:
            for name, tensor in self.optimiser.state().items():
                tensor.copy_(torch.tensor(saved[name]))
        randomness.restore_globals(_part(state, "random"), self.device)
        return self._python_state.restore(from_json(state["python/state"])) if "python/state" in state else []

    @torch.no_grad()
    def _descend(self, optimiser: Adam | Soap) -> None:
        """The study's step, with decoupled weight decay (Loshchilov and Hutter, ICLR 2019) and pooled rates."""
        pooled_rate, cell_rate = self._settings.pooled_rate, self._settings.cell_rate
        pooled = () if pooled_rate == cell_rate == 1 else self.model.pooled_weights()
        earlier = [weight.clone() for weight in pooled]
        if self._settings.weight_decay:
            kept = 1 - self._settings.weight_decay * self._rate
            for weight in self._parameters.values():
                if weight.ndim > 1:
                    weight.mul_(kept)
        optimiser.step(self._settings.clip)
        # The step is rescaled, since Adam's normalisation would undo a rescaling of the gradient.
        for by_cell, before in zip(pooled, earlier, strict=True):
            change = by_cell.sub_(before)
            common = change.mean(dim=1, keepdim=True)
            change.mul_(cell_rate).add_(common, alpha=pooled_rate - cell_rate).add_(before)

    def _go_to(self, steps_done: int) -> None:
        self.steps_done = self.model.step = steps_done
        self._batches = schedule.batches(
            len(self.images), self._settings.batch, seed=self._seed, steps_done=steps_done, device=self.device
        )
        randomness.seed_globals(schedule.noise_seed(self._seed, steps_done), self.device)


class TrainSet:
    """All that a run may see: the train items' images, and their factors if it is supervised.

    A short trial reads only the first `limit` items.
    """

    def __init__(
        self,
        run: Run,
        data: FactorDataset,
        items: np.ndarray,
        code_file: Path | None,
        limit: int | None = None,
    ) -> None:
        self._run, self.shape = run, image_shape_for(run.model, data, code_file)
        self.images = torch.from_numpy(images := load_images(data, items[:limit], self.shape))
        self._factors = (
            torch.tensor(data.factors[items[:limit]], dtype=torch.int64) if run.model.supervised else None
        )
        facts = {"n_train": len(items), "mean_pixel": mean_pixel(images), "factors": data.factor_info}
        self.new_model = partial(build_model, run, self.shape, code_file=code_file, **facts)  # type: ignore[arg-type]

    def trainer(self, device: torch.device, model: Model | None = None) -> Trainer:
        """A trainer at step 0, of this model or of a new one."""
        run, factors = self._run, None if self._factors is None else self._factors.to(device)
        model = self.new_model() if model is None else model
        return Trainer(model, self.images.to(device), run.train, seed=run.seed, factors=factors)


def weights_in(state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The model's weights, out of a trainer's state."""
    return _part(state, "model")


def _part(state: Mapping[str, np.ndarray], part: str) -> dict[str, np.ndarray]:
    return {
        name.removeprefix(f"{part}/"): array for name, array in state.items() if name.startswith(f"{part}/")
    }
