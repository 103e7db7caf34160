"""Digests of a modeller's code and values that are the same in every process.

A pickle will not do: it varies with file names, the order of sets and which objects are shared.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from evsim.inspection import classes
from evsim.inspection.files import is_library, is_own
from evsim.inspection.imports import late_imports
from evsim.inspection.parts import (
    GENERATORS,
    instructions,
    variables_read,
    without_addresses,
    wrapped_by,
)
from evsim.inspection.usage import usage_of

_GRAPH_CACHE = "__networkx_cache__"  # A run leaves a mark in it.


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
    if wrapped := wrapped_by(value):
        return wrapped
    if isinstance(value, ModuleType):
        file = vars(value).get("__file__")
        return [Path(file).read_bytes() if file and not is_library(file) else value.__name__]
    if isinstance(value, FunctionType) and not is_library(value.__code__.co_filename):
        code, usage = value.__code__, usage_of(value.__code__)
        read = {name: held for name, held in variables_read(value).items() if name in usage.loaded}
        reached = [*read.values(), *dict(late_imports(value)).values()]
        named = _named_in_modules(reached, sorted(usage.names))
        return instructions(code), value.__defaults__, value.__kwdefaults__, read, named
    if isinstance(value, type) and _is_described(value):
        members = dict(value.__members__) if issubclass(value, Enum) else {}
        fields = classes.dataclass_parts(value), classes.tuple_fields(value), members
        body = classes.body_of(value), classes.annotations_of(value)
        return value.__name__, value.__bases__, body, fields
    if isinstance(value, type | FunctionType):
        name = _without_evsims_modules(f"{value.__module__}.") + value.__qualname__
        return name, getattr(value, "__wrapped__", None)
    if _is_described(type(value)) or type(value).__module__.startswith("evsim."):
        return type(value), getattr(value, "__dict__", None) or _contents(value)
    return _contents(value), getattr(value, "__dict__", {}).get("__wrapped__")


def _is_described(value: type | ModuleType) -> bool:
    """A bundled scenario is only named, as the rest of evsim is."""
    if isinstance(value, type):
        own = classes.is_own_class(value) and classes.is_written_in_python(value)
        return own and not value.__module__.startswith("evsim.")
    return is_own(value) and not value.__name__.startswith("evsim.")


def _without_evsims_modules(text: str) -> str:
    """Where evsim keeps a class or a function may change. The scenarios' names are public."""
    return re.sub(r"\bevsim\.(?!scenarios\.)([a-z_0-9]+\.)+", "evsim.", text)


def _named_in_modules(values: Iterable[Any], names: Sequence[str]) -> list[Any]:
    """A module's file says nothing of what it imports, or of what a script has assigned to it."""
    modules: list[ModuleType] = []
    found, waiting = [], [*values]
    while waiting:
        module = waiting.pop()
        if isinstance(module, ModuleType) and module not in modules and _is_described(module):
            modules.append(module)
            found.append({name: vars(module)[name] for name in names if name in vars(module)})
            waiting += found[-1].values()
    return found


def _contents(value: Any) -> Any:
    """What a pickle would hold. A repr may leave much out, as that of a long table does."""
    if not isinstance(value, GENERATORS):  # Their state differs from one process to the next.
        with suppress(Exception):
            reduced = value.__reduce_ex__(4)
            if isinstance(reduced, tuple):
                parts = [list(p) if isinstance(p, Iterator) else p for p in reduced]
                return tuple(_without_caches(type(value), part) for part in parts)
    return _without_evsims_modules(without_addresses(repr(value)))


def _without_caches(cls: type, state: Any) -> Any:
    if type(state) is not dict:
        return state
    cached = {name for name in dir(cls) if isinstance(getattr(cls, name, None), cached_property)}
    kept = {name: item for name, item in state.items() if name not in cached}
    return kept | {_GRAPH_CACHE: {}} if _GRAPH_CACHE in kept else kept
