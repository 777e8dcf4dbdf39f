"""Small runs and commands that tests of several parts share."""

import os
import subprocess
import sys
from pathlib import Path

from compogen.spec.data import Data
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.store.folder import RunFolder

FSQ = Path(__file__).resolve().parents[1] / "examples" / "fsq.py"
DATA = Data(name="dsprites", fingerprint="0123456789abcdef", split="random:0.1")


def a_run(name="vae", *, seed=0, options=None, architecture="table1", data=DATA, **sections):
    model = ModelSpec(name=name, architecture=architecture, options=options or {})
    evaluate = {"readouts": ["linear", "gbt"]} | dict(sections.pop("evaluate", {}))
    return Run(data=data, model=model, seed=seed, evaluate=evaluate, **sections)


def compogen(*arguments, cwd=None, python=(sys.executable, "-m", "compogen")):
    """Run the real command, in a process of its own."""
    command = [*python, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, check=False)


def create_folder(out, run):
    folder = RunFolder.planned(out, run)
    folder.store_spec()
    return folder


def arrays_of(representation, items):
    return {mode: output.values for mode, output in representation.encode(items).items()}
