"""Refusing `type(agent) is Sheep` in a compiled run's Python code, where it would be false.

An agent's fields lie in a row, so its real class is a hidden subclass, and nothing can answer for
`is`. The test is found in the bytecode of the functions that the run's Python code names.
"""

import dis
import linecache
import sysconfig
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from inspect import getattr_static
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from evsim.compiled.kinds import literal
from evsim.compiled.survey import (
    ABSENT,
    METHODS,
    MOST_ITEMS,
    code_objects,
    is_machinery,
    package_of,
    read,
)
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction

_INSTALLED = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")
# Speed: a model's data may be vast, so only this many items, and objects of a class, are searched.
_SAMPLE, _MOST_ALIKE = 10, 200
_NAMES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_TESTS = ("IS_OP", "COMPARE_OP", "CONTAINS_OP")
_NO_RESULT = ("POP_", "STORE_", "JUMP", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "KW_NAMES", "PRECALL")

# An operand is a name and its attributes, or one of these.
Operand = tuple[str, ...]
_UNKNOWN: Operand = ()
_TYPE_OF, _CONSTANT = ("type()",), ("0",)


class _Uses(NamedTuple):
    names: frozenset[str]
    attributes: frozenset[str]
    identity_tests: list[tuple[Operand, Operand, int]]  # With the line.
    passes_type: bool  # Whether a type(...) may be kept or passed on, and not just looked at.


@lru_cache(maxsize=4096)
def _uses(code: CodeType) -> _Uses:
    """It follows the stack in a straight line, which is enough within one expression."""
    names: set[str] = set()
    attributes, tests = set(), []
    stack: list[Operand] = []
    types: set[str] = set()  # The variables that were given a type(...).
    unspent = 0  # Uses of `type` that no comparison or attribute has taken.
    for instruction in dis.get_instructions(code):
        operation, value = instruction.opname, instruction.argval
        effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
        stack[:0] = [_UNKNOWN] * (abs(effect) + 2 - len(stack))
        if operation.startswith("STORE_") and stack[-1] == _TYPE_OF:
            types.add(value[0] if type(value) is tuple else value)
        unspent += operation in _NAMES and value == "type"
        if operation in _TESTS or operation in _ATTRIBUTES:
            unspent -= stack[-2 if operation in _TESTS else -1 :].count(_TYPE_OF)
        if operation == "IS_OP":
            line = instruction.positions and instruction.positions.lineno
            tests.append((stack[-2], stack[-1], line or code.co_firstlineno))
        if operation in _NAMES or "LOAD_FAST" in operation:
            loaded = [*value] if type(value) is tuple else [value]
            if operation.startswith("STORE_"):  # One instruction stores and then loads.
                del stack[-1], loaded[0]
            stack += [_UNKNOWN] * (effect - len(loaded))
            known = operation in _NAMES
            stack += [_TYPE_OF if n in types else (n,) if known else _UNKNOWN for n in loaded]
            names.update(loaded if known else ())
        elif operation in _ATTRIBUTES:
            attributes.add(value)
            owner = _UNKNOWN if stack[-1] == _TYPE_OF else stack[-1]
            stack[-1:] = [_UNKNOWN] * effect + [(*(owner or ("",)), value)]
        elif effect > 0:
            stack += [_CONSTANT if operation == "LOAD_CONST" else _UNKNOWN] * effect
        elif operation.startswith(_NO_RESULT):
            del stack[len(stack) + effect :]
        else:
            of_type = operation == "CALL" and ("type",) in stack[effect - 1 :][:2]
            stack[effect - 1 :] = [_TYPE_OF if of_type else _UNKNOWN]
    return _Uses(frozenset(names), frozenset(attributes), tests, bool(unspent or types))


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
            if id(key) not in self._checked:
                search = _Search(self._compiled(), package_of(inner))
                search.attributes.add("__call__")
                if isinstance(function, Interaction):  # That of an update, which runs in Python.
                    search.attributes |= {"trigger", "prerequisite", "begin", "effect"}
                search.meet(function, root=True)
                self._finish(search, key)

    def check_caller(self, frame: FrameType) -> None:
        """For code that the run does not call, such as a script that looks at the agents after."""
        if id(code := frame.f_code) not in self._checked:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            search = _Search(self._compiled(), package)
            if package != "evsim":
                # A script's named functions are searched only if it goes on to name them.
                parts = [c for c in code_objects(code) if c is code or c.co_name.startswith("<")]
                scope = ChainMap(frame.f_globals, frame.f_builtins)
                search.read(parts, lambda name: scope.get(name, ABSENT))
            self._finish(search, code)

    def _finish(self, search: "_Search", key: Any) -> None:
        search.finish()
        self._checked[id(key)] = key


class _Search:
    def __init__(self, compiled: Iterable[Any], package: str) -> None:
        self.attributes: set[str] = set()
        self._package = package
        self._compiled = {id(function) for function in compiled}
        self._met: dict[int, Any] = {}
        self._waiting: list[Any] = []
        self._holders: list[tuple[Any, set[str]]] = []  # With the attributes already followed.
        self._instances: Counter[type] = Counter()
        self._passes_type = False
        self._suspects: list[tuple[CodeType, int]] = []  # Wrong if a type(...) can get there.

    def meet(self, value: Any, root: bool = False) -> None:
        if id(value) not in self._met and (root or id(value) not in self._compiled):
            self._met[id(value)] = value
            self._instances[type(value)] += 1
            is_code = callable(value) or isinstance(value, (*METHODS, ModuleType))
            if is_code or self._instances[type(value)] <= _MOST_ALIKE:
                self._waiting.append(value)

    def read(self, parts: Iterable[CodeType], look_up: Callable[[str], Any]) -> None:
        def value_of(operand: Operand) -> Any:
            value = look_up(operand[0]) if operand else ABSENT
            for name in operand[1:]:
                value = ABSENT if value is ABSENT else read(value, name)
            return value

        for code in parts:
            uses = _uses(code)
            self.attributes |= uses.attributes
            for name in uses.names:
                self.meet(look_up(name))
            named = look_up("type") if "type" in uses.names else None
            has_type = named is type or named is ABSENT
            self._passes_type |= has_type and uses.passes_type
            for first, second, line in uses.identity_tests:
                for one, other in ((first, second), (second, first)):
                    value = value_of(other)
                    is_family = isinstance(value, type) and issubclass(value, Agent)
                    unknown = value is ABSENT and other not in (_TYPE_OF, _CONSTANT)
                    if one == _TYPE_OF and has_type and (is_family or unknown):
                        raise _refusal(code, line)
                    if is_family and value_of(one) is ABSENT and one[-1:] != ("__class__",):
                        self._suspects.append((code, line))

    def finish(self) -> None:
        while self._waiting:
            while self._waiting:
                for part in self._parts(self._waiting.pop()):
                    self.meet(part)
            for holder, followed in self._holders:
                for name in sorted(self.attributes - followed):
                    self.meet(getattr_static(holder, name, None))
                followed |= self.attributes
        if self._passes_type and self._suspects:
            raise _refusal(*self._suspects[0])

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, FunctionType):
            package, file = package_of(value), value.__code__.co_filename
            if package != "evsim" and (package == self._package or not file.startswith(_INSTALLED)):
                self.read(code_objects(value.__code__), partial(read, value))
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
        elif literal(value) is None and not is_machinery(value):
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
