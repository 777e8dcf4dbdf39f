"""What every command does once its entries have their scores."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from compogen import progress
from compogen.errors import CompogenWarning
from compogen.paper import additions_for
from compogen.report import Report, write_report
from compogen.report.destination import locked
from compogen.report.labels import listing
from compogen.spec.run import Run
from compogen.store.finding import find_runs, runs_in
from compogen.store.folder import RunFolder
from compogen.store.outdating import outdate_replaced


def report_on(places: Sequence[Path], out: Path) -> Report:
    notices: list[str] = []
    return _write(find_runs(places, notices.append), out, notices, files=True)


def report_fresh(fresh: Sequence[RunFolder], out: Path, *, of_study: bool) -> Report:
    """Report on all that is current under `out`. Commands that end together take turns, so that none is missed."""
    progress.report("writing the report", 0, None)
    with locked(out, ".results.lock"):
        notices: list[str] = []
        stored = runs_in(out, notices.append)
        outdate_replaced(fresh, stored)
        current = [folder for folder in stored if not folder.is_outdated]
        shown = current if of_study else _on_like_terms(fresh, current, out)
        return _write(shown, out, notices, files=of_study)


def warn_of_caveats(folders: Sequence[RunFolder]) -> None:
    """From what is stored, so that a call with nothing left to compute warns as the first one did."""
    concerned: dict[str, list[str]] = defaultdict(list)
    for folder in [folder for folder in folders if folder.run.kind != "control"] or folders[:1]:
        for caveat in folder.caveats():
            concerned[caveat.text].append(folder.run.model.name)
    for text, names in concerned.items():
        warnings.warn(f"{listing(names, most=4)}: {text}", CompogenWarning, stacklevel=2)


def _write(folders: Sequence[RunFolder], out: Path, notices: Sequence[str], *, files: bool) -> Report:
    added = additions_for(folders)
    # A run that cannot be read may be missing from any mean.
    additions = added._replace(
        caveats=lambda models: [*(f"{notice}." for notice in notices), *added.caveats(models)]
    )
    report = write_report(folders, out, files=files, additions=additions)
    for notice in (*notices, *(damage for folder in folders for damage in folder.damage())):
        warnings.warn(notice, CompogenWarning, stacklevel=2)
    return report


def _on_like_terms(fresh: Sequence[RunFolder], current: Sequence[RunFolder], out: Path) -> list[RunFolder]:
    """The fresh runs first. Earlier ones on other terms would stand beside controls that are not theirs."""
    terms = {(new.run.data.name, new.run.data.split): _terms(new.run) for new in fresh}
    places = {new.run.id: place for place, new in enumerate(fresh)}
    shown, others = [], set()
    for folder in sorted(current, key=lambda folder: places.get(folder.run.id, len(places))):
        run = folder.run
        if terms.get((run.data.name, run.data.split), _terms(run)) == _terms(run):
            shown.append(folder)
        else:
            others.add(run.model.name)
    if others:
        warnings.warn(
            f"{out} holds earlier scores of {', '.join(sorted(others))} on other data or items; they are left "
            f"out of results.csv and report.html until `compogen report {out}` asks for everything",
            CompogenWarning,
            stacklevel=2,
        )
    return shown


def _terms(run: Run) -> list[object]:
    data, evaluation = run.data, run.evaluate
    return [data.fingerprint, data.split_digest, data.roles, set(evaluation.subsets), evaluation.max_items]
