"""The metrics of messages, against exact answers and against plain loops."""

import itertools
import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.metrics import mutual_info_score

from compogen import CompogenWarning, InputError, metrics
from tests.metrics.helpers import grid, ragged, scattered

_, MESSAGES, FACTORS = scattered(140)
FACTORS = FACTORS + 1
GRID = grid(3, 3)
WORDS = GRID + np.array([1, 4])


def edits(left, right):
    row = list(range(len(right) + 1))
    for i, a in enumerate(left):
        above, row = row, [i + 1]
        for j, b in enumerate(right):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


PLAIN = {
    "edit": lambda a, b: edits(a, b) / max(len(a), len(b), 1),
    "edit_mean": lambda a, b: edits(a, b) / ((len(a) + len(b)) / 2 or 1),
    "edit_count": edits,
    "hamming": lambda a, b: sum(x != y for x, y in itertools.zip_longest(a, b)),
}


def plain_topsim(words, factor_distances, message_distance="edit"):
    distances = [PLAIN[message_distance](a, b) for a, b in itertools.combinations(words, 2)]
    return spearmanr(distances, factor_distances).statistic


@pytest.mark.parametrize(
    ("of_messages", "of_factors", "name"),
    [
        ("edit", "cosine", "topsim"),
        ("edit", "hamming", "topsim_hamming"),
        ("edit_mean", "cosine", "topsim_message_edit_mean"),
        ("edit_count", "euclidean", "topsim_euclidean_message_edit_count"),
        ("hamming", "cityblock", "topsim_cityblock_message_hamming"),
    ],
)
def test_topsim_uses_the_chosen_distances_and_names_them(of_messages, of_factors, name):
    messages = MESSAGES * (np.arange(140) > 2)[:, None]
    result = metrics.topsim(messages, FACTORS, message_distance=of_messages, factor_distance=of_factors)
    expected = plain_topsim(ragged(messages), pdist(FACTORS, of_factors), of_messages)
    assert result.scores == {name: pytest.approx(expected, abs=1e-9)}
    assert result.settings == {"message_distance": of_messages, "factor_distance": of_factors}


def test_topsim_takes_functions_and_gives_them_the_callers_values():
    result = metrics.topsim(
        MESSAGES * 7,
        FACTORS,
        message_distance=lambda a, b: abs(sum(a % 5) - sum(b % 5)),
        factor_distance=lambda a, b: np.abs(a - b).max(),
    )
    expected = spearmanr(pdist((MESSAGES * 7 % 5).sum(axis=1, keepdims=True)), pdist(FACTORS, "chebyshev"))
    assert result.scores == {"topsim_custom_message_custom": pytest.approx(expected.statistic)}


def test_the_end_token_first_last_and_absent():
    messages = [[0, 4, 4, 4], [0, 0, 0, 0], [1, 2, 3, 0], [1, 2, 3, 4], [1, 0, 3, 4], [2, 2, 3, 4]]
    words = [[], [], [1, 2, 3], [1, 2, 3, 4], [1], [2, 2, 3, 4]]
    distances = pdist(FACTORS[:6], "cosine")
    with pytest.warns(CompogenWarning, match="2 messages go on after the end token 0, and are cut"):
        cut = metrics.topsim(messages, FACTORS[:6], end_token=0)
        assert cut.value == pytest.approx(plain_topsim(words, distances))
        assert metrics.message_statistics(messages, end_token=0).scores["length"] == 12 / 6
    uncut = metrics.topsim(messages, FACTORS[:6], end_token=None)
    assert uncut.value == pytest.approx(plain_topsim(messages, distances))
    assert metrics.message_statistics(messages, end_token=None).scores["length"] == 4


def test_a_zero_vector_is_at_0_from_another_and_at_1_from_the_rest():
    factors, words = [[0, 0], [0, 0], [1, 0], [1, 1], [0, 2]], [[1], [1], [2, 1], [2, 3], [3, 3, 1]]
    half = 1 - math.sqrt(0.5)
    expected = plain_topsim(words, [0, 1, 1, 1, 1, 1, 1, half, 1, half])
    assert metrics.topsim(words, factors).value == pytest.approx(expected)


