"""Finding what a round's code reads outside the agents and the world, by the names in that code."""

import sys
from collections.abc import Callable
from functools import cached_property, partial
from inspect import getattr_static
from types import (
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from evsim.engine.synchronous.uses import Use, uses
from evsim.inspection.classes import is_own_class
from evsim.inspection.files import COPY, is_own
from evsim.model.interaction import Interaction

_METHODS = ("trigger", "prerequisite", "duration", "patience", "begin", "effect", "abandon")
_MISSING = object()


class Variable(NamedTuple):
    """A global, a closure's variable, a bound argument, or an attribute of one of them."""

    name: str
    get: Callable[[], Any]
    value: Any
    is_read_whole: bool  # And not just for one of its attributes.


def variables_read(actions: list[Any], families: list[type], world: type) -> list[Variable]:
    """By those interactions and functions, and by the model's own functions that they name."""
    search = _Search(families, world)
    for action in actions:
        if isinstance(action, Interaction):
            for method in _METHODS:
                search.attribute(action, (method,), True)
        else:
            search.call(action)
    return search.found


def functions_named(function: Any, families: list[type], world: type) -> list[FunctionType]:
    """That function and those that it names, as far as they are the model's own."""
    search = _Search(families, world)
    search.call(function)
    return search.functions


class _Search:
    def __init__(self, families: list[type], world: type) -> None:
        self.found: list[Variable] = []
        self.functions: list[FunctionType] = []
        self._families = families
        self._world = world
        self._seen: set[object] = set()

    def call(self, function: Any, /, *given: Any, **named: Any) -> None:
        if isinstance(function, partial):
            self.call(function.func, *function.args, *given, **function.keywords | named)
        elif isinstance(function, MethodType):
            self.call(function.__func__, function.__self__, *given, **named)
        elif isinstance(function, FunctionType):
            key = (function, *map(id, given), *map(id, named.values()))
            if self._is_new(key) and _is_own_function(function):
                self.functions.append(function)
                self._read_code(function, given, named)
        elif not isinstance(function, type) and _has_own_attributes(function):
            for method in ("__call__", "__getitem__"):
                self.attribute(function, (method,), False)

    def attribute(self, owner: Any, path: tuple[str, ...], reads: bool) -> None:
        if not self._is_new((id(owner), path, reads)):
            return
        name, is_class = path[0], isinstance(owner, type)
        kind = owner if is_class else type(owner)
        if isinstance(getattr_static(kind, name, None), cached_property):  # A reading sets it.
            return
        label = owner.__name__ if isinstance(owner, ModuleType) else kind.__name__
        self._variable(f"{label}.{name}", partial(_attribute, owner, name), path[1:], reads)
        for base in kind.__mro__:  # All of them, for `super()`.
            member = vars(base).get(name)
            if isinstance(member, classmethod):
                self.call(member.__func__, kind)
            elif isinstance(member, staticmethod):
                self.call(member.__func__)
            elif isinstance(member, FunctionType | property):
                method = member.fget if isinstance(member, property) else member
                self.call(method, *([] if is_class else [owner]))

    def _read_code(self, function: FunctionType, given: Any, named: dict[str, Any]) -> None:
        code = function.__code__
        names = code.co_varnames[: code.co_argcount]
        arguments = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
        arguments |= (function.__kwdefaults__ or {}) | dict(zip(names, given, strict=False)) | named
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for use in uses(code):
            name, get = use.variable, None
            if name is None:
                self._family_attribute(use)
            elif use.is_global:
                get = partial(function.__globals__.get, name)
            elif name in arguments:
                get = partial(arguments.get, name)
            elif name in cells:
                get = partial(_contents, cells[name])
            if name and get:
                self._variable(name, get, use.attributes, use.reads)

    def _family_attribute(self, use: Use) -> None:
        """Any object may be an agent, unless it is asked for what the world has."""
        name = use.attributes[0]
        if not hasattr(self._world, name) and not name.startswith("__"):
            for family in self._families:
                if any(name in vars(base) for base in family.__mro__):
                    self.attribute(family, use.attributes, use.reads)

    def _variable(
        self, name: str, get: Callable[[], Any], path: tuple[str, ...], reads: bool
    ) -> None:
        value = get()
        goes_on = bool(path) and _has_own_attributes(value)
        if reads:
            self.found.append(Variable(name, get, value, not goes_on))
        if goes_on:
            self.attribute(value, path, reads)
        else:
            self.call(value)

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _has_own_attributes(value: Any) -> bool:
    """Whether they are the model's, and all that it holds. Not so of an agent or a kind of dict."""
    if isinstance(value, ModuleType):
        return is_own(value)
    if isinstance(value, type):
        return is_own_class(value)
    if isinstance(value, Interaction | SimpleNamespace):
        return True
    return all(is_own_class(base) for base in type(value).__mro__[:-1])


def _is_own_function(function: FunctionType) -> bool:
    module = sys.modules.get(function.__module__)
    return module is None or COPY in function.__globals__ or is_own(module)


def _attribute(owner: Any, name: str) -> Any:
    """Runs no code of the model's."""
    value = getattr_static(owner, name, _MISSING)
    return getattr(owner, name, _MISSING) if type(value) is MemberDescriptorType else value


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING
