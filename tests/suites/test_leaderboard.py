"""`leaderboard`: what counts, the tracks, the ranks, and the tables."""

import io

import pandas as pd
import pytest
from scipy import stats

from compogen import InputError, compare
from compogen.suites.sentences import finding, sentence
from compogen.suites.standings import Ranking, score_table, shipped_paths, standings, suite_of
from compogen.suites.suite import MEAN, built_in_suites, load_suite
from compogen.suites.tables import track_tables
from tests.helpers import compogen
from tests.suites.helpers import edit, made_up

SUITE = load_suite("compogen-1")
EVERY = {task.name: [0.5, 0.5, 0.5] for task in SUITE.tasks}


def given(*paths):
    return [one for one in standings(SUITE, paths) if one.is_given]


def ranks(entries, by=MEAN):
    return [(row[0].text, row[1].text) for table in track_tables(SUITE, entries, by) for row in table.rows]


@pytest.mark.parametrize("name", built_in_suites())
def test_each_result_that_ships_is_whole_and_has_a_name_of_its_own(name):
    shipped = standings(load_suite(name), [])
    assert len({one.name for one in shipped}) == len(shipped_paths(load_suite(name))) > 0
    assert {one.name: one.gaps for one in shipped if one.gaps} == {}
    assert [one.name for one in shipped if " /" in one.result.command] == [], "a path of one machine"


def test_the_interval_is_students(tmp_path):
    scores = [0.4, 0.5, 0.53]
    (one,) = given(made_up(tmp_path, "mine", EVERY | {"corner": scores}))
    for task, values in {MEAN: [(5 * 0.5 + score) / 6 for score in scores], "corner": scores}.items():
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        expected = f"mine scores {(low + high) / 2:.3f} ± {(high - low) / 2:.3f} (95% interval)"
        assert expected in sentence(SUITE, one, task)


def test_ranks_come_from_paired_tests_in_every_form_of_the_table(tmp_path):
    # The first two overlap widely, but one is ahead by the same margin at every seed.
    entries = {
        "top": [0.7, 0.8, 0.9],
        "next": [0.68, 0.7801, 0.88],
        "wild": [0.9, 0.2, 0.5],
        "last": [0.1, 0.19, 0.3],
    }
    rivals = given(*(made_up(tmp_path, name, scores) for name, scores in entries.items()))
    assert ranks(rivals) == [("top", "1–2"), ("next", "2–3"), ("wild", "1–4"), ("last", "3–4")]
    table = score_table(SUITE, rivals).query("task == 'mean'")
    assert table[["best_rank", "worst_rank"]].to_numpy().tolist() == [[1, 2], [2, 3], [1, 4], [3, 4]]
    assert finding(Ranking(SUITE, rivals))[:2] == [
        "top, a frozen model, leads with 0.80.",
        "It cannot be told apart from wild.",
    ]


def test_a_difference_that_passes_alone_does_not_pass_among_many(tmp_path):
    pair = {"a": [0.6, 0.62, 0.64], "b": [0.5, 0.5, 0.55]}
    others = {name: [0.0, 0.9 - k / 100, 0.1] for k, name in enumerate("cdefgh")}
    assert 0.005 < stats.ttest_rel(*pair.values()).pvalue < 0.05
    rivals = given(*(made_up(tmp_path, name, scores) for name, scores in (pair | others).items()))
    assert ranks(rivals[:2]) == [("a", "1"), ("b", "2")]
    assert ranks(rivals)[:2] == [("a", "1–8"), ("b", "1–8")]
    assert Ranking(SUITE, rivals).rivals(rivals[1], in_track=True)["probably behind"] == [rivals[0]]


def test_a_task_has_ranks_of_its_own_which_a_partial_result_may_join(tmp_path):
    entries = given(made_up(tmp_path, "whole", EVERY), made_up(tmp_path, "part", {"half": [0.9] * 3}))
    assert ranks(entries) == [("whole", "1"), ("part", "–")]
    assert ranks(entries, "half") == [("part", "1"), ("whole", "2")]


def test_tracks_stay_apart(tmp_path):
    entries = given(made_up(tmp_path, "a", [0.9] * 3, track="supervised"), made_up(tmp_path, "b", [0.1] * 3))
    assert ranks(entries) == [("a", "1"), ("b", "1")]


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        (lambda result: result["tasks"].pop("half"), "it lacks half"),
        (lambda result: result["tasks"]["half"]["seeds"].pop(), "its half has 2 of 3 seeds"),
        (lambda result: result["tasks"]["half"]["seeds"].clear(), "its half has 0 of 3 seeds"),
        (lambda result: result["tasks"]["half"].update(version=2), "its half is from version 2, not 1"),
        (lambda result: result["tasks"]["half"].update(digest="0"), "its half is from other settings"),
    ],
)
def test_a_partial_result_is_marked_and_has_no_rank_or_sentence(tmp_path, change, gap):
    (one,) = given(edit(made_up(tmp_path, "mine", EVERY), change))
    (table,) = track_tables(SUITE, [one])
    assert [cell.text for cell in table.rows[0][:3]] == ["mine", "–", "–"]
    assert f"mine is partial: {gap}" in table.notes[0]
    assert ranks([one], "half") == [("mine", "–")]
    assert (sentence(SUITE, one), sentence(SUITE, one, "half")) == (None, None)


def seed_of(result):
    return result["tasks"]["half"]["seeds"][0]


