"""One run's folder."""

import contextlib
import copy
import importlib.metadata
import io
import json
import platform
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json

from compogen.caveats import Caveat
from compogen.errors import CompogenWarning, InputError
from compogen.formats.atomic import PARTIAL_SUFFIX
from compogen.spec.evaluation import INSPECTION
from compogen.spec.run import Run
from compogen.split import Split
from compogen.store.diagnosis import Diagnosis
from compogen.store.files import Files, MemoryFiles
from compogen.store.log import Log
from compogen.store.migration import migrate_scores, migrate_spec
from compogen.store.ownership import taking_turns
from compogen.store.scores import Collapse, ScoreFile
from compogen.store.tensors import DamagedFile, Tensors, read_tensors, write_tensors
from compogen.threads import cpu_name
from compogen.version import __version__

FORMAT_VERSION = 3
OUTDATED = "outdated.json"
SUBFOLDERS = {"trained": "runs", "control": "controls", "outside": "scores"}


class DamagedRun(InputError):
    """A folder's run.json cannot be read, so nothing is known of what else it holds."""

    def __init__(self, path: Path, fault: str = "is missing or damaged") -> None:
        super().__init__(
            f"{path / 'run.json'} {fault}, so this run is left out: repeat the command that made it, which mends it"
        )


class RunFolder:
    """Reads and writes a run's files. Opening one runs no code from it, and writes nothing."""

    def __init__(self, where: Path | Files, run: Run | None = None) -> None:
        """With `run`, the folder need not exist yet, and is seen as that spec would have it."""
        self.files = where if isinstance(where, Files) else Files(where)
        self.path = self.files.path
        self.log = Log(self.files)
        self._written: dict[str, ScoreFile] | None = None
        self._whole: set[str] = set()
        self._record = self._read_record(or_new=run)
        try:
            self.run = run or Run.model_validate(migrate_spec(self._record["spec"]))
        except (AttributeError, KeyError, TypeError, ValidationError) as error:
            raise DamagedRun(self.path, "is damaged, or has settings of a later compogen") from error

    @staticmethod
    def locate(out: Path, run: Run) -> Path:
        return out / SUBFOLDERS[run.kind] / run.id

    @classmethod
    def planned(cls, out: Path | None, run: Run) -> Self:
        """The run's folder under `out`, or else in memory. Nothing is written."""
        return cls(MemoryFiles(Path(run.id)) if out is None else cls.locate(out, run), run)

    def store_spec(self) -> None:
        record = self._read_record(or_new=self.run)
        try:
            if (
                Run.model_validate(migrate_spec(record.get("spec"))) == self.run
                and record["format"] == FORMAT_VERSION
            ):
                return
        except (AttributeError, TypeError, ValidationError):
            if (unreadable := self.files.read("run.json")) is not None:
                self.files.write("run.json.damaged", unreadable)
        spec = self.run.model_dump(mode="json")
        self.write_json("run.json", record | {"format": FORMAT_VERSION, "spec": spec}, indent=1)

    @property
    def is_outdated(self) -> bool:
        return self.files.read(OUTDATED) is not None

    def damage(self, *, only_as_json: bool = False) -> list[str]:
        """A sentence for each file that is there but cannot be read. Reading it only as JSON takes half the time."""

        def read(step: int, name: str) -> object:
            return (
                self.read_json(self.score_path(step, name)) if only_as_json else self.read_scores(step, name)
            )

        unread = [
            self.score_path(step, name)
            for step in self.scored_steps()
            for name in self.run.score_names
            if self.score_path(step, name) not in self._whole and read(step, name) is None
        ]
        return [
            f"{self.path / file} is damaged, so its scores are left out: repeat the command that made it"
            for file in unread
            if self.files.read(file) is not None
        ]

    def unpack_into(self, out: Path) -> None:
        """Put an archived run on disk, where it can be worked on."""
        if isinstance(self.files, MemoryFiles):
            disk = Files(self.locate(out, self.run))
            for name in sorted(self.files.contents, key=lambda name: name == "run.json"):
                disk.write(name, self.files.contents[name], durable=False)

    def copy_training_into(self, out: Path) -> None:
        """Give `out` this run without its scores, if it has finished training and `out` does not have it."""
        destination = self.locate(out, self.run)
        if self.run.last_step in self.weight_steps() and not destination.exists():
            destination.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
                scores = shutil.ignore_patterns("evaluation", "state.json")
                shutil.copytree(self.path, Path(scratch, self.run.id), ignore=scores).rename(destination)

    @contextlib.contextmanager
    def lease(self, tell: Callable[[str], None]) -> Iterator[None]:
        """Hold the folder's lock, waiting for it if need be. A folder that is left empty is removed."""
        if isinstance(self.files, MemoryFiles):
            yield
            return
        try:
            with (
                taking_turns(self.path, waiting=lambda: tell("waiting for another command")) as lock,
                lock.fencing(),
            ):
                yield
        finally:
            with contextlib.suppress(OSError):
                self.path.rmdir()

    def read_json(self, name: str) -> Any:
        """The file's content, or None where it is missing or was cut short."""
        try:
            return from_json(self.files.read(name) or b"")
        except ValueError:
            return None

    def write_json(self, name: str, value: Any, *, indent: int | None = None, durable: bool = True) -> None:
        text = json.dumps(value, indent=indent, allow_nan=False) + "\n"
        self.files.write(name, text.encode(), durable=durable)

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
            self._amend_record(started=facts | self._read_record()["started"])

    @property
    def devices(self) -> list[str]:
        """What the run has trained on, in order."""
        first = [self.started["device"]] if "device" in self.started else []
        return self._record.get("devices", first)

    def record_device(self, name: str) -> None:
        if self.devices[-1:] != [name]:
            self._amend_record(devices=[*self.devices, name])

    def add_caveat(self, caveat: Caveat) -> None:
        """Record what went wrong in training. Every score of the run carries it from then on."""
        self._amend_record(caveats=list(dict.fromkeys([*self.training_caveats(), caveat])))

    def _amend_record(self, **fields: Any) -> None:
        self._record = self._read_record() | fields
        self.write_json("run.json", self._record, indent=1)

    def training_caveats(self) -> list[Caveat]:
        return [Caveat(*caveat) for caveat in self._record.get("caveats", ())]

    def remove_partial_files(self) -> None:
        """Tidy up after a killed owner. Only the run's owner may call this."""
        for partial in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
            # Launchers write these without owning the run.
            if not partial.name.startswith((".run.json", ".state.json", ".split.")):
                partial.unlink(missing_ok=True)

    # The split

    def write_split(self, split: Split, summary: Mapping[str, Any]) -> None:
        self.write_json("split.json", summary)
        # The test side is most of the data, so one bit an item is far smaller than its indices.
        in_test = np.zeros(int(split.test.max(initial=-1)) + 1, dtype=bool)
        in_test[split.test] = True
        listed = {side: getattr(split, side).astype(np.uint32) for side in ("train", "validation")}
        self._write_arrays("split.npz", listed | {"test_bits": np.packbits(in_test)})

    def read_split(self) -> Split | None:
        arrays = self._read_arrays("split.npz")
        if arrays is None:
            return None
        return Split(
            self.run.data.split,
            self.run.data.split_digest,
            train=arrays["train"].astype(np.int64),
            validation=arrays["validation"].astype(np.int64),
            test=np.flatnonzero(np.unpackbits(arrays["test_bits"])),
            seed=None if self.run.data.split_digest else self.run.seed,
        )

    def split_summary(self) -> dict[str, Any] | None:
        """The factors, and what `data.describe_split` said of the split."""
        return self.read_json("split.json")

    def has_split(self) -> bool:
        return self.split_summary() is not None and self._read_arrays("split.npz") is not None

    def copy_split_of(self, other: "RunFolder") -> None:
        for name in ("split.json", "split.npz"):
            self.files.write(name, other.files.read(name) or b"")

    # Checkpoints and weights

    def _steps_of(self, prefix: str) -> list[int]:
        numbers = (
            name.removeprefix(f"{prefix}-").removesuffix(".safetensors") for name in self.files.names()
        )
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
        return read_tensors(self.weights_path(step))

    # Evaluation

    def score_path(self, step: int, name: str) -> str:
        return f"{self._scores_folder(step)}/{name}.json"

    def _scores_folder(self, step: int) -> str:
        return f"{_step_folder(step)}/{self.run.sampling}"

    def write_scores(self, step: int, name: str, scores: ScoreFile) -> None:
        self.write_json(self.score_path(step, name), scores.to_json())
        if self._written is not None:
            self._written[self.score_path(step, name)] = scores

    def distrust_scores(self) -> None:
        """From now on this object sees only the scores that it writes itself, whatever is or comes to be on disk."""
        self._written = {}

    def read_scores(self, step: int, name: str) -> ScoreFile | None:
        """The scores of one readout or metric, or None where their file is missing or damaged."""
        file = self.score_path(step, name)
        if self._written is not None:
            return self._written.get(file)
        try:
            scores = migrate_scores(self.read_json(file), self.run)
        except (KeyError, TypeError, ValueError):
            return None
        self._whole.add(file)
        return scores

    def write_diagnosis(self, step: int, fit: str, diagnosis: Diagnosis) -> None:
        self.write_json(self.score_path(step, f"{fit}-diagnosis"), diagnosis.model_dump(mode="json"))

    def read_diagnosis(self, step: int, fit: str) -> Diagnosis | None:
        """Where that readout fails. Only one of a run's fits has this, and no run that was stored without it."""
        try:
            return Diagnosis.model_validate(self.read_json(self.score_path(step, f"{fit}-diagnosis")))
        except ValidationError:
            return None

    def write_scoring_cost(self, step: int, core_seconds: float) -> None:
        cost = {"core_seconds": round(core_seconds, 2), "cpu": cpu_name()}
        self.write_json(self.score_path(step, "cost"), cost, durable=False)

    def scoring_cost(self, step: int) -> dict[str, Any]:
        """The processor's time, and its name, when this step was last scored. Empty where that is not known."""
        return self.read_json(self.score_path(step, "cost")) or {}

    def score_files(self, step: int) -> list[ScoreFile]:
        """The finished pieces that the run's spec names. Others stay on disk until they are asked for again."""
        found = [
            piece for name in self.run.score_names if (piece := self.read_scores(step, name)) is not None
        ]
        return [piece.with_caveats((*self.run.caveats, *self.training_caveats())) for piece in found]

    def caveats(self) -> list[Caveat]:
        """Those of its source, its training and its last readouts. The others were warned of in planning."""
        files = (self.read_scores(self.run.last_step, fit.name) for fit in self.run.evaluate.fits())
        return [
            *self.run.caveats_about("source"),
            *self.training_caveats(),
            *(caveat for file in files if file for caveat in file.caveats),
        ]

    def collapse(self) -> Collapse | None:
        """Where the trained model is flagged as collapsed at its last step."""
        piece = self.read_scores(self.run.last_step, INSPECTION)
        return piece.collapse if piece else None

    def count_scores(self) -> tuple[int, int]:
        """How many of the run's pieces of evaluation have a file, and how many it needs."""
        wanted = {f"{name}.json" for name in self.run.score_names}
        steps = self.run.evaluated_steps
        present = sum(
            name in wanted for step in steps for name in self.files.names(self._scores_folder(step))
        )
        return present, len(wanted) * len(steps)

    def missing_scores(self, step: int) -> list[str]:
        """The pieces that are absent, were cut short or hold a failure; and stale ones, if they can be made again."""
        remakable = not self.run.trains or step in self.weight_steps()
        pieces = {name: self.read_scores(step, name) for name in self.run.score_names}
        return [
            name
            for name, piece in pieces.items()
            if piece is None or piece.failure or (remakable and piece.is_stale)
        ]

    def scored_steps(self) -> list[int]:
        """The steps, up to the run's last, that have some piece of evaluation."""
        numbers = (name.removeprefix("step-") for name in self.files.names("evaluation"))
        steps = sorted(int(number) for number in numbers if number.isdecimal())
        return [
            step
            for step in steps
            if step <= self.run.last_step and self.files.names(self._scores_folder(step))
        ]

    def write_samples(self, step: int, samples: Mapping[str, np.ndarray]) -> None:
        self._write_arrays(f"{_step_folder(step)}/samples.npz", samples)

    def read_samples(self, step: int) -> dict[str, np.ndarray] | None:
        """The report's images and messages."""
        return self._read_arrays(f"{_step_folder(step)}/samples.npz")

    def _write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        self.files.write(name, content.getvalue())

    def _read_arrays(self, name: str) -> dict[str, np.ndarray] | None:
        try:
            with np.load(io.BytesIO(self.files.read(name) or b""), allow_pickle=False) as archive:
                return dict(archive)
        except (EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error):
            return None

    def _read_record(self, or_new: Run | None = None) -> dict[str, Any]:
        record = self.read_json("run.json")
        if not isinstance(record, dict) or not isinstance(record.get("format"), int):
            record = {}
        elif record["format"] > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {record['format']}, and this release of compogen reads up to "
                f"version {FORMAT_VERSION}: upgrade compogen"
            )
        if record.keys() >= {"spec", "versions", "started"}:
            return record
        if or_new is None:
            raise DamagedRun(self.path)
        return {"format": FORMAT_VERSION, "id": or_new.id, "versions": _versions(), "started": {}}


def _step_folder(step: int) -> str:
    return f"evaluation/step-{step:09d}"


@cache
def _versions() -> dict[str, str]:
    libraries = {
        name: importlib.metadata.version(name)
        for name in ("torch", "numpy", "scipy", "scikit-learn", "numba")
    }
    return {"python": platform.python_version(), "compogen": __version__} | libraries
