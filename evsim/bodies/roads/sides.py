"""The side of the road that traffic keeps to, where a map from OpenStreetMap shows it."""

from collections.abc import Sequence

import numpy as np
import shapely

from evsim.bodies.maps.document import Feature
from evsim.bodies.maps.reading import Projection
from evsim.bodies.roads.properties import is_from_osm, value_of
from evsim.bodies.roads.tags import Tags

# West, south, east and north. Only islands, as a box can hold them and no neighbour.
_LEFT = {
    "Britain and Ireland": [(-11, 49.8, 0, 61), (0, 50.7, 1.5, 54), (1.5, 52, 2, 53.1)],
    "Japan": [(128.5, 30, 132, 34.3), (131, 32, 143, 41.6), (139, 41.6, 145.3, 45.6)],
    "Australia": [(112, -44, 154, -12)],
    "New Zealand": [(166, -48, 179, -34)],
}


def driving_side(
    roads: Sequence[Feature], tags: Sequence[Tags], projection: Projection
) -> tuple[str, str]:
    """The side, and the reason."""
    if all(value_of(road, "driving_side") == "left" for road in roads):
        return "left", "as the map's tags say"
    if any(map(is_from_osm, roads)):
        if abs(turning := sum(map(_turning, roads, tags))) > 2:
            return "right" if turning > 0 else "left", "as on the map's roundabouts"
        if place := projection.on_earth():
            for name, boxes in _LEFT.items():
                if any(shapely.contains_xy(shapely.box(*box), *place) for box in boxes):
                    return "left", f"as in {name}"
    return "right", 'by default (side="left" changes it)'


def _turning(road: Feature, tags: Tags) -> float:
    """The radians by which traffic turns left along a piece of a roundabout."""
    if not tags.roundabout or all(tags.lanes):
        return 0.0
    steps = np.diff(shapely.get_coordinates(road.geometry) @ [1, 1j])
    return float(np.angle(steps[1:] * steps[:-1].conj()).sum()) * (1 if tags.lanes[0] else -1)
