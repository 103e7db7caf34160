"""Crossings, signs and signals, from a map's points and from the footways that cross its roads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import atan2, remainder, tau

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.maps.reading import Feature
from evsim.bodies.roads.graph import SNAP
from evsim.bodies.roads.properties import value_of
from evsim.bodies.roads.tags import layer_of

_KINDS = {
    **{"crossing": "crossing", "give_way": "give way", "stop": "stop"},
    **{"traffic_signals": "signals", "mini_roundabout": "mini roundabout"},
}
_ONE_CROSSING = 2.0  # A footway this near a crossing's point is that crossing.


@dataclass(frozen=True)
class Mark:
    """A "crossing", "give way", "stop", "signals" or "mini roundabout" on a road.

    `at` is (x, y) on the road's centre line as drawn. `heading` is that of the traffic that must
    obey it, in radians, or None if the map does not say.
    """

    kind: str
    at: tuple[float, float]
    heading: float | None = None


def mark_kinds(point: Feature) -> list[str]:
    kind = _KINDS.get(value_of(point, "highway") or value_of(point, "fclass") or "")
    crossing = value_of(point, "crossing")
    if kind == "signals" and crossing not in (None, "no"):
        return [kind, "crossing"]
    return [] if kind is None or (kind, crossing) == ("crossing", "no") else [kind]


def read_marks(
    roads: Sequence[Feature], points: Sequence[Feature], footways: Sequence[Feature]
) -> tuple[Mark, ...]:
    """A point that is on none of the roads makes no mark."""
    tree = shapely.STRtree([road.geometry for road in roads])
    marks = []
    for point in filter(mark_kinds, points):
        for index in tree.query_nearest(point.geometry, SNAP, all_matches=False):
            line = roads[index].geometry
            along = line.project(point.geometry)
            x, y = _at(line, along).tolist()
            for kind in mark_kinds(point):
                heading = None if kind == "crossing" else _facing(point, line, along)
                marks.append(Mark(kind, (x, y), heading))
    stated = shapely.STRtree([shapely.Point(m.at) for m in marks if m.kind == "crossing"])
    for at in _crossings(tree, roads, footways):
        if not len(stated.query(shapely.Point(at), "dwithin", distance=_ONE_CROSSING)):
            marks.append(Mark("crossing", at))
    return tuple(dict.fromkeys(marks))


def _at(line: shapely.LineString, along: float) -> Floats:
    return np.array(line.interpolate(max(along, 0.0)).coords[0][:2])


def _facing(point: Feature, line: shapely.LineString, along: float) -> float | None:
    stated = value_of(point, "traffic_signals:direction") or value_of(point, "direction")
    if stated not in ("forward", "backward"):
        return None
    x, y = _at(line, along + 0.1) - _at(line, along - 0.1)
    return remainder(atan2(y, x) + tau / 2 * (stated == "backward"), tau)


def _arms(line: shapely.LineString, point: shapely.Point) -> set[float]:
    """The headings in which a line leaves a point on it."""
    along = line.project(point)
    marks = along - 0.1, along + 0.1
    steps = (_at(line, s % line.length if line.is_closed else s) - _at(line, along) for s in marks)
    return {round(atan2(y, x), 3) for x, y in steps if abs(x) + abs(y) > 0.01}


def _crossings(
    tree: shapely.STRtree, roads: Sequence[Feature], footways: Sequence[Feature]
) -> Iterator[tuple[float, float]]:
    """Where footways leave a road on both of its sides. Either may be drawn in pieces."""
    arms: dict[tuple[float, float], tuple[set[float], set[float]]]
    arms = defaultdict(lambda: (set(), set()))
    for footway in footways:
        for index in sorted(tree.query(footway.geometry, "intersects")):
            road = roads[index]
            lines = road.geometry, footway.geometry
            if layer_of(road) != layer_of(footway):  # They meet only at a vertex of both.
                lines = shapely.extract_unique_points(lines)
            for point in shapely.get_parts(lines[0] & lines[1]):
                if isinstance(point, shapely.Point) and not point.is_empty:
                    driven, walked = arms[round(point.x, 2), round(point.y, 2)]
                    driven |= _arms(road.geometry, point)
                    walked |= _arms(footway.geometry, point)
    for at, (driven, walked) in arms.items():
        sides = np.searchsorted(sorted(driven), [*walked]) % max(len(driven), 1)
        if len({*sides}) > 1:
            yield at
