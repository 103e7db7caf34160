"""The types of arrays, and operations on groups of their rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.intp]
Rows = Ints  # Places in a table or in another array.


def where(flags: NDArray[Any]) -> Rows:
    """Speed: `np.flatnonzero`, at a fifth of its cost on a short column."""
    return flags.nonzero()[0]


def some(values: NDArray[Any]) -> bool:
    """Speed: `any`, likewise."""
    return bool(np.count_nonzero(values))


def largest(values: Floats) -> float:
    """Speed: `max`, likewise. There must be a value."""
    return values.item(values.argmax())


def as_slice(rows: Rows) -> Rows | slice:
    """Speed: rows that are 0, 1, 2 and so on are written several times faster as a slice."""
    return rows if some(rows != np.arange(len(rows))) else slice(len(rows))


def least_of_each(groups: Rows, values: Floats) -> Rows:
    """Where each group has its least value, in the order of the groups. The first wins a tie."""
    order = np.lexsort((values, groups))
    groups, first = groups[order], np.empty(len(order), bool)
    first[:1], first[1:] = True, groups[1:] != groups[:-1]
    return order[first]


def spread(first: Ints, counts: Ints) -> Ints:
    """The runs first[i], first[i] + 1, … of counts[i] numbers each, end to end."""
    result: Ints = (first - (counts.cumsum() - counts)).repeat(counts)
    result += np.arange(len(result))
    return result


def midpoints(counts: Ints) -> tuple[Ints, Floats]:
    """With line i cut into counts[i] equal pieces: each one's line, and its middle from 0 to 1."""
    line = np.repeat(np.arange(len(counts)), counts)
    return line, (spread(0 * counts, counts) + 0.5) / counts[line]
