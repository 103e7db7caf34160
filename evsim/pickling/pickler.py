"""The pickler. It stores the modeller's code by value, and what is installed by name.

Each load makes its own functions and variables, so two runs share no state. A stream is a series
of pickles, which `Unpickler` reads.
"""

import io
import marshal
import pickle
import sys
import typing
from enum import Enum
from importlib import import_module
from operator import getitem
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import IO, Any

from evsim.inspection import classes
from evsim.inspection.classes import member_attributes
from evsim.inspection.files import COPY, is_own
from evsim.inspection.imports import late_imports
from evsim.inspection.parts import is_of_a_run, is_own_function, library_of
from evsim.inspection.source import load_code, source_of
from evsim.inspection.usage import cells_of, enclosed, usage_of, value_read
from evsim.model.agent import Agent
from evsim.pickling import unpickler, values
from evsim.pickling.classes import metaclass_of
from evsim.pickling.modules import Assignment, Namespaces, assign, fill_module, stem_of
from evsim.pickling.originals import digest_of, token_of
from evsim.pickling.unpickler import LOADED, same

_FUNCTION = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")


class Call:
    """Loads as what the call returns."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class Pickler(pickle.Pickler):
    """With `as_source`, code is stored as text wherever that can be found, and else as bytecode."""

    def __init__(self, file: IO[bytes], as_source: bool = False) -> None:
        super().__init__(file, protocol=5)
        self.classes: list[type] = []  # Those stored by value.
        self.functions: list[FunctionType] = []
        self.needs_this_python = False
        self._as_source = as_source
        self.namespaces = Namespaces()
        self._empty: dict[FunctionType, Call] = {}
        self._numbers: dict[int, int] = {}  # Of the classes, by id.
        self._subclassed = 0  # How many of the classes have had their subclasses stored.
        # By id: what is not stored, but supplied by the unpickler.
        self.references: dict[int, Any] = {id(LOADED): "loaded"}

    def write_named(self) -> bool:
        """Store what the code so far can reach by a computed name. False if there was nothing.

        Such a pickle is a list, and loading it is all that it needs.
        """
        found, subclasses = self.namespaces.more_named(), []
        if any("__subclasses__" in usage_of(f.__code__).names for f in self.functions):
            new, self._subclassed = self.classes[self._subclassed :], len(self.classes)
            every = [sub for cls in new for sub in _subclasses(cls)]
            subclasses = [Call(unpickler.keep, LOADED, cls) for cls in every]
        if found or subclasses:
            self.dump([subclasses, Call(assign, found)])
        return bool(found or subclasses)

    def finish(self) -> None:
        self.dump([Call(assign, self.namespaces.left_out())])

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            self.namespaces.texts.add(value)
            return None
        return self.references.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, type):
            if classes.is_own_class(value) or _was_made_for_modeller(value):
                return self._class(value)
            return values.by_public_name(value) or NotImplemented
        if isinstance(value, ModuleType):
            if not is_own(value):
                return import_module, (value.__name__,)
            namespace = self.namespaces.of(vars(value))
            self.namespaces.open[namespace] = None
            return same, (namespace,), self.namespaces.more_named(), None, None, fill_module
        if kind is CodeType:
            return self._code(value)
        if kind is MethodType:
            return self.method(value)
        if isinstance(value, Enum) and classes.is_own_class(kind):
            named = kind.__members__.get(value.name) is value
            return (getitem, (kind, value.name)) if named else (kind, (value.value,))
        if kind is values.CACHED and isinstance(value.__wrapped__, FunctionType):
            return self._cache(value)
        if kind.__module__ == "typing" and (alias := values.reduce_alias(value)):
            return alias
        if kind.__name__ == "TypeAliasType":
            return same, (value.__value__,)
        reduced = values.reduce_value(value)
        self.needs_this_python |= reduced is None and kind.__module__ == "itertools"
        return reduced or NotImplemented

    def method(self, method: MethodType) -> Any:
        function, owner = method.__func__, method.__self__
        if is_own_function(function):
            return MethodType, (function, owner)
        name = getattr(function, "__name__", "")
        found = getattr(owner, name, None) == method
        return (getattr, (owner, name)) if found else (MethodType, (function, owner))

    def class_attributes(self, cls: type, body: dict[str, Any]) -> dict[Any, Any]:
        """A chance to store a class's attributes under other names."""
        return body

    def _code(self, code: CodeType) -> Any:
        if self._as_source and (source := source_of(code)):
            return load_code, (source,)
        self.needs_this_python = True
        return marshal.loads, (marshal.dumps(_without_folders(code) if self._as_source else code),)

    def _function(self, function: FunctionType) -> Any:
        library = library_of(function)
        if library and _is_importable(function):
            return values.by_public_name(function) or NotImplemented
        if reduced := values.reduce_dispatcher(function):
            return reduced
        self.functions.append(function)
        usage, annotations = usage_of(function.__code__), classes.annotations_of(function)
        self.namespaces.note(usage)
        found: list[Assignment] = []
        held, cells = enclosed(function), cells_of(function)
        for read in usage.reads:
            if not read.is_global:
                found += _submodules(value_read(function, read), read.attributes)
            elif not library:
                found += self.variable(function.__globals__, (read.name, *read.attributes))
        if not library:
            found += self._annotated(function.__globals__, annotations)
            if {"globals", "eval", "exec"} & {read.name for read in usage.reads}:
                self.namespaces.open[self.namespaces.of(function.__globals__)] = None
        attributes = {name: getattr(function, name) for name in _FUNCTION}
        state = {
            "imports": {} if library else dict(late_imports(function)),
            "variables": found,
            "enclosed": [(cells[name], value) for name, value in held.items()],
            "attributes": {**attributes, "__annotations__": annotations, **vars(function)},
        }
        return same, (self._without_values(function),), state, None, None, unpickler.fill_function

    def _without_values(self, function: FunctionType) -> Call:
        """The function before its variables are set, as they may refer to it or to its class."""
        if function not in self._empty:
            module = library_of(function) or self.namespaces.of(function.__globals__)
            parts = LOADED, function.__code__, module, cells_of(function)
            self._empty[function] = Call(unpickler.new_function, *parts)
        return self._empty[function]

    def variable(self, variables: dict[str, Any], names: tuple[str, ...]) -> list[Assignment]:
        """What `settings.BEDS` reads: that one variable, and not the whole of `settings`."""
        namespace = self.namespaces.of(variables)
        for name, value in namespace.take(names[:1]):
            if isinstance(value, ModuleType) and is_own(value) and names[1:] != ():
                inner = vars(value)
                if names[1] in inner:
                    rest = self.variable(inner, names[1:])
                    return [(namespace, name, self.namespaces.of(inner)), *rest]
            return [(namespace, name, value), *_submodules(value, names[1:])]
        return []

    def _annotated(self, variables: dict[str, Any], annotations: Any) -> list[Assignment]:
        names = (n for each in annotations.values() for n in classes.names_in_annotation(each))
        return [
            assignment
            for dotted in names
            if not isinstance(variables.get(dotted[0]), str | bytes)  # As for Literal["KEY"].
            for assignment in self.variable(variables, dotted)
        ]

    def _class(self, cls: type) -> Any:
        annotations = classes.annotations_of(cls)
        if typing.is_typeddict(cls):
            return unpickler.typed_dictionary, (cls.__module__, cls.__name__, [*annotations])
        variables = classes.variables_of(cls)
        outline = {
            "number": self._numbers.setdefault(id(cls), len(self.classes)),
            "module": self.namespaces.of(variables),
            "stem": stem_of(variables),
            "token": token_of(cls),
            "name": cls.__name__,
            "metaclass": metaclass_of(cls),
            "start": classes.start_of(cls),
        }
        if outline["number"] == len(self.classes):
            self.classes.append(cls)
        members = {}
        if issubclass(cls, Enum):
            boundary = getattr(cls, "_boundary_", None)
            outline["enum"] = classes.enum_members(cls), boundary and boundary.name, digest_of(cls)
            members = {name: member_attributes(each) for name, each in cls.__members__.items()}
        body = classes.body_of(cls)
        # Methods come first, as an instance among the values may need them to be hashed.
        methods = {
            name: each if library_of(each) else self._without_values(each)
            for name, each in body.items()
            if type(each) is FunctionType
        }
        state = (
            Call(unpickler.set_methods, LOADED, cls, methods),
            Call(unpickler.set_dataclass, LOADED, cls, classes.dataclass_parts(cls)),
            {
                "loaded": LOADED,
                "attributes": self.class_attributes(cls, body),
                "annotations": annotations,
                "members": members,
                "registered": classes.registered_with(cls),
                "variables": self._annotated(variables, annotations),
            },
        )
        # Its bases' values may name it before it exists, so it is made only once, by its number.
        arguments = LOADED, outline, cls.__bases__
        return unpickler.new_class, arguments, state, None, None, unpickler.fill_class

    def _cache(self, cached: Any) -> Any:
        """A cached function may be random, or give an object that changes, so its results count."""
        if library_of(cached.__wrapped__) and "<" not in cached.__qualname__:
            return NotImplemented
        attributes = {name: getattr(cached, name) for name in (*_FUNCTION[:4], "__wrapped__")}
        calls = [call for call in values.cached_calls(cached) if can_be_stored(call)]
        options = cached.cache_parameters()
        return values.new_cache, (options,), (attributes, calls), None, None, values.fill_cache


