"""Which of the vehicles that are coming to a junction may go, at one refresh.

Nothing here keeps vehicles apart: the zones do. This keeps junctions clear and gives right of way.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from math import inf, sqrt
from typing import Any

from evsim.bodies.roads.journeys import MOST_STREETS, by_straightness, shortest
from evsim.bodies.roads.lanes import SHORT_OF_LINE, Lanes
from evsim.bodies.roads.paths import Path
from evsim.bodies.roads.priorities import Movement, Priorities
from evsim.bodies.roads.tags import USUAL_SPEED
from evsim.bodies.roads.tracks import Tracks
from evsim.engine.time.ticks import TICKS_AS_FLOAT

PATIENCE = 10.0  # Seconds at a full street, after which a vehicle takes another.
LONGEST_WAIT = 60.0  # Seconds of giving way, after which it goes next.
STANDING = 0.1  # Metres a second.
_AT_LINE = 1.0
_SIGHT = 4.5  # Metres from its line, at which a driver on a minor road can see along the major.
_HORIZON = 20.0  # Seconds. Nobody gives way to a vehicle that is further off.


class Admission:
    def __init__(self, traffic: Any) -> None:
        self.traffic, self.table = traffic, traffic.table
        self.lanes: Lanes = traffic.lanes
        self.tracks: Tracks = self.lanes.tracks
        self.priorities: Priorities = self.lanes.network.priorities
        self.ready: dict[int, Path] = {}  # Those that lack nothing but a gap.
        self._held: set[int] = set()  # Nobody gives way to these, or to those behind them.
        self._queues: dict[int, list[int]] = {}

    def choose(self, rows: Iterable[int]) -> dict[int, Path]:
        """The passages to offer, of the vehicles that are near their stop lines."""
        for row in rows:
            if self._is_next(row):
                path = self._plan(row) or (self._divert(row) and self._plan(row))
                if path:
                    self.ready[row] = path
                else:
                    self._held.add(row)
        offers: dict[int, Path] = {}
        taken: set[int] = set()  # So that no room is offered twice.
        for row in sorted(self.ready, key=self._precedence, reverse=True):
            path = self.ready[row]
            lanes = [*path[2::2], *self._ring_entered(path[0], path[-1])]
            if self._gives_way(row, path):
                self._held.add(row)
            elif taken.isdisjoint(lanes):
                offers[row] = path
                taken.update(lanes)
        return offers

    def queue(self, lane: int) -> list[int]:
        if lane not in self._queues:
            self._queues[lane] = self.lanes.queue(lane)
        return self._queues[lane]

    def _is_next(self, row: int) -> bool:
        traffic, lane = self.traffic, self.lanes.paths.last.item(row)
        if self.queue(lane)[0] != row or self.table.previous_lane[row] >= 0:
            return False
        link = self.tracks.link[lane]
        if link in traffic.lights:
            # One that has waited for a gap until the end of green turns on amber.
            late = row in traffic.waiting and traffic.lights[link].state == "amber"
            return bool(traffic.green[link] or (late and self._stands_at_line(row)))
        if link in self.priorities.stops:
            return self._stands_at_line(row)
        return link not in self.priorities.minor or bool(self.lanes.to_line(row) <= _SIGHT)

    def _stands_at_line(self, row: int) -> bool:
        return bool(self.table.lane_speed[row] < STANDING and self.lanes.to_line(row) < _AT_LINE)

    def _precedence(self, row: int) -> tuple[Any, ...]:
        movement = self._movement(self.ready[row])
        since = self.traffic.waiting.get(row, inf)
        standing = self.priorities.standing[movement[0]]
        return standing, not self.priorities.crosses(movement), -since, -self.table.id[row]

    def _movement(self, path: Path) -> Movement:
        return self.tracks.link[path[0]], self.tracks.link[path[2]]

    # Room beyond the junction.

    def _plan(self, row: int) -> Path | None:
        path = [self.lanes.paths.last.item(row)]
        for link in islice(self.traffic.plan_ahead(row), MOST_STREETS):
            if (onto := self._lane_onto(row, path[-1], link)) is None:
                return None
            path += [self.tracks.turn(path[-1], onto), onto]
            if self.lanes.fits(row, onto):
                break
        return tuple(path)

    def _lane_onto(self, row: int, lane: int, link: int) -> int | None:
        """Its chosen lane, or else the one in line unless another is much emptier."""
        tracks, lanes = self.tracks, self.lanes
        own, weight = lane - tracks.first[tracks.link[lane]] + tracks.first[link], 2.5
        if self.table.wanted_lane[row] >= 0:
            own, weight = self.traffic.chosen_lane(row, link), 1e6
        roomy = [onto for onto in tracks.lanes(link) if self._has_room(row, lane, onto)]
        return min(roomy, key=lambda k: len(lanes.on[k]) + weight * abs(k - own), default=None)

    def _has_room(self, row: int, lane: int, onto: int) -> bool:
        lanes = self.lanes
        if not lanes.fits(row, onto):
            return not self.queue(onto)
        if (spare := lanes.spare(row, onto, self.queue(onto))) != 1:
            return spare > 1
        # A full roundabout could never move, so nobody comes in to take its last place.
        ring = self._ring_entered(self.lanes.paths.last.item(row), onto)
        others = [k for k in ring if k != onto and lanes.fits(row, k)]
        return not others or any(lanes.spare(row, k, self.queue(k)) for k in others)

    def _ring_entered(self, lane: int, onto: int) -> list[int]:
        rings, link = self.priorities.ring, self.tracks.link
        return [] if link[lane] in rings else rings.get(link[onto], [])

    def ways(self, row: int) -> Iterator[tuple[list[int], bool]]:
        """The streets of each passage from its line, and whether the last of them has room."""
        tracks, seen = self.tracks, set()
        pending: list[tuple[int, list[int]]] = [(self.lanes.paths.last.item(row), [])]
        for lane, streets in pending:
            link = tracks.link[lane]
            for after in by_straightness(tracks.layout, link, tracks.exits[link]):
                if after not in seen:
                    seen.add(after)
                    onto = self._lane_onto(row, lane, after)
                    if onto is None or self.lanes.fits(row, onto):
                        yield [*streets, after], onto is not None
                    else:
                        pending.append((onto, [*streets, after]))

    def _divert(self, row: int) -> bool:
        """Full streets that wait for each other would never move, so in time it takes another."""
        journey, now = self.traffic.journeys[row], self.lanes.physics.tick
        if journey.stuck_since is None:
            journey.stuck_since = now
        if now - journey.stuck_since < PATIENCE * TICKS_AS_FLOAT or not journey.may_divert:
            return False
        given = self.lanes.turns(row) + 1
        ways = [streets for streets, has_room in self.ways(row) if has_room]
        ways = [way for way in ways if way[0] != journey.streets[given - 1] ^ 1] or ways
        if not ways:
            return False
        journey.stuck_since = now
        by_last = {way[-1]: way for way in ways}
        if journey.end is None:
            journey.streets[given:] = ways[0]
        elif found := shortest(self.tracks.layout, [(k, 0.0) for k in by_last], journey.goals):
            streets, journey.end = found
            journey.streets[given:] = by_last[streets[0]] + streets[1:]
        return True

    # Gaps.

    def _gives_way(self, row: int, path: Path) -> bool:
        traffic, physics = self.traffic, self.lanes.physics
        waited = (physics.tick - traffic.waiting.get(row, physics.tick)) / TICKS_AS_FLOAT
        if waited >= LONGEST_WAIT or not traffic.green[self.tracks.link[path[0]]]:
            return False
        if physics.world._evsim.settings.holding is False:  # Nobody will hold a zone against it.
            return False
        return self._is_too_soon(row, path) or self._is_too_late(row, path)

    def _is_too_soon(self, row: int, path: Path) -> bool:
        """Whether it would wait in the junction, or cross its line before its gap has begun."""
        lanes, own, size = self.lanes, self._movement(path), self.lanes.size(row)
        between = lanes.network.overlaps.between
        for passage in lanes.passages_near(path[0]):
            theirs = self._movement(passage.path)
            if passage.row == row or theirs[0] == own[0] or not self.traffic.green[theirs[0]]:
                continue
            for overlap in between(passage.path, passage.size, path, size):
                left = overlap.leave - lanes.position(passage)
                if overlap.lead < inf or left <= 0 or self._yields(theirs, own):
                    continue
                arrives = self._time(row, path, self._to_turn(row) + overlap.enter)
                if self._time(passage.row, passage.path, left) > arrives:
                    return True
            if self._yields(own, theirs):
                at_line = self._time(row, path, float(lanes.to_line(row)))
                for overlap in between(path, size, passage.path, passage.size):
                    left = overlap.enter - lanes.position(passage)
                    if (
                        overlap.lead == inf
                        and self._time(passage.row, passage.path, left) > at_line
                    ):
                        return True
        return False

    def _is_too_late(self, row: int, path: Path) -> bool:
        """Whether one with right of way is within the critical gap, or would reach its tail."""
        lanes, size, to_turn = self.lanes, self.lanes.size(row), self._to_turn(row)
        between, to_line = lanes.network.overlaps.between, float(lanes.to_line(row))
        for k in range(0, len(path) - 1, 2):
            own = self._movement(path[k:])
            for other, theirs in self._coming(row, own[0]):
                if theirs[0] in path or not self._yields(own, self._movement(theirs)):
                    continue
                for overlap in between(path, size, theirs, lanes.size(other)):
                    if overlap.lead < inf:
                        continue
                    gap = self._critical_gap(row, own, self._movement(theirs))
                    clears = self._time(row, path, to_turn + overlap.leave)
                    needed = max(
                        self._time(row, path, to_line) + gap, clears + self.table.headway[other]
                    )
                    if self._time(other, theirs, self._to_turn(other) + overlap.enter) < needed:
                        return True
        return False

    def _critical_gap(self, row: int, own: Movement, other: Movement) -> float:
        if (given := self.table.body[row].critical_gap) is not None:
            return float(given)
        return self.priorities.critical_gap(own, other, own[0] in self.traffic.lights)

    def _coming(self, row: int, link: int) -> Iterator[tuple[int, Path]]:
        """The vehicles on the junction's other streets that have yet to be given a passage."""
        traffic, tracks, table = self.traffic, self.tracks, self.table
        for street in self.priorities.approaches[tracks.layout.junction_after(link)]:
            for lane in tracks.lanes(street) if street != link and traffic.green[street] else ():
                stops = street in self.priorities.stops and street not in traffic.lights
                for place, other in enumerate(self.queue(lane)):
                    if other in self._held or not table.driven[other]:
                        break
                    if other in self.ready:
                        yield other, self.ready[other]
                        continue
                    speed = table.lane_speed.item(other)
                    far = self._to_turn(other) > _HORIZON * max(speed, USUAL_SPEED / 2)
                    if stops or far or (place == 0 and speed < STANDING):
                        break
                    if (after := next(traffic.streets_ahead(other), None)) is None:
                        break
                    if other != row and self.lanes.paths.last[other] == lane:
                        onto = tracks.lanes(after)[: lane - tracks.first[street] + 1][-1]
                        yield other, (lane, tracks.turn(lane, onto), onto)

    def _yields(self, own: Movement, other: Movement) -> bool:
        priorities, layout, lights = self.priorities, self.tracks.layout, self.traffic.lights
        if layout.junction_after(own[0]) != layout.junction_after(other[0]):
            return priorities.standing[own[0]][:3] < priorities.standing[other[0]][:3]
        return priorities.gives_way(own, other, own[0] in lights and other[0] in lights)

    def _to_turn(self, row: int) -> float:
        """From its middle to the start of the junction."""
        return float(self.lanes.to_line(row) + SHORT_OF_LINE + self.table.half_length[row])

    def _time(self, row: int, path: Path, distance: float) -> float:
        """To go so far, speeding up to what its turn allows, or slowing to that."""
        table, distance = self.table, max(distance, 0.0)
        speed, gain = table.lane_speed.item(row), table.acceleration.item(row)
        wanted, limit = table.wanted_speed.item(row), self.tracks.limit.item(path[1])
        if wanted != wanted:
            wanted = self.tracks.usual.item(path[1]) if limit == inf else limit
        top = min(wanted, limit, table.max_speed.item(row), sqrt(self.tracks.entry[path[1]]))
        if speed >= top:
            return distance / max((speed + top) / 2, 1e-9)
        gain = min(gain, table.max_acceleration.item(row)) + 1e-9
        reached = min(sqrt(speed**2 + 2 * gain * distance), top)
        rest = distance - (reached**2 - speed**2) / (2 * gain)
        return float((reached - speed) / gain + rest / top)
