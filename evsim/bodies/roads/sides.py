"""The side of the road that traffic keeps to, where a map from OpenStreetMap shows it."""

from collections.abc import Sequence

import numpy as np
import shapely

from evsim.bodies.maps.document import Feature
from evsim.bodies.maps.reading import Projection
from evsim.bodies.roads.properties import is_from_osm, value_of
from evsim.bodies.roads.tags import Tags

# West, south, east and north. No box touches a country that keeps right.
_LEFT: dict[str, list[tuple[float, float, float, float]]] = {
    "Britain and Ireland": [(-11, 49.8, 0, 61), (0, 50.7, 1.5, 54), (1.5, 52, 2, 53.1)],
    "Malta": [(14, 35.7, 14.7, 36.2)],
    "Cyprus": [(32, 34.4, 34.7, 35.8)],
    "southern Africa": [(11, -35, 41, -18.2), (24.2, -18.2, 41, -13.6)],
    "East Africa": [(31.5, -13.6, 40.9, 3.3)],
    "South Asia": [
        *((66.6, 5.5, 92, 27.1), (66.6, 27.1, 86, 27.8)),
        *((66.9, 27.8, 78.3, 31), (71.8, 31, 78, 35)),
    ],
    "this part of South-East Asia": [(95, -11, 141, 4.4), (99.7, 4.4, 102.3, 17.3)],
    "Japan": [(128.5, 30, 132, 34.3), (131, 32, 143, 41.6), (139, 41.6, 145.3, 45.6)],
    "Australia": [(112, -44, 154, -11)],
    "New Zealand": [(166, -48, 179, -34)],
}


def driving_side(
    roads: Sequence[Feature], tags: Sequence[Tags], projection: Projection
) -> tuple[str, str]:
    """The side, and the reason."""
    if all(value_of(road, "driving_side") == "left" for road in roads):
        return "left", "as the map's tags say"
    if any(map(is_from_osm, roads)):
        if abs(turning := _turning(roads, tags)) > 2:
            return "right" if turning > 0 else "left", "as on the map's roundabouts"
        if place := projection.on_earth():
            for name, boxes in _LEFT.items():
                if any(shapely.contains_xy(shapely.box(*box), *place) for box in boxes):
                    return "left", f"as in {name}"
    return "right", 'by default (side="left" changes it)'


def _turning(roads: Sequence[Feature], tags: Sequence[Tags]) -> float:
    """The radians by which traffic turns left along all the roundabouts."""
    pieces = [
        road.geometry if tag.lanes[0] else road.geometry.reverse()
        for road, tag in zip(roads, tags, strict=True)
        if tag.roundabout and not all(tag.lanes)
    ]
    # An osmnx graph that is not simplified has only straight pieces, with the turns between them.
    rings = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(pieces), directed=True))
    steps = (np.diff(shapely.get_coordinates(ring) @ [1, 1j]) for ring in rings)
    return sum(float(np.angle(each[1:] * each[:-1].conj()).sum()) for each in steps)
