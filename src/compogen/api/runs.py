"""A run folder as the thing to score or export. It is only ever read."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from compogen.api.datasets import is_path, load_dataset
from compogen.arguments import PathLike, check_whole
from compogen.data import FactorDataset, Split, make_split, with_roles
from compogen.data.stored import as_stored
from compogen.errors import InputError, option
from compogen.representation import Representation
from compogen.spec.data import Roles
from compogen.store.finding import find_runs, run_paths
from compogen.store.folder import RunFolder
from compogen.study.entries import Entry, stored_entry


@dataclass(frozen=True)
class StoredModel:
    folder: RunFolder
    entry: Entry
    step: int

    def load(self, device: str | None) -> Representation:
        return self.entry.representation(self.folder, self.step, device)

    def is_own(self, split: Split) -> bool:
        return split.has_sides_of(self.entry.split)

    def split_for(self, asked: Any, seed: int) -> Split:
        """Its own split, or another that holds out only combinations that training never saw."""
        run, data, own = self.entry.run, self.entry.data, self.entry.split
        if asked is None and (seed == run.seed or own.digest is not None):
            return own
        split = make_split(data, own.spec if asked is None else asked, seed)
        if (split.spec, split.digest, seed) == (own.spec, own.digest, run.seed):
            return own
        seen = data.combinations[own.train] if run.trains and not self.is_own(split) else []
        for subset, items in (("test", split.test), ("validation", split.validation)):
            if overlap := int(np.isin(data.combinations[items], seen).sum()):
                raise InputError(
                    f"{self.folder.path} trained on {overlap:,} of the {len(items):,} {subset} items of split "
                    f"{split.spec} at seed {seed}, and that overlap would leak into its score: leave out "
                    f"{option('split')}, {option('seed')} and {option('repeats')} to use its own split "
                    f"({own.spec}, seed {run.seed})"
                )
        return split


def is_run_folder(source: Any) -> bool:
    return is_path(source) and os.path.isdir(os.path.expanduser(source))  # noqa: PTH111, PTH112


def open_run(
    path: PathLike,
    *,
    data: Any,
    factors: Any,
    step: int | None,
    code: PathLike | None,
    roles: Roles | None = None,
) -> StoredModel:
    """`data` and `factors` say where the run's data is now, if it has moved."""
    check_whole("step", step, 0, 10**9)
    folder = _only_model_in(Path(path).expanduser())
    run = folder.run
    step = run.last_step if step is None else step
    kept = folder.weight_steps() if run.trains else [0]
    if step not in kept:
        way_out = f"{option('step')} takes {', '.join(map(str, kept))}" if kept else "finish its study first"
        raise InputError(f"{folder.path} has no weights for step {step}: {way_out}")
    loaded = with_roles(_data_of(folder, data, factors), roles or Roles())
    return StoredModel(folder, stored_entry(folder, loaded, _code_of(folder, code)), step)


def _only_model_in(directory: Path) -> RunFolder:
    if not run_paths(directory):
        raise InputError(f"{directory} is not a run folder; a folder of images goes in {option('data')}")
    folders = find_runs([directory])
    folder, *others = [folder for folder in folders if folder.run.trains] or folders
    if others:
        raise InputError(f"{directory} holds {len(others) + 1} runs: name one, such as {folder.path}")
    if not folder.run.model.has_network:
        raise InputError(f"{folder.path} holds scores and no model; `compogen report {directory}` shows them")
    return folder


def _data_of(folder: RunFolder, data: Any, factors: Any) -> FactorDataset:
    stored = folder.run.data
    if data is None:
        try:
            source, table = stored.source or stored.name, factors or stored.factors
            loaded = as_stored(partial(load_dataset, source, factors=table), stored)
        except InputError as error:
            raise InputError(
                f"{error} (this is the data of {folder.path}; if it has moved, pass {option('data')})"
            ) from error
    else:
        loaded = as_stored(partial(load_dataset, data, factors=factors), stored)
    if loaded.fingerprint != stored.fingerprint:
        raise InputError(
            f"{folder.path} was trained on {stored.name} with fingerprint {stored.fingerprint}, and this "
            f"{loaded.name} has other content ({loaded.fingerprint}): pass what it trained on as {option('data')}"
        )
    return loaded


def _code_of(folder: RunFolder, code: PathLike | None) -> Path | None:
    model = folder.run.model
    if code is None and model.digest is not None:
        raise InputError(
            f"{folder.path} needs the code of {model.family}, and none is run from a folder: "
            f"name its file with {option('code')}"
        )
    if code is not None and model.digest is None:
        raise InputError(f"{option('code')} does not apply to {folder.path}, whose model is built in")
    # A study names a method as file.py:Class, so that form is taken too.
    file, _, _ = os.fspath(code or "").rpartition(".py:")
    return None if code is None else Path(f"{file}.py" if file else code)
