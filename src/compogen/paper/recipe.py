"""How runs differ from the paper's in their length and their settings."""

from collections import defaultdict
from collections.abc import Sequence

from compogen.report.labels import listing, value_text
from compogen.report.results import ModelResults
from compogen.spec.fields import canonical_json
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training

_ARCHITECTURES = ("table1", "base")
_VARIED_BY_THE_PAPER = ("beta", "length", "vocabulary")


def paper_steps(run: Run) -> int:
    return 1_000_000 if run.data.name == "mpi3d-real" else 500_000


def is_short(model: ModelResults) -> bool:
    return model.is_trained and model.run.last_step < paper_steps(model.run)


def departures(models: Sequence[ModelResults]) -> str:
    """Where these models and their training differ from the paper's, whose settings are the defaults."""
    found: dict[str, list[str]] = defaultdict(list)
    for run in (model.run for model in models if model.is_trained):
        paper = Training(steps=paper_steps(run)).recipe() | ModelSpec(name=run.model.name).options
        if (architecture := run.model.architecture_label()) not in _ARCHITECTURES:
            found["architecture"].append(str(architecture))
        for key, ours in (run.train.recipe() | run.model.options).items():
            if ours != paper.get(key) and key not in _VARIED_BY_THE_PAPER:
                found[key.replace("_", " ")].append(f"{ours:,}" if key == "steps" else value_text(ours))
    return "; ".join(f"{key} {listing(values, most=4)}" for key, values in found.items())


def recipe_notes(models: Sequence[ModelResults]) -> list[str]:
    short = [model.run for model in models if is_short(model)]
    if not short:
        return [f"Not the paper's recipe: {differences}."] if (differences := departures(models)) else []
    fewest, most = min(run.train.steps for run in short), max(run.train.steps for run in short)
    steps = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    which = "These" if len(short) == sum(model.is_trained for model in models) else "Some of these"
    or_more = "" if {run.data.name for run in short} == {"dsprites"} else " or more"
    took = f"{min(map(paper_steps, short)):,}{or_more}"
    return [f"{which} are short runs, not the paper's: {steps} steps, where the paper took {took}."]


def unlike_training_notes(models: Sequence[ModelResults]) -> list[str]:
    """Names every way in which these models were trained, if there are several."""
    alike: dict[str, list[ModelResults]] = defaultdict(list)
    for model in (model for model in models if model.is_trained):
        alike[canonical_json(model.run.train.recipe())].append(model)
    ways = [
        f"{listing((one.label for one in own), most=3)}: {own[0].run.last_step:,} steps of {own[0].run.train.optimiser}"
        for own in alike.values()
    ]
    return [f"The models were not trained alike ({'; '.join(ways)})."] if len(ways) > 1 else []
