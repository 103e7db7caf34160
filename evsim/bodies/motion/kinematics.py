"""Where everything is at this instant, and what is near what."""

from functools import cached_property
from typing import Any

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, as_slice, largest, some, where
from evsim.bodies.base import BaseEnvironment
from evsim.bodies.geometry import norm, planar
from evsim.bodies.motion.footprints import Footprints
from evsim.bodies.motion.indexes import Index
from evsim.bodies.motion.table import Table
from evsim.bodies.motion.walls import Pairs, Walls
from evsim.engine.time.ticks import TICKS, TICKS_AS_FLOAT, period_ticks

_LONGEST_STEP = TICKS // 10  # Of a walker, whatever the refresh.


class Kinematics:
    has_walkers = False  # Once it has, each refresh is cut into equal steps, for all but vehicles.

    def __init__(self, space: BaseEnvironment) -> None:
        self.space, self.table = space, Table()
        self.tick = 0  # The clock's, except while the refreshes up to its next are worked out.
        self.shut: frozenset[str] = frozenset()  # The names of the doors that are shut.
        # No part of a body has gone faster than this since the moving ones were indexed.
        self.top_speed = 0.0
        self._indexed_at = 0
        self._indexes = {fixed: self._index(fixed) for fixed in (False, True)}

    @cached_property
    def ground(self) -> Any:
        """The `GroundGeometry`, or None."""
        return self.space.ground and self.space.ground._evsim_geometry

    @cached_property
    def spatial(self) -> bool:
        return self.space._evsim_spatial

    @cached_property
    def on_floor(self) -> bool:
        return self.space._evsim_keeps_on_floor

    @cached_property
    def uneven(self) -> bool:
        """Whether z follows the ground, and not a straight line. `slope` bounds how fast."""
        return self.on_floor and self.ground is not None and not self.ground.flat

    @cached_property
    def slope(self) -> float:
        return self.ground.steepest if self.uneven else 0.0

    @cached_property
    def slabs(self) -> Any:
        return self.ground.slabs if self.uneven else None

    @cached_property
    def _standing(self) -> Flags:
        return self.walls.standing(self.shut)

    @cached_property
    def walls(self) -> Walls:
        return self.space._evsim_walls

    @cached_property
    def period(self) -> int:
        return period_ticks(self.space.refresh, "An Environment's refresh")

    @property
    def next_refresh(self) -> int:
        return self.tick - self.tick % self.period + self.period

    @property
    def span(self) -> float:
        """The seconds from now to the next refresh."""
        return (self.next_refresh - self.tick) / TICKS_AS_FLOAT

    @cached_property
    def _steps(self) -> int:
        return -(-self.period // _LONGEST_STEP)

    @property
    def steps(self) -> int:
        """How many there are in a refresh."""
        return self._steps if self.has_walkers else 1

    @property
    def step(self) -> int:
        """The ticks in one, rounded up."""
        return -(-self.period // self.steps)

    @property
    def next_step(self) -> int:
        steps, period = self.steps, self.period
        return -(-(self.tick * steps // period + 1) * period // steps)

    @property
    def at_step(self) -> bool:
        return self.tick * self.steps % self.period < self.steps

    def positions(self, rows: Rows, exact_z: bool = True) -> Floats:
        table = self.table
        starts = table.position.take(rows, axis=0)  # Speed: several times that of an index.
        elapsed = (self.tick - table.since[rows]) / TICKS_AS_FLOAT
        now = starts + table.velocity.take(rows, axis=0) * elapsed[:, None]
        if self.uneven and exact_z:
            moved = (now != starts).any(axis=1) & ~table.on_road[rows]
            flying = moved & table.flies[rows]
            if (walking := moved & ~flying).any():
                now[walking, 2] = self.ground.follow(starts[walking], now[walking, :2])
            if self.slabs is None and flying.any():  # A hill lifts it.
                now[flying, 2] = np.maximum(now[flying, 2], self.floor(now[flying]))
        return now

    def headings(self, rows: Any) -> Any:
        table = self.table
        elapsed = (self.tick - table.since[rows]) / TICKS_AS_FLOAT
        return table.heading[rows] + table.turn[rows] * elapsed

    def footprints(self, rows: Rows, positions: Floats) -> Footprints:
        half = self.table.half[rows]
        axis = np.exp(1j * self.headings(rows)) if half.any() else np.ones(len(rows), complex)
        return Footprints(planar(positions), axis, half, self.table.radius[rows])

    def floor(self, points: Floats) -> Floats:
        ground = self.ground
        return np.zeros(len(points)) if ground is None or ground.flat else ground.surface(points)

    def ceiling(self, points: Floats) -> Floats:
        ground, top = self.ground, self._top(points)
        return top if ground is None else np.minimum(top, ground.surfaces.above(points))

    def airspace(self, points: Floats) -> tuple[Floats, Floats]:
        """The floor and the ceiling of a flyer, which may be just under a floor."""
        if self.slabs is None:
            return self.floor(points), self.ceiling(points)
        under, over = self.slabs.between(points)
        return under, np.minimum(over, self._top(points))

    def _top(self, points: Floats) -> Floats:
        """In 2D it leaves no room to climb."""
        return np.full(len(points), (self.space.ceiling or np.inf) if self.spatial else -np.inf)

    def around(self, x: float, y: float, radius: float) -> Rows:
        """At least the bodies that touch this disc in the plan, in no order."""
        moving = self._indexes[False].around(x, y, radius + self._farthest_move())
        return np.concatenate([moving, self._indexes[True].around(x, y, radius)])

    def near(self, centres: Floats, radii: Floats, fixed: bool = True) -> tuple[Rows, Rows]:
        """At least each pair of one of these discs, by its place, and a body that touches it.

        Their order is the same in every repeat of a run, as only changes rebuild an index.
        """
        i, rows = self._indexes[False].near(centres, radii + self._farthest_move())
        if fixed and self._indexes[True]:
            k, still = self._indexes[True].near(centres, radii)
            i, rows = np.concatenate([i, k]), np.concatenate([rows, still])
        return i, rows

    def walls_near(
        self, centres: Floats, radii: Floats, flying: Flags | None = None
    ) -> tuple[Rows, Rows]:
        """As `near`, for the walls and the shut doors that stop each."""
        return self.to_walls(centres, radii, flying)[:2]

    def to_walls(self, centres: Floats, radii: Floats, flying: Flags | None = None) -> Pairs:
        """The same, with the way to each."""
        pairs = self.walls.touching(centres, radii)
        i, walls = pairs[:2]
        keep = self._standing[walls]
        if flying is not None and some(flying):
            sides = walls >= len(self.walls.opaque) - 4
            keep &= self.walls.opaque[walls] | sides | ~flying[i]
        return pairs if np.count_nonzero(keep) == len(keep) else pairs.take(where(keep))

    def _farthest_move(self) -> float:
        # While anything moves, the index is renewed at each refresh. An older one has not moved.
        elapsed = (self.tick - self._indexed_at) / TICKS_AS_FLOAT
        return self.top_speed * min(elapsed, self.space.refresh)

    def rebase(self, rows: Rows) -> None:
        """Restate these bodies' motion from this instant, leaving it as it is."""
        table = self.table
        position, heading, at = self.positions(rows), self.headings(rows), as_slice(rows)
        table.position[at], table.heading[at], table.since[at] = position, heading, self.tick

    # Keeping the indexes up.

    def _index(self, fixed: bool) -> Index:
        table = self.table
        rows = where(table.live & (table.fixed == fixed))
        if not fixed:
            self._indexed_at, self.top_speed = self.tick, 0.0
            self._note_speeds(rows)
        return Index(rows, self.positions(rows, exact_z=False)[:, :2], table.enclosing_radius[rows])

    def _note_speeds(self, rows: Rows) -> None:
        table = self.table
        speeds = norm(table.velocity.take(rows, axis=0))
        if some(half := table.half[rows]):
            speeds += abs(table.turn[rows] * half)
        if len(rows):
            self.top_speed = max(self.top_speed, largest(speeds))

    def _add_to_index(self, row: int) -> None:
        """Index a body that has just been put where its row says."""
        table, fixed = self.table, self.table.fixed.item(row)
        x, y, _ = table.position[row]
        if not self._indexes[fixed].add(row, x, y, table.enclosing_radius[row]):
            self._indexes[fixed] = self._index(fixed)

    def _remove_from_index(self, row: int) -> None:
        self._indexes[self.table.fixed.item(row)].discard(row)
