"""Making a copy of one of the modeller's classes from its stored parts."""

import dataclasses
import enum
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evsim.inspection.classes import ORIGINAL, is_own_class, named_tuple, start_of
from evsim.inspection.files import COPY


def metaclass_of(cls: type) -> type:
    meta = type(cls)
    return meta.__bases__[1] if Alias in meta.__bases__ else meta


class Alias(type):
    """The metaclass of a copy that counts as its original for `isinstance`, `except` and `==`."""

    def mro(cls) -> list[type]:
        # After `object`, so that no attribute and no `super()` is taken from it.
        return [*super().mro(), *filter(None, [vars(cls).get(ORIGINAL)])]

    @property  # type: ignore[misc]
    def __mro__(cls) -> tuple[type, ...]:
        whole: tuple[type, ...] = vars(type)["__mro__"].__get__(cls)
        return whole[: whole.index(object) + 1]

    def __eq__(cls, other: object) -> bool:
        return other is cls or (other is not None and other is vars(cls).get(ORIGINAL))

    # Not the original's, or a cache of classes would give one's entry to the other.
    __hash__ = type.__hash__


_aliases: dict[type, type] = {}


def make_class(
    meta: Any, name: str, bases: tuple[type, ...], start: dict[str, Any], original: type | None
) -> type:
    """An empty class. `start` has what must be there from its creation."""
    start = {**start}
    if fields := start.pop("tuple_fields", None):
        start = {**vars(named_tuple(name, fields)), **start}
    if original is None or issubclass(original, type) or not _same_layout(original, bases, start):
        return _create(meta, name, bases, start)
    alias = _aliases.get(meta) or type(
        meta.__name__, (Alias, meta), {"__module__": meta.__module__}
    )
    if not is_own_class(meta):
        _aliases[meta] = alias
    return _create(alias, name, bases, {**start, ORIGINAL: original})


def _same_layout(original: type, bases: tuple[type, ...], start: dict[str, Any]) -> bool:
    """In memory. Python would refuse to let one pass for the other if not, or would crash."""

    def layout(cls: type) -> list[Any]:
        slots = [vars(base).get("__slots__") for base in cls.__mro__ if is_own_class(base)]
        built_in = [base for base in cls.__mro__ if not is_own_class(base)]
        return [any(slots), built_in, cls.__dictoffset__, cls.__weakrefoffset__]

    theirs = [*map(layout, original.__bases__)]
    if any(slots for slots, *_ in theirs) or theirs != [*map(layout, bases)]:
        return False
    slots = start.get("__slots__")
    return not slots and slots == start_of(original).get("__slots__")


def make_enum(
    meta: Any,
    name: str,
    bases: tuple[type, ...],
    start: dict[str, Any],
    members: list[tuple[str, Any, tuple[Any, ...]]],
    boundary: str | None,
) -> type:
    """With its members as they were, whatever its own `__new__` and `__init__` did to make them."""
    following = iter(members)

    def new(cls: Any, *ignored: object) -> Any:
        _, value, arguments = next(following)
        member = cls._member_type_.__new__(cls, *arguments)
        member._value_ = value
        return member

    namespace = meta.__prepare__(name, bases)
    namespace.update(start)
    if members:
        namespace.update({"__new__": new, "__init__": lambda member, *ignored: None})
    for key, value, _ in members:
        namespace[key] = enum.member(value)
    options: Any = {} if boundary is None else {"boundary": enum.FlagBoundary[boundary]}
    cls: type = enum.EnumType.__new__(meta, name, bases, namespace, **options)
    if members:
        type.__delattr__(cls, "__init__")
    return cls


def make_dataclass(cls: type, options: dict[str, bool], fields: dict[str, dict[str, Any]]) -> None:
    """Generate its methods. Its own must be in place, as they take precedence."""
    before = {name: vars(cls)[name] for name in fields if name in vars(cls)}  # Slots.
    kinds: dict[str, Any] = {}
    for name, given in fields.items():
        given = {**given}
        kinds[name] = dataclasses.InitVar if given.pop("only_for_init") else object
        setattr(cls, name, dataclasses.field(**given))
    cls.__annotations__ = kinds
    dataclasses.dataclass(**options)(cls)
    for name, value in before.items():
        setattr(cls, name, value)


def _create(meta: Any, name: str, bases: tuple[type, ...], start: dict[str, Any]) -> type:
    """Without the modeller's own hooks: what they did is among the stored values."""
    maker = next(m for m in meta.__mro__ if "__new__" in vars(m) and not is_own_class(m))
    with _without_subclass_hooks(bases):
        cls: type = maker.__new__(meta, name, bases, start)
    maker.__init__(cls, name, bases, start)
    return cls


@contextmanager
def _without_subclass_hooks(bases: tuple[type, ...]) -> Iterator[None]:
    name = "__init_subclass__"
    hooks = {c: vars(c)[name] for b in bases for c in b.__mro__ if {COPY, name} <= {*vars(c)}}
    for cls in hooks:
        type.__delattr__(cls, name)
    try:
        yield
    finally:
        for cls, hook in hooks.items():
            type.__setattr__(cls, name, hook)
