"""Digests of a modeller's code and values that are the same in every process.

A pickle will not do: it varies with file names, the order of sets and which objects are shared.
"""

import dis
import random
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from inspect import getclosurevars
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from evsim import scenarios
from evsim.inspection.files import is_installed, is_own
from evsim.inspection.usage import nested, usage_of
from evsim.pickling.modules import late_imports

# What Python keeps about a class for itself.
_HOUSEKEEPING = {"__doc__", "__firstlineno__", "__slotnames__", "__module__", "_abc_impl"}
# Their state differs from one process to the next.
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def is_library(file: str) -> bool:
    """Whether a file of code belongs to Python, evsim or an installed package."""
    return is_installed(file) or any(map(Path(file).is_relative_to, scenarios.__path__))


def fingerprint(value: Any) -> str:
    """A digest of a value, and of all the modeller's functions, classes and data that it uses."""
    return sha256(repr(_describe(value, {})).encode()).hexdigest()[:16]


def _describe(value: Any, seen: dict[int, Any]) -> Any:
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, np.ndarray):
        if type(value) is np.ndarray and value.dtype.kind in "biuf":  # Speed.
            return value.dtype.str, value.shape, sha256(value.tobytes()).hexdigest()
        return _describe(value.tolist(), seen)
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if not isinstance(value, tuple):  # Whether equal tuples are one object is an accident.
        if id(value) in seen:
            return "again", seen[id(value)][0]
        seen[id(value)] = len(seen), value  # Kept alive, or another could get its id.
    return [_describe(part, seen) for part in _parts(value)]


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType | staticmethod | classmethod):
        return value.__func__, getattr(value, "__self__", None)
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, ModuleType):
        file = vars(value).get("__file__")
        return [Path(file).read_bytes() if file and not is_library(file) else value.__name__]
    if isinstance(value, FunctionType) and not is_library(value.__code__.co_filename):
        used = {name: value.__globals__.get(name) for name in sorted(_globals_in(value.__code__))}
        captured = getclosurevars(value).nonlocals
        parts = value.__code__, value.__defaults__, value.__kwdefaults__, captured, used
        reached = [*used.values(), *captured.values(), *dict(late_imports(value)).values()]
        return *parts, *_named_in_modules(reached, sorted(usage_of(value.__code__).names))
    if isinstance(value, type) and _is_own(value):
        body = {name: item for name, item in vars(value).items() if name not in _HOUSEKEEPING}
        return value.__name__, value.__bases__, body
    if isinstance(value, type | FunctionType):
        return value.__module__, value.__qualname__, getattr(value, "__wrapped__", None)
    if _is_own(type(value)) or type(value).__module__.startswith("evsim."):
        return type(value), getattr(value, "__dict__", None) or _contents(value)
    return _contents(value), getattr(value, "__dict__", {}).get("__wrapped__")


def _named_in_modules(values: Iterable[Any], names: Sequence[str]) -> list[Any]:
    """A module's file says nothing of what it imports, or of what a script has assigned to it."""
    modules: list[ModuleType] = []
    found, waiting = [], [*values]
    while waiting:
        module = waiting.pop()
        if isinstance(module, ModuleType) and module not in modules and _has_own_file(module):
            modules.append(module)
            found.append({name: vars(module)[name] for name in names if name in vars(module)})
            waiting += found[-1].values()
    return found


def _has_own_file(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return not is_library(file) if file else is_own(module)  # A package needs no __init__.py.


def _contents(value: Any) -> Any:
    """What a pickle would hold. A repr may leave much out, as that of a long table does."""
    if not isinstance(value, _GENERATORS):
        with suppress(Exception):
            reduced = value.__reduce_ex__(4)
            if isinstance(reduced, tuple):
                parts = [list(p) if isinstance(p, Iterator) else p for p in reduced]
                return tuple(_without_caches(type(value), part) for part in parts)
    return without_addresses(repr(value))


def _without_caches(cls: type, state: Any) -> Any:
    if type(state) is not dict:
        return state
    cached = {name for name in dir(cls) if isinstance(getattr(cls, name, None), cached_property)}
    return {name: item for name, item in state.items() if name not in cached}


def _globals_in(code: CodeType) -> set[str]:
    """Not its attributes, which may have the name of a variable that it never reads."""
    loads = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    steps = (step for each in nested(code) for step in dis.get_instructions(each))
    return {step.argval for step in steps if step.opname in loads}


def _is_own(cls: type) -> bool:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return not is_library(file) if file else cls.__module__ not in sys.stdlib_module_names
