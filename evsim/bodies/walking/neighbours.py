"""Who and what is near each walker."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, largest, least_of_each, some, where
from evsim.bodies.geometry import Planar, crossing, planar, planar_view
from evsim.bodies.motion.contacts import measure
from evsim.bodies.motion.nearby import Nearby
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.motion.walls import Pairs

_WALL_SIGHT = 0.45  # The gap within which a wall is heeded.


class Neighbours(NamedTuple):
    """From a reacting body to another disc."""

    i: Rows  # Its place in the reaction.
    j: Rows  # The other's row.
    toward: Planar  # A unit vector.
    distance: Floats
    width: Floats  # The sum of their radii.

    def take(self, k: Rows) -> Neighbours:
        i, j, toward, distance, width = self
        return Neighbours(i[k], j[k], toward[k], distance[k], width[k])


class View:
    def __init__(self, reaction: Reaction) -> None:
        self.reaction, self.physics, self.rows = reaction, reaction._physics, reaction._rows
        self.table: Any = self.physics.table
        table, self.count, self.here = self.table, len(self.rows), planar_view(reaction.position)
        self.radius: Floats = table.radius[self.rows]
        # By row: the solid bodies that could be pedestrians, and the others.
        solid = table.solid & ~table.on_road
        self._things: Flags = solid & (table.fixed | (table.half != 0))
        self.discs: Flags = solid ^ self._things

    def flags(self, column: str) -> Any:
        """By place, or False if the table lacks that column."""
        return column in vars(self.table) and getattr(self.table, column)[self.rows]

    def look(self, asking: Flags, sight: Floats) -> tuple[Neighbours, Pairs]:
        """The discs within these gaps of those who ask, and the nearest wall beside each."""
        physics, table, rows = self.physics, self.table, self.rows
        (i, j, offset, distance), walls = self._search(asking, sight)
        width = self.radius[i] + table.radius[j]
        keep = self.discs[j] & (distance > 0)
        keep &= distance - width <= np.where(asking, sight, -np.inf)[i]
        heeded = asking[walls.i]
        if physics.spatial:
            z, tall = self.reaction.position[:, 2], table.height[rows]
            above = self._heights(j) - z[i]
            keep &= (above < tall[i]) & (-above < table.height[j])
            foot, top = physics.walls.heights[walls.j].T
            heeded &= (foot < (z + tall)[walls.i]) & (top > z[walls.i])
        if some(following := self.flags("follows_target")):  # Nobody shuns whom it is seeking.
            sought, targets = np.full(self.count, -1), table.target[rows[following]]
            sought[following] = [getattr(each, "_evsim_row", -1) for each in targets]
            keep &= sought[i] != j
        if some(~heeded) or some(walls.i[1:] == walls.i[:-1]):
            k = where(heeded)
            walls = walls.take(k[least_of_each(walls.i[k], walls.distance[k])])
        if len(walls.i):
            keep[self._behind_walls(walls, i, offset)] = False
        others = Neighbours(i, j, offset * (1 / (distance + 1e-100)), distance, width)
        return others if np.count_nonzero(keep) == len(keep) else others.take(where(keep)), walls

    def _search(self, asking: Flags, sight: Floats) -> tuple[Pairs, Pairs]:
        """At least those, with the discs by row."""
        reaction, physics = self.reaction, self.physics
        if reaction._everybody and reaction._nearby is None:
            own, farthest = sight * asking, largest(sight)
            # Speed: one search for all, unless most of what it would find is not asked for.
            if 4 * own.dot(own) > self.count * farthest**2:
                reaction._nearby = nearby = Nearby(reaction, farthest, _WALL_SIGHT)
                i, j, offset, distance = nearby.bodies
                parts: Any = (i, j), (j, i), (offset, -offset), (distance, distance)
                i, j, offset, distance = map(np.concatenate, parts)
                return Pairs(i, self.rows[j], offset, distance), nearby.walls
        which = where(asking)
        centres, radii = reaction.position[which, :2], self.radius[which]
        i, j = physics.near(centres, radii + sight[which], fixed=False)
        offset = planar_view(physics.positions(j, exact_z=False)) - self.here[which[i]]
        walls = physics.to_walls(centres, radii + _WALL_SIGHT)
        return Pairs(which[i], j, offset, np.abs(offset)), walls._replace(i=which[walls.i])

    def _heights(self, rows: Rows) -> Floats:
        z, seen = np.zeros(self.table.size), np.zeros(self.table.size, bool)
        seen[rows] = True
        z[seen] = self.physics.positions(where(seen))[:, 2]
        return z[rows]

    def _behind_walls(self, walls: Pairs, i: Rows, offset: Planar) -> Rows:
        """Which of these offsets go through the wall that is nearest to their start."""
        inverse = np.zeros(self.count, complex)
        inverse[walls.i] = 1 / (walls.offset + 1e-100)
        if not len(k := where((offset * inverse[i]).real > 1)):
            return k
        nearest = np.zeros(self.count, np.intp)
        nearest[walls.i] = walls.j
        ends, here = self.physics.walls.segments[nearest[i[k]]], self.here[i[k]]
        return k[crossing(offset[k], planar(ends) - here, planar(ends[:, 2:]) - here) > 0]

    def nearest_obstacles(self, asking: Flags, walls: Pairs) -> tuple[Rows, Planar, Floats]:
        """Those beside one of these walls, a box or a fixed body; the way to it; and the gap."""
        who = walls.i
        found = who, walls.offset / (walls.distance + 1e-100), walls.distance - self.radius[who]
        if not some(self._things):
            return found
        both: Any = zip(found, self._beside_things(where(asking)), strict=True)
        who, normal, gap = map(np.concatenate, both)
        k = least_of_each(who, gap)
        return who[k], normal[k], gap[k]

    def _beside_things(self, which: Rows) -> tuple[Rows, Planar, Floats]:
        physics, table, things = self.physics, self.table, self._things
        position, rows = self.reaction.position[which], self.rows[which]
        # Speed: mostly they are all fixed, and those are few.
        search: Any = physics.near if some(things & ~table.fixed) else physics._indexes[True].near
        i, found = search(position[:, :2], self.radius[which] + _WALL_SIGHT)
        if not some(keep := things[found]):
            return which[:0], np.empty(0, complex), np.empty(0)
        z, own, bodies = position[:, 2], physics.footprints(rows, position), (i[keep], found[keep])
        met = measure(physics, own, z, z + table.height[rows], bodies, (i[:0], i[:0]))
        k = where((met.gap < _WALL_SIGHT) & (met.headroom < 0))
        return which[met.first[k]], met.normal[k], met.gap[k]
