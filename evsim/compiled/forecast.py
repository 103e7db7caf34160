"""Whether a run's agents may change their family, which must be known before any is laid out.

It goes by names: `become` in any code that the model reaches, or in the code that makes the run.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from inspect import get_annotations
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from evsim.compiled.columns import SharedColumns
from evsim.compiled.dependencies import LIBRARIES, MODEL_CODE, MOST_ITEMS, package_of
from evsim.inspection.usage import enclosed, nested
from evsim.model.agent import Agent
from evsim.model.model import Model
from evsim.service.pathways.parts import Leave

UNFORESEEN = (
    "the run was laid out for agents that keep their family. Call world.become in a function that "
    "the model's setup or rows name, such as a timer's"
)
_SPARE = 8  # Words, for the fields of families that the model does not name.
_CALLERS = 3  # Frames outside evsim.
_MOST_ALIKE = 2000  # Speed: a model's data may be vast.
_OPEN = (*MODEL_CODE, "evsim.service")
_PLAIN = {int, float, bool, str, type(None)}
_known: WeakKeyDictionary[Model, tuple[bool, int]] = WeakKeyDictionary()


def shared_columns(model: Model, more: Iterable[Any] = ()) -> SharedColumns | None:
    """None if no agent will change. `more` has the rows and the families of a saved run."""
    if model not in _known:
        _known[model] = _look_through([model])
    changes, words = _look_through([model, *more]) if more else _known[model]
    return SharedColumns(words + _SPARE) if changes or _a_caller_changes() else None


def _names_in(code: CodeType) -> set[str]:
    return {name for each in nested(code) for name in each.co_names}


def _a_caller_changes() -> bool:
    frame: Any = sys._getframe()
    left = _CALLERS
    while frame and left:
        if not str(frame.f_globals.get("__name__")).startswith("evsim."):
            if "become" in _names_in(frame.f_code):
                return True
            left -= 1
        frame = frame.f_back
    return False


def _look_through(waiting: list[Any]) -> tuple[bool, int]:
    """Whether they can lead to a change, and at most how many fields their families have."""
    seen: dict[int, Any] = {}
    alike, changes, words = Counter[type](), False, 0
    while waiting:
        value = waiting.pop()
        if type(value) in _PLAIN or id(value) in seen:
            continue
        seen[id(value)] = value
        alike[type(value)] += 1
        if isinstance(value, FunctionType) and _is_open(value):
            names = _names_in(value.__code__)
            changes |= "become" in names and not value.__module__.startswith("evsim.service")
            waiting += _named_by(value, names)
        elif isinstance(value, type) and _is_open(value) and value is not Agent:
            waiting += [*value.__bases__, *vars(value).values()]
            if issubclass(value, Agent):
                waiting += value.__subclasses__()
            plain = [n for n, v in vars(value).items() if not (callable(v) or n.startswith("__"))]
            words += len({*plain, *get_annotations(value)}) * issubclass(value, Agent)
        elif callable(value) or alike[type(value)] <= _MOST_ALIKE:
            changes |= isinstance(value, Leave) and value.become is not None
            waiting += _parts(value)
    return changes, words


def _is_open(value: Any) -> bool:
    """Whether it may be a modeller's."""
    owner = value if isinstance(value, type | FunctionType) else type(value)
    if (package := package_of(value)) == "evsim":
        return str(owner.__module__).startswith(_OPEN)
    return package not in LIBRARIES and package != "networkx"


def _named_by(function: FunctionType, names: set[str]) -> Iterator[Any]:
    if function.__module__.startswith(("evsim.model", "evsim.service")):  # They call no model's.
        return
    values = [*map(function.__globals__.get, names), *enclosed(function).values()]
    for value in values:
        yield value
        if isinstance(value, ModuleType) and package_of(value) not in LIBRARIES:
            yield from map(vars(value).get, names)
    yield from (function.__defaults__, function.__kwdefaults__, vars(function).get("__wrapped__"))


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod | property):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, dict | list | tuple | set | frozenset):
        return islice(value.values() if isinstance(value, dict) else value, MOST_ITEMS)
    if isinstance(value, Agent):
        return [value.__class__]
    if isinstance(value, type | FunctionType | ModuleType) or not _is_open(value):
        return ()
    return type(value), *getattr(value, "__dict__", {}).values()
