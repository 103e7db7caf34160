"""The types of arrays, and operations on groups of their rows."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.intp]
Rows = Ints  # Places in a table or in another array.


def least_of_each(groups: Rows, values: Floats) -> Rows:
    """Where each group has its least value, in the order of the groups. The first wins a tie."""
    order = np.lexsort((values, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]


def spread(first: Ints, counts: Ints) -> Ints:
    """The runs first[i], first[i] + 1, … of counts[i] numbers each, end to end."""
    result: Ints = np.repeat(first - (np.cumsum(counts) - counts), counts)
    result += np.arange(len(result))
    return result


def midpoints(counts: Ints) -> tuple[Ints, Floats]:
    """With line i cut into counts[i] equal pieces: each one's line, and its middle from 0 to 1."""
    line = np.repeat(np.arange(len(counts)), counts)
    return line, (spread(0 * counts, counts) + 0.5) / counts[line]
