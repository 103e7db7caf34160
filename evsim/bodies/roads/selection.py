"""Which of a map's features are roads for cars, and why the others are not."""

from collections.abc import Sequence

import shapely

from evsim.bodies.maps.document import Feature
from evsim.bodies.roads.properties import is_from_osm, value_of, values_of
from evsim.bodies.roads.tags import RANKS, access_of, classes_of

POINT = "points"
FOOTWAY = "ways for walkers, cycles or horses"
SERVICE = "service roads (service=True keeps them)"
UNTAGGED = "lines with no highway tag"
_OTHER = "other lines, such as buildings, railways and coasts"

_WALKED = {"footway", "path", "pedestrian", "steps"}
_NOT_ROADS = {
    **dict.fromkeys((*_WALKED, "cycleway", "bridleway", "corridor", "via_ferrata"), FOOTWAY),
    **dict.fromkeys(("platform", "elevator", "escalator", "crossing", "sidewalk"), FOOTWAY),
    **dict.fromkeys(("track", *(f"track_grade{grade}" for grade in range(1, 6))), "tracks"),
    **dict.fromkeys(("busway", "bus_guideway", "bus_stop"), "ways for buses"),
    **dict.fromkeys(
        ("proposed", "planned", "construction", "abandoned", "disused", "razed", "no"),
        "roads that are not built, or no longer used",
    ),
    **{
        kind: f"lines of the class {kind}"
        for kind in (
            *("raceway", "escape", "rest_area", "services", "emergency_bay"),
            *("river", "stream", "canal", "drain", "rail", "light_rail", "subway", "tram"),
        )
    },
}
_OTHER_KEYS = (
    *("railway", "waterway", "aerialway", "aeroway", "route", "natural", "barrier", "building"),
    *("power", "boundary", "man_made", "landuse", "leisure", "amenity", "addr:interpolation"),
)
_RESERVED = ("parking", "parking_aisle", "private", "emergency_access")
_POSTS = {
    *("bollard", "block", "jersey_barrier", "planter", "cycle_barrier", "bus_trap"),
    *("sump_buster", "chain", "log", "stile", "turnstile", "kissing_gate"),
}


def reasons(features: Sequence[Feature], service: bool) -> list[str | None]:
    """For each feature, what it is if it is left out, and None if it is a road."""
    found = {
        kind
        for f in features
        if isinstance(f.geometry, shapely.LineString)
        for kind in classes_of(f)
    }
    # A map that gives streets their class gives it to all of them. Any other is a drawing of roads.
    classed = bool(found & RANKS.keys() - {"service"})
    return [_reason(f, classed or (bool(found) and is_from_osm(f)), service) for f in features]


def _reason(feature: Feature, classed: bool, service: bool) -> str | None:
    line = feature.geometry
    if not isinstance(line, shapely.LineString):
        return POINT if isinstance(line, shapely.Point) else "polygons"
    classes = classes_of(feature)
    for kind in classes:
        if kind in _NOT_ROADS:
            return _NOT_ROADS[kind]
        if classed and kind not in RANKS and kind != "unknown":
            return f"lines of the class {kind:.40}"
    if not classes:
        for key in _OTHER_KEYS:
            # In a drawing, "route" may be a road's number.
            value = value_of(feature, key)
            if value not in (None, "no") and (classed or key != "route" or value == "ferry"):
                return _OTHER
        if value_of(feature, "kind") in ("wall", "door", "stairs", "floor", "blocked"):
            return _OTHER
        if classed:
            return UNTAGGED
    if "yes" in values_of(feature, "area"):
        return "outlines of areas"
    if (access := access_of(feature)) and not access[0]:
        return f"roads closed to cars by {access[1]:.40}"
    if "service" in classes:
        if {*values_of(feature, "service")} & {*_RESERVED}:
            return "parking aisles, and private or emergency service roads"
        if not service:
            return SERVICE
    return None if line.is_empty or line.length else "lines of no length"


def is_walked(line: Feature) -> bool:
    return not line.fault and bool(_WALKED & {*classes_of(line)})


def stops_cars(point: Feature) -> bool:
    """A gate is open unless its tags close it, and a bollard is closed unless they open it."""
    if not (kinds := values_of(point, "barrier")):
        return False
    access = access_of(point)
    return not access[0] if access else bool(_POSTS & {*kinds})
