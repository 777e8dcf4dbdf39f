"""Measure whether a representation generalises to combinations of factors that it never saw."""

import importlib
from typing import TYPE_CHECKING, Any

from compogen.errors import CompogenWarning, InputError
from compogen.version import __version__ as __version__

if TYPE_CHECKING:
    from compogen import metrics, plots
    from compogen.api.benchmarking import benchmark
    from compogen.api.comparing import compare
    from compogen.api.datasets import load_dataset, make_split
    from compogen.api.exporting import export
    from compogen.api.loading import load_run
    from compogen.api.predicting import predict
    from compogen.api.running import run
    from compogen.api.scoring import score
    from compogen.api.verifying import verify
    from compogen.data import FactorDataset, Split
    from compogen.models import Bottleneck, Encoded, Model
    from compogen.representation import Slots, Tokens

__all__ = [
    "Bottleneck",
    "CompogenWarning",
    "Encoded",
    "FactorDataset",
    "InputError",
    "Model",
    "Slots",
    "Split",
    "Tokens",
    "benchmark",
    "compare",
    "export",
    "load_dataset",
    "load_run",
    "make_split",
    "metrics",
    "plots",
    "predict",
    "run",
    "score",
    "verify",
]

# Loaded on first use, so that `import compogen` and `compogen --help` need neither torch nor pandas.
_HOMES = {
    "Bottleneck": "models",
    "Encoded": "models",
    "FactorDataset": "data",
    "Model": "models",
    "Slots": "representation",
    "Split": "split",
    "Tokens": "representation",
    "benchmark": "api.benchmarking",
    "compare": "api.comparing",
    "export": "api.exporting",
    "load_dataset": "api.datasets",
    "load_run": "api.loading",
    "make_split": "api.datasets",
    "predict": "api.predicting",
    "run": "api.running",
    "score": "api.scoring",
    "verify": "api.verifying",
}


def __getattr__(name: str) -> Any:
    if name in ("metrics", "plots"):
        return importlib.import_module(f"compogen.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"compogen.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'compogen' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