def drop_with_an_excuse(result):
    del seed_of(result)["factors"]["x"]
    result["tasks"]["half"]["caveats"] = ["x is left out, since chance always gets it right"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda result: result.update(suite="compogen-2"), "is a result of the suite compogen-2"),
        (lambda result: result.update(format=3), "has format version 3"),
        (lambda result: result.update(track="best"), "is damaged: track cannot be 'best'"),
        (lambda result: result.update(parameters=10**400), "is damaged: parameters"),
        (lambda result: result.pop("tasks"), "is damaged: the key tasks is missing"),
        (lambda result: result.clear(), "is not a benchmark's result"),
        (lambda result: result["tasks"].update(new=result["tasks"]["half"]), "has a task 'new'"),
        (lambda result: seed_of(result).update(score=0.9), "is damaged: .*not the mean"),
        (lambda result: seed_of(result).update(score=float("nan")), "is damaged"),
        (
            lambda result: seed_of(result).update(seen=1),
            "is damaged: .*'seen', which this task does not give",
        ),
        (lambda result: seed_of(result).pop("factors"), "is damaged: .*no score for the factor"),
        (
            lambda result: seed_of(result)["factors"].pop("shape"),
            "is damaged: .*no score for the factor 'shape'",
        ),
        (drop_with_an_excuse, "is damaged: .*no score for the factor 'x'"),
        (
            lambda result: seed_of(result)["factors"].update(easy=0.5),
            "is damaged: .*'easy', which is no factor",
        ),
        (lambda result: seed_of(result).update(seed=1), "is damaged: .*twice"),
        (lambda result: seed_of(result).update(seed=7), "is damaged: the seeds of half"),
    ],
)
def test_a_damaged_or_foreign_result_is_refused_by_name(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"0\.json {cause}"):
        given(edit(made_up(tmp_path, "mine", EVERY), change))


def test_a_cut_file_is_bad_input(tmp_path):
    path = made_up(tmp_path, "mine", EVERY)
    path.write_bytes(path.read_bytes()[:200])
    process = compogen("leaderboard", path)
    assert (process.returncode, f"{path} is damaged" in process.stderr) == (2, True)


def test_a_result_cannot_name_a_suites_file(tmp_path):
    (tmp_path / "own.toml").write_text("")
    path = edit(made_up(tmp_path, "mine", EVERY), lambda result: result.update(suite="own.toml"))
    with pytest.raises(InputError, match="is not built in: name its file"):
        suite_of([path], None)


def test_a_copy_counts_once_and_a_namesake_is_told_apart(tmp_path):
    first, second = (made_up(tmp_path, "chance", [score] * 3) for score in (0.1, 0.2))
    copy = tmp_path / "copy.json"
    copy.write_text(first.read_text().replace("\n", "\r\n"), encoding="utf-8-sig")
    assert [one.name for one in given(first, second, copy)] == [f"chance ({copy})", f"chance ({second})"]


def test_a_name_or_a_caveat_cannot_steer_a_terminal(tmp_path):
    path = made_up(tmp_path, "a\x1b[2K\nb", EVERY)
    entries = given(edit(path, lambda result: result["tasks"]["half"].update(caveats=["c\rd"])))
    (table,) = track_tables(SUITE, entries)
    assert table.notes == ["‡ a [2K b (in half): c d."]


def test_the_csv_has_a_row_for_each_model_and_task(tmp_path):
    paths = made_up(tmp_path, "=whole", [0.25, 0.5, 0.75]), made_up(tmp_path, "part", {"corner": [0.5, 0.7]})
    process = compogen("leaderboard", *paths, "--csv")
    table = pd.read_csv(io.StringIO(process.stdout))
    assert table.columns.tolist() == [
        "model",
        "track",
        "task",
        "score",
        "seeds",
        "seen",
        "best_rank",
        "worst_rank",
    ]
    assert table.query("model == 'part'").dropna(axis=1).values.tolist() == [
        ["part", "frozen", "corner", 0.6, 2]
    ]
    assert table[table.model == "'=whole"].set_index("task").score.to_dict() == dict.fromkeys(
        [*EVERY, MEAN], 0.5
    )
    assert table.query("model == 'chance'").score.tolist() == [0] * 7
    assert "part: its corner has 2 of 3 seeds" in process.stderr


def test_a_result_is_compared_with_one_that_ships_seed_by_seed(tmp_path):
    scores = [0.7, 0.8, 0.95]
    shipped = next(one for one in standings(SUITE, []) if one.name == "vae").result.tasks["half"]
    expected = stats.ttest_rel(scores, [seed.score for seed in shipped.seeds])
    path = edit(made_up(tmp_path, "mine", scores), lambda result: result["tasks"]["half"]["seeds"].reverse())
    table = compare(path, "mine", "vae").set_index("task")
    assert table.index.tolist() == [*EVERY, MEAN]
    assert table.loc["half", ["low", "high", "p"]].tolist() == pytest.approx(
        [*expected.confidence_interval(), expected.pvalue]
    )
    assert "vae in the trained track" in table.note[MEAN]
    assert compare("compogen-1", "ceiling", "chance").difference.tolist() == pytest.approx([1] * 7, abs=1e-3)
    with pytest.raises(InputError, match="did you mean 'vae'"):
        compare(path, "mine", "vea")
    with pytest.raises(InputError, match="has no seeds to pair"):
        compare(score_table(SUITE, given(path)), "mine", "vae")


def test_a_result_that_was_run_again_is_compared_with_its_shipped_namesake(tmp_path):
    paths = [made_up(tmp_path, "chance", [score] * 3) for score in (0.1, 0.2)]
    assert set(compare(paths[0], "chance", "chance").difference.round(9)) == {0.1}
    with pytest.raises(InputError, match="stands for several results"):
        compare(paths, "chance", "vae")
