"""What a CUDA graph needs of a step, held on any machine; and the graph itself, wherever there is a GPU."""

import contextlib

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from compogen.errors import CompogenWarning
from compogen.methods import METHODS
from compogen.models.outside import describe
from compogen.models.vae import BetaVAE
from compogen.sources.trained import load_model
from compogen.spec.model import ModelSpec
from compogen.train import graph, machine
from compogen.train.trainer import TrainSet
from tests.helpers import arrays_of
from tests.train.runs import ANNEALED, MODELS, SPLIT, WIDTHS, make_folder, run, squares

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs an Apple GPU")
CPU = torch.device("cpu")
BROADCASTING = ModelSpec(name="el", architecture=WIDTHS | {"decoder": "broadcast"}, options=ANNEALED.options)
SMALLER = {"factor-vae": {"discriminator_width": 8}, "broadcast": {"patch": 8, "width": 4}}
BASELINES = [
    ModelSpec(name=name, architecture=WIDTHS if method.widths else None, options=SMALLER.get(name, {}))
    for name, method in METHODS.items()
    if name not in MODELS
]


def make_trainer(tmp_path, model, device=CPU, precision="float32", **settings):
    spec = make_folder(tmp_path, model, clip=1, warmup_steps=5, precision=precision, **settings).run
    return TrainSet(spec, squares(), SPLIT.train, None).trainer(device)


class Recording(TorchDispatchMode):
    """Each kernel, with all that a graph would freeze: its shapes, and its arguments from the host."""

    def __init__(self):
        super().__init__()
        self.calls = []
        self.host_reads = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if kernel.namespace != "profiler":
            frozen = tree_map_only(torch.Tensor, lambda tensor: (tensor.shape, tensor.dtype), (args, kwargs))
            self.calls.append((kernel, frozen))
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(kernel.tags):
            self.host_reads.append(kernel)
        return kernel(*args, **(kwargs or {}))


def test_the_recording_notices_host_reads():
    with Recording() as recording:
        values = torch.rand(3)
        float(values.sum())
        values[values > 0.5]
    assert len(recording.host_reads) == 2


@pytest.mark.parametrize(
    "settings", [{"optimiser": "adam"}, {"optimiser": "soap"}, {"cell_rate": 0.5, "weight_decay": 1}], ids=str
)
@pytest.mark.parametrize("model", [*MODELS, ANNEALED])
def test_every_step_launches_the_same_kernels_on_the_same_state(tmp_path, model, settings):
    def addresses():
        tensors = trainer.model.state_dict() | trainer.optimiser.state()
        return {name: tensor.data_ptr() for name, tensor in tensors.items()}

    def recorded_update():
        with Recording() as recording:
            measures = trainer.update()
        recordings.append(recording)
        return measures

    with machine.set_up(CPU, 1):
        trainer, recordings = make_trainer(tmp_path, model, **settings), []
        before = addresses()
        with graph.undoing_steps(trainer):
            trainer.update()
        for step in range(1, 23):
            trainer.replay = recorded_update if step in (1, 22) else None
            trainer.step()
    first, last = recordings
    assert any("fused_adam" in str(kernel) for kernel, _ in first.calls)
    assert first.host_reads == []
    assert first.calls == last.calls
    assert addresses() == before


def test_the_trainer_anneals_outside_the_recorded_step(tmp_path):
    with machine.set_up(CPU, 1):
        trainer = make_trainer(tmp_path, ANNEALED)
        scale = trainer.model.bottleneck.noise_scale
        trainer.replay = lambda: {"scale": float(scale)}
        scales = [trainer.step()["scale"] for _ in range(12)]
    assert scales[2::3] == pytest.approx([4, 2, 1, 1])


