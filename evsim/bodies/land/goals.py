"""Goals, the points and sides at which a path to one can end, and the arrays that hold them."""

import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints, spread
from evsim.bodies.land.floor_maps import SLACK, FloorMap
from evsim.bodies.land.shapes import outline, polygons_of, segments_of
from evsim.bodies.land.visibility import stars_see
from evsim.model.errors import ModelError

_ROUNDING = 0.05  # Metres. A curved area is cut down to fewer sides by twice this at most.


@dataclass(frozen=True, eq=False)
class Goal:
    """Points and areas, of which the nearest will do. It is plain data, good for any Navigator."""

    points: Floats  # (n, 3). A z of -inf stands for the lowest ground there.
    areas: tuple[Any, ...] = ()


class End(NamedTuple):
    """A point, or a side of an area from `a` to `b` with the area on its left."""

    level: int
    a: Floats
    b: Floats
    eyes: tuple[Floats, ...]  # Free points for `a` and `b`; one if the two are the same.
    stars: tuple[Floats, ...]  # What each eye sees.
    strip: Any = None  # What is seen from between them.


def as_points(point: Any) -> tuple[Floats, bool]:
    """One point or many as an (n, 3) array, and whether it was one. A missing z is -inf."""
    given = point
    if isinstance(point, shapely.Point):
        point = point.coords[0] if point else ()
    elif hasattr(point, "x") and hasattr(point, "heading"):
        point = (point.x, point.y, getattr(point, "z", -np.inf))
    try:
        array = np.asarray(point)
    except ValueError:
        array = np.empty(0)
    if array.dtype.kind in "iuf" and array.ndim in (1, 2) and array.shape[-1] in (2, 3):
        points = np.full((array.size // array.shape[-1], 3), -np.inf)
        points[:, : array.shape[-1]] = array
        if np.isfinite(points[:, :2]).all() and not np.isnan(points[:, 2]).any():
            return points, array.ndim == 1
    raise ModelError(f"A point must be (x, y), (x, y, z) or a body, not {given!r:.80}.")


def goal_of(target: Any) -> Goal:
    if not isinstance(target, shapely.Geometry):
        return Goal(as_points(target)[0])
    if target.is_empty or not target.is_valid:
        why = "it is empty" if target.is_empty else shapely.is_valid_reason(target)
        raise ModelError(f"The {target.geom_type} cannot be a goal: {why}.")
    parts = shapely.get_parts(shapely.get_parts(target))
    points = [as_points(part)[0] for part in parts if part.geom_type == "Point"]
    areas = tuple(part for part in parts if part.length)
    return Goal(np.concatenate([np.empty((0, 3)), *points]), areas)


def ends_of_area(floor_map: FloorMap, level: int, area: Any, floor: Any) -> tuple[Any, list[End]]:
    """The part of it that is on the floor, and its sides. None if no walker can stand in it."""
    area = shapely.force_2d(area) if area.area else area.buffer(1e-3, cap_style="flat")
    simple = area
    if area.area and shapely.get_num_coordinates(area) > 16:  # Speed: each side is tried in turn.
        simple = area.buffer(-_ROUNDING, join_style="mitre").simplify(_ROUNDING) or area
    region = shapely.MultiPolygon(polygons_of(simple & floor & floor_map.free))
    if region.is_empty:
        return None, []
    sides = segments_of(outline(shapely.simplify(region, SLACK / 10)))
    sides = sides[~shapely.dwithin(floor_map.edge, shapely.points(sides.mean(axis=1)), SLACK / 2)]
    stars = floor_map.triangles.stars(sides.reshape(-1, 2))
    # A little wider, so that whoever has been led to its edge is in it.
    return (area & floor).buffer(SLACK, join_style="bevel"), [
        End(level, a, b, (a, b), (first, last), floor_map.rings.from_segment(a, b))
        for (a, b), first, last in zip(sides, stars[::2], stars[1::2], strict=True)
    ]


class GoalTable:
    """What a Navigator knows of the goals that are alive, in arrays whose rows are used again."""

    def __init__(self, nodes: int, floors: int) -> None:
        self.slots: dict[int, int] = {}  # By the goal's id.
        self.fields = np.empty((0, nodes))
        self.regions = np.empty((0, floors), object)  # Where a walker has arrived, or None.
        self.split = np.empty(0, bool)  # Whether it has ends on several floors.
        self._spans = np.empty((0, floors + 1), np.intp)  # Where its ends on each floor start.
        self._blocks = np.empty(0, np.intp)  # Where its stars start.
        self._lines = np.empty((0, 4))  # For each end, a and then b - a.
        self._strips = np.empty(0, object)
        self._eyes = np.empty((0, 2))  # Two rows for each end, as in the next.
        self._rows = np.empty((0, 2), np.intp)  # A star's first row, and how many it has.
        self._stars = np.empty((0, 4))
        self._references: list[Any] = []
        self._spare: dict[tuple[int, int], list[int]] = {}  # Slots, by the room that they have.
        self._ends_used = self._stars_used = 0

    def add(self, goal: Goal, ends: list[End], regions: list[Any], field: Floats) -> None:
        room = len(ends), 1 << sum(len(star) for end in ends for star in end.stars).bit_length()
        spare = self._spare.setdefault(room, [])
        slot = spare.pop() if spare else self._new_slot(*room)
        self.fields[slot], self.regions[slot] = field, regions
        self.split[slot] = len({end.level for end in ends}) > 1
        place, row = self._spans[slot, 0], self._blocks[slot]
        for level in range(len(regions)):
            for end in (end for end in ends if end.level == level):
                self._lines[place, :2], self._lines[place, 2:] = end.a, end.b - end.a
                self._strips[place] = end.strip
                for i, (eye, star) in enumerate(zip(end.eyes, end.stars, strict=True), 2 * place):
                    self._eyes[i], self._rows[i] = eye, (row, len(star))
                    self._stars[row : row + len(star)] = star
                    row += len(star)
                place += 1
            self._spans[slot, level + 1] = place
        slots, key = self.slots, id(goal)
        slots[key] = slot
        self._references[slot] = weakref.ref(goal, lambda _: spare.append(slots.pop(key)))

    def _new_slot(self, ends: int, rows: int) -> int:
        slot = len(self._references)
        self._references.append(None)
        self._widen(("fields", "regions", "split", "_spans", "_blocks"), slot + 1)
        self._spans[slot, 0], self._blocks[slot] = self._ends_used, self._stars_used
        self._ends_used += ends
        self._stars_used += rows
        self._widen(("_lines", "_strips"), self._ends_used)
        self._widen(("_eyes", "_rows"), 2 * self._ends_used)
        self._widen(("_stars",), self._stars_used)
        return slot

    def _widen(self, names: tuple[str, ...], rows: int) -> None:
        for name in names:
            if len(old := getattr(self, name)) < rows:
                new = np.empty((2 * rows, *old.shape[1:]), old.dtype)
                new[: len(old)] = old
                setattr(self, name, new)

    def ends(
        self, slots: Ints, level: int, x: Floats, y: Floats
    ) -> tuple[Ints, Floats, Floats, Ints]:
        """For each end that faces a point: its place, the nearest spot, and a key to `sees`."""
        first = self._spans[:, level][slots]
        counts = self._spans[:, level + 1][slots] - first
        row, end = np.arange(len(slots)), first
        if np.count_nonzero(counts != 1):
            row, end = row.repeat(counts), spread(first, counts)
            x, y = x[row], y[row]
        ax, ay, ex, ey = lines = self._lines.take(end, axis=0).T
        dx, dy = x - ax, y - ay
        if len(facing := (ex * dy - ey * dx <= SLACK).nonzero()[0]) < len(end):
            ax, ay, ex, ey = lines.T.take(facing, axis=0).T
            row, end, dx, dy = row[facing], end[facing], dx[facing], dy[facing]
        share = (dx * ex + dy * ey) / (ex * ex + ey * ey + 1e-100)
        share = np.minimum(np.maximum(share, 0.0), 1.0)
        return row, ax + share * ex, ay + share * ey, 3 * end + (share > 0) + (share == 1)

    def sees(self, keys: Ints, x: Floats, y: Floats) -> Flags:
        """Whether each point has that spot in sight."""
        end = keys // 3
        part, result = keys - 3 * end, np.empty(len(keys), bool)
        if len(side := (part == 1).nonzero()[0]):
            result[side] = shapely.intersects_xy(self._strips[end[side]], x[side], y[side])
        if len(side) < len(keys):
            tip = (part != 1).nonzero()[0]
            star = 2 * end[tip] + (part[tip] >> 1)
            (ex, ey), (first, count) = self._eyes.take(star, 0).T, self._rows.take(star, 0).T
            result[tip] = stars_see(self._stars, first, count, x[tip] - ex, y[tip] - ey)
        return result
