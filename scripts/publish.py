"""Copy the `cpu` study's finished runs into results/cpu, and rebuild its results.csv.

From the repository's root: .venv/bin/python -m scripts.publish runs/cpu
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path

from compogen.spec.run import Run
from compogen.store.folder import RunFolder, find_runs
from compogen.store.results import write_results
from compogen.study.folders import existing_folders, is_finished
from compogen.study.grid import load_study
from compogen.study.plan import plan_study

PUBLISHED = Path(__file__).parents[1] / "results" / "cpu"
RECORDS = (
    "run.json",
    "split.json",
    "split.npz",
    "log.jsonl",
    "evaluation/*/samples.npz",
    "evaluation/*/*/*.json",
)
"""Checkpoints are too large to commit, and state.json names the host."""


def planned_runs(study: str, *only: str) -> list[Run]:
    return [member.run for member in plan_study(load_study(study, only=only)).runs]


def publish(study: str, source: Path, destination: Path) -> list[Run]:
    """Returns the runs that are still unpublished. A published run is never replaced."""
    folders, published = existing_folders(source), existing_folders(destination)
    with_weights = {
        run.id for run in planned_runs(study, "headline") if run.kind == "trained" and run.seed == 0
    }
    waiting = []
    for run in planned_runs(study):
        if run.id in published:
            continue
        folder = folders.get(run.id)
        if folder and folder.run == run and is_finished(folder):
            copy_run(folder, RunFolder.locate(destination, run), weights=run.id in with_weights)
        else:
            waiting.append(run)
    if existing_folders(destination):
        write_results(find_runs([destination]), destination / "results.csv")
    return waiting


def copy_run(folder: RunFolder, target: Path, *, weights: bool) -> None:
    files = [file for pattern in RECORDS for file in folder.path.glob(pattern)]
    if weights:
        files.append(folder.weights_path(folder.run.last_step))
    # run.json goes last, since it is what makes the copy count as published.
    for file in reversed(files):
        copy = target / file.relative_to(folder.path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.publish", description=__doc__)
    parser.add_argument("source", type=Path, help="the folder that `compogen run cpu` wrote")
    waiting = publish("cpu", parser.parse_args().source, PUBLISHED)
    print(f"{len(waiting)} runs and controls are not published yet")
    arms = Counter(
        (run.model.name, run.data.split, run.last_step) for run in waiting if run.kind == "trained"
    )
    for (model, split, steps), count in arms.items():
        print(f"  {count} × {model}, {split}, {steps:,} steps")


if __name__ == "__main__":
    main()
