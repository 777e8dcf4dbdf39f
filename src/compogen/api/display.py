"""Progress as bars in a terminal or a notebook, and as a line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

# Markup is off, so that users' names stay text.
console = Console(
    stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
)

_SECONDS_BETWEEN_LINES = 15.0
_SECONDS_BETWEEN_DRAWINGS = 0.5
_BAR_WIDTH = 20

Bar = tuple[str, float | None]
"""What is being done, and the share of it that is done where that is known."""


def count_bar(done: int, total: int) -> Bar:
    return f"{done} of {total} done", done / total


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class Display:
    def __init__(self, live: Live | None, silent_seconds: float) -> None:
        self.overall: Bar | None = None
        """The whole job's progress, which stands above that of its parts."""
        self._live = live
        self._cell: Any = None
        self._in_notebook = in_notebook()
        self._due = time.monotonic() + (
            0 if live else min(silent_seconds, 1) if self._in_notebook else silent_seconds
        )

    def show(self, *bars: Bar) -> None:
        bars = (self.overall, *bars) if self.overall else bars
        if self._live:
            self._live.update(Text(_drawn(bars), no_wrap=True, overflow="ellipsis"))
        elif time.monotonic() >= self._due:
            pause = _SECONDS_BETWEEN_DRAWINGS if self._in_notebook else _SECONDS_BETWEEN_LINES
            self._due = time.monotonic() + pause
            if self._in_notebook:
                self._draw_in_cell(_drawn(bars))
            else:
                console.print(*(text for text, _ in bars), sep="\n")

    def close(self) -> None:
        if self._cell:
            self._draw_in_cell("")

    def _draw_in_cell(self, text: str) -> None:
        from IPython.display import Pretty, display

        if self._cell:
            self._cell.update(Pretty(text))
        else:
            self._cell = display(Pretty(text), display_id=True)


@contextlib.contextmanager
def displaying(silent_seconds: float = _SECONDS_BETWEEN_LINES) -> Iterator[Display]:
    """Inside this, whatever reports its progress is shown: a download, a pass over a file, a readout."""
    from compogen.progress import listening

    def listen(task: str, done: int, total: int | None, unit: str) -> None:
        scale, suffix = (1e6, " MB") if unit == "bytes" else (1, "")
        amount = f": {done / scale:,.0f} of {total / scale:,.0f}{suffix}" if total else ""
        display.show((task + amount, done / total if total else None))

    on_terminal = console.is_terminal and not in_notebook()
    with Live(console=console, transient=True) if on_terminal else contextlib.nullcontext() as live:
        display = Display(live, silent_seconds)
        with contextlib.closing(display), listening(listen):
            yield display


def displaying_in_notebook() -> contextlib.AbstractContextManager[object]:
    """A script's short calls stay silent."""
    return displaying() if in_notebook() else contextlib.nullcontext()


def _drawn(bars: tuple[Bar, ...]) -> str:
    """
    >>> _drawn((("training", 0.25), ("fitting", None)))
    '[=====               ] training\\nfitting'
    """
    return "\n".join(
        text if share is None else f"[{'=' * round(share * _BAR_WIDTH):{_BAR_WIDTH}}] {text}"
        for text, share in bars
    )


def duration(seconds: float | None) -> str:
    """
    >>> [duration(seconds) for seconds in (None, 42, 300, 9000, 900_000)]
    ['', '42 s', '5.0 min', '2.5 h', '10.4 days']
    """
    if seconds is None:
        return ""
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s"
