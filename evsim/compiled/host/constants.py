"""The values that compiled code holds as constants, which must not change during the run."""

from collections.abc import Callable, Collection, Iterator
from itertools import repeat
from operator import is_
from types import FunctionType
from typing import Any, cast

from evsim.compiled.dependencies import FUNCTION_PARTS, METHODS, MOST_ITEMS, is_sequence, read
from evsim.compiled.kinds import literal
from evsim.inspection.usage import cells_of
from evsim.model.errors import ModelError

Reader = Callable[[Any, str, None], Any]


class _Places:
    """Those that one function reads. Speed: most checks need only find the same objects there."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.holders: list[Any] = []
        self.names: list[str] = []
        self.first: list[tuple[str, Any]] = []  # What to call each, and a copy of its value.
        self.seen: list[Any] = []

    def values(self) -> Iterator[Any]:
        return map(self.reader, self.holders, self.names, repeat(None))


class Constants:
    def __init__(self) -> None:
        self._holders: dict[tuple[int, str], Any] = {}  # Kept alive, so that no id is used twice.
        self._places: dict[Reader, _Places] = {}
        self._lists: list[tuple[Collection[Any], list[Any]]] = []  # Each with the items last seen.

    def watch(self, holder: Any, name: str) -> None:
        if (id(holder), name) in self._holders:
            return
        self._holders[id(holder), name] = holder
        label = f"{holder.__name__}.{name}" if name in FUNCTION_PARTS else name
        for reader, scope, key in _places_of(holder, name):
            places = self._places.get(reader) or self._places.setdefault(reader, _Places(reader))
            value = reader(scope, key, None)
            places.holders.append(scope)
            places.names.append(key)
            places.first.append((label, _copy(value)))
            self._remember(places, value)

    def check(self) -> None:
        for places in self._places.values():
            if not all(map(is_, places.values(), places.seen)):
                return self._compare()
        for items, seen in self._lists:
            if len(items) != len(seen) or not all(map(is_, items, seen)):
                return self._compare()

    def _compare(self) -> None:
        found = [(places, [*places.values()]) for places in self._places.values()]
        for places, values in found:
            for (name, first), now in zip(places.first, values, strict=True):
                if not _same(first, now):
                    raise ModelError(
                        f"{name} changed from {first!r} to {now!r} during the run, but compiled "
                        "code holds it as a constant. Keep a value that changes in an agent's "
                        "field."
                    )
        self._lists = []
        for places, values in found:
            places.seen = []
            for value in values:
                self._remember(places, value)

    def _remember(self, places: _Places, value: Any) -> None:
        places.seen.append(value)
        if type(value) in (tuple, list):
            self._lists += [(items, [*items]) for items in _lists_in(value)]


def _places_of(holder: Any, name: str) -> list[tuple[Any, Any, str]]:
    """Each place that decides what the name stands for: how to read it, in what, and its key."""
    if isinstance(holder, FunctionType):
        if name == "__kwdefaults__":
            given = holder.__kwdefaults__ or {}
            return [(getattr, holder, name), *((dict.get, given, key) for key in given)]
        if name in FUNCTION_PARTS:
            return [(getattr, holder, name)]
        if name in holder.__code__.co_freevars:
            return [(getattr, cells_of(holder)[name], "cell_contents")]
        scopes = [holder.__globals__]
        if name not in holder.__globals__:
            scopes.append(cast(Any, holder).__builtins__)
        return [(type(scope).get, scope, name) for scope in scopes]
    if not isinstance(holder, type) and isinstance(read(holder, name), METHODS):
        # Asking the object itself would run a property, and bind a method anew each time.
        own = getattr(holder, "__dict__", {})
        return [(type(own).get, own, name), (getattr, type(holder), name)]
    return [(getattr, holder, name)]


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
