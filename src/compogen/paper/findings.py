"""The claims' verdicts, as tables."""

from collections.abc import Sequence

from compogen.paper.cast import FAMILY_NAMES, Cast
from compogen.paper.claims import CLAIMS, Claim
from compogen.paper.verdicts import Comparison, Finding
from compogen.report.caveats import length_notes, trouble_notes
from compogen.report.table import ABSENT, COLLAPSED, Cell, Table, by_seed, interval_text, number

RULE = (
    "Each claim is a set of comparisons, paired by seed. One is supported if its whole 95% t interval meets what the "
    "claim needs, and contradicted if none of the interval does; one seed gives no verdict. A claim is supported if "
    "all its comparisons are, and contradicted if any is. The intervals are not widened for their number. Effects "
    "are in points, or are correlations."
)
Findings = dict[Claim, Finding]


def judge(casts: Sequence[Cast]) -> dict[Cast, Findings]:
    """Every claim on every cast that has some of the paper's models."""
    relevant = (cast for cast in casts if any(map(cast.arms, FAMILY_NAMES)))
    return {cast: {claim: claim.test(cast) for claim in CLAIMS} for cast in relevant}


def verdict_table(cast: Cast, findings: Findings) -> Table:
    notes = [*length_notes(cast.task.models), *trouble_notes(cast.task.models), *cast.data_notes()]
    if not cast.has_paper_split:
        notes.append(
            "The paper makes its claims for the split random:0.1. These verdicts say whether they carry over."
        )
    return Table(
        f"claims-{cast.task.slug}",
        f"The paper's claims ({cast.task.title})",
        ["claim", "verdict", "weakest comparison", "effect", "95% interval", "seeds", "supported"],
        [_verdict_row(claim, finding) for claim, finding in findings.items()],
        notes,
        3,
        [RULE],
    )


def _verdict_row(claim: Claim, finding: Finding) -> list[Cell]:
    flagged = any(comparison.effect.collapsed for comparison in finding.comparisons if comparison.decisive)
    start = [
        Cell(f"{claim.number}. {claim.statement}", style="narrow"),
        Cell(finding.verdict + COLLAPSED * flagged, style=finding.verdict),
    ]
    tally = Cell(f"{finding.tally['supported']} of {finding.tally.total()}", hint=finding.tally_text)
    weakest = finding.weakest
    if weakest is None:
        return [*start, *[Cell(ABSENT, style="absent")] * 5]
    described = Cell(f"{weakest.text} (needs {weakest.requirement})", style="narrow")
    return [*start, described, *_effect_cells(weakest), Cell(str(weakest.effect.n)), tally]


def comparison_table(cast: Cast, claim: Claim, finding: Finding) -> Table | None:
    if finding.verdict == "not run":
        return None
    units = "Differences of scores are in points, on test items unless they say otherwise."
    return Table(
        f"claim{claim.number}-{cast.task.slug}",
        f"Claim {claim.number} on {cast.task.title}: {finding.verdict}",
        ["comparison", "needs", "effect", "95% interval", "each seed", "seeds", "verdict"],
        list(map(_comparison_row, finding.comparisons)),
        [f"Comparisons: {finding.tally_text}. {units}", *finding.notes],
        2,
        [claim.statement, claim.method],
    )


def _signed(comparison: Comparison, value: float) -> str:
    return number(value * comparison.scale, digits=comparison.digits, signed=True)


def _effect_cells(comparison: Comparison) -> list[Cell]:
    effect, style = comparison.effect, {"scale": comparison.scale, "digits": comparison.digits}
    mean = _signed(comparison, effect.mean) if effect.n else "undefined" if effect.evaluated else ABSENT
    flag = COLLAPSED if effect.collapsed else ""
    return [Cell(mean + flag, hint=by_seed(effect, **style)), Cell(interval_text(effect, **style))]


def _comparison_row(comparison: Comparison) -> list[Cell]:
    seeds = [_signed(comparison, value) for value in comparison.effect.values.values()]
    return [
        Cell(
            comparison.text + ("" if comparison.decisive else " (an aside, which decides nothing)"),
            style="narrow",
        ),
        Cell(comparison.requirement),
        *_effect_cells(comparison),
        Cell(", ".join(seeds[:5] + ["…"] * (len(seeds) > 5)) or ABSENT),
        Cell(str(comparison.effect.n)),
        Cell(comparison.verdict, style=comparison.verdict),
    ]
