"""A run's weights as a Representation, and the inspection of what they learned."""

import shutil

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss

from compogen.errors import InputError
from compogen.models import Model, build_model
from compogen.models.outside import describe
from compogen.representation import Tokens
from compogen.sources.inspection import Losses, collapse_reason, inspect_model
from compogen.sources.trained import ModelRepresentation, load_model
from compogen.spec.model import ModelSpec
from compogen.store.folder import RunFolder
from tests.helpers import FSQ, arrays_of
from tests.train.runs import SPLIT, WIDTHS, flip_a_byte, make_folder, run, squares


@pytest.fixture(scope="module")
def vae(tmp_path_factory):
    model = ModelSpec(
        name="vae", architecture={"conv": [4, 8, 8, 4], "mlp": [32]}, options={"beta": 0, "latents": 3}
    )
    return run(make_folder(tmp_path_factory.mktemp("trained"), model, steps=15, initialisation="he"))


def inspect(representation, **options):
    piece, samples = inspect_model(representation, squares(), SPLIT, seed=0, **options)
    return {row.metric: row for row in piece.rows}, samples


def pixels(items):
    return torch.tensor(squares().images(items)).permute(0, 3, 1, 2) / 255


def test_the_modes_are_those_of_the_stored_weights(vae, tmp_path):
    for name in ("run.json", "split.npz", vae.weights_path(15).name):
        shutil.copy(vae.path / name, tmp_path)
    items = np.array([30, 2, 2, 17])
    modes = arrays_of(load_model(RunFolder(tmp_path), squares(), 15), items)

    plain = build_model(vae.run, (1, 64, 64), n_train=1, mean_pixel=0.5).eval()
    plain.load_state_dict({name: torch.tensor(array) for name, array in vae.read_weights(15).arrays.items()})
    assert {mode: codes.shape for mode, codes in modes.items()} == {
        "pre": (4, 64),
        "latent": (4, 3),
        "post": (4, 64),
    }
    for mode, expected in plain.represent(pixels(items)).items():
        np.testing.assert_allclose(modes[mode], expected.detach(), atol=1e-2, rtol=1e-3)
    assert torch.is_grad_enabled()


def test_an_items_code_does_not_depend_on_the_items_beside_it(vae):
    representation = load_model(vae, squares(), 15, device="cpu")
    items = np.arange(150) % 36
    for mode, codes in arrays_of(representation, items).items():
        assert np.array_equal(arrays_of(representation, items[140:141])[mode], codes[140:141])
        assert np.array_equal(codes[:36], codes[108:144])


def test_an_untrained_control_has_the_weights_that_training_starts_from(tmp_path):
    # At this rate a step moves no weight by more than 1e-30.
    trained = run(make_folder(tmp_path, "el", steps=1, learning_rate=1e-30, initialisation="he"))
    control = make_folder(tmp_path, trained.run.model.untrained(), kind="control", initialisation="he")
    representation = load_model(control, squares(), 0, device="cpu")
    for name, tensor in representation.model.state_dict().items():
        np.testing.assert_allclose(tensor, trained.read_weights(1).arrays[name], atol=1e-29, rtol=0)
    assert representation.model.tokens == {"latent": Tokens(5, end=0)}
    assert arrays_of(representation, SPLIT.test)["latent"].dtype == np.int64
    assert "collapsed" not in inspect(representation)[0]  # it has had nothing to collapse from


def test_wrong_data_steps_and_weights_are_refused(vae, tmp_path):
    with pytest.raises(InputError, match="content differs"):
        load_model(vae, squares(side=24), 15)
    with pytest.raises(InputError, match=r"step 7 \(kept steps: 15\)"):
        load_model(vae, squares(), 7)
    other = make_folder(tmp_path)
    other.write_weights(12, vae.read_weights(15))
    with pytest.raises(InputError, match="another model"):
        load_model(other, squares(), 12)
    flip_a_byte(other.weights_path(12))
    with pytest.raises(InputError, match="damaged"):
        load_model(other, squares(), 12)


def test_an_outside_bottleneck_needs_its_very_file(tmp_path):
    file, name, digest = describe(f"{FSQ}:FSQ")
    folder = make_folder(tmp_path, ModelSpec(name=name, architecture=WIDTHS, digest=digest), steps=1)
    run(folder, code_file=file)
    assert load_model(folder, squares(), 1, code_file=file).model.tokens == {"latent": Tokens(9, end=None)}
    with pytest.raises(InputError, match="name its file"):
        load_model(folder, squares(), 1)
    (tmp_path / "fsq.py").write_text(file.read_text() + "# edited\n")
    with pytest.raises(InputError, match="has changed"):
        load_model(folder, squares(), 1, code_file=tmp_path / "fsq.py")


