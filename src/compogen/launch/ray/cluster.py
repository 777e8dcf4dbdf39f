"""Joins a Ray cluster, or starts one that keeps to this machine."""

import contextlib
import os
import signal
import site
import socket
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from compogen.errors import InputError, import_extra
from compogen.launch.machine import count_cores, device_for
from compogen.spec.run import Run
from compogen.study.schema import RaySettings
from compogen.threads import environment

_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite its name, this keeps Ray on the loopback address on every system. Ray reads it on import."""
_NO_STATISTICS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
"""With an address to report to, Ray may still send word that its statistics are off."""
_QUIET = {"logging_level": "error", "log_to_driver": False}


@dataclass(frozen=True)
class Cluster:
    ray: ModuleType
    variables: dict[str, str]
    """What a task must set in its environment."""


def check_ray(settings: RaySettings, runs: Sequence[Run]) -> None:
    if settings.gpus > 1 and not settings.gpus.is_integer():
        raise InputError(f"ray.gpus is {settings.gpus}, but Ray shares GPUs only in fractions below 1")
    if not settings.gpus and any(device_for(run).startswith("cuda") for run in runs):
        raise InputError(
            "train.device asks for CUDA, but ray.gpus is 0; set it to 1, or to a share such as 0.5"
        )
    _import_ray(settings)


@contextlib.contextmanager
def connected(settings: RaySettings) -> Iterator[Cluster]:
    ray = _import_ray(settings)
    with contextlib.ExitStack() as stack:
        rays_home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="compogen-ray-")))
        stack.callback(ray.shutdown)
        handler = signal.getsignal(signal.SIGTERM)
        variables = _join(ray, address) if (address := _address(settings)) else _start(ray, rays_home)
        # Ray has put in a handler that exits at once, with no checkpoints.
        signal.signal(signal.SIGTERM, handler)
        yield Cluster(ray, variables)


def _address(settings: RaySettings) -> str | None:
    address = settings.address or os.environ.get("RAY_ADDRESS") or "local"
    return None if address == "local" else address


def _import_ray(settings: RaySettings) -> ModuleType:
    with environment({} if _address(settings) else _LOOPBACK_ONLY):
        return import_extra("ray", "ray")


def _start(ray: ModuleType, rays_home: Path) -> dict[str, str]:
    # Even with usage statistics off, Ray asks the clouds' metadata servers which cloud it is on, unless its
    # home folder holds a cluster description. So it starts in a home of its own that has an empty one.
    (rays_home / "ray_bootstrap_config.yaml").write_text("{}\n")
    private = {"HOME": str(rays_home), "PYTHONUSERBASE": site.getuserbase()}
    with environment(private | _NO_STATISTICS | _LOOPBACK_ONLY):
        # Runs exchange nothing through Ray's object store, which would claim a third of the memory.
        size = {"num_cpus": count_cores(), "object_store_memory": 100 * 2**20}
        ray.init(address="local", include_dashboard=False, **size, **_QUIET)
    return {"HOME": str(Path.home())}


def _join(ray: ModuleType, address: str) -> dict[str, str]:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        # Ray itself keeps trying a dead address for minutes.
        if port.isdecimal():
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, **_QUIET)
    except (OSError, OverflowError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join a Ray cluster at {address}: {' '.join(str(error).split())}") from error
    return {}
