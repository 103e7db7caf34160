"""One run's traffic: the vehicles' journeys, and their passages through junctions."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from evsim.bodies.arrays import Rows
from evsim.bodies.influences import Influence, Reader
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.motion.footprints import Footprints
from evsim.bodies.motion.physics import Part, Physics
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.roads import obstacles
from evsim.bodies.roads.admission import STANDING, Admission
from evsim.bodies.roads.braking import stopping_distance
from evsim.bodies.roads.gridlock import gridlocks
from evsim.bodies.roads.journeys import MOST_STREETS, Journey
from evsim.bodies.roads.lanes import SHORT_OF_LINE, Lanes
from evsim.bodies.roads.layout import Layout
from evsim.bodies.roads.motion import Restraints, move
from evsim.bodies.roads.network import Network
from evsim.bodies.roads.paths import Path
from evsim.bodies.roads.tracks import Tracks
from evsim.bodies.roads.zones import Zones
from evsim.model.errors import ModelError

DAY = 86_400.0
_NEAR = 3.0  # From the line, a vehicle at rest asks for the junction.
_TOO_LATE = 1e-5  # With this share of a span to go, rounding would swamp a new velocity.


def roads_of(physics: Physics, who: str) -> Network:
    if physics.space.roads is None:
        raise ModelError(f"{who} needs roads: write space=Environment(roads=Roads(...)).")
    return physics.part(Traffic).roads


class Cross(Influence):
    """Waits for a passage, and lasts until the vehicle is through or asks for the next."""

    duration: Any = DAY
    occupancy: str | None = "exclusive"  # As in the trace of an older run. `Junction.row` shares.

    def trigger(self, source: Any, target: Any, world: Any) -> bool:
        return source._evsim_row in source._evsim_traffic().waiting

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        source._evsim_traffic().admit(source._evsim_row)

    def _evsim_withdraw(self, active: ActiveInfluence) -> None:
        body, traffic = active.body, active.body._evsim_traffic()
        traffic.table.holds_junction[body._evsim_row] = False
        drives = traffic.open_on([body._evsim_row], False)
        body._evsim_influence = next(iter(drives), body._evsim_influence)

    def _evsim_deadlocks(self, kernel: Any) -> Iterator[tuple[object, str]]:
        traffic = kernel.population.motion.parts.get(Traffic)
        return iter(()) if traffic is None else gridlocks(traffic)


class Traffic(Part):
    """All that changes the ledger is done in `on_refresh`, and none of it in `move_vehicles`.

    A stepped engine calls that only once in many refreshes, so no vehicle's safety may rely on it.
    """

    stopped_in_junction: Any  # Only in an older checkpoint, until that is migrated.

    def __init__(self, physics: Physics) -> None:
        super().__init__(physics)
        self.lanes = Lanes(physics)
        self.zones = Zones(self.lanes)
        self.journeys: dict[int, Journey] = {}  # By row, as are the next four.
        self.paused: dict[int, bool] = {}  # Their Drive has given way to a junction.
        self.waiting: dict[int, int] = {}  # When each asked for a passage.
        self.offers: dict[int, Path] = {}  # The passages that a Cross may take, at this instant.
        self.moved = np.zeros(0, np.int64)  # When each last did.
        self.junctions: dict[int, Any] = {}
        self.lights: dict[int, Any] = {}  # By link.
        self.green = np.ones(len(self.layout.lines), bool)
        self.crossings: list[Any] = []

    @cached_property
    def roads(self) -> Network:
        return self.lanes.network

    @cached_property
    def tracks(self) -> Tracks:
        return self.roads.tracks

    @cached_property
    def layout(self) -> Layout:
        return self.roads.layout

    @cached_property
    def strips(self) -> obstacles.Strips:
        found = [(c.x, c.y, c.heading, c.width, *c._evsim_strip) for c in self.crossings]
        x, y, heading, width, length, z = np.array(found).T
        shapes = Footprints(x + 1j * y, np.exp(1j * heading), (width + 1j * length) / 2, 0 * z)
        return obstacles.Strips(shapes, z)

    def note_crossing(self, crossing: Any, present: bool) -> None:
        (self.crossings.append if present else self.crossings.remove)(crossing)
        vars(self).pop("strips", None)

    def enter(self, row: int, lane: int, along: float, half_length: float) -> None:
        self.lanes.enter(row, lane, along, half_length)
        if row >= len(self.moved):
            self.moved = np.pad(self.moved, (0, row + 1))
        self.moved[row] = self.physics.tick
        for other, path in [*self.offers.items()]:
            if path[0] == lane and self.lanes.queue(lane)[0] != other:
                del self.offers[other]

    def leave(self, row: int) -> None:
        self.end_journey(row)
        self.waiting.pop(row, None)
        self.lanes.leave(row)

    def steer(self, reaction: Reaction) -> None:
        # Not yet, or a crowd's law would push its members into the traffic.
        reaction._restraints.append(partial(obstacles.keep_out_of_traffic, self.lanes))

    def move_vehicles(self, rows: Rows, everybody: bool) -> None:
        table, lanes = self.table, self.lanes
        self.offers = {}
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
            step = np.sign(self.chosen_lane(row, self.tracks.link[lane]) - lane)
            if step and lanes.change(row, step):
                self.set_stop(row)
        restraints = Restraints(table.size)
        self.zones.restrain(restraints)
        if obstacles.others(table).any():
            if self.crossings:
                obstacles.stop_at_crossings(lanes, self.strips, restraints)
            obstacles.brake_for_bodies(lanes, restraints)
        move(lanes, rows, self.physics.space.roads.laws, restraints)

    def on_refresh(self) -> None:
        table, lanes, physics = self.table, self.lanes, self.physics
        for row in [*self.paused]:
            if (journey := self.journeys.get(row)) and journey.target is not None:
                self._check_target(row, journey)
        rows = lanes.rows()
        self._catch_up(rows)
        self.zones.hand_over()
        self.moved[rows[table.lane_speed[rows] >= STANDING]] = physics.tick
        driven = rows[table.driven[rows]]
        late = table.deadline[driven] <= physics.tick
        crossed = rows[table.holds_junction[rows] & (table.turn_track[rows] < 0)]
        # Not by row, as what one of these sets off may remove or replace another vehicle.
        for act, chosen in (
            (physics.arrive, crossed),
            (physics.arrive, driven[self._is_there(driven) & ~table.holds_junction[driven]]),
            (self._time_out, driven[late & ~table.holds_junction[driven]]),
        ):
            for active in self.open_on(chosen, chosen is crossed) if len(chosen) else ():
                if active.id in physics.influences.open:
                    act(active)
        self._offer_passages()

    def _is_there(self, rows: Any) -> Any:
        table, lanes = self.table, self.lanes
        there = table.stop_at[rows] - lanes.along(rows) < 1e-3
        return there & (table.lane_speed[rows] <= lanes.easy_drop(rows))

    def has_arrived(self, active: ActiveInfluence) -> bool:
        """Of a Drive that is ending. One with nowhere to go needs only to have run its time."""
        row = active.body._evsim_row
        active.arrived = active.arrived or bool(self._is_there(row))
        return active.arrived or (row in self.journeys and self.journeys[row].end is None)

    def open_on(self, rows: Any, crossing: bool) -> list[ActiveInfluence]:
        """Their Drives or Crosses. An actor drives through a resource, so it can have both."""
        on, bodies = self.physics.influences.on, self.table.body[rows].tolist()
        found = [active for body in bodies if body is not None for active in on.get(body.id, ())]
        return [active for active in found if isinstance(active.influence, Cross) == crossing]

    def _catch_up(self, rows: Rows) -> None:
        for row in self.lanes.catch_up(rows):
            if journey := self.journeys.get(row):
                del journey.streets[0]

    def _check_target(self, row: int, journey: Journey) -> None:
        """At a junction the Drive has no record, so the kernel cannot tell it of a lost target."""
        world = self.physics.world
        if not (journey.applied or journey.target.alive or journey.abandoned):
            journey.abandoned, allowed = True, int(self.table.deadline[row]) - journey.began
            progress = min((self.physics.tick - journey.began) / max(allowed, 1), 1.0)
            journey.drive.abandon(self.table.body[row], journey.target, world, progress)

    def _time_out(self, active: Any) -> None:
        self.physics.world._evsim.finish_early(active.record)

    # Journeys.

    def set_stop(self, row: int) -> None:
        """Set where it stops, if its journey ends on the last lane that it has been given."""
        table, tracks, lanes, journey = self.table, self.tracks, self.lanes, self.journeys.get(row)
        table.stop_at[row] = inf
        if journey is None or journey.end is None:
            return
        lane = lanes.paths.last[row]
        length = tracks.length[lane]
        if lanes.ring[lane]:
            behind = tracks.beside(lane, journey.end) - lanes.along(row)
            table.stop_at[row] = lanes.along(row) + (behind + 1) % length - 1
        elif len(journey.streets) == 1 + lanes.turns(row):
            margin = table.half_length[row] + SHORT_OF_LINE
            along = min(max(tracks.beside(lane, journey.end), margin), length - margin)
            table.stop_at[row] = along + (lanes.paths.end[row] - length)

    def end_journey(self, row: int) -> None:
        for held in (self.journeys, self.paused, self.offers):
            held.pop(row, None)
        self.table.driven[row], self.table.stop_at[row] = False, inf

    def streets(self, row: int) -> Iterator[int]:
        """Those that the vehicle will take, from its own. With no end, it goes straight on."""
        journey = self.journeys.get(row)
        planned = journey.streets if journey else self.lanes.streets(row)
        yield from planned
        while (journey is None or journey.end is None) and planned:
            yield from (planned := self.roads.straight_on(planned[-1]))

    def streets_ahead(self, row: int) -> Iterator[int]:
        """Those for which it has no passage yet."""
        return islice(self.streets(row), self.lanes.turns(row) + 1, None)

    def plan_ahead(self, row: int) -> list[int]:
        """The same, and a journey with no end is planned as far as a passage may go."""
        journey, given = self.journeys[row], self.lanes.turns(row) + 1
        streets = journey.streets
        while journey.end is None and (len(streets) == given or self.layout.short[streets[-1]]):
            if len(streets) > MOST_STREETS + given or not (
                more := self.roads.straight_on(streets[-1])
            ):
                break
            streets += more
        return streets[given:]

    def links(self, row: int) -> Iterator[int]:
        """As `streets`, with the links inside the junctions."""
        last = None
        for street in self.streets(row):
            yield from () if last is None else self.tracks.exits[last][street].inside
            yield (last := street)

    def chosen_lane(self, row: int, link: int) -> int:
        lanes = self.tracks.lanes(link)
        return int(lanes[min(self.table.wanted_lane[row], len(lanes) - 1)])

    # Junctions.

    def junction_ahead(self, row: int) -> int:
        return self.layout.junction_after(self.tracks.link[self.lanes.paths.last[row]])

    def admit(self, row: int) -> None:
        del self.waiting[row]
        self.zones.add(self.lanes.give_passage(row, self.offers.pop(row)))
        self.table.holds_junction[row], self.journeys[row].stuck_since = True, None
        self.set_stop(row)

    def signal(self, link: int, green: bool) -> None:
        """A light has changed. Those that can stop in time give up their passages, last first."""
        self.green[link] = green
        table, lanes = self.table, self.lanes
        for lane in () if green else self.tracks.lanes(link):
            self.offers = {row: path for row, path in self.offers.items() if path[0] != lane}
            for passage in lanes.passages_near(lane)[::-1]:
                if passage.over or lane not in passage.path[:-1]:
                    continue
                row = passage.row
                room = -lanes.position(passage) - table.half_length[row] - SHORT_OF_LINE
                if not lanes.can_stop(row, room, share=0.5):
                    break
                lanes.take_back(passage)
                self.offers.pop(row, None)
                self.set_stop(row)
                if table.holds_junction[row]:
                    self.physics.world.interrupt(table.body[row])

    def _offer_passages(self) -> None:
        table, lanes, world = self.table, self.lanes, self.physics.world
        for row in [*self.waiting]:
            if row in self.waiting and not self._goes_on(row):
                del self.waiting[row]
                claim = (body := table.body[row])._evsim.claim
                if claim is not None and isinstance(claim.rule.interaction, Cross):
                    world.interrupt(body)
        rows = lanes.rows()
        rows = rows[table.driven[rows] & self._near(rows)]
        lit = self.green[lanes.links[lanes.paths.last[rows]]].tolist()
        near = (r for r, on in zip(rows.tolist(), lit, strict=True) if on or r in self.waiting)
        admission = Admission(self)
        self.offers = admission.choose(filter(self._goes_on, near))
        for body in table.body[[*admission.ready]].tolist():
            if (row := body._evsim_row) not in self.journeys:
                continue  # An earlier one has set off a change.
            if row not in self.waiting:
                self._ask(row, body)
            elif row in self.offers:
                world.wake(body)

    def _goes_on(self, row: int) -> bool:
        table, journey = self.table, self.journeys.get(row)
        if journey is None or not table.driven[row] or table.deadline[row] <= self.physics.tick:
            return False
        if row in self.paused and journey.target is not None and not journey.target.alive:
            return False
        return next(self.streets_ahead(row), None) is not None

    def _near(self, rows: Rows) -> Any:
        """Whether each would have to brake for the line before it could next be given way."""
        table, lanes, wait = self.table, self.lanes, self.lanes.lag
        speed = table.lane_speed[rows]
        speed += table.acceleration[rows] * wait * (speed < 5)
        reach = stopping_distance(speed, lanes.easy_drop(rows), lanes.span) + speed * wait + _NEAR
        return (lanes.to_line(rows) <= reach) & ~lanes.ring[table.lane[rows]]

    def _ask(self, row: int, body: Any) -> None:
        """End what the vehicle is doing, so that it is free to cross or to wait."""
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
        self.waiting[row], self.paused[row] = self.physics.tick, True
        drives = self.open_on([row], False)
        own = bool(drives) and drives[0].record.source is body._evsim
        if drives and not own:
            self.journeys[row].abandoned = True  # Its record stays open, and sees to `abandon`.
        if crosses := self.open_on([row], True):
            self.physics.arrive(crosses[0])
        elif own:
            self.physics.world.interrupt(body)
        elif body._evsim.claim is None:
            self.physics.world.wake(body)
