"""What a report leaves on disk, also when it is killed, repeated or run beside another."""

import json
import signal
import subprocess
import sys
import threading

import pandas as pd
import pytest

from compogen.errors import InputError
from compogen.formats.csv import csv_text
from compogen.report import write_report
from compogen.report.destination import locked
from compogen.store.finding import find_runs
from compogen.store.results import results_table
from tests.helpers import compogen, create_folder
from tests.report.helpers import DSPRITES, control, outside, store, store_failed, trained

TELLING_OF_TORCH = """
import atexit, sys
from compogen.cli import main

atexit.register(lambda: print("torch" in sys.modules))
main()
"""
KILLED_BEFORE_RENAMING = """
import os, pathlib, signal, sys
from compogen.report import write_report
from compogen.store.finding import find_runs

def replace(partial, path, replace=pathlib.Path.replace):
    if path.name.startswith(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(partial, path)

pathlib.Path.replace = replace
write_report(find_runs([pathlib.Path(sys.argv[1])]), pathlib.Path(sys.argv[1]), files=False)
"""


def contents(out):
    """The report's files, and whatever else lies beside the runs."""
    files = (
        path for pattern in ("*", "tables/*", "figures/*") for path in out.glob(pattern) if path.is_file()
    )
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def test_two_folders_give_one_table_and_its_files_without_torch(tmp_path):
    for name in ("dino", "resnet"):
        store(
            tmp_path / name,
            [make(n, seed=s) for make, n in ((outside, name), (control, "chance")) for s in range(3)],
        )
    done = compogen(
        "report",
        "dino",
        "resnet",
        "--out",
        "both",
        cwd=tmp_path,
        python=(sys.executable, "-c", TELLING_OF_TORCH),
    )
    assert done.returncode == 0, done.stderr
    assert "paired seeds" in done.stdout
    assert done.stdout.endswith("False\n")

    files = contents(tmp_path / "both")
    assert set(pd.read_csv(tmp_path / "both" / "results.csv").model) == {"dino", "resnet", "chance"}
    for name in ("headline", "differences"):
        assert b"chance & latent" in files[f"tables/{name}-dsprites-random-0-1.tex"]
        assert b"| chance | latent |" in files[f"tables/{name}-dsprites-random-0-1.md"]
    assert files["figures/modes-dsprites-random-0-1.pdf"].startswith(b"%PDF")
    assert files["figures/modes-dsprites-random-0-1.png"].startswith(b"\x89PNG")


def test_runs_with_no_results_yet_still_give_a_page(tmp_path):
    folders = [store_failed(tmp_path, trained()), create_folder(tmp_path, trained("el"))]
    page = write_report(folders, tmp_path).page.read_text()
    assert "1 run failed and 1 run unfinished" in page
    assert "the loss became NaN" in page


def test_outdated_files_go_and_the_users_own_stay(tmp_path):
    out = tmp_path / "out"
    write_report(store(tmp_path, [outside("a")], light=True), out)
    for own in (out / "tables/mine.tex", tmp_path / "notes.md"):
        own.write_text("mine")
    listing = out / ".report-files.json"
    listing.write_text(json.dumps([*json.loads(listing.read_text()), "tables/../../notes.md", 7]))

    elsewhere = outside("a", data=DSPRITES.model_copy(update={"name": "../../Other Data"}))
    write_report(store(tmp_path, [elsewhere], light=True), out, files=False)
    assert not [name for name in contents(out) if "dsprites" in name]
    assert "tables/headline-other-data-random-0-1.md" in contents(out)
    assert (out / "tables/mine.tex").read_text() == (tmp_path / "notes.md").read_text() == "mine"


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="there is no SIGKILL here")
@pytest.mark.parametrize("killed_at", ["results.csv", "split-"])
def test_after_a_kill_every_file_is_whole_and_the_next_report_is_undisturbed(tmp_path, killed_at):
    out, undisturbed = tmp_path / "out", tmp_path / "undisturbed"
    write_report(store(out, [outside("a")], light=True), out, files=False)
    before = contents(out)
    store(out, [outside("b")], light=True)
    write_report(find_runs([out]), undisturbed, files=False)
    after = contents(undisturbed)

    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_RENAMING, out, killed_at], check=False)
    assert killed.returncode == -signal.SIGKILL
    left = contents(out)
    assert any(name.endswith(".partial") for name in left)
    assert all(left[name] in (before[name], after[name]) for name in before)

    write_report(find_runs([out]), out, files=False)
    assert contents(out) == after


def test_reports_into_one_folder_take_turns(tmp_path):
    entered = threading.Event()

    def enter():
        with locked(tmp_path):
            entered.set()

    second = threading.Thread(target=enter)
    with locked(tmp_path):
        second.start()
        assert not entered.wait(0.3)
    second.join()
    assert entered.is_set()


def test_a_file_in_the_folders_place_is_refused_in_one_line(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match=r"cannot write the report in .*taken: it is a file"):
        write_report(store(tmp_path, [outside("a")], light=True), tmp_path / "taken")


def test_results_csv_is_the_results_table_though_written_run_by_run(tmp_path):
    runs = [trained(beta=0.5), trained("el"), outside('=cmd|"a",\nb'), control("chance")]
    folders = store(tmp_path, runs, lambda run, row: None if row.mode == "pre" else -1 / 3, collapsed=True)
    folders.append(store_failed(tmp_path, trained(beta=8), cause="-inf loss"))
    write_report(folders, tmp_path, files=False)
    assert (tmp_path / "results.csv").read_bytes() == csv_text(results_table(folders)).encode()


def test_a_real_studys_headline_is_its_results_table(smoke_run, tmp_path):
    report = write_report(find_runs([smoke_run.out]), tmp_path, files=False)
    results = pd.read_csv(tmp_path / "results.csv").query(
        "subset == 'test' and factor == 'mean' and n_labels == 100"
    )
    values = results.set_index(["model", "mode", "readout", "metric"]).value
    rows = report.headlines[0].rows
    assert len(rows) == len(results.groupby(["model", "mode"])) - 7, "an untrained model has one row"
    for label, mode, *cells, _ in rows:
        columns = [(readout, score) for readout in ("linear", "gbt") for score in ("accuracy", "r2_grid")]
        expected = [100 * values[label.split()[0], mode, *column] for column in columns]
        assert [float(cell.rstrip("†‡")) for cell in cells] == pytest.approx(expected, abs=0.0501)
    page = report.page.read_text()
    assert all(f'class="{part}"' in page for part in ("pairs", "traversals", "messages", "heatmap", "tiles"))
