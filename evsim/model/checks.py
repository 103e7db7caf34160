"""Checks on the values that a modeller hands over. Each error names the value and its role."""

import inspect
import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from types import UnionType
from typing import Any

from evsim.model.errors import ModelError, brief, suggest


def number(value: Any, what: str) -> float:
    """`value` as a finite float."""
    # Speed: the test for Real is slow, so floats skip it.
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        slip = " To draw from it, call it with the world." * hasattr(value, "_evsim_draw")
        raise ModelError(f"{what} must be a number, not {brief(value)}.{slip}")
    try:
        if -math.inf < float(value) < math.inf:
            return float(value)
    except OverflowError:
        raise ModelError(f"{what} is too large a number.") from None
    raise ModelError(f"{what} must be finite, not {value}.")


def non_negative(value: Any, what: str) -> float:
    """`value` as a finite float, zero or more."""
    if (result := number(value, what)) < 0:
        raise ModelError(f"{what} must be zero or more, not {value}.")
    return result


def positive(value: Any, what: str) -> float:
    """`value` as a finite float above zero."""
    if (result := number(value, what)) <= 0:
        raise ModelError(f"{what} must be more than zero, not {value}.")
    return result


def make_plain(owner: Any, *names: str) -> None:
    """Turn the numbers in those checked fields of a frozen object into Python's own.

    The native kernel takes no others, and numpy's wrap round or lose digits in sums.
    """
    for name in names:
        if isinstance(value := getattr(owner, name), Real):
            plain = int(value) if isinstance(value, Integral) else float(value)
            object.__setattr__(owner, name, plain)


def one_of(value: Any, choices: Iterable[str], what: str) -> str:
    """`value` as one of the lower-case `choices`, whatever its letter case."""
    known = [str(choice) for choice in choices]
    if isinstance(value, str) and value.lower() in known:
        return value.lower()
    raise ModelError(f"{what} cannot be {brief(value)}. {suggest(value, known)}")


def function(value: Any, arguments: str, what: str) -> None:
    """Check that `value` can be called with `arguments`, a list of names such as "a, b"."""
    if not callable(value):
        raise ModelError(f"{what} must be a function of ({arguments}), not {value!r}.")
    if inspect.isgeneratorfunction(value) or inspect.iscoroutinefunction(value):
        raise ModelError(
            f"{what} must be a plain function; its body would never run. "
            "To start a SimPy process, call world.env.process(...)."
        )
    try:
        signature = inspect.signature(value)
    except ValueError:  # Some built-in functions publish no signature.
        return
    try:
        signature.bind(*arguments.split(", "))
    except TypeError:
        taken = ", ".join(signature.parameters)
        slip = " A method's first argument is self." if inspect.ismethod(value) else ""
        raise ModelError(f"{what} must take ({arguments}), but it takes ({taken}).{slip}") from None


def function_of_agent(value: Any, arguments: str, what: str) -> None:
    """As `function`, for an agent and the world. Swapped, they could run without a word."""
    function(value, arguments, what)
    with suppress(ValueError):
        names = [*inspect.signature(value).parameters][:2]
        if "world" in names and names.index("world") != arguments.split(", ").index("world"):
            raise ModelError(f"{what} must take ({arguments}), but it takes ({', '.join(names)}).")


def own_annotations(cls: type) -> Mapping[str, Any]:
    """Speed: `get_annotations` copies the class's attributes, but only it knows Python 3.14's."""
    if sys.version_info >= (3, 14):
        return inspect.get_annotations(cls)
    found = vars(cls).get("__annotations__")
    return found if isinstance(found, dict) else {}


def _is_class_variable(annotation: Any) -> bool:
    is_plain = type(annotation) is type or type(annotation) is UnionType
    return not is_plain and "ClassVar" in str(annotation)


def annotated(cls: type) -> list[str]:
    """The attributes annotated in `cls` and its bases, bases first, that a model may set."""
    names = {
        name: not name.startswith("_evsim") and not _is_class_variable(annotation)
        for base in reversed(cls.__mro__)
        for name, annotation in own_annotations(base).items()
    }
    return [name for name, per_instance in names.items() if per_instance]
