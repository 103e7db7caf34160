"""Taking evsim's objects apart and putting them together by the table, and by nothing else.

An attribute that the table lacks, a field that an object lacks, and an entry that names what its
class does not have are all errors. So a rename cannot change a run in silence.
"""

import dis
import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from pathlib import PurePath
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any
from weakref import WeakKeyDictionary

from evsim.checkpoint.table import TABLE, Stored
from evsim.inspection.files import is_evsims
from evsim.inspection.usage import nested
from evsim.model.errors import EvsimError

# The names of an object's fields, their values, and the attributes that the modeller gave it.
Parts = tuple[tuple[str, ...], list[Any], dict[str, Any]]

_BY_TAG = {entry.tag: entry for entry in TABLE}
_BY_PLACE = {entry.place: entry for entry in TABLE}


class TableError(EvsimError):
    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault} This is a fault in evsim's table of stored fields.")


def entry_of(thing: Any) -> Stored | None:
    return _BY_PLACE.get(f"{thing.__module__.removeprefix('evsim.')}:{thing.__qualname__}")


def tagged(tag: str) -> Any:
    if tag not in _BY_TAG:
        raise TableError(f"The checkpoint holds a {tag!r}, which is unknown.")
    module, _, name = _BY_TAG[tag].place.partition(":")
    try:
        return reduce(getattr, name.split("."), import_module(f"evsim.{module}"))
    except (ModuleNotFoundError, AttributeError) as error:
        raise TableError(f"{tag!r} is not at {module}:{name}: {error}.") from None


def pairs(entry: Stored, fields: str) -> dict[str, str]:
    """From each field's full name, which a file holds, to its attribute."""
    words = (word.partition("=") for word in fields.split())
    return {f"{entry.tag}.{name}": attribute or name for name, _, attribute in words}


