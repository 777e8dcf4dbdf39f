"""Each baseline's loss, against a closed form or its published definition."""

import math

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import log_loss, r2_score
from torch.distributions import Bernoulli, Normal, kl_divergence

from compogen.data.dataset import Factor
from compogen.models.broadcast import BroadcastVAE, broadcast
from compogen.models.contrastive import Contrastive, nt_xent, shifted
from compogen.models.factor_vae import FactorVAE, shuffle_dimensions
from compogen.models.qlae import QuantisedLatents
from compogen.models.sem import SimplicialEmbeddings
from compogen.models.supervised import Supervised
from tests.models.helpers import random_images

WIDTHS = {"conv": (4, 4, 4, 4), "mlp": (8,)}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_shuffling_keeps_each_dimension_and_breaks_their_dependence():
    z = torch.randn(2000, 1).repeat(1, 2)
    shuffled = shuffle_dimensions(z)
    assert torch.equal(shuffled.sort(dim=0).values, z.sort(dim=0).values)
    assert abs(torch.corrcoef(shuffled.T)[0, 1]) < 0.1


def test_the_vae_and_its_discriminator_each_follow_their_own_loss():
    model = FactorVAE(8, mlp=(), gamma=7, latents=3, discriminator_width=8).double()
    z, mean, log_var = (torch.randn(16, 3, dtype=torch.float64, requires_grad=True) for _ in range(3))
    torch.manual_seed(1)
    loss, _ = model.penalty(z, mean, log_var)

    torch.manual_seed(1)
    joint, shuffled = (model.discriminator(codes).sigmoid() for codes in (z, shuffle_dimensions(z)))
    kl = kl_divergence(Normal(mean, (log_var / 2).exp()), Normal(0, 1)).sum(dim=1).mean()
    of_vae = kl + 7 * (joint / (1 - joint)).log().mean()
    of_discriminator = -(joint.log().mean() + (1 - shuffled).log().mean()) / 2
    for own, inputs in [
        (of_vae, [z, mean, log_var]),
        (of_discriminator, [*model.discriminator.parameters()]),
    ]:
        actual, expected = (torch.autograd.grad(each, inputs, retain_graph=True) for each in (loss, own))
        torch.testing.assert_close(actual, expected)


def test_a_latent_snaps_to_its_own_codebook_and_each_is_drawn_to_the_other():
    model = QuantisedLatents(2, mlp=(), latents=2, values=3, commitment=5)
    assert model.codebooks.tolist() == [-0.5, 0, 0.5] * 2
    model.to_code = model.to_features = torch.nn.Identity()
    model.codebooks.data[3:] = torch.tensor([1.0, 2.0, 3.0])
    z = torch.tensor([[0.4, 0.4], [-0.1, 2.2]], requires_grad=True)
    encoded = model(z)
    assert encoded.latent.tolist() == encoded.post.tolist() == [[0.5, 1], [0, 2]]
    assert encoded.loss.item() == pytest.approx(2 * 5 * (0.1**2 + 0.6**2 + 0.1**2 + 0.2**2) / 4)

    (
        encoded.loss + encoded.post.sum()
    ).backward()  # the decoder's gradient passes to z, and not to the codebooks
    torch.testing.assert_close(z.grad, 1 + 2.5 * torch.tensor([[-0.1, -0.6], [-0.1, 0.2]]))
    torch.testing.assert_close(model.codebooks.grad, 2.5 * torch.tensor([0, 0.1, 0.1, 0.6, -0.2, 0]))


def test_a_simplicial_embedding_is_a_softmax_of_each_group_of_normalised_logits():
    model, pre = SimplicialEmbeddings(6, mlp=(), simplices=4, corners=3, temperature=0.5), torch.randn(32, 6)
    logits = pre.numpy() @ next(model.parameters()).numpy(force=True).T
    normalised = (logits - logits.mean(axis=0)) / logits.std(axis=0)
    expected = np.hstack([softmax(group / 0.5, axis=1) for group in np.hsplit(normalised, 4)])
    encoded = model(pre)
    np.testing.assert_allclose(encoded.latent.detach(), expected, atol=1e-4)
    assert encoded.loss == 0


def test_a_broadcast_holds_the_code_and_the_coordinates():
    (tiled,) = broadcast(torch.tensor([[7.0]]), 3).tolist()
    assert tiled == [[[7] * 3] * 3, [[-1, 0, 1]] * 3, [[-1] * 3, [0] * 3, [1] * 3]]


@pytest.mark.parametrize(("patch", "kernel"), [(1, 5), (4, 1)])
def test_the_broadcast_vaes_loss_is_the_negative_elbo(patch, kernel):
    options = {"latents": 3, "patch": patch, "kernel": kernel, "width": 4, "depth": 2}
    model = BroadcastVAE((3, 64, 64), mean_pixel=0.2, beta=2, **WIDTHS, **options).double()
    images = random_images(4, 3, torch.float64).round()
    torch.manual_seed(1)
    loss = model.loss(images)["loss"]

    torch.manual_seed(1)
    mean, log_var = model.to_gaussians(model.encoder(images)).chunk(2, dim=1)
    posterior = Normal(mean, (log_var / 2).exp())
    likelihood = Bernoulli(model.from_latent(posterior.rsample())).log_prob(images).sum()
    torch.testing.assert_close(loss, (2 * kl_divergence(posterior, Normal(0, 1)).sum() - likelihood) / 4)


def test_the_contrastive_loss_has_its_closed_forms():
    orthogonal_pairs = torch.cat([torch.eye(5), 3 * torch.eye(5)])
    assert nt_xent(orthogonal_pairs, 0.5).item() == pytest.approx(math.log(1 + 8 * math.exp(-1 / 0.5)))
    assert nt_xent(torch.ones(10, 4), 0.5).item() == pytest.approx(math.log(9))


def test_a_view_is_the_same_object_within_the_shift():
    image = torch.full((3, 12, 16), 0.2)
    image[:, 4:7, 5:9] = torch.rand(3, 3, 4)
    moves = [image.roll((down, right), (1, 2)) for down in (-1, 0, 1) for right in (-1, 0, 1)]
    views = shifted(image.expand(200, -1, -1, -1), 1)
    assert torch.equal(views.unique(dim=0), torch.stack(moves).unique(dim=0))


def test_the_contrastive_encoder_pairs_each_image_with_itself():
    model = Contrastive((1, 64, 64), **WIDTHS, latents=8, temperature=0.2, shift=0, noise=0)
    images = random_images(6)
    z = model.represent(images)["post"]
    torch.testing.assert_close(model.loss(images), nt_xent(z.repeat(2, 1), 0.2))


def test_the_supervised_loss_is_the_log_loss_and_the_unexplained_variance():
    factors = [Factor.ordered("x", 4), Factor("shape", ("a", "b", "c"), categorical=True)]
    model, images = Supervised((1, 64, 64), factors=factors, **WIDTHS).double(), random_images(12).double()
    grid = torch.cartesian_prod(torch.arange(4), torch.arange(3))
    outputs, (x, shape) = model.represent(images)["post"].numpy(force=True), grid.numpy().T
    unexplained = 1 - r2_score(x, x.mean() + x.std() * outputs[:, 0])
    expected = unexplained + log_loss(shape, softmax(outputs[:, 1:], axis=1))
    assert model.loss(images, grid).item() == pytest.approx(expected)
