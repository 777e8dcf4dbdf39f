"""Each tuned path against the plain one that defines it, gradients included."""

import copy

import pytest
import torch
import torch.nn.functional as F

from compogen import kernels
from compogen.kernels import compiling, products
from compogen.kernels.lstm import UnrolledLSTM
from compogen.kernels.onednn import linear_layers_by_onednn
from compogen.models.backbone import Decoder, Encoder
from compogen.models.broadcast_decoder import BroadcastDecoder
from compogen.models.layers import TunedLinear
from compogen.spec.training import Training
from compogen.train import machine
from compogen.train.trainer import Trainer
from tests.models.helpers import autograd_functions, build, language, make_run, random_images, relative_error

# The first inner layer is direct and the others Winograd's; 48 is a multiple of neither 32 nor 64.
WIDTHS = {"conv": (16, 32, 48, 64), "mlp": (48,), "lstm": 32}
CPU = torch.device("cpu")

pytestmark = pytest.mark.skipif(
    not kernels.applies(torch.nn.Linear(1, 1), torch.zeros(1)), reason="the tuned paths need Linux on x86"
)


@pytest.fixture(params=["kernel", "library"])
def either_product(request, monkeypatch):
    """A machine only ever takes one of the two."""
    monkeypatch.setattr(products, "KERNEL_IS_FASTER", request.param == "kernel")


def outputs_and_gradients(module, inputs, pick=lambda output: output):
    """The hand-written functions that ran, and all their results for a fixed random target."""
    inputs = inputs.clone().requires_grad_()
    torch.manual_seed(0)
    output = pick(module(inputs))
    wanted = {"inputs": inputs, **dict(module.named_parameters())}
    gradients = torch.autograd.grad((output * torch.randn(output.shape)).sum(), list(wanted.values()))
    return autograd_functions(output), {"output": output, **dict(zip(wanted, gradients, strict=True))}


def assert_equal_to_plain(module, inputs, functions, *, within, pick=lambda output: output, bf16=False):
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        ran, actual = outputs_and_gradients(module, inputs, pick)
    with kernels.disabled():
        ran_plain, expected = outputs_and_gradients(module, inputs, pick)
    assert ran >= functions
    assert not ran_plain
    for name, value in expected.items():
        assert relative_error(actual[name], value) < within, name


def keep_clear_of_kinks(*layers, first=1):
    """Whole weights, and biases of odd halves, quarters, ...: for whole inputs, no ReLU meets a near zero.

    Otherwise rounding could open a ReLU on one path and shut it on the other.
    """
    torch.manual_seed(0)
    for depth, layer in enumerate(layers, start=first):
        weight = torch.randn(layer.weight.shape).sign() * (torch.rand(layer.weight.shape) < 0.1)
        layer.load_state_dict({"weight": weight, "bias": torch.randint(-2, 2, layer.bias.shape) + 0.5**depth})


@pytest.mark.usefixtures("either_product")
@pytest.mark.parametrize(
    ("widths", "channels", "items"),
    [((16, 16, 16, 16), 1, 9), ((64, 32, 48, 64), 3, 2), ((32, 16, 32, 32), 4, 1)],
)
def test_the_backbone(widths, channels, items):
    encoder, decoder = Encoder(channels, widths), Decoder(channels, widths)
    keep_clear_of_kinks(*encoder.layers)
    keep_clear_of_kinks(*decoder.layers)
    images, post = torch.randint(2, (items, channels, 64, 64)), torch.randint(-2, 3, (items, 16 * widths[-1]))
    assert_equal_to_plain(encoder, images.float(), {"Encode"}, within=2e-5)
    assert_equal_to_plain(decoder, post.float(), {"Decode"}, within=2e-5)


@pytest.mark.parametrize(
    ("stack", "height", "depth", "width"),
    [
        ((), 1, 1, 16),
        ((), 7, 130, 32),
        ((3,), 261, 144, 48),
        ((2,), 30, 48, 128),
        ((), 603, 1040, 384),
        ((), 5, 0, 16),
        ((), 4, 9, 20),
    ],
)
@pytest.mark.usefixtures("either_product")
def test_products_of_any_shape_and_layout(stack, height, depth, width):
    torch.manual_seed(0)
    first, second = torch.randn(*stack, height, depth), torch.randn(*stack, depth, width)
    expected = first.double() @ second.double()
    for left in (first, first.mT.contiguous().mT):
        for right in (second, second.mT.contiguous().mT):
            frame = torch.full((*stack, height + 2, width + 2), torch.nan)
            out = frame[..., 1:-1, 1:-1]
            assert relative_error(products.multiply(left, right, out), expected) < 1e-5
            assert relative_error(products.multiply(left, right, out, add=True), 2 * expected) < 1e-5
            assert frame.isfinite().sum() == out.numel()


