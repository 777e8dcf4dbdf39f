"""The folder that `score` writes in."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from compogen.errors import CompogenWarning, InputError, option
from compogen.spec.run import Run
from compogen.store.folder import RunFolder, find_runs, run_paths

_MARKS_OF_A_STUDY = ("*.safetensors", "state.json")


def refuse_study_folder(out: Path) -> None:
    """Scores stored there would replace the study's settings for its runs and controls, and its report."""
    inside_run = any((folder / "run.json").exists() for folder in (out, *out.resolve().parents))
    paths = run_paths(out) if out.is_dir() else []
    if inside_run or any(next(path.glob(mark), None) for path in paths for mark in _MARKS_OF_A_STUDY):
        raise InputError(
            f"{out} belongs to a study, whose files a score would overwrite: choose another {option('out')}, "
            "and combine the two with `compogen report`"
        )


def with_earlier_scores(fresh: Sequence[RunFolder], out: Path) -> list[RunFolder]:
    """These folders, and the others under `out` that they have not put out of date."""
    paths = {folder.path for folder in fresh}
    earlier = [folder for folder in find_runs([out]) if folder.path not in paths]
    outdated = [old for old in earlier if any(_supersedes(new.run, old.run) for new in fresh)]
    if outdated:
        names = ", ".join(sorted({folder.run.model.name for folder in outdated}))
        warnings.warn(
            f"{out} holds earlier scores of {names} from other content or settings; they are kept, but "
            f"left out of results.csv and report.html until `compogen report {out}` asks for everything",
            CompogenWarning,
            stacklevel=2,
        )
    return [*fresh, *(folder for folder in earlier if folder not in outdated)]


def _supersedes(new: Run, old: Run) -> bool:
    """Whether both would stand in one table under the same names, although they cannot be compared."""
    if (new.data.name, new.data.split) != (old.data.name, old.data.split):
        return False
    same_name = (new.model.name, new.model.options) == (old.model.name, old.model.options)
    return _conditions(new) != _conditions(old) or (same_name and new.model.digest != old.model.digest)


def _conditions(run: Run) -> list[object]:
    """What a score shares with its controls."""
    scored = [set(run.evaluate.fits()), set(run.evaluate.subsets), run.evaluate.max_items]
    return [run.data.fingerprint, run.data.split_digest, run.data.categorical, *scored]
