"""Architectures and first weights."""

import math

import pytest
import torch

from compogen.errors import InputError
from compogen.models.autoencoder import reconstruction_loss
from compogen.spec.model import ARCHITECTURES
from tests.models.helpers import build, make_run, random_images


@pytest.mark.parametrize(
    ("name", "architecture", "count"),
    [
        ("vae", "table1", 7_628_565),
        ("el", "table1", 8_141_057),
        ("tcvae", "base", 7_235_221),
        ("el", "base", 7_747_713),
    ],
)
def test_parameter_counts_are_the_protocols(name, architecture, count):
    with torch.device("meta"):
        model = build(make_run(name, architecture))
    assert sum(parameter.numel() for parameter in model.parameters()) == count


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_named_architecture_takes_grey_and_colour(architecture, channels):
    features = ARCHITECTURES[architecture].features
    for name in ("vae", "el"):
        with torch.device("meta"):
            model, images = (
                build(make_run(name, architecture), channels).eval(),
                torch.empty(2, channels, 64, 64),
            )
        shapes = {mode: codes.shape for mode, codes in model.represent(images).items()}
        assert shapes == {"pre": (2, features), "latent": (2, 10), "post": (2, features)}
        assert model.reconstruct(images).shape == images.shape


def test_an_unknown_model_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'tcvae'"):
        build(make_run("tcvea"))


def test_pre_is_after_a_relu_and_post_is_before_one():
    model = build(make_run("vae")).eval()
    modes = model.represent(random_images(4))
    assert modes["pre"].min() == 0
    assert modes["post"].min() < 0
    assert torch.equal(model.decoder(modes["post"]), model.decoder(modes["post"].relu()))


def test_reconstruction_is_summed_over_pixels_and_averaged_over_items():
    images = random_images(5, channels=3)
    assert reconstruction_loss(torch.zeros_like(images), images).item() == pytest.approx(
        3 * 4096 * math.log(2)
    )


def test_a_seed_fixes_the_weights_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (build(make_run("el", seed=seed, initialisation="he")) for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(first.state_dict(), again.state_dict(), rtol=0, atol=0)
    assert not torch.equal(first.bottleneck.embedding.weight, other.bottleneck.embedding.weight)


@pytest.mark.parametrize("initialisation", ["default", "he", "pooled"])
def test_a_seed_gives_every_model_one_backbone_and_its_control_the_same_weights(initialisation):
    vae, el, control = (
        build(make_run(name, initialisation=initialisation)) for name in ("vae", "el", "el-untrained")
    )
    torch.testing.assert_close(vae.encoder.state_dict(), el.encoder.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(vae.decoder.state_dict(), el.decoder.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(control.state_dict(), el.state_dict(), rtol=0, atol=0)


def test_the_papers_initialisation_is_pytorchs_own():
    model = build(make_run("el"))
    for layer in model.modules():
        if hasattr(layer, "reset_parameters"):
            fan_in = layer.hidden_size if isinstance(layer, torch.nn.LSTMCell) else layer.weight[0].numel()
            assert all(0 < part.abs().max() <= fan_in**-0.5 for part in layer.parameters()), layer


def test_he_initialisation_keeps_the_signal_and_starts_at_the_mean_pixel():
    model = build(make_run("vae", "burgess", initialisation="he")).eval()
    torch.manual_seed(0)
    with torch.no_grad():
        assert 0.3 < model.encoder(torch.randn(8, 1, 64, 64)).square().mean() < 3
        assert 0.3 < model.decoder(torch.randn(8, 1024)).var() < 3
        torch.testing.assert_close(
            model.decoder(torch.zeros(1, 1024)).sigmoid(), torch.full((1, 1, 64, 64), 0.04)
        )


def test_he_initialisation_opens_the_forget_gates_and_starts_with_full_messages():
    model = build(make_run("el", initialisation="he", vocabulary=8))
    for lstm in (model.bottleneck.speaker, model.bottleneck.listener):
        assert (lstm.bias_ih + lstm.bias_hh).chunk(4)[1].unique().tolist() == [3]
    torch.manual_seed(0)
    assert model.loss(random_images(32))["message_length"] > 9
    assert not build(make_run("el-fix", initialisation="he")).bottleneck.to_logits.bias.any()


@pytest.mark.parametrize(
    ("name", "reading", "writing"),
    [("el", "to_state", "to_features"), ("vae", "to_gaussians.0", "to_features.4")],
)
def test_pooled_is_he_with_the_cells_of_pre_and_post_correlated(name, reading, writing):
    he, pooled = (build(make_run(name, "burgess", initialisation=kind)) for kind in ("he", "pooled"))
    before, after = he.state_dict(), pooled.state_dict()
    reading, writing = f"bottleneck.{reading}.weight", f"bottleneck.{writing}.weight"
    assert {key for key in before if not torch.equal(before[key], after[key])} == {reading, writing}

    expected = torch.full((16, 16), 0.9).fill_diagonal_(1)
    for key, maps in [(reading, after[reading]), (writing, after[writing].T)]:
        by_cell = maps.unflatten(1, (64, 4, 4)).flatten(2).flatten(0, 1).T
        torch.testing.assert_close(by_cell.corrcoef(), expected, rtol=0, atol=0.01)
        assert float(after[key].std() / before[key].std()) == pytest.approx(1, abs=0.02)
