import inspect
import io
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import compogen
from compogen.cli import score as commands
from tests.helpers import compogen as real_command
from tests.score.helpers import QUICK, QUICK_FLAGS, features, grid, numbers, squares

FLAGS = ("--factors", "factors.csv", *QUICK_FLAGS)


def test_every_option_of_the_functions_is_a_flag_with_its_name():
    def options(function):
        return set(inspect.signature(function).parameters)

    assert options(commands.score) == options(compogen.score) | {"csv"}
    assert options(commands.export) == options(compogen.export)


def test_csv_prints_the_functions_table_and_nothing_else(command):
    np.save("codes.npy", features())
    Path("noisy.py").write_text("import numpy\nprint('loading')\ncodes = numpy.load('codes.npy')")
    ended = command("score", "noisy.py:codes", *FLAGS, "--metrics", "mig,irs", "--csv", "--out", "scored")
    assert ended.returncode == 0
    assert "loading" in ended.stderr
    assert "Classified (accuracy): tone" in ended.stderr
    assert ended.stdout == Path("scored/results.csv").read_text()
    assert "codes" in Path("scored/report.html").read_text(encoding="utf-8")
    printed = pd.read_csv(io.StringIO(ended.stdout))
    expected = compogen.score(features(), grid(), metrics=["mig", "irs"], **QUICK)
    np.testing.assert_allclose(printed.value, expected.value)


def test_nothing_is_written_without_out(command):
    assert "oracle" in command("score", "oracle", *FLAGS).stdout
    assert [path.name for path in Path().iterdir()] == ["factors.csv"]


def test_arrays_are_scored_without_torch(command):
    np.savez("codes.npz", features())
    check = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
    python = (sys.executable, "-c", f"{check}; from compogen.cli import main; main()")
    ended = real_command("score", "codes.npz", *FLAGS, python=python)
    assert (ended.returncode, ended.stdout.split()[-1]) == (0, "False")


def test_images_in_a_file_score_as_they_do_in_memory(command):
    np.savez("squares.npz", images=squares().images(range(128)))
    printed = pd.read_csv(
        io.StringIO(command("score", "pixels", "--data", "squares.npz", *FLAGS, "--csv").stdout)
    )
    expected = compogen.score("pixels", squares(), **QUICK)
    assert numbers(printed, "pixels") == pytest.approx(numbers(expected, "pixels"))


def test_a_name_stays_text(command):
    np.save("codes.npy", features())
    name = "=[bold]<script>x</script>"
    assert name in command("score", "codes.npy", *FLAGS, "--name", name, "--out", "scored").stdout
    assert "<script>x" not in Path("scored/report.html").read_text(encoding="utf-8")
    assert f"'{name}" in set(pd.read_csv("scored/results.csv").model)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["short.npy"], "short.npy has 5 rows, but the data has 128 items"),
        (["pixels"], "needs images"),
        (["."], "not a run folder"),
        (["oracle", "--layers", "a"], "--layers does not apply"),
        (["oracle", "--out", "factors.csv"], "it is a file"),
        (["short.npy", "--tokens", "--end-token", "eos"], "--end-token should be a whole number"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, arguments, cause):
    np.save("short.npy", np.ones(5))
    ended = command("score", *arguments, *FLAGS)
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (2, "", 1)
    assert cause in ended.stderr


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "ascii"])
def test_a_narrow_encoding_gets_the_table_with_its_minus_signs(command, monkeypatch, encoding):
    printed = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", printed)
        assert command("score", "chance", *FLAGS, "--repeats", 2).returncode == 0
    printed.flush()
    text = printed.buffer.getvalue().decode(encoding)
    assert re.search(r"chance .* -\d+\.\d (±|\+/-) \d", text)
    assert "\\" not in text
