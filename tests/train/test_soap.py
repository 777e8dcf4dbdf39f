import pytest
import torch

from compogen import kernels
from compogen.kernels import factored
from compogen.models.layers import TunedLinear
from compogen.train.soap import BETAS, LONGEST_SIDE, REFRESH_STEPS, Soap

needs_kernels = pytest.mark.skipif(
    not kernels.can_read(torch.zeros(1)), reason="the tuned paths need Linux on x86"
)


def descend(weight, gradients, rate=0.01):
    """The change that each step makes to the weight."""
    soap = Soap({"weight": weight}, torch.tensor(rate, dtype=weight.dtype))
    changes = []
    for step, gradient in enumerate(gradients, 1):
        before = weight.clone()
        weight.grad = torch.empty_like(weight).copy_(gradient)
        soap.step()
        soap.after_step(step)
        changes.append(weight - before)
    return torch.stack(changes), soap


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def test_under_a_constant_gradient_it_steps_along_the_nearest_orthogonal_matrix():
    # In its own singular vectors the gradient is diagonal, and Adam turns each singular value into 1.
    gradient = normal(5, 5)
    left, _, right = torch.linalg.svd(gradient)
    changes, _ = descend(torch.zeros_like(gradient), [gradient] * (2 * REFRESH_STEPS + 5))
    torch.testing.assert_close(changes[1:], (-0.01 * left @ right).expand_as(changes[1:]), atol=1e-6, rtol=0)


def test_it_is_adam_in_the_basis_of_the_first_gradient_until_that_is_refreshed():
    gradients = normal(REFRESH_STEPS + 1, 4, 4)
    changes, _ = descend(torch.zeros_like(gradients[0]), gradients)
    left, _, right = torch.linalg.svd(gradients[0])
    rotated = torch.zeros_like(left)
    adam = torch.optim.Adam([rotated], lr=0.01, betas=BETAS)
    for gradient in gradients[1:]:
        rotated.grad = left.T @ gradient @ right.T
        adam.step()
    torch.testing.assert_close(changes[1:].sum(0), left @ rotated @ right)


def test_rotating_the_problem_rotates_the_steps():
    gradients = normal(3 * REFRESH_STEPS, 4, 4)
    left, right = torch.linalg.qr(normal(2, 4, 4, seed=1)).Q
    changes, _ = descend(torch.zeros_like(left), gradients)
    rotated, _ = descend(torch.zeros_like(left), left @ gradients @ right)
    torch.testing.assert_close(rotated[1:], left @ changes[1:] @ right)


def test_the_basis_follows_the_covariance_and_the_moments_follow_the_basis():
    axes = torch.linalg.qr(normal(3, 3, seed=1)).Q
    scales = torch.tensor([100.0, 10.0, 1.0], dtype=torch.float64)
    gradients = axes @ (scales[:, None] * normal(20 * REFRESH_STEPS + 1, 3, LONGEST_SIDE + 1))
    gradients[0] = axes @ (normal(3, LONGEST_SIDE + 1) / scales[:, None])  # starts it in the wrong order
    state = descend(torch.zeros_like(gradients[0]), gradients)[1].state()
    assert "weight/basis1" not in state
    basis = state["weight/basis0"]
    torch.testing.assert_close((axes.T @ basis).abs(), torch.eye(3, dtype=torch.float64), atol=0.01, rtol=0)
    spread = state["weight/exp_avg_sq"].mean(1).sqrt()
    torch.testing.assert_close(spread, scales, rtol=0.15, atol=0)
    ages = torch.arange(len(gradients) - 2, -1, -1, dtype=torch.float64)
    mean = torch.tensordot((1 - BETAS[0]) * BETAS[0] ** ages, gradients[1:], dims=1)
    torch.testing.assert_close(basis @ state["weight/exp_avg"], mean)


