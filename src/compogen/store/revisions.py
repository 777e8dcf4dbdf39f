"""Scores that were stored before a fix that may change them. They are marked until they are made again."""

import re
from collections import defaultdict
from dataclasses import replace

from compogen.spec.run import Run
from compogen.store.pieces import REVISION, Piece, Row, joined

ROUNDING = "stored when `linear` could fit float32 rounding, so it may change if it is made again"
GUESSES = "stored when rows were matched by position and an encoder's layout was guessed: score it again"
SIDES = "stored when a column of sides could pass for a factor, as {!r} may have"
_SIDE_TITLE = re.compile(r"(data_?)?(split|partition|fold|(sub)?set)|(is_?)?(train|test)")


def judged(piece: Piece, run: Run) -> Piece:
    if piece.revision >= REVISION:
        return piece
    suspects = dict.fromkeys(row.factor for row in piece.rows if _SIDE_TITLE.fullmatch(row.factor or ""))
    general = joined([GUESSES] * (run.kind == "outside") + [SIDES.format(name) for name in suspects])
    rows = _with_notes_on_means(piece.rows)
    doubts = [general if row.value is not None and row.mode else "" for row in rows]
    for position, row in enumerate(rows):
        if row.readout == "linear" and row.metric in ("r2", "r2_grid") and row.value is not None:
            doubts[position] = joined([ROUNDING, general])
    marked = [row.noting(doubt) if doubt else row for row, doubt in zip(rows, doubts, strict=True)]
    return replace(piece, rows=marked, stale=any(doubts))


def _with_notes_on_means(rows: list[Row]) -> list[Row]:
    """A caveat used to stand in one factor's row alone, which comes before its mean."""
    notes: dict[tuple[object, ...], list[str]] = defaultdict(list)
    noted = []
    for row in rows:
        own = notes[row.mode, row.subset, row.metric.replace("exact_match", "accuracy")]
        if row.status == "ok" and row.factor == "mean":
            row = row.noting(joined(own)) if own else row
        elif row.status == "ok" and row.readout and row.note:
            row = row._replace(note=f"{row.factor}: {row.note}")
            own.append(row.note)
        noted.append(row)
    return noted
