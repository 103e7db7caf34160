"""The index of localized contexts."""

from math import frexp, ldexp
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.model.agent import Agent
from evsim.space.grid import Grid


class Zones:
    """A grid for each power of two, so that a vast zone does not slow the search for small ones."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._grids: dict[float, Grid[Any]] = {}
        self._reaches: dict[Any, float] = {}

    def place(self, zone: Any) -> None:
        reach = ldexp(1.0, min(frexp(zone.radius)[1], 1023))
        if self._reaches.get(zone, reach) != reach:
            self.discard(zone)
        if reach not in self._grids:
            self._grids[reach] = Grid(self._kernel.population.space, reach, ())
        self._grids[reach].place(zone)
        self._reaches[zone] = reach

    def discard(self, zone: Any) -> None:
        if zone in self._reaches:
            self._grids[self._reaches.pop(zone)].discard(zone)

    def over(self, agent: Agent) -> list[Any]:
        """The zones that cover the agent's place, in id order."""
        found = [
            zone
            for reach, grid in self._grids.items()
            for zone in grid.within(reach)(agent)
            if self._kernel.population.space.distance(zone, agent) <= zone.radius
        ]
        return sorted(found, key=lambda zone: zone.id)
