"""A user's own method: its name in a study, and the trial of a bottleneck before any training."""

from pathlib import Path

import torch

from compogen import kernels
from compogen.errors import InputError
from compogen.formats.python_file import import_file, read_source
from compogen.models.autoencoder import Autoencoder
from compogen.models.build import build_model
from compogen.models.contract import check_contract
from compogen.models.loading import is_method_class
from compogen.models.rules import on_trial
from compogen.spec.run import Run


def describe(reference: str) -> tuple[Path, str, str]:
    """The file, class name and digest of a reference such as "fsq.py:FSQ". The file is read, not run."""
    path, _, name = reference.rpartition(":")
    if not path.endswith(".py") or not name.isidentifier():
        raise InputError(f"{reference!r} does not name a method: write FILE.py:CLASS, such as fsq.py:FSQ")
    file = Path(path).expanduser()
    return file, name, read_source(file)[1]


def is_method(reference: str) -> bool:
    """Whether "FILE.py:NAME" is a Model or a Bottleneck, to be trained. This runs the file."""
    path, _, name = reference.rpartition(":")
    return is_method_class(getattr(import_file(Path(path).expanduser()), name, None))


def check_bottleneck(run: Run, file: Path, channels: int) -> None:
    """Try the run's bottleneck on a few random images, and raise InputError at the first rule it breaks."""

    def build() -> Autoencoder:
        model = build_model(run, (channels, 64, 64), n_train=10_000, mean_pixel=0.5, code_file=file)
        assert isinstance(model, Autoencoder)
        return model

    # A few steps would not repay compiling the tuned paths.
    with torch.random.fork_rng(devices=[]), kernels.disabled(), on_trial(file, run.model.family):
        torch.default_generator.manual_seed(0)
        check_contract(build, channels=channels, batch=run.train.batch)
