import numpy as np
import pandas as pd
import pytest
import torch

import compogen
from compogen import CompogenWarning, InputError, Tokens, metrics
from tests.score.helpers import N_ITEMS, QUICK, encoded, grid, numbers, opened, rows, squares, value

RAGGED = [[1 + x, 9 + y, 17][: 2 + tone] for tone, x, y in grid().factors.tolist()]
PADDED = np.array([message + [0] * (3 - len(message)) for message in RAGGED])


def test_ragged_and_padded_messages_are_the_same(tmp_path):
    (tmp_path / "ragged.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in RAGGED))
    pd.DataFrame(PADDED).replace(0, np.nan).add_prefix("t").to_csv(tmp_path / "gaps.csv")
    pd.DataFrame({"message": RAGGED}).to_parquet(tmp_path / "lists.parquet")
    np.save(tmp_path / "padded.npy", PADDED.astype(np.uint8))
    forms = [RAGGED, pd.Series(RAGGED), [torch.tensor(row) for row in RAGGED], torch.tensor(PADDED)]
    for form in [*forms, *tmp_path.iterdir()]:
        np.testing.assert_array_equal(encoded(form, tokens=True)["latent"], PADDED)
        assert opened(form, tokens=True).representation.encode(np.arange(1))["latent"].tokens == Tokens(18, 0)


def test_the_end_token_may_be_first_last_or_absent():
    messages = [[0, 0, 0], [4, 5, 0], [4, 5, 6], []] * (N_ITEMS // 4)
    expected = [[0, 0, 0], [4, 5, 0], [4, 5, 6], [0, 0, 0]]
    assert encoded(messages, items=range(4), tokens=True)["latent"].tolist() == expected


def test_tokens_are_cut_only_after_an_end_token_that_is_named():
    messages = [[3, 0, 2]] * N_ITEMS
    for options, kept in (({}, 2), ({"end_token": None}, 2), ({"end_token": 0}, 0)):
        assert encoded(messages, tokens=True, **options)["latent"][0].tolist() == [3, 0, kept]
    assert "128 messages that go on" in opened(messages, tokens=True, end_token=0).caveats[0].text


def test_one_hot_messages_are_refused_with_the_way_out():
    with pytest.raises(InputError, match="arg-max"):
        opened(np.eye(18)[PADDED], tokens=True)


def test_a_speaker_may_give_messages_of_any_lengths():
    def speaker(images):
        return [[7] * (1 + int(image.max() == 1)) for image in images]

    messages = encoded(speaker, squares(), tokens=True)["latent"]
    assert messages.tolist() == [[7, 7 * tone] for tone in squares().factors[:, 0]]


def test_a_compositional_language_is_read_from_one_hot_tokens_and_not_from_ids():
    spelling = np.random.default_rng(0).permutation(8) + 1
    table = compogen.score(spelling[grid().factors], grid(), tokens=True, **QUICK | {"labels": 64})
    assert value(table, "messages", mode="latent_onehot") == pytest.approx(1, abs=1e-3)
    assert value(table, "messages", mode="latent") < 0.6
    assert value(table, "messages", "length") == 3
    measured = {"topsim", "topsim_hamming", "posdis", "bosdis", "entropy", "length", "distinct_messages"}
    assert measured <= set(rows(table, model="messages", status="ok").metric)


def test_the_choice_of_end_token_changes_no_metric():
    options = {"tokens": True, "split": "random:0.5", "readouts": "none"}
    usual = compogen.score(PADDED, grid(), **options)
    other = compogen.score(PADDED - 1, grid(), end_token=-1, **options)
    assert numbers(other, "messages") == pytest.approx(numbers(usual, "messages"))


def test_the_metrics_of_an_egg_game_are_those_on_record(shared, tmp_path):
    messages, factors = (
        pd.read_csv(shared / f"data/egg/2_42.{part}.csv") for part in ("messages", "factors")
    )
    # A score takes equal samples of train and test, so each side gets the whole game.
    split = tmp_path / "split.csv"
    pd.DataFrame({"split": np.repeat(["train", "test"], len(factors))}).to_csv(split, index=False)
    twice = (pd.concat([part, part]) for part in (messages, factors))
    with pytest.warns(CompogenWarning, match="combination"):
        table = compogen.score(*twice, tokens=True, split=split, readouts="none")
    recorded = {"posdis": 0.2173618, "bosdis": 0.1877079, "topsim": 0.263804, "topsim_hamming": 0.141315}
    assert {name: value(table, "messages", name) for name in recorded} == pytest.approx(recorded, abs=1e-6)
    assert float(metrics.posdis(messages, factors)) == pytest.approx(recorded["posdis"], abs=1e-6)
