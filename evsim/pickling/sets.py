"""Giving a loaded set the order that it had, now and after any further changes.

The order depends on all that was ever added and removed, through the places that this left in use
in CPython's hash table. Those are read from memory, and made again with a set's own methods. So in
a Python that works otherwise only the order can be wrong, and never the items.
"""

import ctypes
import sys
from typing import Any

_SMALLEST = 8
_LARGE = 50_000  # Past this many items a table has room for twice as many, and not four times.
_REMOVED = -1  # The hash in a place whose item was removed.

# The table's size, where `pop` looks first, the places of the items, and those of removed items.
Arrangement = tuple[int, int, list[int], list[int]]


class _Header(ctypes.Structure):
    _fields_ = [
        ("fill", ctypes.c_ssize_t),
        ("used", ctypes.c_ssize_t),
        ("mask", ctypes.c_ssize_t),
        ("table", ctypes.POINTER(ctypes.c_ssize_t)),
        ("hash", ctypes.c_ssize_t),
        ("finger", ctypes.c_ssize_t),
    ]


class _Placeholder:
    def __init__(self, place: int) -> None:
        self._place = place

    def __hash__(self) -> int:
        return self._place

    def __eq__(self, other: object) -> bool:
        return other is self  # So that an item's own `__eq__` is never asked.


def arrangement_of(items: set[Any]) -> Arrangement | None:
    """None if there is nothing to keep, or if this Python's sets are not as expected."""
    if sys.implementation.name != "cpython":
        return None
    header = _Header.from_address(id(items) + object.__basicsize__)
    size = header.mask + 1
    table_bytes = 2 * ctypes.sizeof(ctypes.c_ssize_t) * size * (size > _SMALLEST)
    if header.used != len(items) or items.__sizeof__() != set.__basicsize__ + table_bytes:
        return None
    if not (header.fill or header.finger):
        return None
    words = header.table[: 2 * size]  # Each place has an address and a hash.
    in_use = [place for place in range(size) if words[2 * place]]
    removed = [place for place in in_use if words[2 * place + 1] == _REMOVED]
    return size, header.finger, [p for p in in_use if words[2 * p + 1] != _REMOVED], removed


def arrange(items: set[Any], in_order: list[Any], arrangement: Arrangement) -> None:
    if len(items) != len(in_order) or (
        [*map(id, items)] == [*map(id, in_order)] and arrangement_of(items) == arrangement
    ):
        return
    size, first, places, removed = arrangement
    items.clear()
    items.update(range(first))
    while items:
        items.pop()
    items.clear()
    placeholders = {place: _Placeholder(place) for place in (*places, *removed)}
    if size > _SMALLEST:
        # Removing most of a set's items makes a table to suit those that are left.
        left = [*placeholders.values()][: size // 8 if size // 8 <= _LARGE else size // 4]
        extra = range(size - 1 - len(left))
        items.update(dict.fromkeys([*left, *extra]))
        items.difference_update(extra)
    for placeholder in placeholders.values():
        items.add(placeholder)
    for place, item in zip(places, in_order, strict=True):
        items.remove(placeholders[place])
        items.add(item)  # It takes the one place that was freed.
    for place in removed:
        items.remove(placeholders[place])
