"""The way round walls and floors that a reach takes, where no straight line is clear."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints
from evsim.bodies.geometry import norm, planar
from evsim.bodies.land.goals import Goal
from evsim.bodies.land.navigation import Navigator, Navigators, cached
from evsim.bodies.land.plans import Plan
from evsim.bodies.land.surfaces import Surfaces
from evsim.bodies.motion.walls import Walls

BREATH = 1.5  # Metres above the floor at which a reach travels. It passes over a lower wall.
_WORTH_SIFTING = 20_000  # Pairs of a wall and a point. More would cost as much as their ways.


class Passages:
    """It is a walker's way, but of no width, and over blocked ground and low walls."""

    def __init__(
        self, plan: Plan, surfaces: Surfaces, walls: Walls, wall_floors: Ints, heights: Floats
    ) -> None:
        floors = []
        for floor in plan.floors:
            solids = [wall for wall, tall in floor.walls if wall.area and tall >= BREATH]
            floors.append(replace(floor, walkable=floor.slab - shapely.union_all(solids)))
        self._plan = replace(plan, floors=floors)
        self._surfaces = Surfaces(self._plan, surfaces.terrain)
        self._walls, self._wall_floors = walls, wall_floors
        feet = surfaces.height(np.maximum(wall_floors, 0), walls.segments[:, :2])
        self._high = walls.opaque & (heights[:, 1] - feet >= BREATH - 1e-9)
        self._navigators = Navigators()
        self._lines: dict[tuple[float, frozenset[str]], Any] = {}
        self._goals: dict[bytes, Goal] = {}

    def is_plainly_clear(self, z: float, line: Any, shut: frozenset[str]) -> bool:
        """Speed: whether a floor is at `z`, with nothing at all on it across this line."""

        def make() -> Any:
            levels = np.flatnonzero(self._surfaces.z == z)
            if not len(levels) or self._surfaces.terrain is not None:
                return None
            near = self._walls.standing(shut) & np.isin(self._wall_floors, [*levels, -1])
            lines = shapely.multilinestrings(self._walls.segments[near].reshape(-1, 2, 2))
            shapely.prepare(lines)
            return lines

        lines = cached(self._lines, (z, shut), make, 64)
        return lines is not None and not lines.intersects(shapely.linestrings(line))

    def enclosed(self, points: Floats) -> Flags:
        """Whether each point is within a wall, or off the floors."""
        return ~self._surfaces.walkable(points)

    def may_be_within(self, start: Floats, points: Floats, limit: float) -> Flags:
        """Speed: false for most ways that are longer, as each takes in a wall's end or stairs."""
        surfaces, both = self._surfaces, np.vstack([start, points])
        _, walls = self._walls.near(both[:1, :2], np.array([limit]))
        if len(walls) * len(points) > _WORTH_SIFTING:
            return np.ones(len(points), bool)
        corners = planar(self._walls.segments[walls].reshape(-1, 2))
        legs = abs(planar(both) - corners[:, None])
        possible: Flags = np.asarray((legs[:, :1] + legs[:, 1:] <= limit).any(axis=0))
        if surfaces.floors > 1:
            (along, across), surface = surfaces.frame(both), surfaces.under(both)
            beyond = np.maximum(np.maximum(-along, along - surfaces.run), 0)
            legs = np.hypot(beyond, np.maximum(abs(across) - surfaces.half, 0))
            possible &= surface[1:] == surface[0]
            possible |= (legs[:, :1] + legs[:, 1:] <= limit).any(axis=0)
        return possible

    def lengths(self, starts: Floats, points: Floats, shut: frozenset[str]) -> Floats:
        """In plan, from the nearest of `starts` to each point. Inf where there is no way."""
        both, count = np.vstack([starts, points]), len(starts)
        surfaces, gaps = self._surfaces, np.zeros(len(both))
        surface = surfaces.under(both)
        if len(k := np.flatnonzero(self.enclosed(both))):
            lines = shapely.shortest_line(surfaces.open[surface[k]], shapely.points(both[k, :2]))
            edges = shapely.get_coordinates(lines)[::2]
            gaps[k], both[k, :2] = norm(edges - both[k, :2]), edges
        both[:, 2] = surfaces.height(surface, both)
        goal = cached(self._goals, both[:count].tobytes(), lambda: Goal(both[:count].copy()), 256)
        navigator = self._navigators.get(shut, 0.0, lambda: self._navigator(shut))
        return navigator.lengths(both[count:], goal) + gaps[count:] + gaps[:count].min()  # type: ignore[no-any-return]

    def _navigator(self, shut: frozenset[str]) -> Navigator:
        standing = self._high & self._walls.standing(shut)
        barriers = by_floor(self._plan, self._walls.segments[standing], self._wall_floors[standing])
        return Navigator(self._plan, self._surfaces, barriers, 0.0)


def by_floor(plan: Plan, segments: Floats, floors: Ints) -> list[Floats]:
    """The segments that stand on each floor, with the sides of its stairs."""
    return [
        np.concatenate(
            [segments[floors == k]]
            + [s.sides().reshape(2, 4) for s in plan.stairs if s.lower <= k <= s.upper]
        )
        for k in range(len(plan.floors))
    ]
