"""Publish a built-in study's finished runs in results/: the headline runs, and an archive of the rest.

From the repository's root: .venv/bin/python -m scripts.publish claims runs/claims
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path

from compogen.spec.run import Run
from compogen.store.archive import ARCHIVE
from compogen.store.finding import run_paths
from compogen.store.folder import RunFolder
from compogen.store.sharing import archive_runs, pare_down
from compogen.study.folders import existing_folders
from compogen.study.grid import load_study
from compogen.study.missing import is_finished
from compogen.study.plan import plan_study

RESULTS = Path(__file__).parents[1] / "results"


def planned_runs(study: str, *only: str) -> list[Run]:
    return [entry.run for entry in plan_study(load_study(study, only=only)).entries]


def publish(study: str, source: Path, destination: Path, *, headline: str = "headline") -> list[Run]:
    """Returns the runs that are still unpublished. The item `headline` keeps its weights, at seed 0."""
    published = existing_folders(destination)
    finished = {name: folder for name, folder in existing_folders(source).items() if is_finished(folder)}
    planned = planned_runs(study)
    published |= {
        run.id: finished[run.id] for run in planned if run.id in finished and finished[run.id].run == run
    }
    for run in planned_runs(study, headline):
        if run.seed == 0 and run.id in finished.keys() & published.keys() and finished[run.id].weight_steps():
            copy_with_weights(published[run.id], destination)
    on_disk = {path.name for path in run_paths(destination)}
    archive_runs([folder for name, folder in published.items() if name not in on_disk], destination / ARCHIVE)
    return [run for run in planned if run.id not in published]


def copy_with_weights(folder: RunFolder, destination: Path) -> None:
    """Checkpoints are too large to commit, and so are the weights of earlier steps."""
    RunFolder(pare_down(folder)).unpack_into(destination)
    copy, step = RunFolder.planned(destination, folder.run), folder.run.last_step
    shutil.copyfile(folder.weights_path(step), copy.weights_path(step))
    copy.write_samples(step, folder.read_samples(step) or {})
    for fit in folder.run.evaluate.fits():
        if diagnosis := folder.read_diagnosis(step, fit.name):
            copy.write_diagnosis(step, fit.name, diagnosis)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.publish", description=__doc__)
    parser.add_argument("study", help="its name")
    parser.add_argument("source", type=Path, help="the folder that `compogen run` wrote")
    arguments = parser.parse_args()
    waiting = publish(arguments.study, arguments.source, RESULTS / arguments.study)
    print(f"{len(waiting)} runs and controls are not published yet")
    counts = Counter((run.model.name, run.data.split, run.last_step) for run in waiting if run.trains)
    for (model, split, steps), count in counts.items():
        print(f"  {count} × {model}, {split}, {steps:,} steps")


if __name__ == "__main__":
    main()
