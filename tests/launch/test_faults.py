"""The faults that a study must survive, each against the real command."""

import io
import os
import random
import shutil
import signal

import pandas as pd

from compogen.store.folder import RunFolder
from tests.helpers import compogen
from tests.launch.helpers import (
    ENDLESS,
    STEPS,
    STUDY,
    Launch,
    litter,
    only_run,
    products,
    run,
    saved_step,
    state_of,
    states,
    write_data,
    write_study,
)
from tests.launch.kills import LONGEST_DELAYS, kill_once


def test_after_kills_in_every_phase_the_command_ends_as_if_undisturbed(study, expected):
    chance = random.Random(0)
    hits = [kill_once(study, phase, chance, "local.workers=1") for phase in LONGEST_DELAYS]
    run(study)
    assert any(hits)
    assert products(study / "out") == expected
    assert states(study / "out") == ["done", "done"]
    assert not litter(study / "out")


def test_a_signal_leaves_a_checkpoint_no_process_and_a_line_on_how_to_go_on(study):
    step = 0
    for send in (
        lambda launch: launch.signal_all(signal.SIGINT),  # as a terminal does
        lambda launch: launch.process.terminate(),
        lambda launch: launch.signal_all(signal.SIGHUP),
    ):
        with Launch(study, *ENDLESS, prefix=["env", "--default-signal=HUP"]) as launch:
            path = launch.until_training(past=step)
            reached = state_of(path)["step"]
            send(launch)
            output = launch.end(130)
        assert "run the same command again:\n  compogen run study.toml --out out" in output
        step = saved_step(path)
        assert step >= reached
        assert states(launch.out) == ["stopped"]
        assert not litter(launch.out)


def test_ctrl_c_while_a_worker_is_still_importing_is_as_clean(study):
    with Launch(study, *ENDLESS) as launch:
        # The launcher, multiprocessing's helper and the worker.
        launch.until(lambda: len(launch.processes()) >= 3 and any(launch.out.glob("runs/*/split.npz")))
        launch.signal_all(signal.SIGINT)
        assert "run the same command again" in launch.end(130)


def test_status_follows_a_run_and_a_worker_saves_and_ends_when_its_launcher_is_killed(study):
    with Launch(study, *ENDLESS) as launch:
        path = launch.until_training()
        row = next(line for line in compogen("status", launch.out).stdout.splitlines() if path.name in line)
        _, _, _, state, step, rate, left, _, host, *_ = row.split()
        assert (state, host) == ("training", os.uname().nodename)
        assert step.endswith("/10000000")
        assert float(rate) > 0 and float(left.replace(",", "")) > 0

        launch.process.kill()
        launch.end(-signal.SIGKILL)
    assert saved_step(path) >= int(step.partition("/")[0]) > 0
    assert not litter(launch.out)


def test_a_write_that_does_not_fit_is_a_clear_error_and_spoils_nothing(study, undisturbed):
    out = shutil.copytree(undisturbed / "out", study / "out")
    path = only_run(out)
    kept = [out / "results.csv", *path.glob("*.safetensors"), *path.glob("evaluation/*/*/*.json")]
    before = {file: file.read_bytes() for file in kept}
    limit = RunFolder(path).checkpoint_path(STEPS).stat().st_size // 2

    output = run(study, f"train.steps={2 * STEPS}", prefix=["prlimit", f"--fsize={limit}"], status=1)

    assert f"the disk is full (File too large) while writing {path}/checkpoint-" in output
    then, now = pd.read_csv(io.BytesIO(before.pop(out / "results.csv"))), pd.read_csv(out / "results.csv")
    assert len(then.merge(now, on=[*then.columns[: then.columns.get_loc("status")]])) == len(then)
    assert {file: file.read_bytes() for file in before} == before
    assert not litter(out)


