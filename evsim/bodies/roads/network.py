"""Roads: a network read from a map."""

from collections.abc import Sequence
from contextlib import suppress
from math import dist
from typing import Any, TypeVar

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.maps.reading import Projected, read_map
from evsim.bodies.motion.placing import NoRoom
from evsim.bodies.motion.reaction import checked_laws
from evsim.bodies.roads.graph import Segment, read_graph
from evsim.bodies.roads.laws import IntelligentDriver, RoadLaw
from evsim.bodies.roads.layout import SHORTEST, Layout
from evsim.bodies.roads.tracks import Tracks
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

A = TypeVar("A", bound=Agent)

_TRIES = 200
_MARGIN = 10.0  # Beyond the last road, so that one along an axis still makes an area.


class Roads(Projected):
    """The lines of a GeoJSON or WKT map, as a graph. Give it to an Environment.

    `source` is a path, text, a dict or shapely geometry. Longitude and latitude are projected to
    metres; `units` is "degrees" or "metres" where the map leaves doubt. `origin` is the point of
    the map that becomes (0, 0). Vehicles drive on the `side` "right" or "left". `laws`
    decide in turn what speed they take.
    """

    def __init__(
        self,
        source: Any,
        units: str | None = None,
        origin: Any = None,
        *,
        side: str = "right",
        laws: Sequence[RoadLaw] = (IntelligentDriver(),),
    ) -> None:
        self.laws: tuple[RoadLaw, ...] = checked_laws(laws, "following", "IntelligentDriver()")
        self._evsim_side = checks.one_of(side, ("right", "left"), "side")
        data = read_map(source, units, origin)
        segments, self._evsim_nodes = read_graph(data)
        self.segments: tuple[Segment, ...] = tuple(segments)
        self._evsim_projection = data.projection
        self._evsim_build(data.name)

    def _evsim_build(self, name: str = "the map") -> None:
        self._evsim_network = Network(self.segments, self._evsim_nodes, self._evsim_side, name)
        corner = shapely.total_bounds(self._evsim_network.shapes)[2:]
        self.width, self.height = (corner + _MARGIN).tolist()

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


class Network:
    """What traffic reads of Roads."""

    def __init__(self, segments: Sequence[Segment], nodes: Floats, side: str, name: str) -> None:
        self.segments, self.layout = segments, Layout([*segments], nodes)
        if not self.layout.streets:
            raise ModelError(
                f"{name} has no road with {SHORTEST:g} m clear between its junctions, so "
                "there is nowhere to drive. Are its units right?"
            )
        self.tracks = Tracks(self.layout, 1 if side == "left" else -1)
        self.shapes = np.array([shapely.LineString(s._line.points) for s in segments])
        self._tree = shapely.STRtree(self.shapes)
        self._main = self.layout.main_streets()
        self._main_ends = self.tracks.length[[self.tracks.first[k] for k in self._main]].cumsum()

    def random_point(self, random: Any) -> tuple[float, float]:
        mark = random.uniform(0.0, float(self._main_ends[-1]))
        index = int(self._main_ends.searchsorted(mark))
        lane = random.choice(self.tracks.lanes(self._main[index]))
        x, y = self.tracks.at(lane, self._main_ends[index] - mark)[:2].tolist()
        return x, y

    def nearest_lane(self, point: tuple[float, ...], what: str) -> tuple[int, float]:
        """The lane, and how far along it."""
        tracks, found = self.tracks, []
        for link, centre in self.places(point, what, streets=True):
            for lane in tracks.lanes(link):
                along = tracks.beside(lane, centre)
                found.append((round(dist(tracks.at(lane, along)[:2], point[:2]), 6), lane, along))
        return min(found)[1:]

    def nearest(self, point: tuple[float, ...], streets: bool = False) -> list[int]:
        """The segments nearest to a point: several, at a node. `streets` are those with lanes."""
        at, reach = shapely.Point(point[:2]), 10.0
        while True:
            near = sorted(self._tree.query(at, "dwithin", distance=reach).tolist())
            if near := [k for k in near if not (streets and self.layout.inner[2 * k])]:
                break
            reach *= 4
        apart = shapely.distance(self.shapes[near], at)
        if len(point) == 3:  # On a bridge or under it.
            feet = shapely.line_locate_point(self.shapes[near], at)
            heights = [self.segments[k]._line.at(s)[2] for k, s in zip(near, feet, strict=True)]
            apart = np.hypot(apart, np.subtract(heights, point[2]))
        return [k for k, far in zip(near, apart, strict=True) if far <= apart.min() + 1e-6]

    def places(self, where: Any, what: str, streets: bool = False) -> list[tuple[int, float]]:
        """Each link that passes nearest to a point or an agent, and how far along it."""
        point, places = as_point(where, what), []
        for index in self.nearest(point, streets):
            segment = self.segments[index]
            along = segment._line.locate(*point[:2])[0]
            places += [(2 * index, along), (2 * index + 1, segment.length - along)]
        return [(link, along) for link, along in places if self.layout.lanes[link]]

    def segment(self, index: Any, what: str) -> int:
        whole = isinstance(index, int | np.integer) and not isinstance(index, bool)
        if not (whole and 0 <= index < len(self.segments)):
            raise ModelError(
                f"{what} must be a segment's number, from 0 to {len(self.segments) - 1}, "
                f"not {index!r}."
            )
        return int(index)

    def picture(self) -> dict[str, Any]:
        layout = self.layout
        return {
            "segments": [
                {
                    "points": segment._line.points.round(2).tolist(),
                    "width": segment.width,
                    "lanes": sum(segment.lanes),
                    "two_way": all(segment.lanes),
                    "left": segment.lanes[self.tracks.side < 0],
                }
                for segment in self.segments
            ],
            "junctions": [
                {"at": at.round(2).tolist(), "radius": layout.radius(node)}
                for node, at in enumerate(layout.nodes)
            ],
        }


def as_point(where: Any, what: str) -> tuple[float, ...]:
    if isinstance(where, Agent):
        return where.x, where.y
    if not isinstance(where, list | tuple | np.ndarray) or len(where) not in (2, 3):
        raise ModelError(f"{what} must be (x, y), (x, y, z) or an agent, not {where!r}.")
    return tuple(checks.number(value, f"{what}: a coordinate") for value in where)
