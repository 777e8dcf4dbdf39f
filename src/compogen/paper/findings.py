"""The claims' verdicts, as tables."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from compogen.paper.claims import CLAIMS, Claim
from compogen.paper.experiments import FAMILY_NAMES, PAPER_DATA, PaperResults
from compogen.paper.figures import Figures
from compogen.paper.recipe import recipe_notes
from compogen.paper.tables import table_4
from compogen.paper.verdicts import LEAST_ROOM, Comparison, Finding
from compogen.report.caveats import trouble_notes
from compogen.report.labels import listing
from compogen.report.sections import Details, Links, Section
from compogen.report.table import ABSENT, Cell, Table, by_seed, flags, interval_text, number

SOURCE = "The claims were read from the paper's supplement and its authors' code, and not from its main text."
_NAMES = "Its 0-VAE and 0-TCVAE are vae and tcvae with β = 0, and EL is el."
RULE = (
    "Each claim is a set of comparisons, paired by seed, whose 95% t intervals are widened for their number. A "
    "comparison is supported if its whole interval meets what the claim needs. Otherwise it cannot be tested here if "
    f"both sides are within {100 * LEAST_ROOM:g} points of 100, or within the effect that it needs. It speaks against "
    "the claim if none of the interval meets the need (contradicted) or all of it lies within a point of zero (no "
    "effect); on other data or settings than the paper's, both read “not reproduced in this variant”. A claim is "
    "supported if all its comparisons are, and one comparison against it decides it."
)
Findings = dict[Claim, Finding]


def all_findings(splits: Sequence[PaperResults]) -> dict[PaperResults, Findings]:
    """The claims that each split has runs for. A split with none is left out."""
    found: dict[PaperResults, Findings] = defaultdict(dict)
    for results, claim in product(splits, CLAIMS):
        if any(map(results.family, FAMILY_NAMES)) and (finding := claim.test(results)).verdict != "not run":
            found[results][claim] = finding
    return dict(found)


def _anchor(results: PaperResults, claim: Claim) -> str:
    return f"table-claim{claim.number}-{results.slug}"


def links_to_claims(
    found: dict[PaperResults, Findings], figure: int | None, results: PaperResults
) -> Links | None:
    """To the claims that this figure shows or, without a figure, that Table 4 does."""
    anchors = {
        f"claim {claim.number} ({finding.verdict})": _anchor(results, claim)
        for claim, finding in found.get(results, {}).items()
        if figure in (claim.figures or [None])
    }
    return Links("This bears on", anchors) if anchors else None


def claims_section(found: dict[PaperResults, Findings], charts: Figures) -> Section:
    def shown_in(results: PaperResults, claim: Claim) -> Links | None:
        anchors = {
            f"Figure {n}": f"chart-{charts[n, results].name}" for n in claim.figures if (n, results) in charts
        }
        if not claim.figures and (table := table_4(results)):
            anchors["Table 4"] = f"table-{table.name}"
        return Links("See", anchors) if anchors else None

    def in_full(claim: Claim) -> Details:
        blocks = (
            block
            for results, findings in found.items()
            if claim in findings
            for block in (comparison_table(results, claim, findings[claim]), shown_in(results, claim))
        )
        return Details(f"Claim {claim.number} in full: {claim.statement}", claim.procedure, *blocks)

    verdicts = (verdict_table(results, findings) for results, findings in found.items())
    return Section("claims", "Claims", f"{SOURCE} {_NAMES}", *verdicts, RULE, *map(in_full, CLAIMS))


def verdict_table(results: PaperResults, findings: Findings) -> Table:
    notes = [
        *recipe_notes(results.without_controls),
        *trouble_notes(results.without_controls),
        *results.data_notes(),
    ]
    if unrun := [str(claim.number) for claim in CLAIMS if claim not in findings]:
        notes.append(
            f"Left out, since these runs lack their models, readouts or metrics: claim {listing(unrun)}."
        )
    if not results.has_paper_split:
        notes.append(
            "The paper makes its claims for the split random:0.1. These verdicts say whether they carry over."
        )
    return Table(
        f"claims-{results.slug}",
        f"The paper's claims ({results.title})",
        ["claim", "verdict", "its comparisons", "the paper's data", "data here"],
        [_verdict_row(results, claim, finding) for claim, finding in findings.items()],
        notes,
        5,
        [SOURCE, RULE],
    )


def _verdict_row(results: PaperResults, claim: Claim, finding: Finding) -> list[Cell]:
    return [
        Cell(f"{claim.number}. {claim.statement}", style="narrow", anchor=_anchor(results, claim)),
        Cell(finding.verdict_text, style=finding.verdict),
        Cell(finding.tally_text, style="narrow"),
        Cell(listing(claim.data)),
        Cell(PAPER_DATA.get(results.dataset, results.dataset)),
    ]


def comparison_table(results: PaperResults, claim: Claim, finding: Finding) -> Table:
    units = "Differences of scores are in points, on test items unless they say otherwise."
    return Table(
        f"claim{claim.number}-{results.slug}",
        f"Claim {claim.number} on {results.title}: {finding.verdict}",
        ["comparison", "needs", "effect", "corrected interval", "each seed", "seeds", "verdict"],
        list(map(_comparison_row, finding.comparisons)),
        [f"Comparisons: {finding.tally_text}. {units}", *finding.notes],
        2,
        [claim.statement, claim.procedure],
    )


def _signed(comparison: Comparison, value: float) -> str:
    return number(value * comparison.scale, digits=comparison.digits, signed=True)


def _effect_cells(comparison: Comparison) -> list[Cell]:
    effect, style = comparison.effect, {"scale": comparison.scale, "digits": comparison.digits}
    mean = _signed(comparison, effect.mean) if effect.n else "undefined" if effect.evaluated else ABSENT
    shown = Cell(mean + flags(effect), hint=by_seed(effect, **style), notes=effect.notes)
    return [shown, Cell(interval_text(effect, among=comparison.among, **style))]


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
