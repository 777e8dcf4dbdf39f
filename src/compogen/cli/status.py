"""`compogen status`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from compogen.api.display import duration
from compogen.cli.output import print_table

HEADER = ("run", "data", "seed", "state", "step", "steps/s", "left", "host", "device", "note")


def status(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder, or one run's.")],
) -> None:
    """Show each run's state, step, rate, time left, host and device, and the cause of each failure."""
    from compogen.store.finding import find_runs
    from compogen.store.state import run_status

    rows, states = [], Counter[str]()
    folders = find_runs([directory])
    statuses = list(map(run_status, folders))
    if any(now.state == "queued" for now in statuses):
        from compogen.launch.slurm.follow import statuses_in_view_of_queue

        statuses = statuses_in_view_of_queue(folders)
    for folder, now in zip(folders, statuses, strict=True):
        run = folder.run
        states[now.state] += 1
        notes = [now.cause, f"log: {folder.path / now.log}" if now.log else "", now.activity]
        if now.state == "done":
            notes = [str(folder.collapse() or "")]
        rows.append(
            (
                run.id,
                run.data.name,
                str(run.seed),
                now.state,
                f"{now.step}/{run.last_step}" if run.last_step else "",
                f"{now.rate:.1f}" if now.rate else "",
                duration(now.seconds_left),
                now.host,
                ", ".join(dict.fromkeys(folder.devices)),
                "; ".join(filter(None, [*notes, *folder.damage(only_as_json=True)])),
            )
        )
    print_table("", HEADER, rows, [", ".join(f"{count} {state}" for state, count in states.most_common())])
