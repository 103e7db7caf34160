"""A map as roads and marks, with a summary of what was kept and what was left out."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
import shapely
from shapely.ops import substring

from evsim.bodies.arrays import Floats
from evsim.bodies.maps.document import Feature
from evsim.bodies.maps.features import parse
from evsim.bodies.maps.reading import Projection, in_metres
from evsim.bodies.roads import selection
from evsim.bodies.roads.graph import Segment, components, read_graph
from evsim.bodies.roads.marks import Mark, mark_kinds, read_marks
from evsim.bodies.roads.properties import is_from_osm, unpacked
from evsim.bodies.roads.sides import driving_side
from evsim.bodies.roads.tags import Tags, read_tags
from evsim.model.errors import ModelError

_ON = 0.05  # A barrier this near a road is on it.
_GAP = 1.0  # From a barrier to the end of the road on each side of it.
_SHOWN = 5  # Of the values that could not be read.


@dataclass(frozen=True)
class StreetMap:
    name: str
    segments: tuple[Segment, ...]
    nodes: Floats
    marks: tuple[Mark, ...]
    side: str
    projection: Projection
    summary: str


def read_streets(
    source: Any, units: str | None, origin: Any, side: str | None, service: bool
) -> StreetMap:
    document = parse(source)
    name, notes = document.name, document.notes
    document.features = [unpacked(feature) for feature in document.features]
    reasons = selection.reasons(document.features, service)
    used = [f for f, reason in zip(document.features, reasons, strict=True) if reason is None]
    if not used:
        raise _no_roads(name, reasons)
    data = in_metres(document, used, units, origin)
    groups: dict[str | None, list[Feature]] = defaultdict(list)
    for feature, reason in zip(data.features, reasons, strict=True):
        groups[reason].append(feature)
    roads = groups.pop(None)
    points = [point for point in groups.pop(selection.POINT, ()) if not point.fault]
    tags = [read_tags(road) for road in roads]
    faults = _tolerated(roads, tags)
    _warn(name, faults, groups.get(selection.UNTAGGED, ()))

    barriers = [point.geometry for point in points if selection.stops_cars(point)]
    lines, owners, cuts = _cut([road.geometry for road in roads], barriers)
    segments, nodes = read_graph(lines, [tags[owner] for owner in owners])
    if not segments:
        raise _no_roads(name, reasons)
    footways = [*filter(selection.is_walked, groups.get(selection.FOOTWAY, ()))]
    marks = read_marks(roads, points, footways)

    side, why = (side, "as given") if side else driving_side(roads, tags, data.projection)
    notes["barriers that cars cannot pass, where the road is cut"] = cuts
    notes["values that cannot be read, for which defaults stand"] = len(faults)
    other = sum(not mark_kinds(point) and not selection.stops_cars(point) for point in points)
    summary = [
        f"Kept from {name}:",
        *(f"  {line}" for line in _kept(segments, len(nodes), marks)),
        f"  traffic keeps {side}, {why}",
        *_section("Left out:", _left_out(groups, other)),
        *_section("Also:", [f"{what}: {count:,}" for what, count in notes.items() if count]),
        *(f"    {fault}" for fault in faults[:_SHOWN]),
    ]
    return StreetMap(name, (*segments,), nodes, marks, side, data.projection, "\n".join(summary))


def _no_roads(name: str, reasons: Sequence[str | None]) -> ModelError:
    counts = Counter(filter(None, reasons)).most_common(6)
    found = "; ".join(f"{reason}: {count:,}" for reason, count in counts)
    return ModelError(
        f"{name} has no roads: they are lines that vehicles may drive on."
        + (f" It has {found}." if found else "")
    )


def _tolerated(roads: Sequence[Feature], tags: Sequence[Tags]) -> list[str]:
    """A slip in one's own drawing is an error. One in OpenStreetMap must not cost a whole town."""
    for road, tag in zip(roads, tags, strict=True):
        if tag.faults and not is_from_osm(road):
            raise ModelError(tag.faults[0])
    return [*dict.fromkeys(fault for tag in tags for fault in tag.faults)]


def _warn(name: str, faults: Sequence[str], untagged: Sequence[Feature]) -> None:
    # Not a ModelWarning: the commands silence those, as a run's summary repeats them.
    if faults:
        more = f" {name} has {len(faults) - 1:,} more such values." * (len(faults) > 1)
        warnings.warn(f"{faults[0]} The default stands in its place.{more}", stacklevel=4)
    if drawn := [line for line in untagged if not is_from_osm(line)]:
        warnings.warn(
            f"Lines with no 'highway' are left out, as other roads have one: {len(drawn):,}, "
            f'from {drawn[0].label}. To keep a line, give it one, such as "residential".',
            stacklevel=4,
        )


def _cut(lines: list[Any], barriers: list[Any]) -> tuple[list[Any], list[int], int]:
    """The stretches between barriers, the line that each is from, and the count of barriers."""
    found = shapely.STRtree(lines).query(np.array(barriers, object), "dwithin", distance=_ON)
    stops = defaultdict(list)
    for barrier, index in found.T.tolist():
        stops[index].append(lines[index].project(barriers[barrier]))
    stretches, owners = [], []
    for index, line in enumerate(lines):
        parts = [line]
        if index in stops:
            spans = pairwise([-_GAP, *sorted(stops[index]), line.length + _GAP])
            parts = [substring(line, a + _GAP, b - _GAP) for a, b in spans if b - a > 3 * _GAP]
        stretches += parts
        owners += [index] * len(parts)
    return stretches, owners, len({*found[0]})


def _km(metres: float) -> str:
    return f"{metres / 1000:,.2f} km"


def _kept(segments: Sequence[Segment], nodes: int, marks: Sequence[Mark]) -> Iterator[str]:
    lengths = np.array([segment.length for segment in segments])
    one_way = sum(segment.length for segment in segments if not all(segment.lanes))
    free = sum(np.diff(s._line.along)[s._line.limits[:-1] == inf].sum() for s in segments)
    yield f"{_km(lengths.sum())} of road: {_km(one_way)} one-way, {_km(free)} with no stated limit"
    ends = [segment._nodes or (nodes + k, nodes + k) for k, segment in enumerate(segments)]
    parts = np.bincount(components(nodes + len(ends), ends)[[a for a, _ in ends]], lengths)
    if (count := np.count_nonzero(parts)) > 1:
        yield f"{count:,} parts that do not meet, of which the largest has {_km(parts.max())}"
    if marks:
        counts = Counter(mark.kind for mark in marks).most_common()
        yield "marks: " + ", ".join(f"{kind} {count:,}" for kind, count in counts)


def _left_out(groups: dict[str | None, list[Feature]], points: int) -> list[str]:
    rows = []
    for reason, features in groups.items():
        # osmnx has a line for each direction.
        lines = {f.geometry.normalize() for f in features if f.geometry.geom_type == "LineString"}
        length = sum(line.length for line in lines)
        text = f"{reason}: {len(lines) or len(features):,}"
        rows.append((-length, f"{text} ({_km(length)})" if length else text))
    if points:
        rows.append((inf, f"points that are not marks: {points:,}"))
    return [text for _, text in sorted(rows)]


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)] if lines else []
