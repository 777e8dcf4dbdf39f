"""The kinds of split, and reading the text that names one, such as `composition:0.5,train=0.1`."""

import re
from typing import Any

from compogen.data.splits.camposampiero import Camposampiero
from compogen.data.splits.composition import Composition
from compogen.data.splits.conditions import CLAUSE, read_condition
from compogen.data.splits.extrapolation import Extrapolation
from compogen.data.splits.groups import Groups
from compogen.data.splits.holdout import Holdout
from compogen.data.splits.interpolation import Interpolation
from compogen.data.splits.kind import SplitSpec
from compogen.data.splits.montero import Montero
from compogen.data.splits.orthotopic import Orthotopic
from compogen.data.splits.random import Random
from compogen.data.splits.rotate import Rotate
from compogen.data.splits.schott import Schott
from compogen.data.splits.uselis import Uselis
from compogen.errors import InputError, suggest

KINDS = {
    kind.kind: kind
    for kind in (
        Random,
        Interpolation,
        Extrapolation,
        Composition,
        Orthotopic,
        Holdout,
        Rotate,
        Groups,
        Montero,
        Schott,
        Camposampiero,
        Uselis,
    )
}
REGION = re.compile(r"[,&]\s*validation\s*=\s*\((.*)\)\s*(?=[,&]|$)")


def kind_of(text: str) -> str:
    return re.split("[:,]", text)[0].strip().lower().replace("hold-out", "holdout")


def parse_split(text: str) -> SplitSpec:
    """Read a spec.

    >>> str(parse_split("Composition, train=.10"))
    'composition:0.5,train=0.1'
    """
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"split {text!r}: {error}") from None


def _parse(text: str) -> SplitSpec:
    if kind_of(text) not in KINDS:
        raise InputError(f"no such kind of split, and no such file; {suggest(kind_of(text), KINDS)}")
    kind, options = KINDS[kind_of(text)], dict[str, Any]()
    if kind is not Rotate and (region := REGION.search(text)):
        text, options["validation"] = REGION.sub("", text), _parse(region[1])
        if options["validation"].train or options["validation"].validation:
            raise InputError("a validation region takes no train= or validation= of its own")
    rest = re.split("[:,]", text, maxsplit=1)[1:]
    parts = [part.strip() for part in re.split("[,&]", rest[0])] if rest else []
    argument = kind.default
    if parts and kind.read_argument and not CLAUSE.fullmatch(parts[0]):
        argument = kind.read_argument(parts.pop(0))

    conditions = set()
    for clause in map(read_condition, parts):
        if clause.factor in options and clause.operator == "=":
            raise InputError(f"{clause.factor}= is given twice")
        if clause.factor in kind.options and clause.operator == "=":
            options[clause.factor] = kind.options[clause.factor]("|".join(clause.values))
        elif clause.operator in kind.operators:
            conditions.add(clause)
        else:
            raise InputError(
                f"{kind.kind} has no option {str(clause)!r}; {suggest(clause.factor, kind.options)}"
            )
    if argument is None and not conditions:
        raise InputError(f"name {kind.summary}")
    if "factors" in options and conditions:
        raise InputError("factors= has no meaning here; leave it out")
    return kind(argument, tuple(sorted(conditions)), **options)
