"""One run's folder."""

import copy
import importlib.metadata
import platform
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from compogen.errors import CompogenWarning, InputError
from compogen.formats.atomic import PARTIAL_SUFFIX, atomic_writer, read_json, write_json
from compogen.spec.evaluation import INSPECTION
from compogen.spec.fields import digest_of
from compogen.spec.run import Run
from compogen.split import Split
from compogen.store.log import Log
from compogen.store.pieces import Collapse, Matrix, Piece, Row
from compogen.store.tensors import DamagedFile, Tensors, read_tensors, write_tensors

FORMAT_VERSION = 1
SUBFOLDERS = {"trained": "runs", "control": "controls", "outside": "scores"}


class RunFolder:
    """Reads and writes a run's files. Opening one runs no code from it, and writes nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._record = _read_record(path)
        try:
            self.run = Run.model_validate(self._record["spec"])
        except (KeyError, ValidationError) as error:
            raise InputError(
                f"{path / 'run.json'} holds settings that this release of compogen does not know: upgrade it"
            ) from error
        self.log = Log(path / "log.jsonl")

    @staticmethod
    def locate(out: Path, run: Run) -> Path:
        return out / SUBFOLDERS[run.kind] / run.id

    @classmethod
    def create(cls, out: Path, run: Run) -> Self:
        """Open the run's folder under `out`, making it if need be, and store `run` as its spec."""
        path = cls.locate(out, run)
        record = _read_record(path) if (path / "run.json").exists() else None
        spec = run.model_dump(mode="json")
        if record is None:
            record = {"format": FORMAT_VERSION, "id": run.id, "versions": _versions(), "started": {}}
        if record.get("spec") != spec:
            write_json(path / "run.json", record | {"spec": spec})
        return cls(path)

    def planned_as(self, run: Run) -> Self:
        """The folder as it would be with this spec of the same run, which is not stored."""
        view = copy.copy(self)
        view.run = run
        return view

    @property
    def started(self) -> Mapping[str, Any]:
        """What the run recorded when it first started (`threads`, `precision`, ...), and keeps to."""
        return self._record["started"]

    @property
    def versions(self) -> Mapping[str, str]:
        return self._record["versions"]

    def record_start(self, **facts: Any) -> None:
        """Record the facts that are not yet on record. Those that are keep their value."""
        if facts.keys() - self.started.keys():
            record = _read_record(self.path)
            self._record = record | {"started": facts | record["started"]}
            write_json(self.path / "run.json", self._record)

    def remove_partial_files(self) -> None:
        """Tidy up after a killed owner. Only the run's owner may call this."""
        for partial in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
            # Launchers write these without owning the run.
            if not partial.name.startswith((".run.json", ".state.json", ".split.")):
                partial.unlink(missing_ok=True)

    # The split

    def write_split(self, split: Split, summary: Mapping[str, Any]) -> None:
        write_json(self.path / "split.json", summary, indent=None)
        # The test side is most of the data, so one bit an item is far smaller than its indices.
        in_test = np.zeros(int(split.test.max(initial=-1)) + 1, dtype=bool)
        in_test[split.test] = True
        _write_arrays(
            self.path / "split.npz",
            {
                "train": split.train.astype(np.uint32),
                "validation": split.validation.astype(np.uint32),
                "test_bits": np.packbits(in_test),
            },
        )

    def read_split(self) -> Split | None:
        arrays = _read_arrays(self.path / "split.npz")
        if arrays is None:
            return None
        return Split(
            self.run.data.split,
            self.run.data.split_digest,
            train=arrays["train"].astype(np.int64),
            validation=arrays["validation"].astype(np.int64),
            test=np.flatnonzero(np.unpackbits(arrays["test_bits"])),
        )

    def split_summary(self) -> dict[str, Any] | None:
        """The factors, and what `data.describe_split` said of the split."""
        return read_json(self.path / "split.json")

    # Checkpoints and weights

    def _steps_of(self, prefix: str) -> list[int]:
        numbers = (path.stem.removeprefix(f"{prefix}-") for path in self.path.glob(f"{prefix}-*.safetensors"))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def checkpoint_path(self, step: int) -> Path:
        return self.path / f"checkpoint-{step:09d}.safetensors"

    def weights_path(self, step: int) -> Path:
        return self.path / f"weights-{step:09d}.safetensors"

    def checkpoint_steps(self) -> list[int]:
        return self._steps_of("checkpoint")

    def weight_steps(self) -> list[int]:
        return self._steps_of("weights")

    def write_checkpoint(self, step: int, tensors: Tensors) -> None:
        """Store all that training needs to go on from `step`, and keep the checkpoint before it."""
        write_tensors(self.checkpoint_path(step), tensors)
        for outdated in [kept for kept in self.checkpoint_steps() if kept < step][:-1]:
            self.checkpoint_path(outdated).unlink()

    def read_checkpoint(self) -> tuple[int, Tensors] | None:
        """The newest whole checkpoint and its step. A damaged one is set aside, with a warning."""
        for step in reversed(self.checkpoint_steps()):
            path = self.checkpoint_path(step)
            try:
                return step, read_tensors(path)
            except DamagedFile as error:
                warnings.warn(f"{error}; going back to the state before it", CompogenWarning, stacklevel=2)
                path.replace(path.with_suffix(".damaged"))
        return None

    def write_weights(self, step: int, tensors: Tensors) -> None:
        write_tensors(self.weights_path(step), tensors)

    def read_weights(self, step: int) -> Tensors:
        if not self.weights_path(step).exists():
            kept = ", ".join(map(str, self.weight_steps())) or "none"
            raise InputError(f"{self.path} kept no weights for step {step} (kept steps: {kept})")
        try:
            return read_tensors(self.weights_path(step))
        except DamagedFile as error:
            raise InputError(str(error)) from error

    # Evaluation

    def _step_path(self, step: int) -> Path:
        return self.path / "evaluation" / f"step-{step:09d}"

    def _scores_path(self, step: int) -> Path:
        """Scores on other samples or subsets go to another folder, so that they are never mixed."""
        evaluate = self.run.evaluate
        sampling = [
            self.run.data.categorical,
            evaluate.max_items,
            evaluate.metric_samples,
            evaluate.max_codes,
        ]
        return self._step_path(step) / digest_of([*sampling, sorted(evaluate.subsets)])

    def write_piece(self, step: int, name: str, piece: Piece) -> None:
        content = {
            "rows": [row._asdict() for row in piece.rows],
            "matrices": [matrix._asdict() for matrix in piece.matrices],
        }
        write_json(self._scores_path(step) / f"{name}.json", content, indent=None)

    def read_piece(self, step: int, name: str) -> Piece | None:
        """The piece, or None where it is missing or was cut short."""
        content = read_json(self._scores_path(step) / f"{name}.json")
        try:
            return Piece([Row(**row) for row in content["rows"]], [Matrix(**m) for m in content["matrices"]])
        except (KeyError, TypeError):
            return None

    def pieces(self, step: int) -> list[Piece]:
        """The finished pieces that the run's spec names. Others stay on disk until they are asked for again."""
        return [piece for name in self.run.piece_names if (piece := self.read_piece(step, name)) is not None]

    def collapse(self) -> Collapse | None:
        """Where the trained model is flagged as collapsed at its last step."""
        piece = self.read_piece(self.run.last_step, INSPECTION) if self.run.kind == "trained" else None
        return piece.collapse if piece else None

    def count_pieces(self) -> tuple[int, int]:
        """How many of the run's pieces of evaluation have a file, and how many it needs."""
        wanted = {f"{name}.json" for name in self.run.piece_names}
        steps = self.run.evaluated_steps
        folders = [folder for folder in map(self._scores_path, steps) if folder.is_dir()]
        return sum(file.name in wanted for folder in folders for file in folder.iterdir()), len(wanted) * len(
            steps
        )

    def missing_pieces(self, step: int) -> list[str]:
        """The pieces that are absent, were cut short, or hold a failure."""
        pieces = {name: self.read_piece(step, name) for name in self.run.piece_names}
        return [name for name, piece in pieces.items() if piece is None or piece.failure]

    def scored_steps(self) -> list[int]:
        """The steps, up to the run's last, that have some piece of evaluation."""
        steps = (int(path.name.removeprefix("step-")) for path in self.path.glob("evaluation/step-[0-9]*"))
        return sorted(
            step for step in steps if step <= self.run.last_step and self._scores_path(step).is_dir()
        )

    def write_samples(self, step: int, samples: Mapping[str, np.ndarray]) -> None:
        _write_arrays(self._step_path(step) / "samples.npz", samples)

    def read_samples(self, step: int) -> dict[str, np.ndarray] | None:
        """The report's images and messages."""
        return _read_arrays(self._step_path(step) / "samples.npz")


