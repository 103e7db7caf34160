"""One run's traffic: the vehicles' journeys, and who may go into a junction."""

from collections.abc import Iterator
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from evsim.bodies.arrays import Rows
from evsim.bodies.influences import Influence, Reader
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.motion.physics import Part, Physics
from evsim.bodies.roads.braking import stopping_distance
from evsim.bodies.roads.journeys import Journey, by_straightness, shortest
from evsim.bodies.roads.lanes import SHORT_OF_LINE, Lanes
from evsim.bodies.roads.layout import Layout
from evsim.bodies.roads.motion import move
from evsim.bodies.roads.network import Network
from evsim.bodies.roads.road_map import Roads
from evsim.bodies.roads.tracks import Tracks
from evsim.engine.time.ticks import TICKS_AS_FLOAT
from evsim.model.errors import ModelError

DAY = 86_400.0
PATIENCE = 10.0  # Seconds at a full street, after which a vehicle takes another.
_NEAR = 3.0  # From the line, a vehicle at rest asks for the junction.
_TOO_LATE = 1e-5  # With this share of a span to go, rounding would swamp a new velocity.


def roads_of(physics: Physics, who: str) -> Network:
    roads: Roads | None = physics.space.roads
    if roads is None:
        raise ModelError(f"{who} needs roads: write space=Environment(roads=Roads(...)).")
    return roads._evsim_network


class Cross(Influence):
    """Holds the junction from before the stop line until the vehicle's tail is clear of it."""

    duration: Any = DAY
    occupancy: str | None = "exclusive"

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        source._evsim_physics.part(Traffic).admit(source._evsim_row)

    def _evsim_withdraw(self, active: ActiveInfluence) -> None:
        body, traffic = active.body, active.body._evsim_physics.part(Traffic)
        traffic.release(body._evsim_row)
        drives = traffic.open_on([body._evsim_row], False)
        body._evsim_influence = next(iter(drives), body._evsim_influence)


