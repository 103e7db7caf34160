"""The pedestrian law: the collision-free speed model of Tordeux, Chraibi and Seyfried (2016).

That model is `_repulsion` and `_headway`. It has no walls or slopes, nobody in it stands by choice
or looks ahead, and two walkers can wedge each other in a door for ever. The rest adds those.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, least_of_each
from evsim.bodies.body import Body
from evsim.bodies.geometry import Planar, as_xy, dot, planar, unit
from evsim.bodies.motion.contacts import measure
from evsim.bodies.motion.reaction import BuiltInLaw, Reaction
from evsim.bodies.motion.table import CrowdColumns
from evsim.bodies.sight.frustums import PedestrianView
from evsim.model import checks

_BUFFER = 0.05  # Metres kept clear of a wall.
_CLOSE = 0.3  # The gap within which people give way to each other.
_FADED = 7.0  # Fades, after which a repulsion is a thousandth of its strength.
_AHEAD = 1.0  # Seconds that a walker looks ahead.
_HEAD_ON = 0.1  # Metres to one's right, within which another counts as dead ahead.
_STUCK, _STUCK_FOR = 0.5, 2.0  # A walker is stuck who has not gone so far in so long.
_REDUCED = 0.3  # The share of a weight or a repulsion that is left when it is reduced.
_YIELD_SPEED = 0.5  # The m/s at which one who stands makes room.
_SLOPE_STEP = 0.25  # Over which a slope is judged.
_SLOWEST = 0.45  # Of the speed on the level: about that on stairs.


class Pedestrian(Body):
    """A body of the size that `GiveWay`'s model goes with, and with a pedestrian's view."""

    radius = 0.15
    frustum = PedestrianView()


@dataclass(frozen=True)
class GiveWay(BuiltInLaw):
    """A law that makes pedestrians of solid discs that do not fly: `laws=[GiveWay(), *LAWS]`.

    Each keeps `time_gap` seconds behind whoever is in its path. Others turn it away, with
    `strength` times its goal's pull when they touch, which falls by e for each `fade` metres
    between them. It keeps off walls, slows on slopes, and makes room if it stands in the way.
    """

    time_gap: float = 1.0
    strength: float = 5.0
    fade: float = 0.1

    def __post_init__(self) -> None:
        for field in fields(self):
            checks.positive(getattr(self, field.name), f"GiveWay's {field.name}")

    def __call__(self, reaction: Reaction) -> None:
        _Crowd(self, reaction).walk()


class _Pairs(NamedTuple):
    """From a reacting body to a neighbour."""

    i: Rows  # Its place in the reaction.
    j: Rows  # The neighbour's row.
    offset: Planar
    gap: Floats

    def take(self, which: Flags) -> _Pairs:
        k = np.flatnonzero(which)
        return _Pairs(self.i[k], self.j[k], self.offset[k], self.gap[k])


class _Crowd:
    def __init__(self, law: GiveWay, reaction: Reaction) -> None:
        self.law, self.reaction = law, reaction
        self.physics, self.rows = reaction._physics, reaction._rows
        self.table: Any = self.physics.table
        table, self.count = self.table, len(self.rows)
        self.here, self.wanted = planar(reaction.position), planar(reaction.velocity)
        self.radius: Floats = table.radius[self.rows]
        # By row. What a body that is not reacting wants is not known, so its velocity is used.
        self.discs = table.solid & ~table.on_road & ~table.fixed & (table.half == 0)
        self.velocities = planar(table.velocity)
        self.wanted_by_row = self.velocities.copy()
        self.wanted_by_row[self.rows] = self.wanted

    def walk(self) -> None:
        law, speed = self.law, np.hypot(self.wanted.real, self.wanted.imag)
        people = self.discs[self.rows] & ~self.table.flies[self.rows]
        going = people & (speed > 0)
        waited = self._waited()
        if not going.any():
            return
        sight = np.maximum(speed * max(law.time_gap, _AHEAD), _FADED * law.fade)
        pairs = self._neighbours(np.flatnonzero(going), sight)
        desired = self._desired_directions(pairs, speed)
        forward = self._forward_weight(pairs, desired, waited)
        direction = desired * (forward + 1j * self._sideways_weight(pairs, desired))
        direction += self._repulsion(pairs)
        if self.reaction._everybody and len(asked := self._in_the_way(pairs, people & ~going)):
            more = self._neighbours(asked, np.full(self.count, _YIELD_SPEED * law.time_gap))
            direction[asked] = self._repulsion(more)[asked]
            speed[asked], going[asked] = _YIELD_SPEED, True
            pairs = _Pairs._make(map(np.concatenate, zip(pairs, more, strict=True)))
        which = np.flatnonzero(going)
        self._follow_walls(which, direction)
        direction = unit(direction)
        speed[which] *= self._slope(which, direction[which])
        velocity = direction * np.minimum(speed, self._headway(pairs, direction) / law.time_gap)
        self.reaction.velocity[which, 0] = velocity.real[which]
        self.reaction.velocity[which, 1] = velocity.imag[which]

    def _neighbours(self, which: Rows, sight: Floats) -> _Pairs:
        physics, table, position = self.physics, self.table, self.reaction.position
        i, j = physics.near(position[which, :2], (self.radius + sight)[which], fixed=False)
        i = which[i]
        there, seen = np.zeros((len(table.id), 3)), np.zeros(len(table.id), bool)
        seen[j] = True
        there[seen] = physics.positions(np.flatnonzero(seen))
        offset = planar(there)[j] - self.here[i]
        pairs = _Pairs(i, j, offset, abs(offset) - self.radius[i] - table.radius[j])
        keep = self.discs[j] & (offset != 0) & (pairs.gap <= sight[i])
        if physics.spatial:
            above = there[:, 2][j] - position[:, 2][i]
            keep &= (above < table.height[self.rows][i]) & (-above < table.height[j])
        return pairs.take(keep)

    def _repulsion(self, pairs: _Pairs) -> Planar:
        law = self.law
        i, j, offset, gap = pairs.take(pairs.gap < _FADED * law.fade)
        weight = law.strength * np.exp(-gap / law.fade) / abs(offset)
        weight[self.wanted_by_row[j] == 0] *= _REDUCED  # Or nobody could enter a standing crowd.
        x, y = (np.bincount(i, part * weight, self.count) for part in (offset.real, offset.imag))
        return -x - 1j * y

    def _headway(self, pairs: _Pairs, direction: Planar) -> Floats:
        """The gap to the nearest body in each one's path."""
        i, j, offset, gap = pairs
        own = offset * direction.conj()[i]
        ahead = (own.real > 0) & (abs(own.imag) < self.radius[i] + self.table.radius[j])
        room = np.full(self.count, np.inf)
        np.minimum.at(room, i[ahead], gap[ahead])
        return room.clip(0.0)

    def _desired_directions(self, pairs: _Pairs, speed: Floats) -> Planar:
        """The way that each wants to go: the wider round the next corner, the more it is held up.

        Shortest ways all touch the corner, so a crowd on them would use only the posts of a gate.
        """
        table, rows, desired = self.table, self.rows, unit(self.wanted)
        if "trip" not in vars(table) or not len(k := np.flatnonzero(table.room_at_aim[rows])):
            return desired
        wanted = np.maximum(speed[k] * self.law.time_gap, 1e-9)
        held = 1 - np.minimum(self._headway(pairs, desired)[k] / wanted, 1.0)
        leg = np.maximum(abs(planar(table.aim[rows[k]]) - self.here[k]), 1e-9)
        aside = (dot(table.room_at_aim[rows[k]], 1j * desired[k]) / leg).clip(-3.0, 3.0)
        desired[k] *= unit(1 + 1j * held * aside)
        return desired

    def _sideways_weight(self, pairs: _Pairs, desired: Planar) -> Floats:
        """How hard each turns left, from those in its path who stand or come toward it.

        As in the anticipation velocity model of Xu, Chraibi and Seyfried (2021), this goes by the
        gap that there is about to be.
        """
        own = pairs.offset * desired.conj()[pairs.i]
        width = self.radius[pairs.i] + self.table.radius[pairs.j] + _CLOSE / 2
        in_path = (own.real > 0) & (abs(own.imag) < width)
        (i, j, offset, gap), theirs = pairs.take(in_path), self.wanted_by_row[pairs.j[in_path]]
        closing = dot(self.velocities[self.rows[i]] - self.velocities[j], offset) / abs(offset)
        against = np.where(theirs == 0, 1.0, np.maximum(-dot(desired[i], unit(theirs)), 0.0))
        weight = against * np.exp(-np.maximum(gap - closing * _AHEAD, 0.0) / self.law.fade)
        # When in doubt, both keep right.
        weight[own.imag[in_path] > -_HEAD_ON] *= -1
        return np.bincount(i, weight, self.count).astype(float)

    def _waited(self) -> Floats:
        """The seconds since each body last got anywhere, by row. Asking twice changes nothing."""
        table, rows, now = self.table, self.rows, self.reaction.time
        if "progress_point" not in vars(table):
            table.add_columns(CrowdColumns)
        on = (abs(table.progress_point[rows] - self.here) > _STUCK) | (self.wanted == 0)
        table.progress_point[rows[on]] = np.where(self.wanted == 0, np.inf, self.here)[on]
        table.progress_time[rows[on]] = now
        return now - table.progress_time  # type: ignore[no-any-return]

    def _forward_weight(self, pairs: _Pairs, desired: Planar, waited: Floats) -> Floats:
        """Nobody presses on a walker who is stuck. Of two who meet so, the later holds back."""
        i, j, offset, _ = pairs.take((pairs.gap < _CLOSE) & (waited > _STUCK_FOR)[pairs.j])
        toward, theirs, me = unit(offset), unit(self.wanted_by_row[j]), self.rows[i]
        behind = (dot(desired[i], toward) > 0) & (dot(desired[i], theirs) > 0)
        meeting, ids = dot(theirs, toward) < 0, self.table.id
        later = (waited[me] < waited[j]) | ((waited[me] == waited[j]) & (ids[me] > ids[j]))
        weight = np.ones(self.count)
        weight[i[behind & ~meeting]] = _REDUCED
        weight[i[behind & meeting & later]] = 0.0
        return weight

    def _in_the_way(self, pairs: _Pairs, standing: Flags) -> Rows:
        """Those who stand close before a walker, and those whom they in turn come up against."""
        asked = np.zeros(len(self.table.id), bool)
        i, j, offset, _ = pairs.take(pairs.gap < _CLOSE)
        asked[j[dot(self.wanted[i], offset) > 0]] = True
        yielding = np.flatnonzero(standing & (self.velocities[self.rows] != 0))
        if len(yielding):
            i, j, offset, _ = self._neighbours(yielding, np.full(self.count, _CLOSE / 3))
            asked[j[dot(self.velocities[self.rows[i]], unit(offset)) > 0.01]] = True
        return np.flatnonzero(standing & asked[self.rows])

    def _follow_walls(self, which: Rows, direction: Planar) -> None:
        """Turn along the nearest wall, or body that is no pedestrian, and a little away from it."""
        physics, table = self.physics, self.table
        position, rows = self.reaction.position[which], self.rows[which]
        centres, radii = position[:, :2], self.radius[which] + 2 * _BUFFER
        walls = physics.walls_near(centres, radii)
        things = table.solid & ~table.on_road & ~self.discs
        # Speed: mostly they are all fixed, and those are few.
        search = physics.near if (things & ~table.fixed).any() else physics._indexes[True].near
        i, found = search(centres, radii)
        keep = things[found]
        if not (len(walls[0]) or keep.any()):
            return
        z, own = position[:, 2], physics.footprints(rows, position)
        met = measure(physics, own, z, z + table.height[rows], (i[keep], found[keep]), walls)
        k = np.flatnonzero((met.gap < 2 * _BUFFER) & (met.headroom < 0))
        k = k[least_of_each(met.first[k], met.gap[k])]
        who, normal, nearness = which[met.first[k]], met.normal[k], 2 - met.gap[k] / _BUFFER
        turned = direction[who] - normal * _REDUCED * np.maximum(nearness - 1, 0.0)
        inward = np.maximum(dot(turned, normal), 0.0) * np.minimum(nearness, 1.0)
        direction[who] = turned - normal * inward

    def _slope(self, which: Rows, direction: Planar) -> Any:
        """Tobler's hiking function, as a share of the speed on the level."""
        if not self.physics.uneven:
            return 1.0
        position, ahead = self.reaction.position[which], self.here[which] + _SLOPE_STEP * direction
        z = self.physics.ground.follow(position, as_xy(ahead))
        slope = (z - position[:, 2]) / _SLOPE_STEP
        return np.exp(-3.5 * (abs(slope + 0.05) - 0.05)).clip(_SLOWEST, 1.0)
