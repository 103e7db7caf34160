"""Everything that a model's compiled code can depend on. Its description is the cache's key.

They are found by names, not types, which needs no compiler and may take in more than is used.
There is one table of constants. The key describes all of it, the compiler refuses what is not in
it, and the run watches each entry that the compiler used.
"""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cache
from inspect import getattr_static
from operator import attrgetter, itemgetter
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, cast

from evsim.compiled.columns import Column
from evsim.compiled.kinds import SHAPES, Kind, kind_of, kind_of_value, literal
from evsim.compiled.methods import functions_on, has_target, methods_for, performed, take_of
from evsim.engine.kernel.state import Family, Rule
from evsim.inspection.usage import ABSENT, enclosed, nested, usage_of
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution, FromScipy
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction
from evsim.pickling.classes import metaclass_of

MOST_ITEMS = 1000  # In a constant tuple or list.
_MOST_PASSES, _MOST_OBJECTS = 100, 50_000
_TOO_MANY = (
    "Cannot compile code that can reach so many Python objects through its globals and their "
    "attributes. Copy the values that it needs to plain constants or to agents' fields."
)
METHODS = (FunctionType, staticmethod, classmethod, property)
TRUTH_METHODS = ("__bool__", "__len__")
FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")
MODEL_CODE = ("evsim.scenarios", "evsim.model", "evsim.library")
LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "simpy", "pandas"} - {"__main__"}


class FamilyLayout(NamedTuple):
    """A family, as far as compiled code is concerned."""

    family: Family
    columns: dict[str, Column]
    is_shared: bool  # Its agents can change their family.


class EntryPoint(NamedTuple):
    """One way in which the kernel calls into the model."""

    role: str
    function: int  # An index into `objects`, as are the others.
    # If it is a method: the interaction that stands for all those like it.
    representative: int | None
    source: int | None = None
    targets: tuple[int, ...] = ()  # The families that a target may be of.
    many: bool = False  # Whether the target arrives as a tuple.
    arguments: tuple[str, ...] = ()  # Those of a timer, as the description has them.


class Use(NamedTuple):
    """A function of the modeller's, as a row or its pathway calls it."""

    rule: Rule
    role: str
    function: Any
    place: str | None = None  # Its key, if it is a pathway's test or action.


ArgumentKind = Kind | tuple[type[Agent], ...]  # For a family: those that it may be.


class TimerFunction(NamedTuple):
    role: str  # "timer", "gap" for that of arrivals, or one of an update's.
    function: FunctionType
    kinds: tuple[ArgumentKind, ...]  # Of its arguments after the world.
    source: type[Agent] | None = None  # Of an update,
    owner: Interaction | None = None  # and the interaction whose method this is.


def uses_of(rules: Sequence[Rule]) -> list[Use]:
    uses, routes = [], set()
    for rule in rules:
        uses += [Use(rule, role, found) for role, found in methods_for(rule)]
        if (take := take_of(rule)) and take.route not in routes:
            routes.add(take.route)
            uses += [Use(rule, role, found, key) for key, role, found in functions_on(take.route)]
    return uses


def read(holder: Any, name: str) -> Any:
    """A function's global or free variable, or another object's attribute. Methods stay unbound."""
    if isinstance(holder, FunctionType):
        if name in FUNCTION_PARTS:
            return getattr(holder, name)
        if name in holder.__code__.co_freevars:
            return enclosed(holder).get(name, ABSENT)
        return holder.__globals__.get(name, cast(Any, holder).__builtins__.get(name, ABSENT))
    found = look_up(holder, name)
    if isinstance(found, METHODS) or not hasattr(found, "__get__"):
        return found
    return getattr(holder, name, ABSENT)


def _scopes_of(holder: Any) -> list[Mapping[str, Any]] | None:
    """Speed: where `getattr_static` would look. None unless it is of a common and simple sort."""
    kind = type(holder)
    if kind is type:
        return [*map(vars, holder.__mro__), vars(type)]
    if type(kind) is type and issubclass(kind, Interaction | ModuleType):
        return [object.__getattribute__(holder, "__dict__"), *map(vars, kind.__mro__)]
    return None


def look_up(holder: Any, name: str) -> Any:
    """An attribute as it is stored, or ABSENT. It runs none of the holder's code."""
    if (scopes := _scopes_of(holder)) is not None:
        found = [scope[name] for scope in scopes if name in scope]
        if len(found) < 2 or not hasattr(type(found[1]), "__get__") or type(holder) is type:
            return found[0] if found else ABSENT
    return getattr_static(holder, name, ABSENT)


def names_on(holder: Any, names: list[str]) -> list[str]:
    """Speed: without most of those that `look_up` would not find."""
    if not names or (scopes := _scopes_of(holder)) is None:
        return names
    found = {name for scope in scopes for name in names if name in scope}
    return [name for name in names if name in found]


