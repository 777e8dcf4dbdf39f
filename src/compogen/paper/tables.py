"""Tables 3 and 4 of the paper's supplement, with its numbers beside ours where the settings match."""

from collections.abc import Callable, Sequence
from itertools import product

from compogen.paper.experiments import (
    PAPER_LABELS,
    PAPER_MODES,
    PAPER_READOUTS,
    PAPER_SCORES,
    PaperResults,
    name_of,
    stand_in,
)
from compogen.paper.recipe import departures
from compogen.readouts import SCORE_LABELS
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.results import ModelResults
from compogen.report.score_tables import spread_cells
from compogen.report.sections import Details, Links, Section
from compogen.report.table import ABSENT, Cell, Table

_DSPRITES_SIZES = [3, 6, 10, 32, 32]
SUBSET_NAMES = {"labelled": "S-train", "train": "US-train", "test": "Test"}

# Accuracy and R², in per cent, as the supplement prints them. A star marks a misprint.
TABLE_3 = {
    ("oracle", "linear"): ("100", "100"),
    ("oracle", "gbt"): ("100", "100"),
    ("oracle-squared", "linear"): ("94.7*", "100*"),
    ("oracle-squared", "gbt"): ("100", "100"),
}
_TABLE_4_COLUMNS = [(family, mode) for family in ("vae", "el") for mode in PAPER_MODES]
_TABLE_4_ROWS = {
    ("labelled", "linear"): "99.93/94.48 73.27/64.83 100/95.99 100/92.55 46.13/13.35 100/99.39",
    ("train", "linear"): "84.83/84.15 70.89/63.13 98.74/71.29 91.02/84.7 39.11/9.92 99.99/98.04",
    ("test", "linear"): "84.3/83.9 70.98/63.1 97.88/73.98 90.56/84.6 38.8/9.5 99.94/97.85",
    ("labelled", "gbt"): "100/96.44 99.33/93.64 100/98.81 100/95.86 96.93/83.63 100/99.83",
    ("train", "gbt"): "77.67/79.44 76.8/77.57 97.73/88.34 81.58/81.02 56.19/58.53 99.53/95.83",
    ("test", "gbt"): "76.76/78.95 76.09/77.26 96.83/87.82 80.86/90.56* 54.84/57.36 99.52/95.68",
}
TABLE_4 = {
    (*column, *row): tuple(cell.split("/"))
    for row, cells in _TABLE_4_ROWS.items()
    for column, cell in zip(_TABLE_4_COLUMNS, cells.split(), strict=True)
}
_MISPRINT = (
    "* As printed, and probably a misprint, since its US-train value is 81.02: compare nothing with it."
)


def _mismatch(results: PaperResults) -> str | None:
    """Why the supplement's numbers do not belong beside ours, if they do not."""
    sizes = [factor["size"] for factor in results.summary.get("factors", [])]
    if results.dataset != "dsprites" or sizes != _DSPRITES_SIZES:
        return "its data is dSprites"
    if results.factors["accuracy"] != ["shape"]:
        return "it classifies shape alone"
    if not results.has_paper_split:
        return "its split is random:0.1"
    return None if results.shared_labels == PAPER_LABELS else f"it uses {PAPER_LABELS} labels"


def _model_mismatch(model: ModelResults) -> str | None:
    differences = "; ".join(filter(None, [stand_in(model), departures([model])])).split("; ")
    return f"ours differ in {listing(differences, most=3)}" if any(differences) else None


def _beside_note(mismatch: str | None) -> str:
    if mismatch:
        return f"The paper's numbers are not set beside these, since {mismatch}."
    return "The paper's numbers are for the same settings, with seeds of its own."


def tables_section(
    splits: Sequence[PaperResults], links: Callable[[None, PaperResults], Links | None]
) -> Section:
    fourth = [block for one in splits if (table := table_4(one)) for block in (table, links(None, one))]
    printed = Details("The paper's own Table 4", table_4_as_printed()) if fourth else None
    return Section("tables", "Tables", *map(table_3, splits), *fourth, printed)


