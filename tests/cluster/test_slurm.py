"""`--on slurm`, against the one-node Slurm that scripts/slurm.sh starts."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from compogen.store.ownership import Ownership
from tests.helpers import compogen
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
SCRIPT = Path(__file__).parents[2] / "scripts" / "slurm.sh"
ORACLE = '[[models]]\nname = "oracle"\n'


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # Not under pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        subprocess.run([SCRIPT, "start", folder], check=True)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        yield
        subprocess.run([SCRIPT, "stop", folder], check=True)


@pytest.fixture(autouse=True)
def empty_queue(cluster):
    yield
    slurm("scancel", f"--user={os.getuid()}")
    wait_for(lambda: not queued(), "an empty queue", pause=0.2)


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def queued(*options):
    return slurm("squeue", "--noheader", "--array", "--format=%i", *options).split()


def facts_of(job):
    return dict(word.partition("=")[::2] for word in slurm("scontrol", "show", "job", job).split())


def test_a_study_is_submitted_once_and_gives_the_local_results(study, brake, expected):
    settings = ("slurm.wait=false", "slurm.minutes=90", "slurm.memory_gb=1.5", "slurm.parallelism=1")
    output = run(study, *settings, "slurm.partition=main", 'slurm.options={comment="a b"}', on="slurm")
    assert "submitted 3 as Slurm job" in output
    assert "compogen status out" in output
    jobs = sorted(queued())
    assert len(jobs) == 3
    wanted = {"TimeLimit": "01:30:00", "MinMemoryNode": "1.50G", "ArrayTaskThrottle": "1", "Requeue": "1"}
    assert facts_of(jobs[0]).items() >= wanted.items()
    assert compogen("status", study / "out").stdout.count("Slurm job name compogen-") >= 2

    with Launch(study, on="slurm") as follower:
        follower.until(lambda: "already in Slurm's queue: 3" in follower.output)
        assert sorted(queued()) == jobs
        follower.signal_all(signal.SIGHUP)
    brake.unlink()
    slurm("scontrol", "update", f"JobId={jobs[0].partition('_')[0]}", "ArrayTaskThrottle=2")
    wait_for(lambda: not queued(), "the jobs to end", pause=0.5)

    assert states(study / "out") == ["done"] * 3
    assert compogen("report", study / "out").returncode == 0
    assert products(study / "out") == expected
    assert not litter(study / "out")


@pytest.mark.parametrize("entrant", ["mine.py:Mine", "mine.py:encoder"])
def test_a_benchmark_gives_the_local_scores(tmp_path, entrant):
    assert_same_as_local(tmp_path, entrant, "slurm", "--set", "slurm.memory_gb=1.5")


def test_a_job_is_requeued_for_as_long_as_it_makes_progress(study, brake, expected):
    def warn(job):
        slurm("scancel", "--signal=USR2", job)

    def run_out_of_time(job):
        slurm("scontrol", "update", f"JobId={job}", "TimeLimit=2")

    def preempt(mode):
        def send_urgent_job(_):
            slurm("scontrol", "update", "PartitionName=main", f"PreemptMode={mode}")
            slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")

        return send_urgent_job

    with Launch(study, "train.checkpoint_seconds=3600", "retries=0", on="slurm") as launch:
        path = launch.until_training(name="Braked-*")
        launch.until(lambda: len(queued()) == 1, pause=0.5)
        (job,) = queued()
        for disturb in (run_out_of_time, preempt("CANCEL"), warn, preempt("REQUEUE"), warn):
            launch.until_training(past=saved_step(path), name=path.name)
            reached = state_of(path)["step"]
            disturb(job)
            launch.until(lambda: job in queued("--states=PENDING"), pause=0.3)
            assert saved_step(path) >= reached
            assert state_of(path)["state"] == "queued"
            slurm("scontrol", "update", f"JobId={job}", "TimeLimit=60")
        assert facts_of(job)["Restarts"] == "5"
        brake.unlink()
        assert launch.end(0).count("submitted") == 1
    assert products(launch.out) == expected


def test_a_job_that_gets_nowhere_or_is_cancelled_does_not_come_back(plain):
    run(plain, "controls=[]", "seeds=[0, 1]", "slurm.partition=nowhere", on="slurm", status=2)
    owners = [Ownership(path) for path in plain.glob("out/runs/*")]
    assert all(owner.take() for owner in owners)
    with Launch(plain, "controls=[]", "seeds=[0, 1]", "retries=0", on="slurm") as launch:

        def until_waiting(job, times):
            log = launch.out / "slurm" / f"{job}_0_log.out"
            launch.until(lambda: log.exists() and log.read_text().count("belongs to another") == times)

        launch.until(lambda: len(queued()) == 2, pause=0.3)
        stuck, cancelled = sorted(queued())
        until_waiting(cancelled, 1)
        slurm("scancel", cancelled)
        for start in (1, 2):
            until_waiting(stuck, start)
            slurm("scancel", "--signal=USR2", stuck)
        output = launch.end(130)
    for owner in owners:
        owner.release()
    assert f"Slurm job {stuck} ended 2 times at the same point" in output
    assert output.count("submitted") == 1
    assert states(launch.out) == ["failed", "stopped"]


def test_ctrl_c_cancels_the_jobs_once_they_have_saved(plain):
    with Launch(plain, *ENDLESS, "seeds=[0, 1, 2]", "slurm.parallelism=1", on="slurm") as launch:
        path = launch.until_training()
        launch.signal_all(signal.SIGINT)
        assert "run the same command again" in launch.end(130)
    assert not queued()
    assert saved_step(path) > 0
    assert states(launch.out) == ["stopped"] * 3


def test_a_job_that_dies_is_submitted_a_bounded_number_of_times(study):
    (study / "study.toml").write_text((study / "study.toml").read_text().partition("[[models]]")[0] + ORACLE)
    refusal = run(study, "slurm.partition=nowhere", on="slurm", status=2)
    assert refusal.count("invalid partition specified: nowhere") == 1
    assert states(study / "out") == ["pending"]

    output = run(study, "retries=1", "slurm.setup=['echo no such module; exit 3']", on="slurm", status=1)
    assert output.count("submitted 1") == 2
    log = state_of(next((study / "out").glob("*/oracle-*")))["cause"].partition("see ")[2].rpartition(" (")[0]
    assert "no such module" in Path(log).read_text()

    # From inside an interactive job, whose variables must not reach the new one.
    inside = {"SLURM_JOB_ID": "1", "SLURM_MEM_PER_CPU": "100000", "SQUEUE_PARTITION": "urgent"}
    moved = Path(shutil.move(study, study.with_name("moved")))
    run(moved, on="slurm", environment=inside)
    assert states(moved / "out") == ["done"]


def test_status_sees_a_job_that_was_cancelled_before_it_started(plain):
    run(plain, "slurm.wait=false", "slurm.options={hold=true}", on="slurm")
    assert "queued" in compogen("status", plain / "out").stdout
    slurm("scancel", f"--user={os.getuid()}")
    shown = compogen("status", plain / "out").stdout
    assert ("queued" in shown, "has left Slurm's queue" in shown) == (False, True)