def package_of(value: Any) -> str:
    """The top-level package that a module, function or class, or an instance's class, is from."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    owner = value if isinstance(value, type | FunctionType | BuiltinFunctionType) else type(value)
    return str(owner.__module__).partition(".")[0]


def is_sequence(value: Any) -> bool:
    """Whether compiled code sees this constant as a tuple."""
    return type(value) in (tuple, list, frozenset)


def is_own(holder: Any, name: str) -> bool:
    """Whether an attribute is the object's and not its class's: a function stays unbound."""
    return not isinstance(holder, type) and name in getattr(holder, "__dict__", ())


def compares_by_identity(value: Any) -> bool:
    """A checkpoint's copy of a class answers as its original does, so the two share their code."""
    kind = metaclass_of(value) if isinstance(value, type) else type(value)
    return look_up(kind, "__eq__") is object.__eq__


class Dependencies:
    """`register` gives a family its layout, and adds it to `layouts`."""

    def __init__(
        self,
        uses: Sequence[Use],
        layouts: Mapping[type[Agent], FamilyLayout],
        register: Callable[[type[Agent]], Family],
        timer: TimerFunction | None = None,
    ) -> None:
        self.layouts = layouts
        self.timer = timer
        self.objects: list[Any] = []
        self.families: list[type[Agent]] = []  # Those that compiled code may meet.
        self.parameters: dict[int | None, dict[str, Kind]] = {}  # By interaction.
        self.hooks: list[tuple[Use, EntryPoint, int | None]] = []  # Each with its interaction.
        self._register = register
        self._indexes: dict[int, int] = {}
        self._names: dict[str, bool] = {}  # And whether it may be an interaction's.
        self._lines: list[str] = []
        self._constants: dict[int, dict[str, Any]] = {}  # By holder, then by name.
        self._holders: dict[int, None] = {}  # Those whose attributes the code may read.
        self._ordered: set[Any] = set()  # The names that are used other than after `in`.

        calls = [self._callable(use) for use in uses]
        for rule in dict.fromkeys(use.rule for use in uses):
            for family in (register(rule.row.source).cls, *rule.families):
                self._token(family)
        self.entry_points = [] if timer is None else [self._timer(timer)]
        known = len(layouts)
        for _ in range(_MOST_PASSES):
            if not self._look_into_objects():
                break
        else:  # As an array's `T` does, an attribute may give a new object each time.
            raise ModelError(_TOO_MANY)
        # If not, a second look would meet the families in another order.
        self.is_settled = len(layouts) == known
        firsts: dict[str, int] = {}
        described = cache(self._describe)
        for use, (function, owner) in zip(uses, calls, strict=True):
            rule, role = use.rule, use.role
            like = None if owner is None else firsts.setdefault(described(owner), owner)
            targeted = use.place is None and has_target(rule, role)
            targets = tuple(map(self.index, rule.families)) if targeted else ()
            many = rule.many and targeted and role != "key"
            source = self.index(register(rule.row.source).cls)
            self.hooks.append((use, EntryPoint(role, function, like, source, targets, many), owner))
        self.entry_points += dict.fromkeys(entry for _, entry, _ in self.hooks)
        self.description = "\n".join(
            [*self._lines, *map(described, self._constants), *map(str, self.entry_points)]
        )

    def call(self, entry: EntryPoint) -> Hashable:
        """What an entry stands for, in terms that the same run's later dependencies share."""
        indexes = entry.function, entry.representative, entry.source, *entry.targets
        ids = [None if index is None else id(self.objects[index]) for index in indexes]
        return entry.role, entry.many, *ids

    def calls(self) -> dict[Hashable, int]:
        return {self.call(entry): number for number, entry in enumerate(self.entry_points)}

    def knows(self, value: Any) -> bool:
        return id(value) in self._indexes

    def has_attributes(self, value: Any) -> bool:
        """Whether the description covers this object's attributes."""
        return self.knows(value) and self.index(value) in self._holders

    def constant(self, holder: Any, name: str) -> Any:
        """The value that the description covers, or ABSENT."""
        return self._constants.get(self.index(holder), {}).get(name, ABSENT)

    def has_code(self, function: FunctionType) -> bool:
        return self.knows(function) and package_of(function) not in LIBRARIES

    def index(self, value: Any) -> int:
        return self._indexes[id(value)]

    @property
    def is_changing(self) -> bool:
        """Whether an agent may turn out to be of any family."""
        return any(layout.is_shared for layout in self.layouts.values())

    def covers(self, family: type[Agent]) -> bool:
        """False for a family that compiled code may meet, but was not compiled for."""
        return family in self.families or not (
            self.is_changing or issubclass(family, tuple(self.families))
        )

    def _timer(self, timer: TimerFunction) -> EntryPoint:
        self._token(timer.function)
        if timer.source is not None:
            self._token((timer.source, timer.owner))
            owner = None if timer.owner is None else self.index(timer.owner)
            return EntryPoint(
                timer.role, self.index(timer.function), owner, self.index(timer.source)
            )
        kinds = tuple(self._kind(k) if isinstance(k, Kind) else self._token(k) for k in timer.kinds)
        return EntryPoint(timer.role, self.index(timer.function), None, arguments=kinds)

    def reads(self, name: str) -> bool:
        """Whether any of the code may read an attribute of that name."""
        return name in self._names

    def _callable(self, use: Use) -> tuple[int, int | None]:
        rule, role, method, _ = use
        owner = None
        if isinstance(method, MethodType) and isinstance(method.__self__, Interaction):
            is_rows = method.__self__ is performed(rule.row.interaction)
            owner = performed(rule.interaction) if is_rows else method.__self__
            method = method.__func__
        if not isinstance(method, FunctionType) or package_of(method) in LIBRARIES:
            raise ModelError(
                f"Cannot compile {rule.name}.{role}, which is {method!r}. "
                "Write it as a method of the interaction, or as a plain function."
            )
        self._token(method)
        self._token(owner)
        return self.index(method), None if owner is None else self.index(owner)

    def _token(self, value: Any, ordered: bool = True) -> str:
        """Text that differs for any two values that would compile differently."""
        if value is None or value is ABSENT:
            return "None" if value is None else "absent"
        if text := literal(value):
            return text
        if is_sequence(value) and len(value) <= MOST_ITEMS and all(i is not value for i in value):
            items = [*map(self._token, value)]
            # The order of a set of texts differs between processes, and `in` does not depend on it.
            if type(value) is frozenset and not ordered:
                items.sort()
            return f"{type(value).__name__}({', '.join(items)})"
        if isinstance(value, Enum):
            self._token(type(value))
        if isinstance(value, staticmethod | classmethod):
            return f"{type(value).__name__} {self._token(value.__func__)}"
        if isinstance(value, property):
            return f"property {self._token(value.fget)}"
        if isinstance(value, Agent):  # The compiler refuses it.
            return "agent"
        if not self.knows(value):
            if self.timer and len(self.objects) == _MOST_OBJECTS:  # It can stay in Python.
                raise ModelError(_TOO_MANY)
            self._indexes[id(value)] = len(self.objects)
            self.objects.append(value)
            self._visit(value)
        return f"#{self.index(value)}"

    def _visit(self, value: Any) -> None:
        index, package = self.index(value), package_of(value)
        title = getattr(value, "__name__", "") if callable(value) else type(value).__name__
        # Whether the compiler may take it as true, and compare it by identity.
        plain = [hasattr(type(value), n) for n in TRUTH_METHODS], compares_by_identity(value)
        self._lines.append(f"#{index} {title} {package if package in LIBRARIES else ''} {plain}")
        if isinstance(value, FunctionType):
            if package not in LIBRARIES:
                self._visit_function(value)
        elif isinstance(value, attrgetter | itemgetter):
            self._lines.append(repr(value))
            self._follow(value.__reduce__()[1])
        elif isinstance(value, Enum):
            self._take(value, "name")
            self._take(value, "value")
        elif not (package in LIBRARIES and callable(value)) and not _is_opaque(value):
            self._constants[index], self._holders[index] = {}, None
            if isinstance(value, type) and issubclass(value, Agent):
                self._visit_family(value)
            if isinstance(value, Distribution):
                self._take(value, "__call__")
            if type(value) in SHAPES:
                self._lines.append(f"shape {SHAPES[type(value)]}")
                for name in vars(value):
                    self._take(value, name)
        if isinstance(value, type) and issubclass(value, Enum):
            self._constants[index], self._holders[index] = {}, None
            members = {name: self._token(member) for name, member in value.__members__.items()}
            bases = [base.__name__ for base in value.__mro__]
            truth = [isinstance(getattr(value, n, None), FunctionType) for n in TRUTH_METHODS]
            kinds = [str(kind_of_value(member)) for member in value][:1]
            self._lines.append(f"{value.__qualname__} {bases} {truth} {kinds} {members}")

    def _take(self, holder: Any, name: str) -> None:
        constants = self._constants.setdefault(self.index(holder), {})
        constants[name] = getattr(holder, name) if isinstance(holder, Enum) else read(holder, name)
        self._token(_plain(name, constants[name]))

    def _visit_function(self, function: FunctionType) -> None:
        for part in FUNCTION_PARTS:
            self._take(function, part)
        usage = usage_of(function.__code__)
        for variable in usage.reads:
            self._take(function, variable.name)
        for owner, name in usage.attributes:
            # world.current.duration must not make a parameter of every constant duration.
            of_record = (owner, name) == ("current", "duration")
            self._names[name] = self._names.get(name, False) or not of_record
        if "attrgetter" in usage.names:
            self._follow(sorted(usage.texts))
        self._ordered |= usage.not_only_searched
        line: list[Any] = []
        for code in nested(function.__code__):
            start = code.co_firstlineno - function.__code__.co_firstlineno
            counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
            line += [code.co_code.hex(), code.co_linetable.hex(), start, code.co_flags, counts]
            line += [code.co_names, code.co_varnames, code.co_freevars]
            line += [
                self._token(c, type(c) is frozenset and c in usage.not_only_searched)
                for c in code.co_consts
                if not isinstance(c, CodeType)
            ]
        self._lines.append(f"#{self.index(function)} {line}")

    def _follow(self, paths: Any) -> None:
        """Attributes that `attrgetter` names in text."""
        for name in (name for path in paths if type(path) is str for name in path.split(".")):
            self._names[name] = True

    def _visit_family(self, family: type[Agent]) -> None:
        if self._register(family).cls is not family:
            raise ModelError(
                f"Cannot compile code that names {family.__name__}: this run has a checkpoint's "
                "own copy of that class. Put the code in the model, or resume without compiling."
            )
        self.families.append(family)
        layout = self.layouts[family]
        columns = [
            (name, self._kind(column.kind), column.offset)
            for name, column in layout.columns.items()
        ]
        bases = [base.number for base in layout.family.lineage]
        declared = {name: hasattr(family, name) for name in checks.annotated(family)}
        self._lines.append(f"#{self.index(family)} {bases} {columns} {declared} {layout.is_shared}")
        # Subclasses may turn up later in the run. Meeting them now saves a second compilation.
        # By name, as a checkpoint's copies are made in another order.
        subclasses = family.__subclasses__() if family is not Agent else []
        for subclass in sorted(subclasses, key=lambda cls: cls.__name__):
            if "<locals>" not in subclass.__qualname__:
                with suppress(ModelError):
                    self._register(subclass)

    def _kind(self, kind: Kind) -> str:
        known = kind.is_agent or issubclass(kind.base, Enum)
        return f"{self._token(kind.base) if known else ''}{kind}"

    def _look_into_objects(self) -> bool:
        """Follow every attribute name that the code uses. Gives whether anything new was met."""
        before = len(self.objects), len(self._names), sum(self._names.values())
        for family in list(self.layouts):
            if not self.covers(family):
                self._token(family)
        for index in list(self._holders):
            holder, constants = self.objects[index], self._constants[index]
            for name in names_on(holder, [name for name in self._names if name not in constants]):
                if name in self.parameters.get(index, ()):
                    continue
                value = read(holder, name)
                if value is ABSENT or (isinstance(holder, Interaction) and not self._names[name]):
                    continue
                if isinstance(holder, Interaction) and (kind := _parameter(holder, name, value)):
                    self.parameters.setdefault(index, {})[name] = kind
                    self._kind(kind)
                else:
                    constants[name] = value
                    self._token(value)
        return before != (len(self.objects), len(self._names), sum(self._names.values()))

    def _describe(self, index: int) -> str:
        holder = self.objects[index]
        label = type(holder).__name__ if isinstance(holder, Interaction) else f"#{index}"
        parameters = {n: self._kind(kind) for n, kind in self.parameters.get(index, {}).items()}
        constants = {
            name: (
                self._token(_plain(name, value), name in self._ordered),
                isinstance(value, METHODS) and is_own(holder, name),
            )
            for name, value in self._constants[index].items()
        }
        return f"{label} {parameters} {constants}"


