"""`compogen.run` and `compogen.load_run`, as a script or a notebook uses them."""

import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest

import compogen
from compogen import InputError

NOTEBOOK = Path(__file__).parents[2] / "examples" / "tour.ipynb"


def test_a_script_without_a_main_guard_runs_its_study_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "import compogen\n"
        "print('started')\n"
        "study = {'seeds': [0], 'controls': [], 'models': [{'name': 'oracle'}]}\n"
        "table = compogen.run(study, out='out', set={'evaluate.readouts': ['linear'], 'evaluate.max_items': 100})\n"
        "print(*set(table.model), *set(table.readout))\n"
    )
    ended = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ended.stdout == "started\noracle linear\n", ended.stderr
    assert (tmp_path / "out" / "report.html").exists()


def test_a_loaded_run_gives_the_codes_that_were_scored(smoke_run, tmp_path):
    (folder,) = smoke_run.out.glob("runs/vae-*")
    run = compogen.load_run(folder)
    compogen.export(folder, tmp_path, max_items=5)
    items = np.loadtxt(tmp_path / "split.csv", delimiter=",", skiprows=1, usecols=0, dtype=int)
    assert set(run.split.train[:5]) <= set(items)
    images = run.data.images(items)
    np.testing.assert_array_equal(run.represent(images)["latent"], np.load(tmp_path / "latent.npy"))
    rebuilt = run.reconstruct(images)
    assert (rebuilt.shape, 0 <= rebuilt.min() <= rebuilt.max() <= 1) == ((10, 1, 64, 64), True)


def test_errors_name_keywords(smoke_run):
    with pytest.raises(InputError, match="`on` cannot be 'slrum'; did you mean 'slurm'"):
        compogen.run("smoke", on="slrum")
    with pytest.raises(InputError, match="`step` takes 60"):
        compogen.load_run(next(smoke_run.out.glob("runs/vae-*")), step=5)


def test_the_example_notebook_runs_and_shows_progress_and_figures(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert any("done" in output.get("text", "") for output in outputs)
