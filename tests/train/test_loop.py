import json
import tracemalloc

import numpy as np
import pytest
import torch

from compogen.errors import InputError, RunFailure
from compogen.models import build_model
from compogen.models.images import load_images, mean_pixel
from compogen.models.outside import describe
from compogen.spec.model import ModelSpec
from compogen.train import machine, time_step
from compogen.train.schedule import batches, noise_seed
from tests.train.runs import SPLIT, WIDTHS, make_folder, run, squares, weights

CPU = torch.device("cpu")


@pytest.mark.parametrize("weight_decay", [0, 2])
@pytest.mark.parametrize("model", ["vae", "el"])
def test_it_equals_a_textbook_loop(tmp_path, model, weight_decay):
    settings = {"steps": 10, "warmup_steps": 4, "decay_share": 0.4, "clip": 50, "weight_decay": weight_decay}
    folder = run(make_folder(tmp_path, model, **settings))

    images = torch.tensor(squares().images(SPLIT.train)).permute(0, 3, 1, 2).contiguous() / 255
    plain = build_model(folder.run, (1, 64, 64), n_train=len(images), mean_pixel=0.5)
    adam = torch.optim.AdamW(
        {"params": [part], "weight_decay": weight_decay * (part.ndim > 1)} for part in plain.parameters()
    )
    order = batches(len(images), 4, seed=0, steps_done=0, device=CPU)
    torch.manual_seed(noise_seed(0, 0))
    losses = []
    for share in [0.25, 0.5, 0.75, 1, 1, 1, 1, 0.75, 0.5, 0.25]:
        for group in adam.param_groups:
            group["lr"] = share * 1e-3
        adam.zero_grad()
        loss = plain.loss(images[next(order)])["loss"]
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 50)
        adam.step()
        losses.append(loss.item())

    stored = folder.read_weights(10).arrays
    assert stored.keys() == plain.state_dict().keys()
    for name, tensor in plain.state_dict().items():
        np.testing.assert_allclose(stored[name], tensor, atol=2e-5, err_msg=name)
    assert folder.log.rows()[0]["loss"] == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize(("n_items", "batch"), [(12, 4), (10, 4), (3, 8)])
def test_batches_are_full_and_each_epoch_is_a_new_shuffle(n_items, batch):
    def take(count, *, seed=0, steps_done=0):
        order = batches(n_items, batch, seed=seed, steps_done=steps_done, device=CPU)
        return torch.stack([next(order) for _ in range(count)])

    rows = take(3 * n_items)
    assert rows.shape == (3 * n_items, batch)
    epochs = rows.reshape(-1, n_items)
    assert (epochs.sort().values == torch.arange(n_items)).all()
    assert len(epochs.unique(dim=0)) > 3
    assert not torch.equal(rows, take(3 * n_items, seed=1))
    for steps_done in range(2 * n_items):
        assert torch.equal(take(2, steps_done=steps_done), rows[steps_done : steps_done + 2])


def test_the_order_is_pinned_since_stored_runs_resume_on_it():
    assert next(batches(1000, 4, seed=3, steps_done=400, device=CPU)).tolist() == [834, 226, 354, 133]


def test_the_log_the_progress_and_the_curves(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    seen = []
    folder = run(make_folder(tmp_path, steps=103, tensorboard=True), stop_after=35)
    rows = run(folder, progress=seen.append).log.rows()

    assert [row["step"] for row in rows] == [10, 20, 30, 40, 50, 100, 103]
    assert list(rows[0]) == ["step", "seconds", "threads", "loss", "reconstruction", "kl"]
    assert (np.diff([row["seconds"] for row in rows]) > 0).all()
    assert rows[2]["loss"] == pytest.approx(rows[2]["reconstruction"] + 0.5 * rows[2]["kl"])
    assert seen[-1][:3] == (103, 103, rows[-1]["loss"])
    assert seen[-1].seconds_left == 0

    drawn = events.EventAccumulator(str(folder.path / "tensorboard")).Reload().Scalars("kl")
    assert [point.step for point in drawn] == [row["step"] for row in rows]
    assert [point.value for point in drawn] == pytest.approx([row["kl"] for row in rows])


def test_a_run_leaves_the_process_as_it_was_and_owes_nothing_to_it(tmp_path):
    first = run(make_folder(tmp_path / "first", "el"))
    torch.manual_seed(5)
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    run(make_folder(tmp_path / "other", steps=2, seed=1), threads=threads + 1, stop_after=1)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)
    with torch.no_grad():
        assert weights(run(make_folder(tmp_path / "again", "el"))) == weights(first)
    assert weights(run(make_folder(tmp_path / "seed", "el", seed=1))) != weights(first)


