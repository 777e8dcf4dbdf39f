"""`--on ray`. Every Ray here lives in a network namespace that has loopback and nothing else."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from compogen.launch.machine import has_gpu_driver
from tests.launch.helpers import (
    ENDLESS,
    Launch,
    litter,
    products,
    run,
    saved_step,
    state_of,
    states,
    wait_for,
)
from tests.suites.helpers import assert_same_as_local

pytestmark = pytest.mark.cluster
ADDRESS = "127.0.0.1:6379"
VARIABLES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # stay on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # else a standing cluster reports that its statistics are off
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}


class Network:
    def __init__(self, folder):
        self.folder = Path(folder)
        script = "ip link set lo up && echo up && exec sleep infinity"
        self._keeper = subprocess.Popen(["unshare", "--net", "sh", "-c", script], stdout=subprocess.PIPE)
        with self._keeper.stdout:
            assert self._keeper.stdout.readline() == b"up\n"
        self._namespace = Path(f"/proc/{self._keeper.pid}/ns/net")
        # Ray's workers would run at a low priority, and starve on a busy machine.
        variables = [f"RAY_TMPDIR={folder}", "RAY_worker_niceness=0"]
        self.prefix = ["nsenter", f"--net={self._namespace}", "env", *variables]

    def processes(self):
        ours, found = self._namespace.readlink(), []
        for link in Path("/proc").glob("[0-9]*/ns/net"):
            with contextlib.suppress(OSError):
                found += [int(link.parts[2])] if link.readlink() == ours else []
        return [pid for pid in found if pid != self._keeper.pid]

    def attempts_to_leave(self):
        """How often the kernel found no route, as it does for any address but loopback."""
        names, counts = Path(f"/proc/{self._keeper.pid}/net/snmp").read_text().splitlines()[:2]
        return int(counts.split()[names.split().index("OutNoRoutes")])

    def listening(self):
        table = subprocess.check_output([*self.prefix, "ss", "--no-header", "-ltn"], text=True)
        return {line.split()[3].rpartition(":")[0] for line in table.splitlines()}

    def close(self):
        while pids := self.processes():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self._keeper.kill()
        self._keeper.wait()


@contextlib.contextmanager
def private_network():
    # Not under pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Network(folder)) as network:
        yield network


@pytest.fixture(scope="module")
def cluster():
    """A head and a worker, which cannot see into the folder `hidden`."""
    with private_network() as network:
        hidden = network.folder / "hidden"
        hidden.mkdir()
        # Without this file in its home, Ray asks the clouds' metadata servers where it is.
        (network.folder / "ray_bootstrap_config.yaml").write_text("{}\n")
        environment = os.environ | VARIABLES | {"HOME": str(network.folder)}
        blinkered = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
        command = [*network.prefix, *blinkered, sys.executable, Path(__file__).with_name("two_nodes.py")]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as nodes:
            try:
                assert f"up at {ADDRESS}\n" in nodes.stdout
                yield network
                assert network.attempts_to_leave() == 0
            finally:
                nodes.kill()


def joining(cluster):
    return {"on": "ray", "prefix": cluster.prefix, "environment": VARIABLES | {"RAY_ADDRESS": ADDRESS}}


@pytest.mark.skipif(has_gpu_driver(), reason="the GPU that this Ray claims to have must not exist")
def test_a_run_that_was_given_a_gpu_does_not_train_on_the_cpu(cluster, plain):
    output = run(plain, "ray.gpus=0.5", "train.device=auto", **joining(cluster), status=1)
    assert "there is no device cuda" in output
    assert not list((plain / "out").rglob("*.safetensors"))


@pytest.mark.parametrize("entrant", ["mine.py:Mine", "mine.py:encoder"])
def test_a_benchmark_gives_the_local_scores(cluster, tmp_path, entrant):
    variables = [f"{name}={value}" for name, value in joining(cluster)["environment"].items()]
    python = [*cluster.prefix, *variables, sys.executable, "-m", "compogen"]
    assert_same_as_local(tmp_path, entrant, "ray", python=python)


def test_runs_survive_their_workers_death_and_give_the_local_results(cluster, study, brake, expected):
    with Launch(study, **joining(cluster)) as launch:
        path = launch.until_training(name="Braked-*")
        launch.until(lambda: "[2/3]" in launch.output, pause=0.2)
        reached = saved_step(path)
        os.kill(state_of(path)["pid"], signal.SIGKILL)
        launch.until(lambda: "its Ray worker died" in launch.output)
        launch.until_training(past=reached, name=path.name)
        brake.unlink()
        launch.end(0)
    assert products(launch.out) == expected
    assert not litter(launch.out)
    assert not list(launch.out.glob(".ray-*"))


@pytest.mark.parametrize(
    ("fixture", "unseen", "complaint"),
    [
        ("plain", "out", "out, which must be on a file system that all nodes share"),
        ("plain", "bars.npz", "cannot open the data"),
        ("study", "braked.py", "does not see the method's file"),
    ],
    ids=["folder", "data", "bottleneck"],
)
def test_what_a_worker_cannot_see_is_named_before_any_work(cluster, request, fixture, unseen, complaint):
    study = request.getfixturevalue(fixture)
    (study / "out").mkdir()
    (study / unseen).symlink_to(shutil.move(study / unseen, cluster.folder / "hidden"))
    assert complaint in run(study, **joining(cluster), status=2)
    assert set(states(study / "out")) == {"pending"}


def test_a_cluster_that_is_too_small_or_absent_is_refused(cluster, plain):
    assert "has the 3 CPUs" in run(plain, "ray.cpus=3", **joining(cluster), status=2)
    assert "cannot join a Ray cluster" in run(plain, "ray.address=127.0.0.1:1", **joining(cluster), status=2)


def test_a_ray_of_its_own_keeps_to_loopback_and_ends_with_the_command(plain):
    own = {"on": "ray", "environment": {"RAY_ADDRESS": ""}}
    with private_network() as network:
        step = 0
        for send in (
            lambda launch: launch.signal_all(signal.SIGINT),
            lambda launch: launch.process.terminate(),
        ):
            with Launch(plain, *ENDLESS, prefix=network.prefix, **own) as launch:
                path = launch.until_training(past=step)
                assert network.listening() <= {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}
                send(launch)
                assert "run the same command again" in launch.end(130)
            wait_for(lambda: not network.processes(), "Ray's processes to end", pause=0.2)
            assert saved_step(path) > step
            step = saved_step(path)

        with Launch(plain, *ENDLESS, prefix=network.prefix, **own) as launch:
            launch.until_training(past=step)
            worker = state_of(path)["pid"]
            launch.process.kill()
            wait_for(lambda: worker not in network.processes(), "the task to end", pause=0.2)
        assert network.attempts_to_leave() == 0
