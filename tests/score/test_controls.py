import numpy as np
import pytest

import compogen
from compogen import InputError
from compogen.sources.controls import PLAIN_CONTROLS, control
from tests.helpers import arrays_of
from tests.score.helpers import N_ITEMS, grid, squares, value

OF_WORDS = {"word-positions": ("sentences-roles", "latent"), "captions-only": ("captions-binding", "text")}


@pytest.mark.parametrize("name", PLAIN_CONTROLS)
def test_every_control_gives_an_item_one_finite_row_whatever_it_is_asked_with(name):
    declared = PLAIN_CONTROLS[name]
    assert declared.summary.endswith(".")
    if declared.needs_images:
        with pytest.raises(InputError, match="needs images"):
            control(name, grid())
    data, mode = squares() if declared.needs_images else grid(), "latent"
    if name in OF_WORDS:
        with pytest.raises(InputError, match=f"the {name} control"):
            control(name, data)
        data, mode = compogen.load_dataset(OF_WORDS[name][0]), OF_WORDS[name][1]
    representation = control(name, data)
    every = arrays_of(representation, np.arange(N_ITEMS))[mode]
    assert (every.ndim, len(every), np.isfinite(every).all()) == (2, N_ITEMS, True)
    np.testing.assert_array_equal(arrays_of(representation, np.array([70, 3]))[mode], every[[70, 3]])


def test_an_unknown_control_is_refused():
    with pytest.raises(InputError, match="did you mean 'oracle'"):
        control("orakle", grid())


def test_the_ceiling_is_reached_where_the_oracle_falls_short():
    options = {"split": "holdout:shape=ellipse,x>=16", "labels": 500, "readouts": "linear", "max_items": 2000}
    oracle, ceiling = (compogen.score(name, controls="none", **options) for name in ("oracle", "ceiling"))
    assert value(oracle, "oracle", "accuracy") < 0.95
    assert value(ceiling, "ceiling", "accuracy") == 1
    assert value(ceiling, "ceiling", "r2") == pytest.approx(1)
