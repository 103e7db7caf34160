"""What a line's properties say about its road, in the spellings of OpenStreetMap and GIS tools."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import TypeVar

from evsim.bodies.maps.document import Feature
from evsim.bodies.roads.properties import UNREAD, is_from_osm, texts_of, value_of, values_of
from evsim.bodies.roads.speeds import KMH, speed_limit
from evsim.model.errors import brief

T = TypeVar("T")

MOST_LANES = 20
_MAIN = ("tertiary", "secondary", "primary", "trunk", "motorway")
# Every class of road for cars. The higher has right of way.
RANKS = {
    **{"service": -2, "living_street": -1, "residential": 0, "unclassified": 0, "road": 0},
    **{kind: rank for rank, kind in enumerate([*(f"{k}_link" for k in _MAIN), *_MAIN], 1)},
}
_PRIORITY = 20
USUAL_SPEED = 50 * KMH  # If neither the road nor the Drive names one.
_FASTER = {RANKS["motorway"]: 120 * KMH, RANKS["motorway_link"]: 80 * KMH}
_DIRECTIONS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "f", "ft", "forward"), 1),
    **dict.fromkeys(("-1", "-1.0", "reverse", "t", "tf", "backward"), -1),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "b", "both", "reversible", "alternating"), 0),
}
_MODES = ("motorcar", "motor_vehicle", "vehicle")  # The narrowest decides.
_CLOSED = {
    *("no", "private", "permit", "agricultural", "forestry", "delivery", "emergency"),
    *("military", "psv", "bus", "taxi"),
}
_IMPLYING = ("maxspeed:type", "source:maxspeed", "zone:maxspeed", "zone:traffic")


@dataclass(frozen=True)
class Tags:
    lanes: tuple[int, int]  # With the line, and against it.
    limits: tuple[float, float]  # Likewise, in metres a second; infinite if none is stated.
    name: str | None
    rank: int
    roundabout: bool
    layer: int  # A line that ends near one of another layer passes over or under it.
    faults: tuple[str, ...]  # The values that could not be read, in place of which are defaults.


def usual_speed(rank: int) -> float:
    """What drivers choose where no limit is stated. It is no limit, so a Drive may ask for more."""
    return _FASTER.get(rank % _PRIORITY, USUAL_SPEED)


def classes_of(feature: Feature) -> list[str]:
    return values_of(feature, "highway") or values_of(feature, "fclass")


def access_of(feature: Feature, suffix: str = "") -> tuple[bool, str] | None:
    """Whether any car may pass, and the tag that says so. None if no tag does."""
    for key in (*_MODES, "access"):
        if texts := texts_of(feature, key + suffix):
            # "a;b" lets either pass, but a list is of stretches, and each must be open.
            for text in texts:
                if {part.strip() for part in text.lower().split(";")} <= _CLOSED:
                    return False, f"{key}={text.lower()}"
            return True, key
    return None


def layer_of(line: Feature) -> int:
    stated = value_of(line, "layer") or ""
    if re.fullmatch(r"[-+]?[1-9]\d?(\.0)?", stated):
        return int(float(stated))
    bridge, tunnel = (
        value_of(line, key) not in (None, "no", "f", "false", "0", "building_passage")
        for key in ("bridge", "tunnel")
    )
    return bridge - tunnel


class _Reader:
    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        self.faults: list[str] = []

    def read(self, key: str, parse: Callable[[str], T | None], expected: str) -> list[T]:
        values = [parse(text) for text in values_of(self.feature, key)]
        if None in values:
            given = brief(";".join(texts_of(self.feature, key)))
            self.faults.append(f"{self.feature.label}: {key} is {given}. Write {expected}.")
        return [value for value in values if value is not None]

    def direction(self, implied: bool) -> int:
        """1 along the line, -1 against it, or 0 for both."""
        for key in (*(f"oneway:{mode}" for mode in _MODES), "oneway"):
            expected = '"yes", "no", or "-1" for against the line'
            if stated := self.read(key, _DIRECTIONS.get, expected):
                if direction := max(stated, key=abs):
                    return direction
                implied = False
                break
        for direction, suffix in ((1, ":backward"), (-1, ":forward")):
            if (access := access_of(self.feature, suffix)) and not access[0]:
                return direction
        return int(implied)

    def count(self, key: str) -> int:
        """The fewest along the way, or 0 if it is not given."""
        counts = self.read(key, _count, f"a number of lanes, up to {MOST_LANES}")
        return min(filter(None, counts), default=0)

    def lanes(self, direction: int) -> tuple[int, int]:
        total, forward, backward, middle = (
            self.count(f"lanes{part}") for part in ("", ":forward", ":backward", ":both_ways")
        )
        if direction > 0:  # `lanes` counts a bus lane against the traffic too.
            return forward or max(total - backward, 1), 0
        if direction < 0:
            return 0, backward or max(total - forward, 1)
        total -= middle
        forward = forward or max(total - (backward or total // 2), 1)
        return forward, backward or max(total - forward, 1)

    def limits(self) -> tuple[float, float]:
        """The lowest along the way."""
        expected = 'a number of km/h, a speed such as "30 mph", or a known code such as "DE:rural"'
        both, forward, backward = (
            self.read(f"maxspeed{part}", speed_limit, expected)
            for part in ("", ":forward", ":backward")
        )
        if min(both, default=inf) == inf and "none" not in values_of(self.feature, "maxspeed"):
            codes = [text for key in _IMPLYING for text in values_of(self.feature, key)]
            implied = [speed_limit(text) for text in codes if ":" in text]
            if classes_of(self.feature) == ["living_street"]:
                implied.append(speed_limit("living_street"))
            both = [*filter(None, implied)]
        return min(forward or both, default=inf), min(backward or both, default=inf)


def _count(text: str) -> int | None:
    sound = re.fullmatch(r"\d+(\.\d*)?", text) and float(text) <= MOST_LANES
    return int(float(text)) if sound else None


def read_tags(feature: Feature) -> Tags:
    reader, classes = _Reader(feature), classes_of(feature)
    if UNREAD in feature.properties:
        reader.faults.append(
            f"{feature.label}: its packed tags cannot be read from "
            f"{brief(feature.properties[UNREAD])}. A shapefile cuts them short, so export GeoJSON "
            "from the OpenStreetMap file itself."
        )
    roundabout = bool({"roundabout", "circular"} & {*values_of(feature, "junction")})
    direction = reader.direction(roundabout or classes == ["motorway"])
    lanes, limits = reader.lanes(direction), reader.limits()
    if not direction and values_of(feature, "reversed") in (["true"], ["1"]):
        # osmnx turns the line round, and leaves "forward" and "backward" as they were.
        lanes, limits = lanes[::-1], limits[::-1]
    if direction:
        limits = (limits[direction < 0],) * 2
    rank = min((RANKS.get(kind, 0) for kind in classes), default=0)
    if value_of(feature, "priority_road") in ("designated", "yes_unposted", "yes"):
        rank += _PRIORITY
    name = next(iter(texts_of(feature, "name")), None)
    # In a drawing, a bridge may end on a road with no vertex there.
    layer = layer_of(feature) if is_from_osm(feature) else 0
    return Tags(lanes, limits, name, rank, roundabout, layer, tuple(reader.faults))
