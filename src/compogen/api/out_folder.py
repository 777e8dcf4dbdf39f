"""Keep `score` and `benchmark` from writing into a folder that belongs to a study."""

from collections.abc import Callable
from pathlib import Path

from compogen.errors import InputError, option
from compogen.spec.run import Run
from compogen.store.finding import run_paths
from compogen.store.folder import RunFolder

_LEFT_BY_A_WORKER = ("*.safetensors", "state.json")


def refuse_study_folder(out: Path, is_own: Callable[[Run], bool] = lambda run: False) -> None:
    """Writing there would replace the study's results table and report. `is_own` tells the caller's own runs."""
    inside_run = any((folder / "run.json").exists() for folder in (out, *out.resolve().parents))
    paths = run_paths(out) if out.is_dir() else []
    launched = (path for path in paths if any(next(path.glob(mark), None) for mark in _LEFT_BY_A_WORKER))
    if inside_run or not all(is_own(RunFolder(path).run) for path in launched):
        raise InputError(
            f"{out} belongs to a study, whose files would be overwritten: choose another {option('out')}, "
            "and combine the two with `compogen report`"
        )
