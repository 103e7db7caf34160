"""The values that compiled code holds as constants, which must not change during the run."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from operator import call, is_
from types import FunctionType
from typing import Any, cast

from evsim.compiled.dependencies import FUNCTION_PARTS, METHODS, MOST_ITEMS, is_sequence, read
from evsim.compiled.kinds import literal
from evsim.inspection.usage import cells_of
from evsim.model.errors import ModelError


class Constants:
    def __init__(self) -> None:
        self._holders: dict[tuple[int, str], Any] = {}  # Kept alive, so that no id is used twice.
        self._getters: list[Callable[[], Any]] = []
        self._first: list[tuple[str, Any]] = []  # For each getter, a name and a copy of its value.
        # Speed: the very objects last seen, as most checks need only find them still in place.
        self._objects: list[Any] = []
        self._lists: list[tuple[Collection[Any], list[Any]]] = []

    def watch(self, holder: Any, name: str) -> None:
        if (id(holder), name) in self._holders:
            return
        self._holders[id(holder), name] = holder
        label = f"{holder.__name__}.{name}" if name in FUNCTION_PARTS else name
        for get in _getters(holder, name):
            self._getters.append(get)
            self._first.append((label, _copy(value := get())))
            self._remember(value)

    def check(self) -> None:
        if all(map(is_, map(call, self._getters), self._objects)) and all(
            len(items) == len(seen) and all(map(is_, items, seen)) for items, seen in self._lists
        ):
            return
        values = [get() for get in self._getters]
        for (name, first), now in zip(self._first, values, strict=True):
            if not _same(first, now):
                raise ModelError(
                    f"{name} changed from {first!r} to {now!r} during the run, but compiled code "
                    "holds it as a constant. Keep a value that changes in an agent's field."
                )
        self._objects, self._lists = [], []
        for value in values:
            self._remember(value)

    def _remember(self, value: Any) -> None:
        self._objects.append(value)
        self._lists += [(items, [*items]) for items in _lists_in(value)]


def _getters(holder: Any, name: str) -> list[Callable[[], Any]]:
    """Quick ways to look at each place that decides what the name stands for."""
    if isinstance(holder, FunctionType):
        if name == "__kwdefaults__":
            given = holder.__kwdefaults__ or {}
            return [partial(getattr, holder, name), *(partial(given.get, key) for key in given)]
        if name in FUNCTION_PARTS:
            return [partial(getattr, holder, name)]
        if name in holder.__code__.co_freevars:
            return [partial(getattr, cells_of(holder)[name], "cell_contents")]
        scopes = [holder.__globals__]
        if name not in holder.__globals__:
            scopes.append(cast(Any, holder).__builtins__)
        return [partial(scope.get, name) for scope in scopes]
    if not isinstance(holder, type) and isinstance(read(holder, name), METHODS):
        # Asking the object itself would run a property, and bind a method anew each time.
        own = getattr(holder, "__dict__", {})
        return [partial(own.get, name), partial(getattr, type(holder), name, None)]
    return [partial(getattr, holder, name, None)]


def _has_items(value: Any) -> bool:
    return type(value) is not frozenset and is_sequence(value) and len(value) <= MOST_ITEMS


def _lists_in(value: Any) -> Iterator[list[Any]]:
    if _has_items(value):
        if type(value) is list:
            yield value
        for item in value:
            yield from _lists_in(item)


def _copy(value: Any) -> Any:
    return type(value)(map(_copy, value)) if _has_items(value) else value


def _same(first: Any, now: Any) -> bool:
    """Stricter than ==, which takes 0.0 for -0.0 and one object for an equal one."""
    if first is now or type(first) is not type(now):
        return first is now
    if is_sequence(first):
        return len(first) == len(now) and all(map(_same, first, now))
    return literal(first) is not None and literal(first) == literal(now)
