"""Read what earlier releases stored, and mark the scores that a later fix may change.

Nothing on disk is rewritten. A marked score is made again by the command that made it, if its model is still there.
"""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from compogen.caveats import Caveat
from compogen.spec.run import Run
from compogen.store.scores import REVISION, ScoreFile, ScoreRow

ROUNDING = "stored when `linear` could fit float32 rounding, so it may change if it is made again"
SIDES = "stored when a column of sides could pass for a factor, as {!r} may have"
PROBE = "stored by compogen 0.1, whose `probe` chose its penalty in another way, so it may change if it is made again"
OUTSIDE = (
    "stored by compogen 0.1, which could misread a model's features in ways since mended: score it again"
)
OWN_DATA = (
    "stored by compogen 0.1, which could misread transparent images and the names of classes: run it again"
)
_SIDE_TITLE = re.compile(r"(data_?)?(split|partition|fold|(sub)?set)|(is_?)?(train|test)")
_SCORE_FILE = TypeAdapter(ScoreFile)


def migrate_spec(spec: Any) -> Any:
    """Before format 3, a run's caveats were plain sentences about its source."""
    caveats = [["source", each] if isinstance(each, str) else each for each in spec.get("caveats", ())]
    return spec | {"caveats": caveats}


def migrate_scores(content: Any, run: Run) -> ScoreFile:
    """A stored file of scores, in today's form. Any other content raises KeyError, TypeError or ValueError."""
    if content["rows"] and "note" in content["rows"][0]:
        content = content | {"rows": _with_typed_caveats(content["rows"], content.get("revision", 0))}
    stored = _SCORE_FILE.validate_python({"revision": 0} | content)
    if stored.revision >= REVISION:
        return stored
    rows = [row.with_caveats(_doubts(row, stored, run)) for row in stored.rows]
    return replace(stored, rows=rows)


def _with_typed_caveats(rows: list[dict[str, Any]], revision: int) -> list[dict[str, Any]]:
    """Before format 3, one text held either a row's reason or its caveats."""
    of_factors: dict[tuple[str, ...], list[str]] = defaultdict(list)
    migrated = []
    for row in map(dict, rows):
        note, texts = row.pop("note"), list[str]()
        if row["status"] == "ok" and row["readout"]:
            texts, note = note.split("; ") if note else [], ""
            # In the first release a caveat stood in its factor's row alone, without the factor's name.
            if revision == 0:
                own = of_factors[row["mode"], row["subset"], row["metric"].replace("exact_match", "accuracy")]
                if row["factor"] == "mean":
                    texts += own
                else:
                    texts = [f"{row['factor']}: {text}" for text in texts]
                    own += texts
        migrated.append(row | {"reason": note, "caveats": [["readout", text] for text in texts]})
    return migrated


def _doubts(row: ScoreRow, stored: ScoreFile, run: Run) -> list[Caveat]:
    if row.value is None or not row.mode:
        return []
    doubts = {PROBE: row.readout == "probe", OUTSIDE: run.kind == "outside"}
    doubts[OWN_DATA] = run.kind != "outside" and Path(run.data.source or "").is_absolute()
    if stored.revision == 0:
        doubts[ROUNDING] = row.readout == "linear" and row.metric in ("r2", "r2_grid")
        doubts |= {
            SIDES.format(each.factor): True
            for each in stored.rows
            if _SIDE_TITLE.fullmatch(each.factor or "")
        }
    return [Caveat("version", doubt) for doubt, applies in doubts.items() if applies]
