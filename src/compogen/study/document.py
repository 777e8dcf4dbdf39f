"""A study file as one plain dictionary: read, laid over what it extends, and overridden by `--set`."""

import copy
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from compogen.data import BUILT_IN_NAMES
from compogen.errors import InputError, option, suggest
from compogen.formats.text import read_text
from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import ARCHITECTURES

Document = dict[str, Any]

BUILT_IN = Path(__file__).parent / "builtin"
SECTIONS = ("data", "train", "evaluate")
"""The tables whose keys a model's entry may override."""


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_document(study: str, overrides: Sequence[str] = ()) -> Document:
    document = _read_with_parents(_locate(study, Path()), ())
    for override in overrides:
        document = _apply(document, _parse_override(override))
    return document


def merge(base: Document, over: Document) -> Document:
    """A table merges, and anything else replaces.

    >>> merge({"train": {"steps": 1, "batch": 2}, "seeds": [0, 1]}, {"train": {"steps": 3}, "seeds": [4]})
    {'train': {'steps': 3, 'batch': 2}, 'seeds': [4]}
    """
    merged = copy.deepcopy(base)
    for key, value in over.items():
        below = merged.get(key)
        if key == "architecture" and isinstance(below, str) and below in ARCHITECTURES:
            below = ARCHITECTURES[below].model_dump()
        both_tables = isinstance(below, dict) and isinstance(value, dict)
        merged[key] = merge(below, value) if both_tables else copy.deepcopy(value)  # type: ignore[arg-type]
    return merged


def _locate(study: str, beside: Path) -> Path:
    if study in built_in_studies():
        return BUILT_IN / f"{study}.toml"
    path = beside / Path(study).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(Path(study).parts) > 1:
        raise InputError(f"the study file {path} does not exist")
    raise InputError(f"unknown study {study!r}; {suggest(study, built_in_studies())}")


def _read_with_parents(path: Path, children: tuple[Path, ...]) -> Document:
    if path.resolve() in children:
        raise InputError(f"{path} extends itself")
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    _anchor_paths(document, path.parent)
    parent = document.pop("extends", None)
    if parent is None:
        return document
    if not isinstance(parent, str):
        raise InputError(f"{path}: extends should be a study's name or path, in quotes")
    inherited = _read_with_parents(_locate(parent, path.parent), (*children, path.resolve()))
    return merge(inherited, document)


def _anchor_paths(document: Document, folder: Path) -> None:
    """Point paths at the files that lie beside the study file, so that it runs from any folder."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(member) for member in value]
        if isinstance(value, str) and value and value not in BUILT_IN_NAMES:
            file = value.rpartition(":")[0] if ".py:" in value else value
            if (folder / file).exists():
                return str(folder / value)
        return value

    for table in (document, *_entries(document)):
        data = table.get("data")
        if isinstance(data, dict):
            data |= {key: anchored(data[key]) for key in ("name", "factors", "split") if key in data}
    for entry in _entries(document):
        if ".py:" in str(entry.get("name")):
            entry["name"] = anchored(entry["name"])


def _entries(document: Document) -> Iterator[Document]:
    models = document.get("models")
    return (entry for entry in (models if isinstance(models, list) else ()) if isinstance(entry, dict))


def _parse_override(override: str) -> Document:
    key, equals, value = override.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{option('set')} takes KEY=VALUE, such as train.steps=1000, not {override!r}")
    try:
        return tomllib.loads(f"{key} = {value}")
    except tomllib.TOMLDecodeError as error:
        # The shell takes the quotes off a plain word, so a value that is no TOML is read as text.
        if value.lstrip().startswith(("[", "{")):
            raise InputError(
                f"{option('set', override)}: not a TOML value; text inside a list needs quotes"
            ) from error
    parsed: Any = value.strip()
    for part in reversed(key.split(".")):
        parsed = {part.strip(): parsed}
    return parsed


def _apply(document: Document, override: Document) -> Document:
    """Set a key in every run: also in the model entries that have a value of their own."""
    of_models = override.pop("models") if isinstance(override.get("models"), dict) else {}
    document = merge(document, override)
    if of_models and isinstance(document.get("models"), list):
        document["models"] = [single for entry in document["models"] for single in _one_for_each_name(entry)]
    for entry in _entries(document):
        entry |= merge(
            entry, {key: override[key] for key in (*SECTIONS, "seeds") if key in override and key in entry}
        )
    for key, value in of_models.items():
        for entry in _entries_that_take(key, document):
            entry |= merge(entry, {key: value})
    return document


def _one_for_each_name(entry: Any) -> list[Any]:
    names = entry.get("name") if isinstance(entry, dict) else None
    return [merge(entry, {"name": name}) for name in names] if names and isinstance(names, list) else [entry]


def _entries_that_take(key: str, document: Document) -> list[Document]:
    """`models.beta` is meant for the VAEs, and is no fault of a study that also has emergent language."""
    entries = [entry for entry in _entries(document) if str(entry.get("name")) not in PLAIN_CONTROLS]
    if key in ("name", *SECTIONS):
        return entries
    takers = [entry for entry in entries if key in _keys_of(entry)]
    outside = [entry for entry in entries if str(entry.get("name")) not in METHODS]
    if not takers and not outside:
        known = sorted({known for entry in entries for known in _keys_of(entry)})
        raise InputError(f"no model of this study has the key models.{key}; {suggest(key, known)}")
    return takers or outside


def _keys_of(entry: Document) -> list[str]:
    """The keys that an entry is known to take."""
    method = METHODS.get(str(entry.get("name")))
    if method is None:
        return [*entry, "architecture"]
    return [*method.options, *(["architecture"] if method.widths else [])]
