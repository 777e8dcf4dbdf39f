"""A run folder as the thing to score or export. It is only ever read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from compogen.api.datasets import is_path, load_dataset
from compogen.data import FactorDataset, Split
from compogen.errors import InputError
from compogen.store.folder import RunFolder, run_paths

if TYPE_CHECKING:
    from compogen.sources.trained import ModelRepresentation


@dataclass(frozen=True)
class OpenRun:
    folder: RunFolder
    data: FactorDataset
    split: Split
    step: int

    def load(self, bottleneck: str | os.PathLike[str] | None, device: str | None) -> "ModelRepresentation":
        from compogen.sources.trained import load_model

        model = self.folder.run.model
        if bottleneck is None and model.digest is not None:
            raise InputError(
                f"{self.folder.path} needs the code of {model.family}, and none is run from a folder: "
                "name its file with --bottleneck"
            )
        if bottleneck is not None and model.digest is None:
            raise InputError(f"--bottleneck does not apply to {self.folder.path}, whose model is built in")
        # A study names the bottleneck as file.py:Class, so that form is taken too.
        file, _, _ = os.fspath(bottleneck or "").rpartition(".py:")
        path = None if bottleneck is None else Path(f"{file}.py" if file else bottleneck)
        return load_model(self.folder, self.data, self.step, code_file=path, device=device)

    def is_own(self, split: Split) -> bool:
        sides = ("train", "validation", "test")
        return all(np.array_equal(getattr(split, side), getattr(self.split, side)) for side in sides)

    def refuse_overlap(self, split: Split, seed: int) -> None:
        """Another split may hold out only combinations that training never saw."""
        if self.is_own(split) or self.folder.run.kind != "trained":
            return
        seen = self.data.combinations[self.split.train]
        for subset, items in (("test", split.test), ("validation", split.validation)):
            if overlap := int(np.isin(self.data.combinations[items], seen).sum()):
                raise InputError(
                    f"{self.folder.path} trained on {overlap:,} of the {len(items):,} {subset} items of split "
                    f"{split.spec} at seed {seed}, and that overlap would leak into its score: leave out --split, "
                    f"--seed and --repeats to use its own split ({self.split.spec}, seed {self.folder.run.seed})"
                )


def is_run_folder(source: Any) -> bool:
    return is_path(source) and os.path.isdir(os.path.expanduser(source))  # noqa: PTH111, PTH112


def open_run(
    path: str | os.PathLike[str], *, data: Any, factors: Any, categorical: Any, step: int | None
) -> OpenRun:
    """`data` and `factors` say where the run's data is now, if it has moved."""
    folder = _only_model_in(Path(path).expanduser())
    run = folder.run
    stored = folder.read_split()
    if stored is None:
        raise InputError(
            f"{folder.path} has no whole split.npz, so what it trained on is unknown: run it again"
        )
    step = run.last_step if step is None else step
    kept = folder.weight_steps() if run.kind == "trained" else [0]
    if step not in kept:
        way_out = f"--step takes {', '.join(map(str, kept))}" if kept else "finish its study first"
        raise InputError(f"{folder.path} has no weights for step {step}: {way_out}")

    if data is None:
        try:
            loaded = load_dataset(run.data.source or run.data.name, factors=factors or run.data.factors)
        except InputError as error:
            raise InputError(
                f"{error} (this is the data of {folder.path}; if it has moved, pass --data)"
            ) from error
    else:
        loaded = load_dataset(data, factors=factors)
    if loaded.fingerprint != run.data.fingerprint:
        raise InputError(
            f"{folder.path} was trained on {run.data.name} with fingerprint {run.data.fingerprint}, and this "
            f"{loaded.name} has other content ({loaded.fingerprint}): pass the data that it trained on as --data"
        )
    split = Split(run.data.split, run.data.split_digest, stored.train, stored.validation, stored.test)
    return OpenRun(folder, loaded.classifying(categorical or run.data.categorical), split, step)


def _only_model_in(directory: Path) -> RunFolder:
    paths = run_paths(directory)
    if not paths:
        raise InputError(f"{directory} is not a run folder; a folder of images goes in --data")
    candidates = [path for path in paths if path.parent.name == "runs"] or paths
    if len(candidates) > 1:
        raise InputError(f"{directory} holds {len(candidates)} runs: name one, such as {candidates[0]}")
    folder = RunFolder(candidates[0])
    if folder.run.model.architecture is None:
        raise InputError(f"{folder.path} holds scores and no model; `compogen report {directory}` shows them")
    return folder
