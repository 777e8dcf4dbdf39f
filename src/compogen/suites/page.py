"""The leaderboard's files: one offline page, and its tables as Markdown and LaTeX."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import jinja2
import numpy as np

from compogen.data import BUILT_IN_NAMES, outline
from compogen.formats.atomic import write_bytes
from compogen.report import export
from compogen.report.labels import listing, setting_text
from compogen.report.page import environment
from compogen.suites import sentences
from compogen.suites.command import read_command
from compogen.suites.evidence import examiner
from compogen.suites.examples import MOST_CLASSES, examples_of
from compogen.suites.mistakes import mistakes
from compogen.suites.result import SeedResult
from compogen.suites.standings import Ranking, Standing
from compogen.suites.suite import MEAN, Suite
from compogen.suites.tables import tables_of, track_title
from compogen.suites.tracks import images_seen
from compogen.version import __version__

PAGE = "leaderboard.html"
MOST_PLOTTED = 40
_RIGHT, _WRONG = np.array([0, 114, 178]), np.array([255, 214, 170])


def write_leaderboard(suite: Suite, entries: Sequence[Standing], out: Path, task: str = MEAN) -> Path:
    """The page opens on `task`, and has every task's table, so that it needs no script. The other files have one."""
    rankings = {by: Ranking(suite, entries, by) for by in (MEAN, *(each.name for each in suite.tasks))}
    tables = {by: tables_of(ranking) for by, ranking in rankings.items()}
    for suffix, written in (("md", export.markdown), ("tex", export.latex)):
        text = "\n".join(map(written, tables[task].values()))
        write_bytes(out / f"leaderboard.{suffix}", text.encode(errors="replace"))
    built_in = [outline(each.data.name) for each in suite.tasks if each.data.name in BUILT_IN_NAMES]
    page = (
        environment(jinja2.PackageLoader("compogen.suites"))
        .get_template(PAGE)
        .render(
            suite=suite,
            entries=entries,
            first=task,
            rankings=rankings,
            tables=tables,
            anchors={one: f"model-{number}" for number, one in enumerate(entries)},
            examples={each.name: examples_of(each) for each in suite.tasks},
            stated=[each.name for each in suite.tasks if not examiner(each).has_evidence],
            credits=dict.fromkeys(f"{data.credit} ({data.licence})" for data in built_in),
            version=__version__,
            say=sentences,
            track_title=track_title,
            images_seen=images_seen,
            mistakes=mistakes,
            plotted=_plotted,
            colours=_colours,
            by_factor=_by_factor,
            modes=_modes,
            settings=_settings,
            hub_page=_hub_page,
        )
    )
    write_bytes(out / PAGE, re.sub(r"\n +<", "\n<", page).encode(errors="replace"))
    return out / PAGE


def _plotted(ranking: Ranking) -> set[Standing]:
    """The best, and before them the user's own."""
    with_seen = [one for one in ranking.whole if ranking.task in one.seen]
    return set(sorted(with_seen, key=lambda one: not one.is_given)[:MOST_PLOTTED])


def _colours(by_cell: np.ndarray) -> np.ndarray:
    """An RGBA picture, which is clear where a cell is never tested."""
    scores = by_cell[:MOST_CLASSES, :MOST_CLASSES, None]
    colours = _WRONG + np.nan_to_num(scores) * (_RIGHT - _WRONG)
    return np.concatenate([colours, 255 * ~np.isnan(scores)], axis=-1).astype(np.uint8)


def _by_factor(seeds: Sequence[SeedResult]) -> str:
    names = dict.fromkeys(name for seed in seeds for name in seed.factors)
    means = {name: fmean(seed.factors[name] for seed in seeds if name in seed.factors) for name in names}
    return ", ".join(f"{name} {means[name]:.2f}" for name in sorted(means, key=means.__getitem__))


def _modes(one: Standing) -> str:
    tasks = defaultdict(list)
    for task, found in one.result.tasks.items():
        tasks[" or ".join(sorted({seed.mode for seed in found.seeds}))].append(task)
    return "; ".join(
        modes + f" ({listing(names)})" * (len(tasks) > 1) for modes, names in tasks.items() if modes
    )


def _settings(one: Standing) -> str:
    return ", ".join(setting_text(*pair) for pair in one.result.settings.items())


def _hub_page(one: Standing) -> str | None:
    command = read_command(one.result.command)
    named = re.fullmatch(r"hf:(\w[\w.-]*/\w[\w.-]*)(@.*)?", (command and command.source) or "", re.ASCII)
    return (
        f"https://huggingface.co/{named[1]}" if named and "models.revision" in one.result.settings else None
    )