class Layout:
    """The stored fields of one class, with those of its bases."""

    def __init__(self, cls: type) -> None:
        self.name = cls.__name__
        self.attributes: dict[str, str] = {}  # By field.
        self.required: set[str] = set()
        self.rebuilt: set[str] = set()
        self.paths: list[str] = []
        self.rebuild: list[str] = []
        self.extensible = not is_evsims(cls)
        self._reserved: set[str] = set()
        for base in reversed(cls.__mro__):
            if is_evsims(base) and (entry := entry_of(base)):
                self._add(base, entry)
        self.fields = {attribute: field for field, attribute in self.attributes.items()}
        # A compiled class keeps its attributes behind descriptors, as one with slots does.
        self.slots = {
            name
            for base in cls.__mro__
            for name, value in vars(base).items()
            if not name.startswith("__")
            and (
                type(value) is MemberDescriptorType
                or (type(value) is GetSetDescriptorType and is_evsims(base))
            )
        }
        self._splits: dict[tuple[str, ...], tuple[tuple[str, ...], list[str], list[str]]] = {}
        self._joins: dict[tuple[str, ...], list[str]] = {}

    def _add(self, base: type, entry: Stored) -> None:
        required = pairs(entry, entry.fields)
        own = required | pairs(entry, entry.optional)
        if unknown := [name for name in own.values() if name not in _mentioned(base)]:
            raise TableError(f"{base.__name__} has no attribute {unknown[0]}.")
        self.attributes |= own
        self.required |= {*required}
        self.rebuilt |= {*entry.rebuilt.split()}
        self.paths += entry.paths.split()
        if entry.rebuild and entry.rebuild not in self.rebuild:
            self.rebuild.append(entry.rebuild)
        self.extensible |= entry.extensible
        data = [name for name, value in vars(base).items() if not hasattr(value, "__get__")]
        declared = (*data, *inspect.get_annotations(base), *assigned_by(base))
        self._reserved |= {name for name in declared if name.startswith("_")}

    def held_by(self, thing: Any, dictionary: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """All that is set on an instance: in its dictionary, or in that one, and in its slots."""
        held = dict(getattr(thing, "__dict__", ()) if dictionary is None else dictionary)
        for name in self.slots - self.rebuilt:
            with suppress(AttributeError):
                held[name] = getattr(thing, name)
        for name in self.paths:
            held[name] = PurePath(held[name]).name
        return held

    def split(self, held: Mapping[str, Any]) -> Parts:
        if (names := tuple(held)) not in self._splits:  # Speed: most instances are alike.
            known = [name for name in names if name in self.fields]
            others = [name for name in names if name not in known and name not in self.rebuilt]
            for name in others:
                if not self.extensible or name in self._reserved:
                    raise TableError(f"{self.name}.{name} is not a stored field.")
            fields = tuple(self.fields[name] for name in known)
            self._check_whole(fields)
            self._splits[names] = fields, known, others
        fields, known, others = self._splits[names]
        return fields, [held[name] for name in known], {name: held[name] for name in others}

    def join(self, parts: Parts) -> dict[str, Any]:
        fields, values, others = parts
        if fields not in self._joins:
            if unknown := [field for field in fields if field not in self.attributes]:
                raise TableError(f"{self.name} has no field {unknown[0]!r}.")
            self._check_whole(fields)
            self._joins[fields] = [self.attributes[field] for field in fields]
        return {**dict(zip(self._joins[fields], values, strict=True)), **others}

    def put(self, thing: Any, held: Mapping[str, Any]) -> None:
        """Past any `__setattr__` or property, which would take it for a change."""
        if not self.slots:
            if held:
                vars(thing).update(held)
            return
        for name, value in held.items():
            if name in self.slots:
                object.__setattr__(thing, name, value)
            else:
                vars(thing)[name] = value

    def _check_whole(self, fields: Iterable[str]) -> None:
        if missing := sorted(self.required - {*fields}):
            raise TableError(f"{self.name} lacks the field {missing[0]!r}.")


_layouts: WeakKeyDictionary[type, Layout] = WeakKeyDictionary()


def layout_of(cls: type) -> Layout:
    if (layout := _layouts.get(cls)) is None:
        layout = _layouts[cls] = Layout(cls)
    return layout


def assigned_by(cls: type) -> set[str]:
    """The attributes that the methods of a class and of its bases assign."""
    return {name for base in cls.__mro__ for name in _names_in(base, "STORE_ATTR")}


def _mentioned(cls: type) -> set[str]:
    return {
        name
        for base in cls.__mro__
        for name in (*vars(base), *inspect.get_annotations(base), *_names_in(base, "_ATTR"))
    }


@cache
def _names_in(cls: type, operation: str) -> frozenset[str]:
    return frozenset(
        step.argval
        for function in _functions(vars(cls).values())
        for code in nested(function.__code__)
        for step in dis.get_instructions(code)
        if step.opname.endswith(operation)
    )


def _functions(members: Iterable[Any]) -> Iterator[FunctionType]:
    for member in members:
        if isinstance(member, property):
            yield from _functions((member.fget, member.fset))
        elif isinstance(function := getattr(member, "__func__", member), FunctionType):
            yield function


def new_object(cls: Any) -> Any:
    entry = entry_of(cls) if is_evsims(cls) else None
    return cls.__new__(cls) if entry is None or entry.blank is None else cls(*entry.blank)


def fill_object(thing: Any, parts: Parts) -> None:
    layout = layout_of(type(thing))
    set_state = getattr(type(thing), "__setstate__", None)
    if set_state is None or not is_modellers(set_state):
        layout.put(thing, layout.join(parts))
    else:
        set_state(thing, layout.join(parts))
    for method in layout.rebuild:
        getattr(thing, method)()


def is_modellers(method: Any) -> bool:
    """Whether a method such as `__getstate__` is one that a subclass of the modeller's defines."""
    if not isinstance(method, FunctionType):
        return False
    return not (is_evsims(method) or method.__module__ == "dataclasses")


def new_tuple(cls: type, parts: Parts) -> Any:
    return cls(**layout_of(cls).join(parts))


def attribute_name(field: str) -> str:
    entry = _BY_TAG.get(field.rpartition(".")[0])
    attributes = {} if entry is None else layout_of(tagged(entry.tag)).attributes
    if field not in attributes:
        raise TableError(f"There is no field {field!r}.")
    return attributes[field]


def inherited(base: type, name: str) -> Any:
    return inspect.getattr_static(base, name)