def find_runs(directories: Iterable[Path]) -> list[RunFolder]:
    """Open every run in these folders, each of which is a study's, a score's or a single run's."""
    paths: dict[Path, Path] = {}
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"{directory} is not a folder")
        found = run_paths(directory)
        if not found:
            raise InputError(f"{directory} holds no runs; `compogen run --out {directory}` makes some")
        for path in found:
            paths.setdefault(path.resolve(), path)
    return [RunFolder(path) for path in paths.values()]


def run_paths(directory: Path) -> list[Path]:
    if (directory / "run.json").exists():
        return [directory]
    patterns = ["*/run.json"] if directory.name in SUBFOLDERS.values() else []
    patterns += [f"{subfolder}/*/run.json" for subfolder in SUBFOLDERS.values()]
    return [record.parent for pattern in patterns for record in sorted(directory.glob(pattern))]


def _read_record(path: Path) -> dict[str, Any]:
    record = read_json(path / "run.json")
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise InputError(f"{path} is not a run folder: its run.json is missing or damaged")
    if record["format"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {record['format']}, and this release of compogen reads up to "
            f"version {FORMAT_VERSION}: upgrade compogen"
        )
    return record


@cache
def _versions() -> dict[str, str]:
    libraries = ("compogen", "torch", "numpy", "scipy", "scikit-learn", "numba")
    return {"python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in libraries
    }


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_writer(path) as file:
        np.savez_compressed(file, **arrays)


def _read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except (FileNotFoundError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error):
        return None
