"""Maps and tokens in every layout, against PyTorch's own pooling of the map that they were made from."""

from functools import cache

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from compogen import InputError, load_dataset
from compogen.data import dataset_from_arrays
from compogen.sources.layout import Layout
from compogen.sources.pooling import Pooling
from tests.helpers import arrays_of
from tests.score.helpers import encoded, opened

ITEMS = range(12)


@cache
def noise(height, width):
    images = np.random.default_rng(0).integers(256, size=(len(ITEMS), height, width, 1), dtype=np.uint8)
    return dataset_from_arrays({"x": np.array(ITEMS)}, images)


def embedding(rows, columns, channels):
    torch.manual_seed(0)
    return nn.Sequential(nn.AdaptiveAvgPool2d((2 * rows, 2 * columns)), nn.Conv2d(1, channels, 2, stride=2))


def pooled(network, data, cells):
    images = torch.tensor(data.images(ITEMS)).permute(0, 3, 1, 2) / 255
    return functional.adaptive_avg_pool2d(network(images), cells).flatten(1).detach()


def tokens(maps, before=0, after=0):
    patches = maps.flatten(2).transpose(1, 2)
    summary = patches.mean(dim=1, keepdim=True)
    return torch.cat([summary.expand(-1, before, -1), patches, summary.expand(-1, after, -1)], dim=1)


@pytest.mark.parametrize(
    ("image", "grid", "before", "after"),
    [
        ((16, 64), (2, 8), 0, 0),
        ((64, 16), (8, 2), 1, 0),
        ((16, 64), (4, 4), 0, 0),
        ((16, 64), (4, 16), 5, 0),
        ((32, 48), (4, 6), 1, 0),
        ((12, 12), (2, 2), 5, 0),
        ((12, 12), (3, 3), 0, 0),
        ((16, 16), (4, 4), 9, 0),
        ((16, 16), (4, 4), 0, 1),
        ((28, 28), (14, 14), 1, 1),
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2)], ids=["NTC", "NCT", "TNC"])
def test_tokens_are_pooled_in_their_true_layout(image, grid, before, after, order):
    network, data = embedding(*grid, channels=9), noise(*image)
    source = opened(lambda x: tokens(network(x), before, after).permute(order), data, pooling="grid:2")
    assert not source.caveats
    got = arrays_of(source.representation, np.array(ITEMS))["latent"]
    np.testing.assert_allclose(got, pooled(network, data, 2), atol=1e-6)


@pytest.mark.parametrize(
    ("image", "shape"),
    [
        ((16, 16), (8, 8, 8)),
        ((16, 16), (7, 7, 5)),
        ((16, 16), (1, 1, 4)),
        ((16, 64), (4, 16, 4)),
        ((16, 64), (4, 4, 16)),
        ((16, 64), (2, 8, 8)),
        ((16, 16), (4, 8, 4)),
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["NCHW", "NHWC"])
@pytest.mark.parametrize(("pooling", "cells"), [("mean", 1), ("grid:2", 2)])
def test_a_map_is_pooled_over_its_true_positions(image, shape, order, pooling, cells):
    network, data = embedding(*shape), noise(*image)
    got = encoded(lambda x: network(x).permute(order).contiguous(), data, ITEMS, pooling=pooling)["latent"]
    np.testing.assert_allclose(got, pooled(network, data, cells), atol=1e-6)


def test_the_layout_shows_through_attention():
    network, data = embedding(2, 8, channels=16), noise(16, 64)
    blocks = nn.Sequential(
        *(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True) for _ in range(3))
    ).eval()
    got = encoded(lambda x: blocks(tokens(network(x), before=1)), data, ITEMS, pooling="grid:2")["latent"]
    expected = pooled(lambda x: blocks(tokens(network(x), 1))[:, 1:].mT.unflatten(2, (2, 8)), data, 2)
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_the_mean_and_the_first_of_tokens():
    network, data = embedding(4, 4, channels=3), noise(16, 16)
    for pooling in ("mean", "cls"):
        for turn in (torch.clone, lambda z: z.mT, torch.Tensor.numpy):
            got = encoded(lambda x, turn=turn: turn(tokens(network(x), 1)), data, ITEMS, pooling=pooling)
            np.testing.assert_allclose(got["latent"], pooled(network, data, 1), atol=1e-6)


@pytest.mark.parametrize("after", [0, 1])
def test_patches_with_no_class_token_before_them_have_no_cls_pooling(after):
    network = embedding(4, 4, channels=3)
    with pytest.raises(InputError, match="no class token"):
        opened(lambda x: tokens(network(x), 0, after), noise(16, 16), pooling="cls")


def test_where_no_layout_shows_the_count_of_tokens_says_whether_one_is_a_class_token():
    assert not opened(scrambled((16, 16), 17, 6), noise(16, 16), pooling="cls").caveats
    with pytest.raises(InputError, match="no class token"):
        opened(scrambled((16, 16), 16, 6), noise(16, 16), pooling="cls")


def words(item):
    """From two to six tokens of three channels."""
    return np.random.default_rng(item).normal(size=(2 + item % 5, 3))


def sentences():
    return load_dataset([str(item) for item in range(40)], factors={"x": np.arange(40)})


