"""Recover what a run's folder already holds, and find the step that training resumes from."""

import contextlib
import warnings

from compogen.caveats import Caveat, caution
from compogen.errors import CompogenWarning, InputError, option
from compogen.spec.run import Run
from compogen.store.folder import RunFolder
from compogen.store.tensors import DamagedFile, Tensors, read_tensors
from compogen.train import journal
from compogen.train.trainer import weights_in


def recover_weights(folder: RunFolder) -> list[int]:
    """Rewrite lost weights that a checkpoint still holds. Return the evaluated steps that have none."""
    missing = []
    for step in folder.run.evaluated_steps:
        try:
            read_tensors(folder.weights_path(step))
            continue
        except DamagedFile as error:
            warnings.warn(f"{error}; it has to be written again", CompogenWarning, stacklevel=2)
        except FileNotFoundError:
            pass
        try:
            checkpoint = read_tensors(folder.checkpoint_path(step))
        except (DamagedFile, FileNotFoundError):
            missing.append(step)
        else:
            folder.write_weights(step, Tensors(weights_in(checkpoint.arrays)))
    return missing


def recover_log(folder: RunFolder) -> bool:
    """Restore a finished run's log from its last checkpoint. Return False if only more training can complete it."""
    last_step, steps = folder.run.last_step, folder.checkpoint_steps()
    if not steps or journal.is_complete(folder.log, last_step):
        return True
    with contextlib.suppress(DamagedFile):
        folder.log.rewrite(journal.rows_in(read_tensors(folder.checkpoint_path(steps[-1])).arrays["journal"]))
        return steps[-1] >= last_step
    return False


def starting_point(folder: RunFolder, missing: list[int]) -> tuple[int, Tensors | None]:
    """The newest intact checkpoint, if training from there passes every step whose weights are `missing`."""
    step, checkpoint = folder.read_checkpoint() or (0, None)
    kept = ", ".join(str(kept) for kept in folder.weight_steps() if kept not in missing)
    if missing and missing[0] <= step:
        key = "train.steps" if missing[0] == folder.run.last_step else "evaluate.steps"
        raise InputError(
            f"{folder.path} has trained to step {step} and kept no whole weights for step {missing[0]} "
            f"(kept: {kept or 'none'}): change {key}, or train again under another {option('out')}"
        )
    # A checkpoint is written before the weights of its step, so this one was removed on purpose.
    if checkpoint is None and kept and not any(folder.path.glob("checkpoint-*.damaged")):
        raise InputError(
            f"{folder.path} holds weights alone (of step {kept}), which can be scored but not trained on to "
            f"step {folder.run.last_step}: ask for those steps only, or train again under another {option('out')}"
        )
    return step, checkpoint


def caution_unsaved(run: Run, names: list[str]) -> Caveat:
    return caution(
        "training",
        f"{run.model.name} resumed without {', '.join(names)}, which a checkpoint cannot hold, so its numbers may "
        "differ from an unbroken run's; keep tensors in buffers, and create random generators in __init__",
    )
