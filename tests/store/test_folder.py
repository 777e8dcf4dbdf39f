import json
import shutil

import numpy as np
import pytest

from compogen.errors import CompogenWarning, InputError
from compogen.formats.atomic import atomic_writer, fenced
from compogen.split import Split
from compogen.store.finding import find_runs
from compogen.store.scores import Matrix, ScoreFile, ScoreRow
from compogen.store.tensors import DamagedFile, Tensors, read_tensors, write_tensors
from tests.helpers import a_run, create_folder

PIECE = ScoreFile(
    [ScoreRow("post", "linear", 100, "test", "x", "r2", 0.1 + 0.2, n_items=7)],
    [Matrix("mig", "latent", "test", "information", ["x", "y"], [[0.5, None]])],
)


@pytest.fixture
def folder(tmp_path):
    return create_folder(tmp_path / "study", a_run(train={"steps": 30}))


def state(value):
    return Tensors({"weight": np.full((3, 2), value, np.float32), "count": np.array(value)}, {"at": value})


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as file:
        file.write(b"half of the n")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_an_owner_that_was_replaced_during_a_write_does_not_finish_it(tmp_path):
    replaced = []

    def confirm():
        if replaced:
            raise LookupError

    with pytest.raises(LookupError), fenced(confirm), atomic_writer(tmp_path / "file") as file:
        file.write(b"stale")
        replaced.append(True)
    assert not list(tmp_path.iterdir())


def test_no_flipped_byte_or_cut_passes_as_whole(tmp_path):
    path = tmp_path / "weights.safetensors"
    write_tensors(path, state(3))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in (*flipped, *(whole[:length] for length in range(0, len(whole), 7))):
        path.write_bytes(damaged)
        with pytest.raises(DamagedFile):
            read_tensors(path)


def test_the_checkpoint_before_the_newest_is_kept_and_stands_in_for_it(folder):
    for step in (10, 20, 30):
        folder.write_checkpoint(step, state(step))
    assert folder.checkpoint_steps() == [20, 30]
    folder.checkpoint_path(30).write_bytes(folder.checkpoint_path(30).read_bytes()[:-4])
    with pytest.warns(CompogenWarning, match="damaged"):
        step, tensors = folder.read_checkpoint()
    assert (step, tensors.facts, tensors.arrays["count"].shape) == (20, {"at": 20}, ())


def test_weights_that_were_not_kept_are_an_error_that_names_those_that_were(folder):
    folder.write_weights(30, state(30))
    with pytest.raises(InputError, match=r"no weights for step 10 \(kept steps: 30\)"):
        folder.read_weights(10)


def test_the_split_keeps_its_order(folder):
    folder.write_split(
        Split("random:0.1", None, np.array([9, 2, 70_000]), np.array([], int), np.array([0, 8, 16])), {"a": 1}
    )
    stored = folder.read_split()
    assert (stored.train.tolist(), stored.test.tolist()) == ([9, 2, 70_000], [0, 8, 16])
    assert not len(stored.validation)


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:-30], lambda whole: whole[:80] + b"\xff" * 8 + whole[88:]]
)
def test_a_damaged_split_counts_as_missing(folder, damage):
    folder.write_split(Split("random:0.1", None, np.arange(500), np.array([], int), np.array([600])), {})
    path = folder.path / "split.npz"
    path.write_bytes(damage(path.read_bytes()))
    assert folder.read_split() is None


def test_a_piece_comes_back_to_the_last_digit_and_a_cut_one_is_missing(folder):
    folder.write_scores(30, "linear-100", PIECE)
    assert folder.read_scores(30, "linear-100") == PIECE
    assert "linear-100" not in folder.missing_scores(30)
    (file,) = folder.path.rglob("linear-100.json")
    file.write_text(file.read_text()[:-9])
    assert "linear-100" in folder.missing_scores(30)


def test_scores_on_another_sample_are_never_taken_for_these(folder):
    folder.write_scores(30, "linear-100", PIECE)
    sampled = create_folder(folder.path.parents[1], a_run(train={"steps": 30}, evaluate={"max_items": 50}))
    assert sampled.path == folder.path
    assert sampled.score_files(30) == []
    assert create_folder(folder.path.parents[1], folder.run).score_files(30) == [PIECE]


def test_what_a_run_recorded_at_its_start_stays(folder):
    folder.record_start(threads=2)
    folder.record_start(threads=8, precision="bf16")
    longer = create_folder(folder.path.parents[1], a_run(train={"steps": 60}))
    assert longer.started == {"threads": 2, "precision": "bf16"}


def test_the_log_passes_over_a_line_that_was_cut(folder):
    folder.log.append({"step": 50, "loss": 1.5})
    with folder.log.path.open("a") as file:
        file.write('{"step": 100, "lo')
    assert folder.log.rows() == [{"step": 50, "loss": 1.5}]


def test_runs_are_found_once_from_the_study_its_subfolder_or_themselves(folder):
    assert [found.path for found in find_runs([folder.path.parents[1], folder.path.parent, folder.path])] == [
        folder.path
    ]


def test_a_copy_of_a_run_in_another_folder_is_opened_too(folder, tmp_path):
    shutil.copytree(folder.path.parents[1], tmp_path / "copy")
    assert len(find_runs([folder.path.parents[1], tmp_path / "copy"])) == 2


def test_a_newer_format_is_refused_by_name(folder):
    record = folder.path / "run.json"
    record.write_text(json.dumps({"format": 99, "anything": "else"}))
    with pytest.raises(InputError, match="format version 99"):
        create_folder(folder.path.parents[1], folder.run)
    assert json.loads(record.read_text()) == {"format": 99, "anything": "else"}
