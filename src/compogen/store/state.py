"""How a run is getting on.

`state.json` only informs. Whether a run is done follows from its pieces of evaluation.
"""

import contextlib
import dataclasses
import socket
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from compogen.store.folder import RunFolder
from compogen.store.ownership import has_heartbeat, is_known_dead

ERROR_LOG = "error.log"

State = Literal["pending", "queued", "training", "evaluating", "stopped", "failed", "done"]


@dataclass(frozen=True)
class Status:
    state: State
    step: int = 0
    loss: float | None = None
    rate: float | None = None
    """Steps a second."""
    seconds_left: float | None = None
    activity: str = ""
    host: str = ""
    pid: int | None = None
    cause: str = ""
    """Why the run failed or stopped."""
    log: str = ""
    """The file that says more of a failure, relative to the run's folder."""
    warnings: tuple[str, ...] = ()

    @property
    def active(self) -> bool:
        return self.state in ("training", "evaluating")


_STATUS = TypeAdapter(Status)


def write_status(folder: RunFolder, status: Status) -> None:
    # A full disk must surface where work is at stake, and must not hide the error that is being recorded.
    with contextlib.suppress(OSError):
        folder.write_json("state.json", dataclasses.asdict(status), indent=1, durable=False)


def log_error(folder: RunFolder, text: str) -> None:
    """Add to `ERROR_LOG`, under the time and the host."""
    heading = f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z} on {socket.gethostname()}"
    with contextlib.suppress(OSError), (folder.path / ERROR_LOG).open("a", encoding="utf-8") as log:
        log.write(f"{heading}\n{text.rstrip()}\n\n")


def run_status(folder: RunFolder) -> Status:
    """The run's state as the folder shows it, seeing through what a dead owner left behind."""
    status = _recorded_status(folder)
    if status.state == "failed" or (status.active and _owner_lives(folder, status)):
        return status
    idle = dataclasses.replace(status, rate=None, seconds_left=None, activity="")
    present, needed = folder.count_scores()
    if present == needed:
        return dataclasses.replace(idle, state="done", step=folder.run.last_step, cause="")
    idle = dataclasses.replace(idle, step=saved_step(folder))
    if status.active:
        return dataclasses.replace(idle, state="stopped", cause="its process died")
    if status.state == "queued":
        return dataclasses.replace(idle, activity=status.activity)
    return dataclasses.replace(idle, state="pending") if status.state == "done" else idle


def saved_step(folder: RunFolder) -> int:
    return max(folder.checkpoint_steps() + folder.weight_steps(), default=0)


def _recorded_status(folder: RunFolder) -> Status:
    try:
        return _STATUS.validate_python(folder.read_json("state.json"))
    except ValidationError:
        return Status("pending")


def _owner_lives(folder: RunFolder, status: Status) -> bool:
    return has_heartbeat(folder.path) and not (status.pid and is_known_dead(status.host, status.pid))
