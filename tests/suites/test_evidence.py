"""An edited result gets no false score, track or rank."""

import json

import pytest

from compogen import InputError
from compogen.suites.mistakes import mistakes
from compogen.suites.standings import Ranking, shipped_paths, standings
from compogen.suites.suite import MEAN, load_suite
from compogen.suites.tables import track_tables
from tests.suites.helpers import SETTINGS, edit, made_up

SUITE = load_suite("compogen-2")


@pytest.fixture(autouse=True)
def nothing_ships(monkeypatch):
    monkeypatch.setattr("compogen.suites.standings.shipped_paths", lambda suite: [])


def result(folder, name="mine", score=(0.5, 0.8), **facts):
    return made_up(folder, name, [score] * 5, suite="compogen-2", **facts)


def every_seed(content):
    return [seed for task in content["tasks"].values() for seed in task["seeds"]]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"score": 0.9}, "states 0.9 for score, and its predictions give"),
        ({"seen": 0.99}, "states 0.99 for seen"),
        ({"details": {"rank": 1}}, "states 'rank', which this task does not give"),
        ({"predictions": None}, "lacks the predictions"),
        ({"predictions": "eNoDAAAAAAE="}, "lacks the predictions"),
        ({"predictions": "é"}, "lacks the predictions"),
    ],
)
def test_a_score_that_does_not_follow_from_its_predictions_is_refused(tmp_path, change, cause, version):
    def forge(content):
        content["format"] = version
        content["tasks"]["binding"]["seeds"][2] |= change

    with pytest.raises(InputError, match=f"in binding, seed 2 {cause}"):
        standings(SUITE, [edit(result(tmp_path), forge)])


def test_a_seed_cannot_borrow_a_better_seeds_predictions(tmp_path):
    def forge(content):
        first, second = content["tasks"]["binding"]["seeds"][:2]
        second |= first | {"seed": 1}

    with pytest.raises(InputError, match="in binding, seed 1 states"):
        standings(SUITE, [edit(result(tmp_path), forge)])


def test_a_nudge_within_the_rounding_breaks_no_tie(tmp_path):
    def nudge(content):
        for seed in every_seed(content):
            seed["score"] += 4e-6
            del seed["seen"]

    entries = standings(SUITE, [result(tmp_path, "honest"), edit(result(tmp_path, "nudged"), nudge)])
    assert list(map(Ranking(SUITE, entries).rank, entries)) == [(1, 2), (1, 2)]
    assert entries[0].seen[MEAN] == entries[1].seen[MEAN]


@pytest.mark.parametrize("name", ["text score", "image score", "choice", "mapped"])
def test_the_other_scores_of_matching_follow_from_its_predictions_too(tmp_path, name):
    suite = load_suite("compogen-2-captions")
    content = json.loads(next(path for path in shipped_paths(suite) if path.stem == "bag").read_text())
    every_seed(content)[0]["details"][name] = 0.9
    (tmp_path / "result.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"states 0.9 for {name}"):
        standings(suite, [tmp_path])


def test_each_track_has_a_table_and_the_budget_decides_between_two(tmp_path):
    paths = [result(tmp_path, track, track=track) for track in SETTINGS]
    paths.append(result(tmp_path, "claims to be within", track="trained", settings=SETTINGS["unlimited"]))
    tables = track_tables(SUITE, standings(SUITE, paths))
    assert {table.name: [row[0].text for row in table.rows] for table in tables} == {
        **{f"leaderboard-{track}": [track] for track in SETTINGS},
        "leaderboard-unlimited": ["unlimited", "claims to be within"],
    }
    assert "at most 192,000 images" in tables[0].title


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (
            {"settings": SETTINGS["unlimited"], "images_seen": 192_000},
            "states 192,000 images seen, .* 192,032",
        ),
        ({"settings": SETTINGS["frozen"], "images_seen": 5}, "states 5 images seen"),
        ({"settings": SETTINGS["frozen"]}, "states the trained track, and its settings are of the frozen"),
        (
            {"settings": SETTINGS["supervised"]},
            "states the trained track, and its settings are of the supervised",
        ),
        ({"settings": {"train.steps": "5", "train.batch": 32}}, "need whole numbers"),
        ({"settings": {"train.steps": -6000, "train.batch": 64}}, "need whole numbers"),
        ({"command": "compogen benchmark hf:some/model"}, "its command is of the frozen track"),
        ({"command": "compogen benchmark supervised"}, "its command is of the supervised track"),
        ({"command": "compogen benchmark vae --set train.steps=5000000"}, "sets train.steps to 5000000"),
        ({"command": "compogen.benchmark('vae', set={'train': {'batch': 64}})"}, "sets train.batch to 64"),
    ],
)
def test_a_track_or_a_budget_that_the_rest_of_the_result_belies_is_refused(tmp_path, facts, cause):
    with pytest.raises(InputError, match=f"is damaged: .*{cause}"):
        standings(SUITE, [result(tmp_path, track="trained", **facts)])


@pytest.mark.parametrize(
    ("score", "verdict"),
    [((1, 1), "solves this task"), ((0, 1), "fails to compose"), ((0, 0.2), "fails to see the targets")],
)
def test_a_failure_to_compose_is_told_from_a_failure_to_see(tmp_path, score, verdict):
    (one,) = standings(SUITE, [result(tmp_path, score=score)])
    found = mistakes(one, SUITE.tasks[0])
    assert verdict in found.verdict
    assert found.by_cell.tolist() == [[score[0]] * 8] * 8
    if not score[0]:
        assert found.facts[0] == "It gets shape right in 100% of the items, and colour right in 0%."
        assert found.facts[2].startswith("64 cells score 0.00, such as sphere + red → sphere + orange;")


def test_a_bag_of_attributes_is_said_not_to_see_which_goes_where():
    (one,) = standings(SUITE, [path for path in shipped_paths(SUITE) if path.stem == "bag"])
    found = mistakes(one, SUITE.chosen(["binding"])[0])
    assert found.verdict == "It mainly fails to see which class goes where."
