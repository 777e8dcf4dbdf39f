"""OpenVINO gives what PyTorch gives, or steps aside."""

import sys

import numpy as np
import pytest
import torch

import compogen
from compogen import CompogenWarning, InputError, kernels
from compogen.encoder_options import EncoderOptions
from compogen.sources.hub import engine
from compogen.sources.hub.engine import PLAIN_BATCHES, Engine
from compogen.sources.hub.text import batches_by_length
from tests.score.helpers import opened

pytestmark = pytest.mark.filterwarnings("error::compogen.CompogenWarning")


@pytest.fixture(autouse=True)
def has_openvino():
    if not engine._runs("float32"):
        pytest.skip("OpenVINO is not installed")


@pytest.fixture
def calls(monkeypatch):
    """The batches that OpenVINO ran."""
    seen, call = [], engine._Converted.__call__
    monkeypatch.setattr(
        engine._Converted, "__call__", lambda self, inputs: seen.append(self) or call(self, inputs)
    )
    return seen


def warmed_up(forward, model, **options):
    running = Engine("model", forward, model, EncoderOptions(**options))
    for _ in range(PLAIN_BATCHES + 1):
        running(x=torch.ones(2, 5, 3))
    return running


@pytest.mark.parametrize(
    ("model", "rtol", "atol"),
    [("sentence-transformers/all-MiniLM-L6-v2", 1e-7, 1e-4), ("distilbert/distilgpt2", 1e-3, 1e-3)],
)
def test_a_text_model_gives_the_same_features_at_every_length(
    from_hub, calls, model, rtol, atol, monkeypatch
):
    monkeypatch.setattr(engine, "PLAIN_BATCHES", 3)
    monkeypatch.setattr("compogen.sources.hub.text._BATCH_TOKENS", 0)
    name = from_hub(model)
    sentences = [
        f"{'a very ' * (item // 16 * 5 % 7 + item % 3)}small dog, number {item}" for item in range(120)
    ]
    data = compogen.load_dataset(sentences, factors={"kind": np.arange(120) % 2})
    fast = opened(f"hf:{name}", data, layers="2,latent").representation.encode(np.arange(120))
    assert len(calls) > 5
    with kernels.disabled():
        plain = opened(f"hf:{name}", data, layers="2,latent").representation.encode(np.arange(120))
    for mode in plain:
        np.testing.assert_allclose(fast[mode].values, plain[mode].values, rtol=rtol, atol=atol)
    assert sys.modules["openvino_telemetry"] is None


@torch.no_grad()
def test_a_trace_that_is_wrong_for_a_longer_batch_is_dropped(calls):
    model = torch.nn.Linear(3, 3)

    def forward(x):
        return {"latent": model(x) * (2 if x.shape[1] > 6 else 1)}

    running, longer = warmed_up(forward, model), torch.randn(2, 7, 3)
    assert len(calls) == 1
    with pytest.warns(CompogenWarning, match="OpenVINO cannot run model, so PyTorch does"):
        torch.testing.assert_close(running(x=longer), forward(longer))
    torch.testing.assert_close(running(x=longer), forward(longer))
    assert len(calls) == 2


@torch.no_grad()
def test_a_trace_that_ignores_the_padding_of_one_item_in_the_middle_is_dropped():
    model = torch.nn.Linear(3, 3)

    def forward(x, mask):
        return {"latent": model(x) if mask.all() else model(x) * mask[..., None]}

    running, x, mask = (
        Engine("model", forward, model, EncoderOptions()),
        torch.randn(9, 5, 3),
        torch.ones(9, 5).long(),
    )
    for _ in range(PLAIN_BATCHES + 1):
        running(x=x, mask=mask)
    mask[4, -1] = 0
    with pytest.warns(CompogenWarning, match="differs from PyTorch's"):
        torch.testing.assert_close(running(x=x, mask=mask), forward(x, mask))


@torch.no_grad()
def test_tracing_leaves_no_warning_of_transformers_on_the_terminal(calls, monkeypatch):
    transformers = pytest.importorskip("transformers")
    logger, logged = transformers.utils.logging.get_logger("transformers.tracing"), []
    monkeypatch.setattr(logger, "handle", logged.append)

    class Talkative(torch.nn.Linear):
        @property
        def loss_function(self):
            logger.warning("unrecognized")

    model = Talkative(3, 3)
    warmed_up(lambda x: {"latent": model(x)}, model)
    assert calls
    assert not logged
    assert model.loss_function is None
    assert len(logged) == 1


def test_sentences_of_one_length_share_a_batch():
    lengths = np.tile([8, 64], 256)
    batches = batches_by_length(lengths)
    assert sorted(np.concatenate(batches)) == list(range(512))
    assert {(len(batch), *set(lengths[batch])) for batch in batches} == {(128, 8), (16, 64)}


@torch.no_grad()
def test_a_conversion_is_shared_by_equal_weights_alone(calls):
    one, other = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
    for model in (one, one, other):
        warmed_up(lambda x, model=model: {"latent": model(x)}, model)
    assert calls[0] is calls[1] is not calls[2]


@torch.no_grad()
def test_a_named_submodule_stays_with_pytorch_whose_hooks_read_it(calls):
    model = torch.nn.ModuleDict({"first": torch.nn.Linear(3, 3)})
    warmed_up(lambda x: {"latent": model["first"](x)}, model, layers="first")
    assert not calls


def test_bf16_is_near_float32_and_is_recorded_as_another_model(from_hub):
    name = from_hub("sentence-transformers/all-MiniLM-L6-v2")
    data = compogen.load_dataset(["A dog.", "The cat was chased."], factors={"kind": ["a", "b"]})
    full, half = (opened(f"hf:{name}", data, precision=precision) for precision in ("float32", "bf16"))
    features = [source.representation.encode(np.arange(2))["latent"].values for source in (full, half)]
    assert 1e-4 < np.linalg.norm(features[0] - features[1]) / np.linalg.norm(features[0]) < 0.05
    assert half.options == full.options | {"precision": "bf16"}


def test_a_precision_that_would_have_no_effect_is_refused():
    with pytest.raises(InputError, match="must be float32 or bf16"):
        EncoderOptions(precision="half")
    with pytest.raises(InputError, match=r"precision.* does not apply to your own encoder"):
        compogen.score(lambda images: images.flatten(1), "dsprites", precision="bf16")
