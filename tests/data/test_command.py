import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from compogen.cli.data import app
from compogen.data import BUILT_IN_NAMES, dataset_from_arrays
from compogen.data.traversal import draw_traversals, traversals
from tests.data.helpers import noise, npz_bytes, write_folder
from tests.helpers import compogen


def data(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_fetch_then_list_and_check(server):
    server.content = npz_bytes(images=noise(128, (64, 64, 3)))
    assert all(name in data("list").stdout for name in BUILT_IN_NAMES)
    before = data("list").stdout.count("not fetched")
    fetched = data("fetch", "mpi3d-real", "--from", f"{server.url}/mirror.npz")
    assert "Downloading" in fetched.stderr
    assert "CC BY 4.0" in fetched.stdout
    assert data("list").stdout.count("not fetched") == before - 1
    checked = data("check", "mpi3d-real", "--split", "holdout:colour=green").stdout
    for line in ("Distinct images: 128", "Checksum: none is published", "64 train", "lacks: colour = green"):
        assert line in checked


def test_help_cuts_no_summary_short():
    assert "...\n" not in data("--help").stdout.partition("Commands:")[2]


def test_show_says_which_factors_are_classified_and_draws_them(tmp_path, cache):
    write_folder(tmp_path / "images")
    shown = data("show", tmp_path / "images", "--out", tmp_path / "a.png").stdout
    rows = [line.split()[:3] for line in shown.splitlines()]
    assert ["kind", "3", "classified"] in rows
    assert ["count", "4", "regressed"] in rows
    assert np.asarray(Image.open(tmp_path / "a.png")).std() > 20


def test_one_factor_changes_along_each_row(dsprites):
    rows = traversals(dsprites)
    assert [len(items) for items in rows.values()] == [3, 6, 10, 10, 10]
    for column, items in rows.items():
        spans = np.ptp(dsprites.factors[items], axis=0)
        assert spans[column] == spans.sum() == dsprites.sizes[column] - 1


def test_names_stay_text_in_the_picture():
    awkward = dataset_from_arrays({r"$\bad{$": [r"$\frac$", "<b>"]}, noise(2), name=r"$\worse$")
    assert rb"$\frac$" in draw_traversals(awkward, "svg")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "mpi3d-real"], "compogen data fetch mpi3d-real"),
        (["show", "no/where.npz"], "does not exist"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cache, arguments, cause):
    finished = compogen("data", *arguments)
    assert (finished.returncode, len(finished.stderr.splitlines())) == (2, 1)
    assert cause in finished.stderr


def test_opening_a_built_in_set_imports_nothing_heavy():
    script = "import sys, compogen.data as d; d.load_dataset('dsprites'); print(*sys.modules)"
    imported = set(compogen(python=(sys.executable, "-c", script)).stdout.split())
    assert "compogen.data" in imported
    assert not imported & {"torch", "matplotlib", "requests", "h5py", "scipy"}
