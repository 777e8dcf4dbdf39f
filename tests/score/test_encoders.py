import copy
import random
import re
import sys
import warnings
from collections import namedtuple
from dataclasses import make_dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import distributions, nn

import compogen
from compogen import InputError
from compogen.sources import cache
from tests.helpers import arrays_of
from tests.score.helpers import N_ITEMS, QUICK, encoded, grid, numbers, opened, squares


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 2, 3, stride=3), nn.BatchNorm2d(2), nn.ReLU(inplace=True), nn.Dropout()
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32, 5))


def pixels(channels=1):
    return torch.tensor(squares(channels).images(range(N_ITEMS))).permute(0, 3, 1, 2) / 255


@pytest.mark.parametrize("channels", [1, 3])
def test_a_function_gets_float32_channels_first_from_0_to_1(channels):
    def flatten(images):
        assert (images.dtype, images.shape[1:]) == (torch.float32, (channels, 12, 12))
        return images.view(len(images), -1)

    np.testing.assert_array_equal(encoded(flatten, squares(channels))["latent"], pixels(channels).flatten(1))


def test_a_module_scores_as_its_own_features_do():
    model = network()
    with torch.no_grad():
        features = copy.deepcopy(model).eval()(pixels())
    direct = numbers(compogen.score(model, squares(), **QUICK), "Sequential")
    assert direct == pytest.approx(
        numbers(compogen.score(features, squares(), **QUICK), "features"), abs=1e-4
    )


@pytest.mark.parametrize("hidden", [False, True], ids=["module", "behind a function"])
@pytest.mark.parametrize("fails", [False, True])
def test_a_module_and_the_random_streams_are_left_as_found(hidden, fails):
    model = network()
    model[3].eval()
    if fails:
        model.append(nn.Linear(99, 1))
    before = copy.deepcopy(model)
    streams = torch.get_rng_state(), random.getstate()
    source, layers = ((lambda images: model(images)), None) if hidden else (model, ("1",))
    if fails:
        with pytest.raises(InputError, match=r"failed on a batch of images .*×1×12×12.*RuntimeError"):
            encoded(source, squares(), layers=layers)
    else:
        encoded(source, squares(), layers=layers)
    assert [part.training for part in model.modules()] == [part.training for part in before.modules()]
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    assert not any(part._forward_hooks for part in model.modules())
    assert not nn.modules.module._global_forward_pre_hooks
    assert torch.equal(torch.get_rng_state(), streams[0])
    assert random.getstate() == streams[1]


def test_a_model_behind_a_function_runs_in_evaluation_mode():
    model = network()
    hidden = encoded(lambda images: model(images), squares())["latent"]
    np.testing.assert_allclose(hidden, model.eval()(pixels()).detach(), atol=1e-6)


def test_what_a_module_does_in_eval_or_to_its_buffers_is_undone():
    class Merging(nn.Flatten):
        def __init__(self):
            super().__init__()
            self.merged, self.calls = False, nn.Buffer(torch.zeros(()))

        def train(self, mode=True):
            self.merged = not mode
            return super().train(mode)

        def forward(self, images):
            assert self.merged
            self.calls += 1
            return super().forward(images)

    model = Merging()
    encoded(model, squares())
    assert (model.merged, model.calls.item()) == (False, 0)


def test_several_layers_come_from_one_pass_and_escape_later_changes_in_place():
    model, passes = network().eval(), []
    source = opened(model, squares(), layers=("1", "4", "latent"))
    model.register_forward_hook(lambda *_: passes.append(1))
    modes = arrays_of(source.representation, np.arange(N_ITEMS))
    assert len(passes) == 1
    assert modes["1"].min() < 0
    for layer, depth in {"1": 2, "4": 5, "latent": 6}.items():
        np.testing.assert_allclose(modes[layer], model[:depth](pixels()).flatten(1).detach(), atol=1e-6)


