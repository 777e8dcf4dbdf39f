"""How the work on one run is followed, and called off."""

from typing import Any

from compogen import progress


class Monitor:
    """Shows progress in the calling process. A worker's monitor writes it to the run's folder instead."""

    def __init__(self, label: str = "") -> None:
        self.label = label

    def report(self, activity: str = "", **status: Any) -> None:
        """Say what is being done. `status` holds any other fields of `Status` that have changed."""
        progress.report(f"{self.label}: {activity}".removesuffix(": "), 0, None)

    def should_stop(self) -> bool:
        return False

    def before_saving(self) -> None:
        """Called before a result is stored. It may raise, to keep that result out of the folder."""
