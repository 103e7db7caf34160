"""Reading what `Pickler` wrote, and the functions that its pickles call."""

import abc
import io
import pickle
import typing
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any

from evsim.inspection.files import COPY
from evsim.inspection.imports import IMPORTS
from evsim.pickling import classes
from evsim.pickling.modules import assign
from evsim.pickling.originals import digest_of, find_original


@dataclass
class Loaded:
    """The code that one load has brought."""

    digests: Sequence[str | None] = ()  # By a class's number, if its original may be used.
    forking: bool = False
    classes: dict[int, type] = field(default_factory=dict)  # By number: copies and originals.
    functions: list[FunctionType] = field(default_factory=list)
    kept: list[object] = field(default_factory=list)
    originals: set[int] = field(default_factory=set)  # The ids of those that are not copies.


LOADED = Loaded()  # In a pickle, it stands for the unpickler's own.


class Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], digests: Sequence[str | None] = ()) -> None:
        super().__init__(file)
        self.loaded = Loaded(digests)

    def persistent_load(self, name: Any) -> Any:
        return self.loaded


def loads(stream: bytes) -> Any:
    unpickler = Unpickler(file := io.BytesIO(stream))
    value = unpickler.load()
    while file.tell() < len(stream):
        unpickler.load()
    return value


def same(value: Any) -> Any:
    return value


def keep(loaded: Loaded, value: object) -> None:
    loaded.kept.append(value)


def new_function(
    loaded: Loaded, code: CodeType, module: ModuleType, cells: dict[str, Any]
) -> FunctionType:
    closure = tuple(cells[name] for name in code.co_freevars)
    loaded.functions.append(FunctionType(code, vars(module), None, None, closure))
    return loaded.functions[-1]


def fill_function(function: FunctionType, state: dict[str, Any]) -> None:
    assign(state["variables"])
    for cell, value in state["enclosed"]:
        cell.cell_contents = value
    for name, value in state["attributes"].items():
        setattr(function, name, value)
    if state["imports"]:
        function.__globals__[IMPORTS].update(state["imports"])


def new_class(loaded: Loaded, outline: dict[str, Any], bases: tuple[type, ...]) -> type:
    number, name, start = outline["number"], outline["name"], outline["start"]
    if number in loaded.classes:
        return loaded.classes[number]
    where = start["__module__"], outline["stem"], start["__qualname__"], outline["token"]
    original = find_original(*where)
    *enum, digest = outline.get("enum") or [None]
    if loaded.digests:  # Made when all of the stored code was known.
        digest = loaded.digests[number]
    # Another call of the function that made a class may have given it other values.
    changeable = loaded.forking and "<" in start["__qualname__"] and not enum
    if original and digest and not changeable and digest == digest_of(original):
        cls = original
        loaded.originals.add(id(cls))
    elif typing.Protocol in bases:  # It would take each attribute of evsim's for a member.
        cls = classes.make_class(outline["metaclass"], name, bases, start, None)
    else:
        if enum:
            cls = classes.make_enum(outline["metaclass"], name, bases, start, *enum)
        else:
            cls = classes.make_class(outline["metaclass"], name, bases, start, original)
        type.__setattr__(cls, COPY, outline["module"])
    loaded.classes[number] = cls
    return cls


def set_methods(loaded: Loaded, cls: type, methods: dict[str, Any]) -> None:
    if id(cls) not in loaded.originals:
        for name, value in methods.items():
            type.__setattr__(cls, name, value)


def set_dataclass(loaded: Loaded, cls: type, parts: Any) -> None:
    if parts and id(cls) not in loaded.originals and "__dataclass_params__" not in vars(cls):
        classes.make_dataclass(cls, *parts)


def fill_class(cls: Any, state: tuple[Any, ...]) -> None:
    parts = state[-1]
    assign(parts["variables"])
    if id(cls) in parts["loaded"].originals:
        return
    for name, value in {**parts["attributes"], "__annotations__": parts["annotations"]}.items():
        type.__setattr__(cls, name, value)
    for name, annotation in parts["annotations"].items():
        if name in vars(cls).get("__dataclass_fields__", ()):
            cls.__dataclass_fields__[name].type = annotation
    for name, attributes in parts["members"].items():
        vars(cls[name]).update(attributes)
    for subclass in parts["registered"]:
        cls.register(subclass)
    abc.update_abstractmethods(cls)
    if typing.Protocol in cls.__bases__:  # From Python 3.12 these two list its members.
        type(cls).__init__(cls, cls.__name__, cls.__bases__, {})
        if vars(cls).get("_is_runtime_protocol"):
            typing.runtime_checkable(cls)


def typed_dictionary(module: str, name: str, keys: list[str]) -> Any:
    cls = typing.TypedDict(name, dict.fromkeys(keys, Any))  # type: ignore[misc]
    cls.__module__ = module
    return cls
