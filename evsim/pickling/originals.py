"""When a loaded run may use this process's own class, and not a copy of it.

It may if the class is the same as when it was saved, and can hold none of a run's state. Then
`type(agent) is Sheep` holds after loading. Two copies of an enum would have unequal members, so an
enum need only be the same, and read no variable that the run is seen to change.
"""

import secrets
from collections.abc import Container, Iterable
from dataclasses import is_dataclass
from enum import Enum
from functools import cached_property
from hashlib import sha256
from numbers import Number
from types import FunctionType, ModuleType
from typing import Any, get_args, get_origin
from weakref import WeakKeyDictionary, WeakValueDictionary

from evsim.inspection import classes
from evsim.inspection.files import is_own
from evsim.inspection.parts import is_own_function, library_of, variables_read, wrapped_by
from evsim.inspection.source import changes_in, source_of
from evsim.inspection.usage import Usage, usage_of, value_read
from evsim.model import checks
from evsim.pickling.classes import metaclass_of
from evsim.pickling.modules import live_modules

# So that this process finds the original of a class that was defined inside a function.
_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_by_token: WeakValueDictionary[str, type] = WeakValueDictionary()


class _NotConstant(Exception):
    pass


def token_of(cls: type) -> str:
    cls = vars(cls).get(classes.ORIGINAL, cls)
    token = _tokens.setdefault(cls, secrets.token_hex(8))
    _by_token[token] = cls
    return token


def find_original(module: str, stem: str, name: str, token: str) -> type | None:
    for found in live_modules(module, stem):
        for part in name.split("."):
            found = vars(found).get(part, ModuleType(""))
        if isinstance(found, type) and classes.is_own_class(found):
            return found
    return _by_token.get(token)


def digest_of(cls: type, assigned: Container[str] = (), changed: Container[str] = ()) -> str | None:
    """Equal for equal classes in any process. None if it reads or holds a variable.

    The run's code assigns the attributes in `assigned`, and changes the variables in `changed`.
    """
    try:
        description = _Describer(assigned, changed).of_class(cls)
    except (_NotConstant, RecursionError):
        return None
    return sha256(repr(description).encode()).hexdigest()[:32]


def constant_classes(stored: list[type], functions: Iterable[FunctionType]) -> list[str | None]:
    """The digest of each stored class, or None if the stored functions might change it."""
    assigned, changed, any_class = set[str](), set[str](), False
    by_code = {}  # Speed: there may be a closure for each agent.
    for function in functions:
        by_code[function.__code__] = usage_of(function.__code__)
        any_class = any_class or _changes_a_class(function)
    has_enum = any(issubclass(cls, Enum) for cls in stored)
    for code, usage in by_code.items():
        assigned |= usage.assigned_attributes
        if has_enum:
            changed |= usage.assigned_variables | usage.receivers
            changed.update(names[-1] for names in changes_in(code))
    return [
        None if any_class and not issubclass(cls, Enum) else digest_of(cls, assigned, changed)
        for cls in stored
    ]


def _changes_a_class(function: FunctionType) -> bool:
    usage = usage_of(function.__code__)
    if "__class__" in usage.receivers or "__subclasses__" in usage.names:
        return True
    return any(
        read.name in usage.receivers
        or (classes.is_own_class(value) and _may_change(value, read.attributes, usage))
        for read in usage.reads
        if isinstance(value := value_read(function, read), type)
    )


def _may_change(cls: type, attributes: tuple[str, ...], usage: Usage) -> bool:
    """As `Sheep.log.append(1)` and `setattr(Sheep, name, 1)` do."""
    held = getattr(cls, attributes[0], None) if attributes else None
    return "setattr" in usage.names or isinstance(held, list | dict | set)