def test_factors_that_do_not_fit_never_reach_the_kernel(monkeypatch):
    monkeypatch.setattr(products, "KERNEL_IS_FASTER", True)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        products.multiply(torch.ones(4, 32), torch.ones(16, 16), torch.ones(4, 16))


@pytest.mark.usefixtures("either_product")
def test_a_linear_layer():
    torch.manual_seed(0)
    assert_equal_to_plain(TunedLinear(48, 32), torch.randn(5, 48), {"Affine"}, within=1e-5)


@pytest.mark.parametrize(
    ("channels", "width", "items", "logit"), [(3, 64, 9, 0), (1, 48, 2, -30), (4, 16, 1, 9)]
)
def test_the_broadcast_decoders_loss(channels, width, items, logit):
    images = torch.full((items, channels, 64, 64), 0.3)
    images[:, -1, 9:20, 30:45], images[0, 0, 63, 0], images[-1, :, 40:] = 1, 0, 0.33
    decoder = BroadcastDecoder(channels, width, 0.5)
    keep_clear_of_kinks(decoder.paint[1], decoder.paint[3], first=5)
    decoder.from_place.weight.detach().round_()
    torch.nn.init.constant_(decoder.paint[-1].bias, logit)
    decoder.forward = lambda post: decoder.sampled_loss(post, images)
    post = torch.randint(-2, 3, (items, width)).repeat_interleave(16, dim=1) + 1 / 16
    assert_equal_to_plain(decoder, post, {"PaintingLoss"}, within=2e-5)
    post[0, 0] = torch.nan
    assert decoder(post).isnan()
    with pytest.raises(ValueError, match="does not paint patches of shape"):
        decoder.sampled_loss(post, images[..., :32, :32])


def test_the_lstms_activations_over_their_whole_range():
    extremes = torch.tensor([-torch.inf, -1e30, -1e4, 1e-20, 1e4, 1e30, torch.inf, torch.nan])
    values = torch.cat([torch.linspace(-25, 25, 16_000 - len(extremes)), extremes])
    lstm = UnrolledLSTM(None, torch.zeros(4 * len(values)), torch.zeros(1, len(values)), positions=1)
    lstm.gates[0, 0] = values.repeat(4)
    lstm.forward(0)
    sigmoid, _, tanh, _ = lstm.gates[0, 0].double().chunk(4)
    torch.testing.assert_close(tanh, values.double().tanh(), rtol=6e-7, atol=0, equal_nan=True)
    torch.testing.assert_close(sigmoid, values.double().sigmoid(), rtol=0, atol=3e-7, equal_nan=True)


@pytest.mark.usefixtures("either_product")
@pytest.mark.parametrize("name", ["el", "el-fix", "el-fix-det"])
@pytest.mark.parametrize(
    "options",
    [{"length": 6, "vocabulary": 5}, {"length": 2, "vocabulary": 32, "temperature": 3, "layer_norm": True}],
)
def test_the_speaker_and_the_listener(name, options):
    model = language(name, lstm=48, **options)
    pre = 3 * torch.randn(21, 12)
    assert_equal_to_plain(model, pre, {"Speak", "Listen"}, within=1e-5, pick=lambda encoded: encoded.post)


@pytest.mark.usefixtures("either_product")
def test_messages_of_one_token():
    model = language("el-fix", length=1)
    assert_equal_to_plain(
        model, torch.randn(3, 12), {"Speak"}, within=1e-5, pick=lambda encoded: encoded.post
    )


@pytest.mark.usefixtures("either_product")
@pytest.mark.parametrize("name", ["el", "el-fix"])
@torch.no_grad()
def test_evaluation_says_and_hears_the_same(name):
    model = language(name, lstm=48, length=6, vocabulary=5).eval()
    for parameter in model.parameters():
        parameter.mul_(4)
    pre = 3 * torch.randn(64, 12)
    actual = model(pre)
    with kernels.disabled():
        expected = model(pre)
    assert len(model.lengths(expected.latent).unique()) > (name == "el")
    assert torch.equal(actual.latent, expected.latent)
    assert 0 < relative_error(actual.post, expected.post) < 1e-5


