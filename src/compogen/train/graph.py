"""Capture the whole step as one CUDA graph. At batch 64, launching a step's kernels takes longer than running them."""

import contextlib
import warnings
from collections.abc import Callable, Iterator

import torch

from compogen.train.own_optimisers import OwnOptimisers
from compogen.train.trainer import Measures, Trainer

WARM_UP_STEPS = 3


def capture(trainer: Trainer) -> str | None:
    """Make the trainer replay its step from a graph. If that cannot be done, change nothing and return the reason."""
    if trainer.device.type != "cuda":
        return f"the device is {trainer.device.type}"
    if isinstance(trainer.optimiser, OwnOptimisers):
        return "its method has optimisers of its own"
    if not trainer.model.capturable:
        return (
            "a graph would freeze whatever its method decides in Python; if that is the same at every step, "
            "give the class `capturable = True`"
        )
    with undoing_steps(trainer):
        try:
            trainer.replay = _record(trainer.update)
        except RuntimeError as error:
            # Ending a failed capture raises a second error, which does not name the cause.
            return str(error.__context__ or error).strip().partition("\n")[0]
    return None


@contextlib.contextmanager
def undoing_steps(trainer: Trainer) -> Iterator[None]:
    """Steps taken inside this leave no trace on the weights, the optimiser, the noise or the batches."""
    steps_done, state = trainer.steps_done, trainer.state()
    try:
        yield
    finally:
        trainer.restore(steps_done, state)


def _record(update: Callable[[], Measures]) -> Callable[[], Measures]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    try:
        # `torch.cuda.graph` leaves its stream current when a capture fails. This outer block puts ours back.
        with torch.cuda.stream(stream):
            # The libraries choose kernels and allocate workspace here, which they cannot do during a capture.
            for _ in range(WARM_UP_STEPS):
                update()
            # A step that waits for the GPU cannot be captured. It is safer to find that out before trying.
            with _raising_on_synchronisation():
                update()
            # Other threads, such as a launcher's, must stay free to use the GPU.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                measures = update()
    finally:
        torch.cuda.synchronize()

    def replay() -> Measures:
        graph.replay()
        return dict(zip(measures, torch.stack(list(measures.values())), strict=True))

    return replay


@contextlib.contextmanager
def _raising_on_synchronisation() -> Iterator[None]:
    with warnings.catch_warnings():
        # PyTorch warns that it may miss some. The capture then fails, and says why.
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)