def test_the_losses_equal_scikit_learns(vae):
    representation = load_model(vae, squares(), 15, device="cpu")
    rows, _ = inspect(representation)
    truth = pixels(SPLIT.test)
    predicted = representation.model.reconstruct(truth).detach().double().numpy()
    mean = pixels(SPLIT.train).double().mean(0).clip(1 / 24, 23 / 24).expand_as(truth)
    for metric, guess in [("reconstruction", predicted), ("reconstruction_mean_image", mean)]:
        assert rows[metric].value == pytest.approx(4096 * log_loss(truth.ravel(), guess.ravel()), rel=1e-3)
        assert (rows[metric].subset, rows[metric].n_items) == ("test", 14)


class Copier(Model):
    """Knows its images, with no training: its code is their pixels, of which it is nine tenths sure."""

    def represent(self, images):
        return images.flatten(1)

    def reconstruct(self, images):
        return 0.1 + 0.8 * images


def test_a_model_that_learned_is_not_flagged_and_has_samples():
    rows, samples = inspect(
        ModelRepresentation(Copier((1, 64, 64)), squares(), torch.device("cpu")), subset="train"
    )
    assert (rows["collapsed"].value, rows["collapsed"].reason) == (0, "")
    assert rows["reconstruction"].value == pytest.approx(-4096 * np.log(0.9))
    assert set(samples["items"]) <= set(SPLIT.train)
    assert np.array_equal(samples["images"], squares().images(samples["items"]))
    assert np.array_equal(samples["factors"], squares().factors[samples["items"]])
    np.testing.assert_allclose(samples["reconstructions"], 25.5 + 0.8 * samples["images"], atol=0.51)
    assert not {"messages", "traversals"} & samples.keys()


class Memoriser(Copier):
    """Rebuilds the train images, and draws nothing for any other."""

    def reconstruct(self, images):
        seen = (images[:, None] == pixels(SPLIT.train)).flatten(2).all(2).any(1)
        return super().reconstruct(images * seen[:, None, None, None])


def test_a_model_that_fails_on_unseen_items_alone_has_not_collapsed():
    rows, _ = inspect(ModelRepresentation(Memoriser((1, 64, 64)), squares(), torch.device("cpu")))
    assert rows["reconstruction"].value > rows["reconstruction_mean_image"].value
    assert (rows["collapsed"].value, rows["collapsed"].subset) == (0, "test")


def test_a_traversal_moves_one_code_between_its_percentiles(vae):
    representation = load_model(vae, squares(), 15, device="cpu")
    _, samples = inspect(representation)
    assert (samples["traversals"].shape, samples["traversals"].dtype) == ((3, 9, 64, 64, 1), np.uint8)
    moved = arrays_of(representation, samples["items"][:1])["latent"]
    moved[0, 1] = np.percentile(arrays_of(representation, SPLIT.test)["latent"][:, 1], 99)
    expected = representation.model.from_latent(torch.tensor(moved)).detach()
    np.testing.assert_allclose(samples["traversals"][1, -1, ..., 0], 255 * expected[0, 0], atol=0.51)


@pytest.mark.parametrize(
    ("model", "reason", "end_token"),
    [("vae", "constant", None), ("el", "same message", 0), ("el-fix", "same message", -1)],
)
def test_a_model_whose_encoder_is_dead_is_flagged(tmp_path, model, reason, end_token):
    representation = load_model(run(make_folder(tmp_path, model, steps=1)), squares(), 1)
    with torch.no_grad():
        representation.model.encoder.layers[-1].bias.fill_(-100)
    rows, samples = inspect(representation)
    assert rows["collapsed"].value == 1
    assert reason in rows["collapsed"].reason
    assert samples.get("end_token") == end_token


def test_codes_that_vary_are_collapsed_only_if_they_reconstruct_about_as_badly_as_the_mean_image():
    def reason(*losses, n_items=2):
        return collapse_reason(np.array([[0.0, 1.0], [0.0, 1.01]])[:n_items], False, Losses(*losses))

    assert reason(95, 100) == reason(95, 100, n_items=1) == ""
    assert "99.5, is hardly better than the mean image's, 100.0" in reason(99.5, 100)
    assert "no better than the mean image's" in reason(100, 100)
    assert reason(np.nan, 100)
    # In a photograph, most of the loss is the pixels' own entropy, which no model can remove.
    assert reason(7010, 7100, 7000) == ""
    assert reason(7099, 7100, 7000)
