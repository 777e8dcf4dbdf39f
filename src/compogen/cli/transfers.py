"""One line of progress for whatever this process is doing: a download, a pass over a file, a readout."""

import contextlib
import time
from collections.abc import Iterator

from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from compogen.cli.output import console

_SECONDS_BETWEEN_LINES = 15.0


@contextlib.contextmanager
def showing_transfers(silent_seconds: float = _SECONDS_BETWEEN_LINES) -> Iterator[None]:
    """A bar on a terminal, and elsewhere a line now and then."""
    from compogen.data.progress import listening

    current, next_line = "", time.monotonic() + silent_seconds

    def listen(task: str, done: int, total: int | None) -> None:
        nonlocal current, next_line
        line = f"{task}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB" if total else task
        if task != current:
            current = task
            bars.remove_task(bars.task_ids[0])
            bars.add_task(line, total=total, completed=done)
        bars.update(bars.task_ids[0], description=line, completed=done)
        if not console.is_terminal and time.monotonic() >= next_line:
            console.print(line)
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    columns = BarColumn(20), TextColumn("{task.description}", markup=False), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        bars.add_task("reading the input", total=None)
        with listening(listen):
            yield
