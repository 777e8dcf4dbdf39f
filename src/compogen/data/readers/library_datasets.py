"""Data sets as other libraries hold them: Hugging Face's `Dataset`, and PyTorch's of (image, label) pairs."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen.errors import InputError


def is_from(value: Any, module: str, name: str = "Dataset") -> bool:
    """Whether it is of that class. A library that nobody has imported cannot have made it."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def hub_table(dataset: Any) -> pd.DataFrame:
    """Its rows, with its class labels by name."""
    frame = dataset.with_format("arrow")[:].to_pandas()
    for title, feature in dataset.features.items():
        if names := getattr(feature, "names", None):
            frame[title] = frame[title].map(dict(enumerate(names)))
        elif type(feature).__name__ == "Image":  # An image from a folder has a path, and no bytes.
            frame[title] = [cell["bytes"] or Path(cell["path"]).read_bytes() for cell in frame[title]]
    return frame


def unzipped(dataset: Any) -> tuple[list[Any], pd.DataFrame]:
    """The items and the table of labels of a PyTorch data set. Labels that are single integers are classes."""
    items, labels = [], []
    for index in range(len(dataset)):
        if not isinstance(pair := dataset[index], tuple | list) or len(pair) != 2:
            raise InputError(
                f"item {index} of the data set is no (image, label) pair: give the labels as `factors`"
            )
        item, label = pair
        items.append(item)
        if isinstance(label, Mapping):
            labels.append({name: np.asarray(value).item() for name, value in label.items()})
        else:
            values = (
                [np.asarray(value).item() for value in label]
                if isinstance(label, tuple | list)
                else np.asarray(label).tolist()
            )
            labels.append(dict(enumerate(values)) if isinstance(values, list) else {"label": values})
    frame = pd.DataFrame(labels)
    if list(frame.columns) == ["label"] and frame.label.dtype.kind == "i":
        names = getattr(dataset, "classes", None)
        frame["label"] = pd.Categorical(
            frame.label.map(names.__getitem__) if names else frame.label, ordered=True
        )
    return items, frame
