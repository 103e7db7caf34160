"""Floors and stairs as those who fly meet them: thin sheets, with two faces and an edge."""

from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats
from evsim.bodies.geometry import norm
from evsim.bodies.land.plans import Plan
from evsim.bodies.motion.footprints import TOUCHING

_HALVINGS = 20
_WAYS = np.array([[1, 1, 1], [1, 1, 0], [0, 0, 1]])  # Straight on, level, and up or down.


class Slabs:
    """A flyer is taken to be the upright cylinder round it, so that it may always turn."""

    def __init__(self, plan: Plan) -> None:
        shapes, planes = [], []  # A plane is its rise along x and along y, and its z at (0, 0).
        for level, floor in enumerate(plan.floors):
            under = [stairs.box(-0.01) for stairs in plan.stairs if stairs.lower == level]
            shapes.append(shapely.union_all([floor.slab, *under]))
            planes.append((0.0, 0.0, floor.z))
        for stairs in plan.stairs:
            low, high = plan.floors[stairs.lower].z, plan.floors[stairs.upper].z
            rise = stairs.up * (high - low) / stairs.run
            shapes.append(stairs.box())
            planes.append((rise[0], rise[1], low - float(rise @ stairs.foot)))
        self._shapes, self._planes = np.array(shapes), np.array(planes)

    def _over(self, points: Floats) -> Floats:
        """How far each point is over the plane of each sheet."""
        along_x, along_y, z = self._planes.T
        return points[:, 2:] - points[:, :1] * along_x - points[:, 1:2] * along_y - z  # type: ignore[no-any-return]

    def between(self, points: Floats) -> tuple[Floats, Floats]:
        """The z of the sheets under and over each point. Nothing goes below the lowest floor."""
        shapely.prepare(self._shapes)  # Pickling undoes this.
        over = self._over(points)
        there = shapely.intersects_xy(self._shapes, points[:, :1], points[:, 1:2])
        levels, under = points[:, 2:] - over, over > -TOUCHING
        return (
            np.where(there & under, levels, self._planes[0, 2]).max(axis=1),
            np.where(there & ~under, levels, np.inf).min(axis=1),
        )

    def hit(
        self, starts: Floats, steps: Floats, reach: Floats, tall: Floats, depth: float = TOUCHING
    ) -> Flags:
        """Whether each of these moves takes a flyer more than `depth` into a sheet."""
        before = self._over(starts)
        change = self._over(starts + steps) - before
        change[change == 0] = 1e-200
        # The stretch of the move in which the plane is between its feet and its top.
        ends = (-depth - before) / change, (depth - tall[:, None] - before) / change
        first, last = np.maximum(np.minimum(*ends), 0), np.minimum(np.maximum(*ends), 1)
        who, sheet = np.nonzero(first < last)
        shares: Any = np.column_stack([first[who, sheet], last[who, sheet]])[:, :, None]
        lines = shapely.linestrings(starts[who, None, :2] + shares * steps[who, None, :2])
        met = shapely.distance(self._shapes[sheet], lines) < reach[who] - depth
        return np.bincount(who[met], minlength=len(starts)) > 0

    def shortened(self, starts: Floats, steps: Floats, reach: Floats, tall: Floats) -> Floats:
        """The most of each move that is clear."""
        count = len(_WAYS)
        steps = (steps[:, None] * _WAYS).reshape(-1, 3)
        starts, reach, tall = (each.repeat(count, axis=0) for each in (starts, reach, tall))
        clear, more = np.zeros((len(steps), 1)), 1.0
        for _ in range(_HALVINGS):
            tried = np.minimum(clear + more, 1.0)
            # Less deep than is allowed, so that rounding cannot leave it stuck.
            free = ~self.hit(starts, steps * tried, reach, tall, TOUCHING / 2)
            clear[free], more = tried[free], more / 2
        steps *= clear
        best = norm(steps).reshape(-1, count).argmax(axis=1)
        return steps[np.arange(len(best)) * count + best]  # type: ignore[no-any-return]
