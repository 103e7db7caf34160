"""Shortest paths over the ground, for one walker or for a crowd at once.

    navigator = geometry.navigator(clearance, shut)  # Cached; `shut` is a set of doors' names.
    goal = navigator.goal(target)  # (x, y), (x, y, z), a body, or shapely geometry.
    aim, left, room = navigator.aims(points, goals)  # (n, 3) points, and n goals.

`aim` (n, 3) is the point to head straight for: the next corner, or the goal. `left` is the length
of the rest of the way, in plan. Inside an area it is 0, and where there is no way it is inf; in
both cases the aim is the point itself. Nothing is remembered about a walker, so one that has been
pushed anywhere gets the shortest path from there. One that is nearer to a wall than the clearance
sees what the nearest free point on its side of the wall sees.

A Goal is plain data that any Navigator takes, so it outlives a door's opening. Keep it for the
whole trip: the work on it is done in the first `aims` that meets it, for all new goals together,
and is dropped when the Goal is. Equal areas give the same Goal. Each clearance, and each set of
shut doors, needs a graph of its own, so round clearances up to a few values. No answer depends on
a cache, or on the other rows of a call.

The graph's nodes are the corners of each FloorMap, and those are joined across the middle of
the stairs. A goal has a field, its distance from every node. A walker heads for the goal if it is
in sight, and otherwise for the node in sight that gives the least sum.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
import shapely
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from evsim.bodies.arrays import Floats, Ints
from evsim.bodies.geometry import (
    as_xy,
    cross,
    nearest_on,
    norm,
    planar,
)
from evsim.bodies.land.floor_maps import SLACK, FloorMap
from evsim.bodies.land.goals import End, Goal, GoalTable, as_points, ends_of_area, goal_of
from evsim.bodies.land.plans import Plan
from evsim.bodies.land.surfaces import Surfaces
from evsim.bodies.land.visibility import star_sees
from evsim.model.errors import ModelError

MOST_NODES = 8_000
_FARTHER = 1 - 1e-9  # Of two nodes in line, the farther wins.
_NO_NODE = -1
_FAR = 1e300  # Longer than any way, and less than no way.

K = TypeVar("K")
V = TypeVar("V")


@dataclass(frozen=True)
class Path:
    """The corners of a way, as (x, y, z) from start to goal, and its length in plan."""

    points: tuple[tuple[float, float, float], ...]
    length: float


def cached(cache: dict[K, V], key: K, make: Callable[[], V], most: int) -> V:
    """The cached value, made if need be. Only the latest `most` are kept."""
    cache[key] = value = cache.pop(key) if key in cache else make()
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value


class Navigators:
    """Those of the latest layouts. A crowd asks for each of its clearances in turn, so a cache
    that held fewer than it has would never be of use."""

    def __init__(self) -> None:
        self._layouts: dict[Any, dict[float, Navigator]] = {}

    def get(self, layout: Any, clearance: float, make: Callable[[], "Navigator"]) -> "Navigator":
        return cached(cached(self._layouts, layout, dict, 8), clearance, make, 256)


class Navigator:
    def __init__(
        self, plan: Plan, surfaces: Surfaces, walls: list[Floats], clearance: float
    ) -> None:
        """`walls` has the segments that stand on each floor."""
        self._plan, self._surfaces, self._clearance = plan, surfaces, clearance
        self._band = 1.5 * clearance + 2e-3  # As far as a point in a corner is from free ground.
        self._maps = [FloorMap(plan, k, segments, clearance) for k, segments in enumerate(walls)]
        self._offsets = np.cumsum([0, *(len(floor_map.nodes) for floor_map in self._maps)])
        count = int(self._offsets[-1])
        if count > MOST_NODES:
            raise ModelError(
                f"Paths on this ground could turn at {count:,} corners, and {MOST_NODES:,} is the "
                "most. Simplify the plan's curves, or use a heightmap with larger cells."
            )
        self._nodes = np.concatenate([floor_map.nodes for floor_map in self._maps])
        self._flights = np.full(count, -1)  # The stairs that each node is on.
        self._graph = self._link()
        self._between = np.empty((count, count))  # Rows are worked out when first needed.
        self._known = np.zeros(count, bool)
        self._areas: dict[bytes, Goal] = {}
        self._goals = GoalTable(count, len(self._maps))
        self._latest: tuple[list[Goal], Ints] = [], np.empty(0, np.intp)  # With their slots.

    def _link(self) -> Any:
        pairs = []
        stair_points: dict[Any, Any] = {}
        for floor_map, offset in zip(self._maps, self._offsets, strict=False):
            pairs.append(np.array(floor_map.link()) + offset)
            for stair_point, node in floor_map.stair_nodes.items():
                self._flights[node + offset] = stair_point[0]
                if (twin := stair_points.setdefault(stair_point, node + offset)) != node + offset:
                    pairs.append(np.array([[twin], [node + offset]]))
        first, second = np.concatenate(pairs, axis=1)
        lengths = np.maximum(norm(self._nodes[first] - self._nodes[second]), 1e-12)
        graph = csr_matrix((lengths, (first, second)), shape=(len(self._nodes),) * 2)
        return graph + graph.T

    def goal(self, target: Any) -> Goal:
        if isinstance(target, shapely.Geometry) and not isinstance(target, shapely.Point):
            return cached(self._areas, target.wkb, lambda: goal_of(target), 256)
        return goal_of(target)

    def aims(self, points: Floats, goals: Sequence[Goal]) -> tuple[Floats, Floats, Floats]:
        """Where each should head for, how far it has left, and a crowd's room beside that aim."""
        aim, left, node = self._aims(points, self._slots(goals))
        return aim, left, self._room.take(node, axis=0)

    def lengths(self, points: Floats, goal: Goal) -> Floats:
        """Of the way from each point."""
        return self._aims(points, self._slots([goal]).repeat(len(points)))[1]

    @cached_property
    def _room(self) -> Floats:
        """The last row is _NO_NODE's."""
        return np.concatenate([*(floor_map.room() for floor_map in self._maps), np.zeros((1, 2))])

    def path(self, start: Any, target: Any) -> Path | None:
        point, single = as_points(start)
        if not single:
            raise ModelError(f"A path starts at one point, not at {len(point)}.")
        goal = self.goal(target)
        slots = self._slots([goal])
        if not self._surfaces.walkable(point)[0] and not self._near_free(point):
            return None
        point[:, 2] = self._surfaces.height(self._surfaces.under(point), point)
        points, flights = [point[0]], [-1]
        for _ in range(len(self._nodes) + 3):
            point, left, node = self._aims(point, slots)
            if left[0] == np.inf:
                return None
            if left[0] == 0:
                break
            points.append(point[0])
            flights.append(-1 if node[0] == _NO_NODE else self._flights[node[0]])
            if left[0] <= norm((points[-1] - points[-2])[:2]) + 1e-9:
                break
        for i in range(1, len(points) - 1):
            if flights[i] >= 0:
                self._straighten(points[i - 1 : i + 2], flights[i])
        length = float(norm(np.diff(points, axis=0)[:, :2]).sum())
        return Path(tuple((float(x), float(y), float(z)) for x, y, z in points), length)

    def _near_free(self, point: Floats) -> bool:
        return any(
            norm(floor_map.nearest_free(point[rows, :2]) - point[rows, :2])[0] <= self._band
            for floor_map, rows in self._by_floor(point, self._surfaces.under(point))
            if len(rows)
        )

    def _straighten(self, points: list[Floats], flight: int) -> None:
        """Slide the middle point across the stairs, into line with the others if that is clear."""
        stairs = self._plan.stairs[flight]
        before, middle, after = (point[:2] for point in points)
        left, right = stairs.across(stairs.run / 2)
        way = planar(after - before)
        if abs(slant := float(cross(planar(right - left), way))) < 1e-9:
            return
        slid = left + (right - left) * cross(planar(before - left), way) / slant
        floor_maps = [self._maps[stairs.lower], self._maps[stairs.upper]]
        floor_maps = floor_maps if (after - before) @ stairs.up > 0 else floor_maps[::-1]
        legs = shapely.linestrings([[before, slid], [slid, after]])
        clear = shapely.covers([floor_map.sight for floor_map in floor_maps], legs).all()
        if clear and norm(slid - (left + right) / 2) < stairs.width / 2:
            middle[:] = slid

    def _by_floor(self, points: Floats, surface: Ints) -> list[tuple[FloorMap, Ints]]:
        """The points in each floor map. Stairs are in two, apart from the end that each shuts."""
        surfaces = self._surfaces
        inside = surface == np.arange(surfaces.floors)[:, None]
        if len(rows := np.flatnonzero(surface >= surfaces.floors)):
            flight = surface[rows] - surfaces.floors
            along = surfaces.frame(points[rows])[0][flight, np.arange(len(rows))]
            run = surfaces.run[flight, 0]
            margin = np.minimum(self._clearance + 0.01, run / 2 - SLACK)
            inside[surfaces.lower[flight], rows] = along < run - margin
            inside[surfaces.upper[flight], rows] = along > margin
        return list(zip(self._maps, map(np.flatnonzero, inside), strict=True))

    # Speed: a small crowd pays for each call of numpy, so from here on, what is rare is skipped,
    # and arrays' methods stand for numpy's functions, which wrap them.

    def _aims(self, points: Floats, slots: Ints) -> tuple[Floats, Floats, Ints]:
        aim, surfaces = points.astype(float), self._surfaces
        if surfaces.floors == 1:
            aim[:, 0], aim[:, 1], left, node = self._on_floor(0, aim[:, :2], slots)
            heights = surfaces.z if surfaces.terrain is None else surfaces.terrain._evsim_at(aim)
        else:
            left, least = np.full((2, len(points)), np.inf)
            node, surface = np.full(len(points), _NO_NODE), surfaces.standing(points)
            for level, (_, rows) in enumerate(self._by_floor(points, surface)):
                if len(rows):
                    here = points.take(rows, axis=0)[:, :2]
                    x, y, distance, via = self._on_floor(level, here, slots[rows])
                    # On stairs, a tie between the two floors goes to the one that looks farther.
                    score = distance - (1 - _FARTHER) * _length(x - here[:, 0], y - here[:, 1])
                    wins = (score < least[rows]).nonzero()[0]
                    rows = rows[wins]
                    aim[rows, 0], aim[rows, 1] = x[wins], y[wins]
                    left[rows], least[rows], node[rows] = distance[wins], score[wins], via[wins]
            heights = surfaces.height(surfaces.follow(points, aim), aim)
        np.copyto(aim[:, 2], heights, where=left < np.inf)
        return aim, left, node

    def _on_floor(self, level: int, xy: Floats, slots: Ints) -> tuple[Floats, Floats, Floats, Ints]:
        """The aim's x and y, the length of the way, and the aim's node."""
        floor_map, (x, y) = self._maps[level], xy.T.copy()
        regions = self._goals.regions[:, level][slots]
        there = shapely.intersects_xy(regions, x, y)
        going, free_x, free_y = ~there, x, y
        if len(out := (going & ~floor_map.contains(xy)).nonzero()[0]):
            free_x, free_y = x.copy(), y.copy()
            free_x[out], free_y[out] = near_x, near_y = floor_map.nearest_free(xy[out]).T
            # An area may start between a walker and its free point.
            almost = out[shapely.intersects_xy(regions[out], near_x, near_y)]
            gap = _length(near_x - x[out], near_y - y[out])
            going[out], going[almost] = gap >= 0, False
        if len(rows := going.nonzero()[0]) == len(x):
            aim_x, aim_y, beyond, via = self._choose(level, free_x, free_y, slots)
        else:
            aim_x, aim_y, beyond = x.copy(), y.copy(), np.where(there, 0.0, np.inf)
            via, chosen = (
                _no_nodes(len(x)),
                self._choose(level, free_x[rows], free_y[rows], slots[rows]),
            )
            aim_x[rows], aim_y[rows], beyond[rows], via[rows] = chosen
        if len(out):
            # From deep in a gap, what the free point sees may be behind a wall: get out first.
            deep = out[(gap > self._band) & going[out] & (beyond[out] < np.inf)]
            if len(deep) or len(almost):
                beyond[deep] += _length(aim_x[deep] - free_x[deep], aim_y[deep] - free_y[deep])
                beyond[almost], rows = 0.0, np.concatenate([deep, almost])
                aim_x[rows], aim_y[rows], via[rows] = free_x[rows], free_y[rows], _NO_NODE
            lost = out[beyond[out] == np.inf]
            aim_x[lost], aim_y[lost] = x[lost], y[lost]
        return aim_x, aim_y, _length(aim_x - x, aim_y - y) + beyond, via

    def _choose(
        self, level: int, x: Floats, y: Floats, slots: Ints
    ) -> tuple[Floats, Floats, Floats, Ints]:
        """For free points: the aim's x and y, the distance beyond it, and its node."""
        goals, floor_map = self._goals, self._maps[level]
        aim_x, aim_y, via, best = x.copy(), y.copy(), _no_nodes(len(x)), x + np.inf
        beyond = best.copy()
        row, spot_x, spot_y, keys = goals.ends(slots, level, x, y)
        from_x, from_y = x[row], y[row]
        costs = _length(spot_x - from_x, spot_y - from_y)

        def seen(ends: Ints) -> Ints:
            return (
                ends
                if floor_map.convex
                else ends[goals.sees(keys[ends], from_x[ends], from_y[ends])]
            )

        def take(won: Ints) -> None:
            rows = row[won]
            aim_x[rows], aim_y[rows], best[rows] = spot_x[won], spot_y[won], costs[won]
            beyond[rows], via[rows] = 0, _NO_NODE

        # If the nearest end is in sight, only one on another floor can be nearer.
        nearest = _cheapest(row, costs)
        take(seen(nearest))
        if not len(rows := ((best == np.inf) | goals.split[slots]).nonzero()[0]):
            return aim_x, aim_y, beyond, via
        place, node, sums, rest = self._by_nodes(level, x[rows], y[rows], slots[rows])
        wins = (sums < best[rows[place]] * _FARTHER).nonzero()[0]
        rows, node = rows[place[wins]], node[wins]
        aim_x[rows], aim_y[rows] = floor_map.x[node], floor_map.y[node]
        best[rows], beyond[rows], via[rows] = sums[wins], rest[wins], node + self._offsets[level]
        # A farther end that is in sight may still be nearer than the way round to the nearest.
        costs[nearest] = np.inf
        if len(others := (costs * _FARTHER < best[row]).nonzero()[0]):
            others = seen(others)
            take(others[_cheapest(row[others], costs[others])])
        return aim_x, aim_y, beyond, via

    def _by_nodes(
        self, level: int, x: Floats, y: Floats, slots: Ints
    ) -> tuple[Ints, Ints, Floats, Floats]:
        """The points that have a way by a node; that node; the way's length; its part beyond."""
        floor_map, fields = self._maps[level], slots * len(self._nodes) + self._offsets[level]
        counts, node, sure = floor_map.candidates(x, y)
        row = np.arange(len(x)).repeat(counts)
        dx, dy = x[row] - floor_map.x[node], y[row] - floor_map.y[node]
        legs = _length(dx, dy)
        rest = self._goals.fields.take(fields[row] + node)
        sums = legs * _FARTHER + rest
        sums[legs < SLACK / 10] = np.inf  # It has got there.
        # A doubtful node is tested only if it would be better than every sure one.
        bound = x + _FAR
        np.minimum.at(bound, row, np.where(sure, sums, np.inf))
        possible = (sums <= bound[row]).nonzero()[0]
        seen = sure[possible]
        if len(doubt := possible[~seen]):
            seen[~seen] = floor_map.sees(node[doubt], dx[doubt], dy[doubt])
            possible = possible[seen]
        won = possible[_cheapest(row[possible], sums[possible])]
        return row[won], node[won], sums[won], rest[won]

    def _slots(self, goals: Sequence[Goal]) -> Ints:
        if (goals := list(goals)) == self._latest[0]:  # As from one refresh to the next.
            return self._latest[1]
        known, self._latest = self._goals.slots, ([], np.empty(0, np.intp))  # Lets old goals die.
        slots = np.fromiter(map(known.get, map(id, goals), repeat(-1)), np.intp, len(goals))
        if len(missing := (slots < 0).nonzero()[0].tolist()):
            new = list({id(goals[i]): goals[i] for i in missing}.values())
            self._prepare(new)
            slots[missing] = [known[id(goals[i])] for i in missing]
        self._latest = goals, slots
        return slots

    def _prepare(self, goals: list[Goal]) -> None:
        ends: list[list[End]] = [[] for _ in goals]
        regions: list[list[Any]] = [[None] * len(self._maps) for _ in goals]
        points = [goal.points for goal in goals]
        for i, goal in enumerate(goals):
            for area in goal.areas:
                spot = as_points(area.representative_point().coords[0][:2])[0]
                if area.has_z:
                    spot[:, 2] = shapely.get_coordinates(area, include_z=True)[0, 2]
                level = self._level(spot)
                floor = self._plan.floors[level].slab
                region, sides = ends_of_area(self._maps[level], level, area, floor)
                if region is None:  # Such as a strip along a wall: it counts as a point.
                    points[i] = np.concatenate([points[i], spot])
                else:
                    ends[i] += sides
                    regions[i][level] = region | (regions[i][level] or region)
                    shapely.prepare(regions[i][level])
        owner = np.repeat(np.arange(len(goals)), [len(each) for each in points])
        spots = np.concatenate(points)
        floors = self._by_floor(spots, self._surfaces.under(spots))
        for level, (floor_map, rows) in enumerate(floors):
            free = floor_map.nearest_free(spots[rows, :2])
            near = norm(free - spots[rows, :2]) <= self._band
            stars = floor_map.triangles.stars(free[near])
            for i, eye, star in zip(rows[near], free[near], stars, strict=True):
                ends[owner[i]].append(End(level, spots[i, :2], spots[i, :2], (eye,), (star,)))
        for goal, found, inside in zip(goals, ends, regions, strict=True):
            self._goals.add(goal, found, inside, self._field(found))

    def _level(self, spot: Floats) -> int:
        surfaces = self._surfaces
        if (flight := int(surfaces.under(spot)[0]) - surfaces.floors) < 0:
            return flight + surfaces.floors
        choices = np.array([surfaces.lower[flight], surfaces.upper[flight]])
        return int(choices[np.abs(surfaces.z[choices] - spot[0, 2]).argmin()])

    def _field(self, ends: list[End]) -> Floats:
        """The distance from each node to the nearest of `ends`. Within an area it means nothing."""
        field = np.full(len(self._nodes), np.inf)
        for end in ends:
            floor_map = self._maps[end.level]
            for legs, near in _approaches(floor_map, end):
                nodes = near + self._offsets[end.level]
                if len(new := nodes[~self._known[nodes]]):
                    self._between[new], self._known[new] = dijkstra(self._graph, indices=new), True
                through = self._between[nodes] + legs[:, None]
                field = np.minimum(field, through.min(axis=0, initial=np.inf))
        return field


