"""What a run's folder still lacks."""

from compogen.errors import InputError
from compogen.spec.evaluation import INSPECTION
from compogen.store.folder import RunFolder
from compogen.store.state import saved_step


def is_finished(folder: RunFolder) -> bool:
    """Whether all that the run should leave is there and whole."""
    return all(is_scored(folder, step) for step in folder.run.evaluated_steps) and not needs_training(folder)


def is_scored(folder: RunFolder, step: int) -> bool:
    return not folder.missing_scores(step) and is_inspected(folder, step)


def is_inspected(folder: RunFolder, step: int) -> bool:
    """A published run does without its pictures, unless it kept the weights to draw them with."""
    if INSPECTION not in folder.run.score_names:
        return True
    if folder.read_scores(step, INSPECTION) is None:
        return False
    return step not in folder.weight_steps() or folder.read_samples(step) is not None


def needs_training(folder: RunFolder) -> bool:
    if _steps_in_want_of_weights(folder):
        return True
    # The log can be mended from a checkpoint, so a folder with weights alone has to do without.
    return bool(folder.checkpoint_steps()) and folder.log.last_step() < folder.run.last_step


def check_steps_were_kept(folder: RunFolder) -> None:
    """Refuse to ask of a stored run what only training it anew could give."""
    reached = saved_step(folder)
    for step in _steps_in_want_of_weights(folder):
        if step < reached:
            kept = ", ".join(map(str, folder.weight_steps())) or "none"
            raise InputError(
                f"{folder.path} is at step {reached}, and did not keep the weights of step {step} "
                f"(it kept: {kept}); ask for a kept step, or use another folder"
            )
        # On another CPU training ends at other weights, whose scores would stand beside the old ones.
        if not reached and folder.scored_steps():
            raise InputError(
                f"{folder.path} holds scores but no weights, so no score can be added to it; "
                "ask for the scores that it has, or use another folder"
            )


def _steps_in_want_of_weights(folder: RunFolder) -> list[int]:
    """A folder without checkpoints was pared down on purpose, and does without the weights of a scored step."""
    absent = [step for step in folder.run.evaluated_steps if step and step not in folder.weight_steps()]
    return absent if folder.checkpoint_steps() else [step for step in absent if not is_scored(folder, step)]
