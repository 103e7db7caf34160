"""The influence that goes somewhere."""

from dataclasses import replace
from numbers import Real
from typing import Any

import shapely

from evsim.bodies.body import Body
from evsim.bodies.influences import Influence, Reader
from evsim.bodies.land.goals import Goal, as_points
from evsim.bodies.motion.active import ActiveInfluence
from evsim.bodies.walking.trips import STEP_IN, Destination, Trips
from evsim.bodies.walking.wayfinding import surroundings
from evsim.engine.layers import RowHooks
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

_BESIDE = 0.5  # Metres from an agent at which it has been reached, unless `within` says.


class Seek(Influence):
    """The source goes to `goal` by the shortest way, at `speed`, and is done once it is `within`.

    `goal` is a point, shapely geometry, the name of one of the ground's areas, or a list of those,
    of which the nearest will do; or an agent, which may move. By default it is the row's target.
    `within` is along the way: by default 0, or 0.5 m clear of an agent. With no way there, it
    stands. Its effect comes on arrival, on every engine. `duration` is the time limit, at which it
    has `failed`, and `abandon` is called instead.
    """

    occupancy: str | None = "parallel"
    goal: Any = None
    speed: Any = 1.34
    within: Any = None

    def _evsim_hooks(self) -> RowHooks:
        return replace(super()._evsim_hooks(), has_arrived=_has_arrived)

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        if source._evsim_on_road:
            raise ModelError(f"{self.name} cannot move {source!r}, which is on a road. Use Drive.")
        goal, speed, within = map(read, ("goal", "speed", "within"))
        speed = checks.non_negative(speed, f"{self.name}.speed")
        if within is not None:
            within = checks.non_negative(within, f"{self.name}.within")
        if goal is None and target is None:
            raise ModelError(f"{self.name} needs a goal, or a row with a target.")
        trips = source._evsim_physics.part(Trips)
        if trips.table.seeking[source._evsim_row]:
            other = trips.table.trip[source._evsim_row].influence.name
            raise ModelError(f"{source!r} cannot begin {self.name} while {other} is under way.")
        goal = target if goal is None else goal
        if isinstance(goal, Agent):
            to = _toward(goal, source, _BESIDE if within is None else within, trips)
        else:
            to = _place(trips.goal(self.__shape(goal, source._evsim_physics.space)), within or 0.0)
        trips.begin(active, to, speed)
        active.faces = True

    def _evsim_withdraw(self, active: ActiveInfluence) -> None:
        active.body._evsim_physics.part(Trips).end(active)

    def __shape(self, goal: Any, space: Any) -> Any:
        if isinstance(goal, shapely.Geometry):
            return goal
        if isinstance(goal, str):
            if space.ground is None:
                raise ModelError(
                    f"{self.name}.goal is {goal!r}, but there is no ground to name it."
                )
            return space.ground.area(goal)
        parts = list(goal) if hasattr(goal, "__len__") else []
        if parts and not any(isinstance(part, Real | Agent) for part in parts):
            shapes = [self.__shape(part, space) for part in parts]
            return shapely.GeometryCollection([*shapely.get_parts(shapes)])
        if len(parts) not in (2, 3) or isinstance(parts[0], Agent):
            raise ModelError(
                f"{self.name}.goal must be (x, y), (x, y, z), shapely geometry, an area's name, "
                f"a list of those, or one agent, not {goal!r:.80}."
            )
        x, y, *z = (checks.number(part, f"Each part of {self.name}.goal") for part in parts)
        if not (0 <= x <= space.width and 0 <= y <= space.height):
            raise ModelError(
                f"{self.name}.goal is ({x:g}, {y:g}), outside the environment's "
                f"{space.width:g} × {space.height:g} m."
            )
        return shapely.Point(x, y, *z)


def _has_arrived(record: Any, world: Any) -> bool:
    physics = world._evsim.population.motion
    active = physics.influences.open.get(record.id)
    return active is not None and bool(physics.part(Trips).has_arrived(active))


def _place(goal: Goal, within: float) -> Destination:
    depth = within / 2
    if not len(goal.points):
        depth += min(area.area / area.length for area in goal.areas)
    return Destination(goal, within, min(depth, STEP_IN))


def _toward(agent: Any, source: Body, within: float, trips: Trips) -> Destination:
    reach = trips.table.enclosing_radius
    if isinstance(agent, Body) and agent.alive:
        if agent.fixed and agent.solid:  # No way leads to its centre.
            shape = surroundings(agent, reach[source._evsim_row] + STEP_IN)
            return _place(trips.goal(shape), max(within - STEP_IN, 0.0))
        if agent.solid and source.solid:
            within += reach[source._evsim_row] + reach[agent._evsim_row] + 1e-5
    return Destination(Goal(as_points(agent)[0]), within, 0.0, agent)