class Shallow(Pickler):
    """Stops at a simulation's objects, for a look at the values around them."""

    def persistent_id(self, value: Any) -> Any:
        # The bytes of code vary with who else refers to its constants.
        if is_of_a_run(value) or isinstance(value, CodeType | Agent):
            return id(value)
        return self.references.get(id(value))

    def _cache(self, cached: Any) -> Any:
        return same, (cached.__wrapped__,)


def dumps(value: Any, kind: type[Pickler] = Pickler) -> bytes:
    """Bytes for `pickle.loads`, in the same version of Python and of evsim."""
    pickler = kind(file := io.BytesIO())
    pickler.dump(value)
    while pickler.write_named():
        pass
    pickler.finish()
    return pickle.dumps(Call(unpickler.loads, file.getvalue()))


def can_be_stored(value: Any) -> bool:
    try:
        Shallow(io.BytesIO()).dump(value)
    except (pickle.PickleError, TypeError):
        return False  # A connection, say, which the function will open again.
    return True


def _is_importable(definition: FunctionType | type) -> bool:
    found: Any = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition and not is_own(sys.modules[definition.__module__])


def _was_made_for_modeller(cls: type) -> bool:
    """By a library that does not keep it, as attrs and `make_dataclass` do."""
    return classes.is_written_in_python(cls) and not _is_importable(cls)


def _submodules(value: Any, attributes: tuple[str, ...]) -> list[Assignment]:
    """`scipy.stats.norm` needs `scipy.stats` to have been imported."""
    found: list[Assignment] = []
    for name in attributes:
        if not isinstance(value, ModuleType) or is_own(value):
            break
        parent: ModuleType = value
        value = sys.modules.get(f"{parent.__name__}.{name}")
        if value is not None and not is_own(value) and vars(parent).get(name) is value:
            found.append((parent, name, value))
    return found


def _subclasses(cls: type) -> list[type]:
    """Not a compiled run's, nor those of another load."""
    every: list[type] = type.__subclasses__(cls)
    loaded = COPY in vars(cls)
    return [s for s in every if loaded == (COPY in vars(s)) and "_evsim" not in vars(s)]


def _without_folders(code: CodeType) -> CodeType:
    constants = [_without_folders(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    name = code.co_filename.replace("\\", "/").rpartition("/")[2]
    return code.replace(co_consts=tuple(constants), co_filename=name)