def table_3(results: PaperResults) -> Table | None:
    scores, n_labels, mismatch = results.scores, results.shared_labels, _mismatch(results)
    oracles = {
        name: model for name in ("oracle", "oracle-squared") for model in results.family(name) if model.modes
    }
    rows = []
    for (name, model), readout in product(oracles.items(), PAPER_READOUTS):
        samples = [results.score(model, score, "latent", readout, n_labels=n_labels) for score in scores]
        if any(sample.evaluated for sample in samples):
            *ours, seeds = spread_cells(results, samples)
            printed = [] if mismatch else [Cell(text, style="paper") for text in TABLE_3[name, readout]]
            rows.append([Cell(name), Cell(READOUT_LABELS[readout]), *ours, *printed, seeds])
    if not rows:
        return None
    notes = [
        f"Readouts on the factors themselves, (index + 1) / size, and on their squares. Test items, {n_labels:,} "
        "labels; mean ± sample SD over seeds, in per cent.",
        _beside_note(mismatch),
    ]
    if not mismatch and "oracle-squared" in oracles:
        notes.append(
            "* As printed. The pair seems to be swapped: the protocol gives accuracy 100 and R² 94.7."
        )
    names = [SCORE_LABELS[score] for score in scores]
    header = ["representation", "readout", *names, *(f"paper's {n}" for n in names if not mismatch), "seeds"]
    notes += results.notes(oracles.values(), labels=[n_labels])
    return Table(
        f"table3-{results.slug}", f"Table 3: readouts on oracles ({results.title})", header, rows, notes, 2
    )


def table_4(results: PaperResults) -> Table | None:
    scores, n_labels = results.scores, results.shared_labels
    leads = results.headlines(["vae", "el"])
    mismatches = {family: _mismatch(results) or _model_mismatch(model) for family, model in leads.items()}
    beside = not all(mismatches.values())
    rows = []
    for (family, model), mode, readout in product(leads.items(), PAPER_MODES, PAPER_READOUTS):
        samples = [
            results.score(model, score, mode, readout, subset=subset, n_labels=n_labels)
            for subset, score in product(SUBSET_NAMES, scores)
        ]
        if any(sample.evaluated for sample in samples):
            names = [Cell(name_of(model, family)), Cell(mode), Cell(READOUT_LABELS[readout])]
            rows.append([*names, *[Cell("ours")] * beside, *spread_cells(results, samples)])
            if not mismatches[family]:
                source, printed = Cell("paper", style="paper"), _printed_cells(family, mode, readout)
                rows.append([*names, source, *printed, Cell(ABSENT, style="paper")])
    if not rows:
        return None
    notes = [f"{_subsets_note(n_labels)} Mean ± sample SD over seeds, in per cent."]
    for family, mismatch in mismatches.items():
        whose = f"{name_of(leads[family], family)}: " if len(set(mismatches.values())) > 1 else ""
        notes.append(whose + _beside_note(mismatch))
    if any(cell.text.endswith("*") for row in rows for cell in row):
        notes.append(_MISPRINT)
    words = ["model", "mode", "readout", *["source"] * beside]
    notes = list(dict.fromkeys(notes)) + results.notes(leads.values(), labels=[n_labels], stand_ins=True)
    title = f"Table 4: scores on three subsets ({results.title})"
    return Table(
        f"table4-{results.slug}", title, [*words, *_subset_columns(scores), "seeds"], rows, notes, len(words)
    )


def table_4_as_printed() -> Table:
    """For reference, where the settings differ and the two sets of numbers must not share a table."""
    rows = []
    for (family, mode), readout in product(_TABLE_4_COLUMNS, PAPER_READOUTS):
        names = map(Cell, [name_of(None, family), mode, READOUT_LABELS[readout]])
        rows.append([*names, *_printed_cells(family, mode, readout)])
    title = "The supplement's Table 4: dSprites, split random:0.1, 500,000 steps"
    header = ["model", "mode", "readout", *_subset_columns(PAPER_SCORES)]
    return Table(None, title, header, rows, [f"{_subsets_note(PAPER_LABELS)} In per cent.", _MISPRINT], 3)


def _printed_cells(family: str, mode: str, readout: str) -> list[Cell]:
    texts = (text for subset in SUBSET_NAMES for text in TABLE_4[family, mode, subset, readout])
    return [Cell(text, style="paper") for text in texts]


def _subset_columns(scores: Sequence[str]) -> list[str]:
    return [f"{subset} {SCORE_LABELS[score]}" for subset, score in product(SUBSET_NAMES.values(), scores)]


def _subsets_note(n_labels: int) -> str:
    return f"S-train: the {n_labels:,} labelled items. US-train: the train side. Test: unseen combinations."