@torch.no_grad()
def test_evaluation_encodes_the_same_in_parts():
    encoder, images = (
        Encoder(3, WIDTHS["conv"]).eval(),
        random_images(32 * torch.get_num_threads() + 6, channels=3),
    )
    actual = encoder(images)
    with kernels.disabled():
        assert 0 < relative_error(actual, encoder(images)) < 1e-5


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(40,), (3, 40), (2, 5, 40)])
@torch.no_grad()
def test_a_pretrained_linear_layer(shape, bias):
    layer, inputs = torch.nn.Linear(40, 24, bias=bias), torch.randn(shape)
    with linear_layers_by_onednn():
        actual = layer(inputs)
    assert relative_error(actual, layer(inputs)) < 1e-5


def test_bf16_rounds_the_lstms_products_and_leaves_the_backbone_exact(monkeypatch):
    monkeypatch.setattr(compiling, "CPU_FEATURES", set())
    model = language(lstm=32)
    noise = 3 * F.one_hot(torch.randint(7, (5, 21)), 7).float()  # so that rounding flips no token
    model.draw_noise = lambda like: noise
    pre = torch.randn(21, 12)
    assert_equal_to_plain(model, pre, {"Speak", "Listen"}, within=0.03, pick=lambda e: e.post, bf16=True)
    encoder = Encoder(1, WIDTHS["conv"])
    keep_clear_of_kinks(*encoder.layers)
    assert_equal_to_plain(encoder, random_images(2).round(), {"Encode"}, within=2e-5, bf16=True)


def test_a_nan_is_not_lost_in_a_relu():
    model = build(make_run("vae", WIDTHS))
    with torch.no_grad():
        model.encoder.layers[0].weight[0, 0, 0, 0] = torch.nan
    assert model.loss(random_images(2))["loss"].isnan()


def test_where_the_plain_layers_run(monkeypatch):
    def functions(model, dtype=torch.float32):
        return autograd_functions(model.loss(random_images(2, dtype=dtype))["loss"]) - {"Affine"}

    model = build(make_run("el", WIDTHS))
    assert functions(model) == {"Encode", "Speak", "Listen", "Decode"}
    assert functions(build(make_run("el", WIDTHS | {"conv": (16, 16, 24, 16)}))) == {"Speak", "Listen"}
    assert functions(build(make_run("el", WIDTHS | {"lstm": 24}))) == {"Encode", "Decode"}
    assert not functions(copy.deepcopy(model).eval())
    assert not functions(copy.deepcopy(model).double(), torch.float64)
    monkeypatch.setattr(compiling, "CPU_FEATURES", {"+amx-bf16"})
    with torch.autocast("cpu", torch.bfloat16):
        assert not functions(model)


def test_the_environment_can_ask_for_the_plain_layers(monkeypatch):
    monkeypatch.setenv("COMPOGEN_PLAIN", "1")
    assert not kernels.applies(torch.nn.Linear(1, 1), torch.zeros(1))


def train(name, steps, *, threads=1, resume_after=None):
    def new_trainer():
        model = build(make_run(name, WIDTHS, initialisation="he"))
        return Trainer(model, images, Training(batch=10, clip=1), seed=0)

    images = (255 * random_images(30)).byte().permute(0, 2, 3, 1)
    with machine.set_up(CPU, threads):
        trainer, losses = new_trainer(), []
        for step in range(steps):
            if step == resume_after:
                state, trainer = trainer.state(), new_trainer()
                trainer.restore(step, state)
            losses.append(trainer.step()["loss"])
        assert torch.get_num_threads() == threads
        return torch.stack(losses), trainer.model.state_dict()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["tcvae", "el"])
def test_training_follows_the_plain_path_and_resumes_bit_for_bit(name, threads):
    straight = train(name, 3, threads=threads)
    torch.testing.assert_close(train(name, 3, threads=threads, resume_after=1), straight, rtol=0, atol=0)
    with kernels.disabled():
        plain_losses, _ = train(name, 3)
    torch.testing.assert_close(straight[0], plain_losses, rtol=1e-3, atol=0)
