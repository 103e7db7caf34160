"""What a line's properties say about its road, in the spellings of OpenStreetMap and GIS tools."""

import re
from dataclasses import dataclass
from math import inf
from typing import Any

from evsim.bodies.maps.reading import Feature
from evsim.model.errors import ModelError, brief

MOST_LANES = 20
_NOT_FOR_VEHICLES = {
    *("footway", "path", "steps", "cycleway", "pedestrian", "bridleway", "corridor"),
    *("platform", "elevator", "proposed", "construction"),
}
_MAIN = ("tertiary", "secondary", "primary", "trunk", "motorway")
_RANKS = {
    **{"service": -2, "living_street": -1},
    **{kind: rank for rank, kind in enumerate([*(f"{k}_link" for k in _MAIN), *_MAIN], 1)},
}
_PRIORITY = 20
_MARKS = {
    **{"crossing": "crossing", "give_way": "give way", "stop": "stop"},
    **{"traffic_signals": "signals", "mini_roundabout": "mini roundabout"},
}
_DIRECTIONS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "f", "ft", "forward"), 1),
    **dict.fromkeys(("-1", "-1.0", "reverse", "t", "tf", "backward"), -1),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "b", "both", "reversible", "alternating"), 0),
}
_KMH, _MPH = 1 / 3.6, 0.44704
_UNITS = {"": _KMH, "km/h": _KMH, "kmh": _KMH, "kph": _KMH, "mph": _MPH, "knots": 1852 / 3600}
_UNITS["m/s"] = 1.0
# In km/h. The last part of a value such as "DE:urban"; laws differ, and these are the commonest.
_ZONES = {"walk": 7, "living_street": 7, "urban": 50, "rural": 90, "trunk": 100, "motorway": 130}
_UNSTATED = ("none", "signals", "variable", "unposted", "national", "default", "unknown", "no")


@dataclass(frozen=True)
class Tags:
    lanes: tuple[int, int]  # With the line, and against it.
    limit: float  # In metres a second; infinite if none is stated.
    name: str | None
    rank: int
    roundabout: bool


def read_tags(feature: Feature) -> Tags | None:
    """None for a line that is not a road for vehicles."""
    kind = value_of(feature, "highway") or value_of(feature, "fclass")
    others = ("railway", "waterway", "barrier", "building", "power", "boundary")
    if kind in _NOT_FOR_VEHICLES or (not kind and any(value_of(feature, key) for key in others)):
        return None
    name = _first(feature.properties.get("name"))
    rank = _RANKS.get(kind or "", 0)
    rank += _PRIORITY * (
        value_of(feature, "priority_road") in ("designated", "yes_unposted", "yes")
    )
    circle = value_of(feature, "junction") in ("roundabout", "circular")
    return Tags(
        _lanes(feature, kind), _limit(feature), None if name is None else str(name), rank, circle
    )


def mark_kinds(point: Feature) -> list[str]:
    kind, crossing = _MARKS.get(value_of(point, "highway") or ""), value_of(point, "crossing")
    if kind == "signals" and crossing not in (None, "no"):
        return [kind, "crossing"]
    return [] if kind is None or (kind, crossing) == ("crossing", "no") else [kind]


def is_footway(line: Feature) -> bool:
    return value_of(line, "highway") in ("footway", "path", "pedestrian", "steps")


def level_of(line: Feature) -> tuple[str, bool, bool]:
    bridge, tunnel = (value_of(line, key) not in (None, "no") for key in ("bridge", "tunnel"))
    return value_of(line, "layer") or "0", bridge, tunnel


def _first(value: Any) -> Any:
    """Merged ways list their values, and empty cells come in several forms."""
    if isinstance(value, list | tuple):
        value = value[0] if value else None
    return None if str(value).strip().lower() in ("", "nan", "null") else value


def value_of(feature: Feature, key: str) -> str | None:
    value = _first(feature.properties.get(key))
    return None if value is None else re.split("[;|]", str(value))[0].strip().lower()


def _refuse(feature: Feature, key: str, expected: str) -> ModelError:
    value = brief(feature.properties[key])
    return ModelError(f"{feature.label}: {key} is {value}. Write {expected}.")


def _count(feature: Feature, key: str) -> int:
    """0 if it is not given."""
    text = value_of(feature, key) or "0"
    if not re.fullmatch(r"\d+(\.\d*)?", text) or float(text) > MOST_LANES:
        raise _refuse(feature, key, f"a number of lanes, up to {MOST_LANES}")
    return int(float(text))


def _lanes(feature: Feature, kind: str | None) -> tuple[int, int]:
    implied = kind == "motorway" or value_of(feature, "junction") in ("roundabout", "circular")
    direction = _DIRECTIONS.get(value_of(feature, "oneway") or str(int(implied)))
    if direction is None:
        raise _refuse(feature, "oneway", '"yes", "no", or "-1" for against the line')
    total = _count(feature, "lanes")
    if direction:
        return (total or 1, 0) if direction > 0 else (0, total or 1)
    forward, backward = _count(feature, "lanes:forward"), _count(feature, "lanes:backward")
    forward = forward or max(total - (backward or total // 2), 1)
    return forward, backward or max(total - forward, 1)


def _limit(feature: Feature) -> float:
    text = value_of(feature, "maxspeed")
    if text is None or text in _UNSTATED:
        return inf
    found = re.fullmatch(r"(?:([a-z-]+):zone:?)?(\d+(?:\.\d*)?) *([a-z/]*)", text)
    if found and found[3] in _UNITS:
        unit = _MPH if found[1] in ("gb", "uk") else _UNITS[found[3]]
        return float(found[2]) * unit or inf  # Shapefiles have 0 for "not known".
    if (zone := text.rpartition(":")[2]) in _ZONES:
        return _ZONES[zone] * _KMH
    if re.fullmatch(r"[a-z]{2}(-[a-z]+)?:[a-z_:]+", text):
        return inf
    raise _refuse(feature, "maxspeed", 'a number of km/h, or a speed such as "30 mph"')
