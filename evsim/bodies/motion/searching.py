"""Reaches that are distances or cells, among agents of which some are bodies."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from evsim.bodies.body import Body
from evsim.engine.kernel.state import AgentState, Family
from evsim.model.space import Point
from evsim.space.grid import BY_ID, Grid

if TYPE_CHECKING:
    from evsim.bodies.motion.physics import Physics


class MixedGrid(Grid[AgentState]):
    """Bodies stay out of the cells, which they would leave unannounced. The physics finds them."""

    def __init__(self, physics: Physics, family: Family, reach: float | None) -> None:
        self._physics, self._family = physics, family
        self._bodies: dict[AgentState, None] = {}
        super().__init__(physics.space, reach, family.members)

    def key(self, point: Point) -> int:
        """A vehicle on a map's edge may be outside the space, and counts in the nearest cell."""
        x, y = self._physics.space.place(point.x, point.y)
        return super().key(SimpleNamespace(x=x, y=y))

    def place(self, member: AgentState) -> None:
        if isinstance(member.agent, Body):
            self._bodies[member] = None
        else:
            super().place(member)

    def discard(self, member: AgentState) -> None:
        if member in self._bodies:
            del self._bodies[member]
        else:
            super().discard(member)

    def _bodies_within(self, centre: AgentState, radius: float) -> list[AgentState]:
        if not self._bodies:
            return []
        physics, x, y = self._physics, centre.x, centre.y
        rows = physics.around(x, y, radius)
        there = physics.positions(rows, exact_z=False)
        dx, dy = there[:, 0] - x, there[:, 1] - y
        close = physics.table.body[rows[np.sqrt(dx * dx + dy * dy) <= radius]]
        states = (body._evsim for body in close)
        return [state for state in states if state in self._bodies and state is not centre]

    def here(self, centre: AgentState) -> list[AgentState]:
        key = self.key(centre)
        bodies = [other for other in self._bodies_within(centre, 1.5) if self.key(other) == key]
        return sorted(super().here(centre) + bodies, key=BY_ID)

    def within(self, radius: float) -> Callable[[AgentState], list[AgentState]]:
        others = super().within(radius)

        def search(centre: AgentState) -> list[AgentState]:
            return sorted(others(centre) + self._bodies_within(centre, radius), key=BY_ID)

        return search
