import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from torch import nn

import compogen
from compogen import CompogenWarning, InputError
from tests.score.helpers import QUICK, factor_columns, features, grid, numbers, rows, squares, value

X = features()


class BetaTcvaeEncoder(nn.Module):
    """The encoder of YannDubs/disentangling-vae, from an .npz of its weights under their PyTorch names."""

    def __init__(self, weights):
        super().__init__()
        self.conv1, self.conv2, self.conv3, self.conv_64 = (
            nn.Conv2d(channels, 32, 4, stride=2, padding=1) for channels in (1, 32, 32, 32)
        )
        self.lin1, self.lin2, self.mu_logvar_gen = (
            nn.Linear(512, 256),
            nn.Linear(256, 256),
            nn.Linear(256, 20),
        )
        with np.load(weights) as arrays:
            self.load_state_dict({name: torch.from_numpy(arrays[name]) for name in self.state_dict()})

    def forward(self, images):
        maps = images
        for convolution in (self.conv1, self.conv2, self.conv3, self.conv_64):
            maps = convolution(maps).relu()
        hidden = self.lin2(self.lin1(maps.flatten(1)).relu()).relu()
        return {"pre": maps, "latent": self.mu_logvar_gen(hidden)[:, ::2]}


def test_table_3():
    sprites = compogen.load_dataset("dsprites")
    # Without the images there is no pixels control, which would take most of the time.
    data = compogen.load_dataset(
        pd.DataFrame(sprites.factors, columns=sprites.factor_names), categorical="shape"
    )
    options = {"labels": 500, "readouts": "linear,gbt", "subsets": "test", "max_items": 20_000}
    oracle, squared = (compogen.score(name, data, **options) for name in ("oracle", "oracle-squared"))
    for readout in ("linear", "gbt"):
        assert value(oracle, "oracle", "accuracy", readout=readout) == 1
        assert value(oracle, "oracle", readout=readout) == pytest.approx(1, abs=5e-4)
        assert value(squared, "oracle-squared", "accuracy", readout=readout) == 1
    assert value(squared, "oracle-squared", readout="linear") == pytest.approx(0.947, abs=0.002)
    assert value(squared, "oracle-squared", readout="gbt") == pytest.approx(1, abs=5e-4)


def test_a_score_is_what_scikit_learn_gives_on_the_same_items():
    table = compogen.score(X, grid(), seed=3, **QUICK)
    split, x = compogen.make_split(grid(), "random:0.5", seed=3), grid().factors[:, 1]
    labelled, codes = split.train[:40], X.astype(np.float64)
    ridge = GridSearchCV(Ridge(), {"alpha": [0, 0.01, 0.1, 1, 10]}, cv=5).fit(codes[labelled], x[labelled])
    for subset, items in {"labelled": labelled, "train": split.train, "test": split.test}.items():
        expected = r2_score(x[items], ridge.predict(codes[items]))
        assert value(table, "features", factor="x", subset=subset) == pytest.approx(expected, abs=1e-6)


def test_an_outside_encoder_gives_the_scores_on_record(shared, tmp_path):
    with np.load(shared / "expected/btcvae_codes.npz") as recorded:
        factors = recorded["factors"][np.r_[:500, 1000:6000]]
    sprites = compogen.load_dataset("dsprites")
    images = sprites.images(np.ravel_multi_index(factors.T, sprites.sizes))
    data = compogen.load_dataset(images, factors=pd.DataFrame(factors, columns=sprites.factor_names))
    pd.DataFrame({"split": ["train"] * 500 + ["test"] * 5000}).to_csv(tmp_path / "split.csv")
    encoder = BetaTcvaeEncoder(shared / "data/btcvae_encoder.npz")
    options = {"labels": 100, "readouts": "linear", "categorical": "shape", "name": "btcvae"}
    table = compogen.score(encoder, data, split=tmp_path / "split.csv", **options)

    expected = rows(pd.read_csv(shared / "expected/readouts.csv"), n_labels=100, readout="linear")
    for layer, mode in {"mean": "latent", "conv4": "pre"}.items():
        row = rows(expected, layer=layer).iloc[-1]
        assert value(table, "btcvae", "accuracy", mode=mode) == pytest.approx(row["shape"], abs=0.02)
        for factor in sprites.factor_names[1:]:
            assert value(table, "btcvae", factor=factor, mode=mode) == pytest.approx(row[factor], abs=2e-4)


