"""What each step gets: its batch and its learning rate. Both follow from the settings and the step alone."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from compogen.shuffling import shuffle
from compogen.spec.training import Training

# Keys that keep these two random streams apart from each other, and from the split's and the first weights'.
_ORDER, _NOISE = 7_001, 7_002


def learning_rate(settings: Training, step: int) -> float:
    """The rate of a step, where the first is step 1.

    >>> settings = Training(steps=8, learning_rate=1.0, warmup_steps=2, decay_share=0.5)
    >>> [learning_rate(settings, step) for step in range(1, 9)]
    [0.5, 1.0, 1.0, 1.0, 1.0, 0.75, 0.5, 0.25]
    """
    return rate_share(settings, step) * settings.learning_rate


def rate_share(settings: Training, step: int) -> float:
    """What warm-up and decay leave of the highest rate."""
    share = 1.0
    if settings.warmup_steps:
        share = min(share, step / settings.warmup_steps)
    if settings.decay_share:
        share = min(share, (settings.steps - step + 1) / (settings.decay_share * settings.steps))
    return share


def batches(
    n_items: int, batch: int, *, seed: int, steps_done: int, device: torch.device
) -> Iterator[Tensor]:
    """The rows of each batch after `steps_done`: one shuffle after another, cut into full batches."""

    def order_of(epoch: int) -> Tensor:
        return torch.from_numpy(shuffle(n_items, seed, _ORDER, epoch)).to(device)

    epoch, taken = divmod(steps_done * batch, n_items)
    waiting = order_of(epoch)[taken:]
    while True:
        while len(waiting) < batch:
            epoch += 1
            waiting = torch.cat([waiting, order_of(epoch)])
        yield waiting[:batch]
        waiting = waiting[batch:]


def noise_seed(seed: int, steps_done: int) -> int:
    """The seed of the model's noise, for a run that starts, or that moves to another kind of device."""
    return int(np.random.SeedSequence([seed, _NOISE, steps_done]).generate_state(1)[0])
