"""The trips that are under way: each refresh aims them all, and ends those that have arrived."""

from functools import cached_property
from math import ceil, hypot
from typing import Any, NamedTuple

import numpy as np
import shapely

from evsim.bodies.arrays import Floats, Rows, least_of_each, some, where
from evsim.bodies.body import Body
from evsim.bodies.geometry import norm, planar
from evsim.bodies.land.goals import Goal, as_points, goal_of
from evsim.bodies.land.navigation import cached
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.motion.physics import Part, Physics
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.motion.table import TripColumns
from evsim.bodies.walking.wayfinding import Wayfinder
from evsim.engine.time.ticks import TICKS

STEP_IN = 0.1  # So that a walker crosses an edge at its own speed, and is then plainly inside.
_THERE = 1e-6  # Metres.
_CLEARANCE_STEP = 0.05  # They are rounded up to this, as each needs a graph of its own.
_STALE = 0.1  # A way to a target is found again once that has moved by this share of its length.
_BRAKING = 0.8  # Of a body's greatest acceleration. The rest is for steering.
# Speed: every way is found again this often, and in between only for those who have gone this share
# of the distance to their aim.
_LOOK_EVERY, _LOOK_AFTER = TICKS // 2, 0.05
_CORNER = 1.5  # Radii: as far as a body that is in a corner can be from it.


class Destination(NamedTuple):
    goal: Goal
    within: float
    beyond: float  # How far it may step past the line at which it has arrived.
    target: Any = None  # An agent that the goal follows.


