"""`kill -9` of a whole launch, at a random moment of each phase of its work."""

import signal
import time

from compogen.store.finding import run_paths
from compogen.store.folder import RunFolder
from compogen.store.state import run_status
from tests.launch.helpers import Launch, saved_step, state_of, wait_for

_PARTIAL_CHECKPOINTS = "runs/*/.checkpoint-*.partial"


def _steps_saved(out):
    return sum(map(saved_step, out.glob("runs/*")))


def _is_in(out, state):
    # The recorded state may be a killed worker's, which `run_status` sees through.
    recorded = [path for path in out.glob("runs/*") if state_of(path).get("state") == state]
    return any(run_status(RunFolder(path)).state == state for path in recorded)


def _is_reporting(out):
    paths = run_paths(out)
    return bool(paths) and all(state_of(path).get("state") == "done" for path in paths)


LONGEST_DELAYS = {"training": 0.3, "checkpointing": 0.0, "evaluating": 0.15, "reporting": 2.0}
"""For each phase, the most seconds from its first sign to the kill."""


def kill_once(directory, phase, random, *settings):
    """Launch, and kill at a random moment after `phase` begins. Return the phase that was hit, if any.

    That is read from what the dead left behind, since a busy machine may be late with the kill.
    """
    out = directory / "out"
    earlier_partials = set(out.glob(_PARTIAL_CHECKPOINTS))
    earlier_steps = _steps_saved(out)
    signs = {
        "training": lambda: _steps_saved(out) > earlier_steps,
        "checkpointing": lambda: set(out.glob(_PARTIAL_CHECKPOINTS)) - earlier_partials,
        "evaluating": lambda: _is_in(out, "evaluating"),
        "reporting": lambda: _is_reporting(out),
    }
    with Launch(directory, *settings) as launch:

        def has_begun():
            return signs[phase]() or signs["reporting"]() or launch.process.poll() is not None

        wait_for(lambda: signs["training"]() or has_begun(), phase)
        wait_for(has_begun, phase, pause=0.0005 if phase == "checkpointing" else 0.01)
        time.sleep(random.uniform(0, LONGEST_DELAYS[phase]))
        launch.signal_all(signal.SIGKILL)
        if launch.process.wait() == 0:
            return None
        launch.end(-signal.SIGKILL)
    if signs["checkpointing"]():
        return "checkpointing"
    if signs["reporting"]():
        return "reporting"
    return (
        "training"
        if any(state_of(path).get("state") == "training" for path in run_paths(out))
        else "evaluating"
    )
