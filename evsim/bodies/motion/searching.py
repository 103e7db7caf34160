"""Reaches that are distances or cells, among agents of which some are bodies."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from evsim.bodies.body import Body
from evsim.bodies.motion.distances import distances, is_open_plan
from evsim.bodies.motion.kinematics import Kinematics
from evsim.engine.kernel.state import AgentState, Family
from evsim.space.grid import BY_ID, Grid, Located

_ACROSS_A_CELL = 1.5


class MixedGrid:
    """Bodies stay out of the cells, which they would leave unannounced. The physics finds them.

    A search starts from a body, or from the state of any other agent.
    """

    def __init__(self, physics: Kinematics, family: Family, reach: float | None) -> None:
        self.reach, self._physics = reach, physics
        self._bodies: set[AgentState] = set()
        self._grid: Grid[AgentState] = Grid(physics.space, reach, [])
        for member in family.members:
            self.place(member)

    @property
    def sparse(self) -> bool:
        return self._grid.sparse

    def key(self, point: Any) -> int:
        return self._grid.key(self._inside(point))

    def place(self, member: AgentState) -> None:
        if isinstance(member.agent, Body):
            self._bodies.add(member)
        else:
            self._grid.place(member)

    def discard(self, member: AgentState) -> None:
        if member in self._bodies:
            self._bodies.remove(member)
        else:
            self._grid.discard(member)

    def here(self, centre: Any) -> list[AgentState]:
        key = self.key(centre)
        bodies = [
            b for b in self._bodies_within(centre, _ACROSS_A_CELL) if self.key(b.agent) == key
        ]
        return self._reached(centre, self._grid.here(self._inside(centre)) + bodies, _ACROSS_A_CELL)

    def within(self, radius: float) -> Callable[[Any], list[AgentState]]:
        in_cells, in_plan = self._grid.within(radius), self._physics.space.distance

        def search(centre: Any) -> list[AgentState]:
            others = in_cells(inside := self._inside(centre))
            if inside.x != centre.x or inside.y != centre.y:
                others = [other for other in others if in_plan(centre, other) <= radius]
            return self._reached(centre, others + self._bodies_within(centre, radius), radius)

        return search

    def _reached(self, centre: Any, near: list[AgentState], radius: float) -> list[AgentState]:
        """Of those that are near in plan, the ones that no floor or wall puts out of reach."""
        if near and not is_open_plan(self._physics):
            source = centre.agent if isinstance(centre, AgentState) else centre
            lengths = distances(self._physics, source, [other.agent for other in near], radius)
            near = [*compress(near, (lengths <= radius).tolist())]
        return sorted(near, key=BY_ID)

    def _inside(self, point: Any) -> Located:
        """A vehicle on a map's edge may be outside the space. This is the nearest point in it."""
        given = point.x, point.y
        x, y = self._physics.space.place(*given)
        return point if (x, y) == given and isinstance(point, Located) else Located(-1, x, y)

    def _bodies_within(self, centre: Any, radius: float) -> list[AgentState]:
        if not self._bodies:
            return []
        physics, x, y = self._physics, centre.x, centre.y
        rows = physics.around(x, y, radius)
        there = physics.positions(rows, exact_z=False)
        dx, dy = there[:, 0] - x, there[:, 1] - y
        close = physics.table.body[rows[np.sqrt(dx * dx + dy * dy) <= radius]]
        return [body._evsim for body in close if body._evsim in self._bodies and body is not centre]
