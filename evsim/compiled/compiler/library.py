"""Built-in functions that Numba lacks or computes differently. They compile as a model does.

`inlining` copies some into the modeller's function. Those hold no comprehension or lambda.
"""

import sys
from math import isfinite, log
from typing import Any

COMPENSATED = sys.version_info >= (3, 12)  # Python's own sum of floats changed then.


def sum_of(items: Any, /, start: Any = 0) -> Any:
    lost, floats = 0.0, is_float(start)
    for item in items:
        if floats:  # Python keeps nothing of what its first float loses.
            lost += rounding_error(start, item)
        start = start + item
        floats = True
    return corrected(start, lost)


def is_float(value: Any) -> bool:
    """`operators` answers this from the type."""
    raise NotImplementedError


def rounding_error(total: float, item: float) -> float:
    after = total + item
    return (total - after) + item if abs(total) >= abs(item) else (item - after) + total


def corrected(total: float, lost: float) -> float:
    return total + lost if lost and isfinite(lost) else total


def list_of(items: Any, /) -> Any:
    kept = []
    for item in items:
        kept.append(item)
    return kept


def first_of(items: Any, has_default: bool, in_generator: bool, default: Any = None, /) -> Any:
    for item in items:
        return item
    if has_default:
        return default
    if in_generator:
        raise RuntimeError("generator raised StopIteration")
    raise StopIteration


def itself(item: Any) -> Any:
    return item


def best_of(
    items: Any,
    lowest: bool,
    has_default: bool,
    if_empty: str,
    /,
    *,
    key: Any = itself,
    default: Any = None,
) -> Any:
    found = False
    for item in items:
        value = key(item)
        if not found:
            found = True
            best = item
            record = value
        elif value < record if lowest else value > record:
            best = item
            record = value
    if found:
        return best
    if has_default:
        return default
    raise ValueError(if_empty)


def sorted_by(items: Any, /, *, key: Any = itself, reverse: bool = False) -> Any:
    kept, keys, result = [], [], []
    for item in items:
        kept.append(item)
    for item in kept:
        keys.append(key(item))
    for place in order_of(keys, bool(reverse)):
        result.append(kept[place])
    return result


def sort_by(items: Any, /, *, key: Any = itself, reverse: bool = False) -> None:
    for place, item in enumerate(sorted(items, key=key, reverse=reverse)):
        items[place] = item


def order_of(keys: Any, reverse: bool) -> list[int]:
    """The places of the keys once sorted, with equal ones as they were. A merge sort."""
    size, width = len(keys), 1
    order, merged = [0] * size, [0] * size
    for place in range(size):
        order[place] = place
    while width < size:
        for low in range(0, size, 2 * width):
            middle, high = min(low + width, size), min(low + 2 * width, size)
            left, right = low, middle
            for place in range(low, high):
                from_right = left == middle
                if left < middle and right < high:
                    first, second = keys[order[left]], keys[order[right]]
                    from_right = precedes(first, second) if reverse else precedes(second, first)
                merged[place] = order[right if from_right else left]
                left, right = left + 1 - from_right, right + from_right
        order, merged, width = merged, order, 2 * width
    return order


def precedes(first: Any, second: Any) -> bool:
    """`operators` writes this: `<`, but it raises for NaN, where each way to sort has its order."""
    raise NotImplementedError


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


def index_in(items: Any, wanted: Any) -> int:
    for place, item in enumerate(items):
        if item == wanted:
            return place
    raise ValueError("list.index(x): x not in list")


def count_in(items: Any, wanted: Any) -> int:
    count = 0
    for item in items:
        if item == wanted:
            count += 1
    return count


def remove_from(items: Any, wanted: Any) -> None:
    for place, item in enumerate(items):
        if item == wanted:
            items.pop(place)
            return
    raise ValueError("list.remove(x): x not in list")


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


def place_after(items: Any, value: Any) -> int:
    """`bisect_right`."""
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if value < items[middle]:
            high = middle
        else:
            low = middle + 1
    return low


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
