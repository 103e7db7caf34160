"""Which vehicle is where on which lane.

A vehicle is in two lanes while it changes lane. With a passage, it is listed in every lane of its
path, and `along` runs on past the end of its own lane until its tail is on the next.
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
from evsim.bodies.roads.network import Network
from evsim.bodies.roads.overlaps import size_of
from evsim.bodies.roads.paths import Passage, Path, Paths, Size
from evsim.bodies.roads.tracks import AXLE, CENTRE, CLEARANCE, Tracks, pose
from evsim.engine.time.ticks import TICKS_AS_FLOAT

SHORT_OF_LINE = 0.25
SPARE_LENGTH = 1.5  # By how much a lane must be longer than a vehicle that stops on it.
SIDEWAYS_RATE = 0.15  # Metres sideways for each metre forward.
BRAKING_SHARE = 0.8  # The share of its brakes that it plans with. The rest makes up for bends.
DRIVER_FIELDS = ("acceleration", "deceleration", "headway", "gap")  # Each has a column.
_HARDEST = 1e3  # Stands for a max_acceleration of None.


class Lanes:
    widest: float | None = None  # Of a junction, if the run began with another than the usual.

    def __init__(self, physics: Physics) -> None:
        self.physics, self.tick = physics, physics.tick
        self.on: dict[int, list[int]] = defaultdict(list)
        self.passages: dict[int, list[Passage]] = {}  # By row, in the order of its way.
        self.clusters: dict[int, list[Passage]] = defaultdict(list)  # The same, oldest first.
        self.table.add_columns(LaneColumns)

    @cached_property
    def table(self) -> Any:
        return self.physics.table

    @cached_property
    def network(self) -> Network:
        usual: Network = self.physics.space.roads._evsim_network
        if self.widest is None or usual.layout.inner == usual.layout.short:
            return usual
        side = "left" if usual.tracks.side > 0 else "right"
        return Network(usual.segments, usual.layout.nodes, side, "", usual.marks, self.widest)

    @cached_property
    def tracks(self) -> Tracks:
        return self.network.tracks

    @cached_property
    def paths(self) -> Paths:
        paths = Paths(self.tracks.length)
        for row in self.rows().tolist():
            paths.set(row, self.path(row))
        return paths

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

    @property
    def lag(self) -> float:
        """The seconds until the ledger can next change."""
        tick, clock = self.physics.tick, self.physics.world._evsim.clock
        return float(max(clock.round(tick + 1) - tick, self.physics.period) / TICKS_AS_FLOAT)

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

    def to_line(self, rows: Any) -> Any:
        """From its front to where it would wait."""
        end = self.paths.end[rows] - SHORT_OF_LINE
        return end - self.along(rows) - self.table.half_length[rows]

    def path(self, row: int) -> list[int]:
        """Its lane, and the turns and lanes that it has been given beyond that."""
        passages = self.passages.get(row, ())
        return [
            self.table.lane.item(row),
            *(k for p in passages for k in p.path[1 + 2 * p.passed :]),
        ]

    def streets(self, row: int) -> list[int]:
        return [self.tracks.link[lane] for lane in self.path(row)[::2]]

    def turns(self, row: int) -> int:
        return sum(len(p.path) // 2 - p.passed for p in self.passages.get(row, ()))

    def passages_near(self, lane: int) -> list[Passage]:
        """All that one from this lane could meet, oldest first."""
        layout = self.tracks.layout
        return self.clusters[layout.cluster_of[layout.starts[self.tracks.link[lane] ^ 1]]]

    def position(self, passage: Passage) -> float:
        """How far into it the vehicle's middle is."""
        if passage.over:
            return inf
        table, elapsed = self.table, (self.physics.tick - self.tick) / TICKS_AS_FLOAT
        along = table.along.item(passage.row) + table.lane_speed.item(passage.row) * elapsed
        return float(along - passage.start)

    def size(self, row: int) -> Size:
        table = self.table
        aside = table.half.item(row).imag + table.radius.item(row) + abs(table.shift.item(row))
        return size_of(table.half_length.item(row), aside)

    def can_stop(self, row: int, distance: float, share: float = BRAKING_SHARE) -> bool:
        """Whether it can stop in this distance, with a share of its brakes."""
        speed, drop = self.table.lane_speed[row], self.drop(row) * share
        coasting = -self.physics.tick % self.physics.period / TICKS_AS_FLOAT * speed
        braking = stopping_distance(max(speed - drop, 0.0), drop, self.span)
        return bool(coasting + braking <= distance + 1e-6)

    def tracks_at(self, rows: Rows, along: Floats) -> tuple[Rows, Floats]:
        """The track that each would be on at `along`, and how far along it."""
        tracks = self.table.lane[rows]
        lengths = self.tracks.length[tracks]
        along = np.where(self.ring[tracks], along % lengths, along)
        if len(past := np.flatnonzero(along > lengths)):
            rows, starts = rows[past], self.paths.starts
            k = (along[past, None] > starts[rows]).sum(axis=1) - 1
            tracks[past] = self.paths.tracks[rows, k]
            along[past] -= starts[rows, k]
        return tracks, along

    def places(self, rows: Rows) -> tuple[Rows, Floats]:
        """The link that each is on, and how far along. A turn is spread over those it passes."""
        tracks = self.tracks
        on, along = self.tracks_at(rows, self.along(rows))
        turning = on >= len(tracks.link)
        links = self.links[on * ~turning]
        centres, lengths = tracks.at(on, along)[:, CENTRE], tracks.layout.lengths
        for i in np.flatnonzero(turning):
            k = (path := self.path(rows[i])).index(on[i])
            links[i], onto = tracks.link[path[k - 1]], tracks.link[path[k + 1]]
            for after in (*tracks.exits[links[i]][onto].inside, onto):
                if centres[i] <= lengths[links[i]]:
                    break
                centres[i], links[i] = centres[i] - lengths[links[i]], after
        return links, centres

    def poses(self, rows: Rows, along: Floats, shift: Floats) -> tuple[Floats, Floats]:
        """The middle and the heading that each would have there."""
        return pose(*self._axles(rows, along), shift)

    def overhang(self, rows: Rows) -> Any:
        """How much further back each one's tail is than on a straight, as it cuts a bend."""
        front, rear = self._axles(rows, self.table.along[rows])
        return AXLE * self.table.half_length[rows] - abs(planar(front) - planar(rear)) / 2

    def _axles(self, rows: Rows, along: Floats) -> tuple[Floats, Floats]:
        axle = AXLE * self.table.half_length[rows]
        axles = np.concatenate([along + axle, along - axle])
        ends = self.tracks_at(np.concatenate([rows, rows]), axles)
        front, rear = self.tracks.at(*ends).reshape(2, len(rows), -1)
        return front, rear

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
        if lane != self.table.previous_lane[row] and lane in (path := self.path(row)):
            return along - float(self.paths.starts[row, path.index(lane)])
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
                    # One that has a passage would be stuck behind one that waits for it.
                    if lane in self.path(behind)[:-1]:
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

    def fits(self, row: int, lane: int) -> bool:
        return bool(self.tracks.length[lane] >= 2 * self.table.half_length[row] + SPARE_LENGTH)

    def queue(self, lane: int) -> list[int]:
        """Those on it or coming to it that have no passage beyond it, from the first."""
        table, last = self.table, self.paths.last
        # On a loop, one may be listed twice.
        listed = [*dict.fromkeys(reversed(self.on[lane]))][::-1]
        here, coming = [], []
        for row in listed:
            if table.previous_lane.item(row) == lane:
                here.append((-self.along_lane(row, lane), row))
            elif last.item(row) == lane and row in self.passages:
                coming.append(row)
            elif last.item(row) == lane:
                here.append((-table.along.item(row), row))
        return [row for _, row in sorted(here)] + coming

    def spare(self, row: int, lane: int, queue: list[int]) -> int:
        """How many such vehicles could get their tails onto a lane, were its queue to close up."""
        table = self.table
        free = self.tracks.length.item(lane) - 2 * SHORT_OF_LINE
        needed = 2 * table.half_length.item(row) + max(table.gap.item(row), CLEARANCE)
        queue = [other for other in queue if other != row]  # On a loop, it is about to leave.
        for other in queue:
            half = table.half_length.item(other)
            free -= 2 * half + max(table.gap.item(other), CLEARANCE)
            standing = table.lane.item(other) == lane and table.lane_speed.item(other) < 1.0
            if standing and table.along.item(other) - half < needed + SHORT_OF_LINE:
                return 0
        return int(max(free // needed, not queue))

    # Changes.

    def enter(self, row: int, lane: int, along: float, half_length: float) -> None:
        table = self.table
        table.lane[row], table.along[row], table.half_length[row] = lane, along, half_length
        self.on[lane].append(row)
        self._set_path(row)

    def leave(self, row: int) -> None:
        if row in self.passages:
            self.take_back(self.passages[row][0])
        for lane in (self.table.lane[row], self.table.previous_lane[row]):
            if lane >= 0:
                self.on[lane].remove(row)

    def give_passage(self, row: int, path: Path) -> Passage:
        start = self.paths.end.item(row)
        passage = Passage(self.table.body[row], row, path, self.size(row), start)
        self.passages.setdefault(row, []).append(passage)
        self.passages_near(path[0]).append(passage)
        for lane in path[2::2]:
            self.on[lane].append(row)
        self._set_path(row)
        return passage

    def take_back(self, passage: Passage) -> None:
        """With the vehicle's later ones."""
        row = passage.row
        while not passage.over:
            last = self.passages[row][-1]
            for lane in last.path[2 + 2 * last.passed :: 2]:
                listed = self.on[lane]
                del listed[-1 - listed[::-1].index(row)]
            self._end(last)
        self._set_path(row)

    def _end(self, passage: Passage) -> None:
        passage.over = True
        self.passages_near(passage.path[0]).remove(passage)
        self.passages[passage.row].remove(passage)
        if not self.passages[passage.row]:
            del self.passages[passage.row]

    def _set_path(self, row: int) -> None:
        path = self.path(row)
        self.table.turn_track[row], self.table.next_lane[row] = path[1:3] or (-1, -1)
        self.paths.set(row, path)

    def catch_up(self, rows: Rows) -> list[int]:
        """Bring `along` to this instant. Gives a row for each junction that was just cleared."""
        table, lengths, cleared = self.table, self.tracks.length, []
        table.along[rows], self.tick = self.along(rows), self.physics.tick
        past = rows[table.along[rows] >= lengths[table.lane[rows]]]
        for row in past[self.ring[table.lane[past]]]:
            table.along[row] -= lengths[table.lane[row]]
            table.stop_at[row] -= lengths[table.lane[row]]
        while len(past):
            past = past[table.along[past] - table.half_length[past] >= self.paths.starts[past, 2]]
            for row in past.tolist():
                self._clear_junction(row)
                cleared.append(row)
        return cleared

    def _clear_junction(self, row: int) -> None:
        table, passages, behind = self.table, self.passages[row], self.paths.starts.item(row, 2)
        table.along[row] -= behind
        table.stop_at[row] -= behind
        for passage in passages:
            passage.start -= behind
        self.on[table.lane[row]].remove(row)
        table.lane[row], first = table.next_lane[row], passages[0]
        first.passed += 1
        if first.passed == len(first.path) // 2:
            self._end(first)
        self._set_path(row)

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
        self._set_path(row)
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
