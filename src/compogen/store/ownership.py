"""The right to write in a folder, held by one process at a time on any host."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from compogen.formats.atomic import fenced

LEASE_SECONDS = 60.0
"""How long an owner on another host may stay silent before it counts as dead. Part of the format."""

_MARKER = "owner.lock"
_HEARTBEAT_SECONDS = 5.0


class LostOwnership(BaseException):
    """This process was silent for so long that another took the folder over. It must write nothing more."""


class Ownership:
    """A lease with a heartbeat, not `flock`, which many cluster file systems do not carry between hosts.

    A dead owner on this host is replaced at once. Any other is replaced once this object has seen it silent for
    `LEASE_SECONDS`, so clocks need not agree, and whoever waits must keep trying with the same object.
    """

    def __init__(self, directory: Path, *, marker: str = _MARKER) -> None:
        from filelock import SoftFileLease

        self._marker = directory / marker
        self._lease = SoftFileLease(
            self._marker,
            lease_duration=LEASE_SECONDS,
            heartbeat_interval=_HEARTBEAT_SECONDS,
            thread_local=False,
        )

    def take(self) -> bool:
        """Become the owner, unless there is one."""
        from filelock import Timeout

        self._remove_abandoned_marker()
        # Where a file system cannot swap two names, the first try only clears a dead owner away.
        for _ in range(2):
            with contextlib.suppress(Timeout):
                self._lease.acquire(blocking=False)
                return True
        return False

    def wait_and_take(self, gives_up: Callable[[], object] = lambda: False) -> bool:
        """Become the owner when the turn comes. `gives_up` is asked for as long as there is a wait."""
        while not self.take():
            if gives_up():
                return False
            time.sleep(0.2)
        return True

    def confirm(self) -> None:
        if self.is_lost():
            raise LostOwnership

    def fencing(self) -> contextlib.AbstractContextManager[None]:
        """Inside this, no file takes its name once the folder has another owner."""
        return fenced(self.confirm)

    def release(self) -> None:
        # A marker that cannot be removed expires by itself.
        with contextlib.suppress(OSError):
            self._lease.release()

    def is_lost(self) -> bool:
        """Whether another process took over, as it may while this one is suspended or cut off."""
        if self._lease.compromise is not None or not self._marker.exists():
            return True
        owner = self._lease.owner
        return owner is not None and owner.token != self._lease.token

    def _remove_abandoned_marker(self) -> None:
        """Two kinds that filelock respects: a zombie's, and the empty one that a power cut can leave."""
        with contextlib.suppress(OSError):
            marker, owner = self._marker.stat(), self._lease.owner
            blank = marker.st_size == 0 and time.time() - marker.st_mtime > LEASE_SECONDS
            # filelock may add "?" and a container's number to the host's name.
            zombie = owner is not None and _is_zombie(owner.hostname.partition("?")[0], owner.pid)
            if (blank or zombie) and self._marker.stat().st_mtime_ns == marker.st_mtime_ns:
                self._marker.unlink()


@contextlib.contextmanager
def taking_turns(
    directory: Path, marker: str = _MARKER, waiting: Callable[[], None] = lambda: None
) -> Iterator[Ownership]:
    """Wait for the folder's lock, and hold it inside the block. `waiting` is called meanwhile, and may raise."""
    ownership = Ownership(directory, marker=marker)
    try:
        ownership.wait_and_take(waiting)
        yield ownership
    finally:
        ownership.release()


def has_heartbeat(directory: Path) -> bool:
    """Whether some owner gave a sign of life of late. It trusts the clocks, so it only informs."""
    try:
        return time.time() - (directory / _MARKER).stat().st_mtime < LEASE_SECONDS
    except OSError:
        return False


def is_known_dead(host: str, pid: int) -> bool:
    """Nothing is known of another host's processes, nor on Windows, where signal 0 is no mere question."""
    if host != socket.gethostname() or os.name != "posix":
        return False
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return _is_zombie(host, pid)


def _is_zombie(host: str, pid: int) -> bool:
    """Dead but still listed, as a killed launcher's workers stay for good in a container with no init."""
    try:
        return host == socket.gethostname() and b") Z " in Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return False
