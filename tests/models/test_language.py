"""Messages: where they end, how they are drawn, and what the listener reads."""

import pytest
import torch
import torch.nn.functional as F

from tests.models.helpers import dictate, language

# Spoken, and what is left of it: the end token first, in the middle, last and absent.
SPOKEN = [[0, 3, 1, 0, 2], [4, 2, 0, 5, 1], [1, 2, 3, 4, 0], [6, 5, 4, 3, 2]]
MESSAGES = [[], [4, 2], [1, 2, 3, 4], [6, 5, 4, 3, 2]]
both_paths = pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=["plain", "tuned"])


def hear(model, tokens):
    """`post` for one message, by PyTorch's own LSTM over just these tokens."""
    lstm = torch.nn.LSTM(16, 16).to(model.embedding.weight.dtype)
    lstm.load_state_dict({f"{name}_l0": value for name, value in model.listener.state_dict().items()})
    words = model.embedding(F.one_hot(torch.tensor(tokens), model.vocabulary).to(lstm.weight_ih_l0.dtype))
    return model.to_features(lstm(words)[0][-1])


@both_paths
def test_the_listener_reads_up_to_and_including_the_first_end(dtype):
    model = language().to(dtype)
    dictate(model, SPOKEN)
    encoded = model(torch.randn(4, 12, dtype=dtype))
    assert encoded.latent.tolist() == [message + [0] * (5 - len(message)) for message in MESSAGES]
    assert encoded.diagnostics["message_length"] == (0 + 2 + 4 + 5) / 4
    torch.testing.assert_close(
        encoded.post, torch.stack([hear(model, [*message, 0]) for message in MESSAGES])
    )


@both_paths
def test_at_a_fixed_length_token_zero_is_ordinary_and_nothing_is_appended(dtype):
    model = language("el-fix").to(dtype)
    dictate(model, SPOKEN)
    encoded = model(torch.randn(4, 12, dtype=dtype))
    assert encoded.latent.tolist() == SPOKEN
    assert model.tokens.end is None
    torch.testing.assert_close(encoded.post, torch.stack([hear(model, tokens) for tokens in SPOKEN]))


@both_paths
def test_what_is_spoken_after_the_end_changes_no_gradient(dtype):
    def gradients(spoken):
        model = language().to(dtype)
        dictate(model, [spoken])
        model(torch.ones(1, 12, dtype=dtype)).post.sum().backward()
        return [parameter.grad for parameter in model.parameters()]

    torch.testing.assert_close(gradients([4, 2, 0, 5, 1]), gradients([4, 2, 0, 3, 3]), rtol=0, atol=0)
    assert all(gradient.any() for gradient in gradients([4, 2, 0, 5, 1]))


def test_training_draws_tokens_from_the_softmax_at_any_temperature():
    shares = torch.tensor([0.1, 0.2, 0.7])
    model = language(length=1, vocabulary=3, temperature=5)
    model.to_logits.load_state_dict({"weight": torch.zeros(3, 16), "bias": shares.log()})
    tokens = model(torch.zeros(5000, 12)).latent.flatten()
    torch.testing.assert_close(tokens.bincount() / 5000, shares, rtol=0, atol=0.03)
    assert model.eval()(torch.zeros(50, 12)).latent.unique().tolist() == [2]


def test_the_greedy_form_trains_on_the_messages_that_it_is_scored_on():
    model = language("el-fix-det")
    pre = (10 * torch.randn(16, 12)).requires_grad_()
    trained = model(pre)
    trained.post.sum().backward()
    assert torch.equal(trained.latent, model.eval()(pre).latent)
    assert len(trained.latent.unique(dim=0)) > 1
    assert pre.grad.any()


def test_the_temperature_shapes_the_gradient_alone():
    def step(temperature):
        model, pre = language(length=1, temperature=temperature), torch.ones(4, 12, requires_grad=True)
        post = model(pre).post
        return post, torch.autograd.grad(post.sum(), pre)[0]

    (hot, hot_gradient), (hotter, hotter_gradient) = step(1000), step(2000)
    assert torch.equal(hot, hotter)
    assert float(hot_gradient.norm() / hotter_gradient.norm()) == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(("step", "scale"), [(0, 9), (50, 3), (100, 1), (500, 1)])
def test_annealing_draws_tokens_from_a_softmax_that_cools_geometrically(step, scale):
    logits = torch.tensor([0.0, 2.0, 4.0])
    model = language(length=1, vocabulary=3, anneal_from=9, anneal_steps=100)
    model.to_logits.load_state_dict({"weight": torch.zeros(3, 16), "bias": logits})
    model.before_step(step)
    tokens = model(torch.zeros(5000, 12)).latent.flatten()
    torch.testing.assert_close(tokens.bincount() / 5000, (logits / scale).softmax(0), rtol=0, atol=0.02)
    assert model.eval()(torch.zeros(50, 12)).latent.unique().tolist() == [2]


@both_paths
@pytest.mark.parametrize("name", ["el", "el-fix-det"])
def test_a_noise_scale_of_four_is_logits_a_quarter_as_large(name, dtype):
    def step(model):
        torch.manual_seed(1)
        pre = (10 * torch.randn(8, 12, dtype=dtype)).requires_grad_()
        post = model.to(dtype)(pre).post
        return post, torch.autograd.grad(post.sum(), pre)[0]

    noisy, damped = (
        language(name, temperature=2, anneal_from=4, anneal_steps=10),
        language(name, temperature=2),
    )
    noisy.before_step(0)
    damped.to_logits.load_state_dict({key: part / 4 for key, part in damped.to_logits.state_dict().items()})
    torch.testing.assert_close(step(noisy), step(damped))