def test_a_moved_folder_with_damaged_files_is_mended(study, undisturbed, expected):
    """The data, the study and the folder are all at new paths, and were last used on another host."""
    out = shutil.copytree(undisturbed / "out", study / "out")
    path = only_run(out)
    folder = RunFolder(path)
    folder.weights_path(STEPS).unlink()
    newest = bytearray(folder.checkpoint_path(STEPS).read_bytes())
    newest[len(newest) // 2] ^= 1
    folder.checkpoint_path(STEPS).write_bytes(newest)
    for file in (folder.log.path, *out.glob("*/*/evaluation/*/*/linear-40.json")):
        os.truncate(file, file.stat().st_size // 2)
    (path / "state.json").write_text('{"state": "training", "host": "elsewhere", "pid": 1}')
    (out / "report.html").unlink()

    output = run(study, "local.workers=1")

    assert f"warning: {folder.checkpoint_path(STEPS)} is damaged" in output
    assert products(out) == expected
    assert (out / "report.html").exists()


def test_changed_data_is_noticed_under_a_run_and_at_the_next_launch(study):
    with Launch(study, "controls=[]") as launch:
        path = launch.until(lambda: next((run for run in launch.out.glob("runs/*") if saved_step(run)), None))
        launch.signal_all(signal.SIGSTOP)
        assert not list(path.glob("evaluation/*"))
        write_data(study / "bars.npz", brightness=128)
        launch.signal_all(signal.SIGCONT)
        assert "has changed" in launch.end(1)
    assert not list(path.glob("evaluation/*/*"))
    assert set(pd.read_csv(launch.out / "results.csv").status) == {"failed"}
    assert "has changed since" in run(study, status=2)


def test_runs_that_die_run_out_of_memory_or_diverge_fail_visibly_and_the_others_finish(study, expected):
    entry = '[[models]]\nname = "{}"\narchitecture = {{ conv = [4, 4, 4, 4], mlp = [{}] }}\n{}\n'
    doomed = {
        "killed": entry.format("tcvae", 8, "train = { steps = 10_000_000 }"),
        "huge": entry.format("vae", 2**42, ""),
        "diverging": entry.format("vae", 8, "train = { learning_rate = 1e30 }"),
    }
    write_study(study, STUDY.replace("[[models]]", "".join(doomed.values()) + "[[models]]"))
    with Launch(study, "retries=1") as launch:
        killed = launch.until_training(name="tcvae-*")
        first_step, first_worker = saved_step(killed), state_of(killed)["pid"]
        os.kill(first_worker, signal.SIGKILL)
        second = launch.until(lambda: (state := state_of(killed))["pid"] != first_worker and state)
        assert second["step"] >= first_step > 0
        os.kill(second["pid"], signal.SIGKILL)
        output = launch.end(1)

    listing = compogen("status", launch.out).stdout
    results = pd.read_csv(launch.out / "results.csv")
    for cause in (
        "killed by SIGKILL, perhaps for lack of memory (attempts: 2)",
        "out of memory",
        " at step ",
    ):
        assert cause in output
        assert cause in listing
        assert results[results.status == "failed"].note.str.contains(cause, regex=False).sum() == 1
    assert output.count("trying again") == 2
    assert states(launch.out) == ["done", "done", "failed", "failed", "failed"]
    assert f"log: {killed}/error.log" in listing
    assert "SIGKILL" in (killed / "error.log").read_text()
    found = products(launch.out)
    assert all(found[name] == expected[name] for name in expected.keys() - {"results"})


def test_two_launches_share_the_work(study, expected):
    with Launch(study, "local.workers=1") as first:
        path = first.until(lambda: next((run for run in first.out.glob("runs/*") if saved_step(run)), None))
        first.signal_all(signal.SIGSTOP)
        owner = state_of(path)["pid"]
        with Launch(study, "local.workers=1") as second:
            second.until(lambda: "[1/2] oracle" in second.output)
            assert f"{path.name} belongs to another process" in second.output
            assert state_of(path)["pid"] == owner
            first.signal_all(signal.SIGCONT)
            first.end(0)
            second.end(0)
    assert products(first.out) == expected
    assert not litter(first.out)
