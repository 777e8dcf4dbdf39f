"""Runs pared down to what others need of them."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from compogen.errors import InputError
from compogen.store.archive import write_archive
from compogen.store.files import MemoryFiles
from compogen.store.folder import RunFolder
from compogen.store.state import run_status, write_status

LOG_ROWS = 100


def pare_down(folder: RunFolder) -> MemoryFiles:
    """The run's spec, split and scores, a thinned log, and why it failed if it did. No item or host is in it."""
    files = MemoryFiles(RunFolder.locate(Path(), folder.run))
    for name in ("run.json", "split.json", "split.npz"):
        if (content := folder.files.read(name)) is not None:
            files.write(name, content)
    pared = RunFolder(files)
    for step in folder.scored_steps():
        for name in folder.run.score_names:
            if (content := folder.files.read(folder.score_path(step, name))) is not None:
                files.write(folder.score_path(step, name), content)
    for fit in folder.run.evaluate.fits():
        if diagnosis := folder.read_diagnosis(folder.run.last_step, fit.name):
            pared.write_diagnosis(
                folder.run.last_step, fit.name, diagnosis.model_copy(update={"previews": {}, "slots": {}})
            )
    if rows := folder.log.rows():
        pared.log.rewrite(rows[:: -math.ceil(len(rows) / LOG_ROWS)][::-1])
    if (status := run_status(folder)).state == "failed":
        write_status(pared, dataclasses.replace(status, host="", log=""))
    return files


def archive_runs(folders: Sequence[RunFolder], path: Path) -> None:
    if not path.name.endswith(".tar.xz"):
        raise InputError(f"the archive's name, {path}, should end in .tar.xz")
    # Two folders may hold one run, scored in two ways.
    runs: dict[str, dict[str, bytes]] = {}
    for number, files in enumerate(map(pare_down, folders)):
        name = files.path.as_posix()
        runs[f"{number}/{name}" if name in runs else name] = files.contents
    write_archive(path, {f"{run}/{name}": content for run in runs for name, content in runs[run].items()})
