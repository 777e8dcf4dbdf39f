"""Make an encoder's features repeatable, without moving the user's own random streams or settings."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch


@contextlib.contextmanager
def seeded(seed: int, device: "torch.device | None" = None) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        # An encoder that needs no torch is spared its import.
        if torch := sys.modules.get("torch"):
            accelerators = [device] if device is not None and device.type in ("cuda", "mps") else []
            kind = accelerators[0].type if accelerators else "cuda"
            restore.enter_context(torch.random.fork_rng(accelerators, device_type=kind))
            torch.default_generator.manual_seed(seed)
            for accelerator in accelerators:
                state = torch.Generator(accelerator).manual_seed(seed).get_state()
                torch.get_device_module(accelerator).set_rng_state(state, accelerator)
            # By default a GPU's convolutions round their inputs to ten bits, which moves features by 1 in 1,000.
            if torch.backends.cudnn.conv.fp32_precision == "tf32":
                restore.callback(setattr, torch.backends.cudnn, "allow_tf32", True)
                torch.backends.cudnn.allow_tf32 = False
        yield
