"""What a class is made of, without what Python generates for it and would generate again."""

import abc
import dataclasses
import enum
import inspect
import re
import sys
from collections import namedtuple
from collections.abc import Iterator
from types import FunctionType, MemberDescriptorType
from typing import Any, ForwardRef, get_args

from evsim.inspection.files import COPY, is_own
from evsim.inspection.parts import library_of

ORIGINAL = "__evsim_original__"  # On a copy: this process's class of which it is a copy.
_AT_CREATION = ("__module__", "__doc__", "__slots__", "__orig_bases__")
# What Python keeps about a class for itself. It varies between versions.
_HOUSEKEEPING = {
    *(COPY, ORIGINAL, *_AT_CREATION, "__dict__", "__weakref__", "__slotnames__"),
    *("__annotations__", "__annotate__", "__annotate_func__", "__annotations_cache__"),
    *("__firstlineno__", "__static_attributes__", "__classdictcell__", "__type_params__"),
    *("_abc_impl", "__abstractmethods__", "__parameters__", "_is_protocol", "__protocol_attrs__"),
    *("__dataclass_fields__", "__dataclass_params__", "__non_callable_proto_members__"),
}
_FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")
_CLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")


def is_own_class(cls: type) -> bool:
    """Whether it is the modeller's or cannot be imported, so that a pickle must hold its code."""
    if not cls.__flags__ & 512:  # Not on the heap, and so written in C.
        return False
    module = sys.modules.get(cls.__module__)
    return COPY in vars(cls) or module is None or is_own(module) or "<" in cls.__qualname__


def is_written_in_python(cls: type) -> bool:
    """Its flags say that it is on the heap and can be changed."""
    return cls.__flags__ & (512 | 256) == 512


def variables_of(cls: type) -> dict[str, Any]:
    """Those of its module."""
    module = vars(cls).get(COPY) or sys.modules.get(cls.__module__)
    return {"__name__": cls.__module__} if module is None else vars(module)


def start_of(cls: type) -> dict[str, Any]:
    """The attributes that must be there when it is created."""
    own = vars(cls)
    start = {name: own[name] for name in _AT_CREATION if name in own}
    if not isinstance(start.get("__doc__"), str):
        start["__doc__"] = None  # From Python 3.15 a dataclass makes its own when asked.
    if "__dict__" in own and "__dict__" not in start.get("__slots__", ()):
        start.pop("__slots__", None)  # It was set afterwards, and so has no effect.
    if fields := tuple_fields(cls):
        start["tuple_fields"] = fields
        start.pop("__orig_bases__", None)
    return start | {"__qualname__": cls.__qualname__}


def body_of(cls: type) -> dict[str, Any]:
    """Its own attributes, without those that Python generates."""
    left_out = set(_HOUSEKEEPING)
    generated = vars(named_tuple(cls.__name__, fields)) if (fields := tuple_fields(cls)) else ()
    if isinstance(cls, enum.EnumType):
        left_out |= {"__new__", "__new_member__", "__signature__"} if cls.__members__ else set()
        left_out |= {*cls.__members__, *(n for n in vars(cls) if re.fullmatch("_[^_].*[^_]_", n))}
        left_out -= {"_missing_"}
    return {
        name: value
        for name, value in vars(cls).items()
        if name not in left_out
        and not (name in generated and not _is_written_in(cls, value))
        and not (isinstance(value, MemberDescriptorType) or _is_generated(name, value))
    }


def annotations_of(owner: Any) -> dict[str, Any]:
    try:
        return dict(inspect.get_annotations(owner))
    except NameError:  # From Python 3.14 they are evaluated late, and may name what is not there.
        import annotationlib  # type: ignore[import-not-found,unused-ignore]

        return dict(annotationlib.get_annotations(owner, format=annotationlib.Format.STRING))


def names_in_annotation(annotation: Any) -> Iterator[tuple[str, ...]]:
    """The dotted names in one that is written as text, wholly or in part."""
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        yield from (tuple(word.split(".")) for word in re.findall(r"[^\W\d][\w.]*", annotation))
    else:
        for part in get_args(annotation):
            yield from names_in_annotation(part)


def tuple_fields(cls: type) -> dict[str, tuple[Any, ...]]:
    """Of a named tuple: each field, with its default if it has one."""
    own = vars(cls)
    if not (issubclass(cls, tuple) and "_fields" in own and "_make" in own):
        return {}
    defaults = own["_field_defaults"]
    return {name: (defaults[name],) if name in defaults else () for name in own["_fields"]}


def dataclass_parts(cls: type) -> tuple[dict[str, bool], dict[str, dict[str, Any]]] | None:
    """The options of a dataclass, and those of each of its own fields."""
    own = vars(cls)
    if "__dataclass_params__" not in own:
        return None
    true, fields = {field.name for field in dataclasses.fields(cls)}, {}
    missing = type(dataclasses.MISSING)
    for name in annotations_of(cls):
        field = own["__dataclass_fields__"].get(name)
        if name in true or (field and "InitVar" in str(field.type)):
            options = {option: getattr(field, option) for option in _FIELD_OPTIONS}
            fields[name] = {k: v for k, v in options.items() if not isinstance(v, missing)}
            fields[name] |= {"metadata": dict(field.metadata), "only_for_init": name not in true}
    return {name: getattr(own["__dataclass_params__"], name) for name in _CLASS_OPTIONS}, fields


def enum_members(cls: Any) -> list[tuple[str, Any, tuple[Any, ...]]]:
    """Each name, its value, and the arguments that make the number or text that the member is."""
    base = cls._member_type_

    def arguments(member: Any) -> Any:
        if hasattr(base, "__getnewargs__"):
            return base.__getnewargs__(member)
        return () if base.__new__ is object.__new__ else base.__reduce__(member)[1]

    return [(name, member._value_, arguments(member)) for name, member in cls.__members__.items()]


def member_attributes(member: enum.Enum) -> dict[str, Any]:
    """What the enum's own `__init__` gave it."""
    return {name: value for name, value in vars(member).items() if not name[0] == name[-1] == "_"}


def registered_with(cls: type) -> list[type]:
    """The classes given to an abstract class's `register`."""
    if not isinstance(cls, abc.ABCMeta):
        return []
    return [found for each in abc._get_dump(cls)[0] if (found := each())]  # type: ignore[attr-defined]


def named_tuple(name: str, fields: dict[str, tuple[Any, ...]]) -> type:
    defaults = [value for default in fields.values() for value in default]
    return namedtuple(name, [*fields], rename=True, defaults=defaults)


def _function_in(value: Any) -> FunctionType | None:
    value = value.__func__ if isinstance(value, classmethod) else value
    value = inspect.unwrap(value) if isinstance(value, FunctionType) else value
    return value if isinstance(value, FunctionType) else None


def _is_written_in(cls: type, value: Any) -> bool:
    function = _function_in(value)
    return function is not None and function.__globals__.get("__name__") == cls.__module__


def _is_generated(name: str, value: Any) -> bool:
    if not name.startswith("__") or (function := _function_in(value)) is None:
        return False
    if "__create_fn__" in function.__code__.co_qualname:
        return True
    module = library_of(function)
    return module is not None and (module.__name__ == "typing" or name == "__replace__")
