"""Rewrite docs/python.md from the docstrings of the public names.

From the repository's root: .venv/bin/python -m scripts.reference
"""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import compogen

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
INTRODUCTION = """# Python reference

Every public name, from its docstring. All else in the package is private.
"""


def reference() -> str:
    members = list(_members(compogen))
    index = ", ".join(f"[`{_short(name)}`](#{name.replace('.', '').lower()})" for name, _ in members)
    return "\n".join([INTRODUCTION, index + "\n", *(_entry(name, value) for name, value in members)])


def _members(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Functions, then classes, then the members of submodules."""
    values = {name: getattr(module, name) for name in module.__all__}
    for name in sorted(
        values, key=lambda name: (inspect.ismodule(values[name]), inspect.isclass(values[name]))
    ):
        if inspect.ismodule(values[name]):
            yield from (
                (f"{module.__name__}.{name}.{inner.rpartition('.')[2]}", v)
                for inner, v in _members(values[name])
            )
        else:
            yield f"{module.__name__}.{name}", values[name]


def _short(name: str) -> str:
    return name.removeprefix("compogen.")


def _entry(name: str, value: Any) -> str:
    lines = [f"## {name}\n"]
    if not inspect.isclass(value) or issubclass(value, (compogen.Tokens, compogen.Encoded, compogen.Slots)):
        lines.append(f"`{name.rpartition('.')[2]}{_signature(value)}`\n")
    lines.append(_markdown(inspect.getdoc(value) or ""))
    if inspect.isclass(value) and (methods := list(_methods(value))):
        lines += [*methods, ""]
    return "\n".join(lines)


def _methods(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        if not name.startswith("_") and (is_property or inspect.isfunction(member)) and member.__doc__:
            yield f"- `{name}{'' if is_property else _signature(member)}`: {' '.join(member.__doc__.split())}"


def _signature(function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _markdown(docstring: str) -> str:
    blocks = []
    for block in docstring.split("\n\n"):
        heading, _, body = block.partition("\n")
        if block.startswith(">>>"):
            block = f"```python\n{block}\n```"
        elif heading in ("Args:", "Raises:", "Attributes:"):
            items = [" ".join(item.split()).partition(": ") for item in re.split(r"\n(?= {4}\S)", body)]
            lead = "Raises " * (heading == "Raises:")
            block = "\n".join(f"- {lead}`{name}`: {text}" for name, _, text in items)
        elif heading == "Returns:":
            block = "Returns: " + " ".join(body.split())
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
