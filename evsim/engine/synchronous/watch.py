"""Noticing the changes that a round cannot hold back."""

from collections import deque
from collections.abc import Container, Iterable
from enum import Enum
from functools import cached_property
from operator import is_
from types import SimpleNamespace
from typing import Any

import numpy as np

from evsim.engine.synchronous.variables import Variable
from evsim.inspection.classes import is_own_class
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

_CONTAINERS = (list, tuple, set, frozenset, deque, dict, bytearray, np.ndarray)


class Watch:
    """Remembers the agents' fields, the world's attributes, the variables, and what is in them."""

    def __init__(self, world: Any, agents: Iterable[Agent], variables: list[Variable]) -> None:
        self._world = world
        self._variables = variables
        self._owners: list[tuple[Any, dict[str, Any]]] = []
        self._inside: dict[object, tuple[Any, Any, Any, str]] = {}
        self._can_change: dict[type, bool] = {}
        for owner in [*agents, world]:
            fields = dict(vars(owner))
            self._owners.append((owner, fields))
            for name, value in fields.items():
                if self._can_change.get(type(value), True) and not name.startswith("_evsim"):
                    self._remember(value, owner, name)
        for variable in variables:
            if variable.is_read_whole:
                self._remember(variable.value, None, variable.name)

    def check(self, unread: Container[str]) -> None:
        """An attribute of the world that nobody has read may have changed, as a tally does."""
        for variable in self._variables:
            if variable.get() is not variable.value:
                raise self._refusal(None, variable.name, "was set")
        for value, before, owner, name in self._inside.values():
            if owner is self._world and name in unread:
                continue
            now = _contents(value)
            if not (now == before if isinstance(now, bytes) else _same(now, before)):
                raise self._refusal(owner, name, "was changed in place")
        for owner, before in self._owners:
            if not _same(vars(owner).values(), before.values()):
                now = vars(owner)
                for name in sorted({*now, *before}):
                    changed = now.get(name, self) is not before.get(name, self)
                    is_tally = owner is self._world and name in unread
                    if changed and not (is_tally or is_cache(owner, name)):
                        how = "was set" if owner is self._world else "was set past __setattr__"
                        raise self._refusal(owner, name, how if name in now else "was deleted")

    def _remember(self, first: Any, owner: Any, name: str) -> None:
        values, can_change = [first], self._can_change
        # What a tally holds may also be read under another name.
        tally = name if owner is self._world else None
        while values:
            value = values.pop()
            kind = type(value)
            if kind not in can_change:
                can_change[kind] = _has_contents(kind)
            if can_change[kind] and (key := (id(value), tally)) not in self._inside:
                contents = _contents(value)
                self._inside[key] = value, contents, owner, name
                if not isinstance(contents, bytes):
                    values += [each for each in contents if can_change.get(type(each), True)]

    def _refusal(self, owner: Any, name: str, how: str) -> ModelError:
        if owner is None:
            return ModelError(
                f"{name} {how} in a synchronous round that also reads it, and a round holds back "
                "only agents' fields. Keep it in an agent's field, or store the new values apart "
                "and copy them over in a later update. For a cache, use functools.cache."
            )
        if owner is self._world:
            return ModelError(
                f"world.{name} {how} in a synchronous round, which holds back only agents' "
                "fields. Keep it in an agent's field. A tally on the world must be made in setup, "
                "and a round can add to it, with += or append, but not read it."
            )
        return ModelError(
            f"{type(owner).__name__}.{name} {how} in a synchronous round, which cannot hold that "
            f"back (on {owner!r}). Assign a new value to the field, as in "
            f"a.{name} = [*a.{name}, item]."
        )


def _has_contents(kind: type) -> bool:
    if issubclass(kind, Agent | Enum | type):
        return False
    library = kind.__module__.partition(".")[0]
    if issubclass(kind, (*_CONTAINERS, SimpleNamespace)) or library == "networkx":
        return True
    return hasattr(kind, "iloc") if library == "pandas" else is_own_class(kind)


def _contents(value: Any) -> list[Any] | bytes:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, np.ndarray):
        return [*value.flat] if value.dtype == object else value.tobytes()
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, _CONTAINERS):
        return [*value]
    if hasattr(type(value), "iloc"):
        return repr(value.to_numpy().tolist()).encode()
    slots = [
        getattr(value, name, None)
        for base in type(value).__mro__
        for name in vars(base).get("__slots__", ())
        if not name.startswith("__")
    ]
    attributes = getattr(value, "__dict__", {}).items()
    return [*(each for name, each in attributes if not is_cache(value, name)), *slots]


def is_cache(owner: Any, name: str) -> bool:
    """Whether a mere reading may set that attribute. networkx keeps its own under a dunder name."""
    return name.startswith("__") or isinstance(getattr(type(owner), name, None), cached_property)


def _same(now: Any, before: Any) -> bool:
    return len(now) == len(before) and all(map(is_, now, before))
