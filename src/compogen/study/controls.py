"""The runs that stand beside a model so that its score means something."""

from collections.abc import Iterable

from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training

CONTROLS = (*PLAIN_CONTROLS, "untrained")
DEFAULT_CONTROLS = ("chance", "pixels", "oracle", "untrained")


def as_control(run: Run) -> Run:
    """The run with no training and no metrics: only what a control's scores depend on."""
    initialisation = run.train.initialisation if run.model.has_network else "default"
    return run.replace(
        kind="control",
        train=Training(initialisation=initialisation, device=run.train.device, threads=run.train.threads),
        evaluate=run.evaluate.model_copy(update={"metrics": (), "steps": ()}),
    )


def controls_for(run: Run, names: Iterable[str], has_images: bool = True) -> list[Run]:
    """The named controls that apply to this run, on its split and with its readouts."""
    models = []
    for name in names:
        if name == "untrained":
            if run.trains:
                models.append(run.model.untrained())
        elif name != run.model.name and (has_images or not PLAIN_CONTROLS[name].needs_images):
            models.append(ModelSpec(name=name))
    return [as_control(run.replace(model=model)) for model in models]
