"""Vehicles, and the influence that drives them."""

from cmath import rect
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np

from evsim.bodies.base import XY
from evsim.bodies.body import Body
from evsim.bodies.geometry import cross
from evsim.bodies.influences import Influence, Reader
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.motion.footprints import Footprints
from evsim.bodies.motion.physics import Physics
from evsim.bodies.motion.placing import NoRoom
from evsim.bodies.roads.ahead import ahead
from evsim.bodies.roads.braking import stopping_distance
from evsim.bodies.roads.graph import LANE
from evsim.bodies.roads.journeys import Journey, follow, shortest
from evsim.bodies.roads.lanes import DRIVER_FIELDS, SHORT_OF_LINE, SPARE_LENGTH
from evsim.bodies.roads.obstacles import others, touching
from evsim.bodies.roads.traffic import DAY, Traffic, roads_of
from evsim.engine.kernel.totals import DONE, FAILED
from evsim.engine.layers import RowHooks
from evsim.engine.time.ticks import to_time
from evsim.model import checks
from evsim.model.errors import ModelError

_WIDEST = LANE - 0.5
_CHECKED = (*DRIVER_FIELDS, "critical_gap", "max_turn_acceleration")


class Vehicle(Body):
    """A body that keeps to the roads. It is spawned at rest, in the lane nearest to its point.

    Its driver speeds up by `acceleration`, brakes by `deceleration` when not surprised, follows
    `headway` seconds behind, and leaves `gap` metres in a queue. `max_acceleration` is what its
    engine and its brakes can do. Where it gives way, it needs a gap of `critical_gap` seconds, or
    by default the usual one for that turn.
    """

    length: float = 4.5
    width: float = 1.8
    height: float = 1.5
    max_acceleration: float | None = 8.0
    acceleration: float = 1.5
    deceleration: float = 2.0
    headway: float = 1.2
    gap: float = 2.0
    critical_gap: float | None = None

    _evsim_on_road = True
    _evsim_start = 0, 0.0  # Its lane and how far along it, from being admitted until it enters.

    @property
    def place(self) -> tuple[int, float, float]:
        """(segment, distance along it, offset to its left): its point in a 1.5D frame."""
        traffic = self._evsim_traffic()
        (link,), (along,) = traffic.lanes.places(np.array([self._evsim_row]))
        segment = traffic.roads.segments[link // 2]
        along = segment.length - along if link % 2 else along
        (x, y, _), heading = segment._line.at(along), segment._line.heading(along)
        offset = cross(rect(1.0, heading), complex(self.x - x, self.y - y))
        return int(link // 2), float(along), float(offset)

    @property
    def lane(self) -> int:
        """The lane that it is in or is changing to, from 0 at the kerb."""
        traffic = self._evsim_traffic()
        lane = traffic.table.lane[self._evsim_row]
        return int(lane - traffic.tracks.first[traffic.tracks.link[lane]])

    def ahead(self, distance: float, branches: bool = False) -> dict[Any, float]:
        """The vehicles, lights and junctions ahead, nearest first, each with its distance.

        That is along its route, or with `branches` along every way that it could go.
        """
        reach = checks.non_negative(distance, "The distance ahead")
        return ahead(self._evsim_traffic(), self._evsim_row, reach, branches)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._evsim_row >= 0 and name in _CHECKED:
            self._evsim_physics.world._evsim.clock.check_writable(f"change a vehicle's {name}")
            value = _checked(type(self), name, value)
            if name in DRIVER_FIELDS:
                getattr(self._evsim_physics.table, name)[self._evsim_row] = value
        super().__setattr__(name, value)

    def _evsim_traffic(self) -> Traffic:
        if self._evsim_row < 0:
            raise ModelError(f"{self!r} has been removed, so it is on no road.")
        return self._evsim_physics.part(Traffic)

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        name, roads = cls.__name__, roads_of(physics, cls.__name__)
        point = (x, y, values["z"]) if isinstance(values.get("z"), int | float) else (x, y)
        super()._evsim_admit(physics, x, y, values)
        for field in _CHECKED:
            values[field] = _checked(cls, field, values[field])
        if values["fixed"] or values["flies"]:
            raise ModelError(f"{name} is a Vehicle, so it can neither be fixed nor fly.")
        if (width := values["width"] + 2 * values["radius"]) > _WIDEST:
            raise ModelError(f"{name} is {width:g} m wide, and a lane takes {_WIDEST:g} m at most.")
        tracks, half_length = roads.tracks, values["length"] / 2 + values["radius"]
        if 2 * half_length > (most := roads.shortest_lane - SPARE_LENGTH):
            raise ModelError(
                f"{name} is {2 * half_length:g} m long, and could never clear the junctions at the "
                f"ends of the shortest street. These roads take {most:.1f} m at most."
            )
        lanes = physics.part(Traffic).lanes
        lane, along = roads.nearest_lane(point, f"The place of {name}", roads.layout.short)
        if not lanes.ring[lane]:
            margin = half_length + SHORT_OF_LINE
            along = min(max(along, margin), tracks.length[lane] - margin)
        middle, values["heading"] = lanes.pose(lane, along, half_length)
        x, y, values["z"] = middle.tolist()
        other = lanes.obstacle(lane, along, half_length)
        if other is None and values["solid"] and others(physics.table).any():
            half = complex(values["length"], values["width"]) / 2
            parts = complex(x, y), rect(1.0, values["heading"]), half, values["radius"]
            shape = Footprints(*(np.array([part]) for part in parts))
            met = touching(physics, shape, middle[2:], np.array([values["height"]]), 0.0)
            other = next(iter(met.body), None)
        if other is not None:
            raise NoRoom(
                f"There is no room for {name} at ({x:g}, {y:g}): {physics.table.body[other]!r} "
                "is too near."
            )
        values["_evsim_start"] = lane, along
        return x, y

    def _evsim_entered(self) -> None:
        half_length = self.length / 2 + self.radius
        self._evsim_traffic().enter(self._evsim_row, *self._evsim_start, half_length)
        for name in DRIVER_FIELDS:
            getattr(self._evsim_physics.table, name)[self._evsim_row] = getattr(self, name)

    def _evsim_leaving(self) -> None:
        self._evsim_traffic().leave(self._evsim_row)


def _checked(cls: type, name: str, value: Any) -> Any:
    what = f"{cls.__name__}.{name}"
    if name in DRIVER_FIELDS:
        return (checks.non_negative if name in ("headway", "gap") else checks.positive)(value, what)
    if name == "critical_gap":
        return None if value is None else checks.non_negative(value, what)
    if value is not None:
        raise ModelError(f"{what} must be None: the road steers a vehicle. Set max_turn instead.")
    return None


class Drive(Influence):
    """The source, a vehicle, drives by the shortest way to `destination`, and stops there.

    That is a point or an agent, and by default the row's target. `route` lists the segments to
    take. With neither it goes straight on. `speed` is by default the road's limit, which it never
    exceeds. `lane` counts from 0 at the kerb, and `offset` is metres left of the lane's middle.

    Each junction interrupts it, and it then carries on: `trigger`, `begin`, the parameters,
    `duration` and `effect` count once for the whole trip. If it has somewhere to go, `duration` is
    a time limit, at which it has `failed`.
    """

    duration: Any = DAY
    occupancy: str | None = "parallel"
    destination: Any = None
    route: Any = None
    speed: Any = None
    lane: Any = None
    offset: Any = 0.0

    def _evsim_hooks(self) -> RowHooks:
        hooks = super()._evsim_hooks()
        hooks.methods.update(trigger=self.__trigger, abandon=self.__abandon)
        if callable(self.duration):
            hooks.methods["duration"] = self.__duration
        return replace(hooks, has_arrived=_has_arrived)

    def __unfinished(self, source: Any) -> Journey | None:
        if not isinstance(source, Vehicle) or source._evsim_row < 0:
            return None
        journey = source._evsim_traffic().journeys.get(source._evsim_row)
        return journey if journey is not None and journey.drive is self else None

    def __duration(self, source: Any, target: Any, world: Any) -> Any:
        """After a junction, a new and shorter one would end the trip before its time."""
        if (journey := self.__unfinished(source)) is None or journey.target is not target:
            return self.duration(source, target, world)
        deadline = source._evsim_physics.table.deadline.item(source._evsim_row)
        return to_time(deadline - journey.began)

    def __trigger(self, source: Any, target: Any, world: Any) -> bool:
        journey = self.__unfinished(source)
        if journey is not None and (journey.target is None or journey.target.alive):
            return target is journey.target
        return self.trigger(source, target, world)

    def _evsim_begin(self, source: Any, target: Any, world: Any) -> None:
        if not isinstance(source, Vehicle):
            raise ModelError(f"{self.name} acts on a Vehicle, and {source!r} is not one.")
        if (journey := self.__unfinished(source)) is None or journey.target is not target:
            source._evsim_traffic().end_journey(source._evsim_row)
            return super()._evsim_begin(source, target, world)
        world._evsim.calls.current.applied = journey.applied
        self._evsim_activate(source, target, world)

    def __abandon(self, source: Any, target: Any, world: Any, progress: float) -> None:
        paused = self.__unfinished(source) and source._evsim_row in source._evsim_traffic().paused
        if not (paused and world._evsim.calls.current.source is source._evsim):
            self.abandon(source, target, world, progress)

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        traffic, row = source._evsim_traffic(), source._evsim_row
        table, lanes = traffic.table, traffic.lanes
        if row not in traffic.journeys:
            speed, lane, offset = map(read, ("speed", "lane", "offset"))
            speed = nan if speed is None else checks.non_negative(speed, f"{self.name}.speed")
            if lane is not None and checks.non_negative(lane, f"{self.name}.lane") % 1:
                raise ModelError(f"{self.name}.lane must be a whole number, not {lane}.")
            offset, most = checks.number(offset, f"{self.name}.offset"), lanes.max_offset(row)
            traffic.journeys[row] = self.__plan(traffic, source, target, read)
            traffic.journeys[row].began = traffic.physics.tick
            table.wanted_speed[row] = speed
            table.wanted_lane[row] = -1 if lane is None else min(lane, 99)
            table.wanted_offset[row] = min(max(offset, -most), most)
            table.deadline[row] = active.record.due
            traffic.set_stop(row)
        table.driven[row] = True
        traffic.paused.pop(row, None)

    def _evsim_withdraw(self, active: ActiveInfluence) -> None:
        traffic, row = active.body._evsim_traffic(), active.body._evsim_row
        if row not in traffic.paused or active.record.outcome in (DONE, FAILED):
            traffic.end_journey(row)

    def __plan(self, traffic: Traffic, source: Vehicle, target: Any, read: Reader) -> Journey:
        roads, layout, lanes, row = traffic.roads, traffic.layout, traffic.lanes, source._evsim_row
        destination, route = map(read, ("destination", "route"))
        destination = target if destination is None else destination
        *behind, link = lanes.streets(row)
        goals = []
        if destination is not None:
            margin = traffic.table.half_length[row] + SHORT_OF_LINE
            places = roads.places(destination, f"{self.name}.destination", layout.short)
            goals = [(k, layout.on_street(k, at, margin)) for k, at in places]
        if route is not None:
            what = f"{self.name}.route"
            if not isinstance(route, list | tuple | np.ndarray) or not len(route):
                raise ModelError(f"{what} must be a list of segments' numbers, not {route!r}.")
            segments = [roads.segment(each, f"Each part of {what}") for each in route]
            streets = follow(layout, link, segments, what)
            if goals and streets[-1] not in dict(goals):
                raise ModelError(f"{what} does not end on the segment of its destination.")
            end = dict(goals).get(streets[-1], layout.lengths[streets[-1]])
            return Journey(self, target, behind + streets, end, [])
        if destination is None:
            return Journey(self, target, [*behind, link], None, [])
        along = 0.0 if behind else lanes.places(np.array([row]))[1].item()
        braking = stopping_distance(traffic.table.lane_speed[row], lanes.easy_drop(row), lanes.span)
        # It goes round again for a place that it cannot stop at, unless there is no way round.
        for start in (along + braking - 0.5, along - 0.5):
            if way := shortest(layout, [(link, start)], goals):
                return Journey(self, target, behind + way[0], way[1], goals)
        raise ModelError(
            f"No road leads from {source!r}, at ({source.x:.0f}, {source.y:.0f}), to "
            f"{destination!r}. Roads.random_point gives places that all lead to each other."
        )


def _has_arrived(record: Any, world: Any) -> bool:
    active = world._evsim.population.motion.influences.open.get(record.id)
    return active is not None and bool(active.body._evsim_traffic().has_arrived(active))
