"""Refusing `type(agent) is Sheep` in a compiled run's Python code, where it would be false.

An agent's fields lie in a row, so its real class is a hidden subclass, and nothing can answer for
`is`. The test is found in the bytecode of the functions that the run's Python code names.
"""

import linecache
import sysconfig
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from evsim.compiled.dependencies import (
    METHODS,
    MOST_ITEMS,
    is_evsim_object,
    look_up,
    names_on,
    package_of,
    read,
)
from evsim.compiled.kinds import literal
from evsim.inspection.identity_tests import CONSTANT, TYPE_OF, Operand, identity_tests
from evsim.inspection.usage import ABSENT, nested, usage_of
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction

_INSTALLED = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")
# Speed: a model's data may be vast, so only this many items, and objects of a class, are searched.
_SAMPLE, _MOST_ALIKE = 10, 200


class ClassTests:
    """`compiled` gives the functions that only compiled code runs, where `is` is right."""

    def __init__(self, compiled: Callable[[], Iterable[Any]]) -> None:
        self._compiled = compiled
        self._checked: dict[int, Any] = {}  # By id, as code is slow to hash.

    def check(self, *functions: Any) -> None:
        """Each function's code is searched once."""
        for function in functions:
            inner = function
            while isinstance(inner, partial | MethodType):
                inner = inner.func if isinstance(inner, partial) else inner.__func__
            key: Any = inner.__code__ if isinstance(inner, FunctionType) else type(inner)
            key = function if isinstance(function, Interaction) else key
            if id(key) in self._checked:
                continue
            is_bare = type(function) is FunctionType and not vars(function)
            if not (is_bare and package_of(function) == "evsim"):  # Speed: a search stops at it.
                search = _Search(self._compiled(), package_of(inner))
                search.attributes.add("__call__")
                if isinstance(function, Interaction):  # That of an update, which runs in Python.
                    search.attributes |= {"trigger", "prerequisite", "begin", "effect"}
                search.visit(function, root=True)
                search.finish()
            self._checked[id(key)] = key

    def check_caller(self, frame: FrameType) -> None:
        """For code that the run does not call, such as a script that looks at the agents after."""
        if id(code := frame.f_code) not in self._checked:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package != "evsim":
                search = _Search(self._compiled(), package)
                # A script's named functions are searched only if it goes on to name them.
                scope = ChainMap(frame.f_globals, frame.f_builtins)
                search.read(code, lambda name: scope.get(name, ABSENT), named=False)
                search.finish()
            self._checked[id(code)] = code


class _Search:
    def __init__(self, compiled: Iterable[Any], package: str) -> None:
        self.attributes: set[str] = set()
        self._package = package
        self._compiled = {id(function) for function in compiled}
        self._visited: dict[int, Any] = {}
        self._waiting: list[Any] = []
        self._holders: list[tuple[Any, set[str]]] = []  # With the attributes already followed.
        self._instances: Counter[type] = Counter()
        self._passes_type = False
        self._suspects: list[tuple[CodeType, int]] = []  # Wrong if a type(...) can get there.

    def visit(self, value: Any, root: bool = False) -> None:
        if (
            value is not ABSENT
            and id(value) not in self._visited
            and (root or id(value) not in self._compiled)
        ):
            self._visited[id(value)] = value
            self._instances[type(value)] += 1
            is_code = callable(value) or isinstance(value, (*METHODS, ModuleType))
            if is_code or self._instances[type(value)] <= _MOST_ALIKE:
                self._waiting.append(value)

    def read(
        self, outer: CodeType, variable_named: Callable[[str], Any], named: bool = True
    ) -> None:
        def value_of(operand: Operand) -> Any:
            value = variable_named(operand[0]) if operand else ABSENT
            for name in operand[1:]:
                value = ABSENT if value is ABSENT else read(value, name)
            return value

        usage = usage_of(outer, named)
        self.attributes.update(name for _, name in usage.attributes)
        values = {variable.name: variable_named(variable.name) for variable in usage.reads}
        for value in values.values():
            self.visit(value)
        has_type = values.get("type") is type or values.get("type") is ABSENT
        for code in nested(outer, named):
            tests, passes_type = identity_tests(code)
            self._passes_type |= has_type and passes_type
            for first, second, line in tests:
                for one, other in ((first, second), (second, first)):
                    value = value_of(other)
                    is_family = isinstance(value, type) and issubclass(value, Agent)
                    unknown = value is ABSENT and other not in (TYPE_OF, CONSTANT)
                    if one == TYPE_OF and has_type and (is_family or unknown):
                        raise _refusal(code, line)
                    if is_family and value_of(one) is ABSENT and one[-1:] != ("__class__",):
                        self._suspects.append((code, line))

    def finish(self) -> None:
        while self._waiting:
            while self._waiting:
                for part in self._parts(self._waiting.pop()):
                    self.visit(part)
            for holder, followed in self._holders:
                for name in names_on(holder, sorted(self.attributes - followed)):
                    self.visit(look_up(holder, name))
                followed |= self.attributes
        if self._passes_type and self._suspects:
            raise _refusal(*self._suspects[0])

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, FunctionType):
            package, file = package_of(value), value.__code__.co_filename
            if package != "evsim" and (package == self._package or not file.startswith(_INSTALLED)):
                self.read(value.__code__, partial(read, value))
                yield from (value.__defaults__, value.__kwdefaults__)
            yield vars(value).get("__wrapped__")
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, staticmethod | classmethod | property):
            yield value.fget if isinstance(value, property) else value.__func__
        elif isinstance(value, dict | list | tuple):
            items = [*islice(value.values() if isinstance(value, dict) else value, MOST_ITEMS)]
            yield from (*items[:_SAMPLE], *filter(callable, items))
        elif isinstance(value, Agent):
            yield value.__class__
        elif literal(value) is None and not is_evsim_object(value):
            self._holders.append((value, set()))
            if isinstance(value, type) and issubclass(value, Agent) and value is not Agent:
                yield from value.__subclasses__()


def _refusal(code: CodeType, line: int) -> ModelError:
    message = (
        f"{code.co_filename}, line {line}: in a compiled run, Python code cannot test type(agent) "
        "with 'is'. Write ==, or isinstance(agent, Family)."
    )
    source = linecache.getline(code.co_filename, line).strip()
    return ModelError(f"{message}\n    {source}" if source else message)
