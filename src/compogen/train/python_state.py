"""What a user's method keeps in Python objects, outside its parameters, buffers and plain attributes.

A checkpoint holds the state of any random generator among these objects. It cannot hold the rest without pickle,
so it lists those that training has changed, and a run that resumes from it says so.
"""

import hashlib
import inspect
import pickle
import weakref
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from compogen.models.model import Model, Trainable
from compogen.models.randomness import GENERATOR_TYPES, set_state, state_of
from compogen.models.state import is_plain

_KNOWN_PACKAGES = ("builtins", "torch", "compogen")
_SAVED_OR_STATELESS = (Optimizer, LRScheduler, type, ModuleType, weakref.ref)


class PythonState:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._at_start = self._scan()

    def saved(self) -> dict[str, Any]:
        """The generators' states, and the names of the other objects that have changed since the start."""
        now = self._scan()
        unsaved = [name for name, scan in now.items() if not scan.matches(self._at_start.get(name))]
        states = {name: list(map(state_of, now[name].generators)) for name in now if name not in unsaved}
        return {"generators": states, "unsaved": unsaved}

    def restore(self, saved: Mapping[str, Any]) -> list[str]:
        """Restore the generators, and return the names of the objects that could not be restored."""
        for name, scan in self._scan().items():
            for generator, state in zip(scan.generators, saved["generators"].get(name, ()), strict=False):
                set_state(generator, state)
        return saved["unsaved"]

    def _scan(self) -> dict[str, "_Scan"]:
        saved = {*map(id, self._model.modules()), *map(id, self._model.state_dict(keep_vars=True).values())}
        return {name: _Scan(value, saved) for name, value in dict(_variables(self._model)).items()}


def _variables(model: Model) -> Iterator[tuple[str, Any]]:
    """The attributes of the user's modules, and the class attributes and globals of the method itself."""
    for path, module in model.named_modules():
        own = [kind for kind in type(module).__mro__ if kind.__module__.split(".")[0] not in _KNOWN_PACKAGES]
        for name, value in (vars(module) | module._buffers).items() if own else ():
            if name != "_buffers" and not is_plain(value):
                yield f"{path or 'self'}.{name}", value
        for scope in map(vars, own if isinstance(module, Trainable) else ()):
            functions = [inspect.unwrap(value) for value in scope.values() if inspect.isfunction(value)]
            for names in (scope, *(getattr(function, "__globals__", {}) for function in functions)):
                yield from (item for item in names.items() if not item[0].startswith(("__", "_abc_")))


class _Scan(pickle.Pickler):
    """Hashes all that an object refers to, and collects the generators in it. No pickle is kept or loaded."""

    def __init__(self, value: Any, saved_ids: set[int]) -> None:
        self._saved_ids, self._hash = saved_ids, hashlib.sha256()
        self.write = self._hash.update
        self.generators: list[Any] = []
        super().__init__(self)
        try:
            self.dump(value)
            self.digest: bytes | None = self._hash.digest()
        except Exception:  # an iterator, for one: there is no telling whether it has changed
            self.digest = None

    def matches(self, earlier: "_Scan | None") -> bool:
        return earlier is not None and self.digest is not None and self.digest == earlier.digest

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, GENERATOR_TYPES):
            state_of(value)  # raises for `random.SystemRandom`, which has none
            self.generators.append(value)
            return "generator"
        # A tensor with a gradient function was computed from the weights, as it will be in the next step.
        is_derived = isinstance(value, Tensor) and value.grad_fn is not None
        is_code = hasattr(type(value), "__get__")  # a function or a property
        skipped = id(value) in self._saved_ids or isinstance(value, _SAVED_OR_STATELESS)
        return "skipped" if skipped or is_derived or is_code else None
