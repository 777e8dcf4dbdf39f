import pytest
import torch
from safetensors.torch import load_file

from compogen.models import build_model
from compogen.models.outside import describe
from compogen.spec.model import ModelSpec
from tests.helpers import FSQ
from tests.train.runs import WIDTHS, make_folder, run, weights

RATES = {"pooled_rate": 2, "cell_rate": 0.25}


def first_step(out, model, **settings):
    folder = run(make_folder(out, model, steps=1, learning_rate=0.1, **settings))
    before = build_model(folder.run, (1, 64, 64), n_train=22, mean_pixel=0.5).state_dict()
    return {name: after - before[name] for name, after in load_file(folder.weights_path(1)).items()}


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize(
    ("model", "reading", "writing"),
    [("el", "to_state", "to_features"), ("vae", "to_gaussians.0", "to_features.2")],
)
def test_the_rates_scale_a_steps_mean_over_the_grid_and_the_rest(
    tmp_path, model, reading, writing, optimiser
):
    plain = first_step(tmp_path, model, optimiser=optimiser)
    scaled = first_step(tmp_path, model, optimiser=optimiser, **RATES)
    for name, axis in [(f"bottleneck.{reading}.weight", 1), (f"bottleneck.{writing}.weight", 0)]:
        old, new = (steps.pop(name).movedim(axis, 1).unflatten(1, (2, 4, 4)) for steps in (plain, scaled))
        common = old.mean(dim=(2, 3), keepdim=True)
        assert min(common.abs().max(), (old - common).abs().max()) > 0.01
        torch.testing.assert_close(new, 2 * common + 0.25 * (old - common))
    torch.testing.assert_close(scaled, plain, rtol=0, atol=0)


def test_a_run_with_the_rates_resumes_exactly(tmp_path):
    settings = {"optimiser": "soap", **RATES}
    stopped = run(run(make_folder(tmp_path / "stopped", "el", **settings), stop_after=5))
    assert weights(stopped) == weights(run(make_folder(tmp_path / "straight", "el", **settings)))


def test_an_outside_bottleneck_is_left_alone(tmp_path):
    file, name, digest = describe(f"{FSQ}:FSQ")
    model = ModelSpec(name=name, architecture=WIDTHS, digest=digest, options={"hidden": 8})
    plain, scaled = (
        load_file(run(make_folder(tmp_path, model, **rates), code_file=file).weights_path(12))
        for rates in ({}, RATES)
    )
    torch.testing.assert_close(scaled, plain, rtol=0, atol=0)
