"""`leaderboard`: what counts, the ranks, and the files."""

import io
import json

import pandas as pd
import pytest
from scipy import stats

from compogen import InputError
from compogen.suites.page import write_leaderboard
from compogen.suites.standings import ranked, shipped_paths, standings
from compogen.suites.suite import MEAN, load_suite
from compogen.suites.tables import sentence, track_tables
from tests.helpers import compogen
from tests.report.browser import chromium, visit
from tests.suites.helpers import made_up

SUITE = load_suite("compogen-1")
EVERY = {task.name: [0.5, 0.5, 0.5] for task in SUITE.tasks}


def given(*paths):
    return [one for one in standings(SUITE, paths) if one.is_given]


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("name", ["compogen-1", "compogen-2", "compogen-2-text", "compogen-2-captions"])
def test_each_result_that_ships_is_whole_and_has_a_name_of_its_own(name):
    shipped = standings(load_suite(name), [])
    assert len({one.name for one in shipped}) == len(shipped_paths(load_suite(name))) > 0
    assert {one.name: one.gaps for one in shipped if one.gaps} == {}
    assert [one.name for one in shipped if " /" in one.result.command] == [], "a path of one machine"


def test_the_interval_is_students(tmp_path):
    scores = [0.4, 0.5, 0.53]
    (one,) = given(made_up(tmp_path, "mine", EVERY | {"corner": scores}))
    overall = [(5 * 0.5 + score) / 6 for score in scores]
    low, high = stats.ttest_1samp(overall, 0).confidence_interval()
    assert f"mine scores {(low + high) / 2:.3f} ± {(high - low) / 2:.3f} (95% interval)" in sentence(
        SUITE, one
    )


def test_ranks_come_from_paired_tests_corrected_for_their_number(tmp_path):
    # The first two overlap widely, but one is ahead by the same margin at every seed.
    entries = {
        "top": [0.7, 0.8, 0.9],
        "next": [0.68, 0.7801, 0.88],
        "wild": [0.9, 0.2, 0.5],
        "last": [0.1, 0.19, 0.3],
    }
    rivals = given(*(made_up(tmp_path, name, scores) for name, scores in entries.items()))
    places = [(rank, one.name) for rank, one in ranked(rivals, MEAN, 3)]
    assert places == [("1–2", "top"), ("2–3", "next"), ("1–4", "wild"), ("3–4", "last")]


def test_a_difference_that_passes_alone_does_not_pass_among_many(tmp_path):
    pair = {"a": [0.6, 0.62, 0.64], "b": [0.5, 0.5, 0.55]}
    others = {name: [0.0, 0.9 - k / 100, 0.1] for k, name in enumerate("cdefgh")}
    assert 0.005 < stats.ttest_rel(*pair.values()).pvalue < 0.05
    rivals = given(*(made_up(tmp_path, name, scores) for name, scores in (pair | others).items()))
    assert [rank for rank, _ in ranked(rivals[:2], MEAN, 3)] == ["1", "2"]
    assert [rank for rank, _ in ranked(rivals, MEAN, 3)][:2] == ["1–8", "1–8"]


