"""How runs differ from the paper's in their length and their settings."""

from collections import defaultdict
from collections.abc import Sequence

from compogen.report.labels import listing, value_text
from compogen.report.runs import Arm
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training

_ARCHITECTURES = ("table1", "base")
_VARIED_BY_THE_PAPER = ("beta", "length", "vocabulary")


def paper_steps(run: Run) -> int:
    return 1_000_000 if run.data.name == "mpi3d-real" else 500_000


def is_short(arm: Arm) -> bool:
    return arm.is_trained and arm.run.train.steps < paper_steps(arm.run)


def departures(arms: Sequence[Arm]) -> str:
    """Where these models and their training differ from the paper's, whose settings are the defaults."""
    found: dict[str, list[str]] = defaultdict(list)
    for run in (arm.run for arm in arms if arm.is_trained):
        paper = Training(steps=paper_steps(run)).recipe() | ModelSpec(name=run.model.name).options
        if (architecture := run.model.architecture_label()) not in _ARCHITECTURES:
            found["architecture"].append(str(architecture))
        for key, ours in (run.train.recipe() | run.model.options).items():
            if ours != paper.get(key) and key not in _VARIED_BY_THE_PAPER:
                found[key.replace("_", " ")].append(f"{ours:,}" if key == "steps" else value_text(ours))
    return "; ".join(f"{key} {listing(values, most=4)}" for key, values in found.items())


def recipe_notes(arms: Sequence[Arm]) -> list[str]:
    short = [arm.run for arm in arms if is_short(arm)]
    if not short:
        return [f"Not the paper's recipe: {differences}."] if (differences := departures(arms)) else []
    fewest, most = min(run.train.steps for run in short), max(run.train.steps for run in short)
    steps = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    which = "These" if len(short) == sum(arm.is_trained for arm in arms) else "Some of these"
    or_more = "" if {run.data.name for run in short} == {"dsprites"} else " or more"
    took = f"{min(map(paper_steps, short)):,}{or_more}"
    return [f"{which} are short runs, not the paper's: {steps} steps, where the paper took {took}."]