def _plain(name: str, value: Any) -> Any:
    """A constant as it is described. A function's code has a line of its own."""
    if name == "__kwdefaults__":
        return tuple((value or {}).items())
    return None if isinstance(value, CodeType) else value


def _is_opaque(value: Any) -> bool:
    if isinstance(value, Distribution):
        return isinstance(value, FromScipy)
    return is_evsim_object(value) or isinstance(value, dict | set) or is_sequence(value)


def is_evsim_object(value: Any) -> bool:
    """Such as a world that a timer's function happens to see. All else can be reached from it."""
    module = type(value).__module__
    return module.startswith("evsim.") and not module.startswith(MODEL_CODE)


def _parameter(interaction: Interaction, name: str, value: Any) -> Kind | None:
    """The kind of an attribute that is run-time data. An annotation fixes it for a sweep."""
    by_value = kind_of_value(value)
    if value is not None and by_value is None:
        return None
    declared = kind_of(type(interaction), name, value)
    if by_value is None or declared is None:
        return declared or by_value
    numbers = [bool, int, float]
    if declared.base in numbers and by_value.base in numbers:
        fits = numbers.index(by_value.base) <= numbers.index(declared.base)
    else:
        fits = issubclass(by_value.base, declared.base)
    return declared if fits else by_value
