"""A model's functions, classes and objects, each as the parts that a fork compares."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum, auto
from functools import partial
from numbers import Number
from pathlib import PurePath
from pickle import PickleError
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from evsim.checkpoint.schema import layout_of
from evsim.inspection.classes import body_of, is_own_class
from evsim.inspection.files import is_evsims, is_own
from evsim.inspection.parts import (
    GENERATORS,
    instructions,
    is_of_a_run,
    library_of,
    without_addresses,
    wrapped_by,
)
from evsim.inspection.source import changes_in
from evsim.inspection.usage import ABSENT, cells_of, enclosed, usage_of
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.interaction import Interaction
from evsim.model.process import Process
from evsim.model.row import Row, Update
from evsim.pickling.modules import LeftOut
from evsim.pickling.unpickler import Loaded

WHOLE = "whole"  # The kind of a value that has no parts.
_PLAIN = (Number, np.generic, str, bytes, range, PurePath, type(None))
_STATEFUL = (Agent, LeftOut, *GENERATORS)


class Role(Enum):
    PARAMETER = auto()
    FIXED = auto()  # Code, or a field's default: a change would come too late.
    STATE = auto()  # The model's code assigns to it.
    EITHER = auto()  # A list, say, which the run may have changed under another name.


class Part(NamedTuple):
    value: Any
    role: Role
    set: Callable[[Any], object] | None = None  # None within a value that cannot be changed.


def kind_of(value: Any) -> tuple[Any, ...] | None:
    """Equal for two values whose parts can be compared, or that are equal and have none.

    None for what belongs to a run, such as an agent or a random generator.
    """
    kind = type(value)
    if isinstance(value, Enum):
        return WHOLE, kind.__name__, value.name
    if value is ABSENT or isinstance(value, _PLAIN):
        return WHOLE, value if value == value else "nan"
    if isinstance(value, np.ndarray):
        return WHOLE, value.shape, repr(value.tolist())
    if kind.__module__.startswith("shapely.") and hasattr(kind, "wkb"):  # Its slots hold addresses.
        return WHOLE, value.wkb
    if isinstance(value, set | frozenset):
        return WHOLE, sorted(repr(kind_of(item)) for item in value)
    if isinstance(value, tuple | list | dict):
        return kind.__name__, [*map(kind_of, value)] if isinstance(value, dict) else len(value)
    if isinstance(value, FunctionType):
        return "function", instructions(value.__code__)
    if isinstance(value, type):
        return ("class", value.__name__) if is_own_class(value) else (WHOLE, value)
    if isinstance(value, ModuleType):
        return ("module",) if is_own(value) else (WHOLE, value)
    is_running = is_of_a_run(value) and not hasattr(kind, "__set__")
    if is_running or isinstance(value, _STATEFUL) or kind.__module__ == "itertools":
        return None
    if wrapped_by(value) or hasattr(value, "__dict__") or layout_of(kind).slots:
        return "object", kind.__name__
    return WHOLE, without_addresses(repr(value))


def is_foreign(value: Any) -> bool:
    """Whether it is an object of another library, which can only be replaced whole."""
    kind = type(value)
    if wrapped_by(value) or hasattr(value, "__wrapped__"):
        return False
    described = is_own_class(kind) or any(map(is_evsims, kind.__mro__))
    return not described and kind_of(value) == ("object", kind.__name__)


def put(owner: Any, name: str, value: Any) -> None:
    if value is ABSENT:
        vars(owner).pop(name, None)
    else:
        layout_of(type(owner)).put(owner, {name: value})


class Parts:
    """Gives a value's parts, with the role that the loaded code suggests for each."""

    def __init__(self, loaded: Loaded) -> None:
        self.assigned: dict[int, dict[str, Any]] = {}  # What was set on each object, by its id.
        self._originals = loaded.originals
        self._variables, self._attributes = set[str](), set[str]()
        self._changed, self._changed_within = set[str](), set[str]()
        for function in loaded.functions:
            self._note(function.__code__)

    def of(self, value: Any, role: Role) -> dict[Any, Part]:
        if isinstance(value, tuple):
            return {at: Part(item, role) for at, item in enumerate(value)}
        if isinstance(value, list | dict):
            keys = [*value] if isinstance(value, dict) else range(len(value))
            return {
                at: Part(value[key], role, partial(value.__setitem__, key))
                for at, key in enumerate(keys)
            }
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, ModuleType):
            return self._of_variables(vars(value), vars(value), self._variables | self._attributes)
        if isinstance(value, type):
            return self._of_class(value)
        if wrapped := wrapped_by(value):
            return self.of(wrapped, role)
        if hasattr(value, "__wrapped__"):
            return self.of((value.__wrapped__,), role)
        return self._of_object(value, role)

    def unset(self, owner: Any, name: str) -> Part:
        """An attribute that only the other model's object has."""
        return Part(ABSENT, Role.PARAMETER, partial(self._set, owner, name))

    def _of_function(self, function: FunctionType) -> dict[Any, Part]:
        code, keywords = function.__code__, function.__kwdefaults__ or {}
        names = [read.name for read in usage_of(code).reads if read.is_global]
        variables = {} if library_of(function) else function.__globals__
        parts = self._of_variables(variables, names, self._variables)
        for name, value in enclosed(function).items():
            setter = partial(setattr, cells_of(function)[name], "cell_contents")
            parts[name] = Part(value, self._role(name, value, self._variables), setter)
        for name, value in keywords.items():
            parts[name] = Part(value, Role.PARAMETER, partial(keywords.__setitem__, name))
        setter = partial(setattr, function, "__defaults__")
        return parts | {0: Part(function.__defaults__, Role.PARAMETER, setter)}

    def _of_variables(
        self, variables: dict[str, Any], names: Iterable[str], assigned: Container[str]
    ) -> dict[Any, Part]:
        parts = {}
        for name in names:
            if name in variables and not name.startswith("__"):
                value = variables[name]
                role = self._role(name, value, assigned)
                role = Role.FIXED if _is_code(value) and role is not Role.STATE else role
                parts[name] = Part(value, role, partial(variables.__setitem__, name))
        return parts

    def _of_class(self, cls: type) -> dict[Any, Part]:
        fields = checks.annotated(cls) if issubclass(cls, Agent) else ()
        parts: dict[Any, Part] = {0: Part(cls.__bases__, Role.FIXED)}
        for name, value in body_of(cls).items():
            role = self._role(name, value, () if name in fields else self._attributes)
            fixed = id(cls) in self._originals or name in fields or _is_code(value)
            role = Role.FIXED if fixed and role is not Role.STATE else role
            parts[name] = Part(value, role, partial(type.__setattr__, cls, name))
        return parts

    def _of_object(self, value: Any, role: Role) -> dict[Any, Part]:
        kind: Any = type(value)
        layout = layout_of(kind)
        hashable = isinstance(value, Hashable)
        frozen = is_dataclass(kind) and hashable and not isinstance(value, Row | Update | Process)
        parts: dict[Any, Part] = {0: Part(kind, Role.FIXED)}
        if is_foreign(value) and kind.__reduce__ is not object.__reduce__:
            # What is written in C, as the inside of a pandas table is, has no attributes to see.
            with suppress(TypeError, PickleError):
                return parts | {1: Part(value.__reduce__()[1:3], role)}
        for name, item in layout.held_by(value).items():
            if name in layout.rebuilt:
                continue
            if is_evsims(kind) and not isinstance(value, Interaction):
                own = Role.PARAMETER  # No run changes these.
            else:  # A run changes its own copy of an interaction, and not the model's.
                unchanged = frozen or isinstance(value, Interaction)
                own = self._role(name, item, () if unchanged else self._attributes)
            own = Role.EITHER if role is Role.EITHER and own is Role.PARAMETER else own
            parts[name] = Part(item, own, None if frozen else partial(self._set, value, name))
        return parts

    def _role(self, name: str, value: Any, assigned: Container[str]) -> Role:
        if name in assigned:
            return Role.STATE
        if isinstance(value, list | dict | set | deque | np.ndarray) or is_foreign(value):
            if name in (self._changed_within if is_foreign(value) else self._changed):
                return Role.STATE
            return Role.PARAMETER if type(value).__module__.startswith("scipy.") else Role.EITHER
        return Role.PARAMETER

    def _set(self, owner: Any, name: str, value: Any) -> None:
        self.assigned.setdefault(id(owner), {})[name] = value
        put(owner, name, value)

    def _note(self, code: CodeType) -> None:
        usage = usage_of(code)
        self._variables |= usage.assigned_variables
        if code.co_name not in ("__init__", "__post_init__"):
            self._attributes |= usage.assigned_attributes
        for names in changes_in(code):
            self._changed.update(names[:1])
            self._changed_within.update(names)


def _is_code(value: Any) -> bool:
    return isinstance(value, FunctionType | type | property | classmethod | staticmethod)