class Trips(Part):
    """A trip is kept in its body's row. `aim` and `distance_left` are those from `aimed_from`, so
    `on_refresh` and the reaction after it share one search."""

    every_step = True
    _latest: tuple[Any, Any] = None, None  # The shape last asked for, and its goal.

    def __init__(self, physics: Physics) -> None:
        super().__init__(physics)
        self._layout: Any = None
        self.table.add_columns(TripColumns)

    @cached_property
    def _ways(self) -> Wayfinder:
        return Wayfinder(self.physics)

    @cached_property
    def _areas(self) -> dict[bytes, Goal]:
        return {}

    def goal(self, shape: Any) -> Goal:
        """Speed: those who go to the same place share the work on it."""
        if shape is not self._latest[0]:
            self._latest = shape, cached(self._areas, shape.wkb, lambda: goal_of(shape), 2048)
        return self._latest[1]  # type: ignore[no-any-return]

    def begin(self, active: ActiveInfluence, to: Destination, speed: float) -> None:
        table, row = self.table, active.body._evsim_row
        self.physics.has_walkers = True
        table.trip[row], table.seeking[row], table.trip_speed[row] = active, True, speed
        table.goal[row], table.within[row], table.beyond[row], table.target[row] = to
        table.follows_target[row], table.reached[row] = to.target is not None, False
        steps = ceil(table.enclosing_radius.item(row) / _CLEARANCE_STEP - 1e-9)
        table.clearance[row] = steps * _CLEARANCE_STEP
        table.aimed_from[row], table.distance_left[row] = np.nan, 0.0

    def end(self, active: ActiveInfluence) -> None:
        table, row = self.table, active.body._evsim_row
        table.trip[row] = table.goal[row] = table.target[row] = None
        table.seeking[row], table.follows_target[row], table.room_at_aim[row] = False, False, 0

    def on_refresh(self) -> None:
        table, physics = self.table, self.physics
        # Speed: while everybody is far from arriving, the reaction's own look is enough.
        near = 2 * (table.enclosing_radius + physics.top_speed * physics.step / TICKS)
        if not some(
            table.seeking
            & ((table.distance_left < table.within + near) | table.follows_target | table.reached)
        ):
            return
        self._look(rows := where(table.seeking))
        for active in sorted(table.trip[rows[table.reached[rows]]], key=lambda each: each.id):
            self.physics.arrive(active)

    def has_arrived(self, active: ActiveInfluence) -> bool:
        """By this very instant, which may be its time limit."""
        if not active.arrived:
            self._look(np.array([active.body._evsim_row]))
        return active.arrived

    def _look(self, rows: Rows) -> None:
        """Those who have been stopped by a wall, with their goal under them, have arrived too."""
        table = self.table
        self._aim(rows, self.physics.positions(rows))
        if len(rows := rows[table.blocked[rows] >= self.physics.tick - self.physics.step]):
            reach = table.enclosing_radius[rows] * np.where(table.flies[rows], 1, _CORNER)
            rows = rows[table.distance_left[rows] <= reach + 2 * _THERE]
            rows = rows[norm(table.velocity[rows]) < 0.01 * table.trip_speed[rows]]
            self._reach(rows[[each is None or each.fixed for each in table.obstacle[rows]]])

    def _reach(self, rows: Rows) -> None:
        for active in self.table.trip[rows]:
            active.arrived = True
        self.table.reached[rows] = True

    def steer(self, reaction: Reaction) -> None:
        table, physics = self.table, self.physics
        if not len(which := where(table.seeking[reaction._rows])):
            return
        rows, here = reaction._rows[which], reaction.position.take(which, axis=0)
        moved = self._aim(rows, here)
        way = table.aim.take(rows, axis=0) - here
        way[:, 2] *= table.flies[rows]
        leg, rest = norm(way), table.distance_left[rows] - table.within[rows] - moved
        going = (rest > _THERE) & (rest < np.inf) & (leg > 0)
        rest = np.where(going, rest + table.beyond[rows], 0.0)
        # A corner is passed by no more than the room that is kept at it.
        most = np.minimum(rest, leg + table.clearance[rows]) / reaction.span
        speed = np.minimum(table.trip_speed[rows], most)
        if len(k := where(table.max_acceleration[rows] < np.inf)):
            braking = _BRAKING * table.max_acceleration[rows[k]]
            lag = braking * physics.space.refresh / physics.steps / 2
            speed[k] = np.minimum(speed[k], np.sqrt(lag * lag + 2 * braking * rest[k]) - lag)
        way *= (speed / (leg + ~going))[:, None]
        if len(which) == len(reaction._rows):
            reaction.velocity += way
        else:
            reaction.velocity[which] += way

    def _aim(self, rows: Rows, here: Floats) -> Floats:
        """Find the ways that are due. Gives how far each has gone since its own was found."""
        table, physics = self.table, self.physics
        if (layout := self._ways.layout()) != self._layout:
            self._layout, table.aimed_from[:] = layout, np.nan
        moved = norm(here - table.aimed_from.take(rows, axis=0))
        holds = moved == 0
        if some(moved) and physics.tick % _LOOK_EVERY >= physics.step:
            leg = norm(table.aim.take(rows, axis=0) - here)
            rest = table.distance_left[rows] - table.within[rows]
            holds |= moved < _LOOK_AFTER * np.minimum(leg, rest)
        if len(due := where(~holds | table.follows_target[rows])):
            self._find_ways(rows[due], here.take(due, axis=0), layout)
            moved[due] = 0.0
        return moved

    def _find_ways(self, rows: Rows, here: Floats, layout: Any) -> None:
        table = self.table
        following = table.follows_target[rows]
        spots = [self._follow(row) for row in rows[following]]
        kinds = np.where(table.flies[rows] | (layout is None), 0.0, table.clearance[rows])
        for clearance in sorted({*kinds.tolist()}):
            these, points = rows[kinds == clearance], here[kinds == clearance]
            goals = table.goal[these].tolist()
            if clearance and layout is not None:
                aim, left, room = self._ways.navigator(clearance, layout).aims(points, goals)
                table.room_at_aim[these] = planar(room)
            else:
                aim, left = _straight(points, goals, table.flies[these])
                table.room_at_aim[these] = 0
            table.aim[these], table.distance_left[these] = aim, left
        for row, point, spot in zip(rows[following], here[following], spots, strict=True):
            self._aim_at_target(row, point, spot)
        table.aimed_from[rows] = here
        self._reach(rows[table.distance_left[rows] <= table.within[rows] + _THERE])

    def _follow(self, row: int) -> Floats:
        """Where the target is. The goal is moved there if it has fallen too far behind."""
        table = self.table
        spot, left = as_points(table.target[row])[0], table.distance_left[row]
        moved = hypot(*(spot[0, :2] - table.goal[row].points[0, :2]))
        if moved > _STALE * (left if left < np.inf else 1.0):
            table.goal[row] = Goal(spot)
        return spot[0]  # type: ignore[no-any-return]

    def _aim_at_target(self, row: int, here: Floats, spot: Floats) -> None:
        """On the last leg, head for the target itself."""
        table, target = self.table, self.table.target[row]
        last_leg = (table.aim[row] == table.goal[row].points[0])[:2].all()
        if not target.alive:
            table.distance_left[row] = np.inf
        elif last_leg and table.distance_left[row] < np.inf:
            flying = table.flies[row] and spot[2] > -np.inf
            table.aim[row] = *spot[:2], spot[2] if flying else here[2]
            table.distance_left[row] = hypot(*(table.aim[row] - here))
            # The target goes on meanwhile, so a step only as far as the line would fall short.
            speed = hypot(*table.velocity[target._evsim_row]) if isinstance(target, Body) else 0.0
            span = (self.physics.next_step - self.physics.tick) / TICKS
            table.beyond[row] = min(table.within[row], STEP_IN) / 2 + speed * span


def _straight(points: Floats, goals: list[Goal], flies: Any) -> tuple[Floats, Floats]:
    """As `Navigator.aims`, with nothing in the way."""
    ends = np.concatenate([goal.points for goal in goals])
    owner = np.repeat(np.arange(len(goals)), [len(goal.points) for goal in goals])
    if areas := [area for goal in goals for area in goal.areas]:
        whose = np.repeat(np.arange(len(goals)), [len(goal.areas) for goal in goals])
        lines = shapely.shortest_line(areas, shapely.points(points[whose, :2]))
        z = np.full(len(areas), -np.inf)
        for k in np.flatnonzero(shapely.has_z(areas)):
            z[k] = shapely.get_coordinates(areas[k], include_z=True)[0, 2]
        nearest = np.column_stack([shapely.get_coordinates(lines)[::2], z])
        ends, owner = np.concatenate([ends, nearest]), np.concatenate([owner, whose])
    ends[:, 2] = np.where(flies[owner] & (ends[:, 2] > -np.inf), ends[:, 2], points[owner, 2])
    lengths = norm(ends - points[owner])
    best = least_of_each(owner, lengths)
    return ends[best], lengths[best]