class _Describer:
    def __init__(self, assigned: Container[str], changed: Container[str]) -> None:
        self._assigned, self._changed = assigned, changed
        self._seen: dict[int, int] = {}
        self._in_enum = False

    def of_class(self, cls: type) -> Any:
        if not classes.is_own_class(cls):
            return cls.__name__
        if id(cls) in self._seen:
            return self._seen[id(cls)]
        self._seen[id(cls)] = len(self._seen)
        outer, self._in_enum = self._in_enum, self._in_enum or issubclass(cls, Enum)
        body = classes.body_of(cls)
        if "__init_subclass__" in body or classes.is_own_class(metaclass_of(cls)):
            raise _NotConstant
        annotations, fields = classes.annotations_of(cls), checks.annotated(cls)
        parts: list[Any] = [cls.__qualname__, [*map(self.of_class, cls.__bases__)]]
        parts += [(name, self._of_annotation(cls, each)) for name, each in annotations.items()]
        for name, value in sorted(body.items()):
            if name not in fields and not callable(value) and name in self._assigned:
                self._unless_in_enum()
            # A field's default is copied for each instance.
            parts.append((name, self._of(value, mutable=name in fields)))
        parts.append(self._of((classes.dataclass_parts(cls), classes.tuple_fields(cls)), True))
        if issubclass(cls, Enum):
            parts.append(self._of(classes.enum_members(cls), True))
            parts += [self._of(classes.member_attributes(member), True) for member in cls]
        self._in_enum = outer
        return parts

    def _unless_in_enum(self) -> None:
        if not self._in_enum:
            raise _NotConstant

    def _of(self, value: Any, mutable: bool = False) -> Any:
        if isinstance(value, Enum):
            return self.of_class(type(value)), value.name
        if value is None or isinstance(value, Number | str | bytes | range):
            return repr(value)
        if isinstance(value, type):
            return self.of_class(value)
        if isinstance(value, FunctionType):
            if not library_of(value):
                return self._of_function(value)
            # What a library's decorator returns holds the modeller's function.
            held = (getattr(value, "__wrapped__", None), *getattr(value, "registry", {}).values())
            own = [each for each in held if is_own_function(each)]
            return (value.__name__, [*map(self._of_variable, own)]) if own else value.__name__
        if isinstance(value, property):
            return self._of(wrapped_by(value))
        if isinstance(value, classmethod | staticmethod | cached_property):
            return type(value).__name__, self._of(wrapped_by(value)[0])
        if isinstance(value, list | dict | set) and not mutable:
            self._unless_in_enum()
        if isinstance(value, dict):
            return self._of([*value.items()], True)
        if isinstance(value, tuple | list):
            return [self._of(item, mutable) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._of(item, mutable)) for item in value)
        if _is_fixed(value):
            return self.of_class(type(value)), self._of(
                (*vars(value).values(),), mutable or not is_dataclass(value)
            )
        if callable(value) and not hasattr(value, "__dict__"):  # Written in C.
            # A method such as `Random(1).random` has its object's state.
            if not isinstance(getattr(value, "__self__", None), ModuleType | type | None):
                self._unless_in_enum()
            return getattr(value, "__name__", None) or self._other(value)
        return self._other(value)

    def _other(self, value: Any) -> Any:
        self._unless_in_enum()
        return self._of(vars(value), True) if hasattr(value, "__dict__") else repr(value)

    def _of_function(self, function: FunctionType) -> Any:
        if id(function) in self._seen:
            return self._seen[id(function)]
        self._seen[id(function)] = len(self._seen)
        code, usage = function.__code__, usage_of(function.__code__)
        if usage.assigned_variables or usage.imports or {"globals", "eval"} & usage.names:
            self._unless_in_enum()
        source = source_of(code)
        text = source["text"].strip() if source else (code.co_code, code.co_names, usage.texts)
        if source is None:
            self._unless_in_enum()
        read = variables_read(function)
        if any(name in self._changed and not callable(value) for name, value in read.items()):
            raise _NotConstant
        values = [*map(self._of_variable, read.values())]
        keywords = tuple((function.__kwdefaults__ or {}).items())
        return text, self._of((function.__defaults__, keywords)), values

    def _of_variable(self, value: Any) -> Any:
        """Anything but a class or a library's may be given another value after loading."""
        if isinstance(value, ModuleType):
            if is_own(value):
                self._unless_in_enum()
            return value.__name__
        if is_own_function(value) or not (callable(value) or isinstance(value, Enum)):
            self._unless_in_enum()
        return self._of(value)

    def _of_annotation(self, cls: type, annotation: Any) -> Any:
        variables = classes.variables_of(cls)
        named = [variables.get(name) for name, *_ in classes.names_in_annotation(annotation)]
        parts = [*get_args(annotation), *named]
        plain = isinstance(annotation, type) and get_origin(annotation) is None
        inner = [self._of_annotation(cls, part) for part in parts if not isinstance(part, str)]
        return self.of_class(annotation) if plain else inner


def _is_fixed(value: Any) -> bool:
    """A frozen dataclass, or one of evsim's kinds of field, which keep their state on the agent."""
    kind = type(value)
    if is_dataclass(kind) and hasattr(value, "__dict__"):
        return bool(vars(kind).get("__dataclass_params__", None) and kind.__hash__ is not None)
    return kind.__module__.startswith("evsim.") and hasattr(kind, "__set__")