def _approaches(floor_map: FloorMap, end: End) -> Iterator[tuple[Floats, Ints]]:
    """The lengths of the last legs by which a path can reach `end`, and their nodes."""
    for tip, eye, star in zip((end.a, end.b), end.eyes, end.stars, strict=False):
        near = np.flatnonzero(floor_map.is_tangent(slice(None), eye))
        near = near[star_sees(star, floor_map.x[near] - eye[0], floor_map.y[near] - eye[1])]
        yield norm(floor_map.nodes[near] - tip), near
    if end.strip is not None:
        near = np.flatnonzero(shapely.intersects_xy(end.strip, floor_map.x, floor_map.y))
        feet = nearest_on(planar(end.b - end.a), planar(floor_map.nodes[near] - end.a))
        yield norm(floor_map.nodes[near] - (end.a + as_xy(feet))), near


def _length(x: Floats, y: Floats) -> Floats:
    return np.sqrt(x * x + y * y)


def _no_nodes(count: int) -> Ints:
    return np.zeros(count, np.intp) + _NO_NODE


def _cheapest(rows: Ints, costs: Floats) -> Ints:
    """The place of the first least cost in each run of equal `rows`."""
    if not np.count_nonzero(rows[1:] == rows[:-1]):
        return np.arange(len(rows))
    least = np.zeros(rows[-1] + 1) + np.inf
    np.minimum.at(least, rows, costs)
    ties = (costs == least[rows]).nonzero()[0]
    tied = rows[ties]
    return np.concatenate([ties[:1], ties[1:][tied[1:] != tied[:-1]]])