class Traffic(Part):
    """All that changes the ledger is done in `on_refresh`, and none of it in `move_vehicles`.

    A stepped engine calls that only once in many refreshes, so no vehicle's safety may rely on it.
    """

    def __init__(self, physics: Physics) -> None:
        super().__init__(physics)
        self.journeys: dict[int, Journey] = {}  # By row, as are the next two.
        # Their Drive has given way to a junction. False once that is crossed, if the next is far.
        self.paused: dict[int, bool] = {}
        self.stopped_in_junction: dict[int, int] = {}  # Cut short in this one, which they block.
        self.junctions: dict[int, Any] = {}
        self.lights: dict[int, Any] = {}  # By link.
        self.green = np.ones(len(self.layout.lines), bool)
        self.lanes = Lanes(physics)

    @cached_property
    def roads(self) -> Network:
        return roads_of(self.physics, "Traffic")

    @cached_property
    def tracks(self) -> Tracks:
        return self.roads.tracks

    @cached_property
    def layout(self) -> Layout:
        return self.roads.layout

    def move_vehicles(self, rows: Rows, everybody: bool) -> None:
        table, lanes = self.table, self.lanes
        if lanes.share < _TOO_LATE:
            return
        self._catch_up(lanes.rows())
        for row in [*self.paused]:
            claim = table.body[row]._evsim.claim
            if claim is None or not isinstance(claim.rule.interaction, Cross):
                # It has other plans, unless it is an actor whose Drive is still open.
                table.driven[row] = bool(self.open_on([row], False))
                del self.paused[row]
        if lanes.share == 1:
            lanes.finish_changes(rows)
        choosing = rows[(table.wanted_lane[rows] >= 0) & table.driven[rows]]
        for row in choosing[(table.turn_track[choosing] < 0) & (table.previous_lane[choosing] < 0)]:
            lane = table.lane[row]
            step = np.sign(self._chosen(row, self.tracks.link[lane]) - lane)
            if step and lanes.change(row, step):
                self.set_stop(row)
        move(lanes, rows, self.physics.space.roads.laws)

    def on_refresh(self) -> None:
        table, lanes, physics = self.table, self.lanes, self.physics
        for row in [*self.paused]:
            if (journey := self.journeys.get(row)) and journey.target is not None:
                self._check_target(row, journey)
        rows = lanes.rows()
        self._catch_up(rows)
        driven = rows[table.driven[rows]]
        there = table.stop_at[driven] - table.along[driven] < 1e-3
        there &= table.lane_speed[driven] <= lanes.easy_drop(driven)
        late = table.deadline[driven] <= physics.tick
        crossed = rows[table.holds_junction[rows] & (table.turn_track[rows] < 0)]
        asking = driven[~table.holds_junction[driven] & self._near(driven)]
        green = self.green[lanes.links[table.lane[asking]]]
        # Not by row, as what one of these sets off may remove or replace another vehicle.
        for act, chosen in (
            (physics.arrive, crossed),
            (physics.arrive, driven[there & ~table.holds_junction[driven]]),
            (self._time_out, driven[late & ~table.holds_junction[driven]]),
            (self._ask_for_junction, asking[green | (table.turn_track[asking] >= 0)]),
        ):
            for active in self.open_on(chosen, chosen is crossed):
                if active.id in physics.influences.open:
                    act(active)

    def open_on(self, rows: Any, crossing: bool) -> list[ActiveInfluence]:
        """Their Drives or Crosses. An actor drives through a resource, so it can have both."""
        on, bodies = self.physics.influences.on, self.table.body[rows].tolist()
        found = [active for body in bodies if body is not None for active in on.get(body.id, ())]
        return [active for active in found if isinstance(active.influence, Cross) == crossing]

    def _catch_up(self, rows: Rows) -> None:
        for row in self.lanes.catch_up(rows):
            self.stopped_in_junction.pop(row, None)
            if journey := self.journeys.get(row):
                del journey.streets[0]
                self.set_stop(row)

    def _check_target(self, row: int, journey: Journey) -> None:
        """At a junction the Drive has no record, so the kernel cannot tell it of a lost target."""
        world = self.physics.world
        applied = world._evsim.settings.effects == "start"
        if not (applied or journey.target.alive or journey.abandoned):
            journey.abandoned, allowed = True, int(self.table.deadline[row]) - journey.began
            progress = min((self.physics.tick - journey.began) / max(allowed, 1), 1.0)
            journey.drive.abandon(self.table.body[row], journey.target, world, progress)

    def _time_out(self, active: Any) -> None:
        self.physics.world._evsim.finish_early(active.record)

    # Journeys.

    def set_stop(self, row: int) -> None:
        """Set where it stops, if its journey ends on this lane or the one it is turning onto."""
        table, tracks, journey = self.table, self.tracks, self.journeys.get(row)
        table.stop_at[row] = inf
        if journey is None or journey.end is None:
            return
        lane, turning = table.lane[row], table.turn_track[row] >= 0
        if self.lanes.ring[lane]:
            behind = tracks.beside(lane, journey.end) - self.lanes.along(row)
            table.stop_at[row] = self.lanes.along(row) + (behind + 1) % tracks.length[lane] - 1
        elif len(journey.streets) == 1 + turning:
            last = table.next_lane[row] if turning else lane
            margin = table.half_length[row] + SHORT_OF_LINE
            along = min(max(tracks.beside(last, journey.end), margin), tracks.length[last] - margin)
            table.stop_at[row] = along + (self.lanes.before(row) if turning else 0.0)

    def end_journey(self, row: int) -> None:
        self.journeys.pop(row, None)
        self.paused.pop(row, None)
        self.table.driven[row], self.table.stop_at[row] = False, inf

    def streets(self, row: int) -> Iterator[int]:
        """Those that the vehicle will take, from its own. With no end, it goes straight on."""
        table, journey = self.table, self.journeys.get(row)
        lanes = [lane for lane in (table.lane[row], table.next_lane[row]) if lane >= 0]
        planned = journey.streets if journey else [self.tracks.link[lane] for lane in lanes]
        yield from planned
        link = planned[-1]
        while (journey is None or journey.end is None) and self.tracks.exits[link]:
            yield (link := by_straightness(self.layout, link, self.tracks.exits[link])[0])

    def links(self, row: int) -> Iterator[int]:
        """As `streets`, with the links inside the junctions."""
        last = None
        for street in self.streets(row):
            yield from () if last is None else self.tracks.exits[last][street].inside
            yield (last := street)

    def _next_street(self, row: int) -> int | None:
        streets = self.streets(row)
        next(streets)
        return next(streets, None)

    def _chosen(self, row: int, link: int) -> int:
        lanes = self.tracks.lanes(link)
        return int(lanes[min(self.table.wanted_lane[row], len(lanes) - 1)])

    # Junctions.

    def junction_ahead(self, row: int) -> int:
        return self.layout.junction_after(self.tracks.link[self.table.lane[row]])

    def way_in(self, row: int) -> int | None:
        """The lane beyond the junction, if the vehicle has asked for that and may take it now."""
        if not self.paused.get(row):
            return None
        if self.table.turn_track[row] >= 0:
            return int(self.table.next_lane[row])
        return self._lane_onto(row, self._next_street(row)) if self._is_next(row) else None

    def admit(self, row: int) -> None:
        table, journey, onto = self.table, self.journeys[row], self.way_in(row)
        assert onto is not None
        if self.stopped_in_junction.pop(row, None) is None:
            self.lanes.give_turn(row, onto)
            journey.streets[1:2], journey.stuck_since = [self.tracks.link[onto]], None
        table.holds_junction[row] = True
        self.set_stop(row)

    def release(self, row: int) -> None:
        table = self.table
        table.holds_junction[row] = False
        if table.turn_track[row] < 0:
            if row in self.paused:
                self.paused[row] = bool(self._near(np.array([row]))[0])
            return
        if self.lanes.can_stop(row, self.lanes.to_line(row)):
            self.lanes.take_turn_back(row)
            self.set_stop(row)
        else:
            self.stopped_in_junction[row] = self.junction_ahead(row)

    def signal(self, link: int, green: bool) -> None:
        """A light has changed. One that holds the junction gives it up if it can stop in time."""
        self.green[link] = green
        table, lanes = self.table, self.lanes
        for lane in () if green else self.tracks.lanes(link):
            for row in [*lanes.on[lane]]:
                turning = table.turn_track[row] >= 0 and table.lane[row] == lane
                going = turning and table.holds_junction[row]
                if going and lanes.can_stop(row, lanes.to_line(row), share=0.5):
                    self.physics.world.interrupt(table.body[row])

    def _near(self, rows: Rows) -> Any:
        """Whether each would have to brake for the line before it could next be given way."""
        table, lanes, tick = self.table, self.lanes, self.physics.tick
        until = max(self.physics.world._evsim.clock.round(tick + 1) - tick, self.physics.period)
        wait = until / TICKS_AS_FLOAT
        speed = table.lane_speed[rows]
        speed += table.acceleration[rows] * wait * (speed < 5)
        reach = stopping_distance(speed, lanes.easy_drop(rows), lanes.span) + speed * wait + _NEAR
        return (lanes.to_line(rows) <= reach) & ~lanes.ring[table.lane[rows]]

    def _is_next(self, row: int) -> bool:
        table = self.table
        return bool(
            self.green[self.tracks.link[table.lane[row]]]
            and table.previous_lane[row] < 0
            and self.junction_ahead(row) not in self.stopped_in_junction.values()
            and self.lanes.is_first(row)
        )

    def _lane_onto(self, row: int, link: int | None) -> int | None:
        """Its chosen lane, or else the one in line unless another is much emptier."""
        if link is None:
            return None
        table, tracks, lanes = self.table, self.tracks, self.lanes
        own = table.lane[row] - tracks.first[tracks.link[table.lane[row]]] + tracks.first[link]
        own, weight = (own, 2.5) if table.wanted_lane[row] < 0 else (self._chosen(row, link), 1e6)
        roomy = [lane for lane in tracks.lanes(link) if lanes.has_room(row, lane)]
        return min(roomy, key=lambda k: len(lanes.on[k]) + weight * abs(k - own), default=None)

    def _ask_for_junction(self, active: Any) -> None:
        """Interrupt a Drive, so that the vehicle is free to take the junction or to wait for it."""
        body = active.body
        row = body._evsim_row
        if self.table.turn_track[row] < 0:
            if (street := self._next_street(row)) is None or not self._is_next(row):
                return
            if self._lane_onto(row, street) is None and not self._divert(row):
                return
        if self.junction_ahead(row) not in self.junctions:
            raise ModelError(
                f"{body!r} has come to a junction that has no agent, at ({body.x:.0f}, "
                f"{body.y:.0f}). Call Junction.spawn_all(world) in setup."
            )
        if not any(isinstance(r.interaction, Cross) for level in body._evsim.levels for r in level):
            raise ModelError(
                f"{body!r} has come to a junction, and has no row for crossing it. Add "
                f"Junction.row({type(body).__name__}) to the matrix."
            )
        self.paused[row] = True
        if active.record.source is body._evsim:
            self.physics.world.interrupt(body)
        elif body._evsim.claim is None:
            self.journeys[row].abandoned = True  # Its record stays open, and sees to `abandon`.
            self.physics.world.wake(body)

    def _divert(self, row: int) -> bool:
        """Full streets that wait for each other would never move, so in time it takes another."""
        journey, now = self.journeys[row], self.physics.tick
        if journey.stuck_since is None:
            journey.stuck_since = now
        if now - journey.stuck_since < PATIENCE * TICKS_AS_FLOAT:
            return False
        link, layout = journey.streets[0], self.layout
        exits = [k for k in self.tracks.exits[link] if self._lane_onto(row, k) is not None]
        exits = by_straightness(layout, link, [k for k in exits if k != link ^ 1] or exits)
        if journey.end is None and exits:
            journey.streets[1:] = exits[:1]
        elif journey.goals and (way := shortest(layout, [(k, 0.0) for k in exits], journey.goals)):
            journey.streets[1:], journey.end = way
        else:
            return False
        return True
