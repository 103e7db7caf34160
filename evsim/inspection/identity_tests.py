"""The uses of `is` in one piece of code, and whether a `type(...)` may get to one."""

import dis
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_NAMES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_TESTS = ("IS_OP", "COMPARE_OP", "CONTAINS_OP")
_NO_RESULT = ("POP_", "STORE_", "JUMP", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "KW_NAMES", "PRECALL")

# An operand is a name and its attributes, or one of these.
Operand = tuple[str, ...]
_UNKNOWN: Operand = ()
TYPE_OF, CONSTANT = ("type()",), ("0",)


class IdentityTests(NamedTuple):
    tests: list[tuple[Operand, Operand, int]]  # With the line.
    passes_type: bool  # Whether a type(...) may be kept or passed on, and not just looked at.


@lru_cache(maxsize=4096)
def identity_tests(code: CodeType) -> IdentityTests:
    """It follows the stack in a straight line, which is enough within one expression."""
    tests = []
    stack: list[Operand] = []
    types: set[str] = set()  # The variables that were given a type(...).
    untaken = 0  # Uses of `type` that no comparison or attribute has taken.
    for instruction in dis.get_instructions(code):
        operation, value = instruction.opname, instruction.argval
        effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
        stack[:0] = [_UNKNOWN] * (abs(effect) + 2 - len(stack))
        if operation.startswith("STORE_") and stack[-1] == TYPE_OF:
            types.add(value[0] if type(value) is tuple else value)
        untaken += operation in _NAMES and value == "type"
        if operation in _TESTS or operation in _ATTRIBUTES:
            untaken -= stack[-2 if operation in _TESTS else -1 :].count(TYPE_OF)
        if operation == "IS_OP":
            line = instruction.positions and instruction.positions.lineno
            tests.append((stack[-2], stack[-1], line or code.co_firstlineno))
        if operation in _NAMES or "LOAD_FAST" in operation:
            loaded = [*value] if type(value) is tuple else [value]
            if operation.startswith("STORE_"):  # One instruction stores and then loads.
                del stack[-1], loaded[0]
            stack += [_UNKNOWN] * (effect - len(loaded))
            known = operation in _NAMES
            stack += [TYPE_OF if n in types else (n,) if known else _UNKNOWN for n in loaded]
        elif operation in _ATTRIBUTES:
            owner = _UNKNOWN if stack[-1] == TYPE_OF else stack[-1]
            stack[-1:] = [_UNKNOWN] * effect + [(*(owner or ("",)), value)]
        elif effect > 0:
            stack += [CONSTANT if operation == "LOAD_CONST" else _UNKNOWN] * effect
        elif operation.startswith(_NO_RESULT):
            del stack[len(stack) + effect :]
        else:
            of_type = operation == "CALL" and ("type",) in stack[effect - 1 :][:2]
            stack[effect - 1 :] = [TYPE_OF if of_type else _UNKNOWN]
    return IdentityTests(tests, bool(untaken or types))
