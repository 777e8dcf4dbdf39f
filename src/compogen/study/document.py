"""A study file as one plain dictionary: read, laid over what it extends, with its recipes filled in, and overridden."""

import copy
import json
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from compogen.data import BUILT_IN_NAMES
from compogen.errors import InputError, option, suggest
from compogen.formats.text import read_text
from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import ARCHITECTURES

Document = dict[str, Any]
StudySource = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]
"""Texts such as "train.steps=5", or a dict of such keys."""
Additions = Sequence[str | Mapping[str, Any]]
"""More entries: each a model's name, "STUDY:RECIPE", or a whole entry."""

BUILT_IN = Path(__file__).parent / "builtin"
SECTIONS = ("data", "train", "evaluate")
"""The tables whose keys a model's entry may override."""
ADDED = "added"
"""The item that additions belong to."""


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_document(study: StudySource, overrides: Overrides = (), add: Additions = ()) -> Document:
    if isinstance(study, Mapping):
        document = _with_parents(_from_python(study), Path(), ())
    else:
        document = _read(_locate(os.fspath(study), Path()), ())
    recipes = document.pop("recipes", {})
    if add and isinstance(models := document.setdefault("models", []), list):
        models += map(_added_entry, [add] if isinstance(add, str) else add)
    _fill_in_recipes(document, recipes)
    for change in _changes(overrides):
        document = _apply(document, change)
        _fill_in_recipes(document, recipes)
    return document


def overridden_keys(overrides: Overrides) -> set[str]:
    """Those at the top of a study."""
    return {key for change in _changes(overrides) for key in change}


def _changes(overrides: Overrides) -> list[Document]:
    if isinstance(overrides, Mapping):
        return [_from_python({key: value}) for key, value in overrides.items()]
    return [parse_override(override) for override in overrides]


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


def _read(path: Path, children: tuple[Path, ...]) -> Document:
    if path.resolve() in children:
        raise InputError(f"{path} extends itself")
    text = read_text(path)
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    return _with_parents(document, path.parent, (*children, path.resolve()))


def _with_parents(document: Document, folder: Path, children: tuple[Path, ...]) -> Document:
    recipes = document.get("recipes", {})
    if not isinstance(recipes, dict) or not all(isinstance(recipe, dict) for recipe in recipes.values()):
        raise InputError("each recipe needs a table of its own, headed [recipes.NAME]")
    anchor_paths(document, folder)
    parent = document.pop("extends", None)
    if parent is None:
        return document
    if not isinstance(parent, str):
        raise InputError(f"extends should be a study's name or path, in quotes (it is {parent!r})")
    return merge(_read(_locate(parent, folder), children), document)


def _from_python(table: Mapping[str, Any]) -> Document:
    """What TOML would make of the same keys, which may be dotted, and values.

    >>> _from_python({"train.steps": 5, "seeds": range(2), "models": [{"data.name": Path("a.npz")}]})
    {'train': {'steps': 5}, 'seeds': [0, 1], 'models': [{'data': {'name': 'a.npz'}}]}
    """

    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, range) or hasattr(value, "tolist"):
            return list(value) if isinstance(value, range) else value.tolist()
        raise InputError(
            f"a study holds numbers, text, paths, lists and dicts, not a {type(value).__name__}; "
            'name data by its file, and a method as "FILE.py:CLASS"'
        )

    document: Document = {}
    for key, value in json.loads(json.dumps(dict(table), default=plain)).items():
        if key == "models" and isinstance(value, list):
            value = [_from_python(entry) if isinstance(entry, dict) else entry for entry in value]
        document = merge(document, _nested(key, value))
    return document


def _nested(key: str, value: Any) -> Document:
    for part in reversed(key.split(".")):
        value = {part.strip(): value}
    return value


def _added_entry(addition: str | Mapping[str, Any]) -> Document:
    if isinstance(addition, str):
        addition = {"recipe" if ":" in addition and ".py:" not in addition else "name": addition}
    return _from_python(addition if isinstance(addition, Mapping) else {"name": addition}) | {
        "items": [ADDED]
    }


def _fill_in_recipes(document: Document, recipes: Document) -> None:
    if isinstance(document.get("models"), list):
        document["models"] = [
            _with_recipe(single, recipes, ())
            for entry in document["models"]
            for single in _one_for_each("recipe", entry)
        ]


def _with_recipe(entry: Any, recipes: Document, followed: tuple[str, ...]) -> Any:
    """The entry laid over its recipe. One from another study brings that study's `[train]` along."""
    if not isinstance(entry, dict) or "recipe" not in entry:
        return entry
    own = dict(entry)
    reference = own.pop("recipe")
    if not isinstance(reference, str):
        raise InputError(f'recipe should be "NAME" or "STUDY:NAME", in quotes (it is {reference!r})')
    study, _, name = reference.rpartition(":")
    shared: Document = {}
    if study:
        other = _read(_locate(study, Path()), ())
        recipes, shared = other.get("recipes", {}), {"train": other.get("train", {})}
    if name not in recipes:
        hint = suggest(name, recipes) if recipes else "that study has none"
        raise InputError(f"unknown recipe {reference!r}; {hint}")
    # A bare name means another recipe in each study, so it is told apart by its content.
    mark = f"{name} {recipes[name]}"
    if mark in followed:
        raise InputError(f"the recipe {reference!r} rests on itself")
    return merge(merge(shared, _with_recipe(recipes[name], recipes, (*followed, mark))), own)


def anchor_paths(document: Document, folder: Path) -> None:
    """Point paths at the files that lie beside the study file, so that it runs from any folder."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(member) for member in value]
        if isinstance(value, str) and value and value not in BUILT_IN_NAMES:
            file = value.rpartition(":")[0] if ".py:" in value or ".toml:" in value else value
            if (folder / file).exists():
                return str(folder / value)
        return value

    entries = [*_entries(document), *document.get("recipes", {}).values()]
    for table in (document, *entries):
        data = table.get("data")
        if isinstance(data, dict):
            data |= {key: anchored(data[key]) for key in ("name", "factors", "split") if key in data}
    for entry in entries:
        for key, mark in (("name", ".py:"), ("recipe", ".toml:")):
            if mark in str(entry.get(key)):
                entry[key] = anchored(entry[key])


def _entries(document: Document) -> Iterator[Document]:
    models = document.get("models")
    return (entry for entry in (models if isinstance(models, list) else ()) if isinstance(entry, dict))


def parse_override(override: str) -> Document:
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
    return _nested(key, value.strip())


def _apply(document: Document, override: Document) -> Document:
    """Set a key in every run: also in the model entries that have a value of their own."""
    of_models = override.pop("models") if isinstance(override.get("models"), dict) else {}
    document = merge(document, override)
    if of_models and isinstance(document.get("models"), list):
        document["models"] = [
            single for entry in document["models"] for single in _one_for_each("name", entry)
        ]
    for entry in _entries(document):
        entry |= merge(
            entry, {key: override[key] for key in (*SECTIONS, "seeds") if key in override and key in entry}
        )
    for key, value in of_models.items():
        for entry in _entries_that_take(key, document):
            entry |= merge(entry, {key: value})
    return document


def _one_for_each(key: str, entry: Any) -> list[Any]:
    values = entry.get(key) if isinstance(entry, dict) else None
    return (
        [merge(entry, {key: value}) for value in values] if values and isinstance(values, list) else [entry]
    )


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
