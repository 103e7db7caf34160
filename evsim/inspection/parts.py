"""What the modeller's functions and objects are made of."""

import random
import re
import sys
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from evsim.inspection.files import is_own
from evsim.inspection.usage import ABSENT, usage_of, value_read

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_RUNNING = ("evsim.engine.", "evsim.compiled.", "evsim.simulation", "simpy.")


def library_of(function: FunctionType) -> ModuleType | None:
    """The installed module whose variables the function uses, if any."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    if module is not None and vars(module) is function.__globals__ and not is_own(module):
        return module
    return None


def is_own_function(value: Any) -> bool:
    return type(value) is FunctionType and not library_of(value)


def is_of_a_run(value: Any) -> bool:
    """Whether it is a simulation or one of its workings."""
    return type(value).__module__.startswith(_RUNNING)


def variables_read(function: FunctionType) -> dict[str, Any]:
    """The values of the global and enclosed variables that it uses, in order of name."""
    read = {each.name: value_read(function, each) for each in usage_of(function.__code__).reads}
    return {name: read[name] for name in sorted(read) if read[name] is not ABSENT}


def instructions(code: CodeType) -> tuple[Any, ...]:
    """What it does, wherever it stands in its file."""
    constants = [instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, code.co_freevars, constants


def wrapped_by(value: Any) -> tuple[Any, ...]:
    """What a method, a property or a partial holds. Empty for any other value."""
    if isinstance(value, partial):
        return value.func, value.args, tuple(value.keywords.items())
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset, value.fdel
    if isinstance(value, classmethod | staticmethod):
        return (value.__func__,)
    return (value.func,) if isinstance(value, cached_property) else ()


def without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)
