"""Which grid serves a search, and the index of a family by id."""

from collections.abc import Iterable
from math import frexp, ldexp
from typing import Any, Generic

from evsim.space.grid import SpatialIndex, T


class IdIndex(Generic[T]):
    def __init__(self) -> None:
        self.members: dict[int, T] = {}

    def place(self, member: T) -> None:
        self.members[member.id] = member

    def discard(self, member: T) -> None:
        del self.members[member.id]


def reach_of_grid(grids: Iterable[SpatialIndex[Any]], radius: float, varying: bool) -> float:
    """The reach of one of a family's grids that can serve the search, or of the one to build.

    Each grid slows every move, so a finer one is built only where it would pay. A family's first
    fixed radius gets its own. Others are rounded up to sizes that serve many.
    """
    reach = radius or 1.0
    sizes = [(grid.reach, grid) for grid in grids if grid.reach]
    if not (varying or sizes):
        return reach
    slack = 2.0 if varying else 1.5
    rounded = ldexp(1.0, min(frexp(reach)[1], 1023))  # The next power of two.
    fitting = [
        size
        for size, grid in sizes
        if size >= radius and (size <= slack * reach or (varying and grid.sparse))
    ]
    return min(fitting, default=rounded if varying or 0.75 * rounded < reach else 0.75 * rounded)
