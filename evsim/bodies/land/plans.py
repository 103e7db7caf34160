"""What the features of a floor plan mean: floors, stairs and named areas."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.geometry import left_of, norm
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.land.shapes import grown, polygons_of, segments_of
from evsim.bodies.land.stairs import LANDING, Stairs, fit_stairs
from evsim.bodies.maps.reading import Feature
from evsim.model.checks import number, one_of, positive
from evsim.model.errors import ModelError, brief

MOST_FLOORS = 500
HEADROOM = 2.0  # Under a floor that is nearer than this, there is no room to walk.
NEAR = 0.1  # Metres by which a door may miss its wall.
THICKEST = 2.0  # Of a wall that a door can cut.
_SHAPES = {
    "floor": ("Polygon",),
    "wall": ("LineString", "Polygon"),
    "door": ("LineString", "Polygon"),
    "blocked": ("Polygon",),
    "stairs": ("LineString", "Polygon"),
    "area": ("Polygon", "LineString", "Point"),
}


@dataclass(eq=False)
class Floor:
    """Everything at one elevation."""

    z: float
    cover: Any  # As drawn, with landings, doorways and the stairs that meet it.
    slab: Any = None  # Without the stairs.
    blocked: Any = None
    walkable: Any = None
    walls: list[tuple[Any, float]] = field(default_factory=list)  # A line or polygon; its height.
    doors: list[tuple[str, Floats]] = field(default_factory=list)  # A name; a segment.


@dataclass(eq=False)
class Plan:
    floors: list[Floor]  # From the lowest up.
    stairs: list[Stairs]
    areas: dict[str, list[tuple[int, Any]]]  # Each part's floor and geometry.
    edges_are_walls: bool  # Whether the edges of the floors were drawn, and so are walls.


def read_plan(features: Sequence[Feature], terrain: Heightmap | None) -> Plan:
    kinds: dict[str, list[Feature]] = {kind: [] for kind in _SHAPES}
    for feature in features:
        if not (found := _classify(feature)):
            continue
        kinds[found[0]].append(found[1])
        if terrain is not None and (kinds["stairs"] or _metres(feature, "elevation")):
            raise ModelError(
                f"{feature.label} is stairs or has an 'elevation', but on a heightmap there is "
                "one floor, which follows the heights."
            )
    floors = _floors(kinds["floor"], features, terrain)
    plan = Plan(floors, [], {}, bool(kinds["floor"]))
    for feature in kinds["stairs"]:
        _add_stairs(plan, feature)
    for feature in kinds["wall"]:
        tall = _metres(feature, "height")
        tall = np.inf if tall is None else positive(tall, f"The height of {feature.label}")
        floors[_floor_of(feature, floors)].walls.append((_flat(feature), tall))
    for count, feature in enumerate(kinds["door"], 1):
        _add_door(plan, feature, _name(feature) or f"door {count}")
    for feature in kinds["area"]:
        if not (name := _name(feature)):
            raise ModelError(f"{feature.label} is an area, so it needs a 'name'.")
        plan.areas.setdefault(name, []).append((_floor_of(feature, floors), _flat(feature)))
    for level, floor in enumerate(floors):
        blocked = [_flat(f) for f in kinds["blocked"] if _floor_of(f, floors) == level]
        _finish(plan, level, blocked if terrain is None else [*blocked, terrain._evsim_blocked()])
        if floor.walkable.is_empty:
            raise ModelError(
                f"There is nowhere to walk at elevation {floor.z:g}: all of it is blocked, "
                f"or less than {HEADROOM:g} m under another floor."
            )
    return plan


def _flat(feature: Feature) -> Any:
    return shapely.force_2d(feature.geometry)


def _name(feature: Feature) -> str:
    name = feature.properties.get("name")
    return "" if name is None else str(name).replace("\N{NO-BREAK SPACE}", " ").strip()


def _metres(feature: Feature, key: str) -> float | None:
    value = feature.properties.get(key)
    if isinstance(value, str):  # GIS tools often keep numbers in text columns.
        try:
            value = float(value) if value.strip() else None
        except ValueError:
            raise ModelError(
                f"The {key!r} of {feature.label} must be a number of metres, not {brief(value)}."
            ) from None
    return None if value is None else number(value, f"The {key!r} of {feature.label}")


def _classify(feature: Feature) -> tuple[str, Feature] | None:
    geometry, given = feature.geometry, feature.properties.get("kind")
    given = given.strip() if isinstance(given, str) else given
    if given in (None, ""):
        if geometry.geom_type == "Point":
            return ("area", feature) if _name(feature) else None
        return "floor" if geometry.geom_type == "Polygon" else "wall", feature
    kind = one_of(given, _SHAPES, f"The kind of {feature.label}")
    if kind in ("floor", "blocked", "area") and geometry.is_ring:  # As CAD tools export them.
        return kind, Feature(feature.label, shapely.Polygon(geometry), feature.properties)
    if geometry.geom_type not in _SHAPES[kind]:
        raise ModelError(
            f"{feature.label} is of the kind {kind!r}, so it must be a "
            f"{' or a '.join(_SHAPES[kind])}, not a {geometry.geom_type}."
        )
    return kind, feature


def _floors(
    drawn: list[Feature], features: Sequence[Feature], terrain: Heightmap | None
) -> list[Floor]:
    extent = None if terrain is None else shapely.box(0, 0, terrain.width, terrain.height)
    if not drawn:
        if extent is None:
            extent = shapely.box(*shapely.total_bounds([f.geometry for f in features]))
        if not extent.area:
            raise ModelError("The plan has no floor. Draw one as a polygon.")
        return [Floor(0.0, extent)]
    _check_stacking(drawn)
    groups: dict[float, list[Any]] = {}
    for feature in drawn:
        if extent is not None and not shapely.intersection(feature.geometry, extent).area:
            raise ModelError(f"{feature.label} lies outside the heightmap.")
        groups.setdefault(round(_metres(feature, "elevation") or 0.0, 3), []).append(_flat(feature))
        if len(groups) > MOST_FLOORS:
            raise ModelError(
                f"{feature.label} is at one 'elevation' too many: a plan has at most "
                f"{MOST_FLOORS} floors. For uneven ground, use a Heightmap."
            )
    floors = []
    for z, parts in sorted(groups.items()):
        cover = shapely.union_all(parts)
        if len(parts) > 1:
            # Rounded coordinates leave cracks between rooms that were drawn to touch.
            cover = shapely.set_precision(grown(grown(cover, 0.01), -0.01), 1e-6)
            cover = shapely.set_precision(cover, 0)
        floors.append(Floor(z, cover if extent is None else cover & extent))
    return floors


def _check_stacking(drawn: list[Feature]) -> None:
    """Storeys that differ only in their third coordinate would be merged without a word."""
    raised = [f for f in drawn if f.geometry.has_z and _metres(f, "elevation") is None]
    shapes = [feature.geometry for feature in raised]
    for i, j in shapely.STRtree(shapes).query(shapes).T if shapes else ():
        rise = shapes[i].exterior.coords[0][2] - shapes[j].exterior.coords[0][2]
        if rise >= HEADROOM and shapely.intersection(shapes[i], shapes[j]).area > 1:
            raise ModelError(
                f"{raised[i].label} lies above {raised[j].label}, but a third coordinate does "
                "not make a storey. Give each feature an 'elevation' property."
            )


def _floor_of(feature: Feature, floors: list[Floor], key: str = "elevation") -> int:
    given = _metres(feature, key)
    for level, floor in enumerate(floors):
        if abs(floor.z - (given or 0.0)) < 0.001:
            return level
    if given is None:
        return 0
    raise ModelError(
        f"The {key!r} of {feature.label} is {given:g}, but the floors are at "
        f"{', '.join(f'{floor.z:g}' for floor in floors)}."
    )


def _add_stairs(plan: Plan, feature: Feature) -> None:
    floors, label = plan.floors, feature.label
    start = _floor_of(feature, floors)
    end = start + 1 if _metres(feature, "to") is None else _floor_of(feature, floors, "to")
    if end in (start, len(floors)):
        raise ModelError(f"{label} leads to no other floor. Give the elevation of one as its 'to'.")
    width = _metres(feature, "width")
    width = 2.0 if width is None else positive(width, f"The width of {label}")
    stairs = fit_stairs(label, feature.geometry, width, start, end, [f.cover for f in floors])
    for other in plan.stairs:
        meet = other.lower <= stairs.upper and stairs.lower <= other.upper
        if meet and grown(other.box(), -0.02).intersects(grown(stairs.box(), -0.02)):
            raise ModelError(f"{label} overlaps {other.label}. Draw the flights side by side.")
    plan.stairs.append(stairs)


def _add_door(plan: Plan, feature: Feature, name: str) -> None:
    level = _floor_of(feature, plan.floors)
    floor, line = plan.floors[level], _flat(feature)
    if line.geom_type == "Polygon":
        middles = segments_of(shapely.oriented_envelope(line).exterior).mean(axis=1)
        axes = shapely.linestrings([middles[::2], middles[1::2]])
        line = axes[shapely.length(axes).argmax()]
    if not shapely.dwithin(floor.cover, line, THICKEST / 2):
        raise ModelError(f"{feature.label} is not on the floor at elevation {floor.z:g}.")
    for stairs in plan.stairs:
        if stairs.lower <= level <= stairs.upper and grown(stairs.box(), -NEAR).intersects(line):
            raise ModelError(f"{feature.label} is on {stairs.label}. Move it to either end.")
    for segment in segments_of(line):
        floor.doors.append((name, segment))
        _cut_thick(floor, segment)
        _cut_thin(floor, segment)


def _cut_thick(floor: Floor, door: Floats) -> None:
    """Open a doorway through a wall polygon, or through the gap between two rooms."""
    middle, normal = door.mean(axis=0), left_of(door[1] - door[0]) / norm(door[1] - door[0])
    probe = shapely.LineString(middle + np.outer([-2 * THICKEST, 2 * THICKEST], normal))
    solids = [wall for wall, _ in floor.walls if wall.area and wall.intersects(probe)]
    room = segments_of((probe & floor.cover) - shapely.union_all([shapely.Polygon(), *solids]))
    spans = np.sort(((room - middle) @ normal).ravel())
    for start, end in spans[1:-1].reshape(-1, 2):
        if start < NEAR and end > -NEAR and 1e-6 < end - start <= THICKEST:
            near, far = door + (start - 0.02) * normal, door + (end + 0.02) * normal
            doorway = shapely.Polygon([*near, *far[::-1]])
            floor.cover |= doorway
            floor.walls = [
                (wall - doorway if wall.area and wall.intersects(doorway) else wall, tall)
                for wall, tall in floor.walls
            ]


def _cut_thin(floor: Floor, door: Floats) -> None:
    """Take out what lies along the door. A wall that only meets it stays whole."""
    gap, along = grown(shapely.LineString(door), NEAR), door[1] - door[0]
    for place, (wall, tall) in enumerate(floor.walls):
        if wall.area or not wall.intersects(gap):
            continue
        kept = []
        for segment in segments_of(wall):
            line, way = shapely.LineString(segment), segment[1] - segment[0]
            if abs(way @ along) < 0.9 * norm(way) * norm(along) or not line.intersects(gap):
                kept.append(segment)
                continue
            rest = segments_of(line - gap)
            kept += list(rest)
            # Jambs, lest a door that is drawn a little off its wall leave slits.
            ends = rest.reshape(-1, 2)
            kept += [np.array([e, j]) for e in ends for j in door if 1e-6 < norm(e - j) <= NEAR]
        floor.walls[place] = (shapely.MultiLineString(kept), tall)


def _finish(plan: Plan, level: int, blocked: list[Any]) -> None:
    floor = plan.floors[level]
    for other in plan.floors[level + 1 :]:
        if other.z - floor.z < HEADROOM:
            floor.cover -= other.cover
    wells = [stairs for stairs in plan.stairs if stairs.lower <= level <= stairs.upper]
    for stairs in wells:
        before, after = LANDING * (stairs.lower == level), LANDING * (stairs.upper == level)
        floor.cover |= stairs.box(-before, stairs.run + after)
    floor.slab = floor.cover
    for stairs in wells:
        floor.slab -= grown(stairs.box(), 1e-5)  # Grown, or rounding would leave slivers.
    floor.blocked = shapely.MultiPolygon(
        polygons_of(shapely.union_all([shapely.Polygon(), *blocked]) & floor.slab)
    )
    solids = [wall for wall, _ in floor.walls if wall.area]
    floor.walkable = floor.slab - shapely.union_all([floor.blocked, *solids])
