"""Speed: one search round a whole crowd, which serves the law that steers it and `Collisions`."""

import numpy as np

from evsim.bodies.arrays import Floats, largest, some, where
from evsim.bodies.geometry import Planar, planar_view
from evsim.bodies.motion.footprints import SKIN
from evsim.bodies.motion.indexes import pairs_within
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.motion.walls import Pairs


class Nearby:
    """For a reaction of everybody: the moving bodies, and the walls, within these gaps of each.

    `bodies` has each pair once, by their places. A gap is that between enclosing discs.
    """

    def __init__(self, reaction: Reaction, to_bodies: float, to_walls: float) -> None:
        physics, rows, centres = reaction._physics, reaction._rows, reaction.position[:, :2]
        self._radii = radii = physics.table.enclosing_radius[rows]
        self._farthest = min(to_bodies / 2, to_walls)
        (i, j), here = pairs_within(centres, to_bodies + 2 * largest(radii)), planar_view(centres)
        offset = here[j] - here[i]
        self.bodies = Pairs(i, j, offset, abs(offset))
        self.walls = physics.to_walls(centres, radii + to_walls, physics.table.flies[rows])

    def covers(self, sweep: Floats) -> bool:
        """Whether it has all that bodies could meet, if they go so far."""
        return largest(sweep) <= self._farthest

    def any_closes(self, steps: Floats) -> bool:
        """Whether these steps use up any gap."""
        step, radii = planar_view(steps), self._radii
        i, j, offset, distance = self.bodies
        if _closes(step[i] - step[j], offset, distance, radii[i] + radii[j]):
            return True
        i, _, offset, distance = self.walls
        return _closes(step[i], offset, distance, radii[i])

    def within(self, sweep: Floats) -> tuple[Pairs, Pairs]:
        """Those of `bodies` and of `walls` that are so near."""
        reach, bodies, walls = self._radii + sweep + SKIN, self.bodies, self.walls
        return (
            bodies.take(where(bodies.distance <= reach[bodies.i] + reach[bodies.j])),
            walls.take(where(walls.distance <= reach[walls.i])),
        )


def _closes(step: Planar, offset: Planar, distance: Floats, least: Floats) -> bool:
    room = distance - least - SKIN
    return some(np.maximum((step * offset.conj()).real, 0.0) >= room * distance)
