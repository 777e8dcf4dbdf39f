"""The parts that a page is made of, and what a caller may add to a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from compogen.report.runs import Caveats, Task, no_caveats


class Section:
    """A heading over text, tables, figures and further sections. Blocks that are None or empty are left out."""

    def __init__(self, anchor: str, title: str, *blocks: object) -> None:
        self.anchor, self.title, self.blocks = anchor, title, list(filter(None, blocks))

    def __bool__(self) -> bool:
        """Words alone make no section: they speak of something that is not there."""
        return any(not isinstance(block, str) for block in self.blocks)


class Details(Section):
    """A section that opens on a click."""

    def __init__(self, title: str, *blocks: object, shut: bool = True) -> None:
        super().__init__("", title, *blocks)
        self.shut = shut


@dataclass(frozen=True)
class Additions:
    caveats: Caveats = no_caveats
    """Said at the top of the page, and with every table and figure of those arms."""
    chapters: Callable[[Sequence[Task]], list[Section]] = lambda tasks: []


NO_ADDITIONS = Additions()