def test_a_kernel_is_read_as_a_matrix_whatever_its_layout():
    gradients = normal(REFRESH_STEPS + 5, 8, 2, 2, 2)
    kernel = torch.zeros_like(gradients[0], memory_format=torch.channels_last)
    expected, _ = descend(torch.zeros(8, 8, dtype=torch.float64), gradients.flatten(2))
    torch.testing.assert_close(descend(kernel, gradients)[0].flatten(2), expected)


@pytest.mark.parametrize("gradient", [None, torch.zeros(3, 3)])
def test_a_weight_with_no_gradient_stays_put(gradient):
    weight, bias = torch.ones(3, 3), torch.ones(3)
    soap = Soap({"weight": weight, "bias": bias}, torch.tensor(0.01))
    for step in range(1, REFRESH_STEPS + 3):
        weight.grad, bias.grad = gradient, torch.ones(3)
        soap.step()
        soap.after_step(step)
    assert (weight == 1).all()
    torch.testing.assert_close(bias, torch.full((3,), 1 - 0.01 * (REFRESH_STEPS + 2)))


def test_the_tuned_products_give_the_plain_ones_steps():
    # Singular values far apart, so that rounding cannot turn one basis away from the other.
    left, right = torch.linalg.qr(normal(2, 16, 16, seed=1)).Q
    scales = torch.logspace(0, -1.5, 16, dtype=torch.float64)
    gradients = left @ (scales[:, None] * normal(2 * REFRESH_STEPS + 5, 16, 16) * scales) @ right
    gradients[0] = left * scales @ right
    plain, _ = descend(torch.zeros_like(left), gradients)
    tuned, _ = descend(torch.zeros(16, 16), gradients)
    torch.testing.assert_close(tuned.sum(0).double(), plain.sum(0), atol=1e-3, rtol=0)


@pytest.mark.parametrize("columns", [6, LONGEST_SIDE + 1])
@pytest.mark.parametrize("clip", [0, 0.5])
def test_a_gradients_factors_give_the_steps_that_it_gives(columns, clip):
    def weight_after(*, with_factors):
        weight = normal(6, columns)
        soap = Soap({"weight": weight}, torch.tensor(0.01, dtype=weight.dtype))
        for step in range(1, 2 * REFRESH_STEPS + 5):
            # The first gradient has full rank, or rounding would choose part of the first basis.
            left, right = (normal(side, 3 if step > 1 else 6, seed=step + side) for side in (6, columns + 1))
            weight.grad = left @ right[1:].T
            if with_factors:
                factored.record(weight, weight.grad, left, right[1:])
            soap.step(clip)
            soap.after_step(step)
        return weight

    assert 0 < (weight_after(with_factors=True) - weight_after(with_factors=False)).abs().max() < 1e-8


@needs_kernels
def test_factors_are_used_only_while_they_are_the_whole_gradient():
    layer, inputs = TunedLinear(32, 16), torch.randn(4, 32)
    factored.watch(layer.weight)

    def factors_after(*losses, change=lambda gradient: None):
        layer.zero_grad()
        for loss in losses:
            loss.backward()
        change(layer.weight.grad)
        return factored.take(layer.weight)

    def loss():
        return layer(inputs).square().sum()

    left, right = factors_after(loss())
    torch.testing.assert_close(left @ right.T, layer.weight.grad)
    assert factors_after(loss() + layer.weight.sum()) is None
    assert factors_after(layer.weight.sum() + loss()) is None
    assert factors_after(loss() + loss()) is None
    assert factors_after(loss(), loss()) is None
    assert factors_after(loss(), layer.weight.sum()) is None
    assert factors_after(loss(), change=torch.Tensor.neg_) is None


@needs_kernels
def test_the_environment_can_ask_for_the_plain_products(monkeypatch):
    monkeypatch.setattr("compogen.kernels.products.multiply", None)
    with pytest.raises(TypeError):
        descend(torch.zeros(16, 16), normal(2, 16, 16))
    monkeypatch.setenv("COMPOGEN_PLAIN", "1")
    assert descend(torch.zeros(16, 16), normal(2, 16, 16))[0].any()
