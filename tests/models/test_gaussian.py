"""The two VAEs, against torch.distributions and the estimator written out item by item."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import binary_cross_entropy

from compogen.models.tcvae import decompose_kl
from tests.models.helpers import build, make_run, random_images


@pytest.fixture
def batch():
    """Samples, means and log-variances of 6 items in 3 dimensions."""
    torch.manual_seed(0)
    mean, log_var, noise = torch.randn(3, 6, 3, dtype=torch.float64)
    return mean + (log_var / 2).exp() * noise, mean, log_var


def test_the_vaes_penalty_is_beta_times_the_kl(batch):
    _, mean, log_var = batch
    loss, terms = build(make_run("vae", beta=4)).bottleneck.penalty(*batch)
    kl = kl_divergence(Normal(mean, (log_var / 2).exp()), Normal(0, 1)).sum(dim=1).mean()
    torch.testing.assert_close((loss, terms), (4 * kl, {"kl": kl}))


def test_the_loss_is_reconstruction_plus_the_penalty():
    model, images = build(make_run("vae", beta=4, initialisation="he")).eval(), random_images(4)
    logged = model.loss(images)
    torch.testing.assert_close(
        logged["reconstruction"], binary_cross_entropy(model.reconstruct(images), images, reduction="sum") / 4
    )
    assert (logged["loss"] - logged["reconstruction"]).item() == pytest.approx(
        4 * logged["kl"].item(), rel=1e-3
    )


@pytest.mark.parametrize("name", ["vae", "tcvae"])
def test_training_samples_even_at_beta_zero_and_evaluation_decodes_the_means(name):
    bottleneck = build(make_run(name, beta=0, latents=2)).bottleneck
    bottleneck.to_gaussians, bottleneck.to_features = torch.nn.Identity(), torch.nn.Identity()
    gaussians = torch.tensor([1.0, -2.0, math.log(4), math.log(0.25)]).expand(1000, 4)
    torch.manual_seed(0)
    encoded = bottleneck(gaussians)
    assert torch.equal(encoded.latent, gaussians[:, :2])
    assert encoded.post.mean(dim=0).tolist() == pytest.approx([1, -2], abs=0.2)
    assert encoded.post.std(dim=0).tolist() == pytest.approx([2, 0.5], rel=0.1)
    assert torch.equal(bottleneck.eval()(gaussians).post, gaussians[:, :2])


def test_the_three_terms_equal_the_estimator_written_out(batch):
    z, mean, log_var = (part.numpy() for part in batch)
    n_train, terms = 1000, []
    for i, sample in enumerate(z):
        densities = norm.pdf(sample, mean, np.exp(log_var / 2))  # item × dimension
        weight = 1 / (n_train * len(z))
        own, joint = densities[i].prod(), weight * densities.prod(axis=1).sum()
        marginals, prior = (weight * densities.sum(axis=0)).prod(), norm.pdf(sample).prod()
        terms.append(np.log([own / joint, joint / marginals, marginals / prior]))
    names = ["mutual_information", "total_correlation", "dimension_kl"]
    expected = dict(zip(names, np.mean(terms, axis=0), strict=True))
    assert {name: float(term) for name, term in decompose_kl(*batch, n_train).items()} == pytest.approx(
        expected
    )


def test_independent_codes_leave_only_the_estimators_constants():
    torch.manual_seed(0)
    z, zeros, log_n = torch.randn(8, 10, dtype=torch.float64), torch.zeros(8, 10), math.log(18_432)
    terms = {name: float(term) for name, term in decompose_kl(z, zeros, zeros, 18_432).items()}
    assert terms == pytest.approx(
        {"mutual_information": log_n, "total_correlation": 9 * log_n, "dimension_kl": -10 * log_n}
    )


def test_the_number_of_items_changes_no_gradient(batch):
    def gradients(n_train):
        parts = [part.clone().requires_grad_() for part in batch]
        return torch.autograd.grad(decompose_kl(*parts, n_train)["total_correlation"], parts)

    torch.testing.assert_close(gradients(100), gradients(1_000_000))


@pytest.mark.parametrize("beta", [0, 1, 8])
def test_beta_weighs_the_total_correlation_alone(batch, beta):
    z, mean, log_var = batch
    loss, terms = build(make_run("tcvae", beta=beta)).bottleneck.penalty(*batch)
    sampled_kl = (Normal(mean, (log_var / 2).exp()).log_prob(z) - Normal(0, 1).log_prob(z)).sum(dim=1).mean()
    torch.testing.assert_close(terms, decompose_kl(*batch, 1000))
    torch.testing.assert_close(loss, sampled_kl + (beta - 1) * terms["total_correlation"])
