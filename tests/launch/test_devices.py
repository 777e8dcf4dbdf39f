"""A job that was given a GPU never trains on the CPU in silence."""

import os

import pytest
import torch

from compogen import CompogenWarning, InputError
from compogen.formats.atomic import write_json
from compogen.launch import study as launching
from compogen.launch.slurm.arrays import Arrays
from compogen.launch.slurm.options import clusters_of, executor_parameters
from compogen.store.folder import RunFolder
from compogen.study.grid import load_study
from compogen.study.plan import plan_study
from compogen.study.schema import SlurmSettings
from compogen.study.work import work_on

STUDY = {
    "seeds": [0],
    "controls": ["chance"],
    "data.split": "random:0.01",
    "models": [{"name": "vae", "architecture": {"conv": [2, 2, 2, 2], "mlp": [4]}}],
}


def jobs_of(out, engine, **settings):
    study = load_study(STUDY | settings)
    return launching.prepare_jobs(plan_study(study), out, engine)


@pytest.fixture(autouse=True)
def no_cluster_is_needed(monkeypatch):
    for check in ("check_slurm", "check_ray"):
        monkeypatch.setattr(launching, check, lambda *_: None)


@pytest.mark.parametrize(
    ("engine", "settings", "device"),
    [
        ("slurm", {}, "cpu"),
        ("slurm", {"gpus": 1}, "cuda"),
        ("slurm", {"options": {"gres": "gpu:a100:1"}}, "cuda"),
        ("ray", {}, "cpu"),
        ("ray", {"gpus": 0.5}, "cuda"),
    ],
)
def test_a_job_takes_what_it_was_granted_and_a_plain_control_no_gpu(tmp_path, engine, settings, device):
    assert [job.device for job in jobs_of(tmp_path, engine, **{engine: settings})] == [device, "cpu"]


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="needs no GPU")
def test_a_gpu_that_torch_cannot_use_fails_the_job_before_it_trains(tmp_path, monkeypatch):
    job, _ = jobs_of(tmp_path, "slurm", slurm={"gpus": 1})
    outcome = work_on(job, lambda: False)
    assert (outcome.kind, "there is no device cuda" in outcome.cause) == ("failed", True)
    assert not RunFolder(job.folder).log.rows()

    monkeypatch.setattr(launching, "has_gpu_driver", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.warns(CompogenWarning, match="so the CPU trains"):
        jobs_of(tmp_path, "local")
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    with pytest.raises(InputError, match="Slurm gave this job a GPU"):
        jobs_of(tmp_path, "local")


def test_an_array_with_no_use_for_gpus_asks_for_none():
    settings = SlurmSettings(gpus=1, options={"mem-per-gpu": "8G", "comment": "gpu"})
    parameters = executor_parameters(settings, 1, with_gpus=False)
    assert (parameters["gres"], parameters["mem"]) == (None, "8192M")
    assert parameters["additional_parameters"] == {"requeue": True, "comment": "gpu"}


def test_squeue_and_scancel_are_told_of_the_cluster(tmp_path, monkeypatch):
    """A second cluster needs an accounting database, so this squeue only answers as Slurm's does."""
    squeue = tmp_path / "squeue"
    squeue.write_text(
        '#!/bin/sh\ncase "$*" in *--clusters=far*) printf "CLUSTER: far\\ncompogen-a 7 N/A RUNNING\\n";; esac\n'
    )
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    arrays, clusters = Arrays(tmp_path), clusters_of(SlurmSettings(options={"clusters": "far"}))
    write_json(
        arrays.folder / "compogen-a.json",
        {"folder": str(arrays.folder), "runs": ["vae"], "clusters": clusters},
    )
    assert [(member.run, member.in_queue) for member in arrays.members()] == [("vae", True)]
    assert arrays.cancelling("compogen-a") == ["scancel", "--clusters=far", "--name=compogen-a"]
