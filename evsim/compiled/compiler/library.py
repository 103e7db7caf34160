"""Built-in functions that Numba lacks or computes differently. They compile as a model does."""

import sys
from math import isfinite, log
from typing import Any

COMPENSATED = sys.version_info >= (3, 12)  # Python's own sum of floats changed then.


def sum_of_integers(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def sum_of_floats(items: Any, start: Any = 0.0) -> float:
    total, lost = float(start), 0.0
    for item in items:
        before, total = total, total + item
        lost += (before - total) + item if abs(before) >= abs(item) else (item - total) + before
    return total + lost if COMPENSATED and lost and isfinite(lost) else total


def any_of(items: Any) -> bool:
    for item in items:  # noqa: SIM110 - this is what `any` compiles to.
        if item:
            return True
    return False


def all_of(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def contains(wanted: Any, items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def least(items: Any) -> Any:
    if len(items) == 0:
        raise ValueError("min() arg is an empty sequence")
    best = items[0]
    for item in items:
        if item < best:
            best = item
    return best


def greatest(items: Any) -> Any:
    if len(items) == 0:
        raise ValueError("max() arg is an empty sequence")
    best = items[0]
    for item in items:
        if item > best:
            best = item
    return best


def whole_power(base: int, exponent: int) -> int:
    result = 1
    while exponent > 0:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if exponent:
            base *= base
    return result


def logarithm(value: float, base: float) -> float:
    return log(value) / log(base)
