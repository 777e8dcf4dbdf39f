"""Load the model in a run's folder, for use in Python."""

from typing import Any

from compogen.api.runs import open_run
from compogen.arguments import PathLike, check_device
from compogen.data import FactorDataset, Split
from compogen.models import Model
from compogen.sources.trained import ModelRepresentation


class LoadedRun:
    """A run's model at one step, with the data and the split that it trained on.

    Attributes:
        model: The `Model`, in evaluation mode.
        data: Its `FactorDataset`.
        split: Its `Split`.
        step: The training step of these weights.
    """

    def __init__(self, name: str, loaded: ModelRepresentation, split: Split, step: int) -> None:
        self.model: Model = loaded.model
        self.data: FactorDataset = loaded.data
        self.split, self.step = split, step
        self._name, self._loaded = name, loaded

    def __repr__(self) -> str:
        return f"<LoadedRun {self._name} at step {self.step:,}, on {self.data.name} under {self.split.spec}>"

    def represent(self, images: Any) -> dict[str, Any]:
        """Each mode of these images: arrays for an array, and tensors for a tensor.

        Images are float N×C×H×W from 0 to 1, or uint8 N×H×W×C as `data.images` gives them. They are resized
        as in training.
        """
        return self._loaded.represent(images)

    def reconstruct(self, images: Any) -> Any:
        """The model's reconstructions of these images, as float32 N×C×H×W from 0 to 1."""
        return self._loaded.reconstruct(images)


def load_run(
    run: PathLike,
    *,
    code: PathLike | None = None,
    step: int | None = None,
    data: Any = None,
    factors: PathLike | None = None,
    device: str = "cpu",
) -> LoadedRun:
    """Open a run's folder, and load its model. Nothing is written, and no code is run from the folder.

    Args:
        run: The run's folder, such as "runs/quick/runs/el-ID".
        code: The file of its method, if that is not built in.
        step: An earlier step, whose weights the run kept.
        data: The run's data, with `factors`, if it has moved.
        device: Where the model is put.
    """
    check_device(device)
    stored = open_run(run, data=data, factors=factors, step=step, code=code)
    loaded = stored.load(device)
    assert isinstance(loaded, ModelRepresentation)
    return LoadedRun(stored.folder.run.id, loaded, stored.entry.split, stored.step)