def padding(side, length=None, pack=lambda tokens, mask: {"tokens": tokens, "attention_mask": mask}):
    def encoder(batch):
        own = [words(int(text)) for text in batch]
        longest = length or max(map(len, own))
        pads = [(longest - len(rows), 0)[:: 1 if side == "left" else -1] for rows in own]
        padded = [np.pad(rows, (pad, (0, 0)), constant_values=9) for rows, pad in zip(own, pads, strict=True)]
        return pack(np.array(padded), np.array(padded)[..., 0] != 9)

    return encoder


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [None, 8])
@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ("cls", lambda rows: rows[0]),
        ("mean", lambda rows: rows.mean(axis=0)),
        ("grid:2", lambda rows: functional.adaptive_avg_pool1d(torch.tensor(rows.T), 2).flatten()),
    ],
)
def test_padding_is_left_out_on_either_side(side, length, pooling, expected):
    source = opened(padding(side, length), sentences(), pooling=pooling)
    got = arrays_of(source.representation, np.arange(40))
    assert (list(got), source.caveats) == (["tokens"], ())
    np.testing.assert_allclose(got["tokens"], [expected(words(item)) for item in range(40)], atol=1e-9)


def test_the_mask_holds_for_a_submodule_too():
    class Wrapper(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Identity()

        def forward(self, batch):
            output = padding("left")(batch)
            return {
                "z": self.inner(torch.tensor(output["tokens"])).sum(1),
                "attention_mask": output["attention_mask"],
            }

    got = encoded(Wrapper(), sentences(), range(40), layers="inner", pooling="cls")["inner"]
    np.testing.assert_allclose(got, [words(item)[0] for item in range(40)])


@pytest.mark.parametrize(
    ("pack", "pooling", "cause"),
    [
        (lambda tokens, mask: tokens, "cls", "padding or no class token"),
        (lambda tokens, mask: (tokens, mask), "mean", "'output1' .* looks like a mask"),
        (lambda tokens, mask: {"z": tokens, "padding_mask": ~mask}, "mean", "looks like a mask"),
        (lambda tokens, mask: {"z": tokens, "attention_mask": mask[:, 1:]}, "mean", "does not say which"),
        (lambda tokens, mask: {"z": tokens, "attention_mask": -1e9 * ~mask}, "cls", "does not say which"),
    ],
)
def test_padding_that_no_mask_marks_clearly_is_refused(pack, pooling, cause):
    with pytest.raises(InputError, match=cause):
        opened(padding("left", 8, pack), sentences(), pooling=pooling)


def scrambled(image, *shape):
    """Every number depends on the whole image, so that nothing shows the layout."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(np.prod(image), np.prod(shape)), nn.Unflatten(1, shape))


@pytest.mark.parametrize(
    ("image", "shape", "layout", "as_map"),
    [
        ((16, 64), (16, 6), "2x8", lambda z: z.mT.unflatten(2, (2, 8))),
        ((16, 64), (6, 17), "nct, 3x3, 2×8+1", lambda z: z[..., :16].unflatten(2, (2, 8))),
        ((16, 16), (9, 6), "5+2x2", lambda z: z[:, 5:].mT.unflatten(2, (2, 2))),
        ((16, 16), (4, 4, 4), "NHWC", lambda z: z.permute(0, 3, 1, 2)),
        ((16, 64), (4, 4, 16), "NCHW", lambda z: z),
    ],
)
def test_a_layout_in_doubt_is_refused_until_it_is_stated(image, shape, layout, as_map):
    network, data = scrambled(image, *shape), noise(*image)
    with pytest.raises(InputError, match=r"cannot tell .*layout='"):
        opened(network, data, pooling="grid:2")
    source = opened(network, data, pooling="grid:2", layout=layout)
    assert (source.options["layout"], source.caveats) == (layout, ())
    got = arrays_of(source.representation, np.array(ITEMS))["latent"]
    np.testing.assert_allclose(got, pooled(lambda x: as_map(network(x)), data, 2), atol=1e-6)


def test_tokens_that_only_their_count_speaks_for_get_a_caveat():
    network, data = scrambled((16, 16), 17, 6), noise(16, 16)
    ((_, caveat),) = opened(network, data, pooling="grid:2").caveats
    assert "1+4x4" in caveat
    expected = pooled(lambda x: network(x)[:, 1:].mT.unflatten(2, (4, 4)), data, 2)
    np.testing.assert_allclose(encoded(network, data, ITEMS, pooling="grid:2")["latent"], expected, atol=1e-6)


@pytest.mark.parametrize("grid", [(2, 8), (16, 1)])
def test_tokens_that_follow_the_image_but_not_as_a_square_are_refused(grid):
    network = embedding(*grid, channels=3)
    with pytest.raises(InputError, match="cannot tell how the 16 tokens"):
        opened(lambda x: tokens(network(x)), noise(32, 32), pooling="grid:2")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layout": "HW"}, "unknown layout"),
        ({"layout": "NTC,NCT"}, "both first and last"),
        ({"layout": "4x4", "pooling": "grid:2"}, "has 17 tokens"),
        ({"layout": "NHWC", "pooling": "mean"}, "fits none"),
        ({"layout": "1+4x4"}, "fits none"),
    ],
)
def test_a_stated_layout_that_cannot_hold_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        opened(scrambled((16, 16), 17, 6), noise(16, 16), **options)


@pytest.mark.parametrize("cells", [2, 3, 9])
def test_a_grid_needs_no_adaptive_pool_and_equals_it(cells):
    maps = torch.randn(3, 5, 7, 8)
    called = []

    class Recording(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            called.append(function.__name__)
            return function(*arguments, **(options or {}))

    with Recording():
        got = Pooling("grid", cells)(maps, Layout(channels_first=True))
    assert called
    assert not any("pool" in name for name in called)
    np.testing.assert_allclose(got, functional.adaptive_avg_pool2d(maps, cells).flatten(1), atol=1e-6)