@pytest.mark.parametrize(
    ("pack", "modes", "unscored"),
    [
        (
            lambda z: {"mean": z, "loss": z.sum(), "codebook": torch.ones(7, 3)},
            ["mean"],
            ["loss", "codebook"],
        ),
        (lambda z: (z, None, -z), ["output0", "output2"], []),
        (lambda z: (z,) * 7, [f"output{index}" for index in range(7)], []),
        (lambda z: namedtuple("Posterior", "mean scale")(z, -z), ["mean", "scale"], []),
        (lambda z: make_dataclass("Out", ["mean", "note"])(z, "text"), ["mean"], ["note"]),
        (lambda z: SimpleNamespace(code=z, captions=["a"] * len(z)), ["code"], ["captions"]),
        (lambda z: distributions.Normal(z, 1.0), ["latent"], []),
        (lambda z: {"q": distributions.Independent(distributions.Bernoulli(z), 1), "z": z}, ["q", "z"], []),
        (lambda z: {"z": z, "q": distributions.RelaxedBernoulli(1.0, z)}, ["z"], ["q"]),
        (lambda z: type("DiagonalGaussian", (), {"mean": z})(), ["latent"], []),
        (lambda z: z.numpy(), ["latent"], []),
        (lambda z: z.tolist(), ["latent"], []),
        (lambda z: list(z), ["latent"], []),
        (lambda z: z.to_sparse(), ["latent"], []),
        (lambda z: z.permute(1, 2, 0), ["latent"], []),
        (lambda z: z.bfloat16().squeeze(), ["latent"], []),
    ],
)
def test_whatever_has_a_row_for_each_image_is_a_mode_and_the_rest_is_named(pack, modes, unscored):
    source = opened(lambda images: pack(images.amax(dim=2).round()), squares())
    assert re.findall(r"'(\w+)' \(", "".join(map(str, source.caveats))) == unscored
    for items in (np.array([70]), np.arange(1, 8), np.arange(N_ITEMS)):
        got = arrays_of(source.representation, items)
        assert list(got) == modes
        np.testing.assert_array_equal(got[modes[0]], pixels()[items].amax(dim=2).round().flatten(1))


@pytest.mark.parametrize("wrap", [lambda q: q, lambda q: distributions.Independent(q, 1)])
def test_a_choice_among_classes_gives_their_probabilities(wrap):
    got = encoded(lambda images: wrap(distributions.Categorical(logits=images.sum(dim=2))), squares())
    np.testing.assert_allclose(got["latent"], pixels().sum(dim=2).softmax(-1).flatten(1), atol=1e-6)


@pytest.mark.parametrize("n_tokens", [2, 3, 7, 12])
def test_a_sequence_first_layer_is_scored_also_in_a_batch_as_long_as_the_sequence(n_tokens):
    class SequenceFirst(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(12, 2)

        def forward(self, images):
            tokens = images[:, 0, -n_tokens:].transpose(0, 1)
            return self.attention(tokens, tokens, tokens)[0].mean(0)

    torch.manual_seed(0)
    model = SequenceFirst().requires_grad_(False)
    source = opened(model, squares(), layers=("attention",), pooling="mean")
    ((_, caveat),) = source.caveats
    assert "'attention' are not scored: 'output1'" in caveat
    for items in (np.arange(43, 43 + n_tokens), np.arange(N_ITEMS)):
        got = arrays_of(source.representation, items)["attention"]
        np.testing.assert_allclose(got, model(pixels()[items]), atol=1e-5)


def test_an_encoder_of_colour_images_gets_grey_ones_in_colour():
    torch.manual_seed(0)
    model = nn.Conv2d(3, 2, 3, stride=3).requires_grad_(False)
    expected = model(pixels().expand(-1, 3, -1, -1))
    np.testing.assert_allclose(encoded(model, squares())["latent"], expected.flatten(1), atol=1e-6)
    got = encoded(model, squares(), pooling="mean")["latent"]
    np.testing.assert_allclose(got, expected.mean((2, 3)), atol=1e-6)
    with pytest.raises(InputError, match=r"×1×12×12.*in colour.*×3×12×12"):
        opened(nn.Conv2d(2, 2, 3), squares())


def test_two_layers_scored_into_one_folder_are_both_kept(tmp_path):
    arrays = {"1": pixels().flatten(1), "4": pixels().amax(2)}
    for name, source in {"net": network(), "arrays": arrays}.items():
        for layer in ("1", "4"):
            compogen.score(source, squares(), layers=layer, name=name, out=tmp_path, controls="none", **QUICK)
    table = pd.read_csv(tmp_path / "results.csv", dtype={"mode": str})
    assert set(zip(table.model, table["mode"], strict=True)) == {
        (name, layer) for name in ("net", "arrays") for layer in "14"
    }


def test_input_size_stretches_the_whole_image():
    stretched = encoded(nn.Flatten(), squares(), input_size=20)["latent"]
    np.testing.assert_allclose(
        stretched * 255, squares().images(range(N_ITEMS), size=20).reshape(N_ITEMS, -1), 1e-6
    )


def test_a_model_that_samples_is_flagged_and_repeatable():
    def noisy(images):
        return images.flatten(1) + torch.randn(len(images), 144)

    ((_, caveat),) = opened(noisy, squares()).caveats
    assert "return the means" in caveat
    first, second = (encoded(noisy, squares())["latent"] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_other_weights_or_other_code_give_another_digest():
    model = network()
    sources = [model, network(), lambda images: model(images), lambda images: -model(images), network()]
    sources[-1][5].bias.data += 1
    same, again, *others = (opened(source, squares()).digest for source in sources)
    assert same == again
    assert len({same, *others}) == 4


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (network(), {"layers": ("conv",)}, "no layer 'conv'; choose from latent, 0, 1"),
        (network(), {"layers": ("0",), "pooling": "cls"}, "no cls pooling"),
        (network(), {"pooling": "max"}, "unknown pooling"),
        (network(), {"device": "cuda:99"}, "no device cuda:99"),
        (nn.Sequential(*[nn.ReLU()] * 2), {"layers": ("0",)}, "2 times"),
        (nn.Flatten(), {"input_size": 600}, "limit is 262,144.*pooling='grid:4'"),
        (lambda images: (images, images.sum()), {"layers": ("output1",)}, r"is an array of shape \(\)"),
        (lambda images: None, {}, "returned a NoneType"),
        (lambda images: images.mean(), {}, r"shape \(\)"),
        (lambda images: torch.ones(len(images), len(images)), {}, "7 features .* 3 for another"),
        (lambda images: torch.fft.fft2(images), {}, "complex"),
    ],
)
def test_an_encoder_that_cannot_be_read_is_refused(source, options, cause):
    with pytest.raises(InputError, match=cause):
        opened(source, squares(), **options)


