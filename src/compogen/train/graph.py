"""The whole step as one CUDA graph. At batch 64, launching a step's kernels takes longer than running them."""

import contextlib
import warnings
from collections.abc import Iterator

import torch

from compogen.train.own_optimisers import OwnOptimisers
from compogen.train.trainer import Trainer

WARM_UP_STEPS = 3


def capture(trainer: Trainer) -> str | None:
    """Make the trainer replay its step from a graph; or leave it as it is, and return why."""
    if trainer.device.type != "cuda":
        return f"the device is {trainer.device.type}"
    if isinstance(trainer.optimiser, OwnOptimisers):
        return "its method has optimisers of its own"
    if not trainer.model.capturable:
        return (
            "a graph would freeze whatever its method decides in Python; if that is the same at every step, "
            "give the class `capturable = True`"
        )
    with rehearsal(trainer):
        try:
            _warm_up(trainer)
            graph = torch.cuda.CUDAGraph()
            # Other threads, such as a launcher's, must stay free to use the GPU.
            with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                measures = trainer.update()
        except RuntimeError as error:
            return str(error).strip().partition("\n")[0]

    def replay() -> dict[str, torch.Tensor]:
        graph.replay()
        return dict(zip(measures, torch.stack(list(measures.values())), strict=True))

    trainer.replay = replay
    return None


@contextlib.contextmanager
def rehearsal(trainer: Trainer) -> Iterator[None]:
    """Steps taken inside this leave no trace on the weights, the optimiser, the noise or the batches."""
    steps_done, state = trainer.steps_done, trainer.state()
    try:
        yield
    finally:
        trainer.restore(steps_done, state)


def _warm_up(trainer: Trainer) -> None:
    """Let the libraries choose kernels and take workspace, which they cannot do during a capture."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    debug_mode = torch.cuda.get_sync_debug_mode()
    try:
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                trainer.update()
            # A host read is better met here: a capture that fails can leave the generator unusable.
            _set_sync_debug_mode("error")
            trainer.update()
    finally:
        _set_sync_debug_mode(debug_mode)
        torch.cuda.current_stream().wait_stream(stream)


def _set_sync_debug_mode(mode: int | str) -> None:
    with warnings.catch_warnings():
        # PyTorch says that it may miss some host reads. The capture then fails, and the run is told why.
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode(mode)
