"""Run a benchmark's result again."""

import contextlib
import tempfile
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.api.benchmarking import plan_benchmark
from compogen.api.request import Request
from compogen.arguments import Names, PathLike, as_list
from compogen.errors import CompogenWarning, InputError, option
from compogen.suites import rerun
from compogen.suites.candidates import MethodCandidate
from compogen.suites.command import read_command
from compogen.suites.gathering import settings_of
from compogen.suites.result import read_result
from compogen.suites.standings import result_file, standing, suite_of


def verify(
    result: PathLike,
    *,
    tasks: Names = (),
    source: Any = None,
    suite: PathLike | None = None,
    out: PathLike | None = None,
    code: PathLike | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Run a benchmark's result again on this machine, and say whether it agrees.

    The result's command is parsed, and never run. Only a built-in method, a control or a model on a hub is taken from
    it. Any file must be named here.

    Args:
        result: A result.json, or its folder.
        tasks: The tasks to run. By default all that the result has.
        source: The model, as `benchmark` takes it, if it is a file or a Python object.
        suite: The suite's file, if it is not built in.
        out: A folder that keeps the runs, so that the same call resumes. By default none are kept.
        code: The file of a run folder's method, if that is not built in.
        device: Where the model runs: auto, cpu, mps, cuda or cuda:N.

    Returns:
        A row for each `task` and `measure`, such as score and seen: its mean as `stated` and `again`, how far `apart`
        the two are at an average seed, and whether it `agrees`. It does if they are at most 0.01 apart and the
        result's seeds, settings, track and cost hold too. `note` says which of those do not.

    Raises:
        InputError: The result is damaged, or names a file that was not given. Nothing was run.
    """
    path = result_file(result)
    loaded = suite_of([path], suite)
    stated = standing(loaded, read_result(path), path)
    asked = [task.name for task in loaded.chosen(as_list(tasks) or list(stated.marked))]
    for task in asked:
        if task not in stated.scores and (tasks or not stated.scores):
            raise InputError(f"{path} has no score for this version of the task {task}")
    if (command := read_command(stated.result.command)) is None:
        raise InputError(
            f"the command in {path} is not one that `benchmark` writes, so it cannot be run again"
        )
    if out is not None and path.resolve().is_relative_to(Path(out).expanduser().resolve()):
        raise InputError(
            f"{option('out')} holds the result itself, whose stored runs prove nothing: choose another"
        )
    is_frozen = stated.track == "frozen"
    overrides = rerun.safe_overrides(command) | ({"train.device": device} if device and not is_frozen else {})
    given = rerun.safe_source(command, stated.result) if source is None else source
    options = rerun.encoder_options(command, device if is_frozen else None)
    with tempfile.TemporaryDirectory() if out is None else contextlib.nullcontext(out) as folder:
        request = Request(source=given, options=options, out=folder, code=code)
        planned = plan_benchmark(request, suite or loaded.name, asked, overrides, "local")
        # A search on fewer tasks might choose otherwise, so the result's own choice is kept.
        if isinstance(candidate := planned.candidate, MethodCandidate) and len(candidate.variants) > 1:
            trials = [
                candidate.trial(planned.asked[0].task, variant).own[0] for variant in candidate.variants
            ]
            n_differing = [len(rerun.differing(stated.result.settings, settings_of(one))) for one in trials]
            planned = planned.with_variant(n_differing.index(min(n_differing)))
        settings = settings_of(planned.asked[0].own[0])
        for difference in rerun.differing(stated.result.settings, settings, provenance=True):
            warnings.warn(f"the model may not be the same: {difference}", CompogenWarning, stacklevel=2)
        outcome = planned.outcome()
    assert outcome is not None, "only Slurm leaves work in a queue"
    return rerun.agreement(stated, standing(loaded, outcome[0], path), asked)
