import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from compogen.errors import CompogenWarning, InputError
from compogen.models.outside import describe
from compogen.spec.model import ModelSpec
from compogen.store.folder import RunFolder
from tests.helpers import FSQ
from tests.train.runs import (
    ANNEALED,
    MODELS,
    WIDTHS,
    curve,
    flip_a_byte,
    kill_at_each_sync,
    make_folder,
    run,
    weights,
)


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    return run(make_folder(tmp_path_factory.mktemp("straight")))


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize("model", [*MODELS, ANNEALED])
def test_a_stopped_run_ends_with_the_same_weights_and_log(tmp_path, model, optimiser):
    settings = {"steps": 24, "optimiser": optimiser, "warmup_steps": 3, "decay_share": 0.5, "clip": 1}
    expected = run(make_folder(tmp_path / "straight", model, **settings))
    folder = make_folder(tmp_path / "stopped", model, **settings)
    # The first step, the middle of an epoch, a row of the log, and the step before SOAP's second basis.
    for step, more in [(1, 1), (7, 6), (10, 3), (20, 10)]:
        run(folder, stop_after=more)
        assert folder.checkpoint_steps()[-1] == step
    run(folder)
    assert weights(folder) == weights(expected)
    assert curve(folder) == curve(expected)
    assert len(folder.checkpoint_steps()) == 2


def test_an_outside_bottleneck_with_buffers_resumes(tmp_path):
    file, name, digest = describe(f"{FSQ}:FSQ")
    model = ModelSpec(name=name, architecture=WIDTHS, digest=digest, options={"hidden": 8})
    expected = run(make_folder(tmp_path / "straight", model), code_file=file)
    folder = run(make_folder(tmp_path / "stopped", model), stop_after=5, code_file=file)
    assert weights(run(folder, code_file=file)) == weights(expected)
    assert folder.log.rows()[-1]["rounding_error"] > 0


def test_bf16_resumes_and_differs_from_float32(tmp_path):
    expected = run(make_folder(tmp_path / "straight", "el", steps=4, precision="bf16"))
    folder = run(make_folder(tmp_path / "stopped", "el", steps=4, precision="bf16"), stop_after=2)
    assert weights(run(folder)) == weights(expected)
    assert weights(expected) != weights(run(make_folder(tmp_path / "float32", "el", steps=4)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs SIGKILL and fork")
def test_a_run_killed_during_each_write_ends_with_the_same_weights(tmp_path):
    settings = {"steps": 3, "keep": [2], "optimiser": "soap", "checkpoint_seconds": 1e-9}
    # A fresh process does the forking, since this one may have threads.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        fresh.submit(kill_at_each_sync, tmp_path, settings).result()
    expected = make_folder(tmp_path / "0", **settings)
    outs = list(tmp_path.iterdir())
    assert len(outs) > 12
    for out in outs:
        folder = run(make_folder(out, **settings))
        assert [weights(folder, 2), weights(folder)] == [weights(expected, 2), weights(expected)]
        assert curve(folder) == curve(expected)


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, straight):
    resource = pytest.importorskip("resource")
    folder = run(make_folder(tmp_path), stop_after=4)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (folder.checkpoint_path(4).stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="checkpoint-000000012"):
            run(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert folder.read_checkpoint()[0] == 4
    assert weights(run(folder)) == weights(straight)
    assert curve(folder) == curve(straight)


@pytest.mark.parametrize("model", ["vae", "el"])
def test_the_tuned_layers_resume_exactly_on_a_moved_folder(tmp_path, model):
    options = {"length": 3, "vocabulary": 16} if model == "el" else {}
    wide = ModelSpec(name=model, architecture={"conv": [16] * 4, "mlp": [16], "lstm": 16}, options=options)
    settings = {"steps": 4, "batch": 16, "optimiser": "soap", "initialisation": "he", "clip": 1}
    expected = run(make_folder(tmp_path / "straight", wide, **settings))
    moved = run(make_folder(tmp_path, wide, **settings), stop_after=2).path.rename(tmp_path / "moved")
    assert weights(run(RunFolder(moved))) == weights(expected)


def test_raising_the_steps_resumes(tmp_path, straight):
    run(make_folder(tmp_path, steps=7))
    folder = run(make_folder(tmp_path), stop_after=1)
    assert folder.checkpoint_steps() == [7, 8]
    assert weights(run(folder)) == weights(straight)
    assert folder.weight_steps() == [7, 12]


def test_kept_weights_equal_a_shorter_run(tmp_path, straight):
    assert weights(run(make_folder(tmp_path, steps=15, keep=[12])), 12) == weights(straight)


def test_a_finished_run_is_left_alone(tmp_path):
    folder = run(make_folder(tmp_path))
    before = {path: path.stat().st_mtime_ns for path in folder.path.iterdir()}
    run(folder)
    assert {path: path.stat().st_mtime_ns for path in folder.path.iterdir()} == before


@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: os.truncate(path, 1000)])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, straight, damage):
    folder = run(run(make_folder(tmp_path), stop_after=4), stop_after=7)
    damage(folder.checkpoint_path(11))
    with pytest.warns(CompogenWarning, match="damaged"):
        run(folder, stop_after=1)
    assert folder.checkpoint_steps() == [4, 5]
    assert folder.log.rows() == []  # the row of step 10 lay past the checkpoint
    assert weights(run(folder)) == weights(straight)
    assert curve(folder) == curve(straight)


