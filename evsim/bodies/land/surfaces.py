"""Which floor or stairs a point is on, and how high that is. Vectorised over points.

A surface is a number: the floors from the lowest up, and then the stairs.
"""

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.land.plans import Plan
from evsim.bodies.land.shapes import grown

STEP = 0.5  # A point this far under a surface still counts as on it.


class Surfaces:
    def __init__(self, plan: Plan, terrain: Heightmap | None) -> None:
        self.terrain, self.floors = terrain, len(plan.floors)
        self.z = np.array([floor.z for floor in plan.floors])
        self.covers = np.array([grown(floor.cover, 1e-6) for floor in plan.floors])
        self.open = np.array([floor.walkable for floor in plan.floors])
        stairs = plan.stairs
        # Columns, so that what is worked out for n points has the shape (stairs, n).
        table = np.array([[*s.foot, *s.up, s.run, s.width / 2] for s in stairs]).reshape(-1, 6)
        self.x, self.y, self.dx, self.dy, self.run, self.half = table.T[:, :, None]
        self.lower = np.array([s.lower for s in stairs], dtype=np.intp)
        self.upper = np.array([s.upper for s in stairs], dtype=np.intp)
        self.slope = (self.z[self.upper] - self.z[self.lower]) / self.run[:, 0]
        levels = np.arange(self.floors)[:, None]
        self.pierced = (self.lower <= levels) & (levels <= self.upper)

    def frame(self, points: Floats) -> tuple[Floats, Floats]:
        """How far each point is along and across each flight."""
        x, y = points[:, 0] - self.x, points[:, 1] - self.y
        return x * self.dx + y * self.dy, y * self.dx - x * self.dy

    def _over(self, along: Floats, across: Floats) -> Flags:
        return (along > 0) & (along < self.run) & (np.abs(across) <= self.half)  # type: ignore[no-any-return]

    def _levels(self, points: Floats) -> Floats:
        """The height of each surface at each point, or NaN where it is not."""
        shapely.prepare(self.covers)  # Pickling undoes this.
        along, across = self.frame(points)
        over = self._over(along, across)
        there = shapely.intersects_xy(self.covers[:, None], points[:, 0], points[:, 1])
        floors = np.where(there & ~(self.pierced @ over), self.z[:, None], np.nan)
        ramps = self.z[self.lower, None] + self.slope[:, None] * along
        return np.concatenate([floors, np.where(over, ramps, np.nan)])

    def under(self, points: Floats) -> Ints:
        """The highest surface at or below each point, or else the lowest there."""
        if self.floors == 1:
            return np.zeros(len(points), dtype=np.intp)
        levels, reach = self._levels(points), points[:, 2] + STEP
        below, there = levels <= reach, levels == levels
        highest = np.where(below, levels, -np.inf).argmax(axis=0)
        lowest = np.where(there, levels, np.inf).argmin(axis=0)
        nowhere = np.maximum(np.searchsorted(self.z, reach, side="right") - 1, 0)
        return np.where(below.any(axis=0), highest, np.where(there.any(axis=0), lowest, nowhere))

    def standing(self, points: Floats) -> Ints:
        """As `under`, for walkers. Speed: one at a floor's very height needs no polygon test."""
        if self.floors == 1:
            return np.zeros(len(points), dtype=np.intp)
        surface = np.minimum(np.searchsorted(self.z, points[:, 2]), self.floors - 1)
        unsure = (self.z[surface] != points[:, 2]) | self._over(*self.frame(points)).any(axis=0)
        if unsure.any():
            surface[unsure] = self.under(points[unsure])
        return surface

    def height(self, surface: Ints, points: Floats) -> Floats:
        if self.terrain is not None:
            return self.terrain._evsim_at(points)
        z: Floats = self.z[np.minimum(surface, self.floors - 1)]
        if len(rows := np.flatnonzero(surface >= self.floors)):
            flight = surface[rows] - self.floors
            along = self.frame(points[rows])[0][flight, np.arange(len(rows))]
            along = np.minimum(np.maximum(along, 0), self.run[flight, 0])
            z[rows] = self.z[self.lower[flight]] + self.slope[flight] * along
        return z

    def follow(self, starts: Floats, xy: Floats) -> Ints:
        """The surface that a walker is on after going straight from `starts` to `xy`."""
        surface = self.standing(starts)
        if not len(self.lower):
            return surface
        (u0, v0), (u1, v1) = self.frame(starts), self.frame(xy)
        # Every crossing of a foot, then of a head: when it comes, and between which surfaces.
        was = np.concatenate([u0 > 0, u0 >= self.run])
        will = np.concatenate([u1 > 0, u1 >= self.run])
        gate, row = np.nonzero(was != will)
        if not len(row):
            return surface
        head, flight = np.divmod(gate, len(self.lower))
        at = flight, row
        when = (head * self.run[flight, 0] - u0[at]) / (u1[at] - u0[at])
        through = np.abs(v0[at] + when * (v1[at] - v0[at])) <= self.half[flight, 0]
        low = np.where(head, self.floors + flight, self.lower[flight])
        high = np.where(head, self.upper[flight], self.floors + flight)
        climbs = will[gate, row]
        source, target = np.where(climbs, low, high), np.where(climbs, high, low)
        for i in np.flatnonzero(through)[np.argsort(when[through], kind="stable")]:
            if surface[row[i]] == source[i]:
                surface[row[i]] = target[i]
        return surface

    def above(self, points: Floats) -> Floats:
        """The height of the next surface over the one that each point is on, or inf."""
        if self.floors == 1:
            return np.full(len(points), np.inf)
        levels, own = self._levels(points), self.height(self.under(points), points)
        return np.where(levels > own + 1e-9, levels, np.inf).min(axis=0)  # type: ignore[no-any-return]

    def walkable(self, points: Floats) -> Flags:
        shapely.prepare(self.open)
        surface = self.under(points)
        floor = self.open[np.minimum(surface, self.floors - 1)]
        result: Flags = shapely.intersects_xy(floor, points[:, 0], points[:, 1])
        if len(self.lower):
            # The floors stop just short of the stairs.
            along, across = self.frame(points)
            width = np.abs(across) <= self.half
            foot = (np.abs(along) < 1e-4) & (surface == self.lower[:, None])
            head = (np.abs(along - self.run) < 1e-4) & (surface == self.upper[:, None])
            result |= (surface >= self.floors) | (width & (foot | head)).any(axis=0)
        return result