def test_topsim_with_more_tokens_than_there_are_characters():
    messages = np.arange(1, 60_001).reshape(300, 200)
    messages[:, 0] = np.arange(300) % 3 + 100_000
    assert metrics.topsim(messages, np.arange(300) % 3, factor_distance="hamming").value == pytest.approx(1)


def test_topsim_is_undefined_where_every_pair_is_equally_far():
    result = metrics.topsim([[1], [2], [3]], FACTORS[:3])
    assert math.isnan(result.value)
    assert result.reason == "all pairs of messages are equally far apart"


def test_topsim_takes_text_only_with_hamming_distance():
    expected = metrics.topsim(MESSAGES, FACTORS, factor_distance="hamming").value
    assert metrics.topsim(MESSAGES, FACTORS.astype(str), factor_distance="hamming").value == expected
    with pytest.raises(InputError, match="factor 0 is text"):
        metrics.topsim(MESSAGES, FACTORS.astype(str))


def test_topsim_refuses_too_many_rows_and_bad_distances():
    with pytest.raises(InputError, match="at most 10,000 rows, not 10,001"):
        metrics.topsim(np.ones((10_001, 2)), np.ones((10_001, 2)))
    with pytest.raises(InputError, match="unknown factor_distance 'cosin'; did you mean 'cosine'"):
        metrics.topsim(MESSAGES, FACTORS, factor_distance="cosin")
    with pytest.raises(InputError, match="message_distance gave nan for rows 0 and 1"):
        metrics.topsim(MESSAGES, FACTORS, message_distance=lambda a, b: math.nan)


@pytest.mark.parametrize(
    "messages",
    [
        WORDS,
        WORDS[:, ::-1],
        np.tile(WORDS, 2),
        np.insert(WORDS, 1, 9, axis=1),
    ],
    ids=["perfect", "permuted", "duplicated", "with a constant position"],
)
def test_a_compositional_language_scores_1(messages):
    assert metrics.topsim(messages, GRID, factor_distance="hamming").value == pytest.approx(1)
    assert metrics.posdis(messages, GRID).value == pytest.approx(1)
    assert metrics.bosdis(messages, GRID).value == pytest.approx(1)


def test_a_holistic_language_scores_0():
    messages = np.arange(1, 10)[:, None]
    assert metrics.posdis(messages, GRID).value == pytest.approx(0)
    assert metrics.bosdis(messages, GRID).value == pytest.approx(0)


def test_bosdis_is_undefined_where_only_the_order_varies():
    result = metrics.bosdis([[1, 2], [2, 1], [1, 2], [2, 1]], grid(2, 2))
    assert math.isnan(result.value)
    assert result.reason == "every token count is constant"


def plain_gap(columns):
    gaps = []
    for column in columns:
        if len(set(column)) > 1:
            *_, second, first = sorted(mutual_info_score(column, factor) for factor in FACTORS.T)
            gaps.append((first - second) / mutual_info_score(column, column))
    return np.mean(gaps)


def test_posdis_and_bosdis_follow_their_definitions():
    counts = [(token == MESSAGES).sum(axis=1) for token in range(20)]
    assert metrics.posdis(MESSAGES, FACTORS).value == pytest.approx(plain_gap(MESSAGES.T))
    assert metrics.bosdis(MESSAGES, FACTORS).value == pytest.approx(plain_gap(counts[1:]))
    assert metrics.bosdis(MESSAGES, FACTORS, end_token=None).value == pytest.approx(plain_gap(counts))


def test_posdis_does_not_cut_messages():
    with pytest.warns(CompogenWarning, match="as in EGG"):
        assert metrics.posdis(GRID, GRID, end_token=0).value == pytest.approx(1)


def test_message_statistics():
    scores = metrics.message_statistics([[1, 2, 0], [1, 2], [], [2, 1, 2]]).scores
    assert scores == pytest.approx({"entropy": 1.5, "length": 7 / 4, "distinct_messages": 3})
    assert metrics.message_statistics([[], [0]]).scores == {"entropy": 0, "length": 0, "distinct_messages": 1}
