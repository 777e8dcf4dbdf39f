"""The parts that a page is made of, and what a caller may add to a report."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from compogen.report.results import Caveats, SplitResults
from compogen.report.terms import Terms


class Links(NamedTuple):
    lead: str
    anchors: Mapping[str, str]
    """Each link's text, and where on the page it leads."""


class Section:
    """A heading over text, tables, figures and further sections. Blocks that are None or empty are left out."""

    def __init__(self, anchor: str, title: str, *blocks: object) -> None:
        self.anchor, self.title, self.blocks = anchor, title, list(filter(None, blocks))

    def __bool__(self) -> bool:
        """A section with only text is left out too, since that text describes what is missing."""
        return any(not isinstance(block, str | Terms | Links) for block in self.blocks)


class Details(Section):
    """A section that opens on a click."""

    def __init__(self, title: str, *blocks: object, shut: bool = True) -> None:
        super().__init__("", title, *blocks)
        self.shut = shut


class Additions(NamedTuple):
    caveats: Caveats = lambda models: []
    """Shown at the top of the page, and with every table and figure of those models."""
    chapters: Callable[[Sequence[SplitResults]], list[Section]] = lambda splits: []
    first_data: Collection[str] = ()
    """The data sets whose chapters come before the others."""


NO_ADDITIONS = Additions()
