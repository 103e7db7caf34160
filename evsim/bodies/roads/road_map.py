"""Roads: a network read from a map."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import shapely

from evsim.bodies.maps.reading import Projected
from evsim.bodies.motion.placing import NoRoom
from evsim.bodies.motion.reaction import checked_laws
from evsim.bodies.roads.graph import Segment
from evsim.bodies.roads.laws import IntelligentDriver, RoadLaw
from evsim.bodies.roads.marks import Mark
from evsim.bodies.roads.network import Network
from evsim.bodies.roads.street_map import read_streets
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, brief

A = TypeVar("A", bound=Agent)

_TRIES = 200
_MARGIN = 10.0  # Beyond the last road, so that one along an axis still makes an area.


class Roads(Projected):
    """The roads of a map, as a graph. Give it to an Environment.

    `source` is the path of an OpenStreetMap, GraphML, GeoJSON or WKT file, an osmnx graph, text, a
    dict or shapely geometry. `summary` says what was kept, what was left out and why. Service
    roads are left out unless `service` is true.

    Longitude and latitude are projected to metres; `units` is "degrees" or "metres" where the map
    leaves doubt. `origin` is the point of the map that becomes (0, 0). Vehicles drive on the `side`
    "right" or "left": by default the right, unless the map shows otherwise. `laws` decide in turn
    what speed they take.
    """

    marks: tuple[Mark, ...] = ()
    summary = "These roads were saved by an earlier evsim, which kept no summary."

    def __init__(
        self,
        source: Any,
        units: str | None = None,
        origin: Any = None,
        *,
        side: str | None = None,
        service: bool = False,
        laws: Sequence[RoadLaw] = (IntelligentDriver(),),
    ) -> None:
        self.laws: tuple[RoadLaw, ...] = checked_laws(laws, "following", "IntelligentDriver()")
        if side is not None:
            side = checks.one_of(side, ("right", "left"), "side")
        if not isinstance(service, bool):
            raise ModelError(f"service must be True or False, not {brief(service)}.")
        streets = read_streets(source, units, origin, side, service)
        self.segments: tuple[Segment, ...] = streets.segments
        self.marks, self.summary = streets.marks, streets.summary
        self._evsim_nodes, self._evsim_side = streets.nodes, streets.side
        self._evsim_projection = streets.projection
        self._evsim_build(streets.name)

    def _evsim_build(self, name: str = "the map") -> None:
        self._evsim_network = Network(
            self.segments, self._evsim_nodes, self._evsim_side, name, marks=self.marks
        )
        corner = shapely.total_bounds(self._evsim_network.shapes)[2:]
        self.width, self.height = (corner + _MARGIN).tolist()

    def to_local(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The map's own coordinates, such as longitude and latitude, as metres from (0, 0)."""
        return self._evsim_projection.to_local(x, y)

    def to_map(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Metres from (0, 0) as the map's own coordinates."""
        return self._evsim_projection.to_map(x, y)

    def route(self, start: Any, end: Any) -> tuple[list[int], float] | None:
        """The segments of the shortest way between two points or agents, and its length.

        Each is taken to the nearest point of a road. None if there is no way.
        """
        layout, places = self._evsim_network.layout, self._evsim_network.places
        goals = places(end, "The end of a route")
        ways = [layout.shortest(*place, goals) for place in places(start, "A route's start")]
        if not (found := [way for way in ways if way is not None]):
            return None
        length, (links, _) = min(found)
        return [link // 2 for link in links], length

    def random_point(self, world: Any) -> tuple[float, float]:
        """A point in a lane, in the largest part of the network where all lead to each other."""
        return self._evsim_network.random_point(world.random)

    def place(self, world: Any, family: type[A], /, **fields: Any) -> A:
        """Spawn a vehicle at a random point that is free, or raise `NoRoom` after 200 tries."""
        for _ in range(_TRIES):
            with suppress(NoRoom):
                return world.spawn(family, self.random_point(world), **fields)  # type: ignore[no-any-return]
        raise NoRoom(f"{_TRIES} tries found no room on the roads for another {family.__name__}.")
