"""The claims' verdicts, as tables."""

from collections.abc import Sequence
from itertools import starmap

from compogen.paper.claims import CLAIMS, Claim
from compogen.paper.recipe import recipe_notes
from compogen.paper.task import FAMILY_NAMES, PaperTask
from compogen.paper.verdicts import CEILING, Comparison, Finding
from compogen.report.caveats import trouble_notes
from compogen.report.labels import listing
from compogen.report.sections import Details, Section
from compogen.report.table import ABSENT, COLLAPSED, Cell, Table, by_seed, flags, interval_text, number

RULE = (
    "Each claim is a set of comparisons, paired by seed. One is supported if its whole 95% t interval meets what the "
    "claim needs, and contradicted if none of the interval does. Failing both, there is no effect if the interval lies "
    "within a point of zero (0.1, for a correlation). One seed gives no verdict. A claim is supported if all its "
    "comparisons are, and one that is contradicted or has no effect decides it. The intervals are not "
    "widened for their number. Effects are in points, or are correlations."
)
Findings = dict[Claim, Finding]


def judge(tasks: Sequence[PaperTask]) -> dict[PaperTask, Findings]:
    """Every claim on every task that has some of the paper's models."""
    relevant = (task for task in tasks if any(map(task.family, FAMILY_NAMES)))
    return {task: {claim: claim.test(task) for claim in CLAIMS} for task in relevant}


def claims_section(tasks: Sequence[PaperTask]) -> Section:
    judged = judge(tasks)

    def in_full(claim: Claim) -> Details:
        tables = (comparison_table(task, claim, findings[claim]) for task, findings in judged.items())
        return Details(f"Claim {claim.number} in full: {claim.statement}", claim.method, *tables)

    return Section("claims", "Claims", RULE, *starmap(verdict_table, judged.items()), *map(in_full, CLAIMS))


def verdict_table(task: PaperTask, findings: Findings) -> Table:
    notes = [*recipe_notes(task.models), *trouble_notes(task.models), *task.data_notes()]
    if at_ceiling := [str(claim.number) for claim, finding in findings.items() if finding.at_ceiling]:
        notes.append(
            f"Both sides of some comparisons score {100 * CEILING:g} or more, where a difference has no room "
            f"to show (claim {listing(at_ceiling)}). The claim's own table has them with any fewer labels too."
        )
    if not task.has_paper_split:
        notes.append(
            "The paper makes its claims for the split random:0.1. These verdicts say whether they carry over."
        )
    return Table(
        f"claims-{task.slug}",
        f"The paper's claims ({task.title})",
        ["claim", "verdict", "weakest comparison", "effect", "95% interval", "seeds", "parts"],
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
    tally = Cell(finding.tally_text, style="narrow")
    weakest = finding.weakest
    if weakest is None:
        return [*start, *[Cell(ABSENT, style="absent")] * 5]
    described = Cell(f"{weakest.text} (needs {weakest.requirement})", style="narrow")
    return [*start, described, *_effect_cells(weakest), Cell(str(weakest.effect.n)), tally]


def comparison_table(task: PaperTask, claim: Claim, finding: Finding) -> Table | None:
    if finding.verdict == "not run":
        return None
    units = "Differences of scores are in points, on test items unless they say otherwise."
    return Table(
        f"claim{claim.number}-{task.slug}",
        f"Claim {claim.number} on {task.title}: {finding.verdict}",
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
    shown = Cell(mean + flags(effect), hint=by_seed(effect, **style), notes=effect.notes)
    return [shown, Cell(interval_text(effect, **style))]


def _comparison_row(comparison: Comparison) -> list[Cell]:
    seeds = [_signed(comparison, value) for value in comparison.effect.values.values()]
    return [
        Cell(
            comparison.text
            + ", both at the ceiling" * comparison.at_ceiling
            + ("" if comparison.decisive else " (an aside, which decides nothing)"),
            style="narrow",
        ),
        Cell(comparison.requirement),
        *_effect_cells(comparison),
        Cell(", ".join(seeds[:5] + ["…"] * (len(seeds) > 5)) or ABSENT),
        Cell(str(comparison.effect.n)),
        Cell(comparison.verdict, style=comparison.verdict),
    ]
