"""Which grid serves a search, and the index of a family by id."""

from collections.abc import Iterable
from math import frexp, ldexp
from typing import Any, Generic

from evsim.space.grid import SpatialIndex, T


class IdIndex(Generic[T]):
    def __init__(self, members: Iterable[T]) -> None:
        self.members = {member.id: member for member in members}

    def place(self, member: T) -> None:
        self.members[member.id] = member

    def discard(self, member: T) -> None:
        del self.members[member.id]


def power_of_two_above(size: float) -> float:
    return ldexp(1.0, min(frexp(size)[1], 1023))


def reach_of_grid(grids: Iterable[SpatialIndex[Any]], radius: float, varying: bool) -> float:
    """That of one of a family's grids which will do, or else of the one to build.

    Each grid slows every move, so a finer one is built only where it would pay. A family's first
    fixed radius gets its own. Others are rounded up to sizes that serve many.
    """
    reach = radius or 1.0
    sizes = [(grid.reach, grid) for grid in grids if grid.reach]
    if not (varying or sizes):
        return reach
    slack, rounded = 2.0 if varying else 1.5, power_of_two_above(reach)
    fitting = [
        size
        for size, grid in sizes
        if size >= radius and (size <= slack * reach or (varying and grid.sparse))
    ]
    return min(fitting, default=rounded if varying or 0.75 * rounded < reach else 0.75 * rounded)