def test_a_run_whose_only_checkpoint_is_damaged_starts_again(tmp_path, straight):
    folder = run(make_folder(tmp_path, keep=[4]), stop_after=4)
    flip_a_byte(folder.checkpoint_path(4))
    with pytest.warns(CompogenWarning, match="damaged"):
        assert weights(run(folder)) == weights(straight)


def test_lost_final_weights_are_rewritten_from_the_checkpoint(tmp_path, straight):
    folder = run(make_folder(tmp_path))
    seen = []
    folder.weights_path(12).unlink()
    assert weights(run(folder, progress=seen.append)) == weights(straight)
    flip_a_byte(folder.weights_path(12))
    with pytest.warns(CompogenWarning, match="damaged"):
        assert weights(run(folder, progress=seen.append)) == weights(straight)
    assert not seen


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, path.stat().st_size - 9)])
def test_a_lost_or_torn_log_is_made_whole(tmp_path, straight, damage, finished):
    folder = run(make_folder(tmp_path), stop_after=None if finished else 11)
    damage(folder.log.path)
    assert curve(run(folder)) == curve(straight)


@pytest.mark.parametrize(
    ("change", "key"), [({"keep": [5]}, "evaluate.steps"), ({"steps": 5}, "train.steps")]
)
def test_a_step_that_was_passed_and_not_kept_is_refused(tmp_path, straight, change, key):
    run(make_folder(tmp_path))
    with pytest.raises(InputError, match=rf"no whole weights for step 5 \(kept: 12\): change {key}"):
        run(make_folder(tmp_path, **change))
    assert weights(make_folder(tmp_path)) == weights(straight)


def test_weights_alone_count_as_done_but_do_not_resume(tmp_path, straight):
    folder = run(make_folder(tmp_path))
    folder.checkpoint_path(12).unlink()
    assert weights(run(folder)) == weights(straight)
    with pytest.raises(InputError, match=r"weights alone \(of step 12\)"):
        run(make_folder(tmp_path, steps=20))
    assert curve(folder) == curve(straight)


def test_threads_and_precision_are_those_of_the_first_start(tmp_path):
    folder = run(make_folder(tmp_path, steps=3, precision="auto"), stop_after=1)
    started = dict(folder.started)
    assert started["precision"] in ("float32", "bf16")
    folder = run(RunFolder(folder.path), threads=2)
    assert folder.started == started
    assert folder.log.rows()[-1]["threads"] == 1
    # The timing that chose the precision left no trace on the training.
    assert weights(folder) == weights(run(make_folder(tmp_path, steps=3, precision=started["precision"])))
