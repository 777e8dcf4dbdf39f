"""`result.json`: one model's scores on one suite, with the evidence for them."""

import json
import statistics
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from compogen.errors import InputError
from compogen.formats.atomic import write_json
from compogen.formats.text import read_text
from compogen.report.labels import one_line
from compogen.spec.fields import Count, Frozen, Integer, Number, Seed
from compogen.study.entries import Track
from compogen.study.schema import validate
from compogen.suites.suite import Name

RESULT = "result.json"
FORMAT = 2
"""Format 2 only added keys to format 1."""
DIGITS = 5
LARGEST_FILE = 2**22

Amount = Annotated[Integer, Field(ge=0, lt=2**80)]
Share = Annotated[Number, Field(ge=0, le=1)]
Settings = dict[str, str | int | float | bool | None]


class SeedResult(Frozen):
    seed: Seed
    score: Share
    seen: Share | None = None
    mode: str
    factors: dict[str, Share] = Field(default_factory=dict)
    """In a task without targets: each factor's score."""
    details: dict[str, Share] = Field(default_factory=dict)
    """Other scores that the kind of task gives."""
    predictions: str | None = None
    """In a task with targets: each test item's, packed. The leaderboard computes the scores from them."""
    run: str
    core_seconds: Annotated[Number, Field(ge=0)]
    """Of training and scoring."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.factors and abs(self.score - statistics.fmean(self.factors.values())) > 2 * 10**-DIGITS:
            raise ValueError(f"the score of seed {self.seed} is not the mean of its factors'")
        return self


class TaskResult(Frozen):
    version: Count
    digest: str
    seeds: tuple[SeedResult, ...]
    """Those that have a score. The caveats say what became of any other."""
    caveats: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _each_seed_once(self) -> Self:
        if len({one.seed for one in self.seeds}) < len(self.seeds):
            raise ValueError("a seed is listed twice")
        return self


class Trial(Frozen):
    """One of several settings that were tried, with its mean score on validation items at the first seed."""

    settings: Settings
    score: Share


class Result(Frozen):
    format: Literal[1, 2] = 2
    suite: Name
    model: Name
    track: Track
    about: str = ""
    command: str
    """How to repeat it."""
    settings: Settings
    """They include the digest of a user's source, and the commit of a model from the hub."""
    tried: tuple[Trial, ...] = ()
    images_seen: Amount | None = None
    """In training, for one task and seed."""
    parameters: Amount | None = None
    flops: Annotated[Number, Field(ge=0, lt=2**80)] | None = None
    """To encode one item."""
    versions: dict[str, str]
    machines: tuple[str, ...]
    tasks: dict[str, TaskResult]


def write_result(result: Result, path: Path) -> None:
    write_json(
        path, result.model_dump(mode="json", exclude_defaults=True) | {"format": result.format}, indent=1
    )


def read_result(path: Path) -> Result:
    if not path.is_file():
        raise InputError(f"there is no file {path}; `compogen benchmark` writes one")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is not a benchmark's result: it is over {LARGEST_FILE // 2**20} MB")
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a benchmark's result: {error}") from error
    if not isinstance(content, dict) or "suite" not in content:
        raise InputError(f"{path} is not a benchmark's result: it names no suite")
    if isinstance(stated := content.get("format"), int) and stated > FORMAT:
        raise InputError(
            f"{path} has format version {stated}, and this release reads up to {FORMAT}: upgrade compogen"
        )
    try:
        return validate(Result, content)
    except InputError as error:
        raise InputError(f"{path} is damaged: {one_line(str(error))[:300]}") from error
