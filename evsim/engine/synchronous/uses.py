"""What a function's code does with each name: whether it reads it, or only stores or adds to it."""

import dis
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_ADDING = ("append", "extend", "add")
_PUSHING = ("LOAD_", "PUSH_NULL")


class Use(NamedTuple):
    variable: str | None  # None for attributes of whatever object.
    is_global: bool
    attributes: tuple[str, ...]
    reads: bool


@lru_cache(maxsize=1024)
def uses(code: CodeType) -> tuple[Use, ...]:
    """With those of the functions and comprehensions inside it."""
    steps, found = _steps(code), []
    for at, step in enumerate(steps):
        if step.opname in _ATTRIBUTE:
            attributes, reads = _follow(steps, at)
            found.append(Use(None, False, (step.argval, *attributes), reads))
        for depth, name in enumerate(reversed(_loaded(code, step)), 1):
            found.append(Use(name, step.opname == "LOAD_GLOBAL", *_follow(steps, at, depth)))
    inner = [use for each in code.co_consts if isinstance(each, CodeType) for use in uses(each)]
    return tuple(dict.fromkeys([*found, *inner]))


@lru_cache(maxsize=1024)
def reads_attribute(code: CodeType, offset: int) -> bool:
    """Of the attribute that is being loaded at that place."""
    steps = _steps(code)
    at = sum(step.offset <= offset for step in steps) - 1
    return steps[at].opname != "LOAD_ATTR" or _follow(steps, at)[1]


def _steps(code: CodeType) -> list[dis.Instruction]:
    skipped = ("EXTENDED_ARG", "NOP", "NOT_TAKEN")
    return [step for step in dis.get_instructions(code) if step.opname not in skipped]


def _loaded(code: CodeType, step: dis.Instruction) -> list[str]:
    """The variables whose values it pushes. From Python 3.13 there can be two."""
    if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
        return [step.argval]
    if "LOAD_FAST" not in step.opname or step.opname == "LOAD_FAST_AND_CLEAR":
        return []
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    cells = (*code.co_cellvars, *code.co_freevars)  # Loaded so, they only go to make a closure.
    return ["" if n in cells else n for n in names[-step.opname.count("LOAD_FAST") :]]


def _follow(steps: list[dis.Instruction], at: int, depth: int = 1) -> tuple[tuple[str, ...], bool]:
    """The attributes taken of the value loaded there, and whether it is read. In doubt, it is.

    `depth` is the value's place in the stack, where 1 is the top.
    """
    load, attributes, is_item = steps[at], list[str](), False
    if load.opname == "LOAD_ATTR" and steps[at - 1].opname == "COPY":  # Of `x.name += ...`.
        return (), False
    while (at := at + 1) < len(steps) - 1:
        step, after = steps[at], steps[at + 1]
        name, effect = step.opname, dis.stack_effect(step.opcode, step.arg, jump=False)
        if depth == 1 and name in _ATTRIBUTE:
            attributes += [] if is_item else [step.argval]
            if step.argval in _ADDING or effect:  # A method takes two places.
                return (*attributes,), step.argval not in _ADDING
        elif (name, depth) in (("STORE_ATTR", 1), ("STORE_SUBSCR", 2), ("STORE_SLICE", 3)):
            return (*attributes,), False
        elif name == "COPY" and step.arg == depth:  # Of `x.name += ...` or `x[key] += ...`.
            return (*attributes,), after.opname not in ("COPY", "LOAD_ATTR")
        elif depth == 2 and (name == "BINARY_SUBSCR" or step.argrepr == "[]"):
            depth, is_item = 1, True
        elif depth == 2 and name == "BINARY_OP":
            stored = after.opname.startswith("STORE_") and after.argval == load.argval
            return (*attributes,), not (stored and step.argrepr.endswith("="))
        elif depth == 1 and not name.startswith(_PUSHING):
            break
        elif name == "JUMP_FORWARD":
            at = sum(each.offset < step.argval for each in steps) - 1
        elif name.startswith("POP_JUMP"):
            depth -= 1
        elif (name == "SWAP" and depth <= step.argval) or (depth := depth + effect) <= 1:
            break
    return (*attributes,), True
