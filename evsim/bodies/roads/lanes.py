"""Which vehicle is where on which lane.

A vehicle is in two lanes while it changes lane, and from getting a junction until its tail is
clear. Then `along` runs on past its lane's end, and it is below zero on the lane that it joins.
"""

from cmath import rect
from collections import defaultdict
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.geometry import cross, planar
from evsim.bodies.motion.physics import Physics
from evsim.bodies.motion.table import LaneColumns
from evsim.bodies.roads.braking import stopping_distance
from evsim.bodies.roads.graph import LANE
from evsim.bodies.roads.tracks import AXLE, CENTRE, Tracks, pose
from evsim.engine.time.ticks import TICKS_AS_FLOAT

CLEARANCE = 1.0  # No law brings two vehicles closer than this.
SHORT_OF_LINE = 0.25
SIDEWAYS_RATE = 0.15  # Metres sideways for each metre forward.
BRAKING_SHARE = 0.8  # The share of its brakes that it plans with. The rest makes up for bends.
DRIVER_FIELDS = ("acceleration", "deceleration", "headway", "gap")  # Each has a column.
_HARDEST = 1e3  # Stands for a max_acceleration of None.


class Lanes:
    def __init__(self, physics: Physics) -> None:
        self.physics, self.tick = physics, physics.tick
        self.on: dict[int, list[int]] = defaultdict(list)
        self.table.add_columns(LaneColumns)

    @cached_property
    def table(self) -> Any:
        return self.physics.table

    @cached_property
    def tracks(self) -> Tracks:
        return self.physics.space.roads._evsim_network.tracks  # type: ignore[no-any-return]

    @cached_property
    def span(self) -> float:
        return self.physics.period / TICKS_AS_FLOAT

    @cached_property
    def links(self) -> Any:
        return np.array(self.tracks.link)

    @cached_property
    def ring(self) -> Any:
        return np.array(self.tracks.layout.starts)[self.links] < 0

    def rows(self) -> Rows:
        return np.flatnonzero(self.table.lane >= 0)

    def along(self, rows: Any) -> Any:
        """At this instant."""
        elapsed = (self.physics.tick - self.tick) / TICKS_AS_FLOAT
        return self.table.along[rows] + self.table.lane_speed[rows] * elapsed

    @property
    def share(self) -> float:
        """The part of a span that is left before the next refresh."""
        return 1 - self.physics.tick % self.physics.period / self.physics.period

    def unspent(self, rows: Any) -> Any:
        """The part of each one's last gains that is for time still to come.

        A reaction makes at once the change of a whole span. Another one before the refresh takes
        this part back first, so no number of them can brake harder than those behind expect.
        """
        physics = self.physics
        return self.share * (self.table.reacted[rows] >= physics.next_refresh - physics.period)

    def starting_speed(self, rows: Any) -> Any:
        """The lane speed from which it would react now."""
        return self.table.lane_speed[rows] - self.table.lane_speed_gain[rows] * self.unspent(rows)

    def drop(self, rows: Any) -> Any:
        """The most by which its speed can change at one refresh."""
        most = np.minimum(self.table.max_acceleration[rows], _HARDEST)
        return np.maximum(most, 1e-9) * self.span

    def easy_drop(self, rows: Any) -> Any:
        usual = self.table.deceleration[rows] * self.span
        return np.minimum(usual, self.drop(rows) * BRAKING_SHARE)

    def before(self, rows: Any) -> Any:
        """From the start of its lane to that of the lane it is turning onto."""
        lengths = self.tracks.length
        return lengths[self.table.lane[rows]] + lengths[self.table.turn_track[rows]]

    def to_line(self, rows: Any) -> Any:
        """From its front to where it would wait."""
        end = self.tracks.length[self.table.lane[rows]] - SHORT_OF_LINE
        return end - self.along(rows) - self.table.half_length[rows]

    def can_stop(self, row: int, distance: float, share: float = BRAKING_SHARE) -> bool:
        """Whether it can stop in this distance, with a share of its brakes."""
        speed, drop = self.table.lane_speed[row], self.drop(row) * share
        coasting = -self.physics.tick % self.physics.period / TICKS_AS_FLOAT * speed
        braking = stopping_distance(max(speed - drop, 0.0), drop, self.span)
        return bool(coasting + braking <= distance + 1e-6)

    def tracks_at(self, rows: Rows, along: Floats) -> tuple[Rows, Floats]:
        """The track that each would be on at `along`, and how far along it."""
        table, lengths = self.table, self.tracks.length
        tracks, along = table.lane[rows], along.copy()
        along += ((along < 0) & self.ring[tracks]) * lengths[tracks]
        if len(past := np.flatnonzero(along > lengths[tracks])):
            lanes = tracks[past]
            via, onto = table.turn_track[rows[past]], table.next_lane[rows[past]]
            beyond = along[past] - lengths[lanes]
            through = (via >= 0) & (beyond > lengths[via])
            tracks[past] = np.where(through, onto, np.where(via >= 0, via, lanes))
            along[past] = beyond - through * lengths[via]
        return tracks, along

    def places(self, rows: Rows) -> tuple[Rows, Floats]:
        """The link that each is on, and how far along. A turn is spread over those it passes."""
        table, tracks = self.table, self.tracks
        on, along = self.tracks_at(rows, self.along(rows))
        turning = on == table.turn_track[rows]
        links = self.links[np.where(turning, table.lane[rows], on)]
        centres, lengths = tracks.at(on, along)[:, CENTRE], tracks.layout.lengths
        for i in np.flatnonzero(turning & (centres > lengths[links])):
            onto = tracks.link[table.next_lane[rows[i]]]
            for after in (*tracks.exits[links[i]][onto].inside, onto):
                if centres[i] <= lengths[links[i]]:
                    break
                centres[i], links[i] = centres[i] - lengths[links[i]], after
        return links, centres

    def pose(self, lane: int, along: float, half_length: float) -> tuple[Floats, float]:
        """The middle and the heading of a vehicle that is wholly on this lane."""
        axles = (along + AXLE * half_length * np.array([[1], [-1]])) % self.tracks.length[lane]
        front, rear = self.tracks.at(lane, axles)
        middle, heading = pose(front, rear, 0.0)
        return middle[0], heading.item()

    def along_lane(self, row: int, lane: int) -> float:
        """Where the vehicle is, as a distance along this lane."""
        own, along = self.table.lane[row], float(self.along(row))
        if lane == own:
            return along
        if lane == self.table.next_lane[row]:
            return along - float(self.before(row))
        along %= self.tracks.length[own] if self.ring[own] else inf
        return self.tracks.beside(lane, self.tracks.at(own, along)[CENTRE])

    def obstacle(self, lane: int, along: float, half_length: float, row: int = -1) -> int | None:
        """A vehicle that makes this place unsafe for the vehicle in `row`, or for a new one."""
        table, length = self.table, self.tracks.length[lane]
        for other in self.on[lane]:
            apart = self.along_lane(other, lane) - along
            for each in (apart % length, apart % length - length) if self.ring[lane] else (apart,):
                behind, ahead = (row, other) if each > 0 else (other, row)
                gap = abs(each) - half_length - table.half_length[other] - CLEARANCE
                if behind >= 0:
                    # One that holds the junction would be stuck behind one that waits for it.
                    if table.turn_track[behind] >= 0 and table.lane[behind] == lane:
                        return other
                    speed, drop = table.lane_speed[behind], self.easy_drop(behind)
                    lead = self.starting_speed(ahead) if ahead >= 0 else 0.0
                    hardest = max(self.drop(behind), self.drop(ahead)) if ahead >= 0 else drop
                    spare = stopping_distance(max(lead - hardest, 0.0), hardest, self.span)
                    brakes = self.drop(behind) * BRAKING_SHARE
                    needed = stopping_distance(speed, brakes, self.span) - spare
                    closing = stopping_distance(max(speed - lead, 0.0), drop, self.span)
                    gap -= max(needed, closing, 0.0) + speed * self.span
                if gap < 0:
                    return other
        return None

    def has_room(self, row: int, lane: int) -> bool:
        """Whether the vehicle could get its tail onto this lane, were all there to close up."""
        table = self.table
        free = self.tracks.length[lane] - SHORT_OF_LINE
        needed = 2 * table.half_length[row] + max(table.gap[row], CLEARANCE) + SHORT_OF_LINE
        for other in self.on[lane]:
            if other == row:  # On a loop, it is about to leave.
                continue
            free -= 2 * table.half_length[other] + max(table.gap[other], CLEARANCE)
            standing = table.lane[other] == lane and table.lane_speed[other] < 1.0
            if standing and self.along(other) - table.half_length[other] < needed:
                return False
        return bool(free >= needed or not self.on[lane])

    def is_first(self, row: int) -> bool:
        """Whether all ahead of it in its lane have been given the junction."""
        table = self.table
        lane, along = table.lane[row], self.along(row)
        return not any(
            other != row and table.turn_track[other] < 0 and self.along_lane(other, lane) > along
            for other in self.on[lane]
        )

    # Changes.

    def enter(self, row: int, lane: int, along: float, half_length: float) -> None:
        table = self.table
        table.lane[row], table.along[row], table.half_length[row] = lane, along, half_length
        self.on[lane].append(row)

    def leave(self, row: int) -> None:
        table = self.table
        for lane in (table.lane[row], table.next_lane[row], table.previous_lane[row]):
            if lane >= 0:
                self.on[lane].remove(row)

    def give_turn(self, row: int, onto: int) -> None:
        table = self.table
        table.turn_track[row], table.next_lane[row] = self.tracks.turn(table.lane[row], onto), onto
        self.on[onto].append(row)

    def take_turn_back(self, row: int) -> None:
        self.on[self.table.next_lane[row]].remove(row)
        self.table.turn_track[row] = self.table.next_lane[row] = -1

    def catch_up(self, rows: Rows) -> list[int]:
        """Bring `along` to this instant. Gives those that have just cleared a junction."""
        table, lengths = self.table, self.tracks.length
        table.along[rows], self.tick = self.along(rows), self.physics.tick
        past = rows[table.along[rows] >= lengths[table.lane[rows]]]
        for row in past[self.ring[table.lane[past]]]:
            table.along[row] -= lengths[table.lane[row]]
            table.stop_at[row] -= lengths[table.lane[row]]
        past = past[table.turn_track[past] >= 0]
        tails = table.along[past] - table.half_length[past]
        cleared: list[int] = past[tails >= self.before(past)].tolist()
        for row in cleared:
            table.along[row] -= self.before(row)
            self.on[table.lane[row]].remove(row)
            table.lane[row] = table.next_lane[row]
            table.turn_track[row] = table.next_lane[row] = -1
        return cleared

    def change(self, row: int, step: int) -> bool:
        """Begin a change to the next lane out (1) or in (-1), if that is safe and there is time."""
        table, old = self.table, self.table.lane[row]
        shift = table.shift[row] + step * self.tracks.side * LANE
        needed = 1.2 * abs(shift - table.wanted_offset[row]) / SIDEWAYS_RATE
        line = inf if self.ring[old] else self.to_line(row)
        if min(line, table.stop_at[row] - self.along(row)) < needed + table.half_length[row]:
            return False
        along = self.along_lane(row, old + step)
        if not self.ring[old] and min(along, table.along[row]) < AXLE * table.half_length[row]:
            return False
        if self.obstacle(old + step, along, table.half_length[row], row) is not None:
            return False
        # On a bend, a vehicle's middle is not quite a lane's width from where it would be there.
        was, _ = self.pose(old, table.along[row], table.half_length[row])
        middle, heading = self.pose(old + step, along, table.half_length[row])
        table.shift[row] += cross(rect(1.0, heading), planar(was - middle))
        table.lane[row], table.previous_lane[row], table.along[row] = old + step, old, along
        self.on[old + step].append(row)
        return True

    def max_offset(self, rows: Any) -> Any:
        """How far from its lane's middle it may be. The rest is for its corners in a bend."""
        width = self.table.half[rows].imag + self.table.radius[rows]
        return np.maximum(LANE / 2 - width - 0.35, 0.0)

    def finish_changes(self, rows: Rows) -> None:
        table = self.table
        rows = rows[table.previous_lane[rows] >= 0]
        for row in rows[abs(table.shift[rows]) <= self.max_offset(rows) + 1e-9]:
            self.on[table.previous_lane[row]].remove(row)
            table.previous_lane[row] = -1
