"""The tables that a command prints when it ends."""

from collections.abc import Sequence
from typing import NamedTuple

from compogen.report.answer import answer
from compogen.report.headline import difference_table, headline_table, is_comparison
from compogen.report.labels import counted, one_line
from compogen.report.metric_tables import metric_tables
from compogen.report.results import SplitResults, some_of_each_name
from compogen.report.score_tables import angle_table, matching_table, slot_table, variant_table
from compogen.report.table import Table

MOST_MODELS = 40
MOST_WAITING = 6
MOST_SPLITS = 8


class TextTable(NamedTuple):
    """Its strings hold users' names, so they are text and never markup."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    answer: str = ""
    """What a headline table says, in a sentence or two."""


def as_text(table: Table) -> TextTable:
    header, notes = (
        list(map(one_line, texts)) for texts in (table.header, table.own_notes() + table.definitions())
    )
    return TextTable(
        one_line(table.title), header, [[one_line(c.text) for c in row] for row in table.rows], notes
    )


def printed_tables(splits: Sequence[SplitResults]) -> list[TextTable]:
    tables = []
    for results in splits[:MOST_SPLITS]:
        headline, *others = map(as_text, filter(None, _tables(results)))
        said = f"{results.title}: " * (len(splits) > 1) + found.brief if (found := answer(results)) else ""
        tables += [headline._replace(answer=one_line(said)), *others]
    if len(splits) > MOST_SPLITS:
        tables[-1].notes.append(f"Left for report.html: {counted(len(splits) - MOST_SPLITS, 'more split')}.")
    return tables


def _tables(results: SplitResults) -> list[Table | None]:
    # Early in a large study, the models that are still to come would bury the few with results.
    everything = results.models
    begun = [one for one in everything if one.steps or "failed" in dict(one.troubles.values())]
    models = some_of_each_name(
        begun if begun and len(everything) - len(begun) > MOST_WAITING else everything, MOST_MODELS
    )
    headline = headline_table(results, models)
    if len(models) < len(everything):
        headline.notes.append(
            f"These are {len(models)} of {len(everything):,} models and controls; report.html has all."
        )
    return [
        headline,
        matching_table(results, models),
        angle_table(results, models),
        slot_table(results, models),
        None if results.has_random_split else variant_table(results, models, plain_r2=False),
        difference_table(results, models) if is_comparison(results) else None,
        *metric_tables(results, models, brief=True),
    ]
