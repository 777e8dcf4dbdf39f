"""`compogen run --dry-run`."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from compogen.api.display import duration
from compogen.cli.output import console, print_table, print_warning
from compogen.launch.machine import share_cores, threads_for
from compogen.launch.study import local_capacity
from compogen.spec.run import Run
from compogen.store.results import varying_settings
from compogen.study.estimate import Estimate, estimate_runs
from compogen.study.plan import Plan

HEADER = ("run", "data", "split", "seed", "steps", "settings", "state", "time", "disk")


def print_estimate(plan: Plan, out: Path) -> None:
    runs = [*(entry.run for entry in plan.entries), *plan.unfetched]
    capacity = local_capacity(plan.launching, runs)
    share = share_cores(runs, capacity.cores, capacity.at_once)
    # An outside model is scored in this process, with every core.
    threads = {"trained": share, "control": 1, "outside": capacity.cores}
    with console.status("timing a few steps of each kind of run"):
        estimates = list(estimate_runs(plan, out, lambda run: threads_for(run, threads[run.kind])))
    keys = [key for key in varying_settings(runs) if key.startswith(("models.", "train."))]
    print_table(f"{plan.name}, in {out}", HEADER, [_row(estimate, keys) for estimate in estimates])

    seconds = [estimate.seconds for estimate in estimates]
    if capacity.gpus:
        side_by_side = sum(seconds) / capacity.at_once
    else:
        core_seconds = sum(estimate.seconds * estimate.threads for estimate in estimates)
        side_by_side = max(core_seconds / capacity.cores, sum(seconds) / capacity.at_once)
    disk_bytes = sum(estimate.disk_bytes for estimate in estimates)
    free = shutil.disk_usage(next(path for path in (out, *out.absolute().parents) if path.exists())).free
    machine = f"{capacity.gpus} GPUs" if capacity.gpus else f"{capacity.cores} cores"
    print()
    for noun in ("runs", "controls"):
        print(_count([one for one in estimates if (one.run.kind == "control") == (noun == "controls")], noun))
    print(
        f"The rest needs about {duration(max(side_by_side, *seconds))} on this machine's {machine}, and "
        f"{size(disk_bytes)} of disk ({size(free)} are free). The metrics' time is not counted."
    )
    if disk_bytes > free:
        print_warning(f"{out} has too little room for the study")
    for name in dict.fromkeys(run.data.name for run in plan.unfetched):
        print(f"{name} is not on this machine, so rendered images were timed: `compogen data fetch {name}`.")


def _row(estimate: Estimate, keys: Sequence[str]) -> tuple[str, ...]:
    run, done = estimate.run, estimate.state == "done"
    return (
        run.model.name if estimate.state == "needs data" else run.id,
        run.data.name,
        run.data.split,
        str(run.seed),
        f"{run.last_step:,}" if run.last_step else "",
        _settings(run, keys),
        estimate.state,
        "" if done else duration(estimate.seconds),
        "" if done else size(estimate.disk_bytes),
    )


def _settings(run: Run, keys: Sequence[str]) -> str:
    settings = run.settings()
    shown = (key for key in keys if key in settings and key != "train.steps")
    return " ".join(f"{key.partition('.')[2]}={settings[key]}" for key in shown)


def _count(estimates: Sequence[Estimate], noun: str) -> str:
    done = Counter(estimate.state for estimate in estimates)["done"]
    return f"{len(estimates)} {noun}: {done} done, {len(estimates) - done} to do."


def size(n_bytes: int) -> str:
    """
    >>> size(300_000), size(2_500_000_000)
    ('0.3 MB', '2.5 GB')
    """
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.1f} MB"
