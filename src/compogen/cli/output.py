"""Printing. Results go to standard output, and everything else to standard error."""

import codecs
import sys
from collections.abc import Sequence

from rich.console import Console

from compogen.api.display import console

_STAND_INS = str.maketrans(
    {"−": "-", "–": "-", "─": "-", "±": "+/-", "²": "2", "×": "x", "β": "beta", "†": "+", "‡": "#"}
)


def spell_out(error: UnicodeError) -> tuple[str, int]:
    """For a stream whose encoding lacks a character. A `?` in place of a minus sign would be a wrong number."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_STAND_INS)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


SPELL_OUT = "compogen"
codecs.register_error(SPELL_OUT, spell_out)


def print_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[str] = ()
) -> None:
    out = Console(markup=False, highlight=False, emoji=False)
    if title:
        out.print(f"\n{title}", style="bold", soft_wrap=True)
    # Spelled as the stream will spell them, so that the columns line up.
    encoding = sys.stdout.encoding or "utf-8"
    header, *rows = (
        [cell.encode(encoding, SPELL_OUT).decode(encoding) for cell in row] for row in (header, *rows)
    )
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "  ".join(map(str.ljust, cells, widths)).rstrip()
        for cells in (header, ["─" * n for n in widths], *rows)
    ]
    # Plain lines, never wrapped or cut: a number must not lose a digit to a narrow terminal.
    out.print(lines[0], style="bold", soft_wrap=True)
    print("\n".join(lines[1:]), flush=True)
    for note in notes:
        out.print(note, style="dim", soft_wrap=True)


def print_warning(message: object) -> None:
    console.print(f"warning: {message}", style="yellow")


def print_error(message: object) -> None:
    console.print(f"error: {message}", style="red")