@pytest.mark.parametrize("model", [*MODELS, BROADCASTING, *BASELINES])
def test_off_the_cpu_a_loss_is_one_graph_that_needs_no_values(tmp_path, model, monkeypatch):
    # Tensors on the meta device have shapes alone, and take the path that a GPU's take. They have no autocast.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    spec = make_folder(tmp_path, model).run
    built = TrainSet(spec, squares(channels=3), SPLIT.train, None).new_model().to("meta")
    labels = [torch.empty(4, 2, dtype=torch.int64, device="meta")] * built.supervised
    torch.compiler.reset()
    loss = torch.compile(built.loss, fullgraph=True, backend="eager")
    measures = loss(torch.empty(4, 3, 64, 64, device="meta"), *labels)
    assert built.capturable
    (measures["loss"] if isinstance(measures, dict) else measures).backward()
    assert all(parameter.grad is not None for parameter in built.parameters())


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
def test_a_rehearsal_leaves_no_trace(tmp_path, optimiser):
    def final_state(rehearse):
        with machine.set_up(CPU, 1):
            trainer = make_trainer(tmp_path, "el", optimiser=optimiser)
            for _ in range(3):
                if rehearse:
                    with graph.undoing_steps(trainer):
                        trainer.update()
                        trainer.step()
                trainer.step()
            return trainer.state()

    np.testing.assert_equal(final_state(rehearse=True), final_state(rehearse=False))


@needs_cuda
@pytest.mark.parametrize("precision", ["float32", "bf16"])
@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize("model", [*MODELS, ANNEALED, BROADCASTING, *BASELINES])
def test_the_graph_trains_as_the_plain_step_does(tmp_path, model, optimiser, precision):
    if precision == "bf16" and not torch.cuda.is_bf16_supported(including_emulation=False):
        pytest.skip("this GPU has no bf16")
    device = torch.device("cuda", 0)

    def losses(captured):
        with machine.set_up(device, 1):
            trainer = make_trainer(tmp_path, model, device, precision, optimiser=optimiser)
            if captured:
                assert graph.capture(trainer) is None
            return torch.stack([trainer.step()["loss"] for _ in range(25)])

    torch.testing.assert_close(losses(captured=True), losses(captured=False), rtol=0.01, atol=0)


def test_only_a_class_that_says_so_itself_is_captured():
    class Scheduled(BetaVAE):
        def before_step(self, step):
            self.beta = step / 100

    assert (BetaVAE.capturable, Scheduled.capturable) == (True, False)


READER = """
from compogen import Bottleneck, Encoded

class Reader(Bottleneck):
    capturable = {}

    def forward(self, pre):
        return Encoded(pre, pre / (1 + pre.max().item()))
"""


@needs_cuda
@pytest.mark.parametrize(("capturable", "why"), [(True, "synchroniz"), (False, "capturable = True")])
def test_the_plain_step_is_the_fallback_and_says_why(tmp_path, capturable, why):
    (tmp_path / "reader.py").write_text(READER.format(capturable))
    file, name, digest = describe(f"{tmp_path}/reader.py:Reader")
    folder = make_folder(tmp_path, ModelSpec(name=name, architecture=WIDTHS, digest=digest), device="cuda")
    with pytest.warns(CompogenWarning, match=f"without a CUDA graph: .*{why}"):
        run(folder, code_file=file)
    assert folder.weight_steps() == [12]


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize(
    "gpu", [pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
)
def test_a_run_moves_between_a_gpu_and_the_cpu(tmp_path, gpu, optimiser):
    folder = make_folder(tmp_path, "el", steps=50, optimiser=optimiser)
    run(folder, device=gpu, stop_after=12)
    run(folder, device=gpu, stop_after=12)
    run(folder, device="cpu", stop_after=12)
    assert run(folder, device=gpu).log.rows()[-1]["step"] == 50
    on_gpu, on_cpu = (
        arrays_of(load_model(folder, squares(), 50, device=name), SPLIT.test) for name in (gpu, "cpu")
    )
    np.testing.assert_allclose(on_gpu["pre"], on_cpu["pre"], atol=0.01)
