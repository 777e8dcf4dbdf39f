"""Which job goes where, and when. No GPU is needed to test how they are shared out."""

import random
from pathlib import Path

import pytest

from compogen.errors import InputError
from compogen.launch.machine import Capacity, share_cores, threads_for
from compogen.launch.ray.cluster import check_ray
from compogen.launch.ray.nodes import needs_of
from compogen.launch.slurm.options import check_slurm, executor_parameters
from compogen.launch.study import prepare_jobs
from compogen.spec.training import Training
from compogen.study.grid import load_study
from compogen.study.plan import plan_study
from compogen.study.schema import RaySettings, SlurmSettings
from compogen.study.work import Job
from tests.helpers import a_run

TWO_GPUS = ("cuda:0", "cuda:1")


def job(device="auto", threads=1):
    return Job(Path("run"), threads, device)


def fill(capacity, jobs, running=()):
    running = list(running)
    for waiting in jobs:
        if placed := capacity.place(waiting, running):
            running.append(placed)
    return running


def test_cores_are_never_oversubscribed_and_none_idles_that_a_waiting_job_could_use():
    chance = random.Random(0)
    for _ in range(200):
        cores = chance.randint(1, 16)
        jobs = [job(threads=chance.randint(1, cores)) for _ in range(10)] + [job()] * cores
        assert sum(placed.threads for placed in fill(Capacity(cores), jobs)) == cores


def test_a_job_wider_than_the_machine_runs_alone():
    assert fill(Capacity(2), [job(threads=8), job()]) == [job(threads=8)]


def test_runs_share_a_core_only_when_asked():
    capacities = Capacity(2), Capacity(2, runs_per_core=2), Capacity(2, workers=3, runs_per_core=2)
    assert [len(fill(capacity, [job()] * 5)) for capacity in capacities] == [2, 4, 3]


def test_runs_are_spread_evenly_over_the_gpus():
    placed = fill(Capacity(16, TWO_GPUS, runs_per_gpu=2), [job()] * 6)
    assert [one.device for one in placed] == [*TWO_GPUS, *TWO_GPUS]
    assert fill(Capacity(16, TWO_GPUS), [job("cuda")], running=[job("cuda:1")])[-1].device == "cuda:0"


def test_a_named_gpu_is_not_crowded_and_cpu_jobs_take_the_spare_cores():
    placed = fill(Capacity(3, TWO_GPUS), [job("cuda:1")] * 2 + [job("cpu")] * 4)
    assert [one.device for one in placed] == ["cuda:1", "cpu", "cpu"]


def test_workers_caps_everything():
    assert len(fill(Capacity(16, TWO_GPUS, workers=1), [job(), job(), job("cpu")])) == 1


@pytest.mark.parametrize(("cores", "runs", "threads"), [(2, 4, 1), (2, 1, 2), (8, 3, 2), (128, 1, 16)])
def test_a_run_gets_more_threads_only_where_cores_would_stand_idle(cores, runs, threads):
    assert share_cores([a_run(seed=seed) for seed in range(runs)], cores) == threads


def test_threads_come_from_the_study_then_the_environment_then_the_launcher(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads_for(a_run(train=Training(threads=2)), 4) == 2
    assert threads_for(a_run(), 4) == 3
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert threads_for(a_run(), 4) == 4


def test_a_gpu_that_is_not_there_is_refused_before_any_folder_is_made(study):
    loaded = load_study(str(study / "study.toml"), overrides=["train.device=cuda:99"])
    with pytest.raises(InputError, match=r"train\.device is cuda:99"):
        prepare_jobs(plan_study(loaded), study / "out", "local")
    assert not (study / "out").exists()


def test_sbatch_is_asked_for_gpus_and_for_memory_in_one_way_only():
    options = {"mem_per_gpu": "20G", "exclusive": False}
    parameters = executor_parameters(SlurmSettings(gpus=1, options=options), cpus=4, with_gpus=True)
    assert (parameters["gres"], parameters["mem"], parameters["cpus_per_task"]) == ("gpu:1", None, 4)
    assert parameters["additional_parameters"] == {"requeue": True, "mem-per-gpu": "20G"}


@pytest.mark.parametrize(
    ("options", "out", "complaint"),
    [
        ({"job_name": "mine"}, "/out", "cannot set job-name"),
        ({}, "/100%", "has a %"),
        ({}, "/out", "needs sbatch"),
    ],
)
def test_what_slurm_cannot_do_is_refused(monkeypatch, options, out, complaint):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=complaint):
        check_slurm(SlurmSettings(options=options), Path(out))


def test_a_ray_task_asks_for_a_gpu_only_if_it_can_use_one():
    settings = RaySettings(cpus=2, gpus=0.25)
    assert needs_of(job(threads=3), settings) == (3, 0.25)
    assert needs_of(job("cpu"), settings) == (2, 0)


@pytest.mark.parametrize(("gpus", "complaint"), [(1.5, "only in fractions below 1"), (0, "ray.gpus is 0")])
def test_gpu_needs_that_ray_cannot_meet_are_refused(gpus, complaint):
    with pytest.raises(InputError, match=complaint):
        check_ray(RaySettings(gpus=gpus), [a_run(train=Training(device="cuda"))])
