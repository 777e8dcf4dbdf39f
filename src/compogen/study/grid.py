"""From a study file to its list of variants: each model's entry, with its sweeps expanded."""

import inspect
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compogen.errors import CompogenWarning, InputError, option, suggest
from compogen.formats.python_file import import_file, imports_of
from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.data import Roles
from compogen.spec.fields import canonical_json, digest_of
from compogen.spec.model import Architecture, ModelSpec, options_schema
from compogen.study.document import (
    ADDED,
    SECTIONS,
    Additions,
    Document,
    Overrides,
    StudySource,
    merge,
    read_document,
)
from compogen.study.schema import Launching, Sections, StudyFile, validate

_LISTS_THAT_ARE_NOT_SWEEPS = tuple(f"data.{role}" for role in Roles.model_fields)


@dataclass(frozen=True)
class Variant:
    """One model with one choice of every setting. It makes a run for each seed."""

    model: ModelSpec
    sections: Sections
    code_file: Path | None
    given_options: frozenset[str] = frozenset()
    """The options of a built-in method that the study sets itself."""

    def model_for(self, channels: int) -> ModelSpec:
        """The model with the defaults that depend on the images' number of channels."""
        defaults = self.model.method.defaults_for(channels) if self.model.method else {}
        unset = {key: value for key, value in defaults.items() if key not in self.given_options}
        return self.model.model_copy(update={"options": self.model.options | unset})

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


def load_study(
    study: StudySource, *, overrides: Overrides = (), only: Sequence[str] = (), add: Additions = ()
) -> Study:
    document = read_document(study, overrides, add)
    file = validate(StudyFile, document)
    shared = {key: document[key] for key in (*SECTIONS, "seeds") if key in document}
    variants = [_variant(choice) for entry in file.models for choice in _expand_entry(merge(shared, entry))]
    launching = Launching(**{key: getattr(file, key) for key in Launching.model_fields})
    chosen = [_with_class(variant) for variant in _select(variants, only)]
    return Study(name_of(study), chosen, file.controls, launching)


def name_of(study: StudySource) -> str:
    return "study" if isinstance(study, Mapping) else Path(study).stem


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
        key: value if isinstance(value, list) and prefix + key not in _LISTS_THAT_ARE_NOT_SWEEPS else [value]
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

    if name in METHODS:
        architecture = _pop_architecture(options) if METHODS[name].widths else None
        validate(options_schema(name), options, "models.")
        model = ModelSpec(name=name, architecture=architecture, options=options)
        return Variant(model, sections, None, frozenset(options))
    if ".py" not in name:
        raise InputError(f"unknown model {name!r}; {suggest(name, [*METHODS, 'FILE.py:CLASS'])}")
    return _outside_variant(name, options, sections)


def _pop_architecture(options: Document) -> Architecture:
    return validate(Architecture, options.pop("architecture", {}), "models.architecture.")


def _outside_variant(reference: str, options: Document, sections: Sections) -> Variant:
    from compogen.models.outside import describe

    file, name, digest = describe(reference)
    if name in METHODS or name in PLAIN_CONTROLS:
        raise InputError(f"{reference}: {name!r} is a built-in model's name in results; rename the class")
    try:
        canonical_json(options)
    except TypeError as error:
        raise InputError(f"the options of {name} must be numbers, text, lists or tables: {error}") from error
    return Variant(ModelSpec(name=name, options=options, digest=digest), sections, file.resolve())


def _with_class(variant: Variant) -> Variant:
    """Complete an outside method's spec with what only its class can tell. This runs the file."""
    if variant.code_file is None:
        return variant
    from compogen.models import Model
    from compogen.models.loading import class_in

    spec, options = variant.model, dict(variant.model.options)
    module = import_file(variant.code_file, spec.digest)
    kind, imports = class_in(module, spec.name, variant.code_file), imports_of(module)
    if not issubclass(kind, Model):
        told: Document = {"architecture": _pop_architecture(options)}
    else:
        told = {"own_networks": True, "supervised": kind.supervised}
        if "architecture" in options and "architecture" not in inspect.signature(kind).parameters:
            del options["architecture"]
            message = f"{spec.name} has networks of its own, so models.architecture does not apply to it"
            warnings.warn(message, CompogenWarning, stacklevel=2)
    told["imports"] = digest_of(imports) if imports else None
    return replace(variant, model=ModelSpec(name=spec.name, digest=spec.digest, options=options, **told))


def _select(variants: list[Variant], only: Sequence[str]) -> list[Variant]:
    """Words of one kind add up, and words of different kinds narrow each other. Additions always stay."""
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
    return [
        variant for index, variant in enumerate(variants) if index in kept or ADDED in variant.sections.items
    ]
