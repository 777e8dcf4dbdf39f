import csv
import io

from compogen.formats.csv import csv_text
from compogen.store.results import results_table
from compogen.store.scores import ScoreFile, ScoreRow
from compogen.store.state import Status, write_status
from tests.helpers import a_run, create_folder

DOCUMENTED = "run model dataset split seed step mode readout n_labels subset factor metric value status note"


def scored(out, run, factor="x", value=0.5):
    folder = create_folder(out, run)
    row = ScoreRow("post", "linear", 100, "test", factor, "r2", value, n_items=9)
    folder.write_scores(run.last_step, "linear-100", ScoreFile([row]))
    return folder


def as_csv(folders):
    return list(csv.DictReader(io.StringIO(csv_text(results_table(folders)))))


def test_the_table_has_the_documented_columns_and_the_settings_that_vary(tmp_path):
    folders = [scored(tmp_path, a_run(options={"beta": beta}), value=beta / 3) for beta in (0.5, 4)]
    folders.append(scored(tmp_path, a_run("el")))
    rows = as_csv(folders)
    ids = ["kind", "settings_id", "data_id", "split_id", "roles"]
    assert [column for column in rows[0] if "." not in column] == [*DOCUMENTED.split(), "n_items", *ids]
    assert [(row["models.beta"], row["n_labels"], float(row["value"])) for row in rows] == [
        ("0.5", "100", 0.5 / 3),
        ("4.0", "100", 4 / 3),
        ("", "100", 0.5),
    ]


def test_a_sample_of_the_items_is_always_on_record(tmp_path):
    (row,) = as_csv([scored(tmp_path, a_run(evaluate={"max_items": 40}))])
    assert row["evaluate.max_items"] == "40"


def test_a_name_is_no_formula_and_a_negative_score_is_still_a_number(tmp_path):
    (row,) = as_csv([scored(tmp_path, a_run(), factor='=HYPERLINK("a", "b")', value=-0.25)])
    assert (row["factor"], row["value"]) == ('\'=HYPERLINK("a", "b")', "-0.25")


def test_a_number_that_two_folders_hold_is_given_once_unless_they_disagree(tmp_path):
    folders = [
        scored(tmp_path / name, a_run(), value=value)
        for name, value in zip("abc", (0.5, 0.5, 0.7), strict=True)
    ]
    assert [row["value"] for row in as_csv(folders)] == ["0.5", "0.7"]


def test_a_failed_run_has_a_row(tmp_path):
    folder = create_folder(tmp_path, a_run())
    write_status(folder, Status("failed", cause="the loss became NaN"))
    (row,) = as_csv([folder])
    assert (row["status"], row["note"], row["value"]) == ("failed", "the loss became NaN", "")


def test_every_row_of_a_collapsed_run_says_so_and_keeps_its_score(tmp_path):
    folder = scored(tmp_path, a_run())
    flag = ScoreRow(None, None, None, "test", None, "collapsed", 1.0, reason="one message")
    folder.write_scores(folder.run.last_step, "reconstruction", ScoreFile([flag]))
    (row,) = (row for row in as_csv([folder]) if row["metric"] == "r2")
    assert (row["value"], row["status"], row["note"]) == ("0.5", "ok", "collapsed: one message")


def test_a_study_with_nothing_finished_has_a_header(tmp_path):
    assert csv_text(results_table([create_folder(tmp_path, a_run())])).startswith("run,model,")
