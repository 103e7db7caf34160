"""A family's fields and their defaults."""

from collections.abc import Collection
from copy import deepcopy
from enum import Enum
from inspect import getattr_static
from typing import Any

from evsim.engine.processes.linear import linear_fields
from evsim.model import checks
from evsim.model.agent import READ_ONLY, Agent
from evsim.model.errors import ModelError, suggest

_IMMUTABLE = (int, float, str, bytes, Enum, type(None))


class Fields:
    def __init__(self, cls: type[Agent]) -> None:
        self._cls = cls
        self._name = cls.__name__
        self.linear = linear_fields(cls)
        self.names = [*dict.fromkeys([*checks.annotated(cls), *self.linear])]
        defaults = {name: getattr(cls, name) for name in self.names if hasattr(cls, name)}
        defaults |= {name: linear.value for name, linear in self.linear.items()}
        self.required = [name for name in self.names if name not in defaults]
        self.shared = {k: v for k, v in defaults.items() if isinstance(v, _IMMUTABLE)}
        self.copied = {
            k: v for k, v in defaults.items() if not isinstance(v, (*_IMMUTABLE, property))
        }

    def are_stored(self, names: Collection[str]) -> bool:
        """Whether all are fields that can be read without running any code of the model's."""
        defaults = [getattr_static(self._cls, name, None) for name in names]
        return {*names} <= {*self.names} and not any(hasattr(each, "__get__") for each in defaults)

    def values(self, given: dict[str, Any], kept: Collection[str] = ()) -> dict[str, Any]:
        """The fields of a new member: its own copy of the defaults, overridden by `given`."""
        family = self._name
        for name in given:
            if name not in self.names:
                advice = suggest(name, self.names)
                if hasattr(self._cls, name):
                    advice = f"A field needs an annotation, as in '{name}: float = 0.0'."
                raise ModelError(f"{family} has no field {name!r}. {READ_ONLY.get(name, advice)}")
            if name in self.linear:  # Before anything has changed.
                checks.number(given[name], f"{family}.{name}")
        for name in self.required:
            if name not in given and name not in kept:
                verb = "become" if kept else "spawn"
                raise ModelError(f"{family}.{name} has no default: pass {name}=... to {verb}.")
        values = self.shared.copy()
        if self.copied:
            values.update(deepcopy(self.copied))
        values.update(given)
        return values
