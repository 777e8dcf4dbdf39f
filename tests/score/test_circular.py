import numpy as np
import pandas as pd
import pytest

import compogen
from compogen.evaluate.scores import variance_on_circle
from tests.score.helpers import value

VIEWS = pd.MultiIndex.from_product([range(0, 360, 15), range(12)], names=["azimuth", "size"]).to_frame(
    index=False
)
ANGLES = np.radians(VIEWS.azimuth)
CODE = np.column_stack([np.sin(ANGLES), np.cos(ANGLES), VIEWS["size"]])
OPTIONS = {"circular": {"azimuth": 360}, "labels": 100, "readouts": "probe"}


@pytest.mark.parametrize("split", ["random:0.5", "holdout:azimuth=315..45"])
def test_a_sine_and_cosine_code_is_perfect(split):
    table = compogen.score(CODE, VIEWS, split=split, **OPTIONS)
    assert value(table, "features", factor="azimuth") == pytest.approx(1)
    assert value(table, "features", "angular_error", factor="azimuth") == pytest.approx(0, abs=1e-3)
    assert value(table, "chance", factor="azimuth") <= 0


@pytest.mark.parametrize("readout", ["probe", "linear", "gbt"])
def test_the_scores_follow_from_the_predicted_angles_wherever_zero_is(readout):
    noisy = CODE + np.random.default_rng(0).normal(scale=0.3, size=CODE.shape)
    options = OPTIONS | {"split": "random:0.5", "subsets": "test", "readouts": readout}
    table = compogen.score(noisy, VIEWS, **options)
    own = compogen.predict(noisy, VIEWS, **options).query("factor == 'azimuth'")
    arcs = np.degrees(np.arccos(np.cos(np.radians(own.truth - own.prediction))))
    assert value(table, "features", "angular_error") == pytest.approx(arcs.mean())
    best = min(
        (np.degrees(np.angle(np.exp(1j * (np.radians(own.truth) - at)))) ** 2).mean()
        for at in np.arange(0, 6.3, 0.002)
    )
    assert value(table, "features", factor="azimuth") == pytest.approx(1 - (arcs**2).mean() / best, abs=1e-4)
    turned = compogen.score(noisy, VIEWS.assign(azimuth=VIEWS.azimuth - 180), **options)
    assert value(turned, "features", "angular_error") == pytest.approx(arcs.mean(), abs=0.5)


def test_the_variance_of_an_arc_is_that_of_a_line_and_a_circles_is_a_twelfth_of_its_square():
    arc = np.random.default_rng(0).uniform(-50, 70, 200)
    assert variance_on_circle(arc % 360, 360) == pytest.approx(arc.var())
    assert variance_on_circle(np.arange(1000) / 1000, 1) == pytest.approx(1 / 12, rel=1e-4)


def test_the_command_shows_the_angular_error(command):
    VIEWS.to_csv("views.csv", index=False)
    np.save("code.npy", CODE)
    flags = ("score", "code.npy", "--factors", "views.csv", "--split", "random:0.5", "--labels", 100)
    assert "mean angular error" in command(*flags, "--circular", "azimuth=360").stdout
    refused = command(*flags, "--circular", "azimuth=0")
    assert (refused.returncode, "must be positive" in refused.stderr) == (2, True)
