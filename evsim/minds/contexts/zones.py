"""The index of localized contexts."""

from math import frexp, ldexp

from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.state import AgentState
from evsim.space.grid import Grid


class Zones:
    """A grid for each power of two, so that a vast zone does not slow the search for small ones."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._grids: dict[float, Grid[AgentState]] = {}
        self._reaches: dict[AgentState, float] = {}

    def place(self, zone: AgentState) -> None:
        reach = ldexp(1.0, min(frexp(zone.agent.radius)[1], 1023))
        if self._reaches.get(zone, reach) != reach:
            self.discard(zone)
        if reach not in self._grids:
            self._grids[reach] = Grid(self._definition.space, reach, ())
        self._grids[reach].place(zone)
        self._reaches[zone] = reach

    def discard(self, zone: AgentState) -> None:
        if zone in self._reaches:
            self._grids[self._reaches.pop(zone)].discard(zone)

    def over(self, agent: AgentState) -> list[AgentState]:
        """The zones that cover the agent's place, in id order."""
        found = [
            zone
            for reach, grid in self._grids.items()
            for zone in grid.within(reach)(agent)
            if self._definition.space.distance(zone, agent) <= zone.agent.radius
        ]
        return sorted(found, key=lambda zone: zone.id)