def test_tracks_stay_apart(tmp_path):
    entries = given(made_up(tmp_path, "a", [0.9] * 3, track="supervised"), made_up(tmp_path, "b", [0.1] * 3))
    assert [[cell.text for cell in table.rows[0][:2]] for table in track_tables(SUITE, entries)] == [
        ["a", "1"],
        ["b", "1"],
    ]


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        (lambda result: result["tasks"].pop("half"), "it lacks half"),
        (lambda result: result["tasks"]["half"]["seeds"].pop(), "its half has 2 of 3 seeds"),
        (lambda result: result["tasks"]["half"].update(version=2), "its half is from version 2, not 1"),
        (lambda result: result["tasks"]["half"].update(digest="0"), "its half is from other settings"),
    ],
)
def test_a_partial_result_is_marked_and_has_no_overall_score_or_rank(tmp_path, change, gap):
    (one,) = given(edit(made_up(tmp_path, "mine", EVERY), change))
    (table,) = track_tables(SUITE, [one])
    assert [cell.text for cell in table.rows[0][:3]] == ["mine", "–", "–"]
    assert f"mine is partial: {gap}" in table.notes[0]
    assert sentence(SUITE, one) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda result: result.update(suite="compogen-2"), "is a result of the suite compogen-2"),
        (lambda result: result.update(format=3), "has format version 3"),
        (lambda result: result.update(track="best"), "is damaged: track cannot be 'best'"),
        (lambda result: result.pop("tasks"), "is damaged: the key tasks is missing"),
        (lambda result: result.clear(), "is not a benchmark's result"),
        (lambda result: result["tasks"].update(new=result["tasks"]["half"]), "has a task 'new'"),
        (lambda result: result["tasks"]["half"]["seeds"][0].update(score=0.9), "is damaged: .*not the mean"),
        (lambda result: result["tasks"]["half"]["seeds"][0].update(score=float("nan")), "is damaged"),
        (
            lambda result: result["tasks"]["half"]["seeds"][0]["factors"].pop("x"),
            "is damaged: .*no score for the factor 'x'",
        ),
        (lambda result: result["tasks"]["half"]["seeds"][0].update(seed=1), "is damaged: .*twice"),
        (lambda result: result["tasks"]["half"]["seeds"][0].update(seed=7), "is damaged: the seeds of half"),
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


def test_a_copy_counts_once_and_a_namesake_is_told_apart(tmp_path):
    first, second = (made_up(tmp_path, "chance", [score] * 3) for score in (0.1, 0.2))
    copy = tmp_path / "copy.json"
    copy.write_text(first.read_text().replace("\n", "\r\n"), encoding="utf-8-sig")
    assert [one.name for one in given(first, second, copy)] == [f"chance ({copy})", f"chance ({second})"]


def test_the_csv_has_a_row_for_each_model_and_task(tmp_path):
    paths = made_up(tmp_path, "=whole", [0.25, 0.5, 0.75]), made_up(tmp_path, "part", {"corner": [0.5, 0.7]})
    process = compogen("leaderboard", *paths, "--suite", "compogen-1", "--csv")
    table = pd.read_csv(io.StringIO(process.stdout))
    assert table.columns.tolist() == ["model", "track", "task", "score", "seeds", "seen"]
    assert table.query("model == 'part'").iloc[:, :5].values.tolist() == [
        ["part", "frozen", "corner", 0.6, 2]
    ]
    assert table[table.model == "'=whole"].set_index("task").score.to_dict() == dict.fromkeys(
        [*EVERY, MEAN], 0.5
    )
    assert table.query("model == 'chance'").score.tolist() == [0] * 7
    assert "part: its corner has 2 of 3 seeds" in process.stderr


def test_the_page_sorts_by_task_fits_a_phone_and_keeps_names_as_text(tmp_path):
    odd = "<script>a_$b$</script>"
    entries = given(made_up(tmp_path, odd, EVERY | {"half": [0.9] * 3}), made_up(tmp_path, "even", [0.6] * 3))
    page = write_leaderboard(SUITE, entries, tmp_path / "out")
    assert r"a\_\$b\$" in page.with_suffix(".tex").read_text()
    assert "&lt;script&gt;" in page.with_suffix(".md").read_text()
    with chromium(tmp_path / "profile") as browser:

        def shown(selector):
            return [one for one in browser.find_elements("css selector", selector) if one.is_displayed()]

        visit(browser, page)
        assert [cell.text for cell in shown("td.text")] == ["even", odd]
        next(label for label in shown("label") if label.text == "half").click()
        assert [cell.text for cell in shown("td.text")] == [odd, "even"]
        visit(browser, page, width=375)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
        assert browser.get_log("browser") == []
