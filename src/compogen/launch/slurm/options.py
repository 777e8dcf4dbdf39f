"""From a study's `[slurm]` table to what sbatch is asked for."""

import math
import os
import shutil
from pathlib import Path
from typing import Any

from compogen.errors import InputError, import_extra
from compogen.launch.slurm.commands import COMMANDS
from compogen.study.schema import SlurmSettings

_RESERVED = ("array", "job-name", "no-requeue", "nodes", "ntasks", "ntasks-per-node", "output", "signal")


def check_slurm(settings: SlurmSettings, out: Path) -> None:
    import_extra("submitit", "slurm")
    for name in _extra_options(settings).keys() & _RESERVED:
        raise InputError(f"slurm.options cannot set {name}, which compogen decides itself")
    if set(str(out)) & set("%\\\n"):
        raise InputError(
            f"Slurm cannot keep its logs under {out}, whose name has a % or a \\; use another folder"
        )
    for command in COMMANDS:
        if shutil.which(command) is None:
            raise InputError(f"Slurm needs {command} on the PATH; run this on the cluster's login node")


def asks_for_gpus(settings: SlurmSettings) -> bool:
    return bool(settings.gpus or _gpu_options(settings))


def clusters_of(settings: SlurmSettings) -> str:
    """Where the jobs go, if not to the login node's own cluster. squeue and scancel have to be told too."""
    extra = _extra_options(settings)
    return str(extra.get("clusters") or extra.get("cluster") or os.environ.get("SBATCH_CLUSTERS", ""))


def executor_parameters(settings: SlurmSettings, cpus: int, *, with_gpus: bool) -> dict[str, Any]:
    """For submitit's `SlurmExecutor`, which leaves out whatever is None."""
    extra = _extra_options(settings)
    for name in () if with_gpus else _gpu_options(settings):
        del extra[name]
    # sbatch refuses two ways of asking for memory.
    memory_gb = None if extra.keys() & {"mem-per-cpu", "mem-per-gpu"} else settings.memory_gb
    return {
        "partition": settings.partition,
        "account": settings.account,
        "qos": settings.qos,
        "constraint": settings.constraint,
        "gres": f"gpu:{settings.gpus}" if settings.gpus and with_gpus else None,
        "cpus_per_task": cpus,
        # Some releases of Slurm do not hand sbatch's count on to srun, and then start a task on each CPU.
        "srun_args": ["--ntasks=1", f"--cpus-per-task={cpus}"],
        "mem": f"{math.ceil(memory_gb * 1024)}M" if memory_gb else None,
        "time": settings.minutes,
        # Slurm may send the warning up to a minute early, and a job needs time for some work before it.
        "signal_delay_s": min(settings.warning_seconds, settings.minutes * 60 // 4),
        "array_parallelism": settings.parallelism,
        "setup": list(settings.setup),
        "stderr_to_stdout": True,
        # submitit's own key is refused by sites that check keys.
        "wckey": None,
        "additional_parameters": {"requeue": True, **extra},
    }


def _gpu_options(settings: SlurmSettings) -> list[str]:
    options = _extra_options(settings).items()
    return [name for name, value in options if "gpu" in name or (name == "gres" and "gpu" in str(value))]


def _extra_options(settings: SlurmSettings) -> dict[str, str | int]:
    options = settings.options.items()
    return {name.lstrip("-").replace("_", "-"): value for name, value in options if value is not False}