def test_every_thread_flushes_denormals_while_training_and_none_after():
    if not torch.set_flush_denormal(False):
        pytest.skip("this CPU cannot flush denormals")
    smallest = torch.full((1 << 20,), torch.finfo(torch.float32).tiny)

    def flushed_share():
        return ((smallest / 4).view(torch.int32) == 0).float().mean()

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert flushed_share() == 0  # this also starts the second thread
        with machine.set_up(CPU, 2):
            assert flushed_share() == 1
        assert flushed_share() == 0
    finally:
        torch.set_num_threads(threads)


SPOILT = """
import torch
from compogen import Bottleneck, Encoded

class Spoilt(Bottleneck):
    def __init__(self, features, *, part):
        super().__init__(features)
        self.part = part
        self.register_buffer("step", torch.tensor(0))

    def forward(self, pre):
        self.step += 1
        nan = torch.where(self.step == 4, torch.nan, 0.0)
        if self.part == "gradient":
            pre.register_hook(lambda gradient: gradient + nan)
        return Encoded(pre, pre, loss=nan if self.part == "loss" else 0.0, diagnostics={"odd": nan})
"""


def spoilt(tmp_path, part, **settings):
    (tmp_path / "spoilt.py").write_text(SPOILT)
    file, name, digest = describe(f"{tmp_path}/spoilt.py:Spoilt")
    model = ModelSpec(name=name, architecture=WIDTHS, digest=digest, options={"part": part})
    return make_folder(tmp_path, model, **settings), file


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize(("part", "cause"), [("loss", "loss became NaN"), ("gradient", "weights became NaN")])
def test_nan_fails_the_run_and_is_never_saved(tmp_path, part, cause, optimiser):
    folder, file = spoilt(tmp_path, part, checkpoint_seconds=1e-9, optimiser=optimiser)
    with pytest.raises(RunFailure, match=f"{cause}.* at step 4"):
        run(folder, code_file=file)
    assert folder.checkpoint_steps() == [2, 3]
    assert folder.weight_steps() == []


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
def test_a_rate_that_is_far_too_high_fails_the_run(tmp_path, optimiser):
    with pytest.raises(RunFailure, match="learning_rate"):
        run(make_folder(tmp_path, learning_rate=1e9, optimiser=optimiser))


def test_a_nan_diagnostic_is_null_in_the_log(tmp_path):
    folder, file = spoilt(tmp_path, "diagnostic")
    lines = run(folder, code_file=file).log.path.read_text().splitlines()
    assert [json.loads(line)["odd"] for line in lines] == [None, 0]


def test_colour_images_of_another_size_are_resized(tmp_path):
    data = squares(side=24, channels=3)
    folder = run(make_folder(tmp_path, data=data, steps=2), data=data)
    assert folder.read_weights(2).arrays["encoder.layers.0.weight"].shape == (4, 3, 4, 4)


def test_train_images_are_held_once():
    data, items = squares(channels=3), np.arange(12_000) % 36
    tracemalloc.start()
    images = load_images(data, items, (3, 64, 64))
    mean = mean_pixel(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * images.nbytes
    assert np.array_equal(images[-50:], data.images(items[-50:]))
    assert mean == pytest.approx(9 / 64 * (255 + 128 + 64) / (3 * 255))


def test_a_missing_device_is_refused_before_any_work(tmp_path):
    folder = make_folder(tmp_path, device="cuda:99")
    with pytest.raises(InputError, match="no device cuda:99"):
        run(folder)
    assert not folder.started


def test_the_estimate_of_disk_space_matches_the_files(tmp_path):
    folder = run(make_folder(tmp_path, steps=2, optimiser="soap"))
    cost = time_step(folder.run, squares(), threads=1)
    assert cost.weights_bytes == sum(array.nbytes for array in folder.read_weights(2).arrays.values())
    assert cost.checkpoint_bytes == pytest.approx(folder.checkpoint_path(2).stat().st_size, rel=0.2)
    assert cost.seconds > 0
    assert cost.encode_seconds_per_item > 0
