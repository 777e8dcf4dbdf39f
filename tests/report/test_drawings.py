"""The split's picture, and the metrics' matrices."""

import numpy as np
import pytest

from compogen.data import dataset_from_arrays, describe_split, make_split
from compogen.report.metric_tables import MOST_CODES, heatmaps
from compogen.report.split_map import split_map, split_notes
from compogen.spec.evaluation import Evaluation
from compogen.store.scores import Matrix, ScoreFile
from tests.report.helpers import outside, splits_in, store

ORANGE, WHITE = (230, 159, 0), (255, 255, 255)
GRID = np.indices((4, 6)).reshape(2, -1).T


def results_with_split(out, factors, spec, images=None):
    data = dataset_from_arrays(factors, images, names=["x", "y"][: factors.shape[1]])
    split = make_split(data, spec, 0)
    (folder,) = store(out, [outside("a")], light=True)
    folder.write_split(split, describe_split(data, split))
    return splits_in([folder])[0]


def where(tile, colour):
    return ["".join(".#"[int(hit)] for hit in row) for row in (tile == colour).all(axis=-1)]


def test_a_held_out_region_is_drawn_where_it_lies(tmp_path):
    drawn = split_map(results_with_split(tmp_path, GRID[1:], "holdout:x>=3,y>=4"))
    assert [(one["name"], one["bins"][0], one["bins"][-1]) for one in drawn.factors] == [
        ("x", "0", "3"),
        ("y", "0", "5"),
    ]
    (x_alone,), (both, _) = drawn.tiles
    assert where(both, ORANGE) == ["...#", "...#", "....", "....", "....", "...."]
    assert where(both, WHITE) == ["....", "....", "....", "....", "....", "#..."]
    assert where(x_alone, ORANGE) == ["...."]


def test_the_values_that_train_lacks_and_the_copies_are_told(tmp_path):
    results = results_with_split(tmp_path, GRID, "holdout:y>=4", images=np.zeros((24, 8, 8, 1), np.uint8))
    assert split_notes(results) == [
        "The split has 16 train and 8 test items; test items with a copy in train: 8. "
        "Train lacks 2 of the 6 values of y."
    ]
    assert [row[2].text for row in split_map(results).table.rows] == ["–", "4, 5"]


def test_one_factor_is_drawn_alone(tmp_path):
    ((tile,),) = split_map(results_with_split(tmp_path, np.arange(4)[:, None], "extrapolation")).tiles
    assert where(tile, ORANGE) == ["...#"]


def test_a_wide_matrix_keeps_its_strongest_codes_under_their_own_numbers(tmp_path):
    (folder,) = store(
        tmp_path, [outside("a", evaluate=Evaluation(readouts=(), metrics=("mig",)))], light=True
    )
    values = [[code / 100, None] for code in range(101)]
    matrices = [
        Matrix("mig", "latent", subset, "mutual_information", ["x", "y"], values)
        for subset in ("train", "test")
    ]
    folder.write_scores(0, "mig", ScoreFile([], matrices))
    found = heatmaps(splits_in([folder])[0].models[0])
    (heatmap,) = found.maps
    assert (found.title, heatmap.title) == ("a, seed 0, test items", "MIG: mutual information, nats")
    assert [int(row[0].text) for row in heatmap.rows] == list(range(101 - MOST_CODES, 101))
    assert [(cell.text, cell.shade) for cell in heatmap.rows[5][1:]] == [
        ("0.90", pytest.approx(0.9)),
        ("–", None),
    ]
    assert "16 of 101 codes" in heatmap.notes[0]
