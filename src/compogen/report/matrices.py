"""The matrices behind the metrics, codes by factors, as shaded grids."""

from dataclasses import dataclass

from compogen.metrics import METRICS
from compogen.report.runs import SUBSETS, Arm
from compogen.report.table import ABSENT, Cell, number
from compogen.store.scores import Matrix

MOST_CODES = 16
MOST_FACTORS = 16
MOST_MATRICES = 16


@dataclass(frozen=True)
class Heatmap:
    title: str
    row_noun: str
    factors: list[str]
    rows: dict[int, list[Cell]]
    note: str


@dataclass(frozen=True)
class Heatmaps:
    title: str
    maps: list[Heatmap]


def heatmaps(arm: Arm) -> Heatmaps | None:
    """The lowest seed that has any. Codes come in no fixed order, so a mean over seeds would mean nothing."""
    for trial in arm.trials:
        if matrices := [matrix for matrix in trial.matrices() if matrix.metric in METRICS]:
            subset = max({matrix.subset for matrix in matrices}, key=SUBSETS.index)
            several_modes = len({matrix.mode for matrix in matrices}) > 1
            maps = [_heatmap(matrix, several_modes) for matrix in matrices if matrix.subset == subset]
            title = f"{arm.label}, seed {trial.run.seed}, {subset} items"
            if len(maps) > MOST_MATRICES:
                title += f" (the first {MOST_MATRICES} of {len(maps)} matrices)"
            return Heatmaps(title, maps[:MOST_MATRICES])
    return None


def _heatmap(matrix: Matrix, name_mode: bool) -> Heatmap:
    noun = METRICS[matrix.metric].row_noun
    peaks = [max((value for value in row if value is not None), default=0.0) for row in matrix.values]
    strongest = sorted(sorted(range(len(peaks)), key=lambda index: -peaks[index])[:MOST_CODES])
    darkest = max(peaks, default=0.0)

    def cell(value: float | None) -> Cell:
        if value is None:
            return Cell(ABSENT, hint="undefined", style="absent")
        shade = max(value, 0.0) / darkest if darkest > 0 else 0.0
        return Cell(number(value, digits=2), hint=f"{value:.4g}", shade=shade)

    notes = ["Rows are the tokens that occur, in the order of their ids."] if noun == "token" else []
    if len(strongest) < len(peaks):
        notes.append(f"The {MOST_CODES} of {len(peaks):,} {noun}s with the largest values.")
    if len(matrix.factors) > MOST_FACTORS:
        notes.append(f"The first {MOST_FACTORS} of {len(matrix.factors):,} factors.")
    title = f"{METRICS[matrix.metric].label}: {matrix.name.replace('_', ' ')}"
    title += ", nats" if matrix.name == "mutual_information" else ""
    return Heatmap(
        f"{title} ({matrix.mode})" if name_mode else title,
        "row" if noun == "token" else noun,
        matrix.factors[:MOST_FACTORS],
        {index: list(map(cell, matrix.values[index][:MOST_FACTORS])) for index in strongest},
        " ".join(notes),
    )
