"""From a study file to its list of variants: each model's entry, with its sweeps expanded."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compogen.errors import InputError, option, suggest
from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.fields import canonical_json
from compogen.spec.model import Architecture, ModelSpec, options_schema
from compogen.study.document import SECTIONS, Document, merge, read_document
from compogen.study.schema import Launching, Sections, StudyFile, validate

_LISTS_THAT_ARE_NOT_SWEEPS = ("categorical",)


@dataclass(frozen=True)
class Variant:
    """One model with one choice of every setting. It makes a run for each seed."""

    model: ModelSpec
    sections: Sections
    code_file: Path | None

    @property
    def dataset(self) -> str:
        data = self.sections.data
        return data.substitute.get(data.name, data.name)


@dataclass(frozen=True)
class Study:
    name: str
    variants: Sequence[Variant]
    controls: Sequence[str]
    launching: Launching


def load_study(study: str, *, overrides: Sequence[str] = (), only: Sequence[str] = ()) -> Study:
    document = read_document(study, overrides)
    file = validate(StudyFile, document)
    shared = {key: document[key] for key in (*SECTIONS, "seeds") if key in document}
    variants = [_variant(choice) for entry in file.models for choice in _expand_entry(merge(shared, entry))]
    launching = Launching(**{key: getattr(file, key) for key in Launching.model_fields})
    return Study(Path(study).stem, _select(variants, only), file.controls, launching)


def _expand_entry(entry: Document) -> Iterator[Document]:
    fixed = {key: entry.pop(key) for key in ("seeds", "items", "evaluate") if key in entry}
    for section in ("data", "train"):
        if isinstance(entry.get(section), dict):
            entry[section] = list(_sweep(entry[section], f"{section}."))
    return (choice | fixed for choice in _sweep(entry, "models."))


def _sweep(table: Document, prefix: str) -> Iterator[Document]:
    """Every way to pick one member from each list.

    >>> list(_sweep({"name": "vae", "beta": [0, 4]}, "models."))
    [{'name': 'vae', 'beta': 0}, {'name': 'vae', 'beta': 4}]
    """
    choices = {
        key: value if isinstance(value, list) and key not in _LISTS_THAT_ARE_NOT_SWEEPS else [value]
        for key, value in table.items()
    }
    for key, members in choices.items():
        if not members:
            raise InputError(f"{prefix}{key} is an empty list, which would sweep over nothing")
    return (dict(zip(choices, picked, strict=True)) for picked in itertools.product(*choices.values()))


def _variant(entry: Document) -> Variant:
    sections = validate(Sections, {key: entry[key] for key in Sections.model_fields if key in entry})
    options = {key: value for key, value in entry.items() if key not in Sections.model_fields}
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise InputError('each [[models]] entry needs a name in quotes, such as name = "vae"')
    if name in PLAIN_CONTROLS:
        if options:
            raise InputError(f"the control {name} takes no key models.{next(iter(options))}")
        return Variant(ModelSpec(name=name), sections, None)

    architecture = None
    if name not in METHODS or METHODS[name].widths:
        architecture = validate(Architecture, options.pop("architecture", {}), "models.architecture.")
    if name in METHODS:
        validate(options_schema(name), options, "models.")
        return Variant(ModelSpec(name=name, architecture=architecture, options=options), sections, None)
    if ".py" not in name:
        raise InputError(f"unknown model {name!r}; {suggest(name, [*METHODS, 'FILE.py:CLASS'])}")
    return _outside_variant(name, architecture, options, sections)


def _outside_variant(
    reference: str, architecture: Architecture | None, options: dict[str, Any], sections: Sections
) -> Variant:
    from compogen.models.outside import describe

    file, name, digest = describe(reference)
    if name in METHODS or name in PLAIN_CONTROLS:
        raise InputError(f"{reference}: {name!r} is a built-in model's name in results; rename the class")
    try:
        canonical_json(options)
    except TypeError as error:
        raise InputError(f"the options of {name} must be numbers, text, lists or tables: {error}") from error
    model = ModelSpec(name=name, architecture=architecture, options=options, digest=digest)
    return Variant(model, sections, file.resolve())


def _select(variants: list[Variant], only: Sequence[str]) -> list[Variant]:
    """Words of one kind add up, and words of different kinds narrow each other."""
    kinds = (
        [set(variant.sections.items) for variant in variants],
        [
            {
                variant.sections.data.name,
                variant.dataset,
                Path(variant.dataset).name,
                Path(variant.dataset).stem,
            }
            for variant in variants
        ],
        [{variant.model.name} for variant in variants],
    )
    known = sorted({word for kind in kinds for words in kind for word in words})
    wanted = {word.strip() for given in only for word in given.split(",")}
    for word in sorted(wanted.difference(known)):
        raise InputError(
            f"{option('only', word)}: this study has no such item, data set or model; {suggest(word, known)}"
        )
    kept = set(range(len(variants)))
    for kind in kinds:
        if matching := {index for index, words in enumerate(kind) if words & wanted}:
            kept &= matching
    if not kept:
        raise InputError(f"no run of this study is in all of {', '.join(sorted(wanted))}")
    return [variants[index] for index in sorted(kept)]
