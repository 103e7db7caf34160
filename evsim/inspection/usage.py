"""What a function's code reads and assigns, with that of the functions that it defines."""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "STORE_GLOBAL", "DELETE_GLOBAL"}
_CELL = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_SETS_ATTRIBUTE = {"STORE_ATTR", "DELETE_ATTR"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", *_SETS_ATTRIBUTE}
ABSENT: Any = object()


class Read(NamedTuple):
    """A use of a variable, as in `settings.ward.beds`."""

    is_global: bool  # If not, it belongs to an enclosing function.
    name: str
    attributes: tuple[str, ...]


@dataclass
class Usage:
    reads: dict[Read, None] = field(default_factory=dict)
    loaded: set[str] = field(default_factory=set)  # Those of `reads` whose value is used.
    names: set[str] = field(default_factory=set)  # Of variables, attributes and imports.
    # Each attribute that is read, after the name that comes before it, as in ("ward", "beds").
    attributes: dict[tuple[str, str], None] = field(default_factory=dict)
    # The names and constant sets that are loaded other than to be searched by `in`.
    not_only_searched: set[Any] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    imports: list[tuple[str, Any, int]] = field(default_factory=list)  # Name, members and level.
    assigned_variables: set[str] = field(default_factory=set)  # By `global` or `nonlocal`.
    assigned_attributes: set[str] = field(default_factory=set)
    # Variables on which an attribute is assigned. "__class__" stands for `cls` and `type(x)` too.
    receivers: set[str] = field(default_factory=set)


def nested(code: CodeType, named: bool = True) -> Iterator[CodeType]:
    """The code, and that of the functions and classes that it defines, or only the unnamed ones."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and (named or constant.co_name.startswith("<")):
            yield from nested(constant, named)


@lru_cache(maxsize=4096)
def usage_of(code: CodeType, named: bool = True) -> Usage:
    usage = Usage()
    for each in nested(code, named):
        usage.names.update(each.co_names)
        usage.texts.update(_texts(each.co_consts))
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            operation, name = step.opname, step.argval
            if operation in _GLOBAL or (operation in _CELL and name in code.co_freevars):
                following = takewhile(lambda s: s.opname in _ATTRIBUTE, steps[at + 1 : at + 9])
                attributes = tuple(s.argval for s in following if operation.startswith("LOAD"))
                usage.reads[Read(operation in _GLOBAL, name, attributes)] = None
                if operation.startswith("LOAD"):
                    usage.loaded.add(name)
            if operation.startswith("LOAD"):
                if operation in _ATTRIBUTE:
                    usage.attributes[_name(steps[at - 1]), name] = None
                if type(name) in (str, frozenset) and steps[at + 1].opname != "CONTAINS_OP":
                    usage.not_only_searched.add(name)
            if operation == "STORE_GLOBAL" or (
                operation == "STORE_DEREF" and name in each.co_freevars
            ):
                usage.assigned_variables.add(name)
            elif operation == "IMPORT_NAME":
                usage.imports.append((name, steps[at - 1].argval, steps[at - 2].argval))
            elif operation in _SETS_ATTRIBUTE:
                usage.assigned_attributes.add(name)
                usage.receivers.add(_receiver(steps[at - 1], each))
            elif operation == "COPY" and steps[at + 1].opname == "LOAD_ATTR":  # As in `a.b += 1`.
                usage.receivers.add(_receiver(steps[at - 1], each))
    return usage


def value_read(function: FunctionType, read: Read) -> Any:
    """The variable's value, or ABSENT."""
    if read.is_global:
        return function.__globals__.get(read.name, ABSENT)
    return enclosed(function).get(read.name, ABSENT)


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def enclosed(function: FunctionType) -> dict[str, Any]:
    """The variables of enclosing functions that it uses, if they have a value."""
    values = {}
    for name, cell in cells_of(function).items():
        try:
            values[name] = cell.cell_contents
        except ValueError:
            continue
    return values


def _name(step: dis.Instruction) -> str:
    # From Python 3.13 one instruction may load two variables.
    name = step.argval[-1] if step.argval and isinstance(step.argval, tuple) else step.argval
    return name if isinstance(name, str) else ""


def _receiver(step: dis.Instruction, code: CodeType) -> str:
    name = _name(step)
    if name == "cls" or (step.opname == "CALL" and "type" in code.co_names):
        return "__class__"
    return name


def _texts(constants: Any) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple | frozenset):
            yield from _texts(constant)