def test_chance_comes_with_every_score_and_pixels_where_there_are_images():
    assert set(compogen.score(X, grid(), **QUICK).model) == {"features", "chance"}
    assert set(compogen.score(X, squares(), **QUICK).model) == {"features", "chance", "pixels"}
    pixels = compogen.score("pixels", squares(), **QUICK)
    assert pixels.groupby("model").run.nunique().to_dict() == {"chance": 1, "pixels": 1}
    flat = compogen.score(squares().images(range(128)) / np.float32(255), grid(), **QUICK)
    assert numbers(pixels, "pixels") == pytest.approx(numbers(flat, "features"))


def test_each_repeat_is_the_score_at_its_own_seed():
    table = compogen.score(X, grid(), seed=5, repeats=3, **QUICK)
    assert len({value(table, "features", seed=seed) for seed in (5, 6, 7)}) == 3
    alone = compogen.score(X, grid(), seed=6, **QUICK)
    for model in ("features", "chance"):
        assert numbers(rows(table, seed=6), model) == numbers(alone, model)


def test_the_table_describes_its_split():
    table = compogen.score("oracle", squares(), **QUICK | {"split": "extrapolation"})
    counts = {"n_train": 72, "n_validation": 0, "n_test": 56, "n_test_with_copy_in_train": 0}
    assert table.attrs["splits"] == {0: counts | {"missing_in_train": {"x": ["6", "7"], "y": ["6", "7"]}}}


def test_settings_can_be_chosen_without_touching_the_test_items():
    options = QUICK | {"split": "random:0.5,validation=0.25"}
    assert set(compogen.score(X, grid(), subsets="validation", **options).subset) == {"validation"}


def test_default_label_counts_shrink_to_the_data_but_chosen_ones_do_not():
    with pytest.warns(CompogenWarning, match="only 64 train items"):
        assert set(compogen.score(X, grid(), split="random:0.5", readouts="linear").n_labels) == {64}
    with pytest.raises(InputError, match=r"100 labels.*64 train items"):
        compogen.score(X, grid(), split="random:0.5", labels=100)


def test_a_factor_with_one_value_is_reported_and_left_out():
    with pytest.warns(CompogenWarning, match="z"):
        table = compogen.score(X, factor_columns() | {"z": [4] * 128}, **QUICK)
    assert set(rows(table, factor="z").status) == {"undefined"}
    assert value(table, "features") == pytest.approx(value(compogen.score(X, grid(), **QUICK), "features"))


def test_an_outside_model_never_passes_for_a_control():
    assert set(compogen.score(X, squares(), name="pixels", **QUICK).model) == {
        "pixels (outside)",
        "pixels",
        "chance",
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "40,many"}, "`labels` should be a number, not 'many'"),
        ({"labels": 3}, "`labels` should be .* 10"),
        ({"labels": []}, "`labels` should not be empty"),
        ({"readouts": "liner"}, "did you mean 'linear'"),
        ({"readouts": "none"}, "nothing to score"),
        ({"metrics": "dci", "max_codes": 5}, "`max_codes`"),
        ({"repeats": 0}, "`repeats` should be a whole number"),
        ({"seed": -1}, "`seed`"),
        ({"max_items": 0}, "`max_items`"),
        ({"end_token": None}, "add tokens=True"),
        ({"code": "mine.py"}, "only to a run folder"),
        ({"controls": "pixel"}, "did you mean 'pixels'"),
        ({"predictions": "rows.xlsx"}, "ends in .csv"),
        ({"split": 0.5}, "`split` should be"),
        ({"categorical": "tome"}, "did you mean 'tone'"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        compogen.score(X, grid(), **QUICK | options)


def test_repeats_of_a_split_file_would_be_false_error_bars(tmp_path):
    pd.DataFrame({"split": ["train", "test"] * 64}).to_csv(tmp_path / "split.csv")
    with pytest.raises(InputError, match="every repeat would be the same"):
        compogen.score(X, grid(), split=tmp_path / "split.csv", repeats=2)
