"""Python that cannot be compiled, found in the bytecode, with what to write instead."""

import dis
import random
from inspect import CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from evsim.compiled.compiler.bridge import Refusal
from evsim.inspection.usage import nested

_BY_OPERATION = {
    "BUILD_MAP BUILD_CONST_KEY_MAP": "a dict is not supported. Use fields, tuples or lists.",
    "BUILD_SET": "a set is not supported. Use a tuple or a list.",
    "PUSH_EXC_INFO BEFORE_WITH": "try and with are not supported. Test for the case with if.",
    "IMPORT_NAME": "an import is not supported here. Move it to the top of the file.",
    "STORE_GLOBAL": "a global cannot be changed. Keep the value in an agent's field.",
    "MATCH_CLASS MATCH_SEQUENCE MATCH_MAPPING": "this pattern is not supported. Use if and elif.",
}
_OPERATIONS = {name: text for names, text in _BY_OPERATION.items() for name in names.split()}
_RANDOM = "only world.random gives the run's random stream. Write world.random.uniform(a, b), etc."
_TEXT = "text can be stored and compared, but not built. Build it in a measure."
REACHES = "a reach must be a distance, HERE, None, or one of evsim's shapes or Links."
_BY_NAME = {
    "dist": "write math.hypot(dx, dy), or world.distance(a, b).",
    "round": "give it a float, and a whole number of digits without a keyword.",
    "next": "give it a generator expression, or take an item by its index.",
    "attrgetter": "give it the names as constants, or write key=lambda agent: agent.field.",
    "itemgetter": "give it the places as constants, or write key=lambda pair: pair[0].",
    "tuple": "its length must be known. Write (a, b), or use a list.",
    "print": "compiled code cannot print. Print from a timer or a measure.",
    "str": _TEXT,
    "format": _TEXT,
    "repr": _TEXT,
    **dict.fromkeys(("Cone", "Links"), "make it once, outside the method."),
    "getattr": "write agent.field.",
    "setattr": "write agent.field = value.",
    "hasattr": "write isinstance(agent, Family).",
}


def check_bytecode(function: FunctionType) -> None:
    outer = function.__code__
    for code in nested(outer):
        if code.co_flags & (CO_VARARGS | CO_VARKEYWORDS):
            advice = f"{code.co_name} takes *args or **keywords. Name each argument."
            raise Refusal(advice, (code.co_filename, code.co_firstlineno))
        if code.co_name == "__annotate__":  # From Python 3.14, and never called.
            continue
        line = code.co_firstlineno
        for instruction in dis.get_instructions(code):
            line = (instruction.positions and instruction.positions.lineno) or line
            if reason := _objection(instruction, code, outer):
                raise Refusal(reason, (code.co_filename, line))


def _objection(instruction: dis.Instruction, code: CodeType, outer: CodeType) -> str | None:
    operation, value = instruction.opname, instruction.argval
    if code.co_flags & CO_GENERATOR and code.co_name != "<genexpr>":
        return "yield is not supported. Return a list."
    if operation == "LOAD_GLOBAL" and value == "super":
        return f"super() is not supported. Name the base class: Base.{outer.co_name}(self, ...)."
    if operation == "STORE_DEREF" and value in code.co_freevars and value in outer.co_freevars:
        return f"{value} belongs to an outer function and cannot be changed. Use an agent's field."
    if operation == "STORE_DEREF" and value in code.co_freevars and code.co_name != "<listcomp>":
        return f"a generator or an inner function cannot set {value}. Write a for loop."
    return _OPERATIONS.get(operation)


def check_not_random(value: Any) -> None:
    generators = (random.Random, np.random.Generator, np.random.RandomState)
    module = isinstance(value, ModuleType) and value.__name__ in (
        "random",
        "numpy.random",
        "secrets",
    )
    if module or isinstance(getattr(value, "__self__", value), generators):
        raise Refusal(_RANDOM)


def refuse_call(value: Any) -> Refusal:
    name = getattr(value, "__name__", type(value).__name__)
    advice = _BY_NAME.get(name, "use world's methods, the math module, or a function of your own.")
    return Refusal(f"{name}() is not supported like this: {advice}")