def test_an_encoder_needs_images():
    with pytest.raises(InputError, match="no images"):
        opened(network(), grid())


def test_features_that_are_not_finite_name_their_item_and_leave_no_run(tmp_path):
    def spoilt(images):
        return images.flatten(1) / (images != pixels()[50]).flatten(1).any(dim=1, keepdim=True)

    with pytest.raises(InputError, match="for item 50"):
        compogen.score(spoilt, squares(), out=tmp_path, **QUICK)
    assert not list(tmp_path.rglob("run.json"))


def test_repeats_encode_each_item_once():
    seen = []

    def counting(images):
        seen.append(len(images))
        return images.mean(dim=2)

    compogen.score(counting, squares(), repeats=3, **QUICK)
    checked_again, given_twice = 3, 2
    assert sum(seen) <= N_ITEMS + checked_again + given_twice


@pytest.mark.parametrize("room", [0, 30_000, 10**9])
def test_cached_features_are_the_encoders_own_however_much_is_kept(room, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", room)
    cached = opened(nn.Flatten(), squares()).representation
    for seed in range(6):
        items = np.random.default_rng(seed).choice(N_ITEMS, 40)
        np.testing.assert_array_equal(arrays_of(cached, items)["latent"], pixels()[items].flatten(1))
    assert (
        sum(4 * len(rows) * rows.width for _, files in cached._kept.values() for rows in files.values())
        <= room
    )


FILE = """
import torch

instance = torch.nn.Flatten()

def function(images):
    from neighbour_of_an_encoder import ONE
    return images * ONE

def factory():
    return instance

class Network(torch.nn.Flatten):
    def encode(self, images):
        return self(images)

network = Network()
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbour_of_an_encoder.py").write_text("ONE = 1")
    (tmp_path / "mine.py").write_text(FILE)
    return tmp_path / "mine.py"


@pytest.mark.parametrize("name", ["instance", "function", "factory", "Network", "network.encode"])
def test_an_object_in_a_file_is_scored_under_its_name(file, name):
    assert opened(f"{file}:{name}", squares()).name == name
    np.testing.assert_array_equal(encoded(f"{file}:{name}", squares())["latent"], pixels().flatten(1))


def test_a_file_that_cannot_be_used_says_why(file):
    with pytest.raises(InputError, match="did you mean 'factory'"):
        opened(f"{file}:factroy", squares())
    with pytest.raises(InputError, match=r"as in .*mine\.py:encoder"):
        opened(file, squares())
    file.write_text("raise SystemExit('usage: train.py')")
    with pytest.raises(InputError, match="raised SystemExit: usage"):
        opened(f"{file}:instance", squares())


def test_the_layers_of_torchscript_are_refused():
    with warnings.catch_warnings(action="ignore"):
        scripted = torch.jit.script(network())
    with pytest.raises(InputError, match="not supported on ScriptModules"):
        opened(scripted, squares(), layers="1")


@pytest.mark.parametrize(("noise", "n_encoded"), [(0, 144), (1, 2000)])
def test_a_shared_caption_is_encoded_once_unless_its_features_vary(noise, n_encoded):
    data, items, seen = compogen.load_dataset("captions-binding"), np.arange(2000, 0, -1), []

    def described(captions):
        return np.array([[len(caption), caption.find("red"), caption.find("cube")] for caption in captions])

    def of_captions(captions):
        seen.extend(captions)
        return described(captions) + noise * len(captions)

    source = opened((lambda images: images.mean(dim=(2, 3)), of_captions), data, input_size=8)
    seen.clear()
    texts = source.representation.encode(items)["text"].values
    assert len(seen) == n_encoded
    assert noise or np.array_equal(texts, described(data.captions(items)))


def test_an_encoder_runs_without_tf32_and_the_users_setting_comes_back():
    allowed = []

    def encoder(images):
        allowed.append(torch.backends.cudnn.allow_tf32)
        return images.mean((2, 3))

    encoded(encoder, squares(3), [0, 1])
    assert set(allowed) == {False}
    assert torch.backends.cudnn.allow_tf32
