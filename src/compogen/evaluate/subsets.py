"""Which items are scored."""

import numpy as np

from compogen.shuffling import shuffle
from compogen.spec.run import Run
from compogen.split import Split


def scored_items(run: Run, split: Split) -> dict[str, np.ndarray]:
    """The sorted items of each subset but `labelled`: all of them, or a sample that follows from the seed alone."""
    sides = {"train": split.train, "validation": split.validation, "test": split.test}
    return {
        subset: sample(np.sort(items), run.evaluate.max_items, run.seed, f"scores of {subset}")
        for subset, items in sides.items()
        if subset in run.evaluate.subsets and len(items)
    }


def inspected_subset(run: Run, split: Split) -> str:
    """Where an autoencoder's reconstructions are taken: on unseen items, if the run scores any."""
    unseen = [name for name in ("test", "validation") if name in run.evaluate.subsets]
    return next((name for name in unseen if len(getattr(split, name))), "train")


def sample(items: np.ndarray, size: int | None, seed: int, purpose: str) -> np.ndarray:
    """At most `size` of the items, sorted."""
    if size is None or size >= len(items):
        return items
    return np.sort(shuffled(items, seed, purpose)[:size])


def shuffled(items: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    return items[shuffle(len(items), seed, *purpose.encode())]
