import pytest
import torch

from compogen.models.autoencoder import reconstruction_loss
from compogen.models.broadcast_decoder import PATCH, REACH, SIDE, BroadcastDecoder
from compogen.spec.model import ModelSpec
from tests.train.runs import WIDTHS, make_folder, run, weights


@pytest.fixture
def decoder():
    torch.manual_seed(0)
    return BroadcastDecoder(3, 8, 0.2)


def test_the_sampled_loss_is_unbiased(decoder):
    images, post = torch.full((4, 3, 64, 64), 0.3), torch.randn(4, 8 * 16)
    images[:, 1, 9:20, 30:45] = 1
    with torch.no_grad():
        samples = torch.stack([decoder.sampled_loss(post, images) for _ in range(400)])
        assert abs(samples.mean() - reconstruction_loss(decoder(post), images)) < 4 * samples.std() / 20
        busy = torch.rand_like(images)
        torch.testing.assert_close(decoder.sampled_loss(post, busy), reconstruction_loss(decoder(post), busy))


def test_adding_a_vector_to_post_moves_the_image(decoder):
    post = torch.randn(1, 8 * 16)
    one_patch = (2 * REACH / SIDE * decoder.from_place.weight[:, 1]).repeat_interleave(16)
    torch.testing.assert_close(decoder(post + one_patch)[..., :-PATCH], decoder(post)[..., PATCH:])


def test_it_is_another_run_that_resumes_exactly(tmp_path):
    mirrored, spec = (
        ModelSpec(name="el", architecture=WIDTHS | {"decoder": d}) for d in ("mirror", "broadcast")
    )
    assert mirrored.identity() == ModelSpec(name="el", architecture=WIDTHS).identity() != spec.identity()
    stopped = run(run(make_folder(tmp_path / "a", spec, steps=4), stop_after=2))
    assert weights(stopped) == weights(run(make_folder(tmp_path / "b", spec, steps=4)))
